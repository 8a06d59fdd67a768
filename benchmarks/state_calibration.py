"""Whether probabilities, bouts and dwell times are honest, on simulated flights with close behaviours."""

from itertools import product

import numpy as np

from geoengine import fit_behaviour, fit_states
from tests.hmm.known import calibration, drifting_walks, winding_flights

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


def autocorrelated_steps() -> None:
    for stay, carry_over in product((0.9, 0.985), (0, 0.5, 0.7, 0.95)):
        tracks = drifting_walks(np.random.default_rng(0), carry_over, stay)
        fit = fit_behaviour(tracks, input_crs="local")
        truth = tracks.truth.to_numpy()[fit.tracks.row]
        right, sure = fit.state == truth, fit.probabilities.max(axis=1) >= 0.95
        error = np.abs(fit.probabilities.mean(axis=0)[:3] - np.bincount(truth)[1:] / len(truth)).max()
        print(
            f"Steps, stay {stay}, carry-over {carry_over}: {fit.n_states} states, residual autocorrelation "
            f"{fit.residual_checks[0].autocorrelation[0]:.2f}, accuracy {right.mean():.3f}, right if 95% sure "
            f"{right[sure].mean():.3f}, largest error of a share {error:.3f}"
        )


if __name__ == "__main__":
    main()
    autocorrelated_steps()
