"""Whether probabilities, bouts and dwell times are honest, on simulated flights with close behaviours."""

import numpy as np

from geoengine import fit_states
from tests.hmm.known import calibration, winding_flights

TURNS, BOUT, TRIALS = (0.05, 0.1, 0.2), 200, 10


def main() -> None:
    print(f"Turning s.d. {TURNS} rad, bouts of {BOUT} s; the mean (and range) of {TRIALS} studies")
    for smooth in (True, False):
        for count in (48, 468):
            trials = []
            for trial in range(TRIALS):
                rng = np.random.default_rng([count, trial])
                sequences, hidden = winding_flights(rng, TURNS, count, BOUT, smooth=smooth)
                model = fit_states(sequences, 3, overlap=30)
                dwell = 1 / (1 - np.diag(model.transition))
                trials.append(calibration(model, sequences, hidden) | {"dwell time": dwell.mean()})
            print(f"{count} flights, {'smooth' if smooth else 'independent'} turns")
            for name in trials[0]:
                found = [trial[name] for trial in trials]
                print(f"  {name:<18}{np.mean(found):8.3f} ({min(found):.3f} to {max(found):.3f})", flush=True)


if __name__ == "__main__":
    main()
