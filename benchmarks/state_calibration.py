"""Whether probabilities, bouts and dwell times are honest, on simulated flights with close behaviours."""

import numpy as np
import pandas as pd
from scipy import signal, stats

from geoengine import fit_behaviour, fit_states
from geoengine.measures.movement import walk
from tests.hmm.known import calibration, path, winding_flights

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


def drifting_walk(rng: np.random.Generator, carry_over: float, length: int = 3000) -> pd.DataFrame:
    """A seabird that drifts, forages and commutes. Each step's rank within its state follows that of the last."""
    state = path(rng, length, 3, 0.9)
    rank = stats.norm.cdf(
        signal.lfilter([np.sqrt(1 - carry_over**2)], [1, -carry_over], rng.normal(size=length))
    )
    shape, mean, concentration = np.array([[2, 20, 1], [1.5, 380, 0.5], [10, 880, 8]])[state].T
    x, y = walk(stats.gamma.ppf(rank, shape) * mean / shape, rng.vonmises(0, concentration)).T
    return pd.DataFrame({"x": x, "y": y, "time": 60.0 * np.arange(length), "truth": state + 1})


def autocorrelated_steps() -> None:
    print(
        "Carry-over, --observe: states, overlap, residual autocorrelation, accuracy, right if 95% sure, share error"
    )
    for carry_over in (0, 0.5, 0.7, 0.95):
        rng = np.random.default_rng(0)
        tracks = pd.concat(drifting_walk(rng, carry_over).assign(track=track) for track in range(8))
        for observe in ("auto", "step,turn"):
            fit = fit_behaviour(tracks, input_crs="local", observe=observe)
            truth = tracks.truth.to_numpy()[fit.tracks.row]
            right, sure = fit.state == truth, fit.probabilities.max(axis=1) >= 0.95
            error = np.abs(fit.probabilities.mean(axis=0)[:3] - np.bincount(truth)[1:] / len(truth)).max()
            print(
                f"  {carry_over}, {observe}: {fit.n_states}, {fit.model.overlap}, "
                f"{fit.residual_checks[0].autocorrelation[0]:.2f}, {right.mean():.3f}, "
                f"{right[sure].mean():.3f}, {error:.3f}"
            )


if __name__ == "__main__":
    main()
    autocorrelated_steps()
