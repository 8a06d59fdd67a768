"""Random intercepts and a daily smooth against hmmTMB on the buffalo, and what a few labels add on the terns."""

import json
import sys
import time

import numpy as np
import pandas as pd

import geoengine
from benchmarks.harness import real_data
from geoengine.arrays import Flags
from geoengine.hmm import Spline, shares_through_cycle

BLOCK, EVERY = 60, 10  # fixes: one minute in ten is labelled


def buffalo() -> None:
    folder = real_data().parent / "reference" / "hmmtmb_buffalo"
    table = pd.read_csv(folder / "buffalo_steps.csv.gz")
    peer = json.loads((folder / "reference.json").read_bytes())["models"]["re_spline"]
    cycle = [row["periodic_state2"] for row in peer["population_by_hour"]]
    animals = dict(iter(table.groupby("ID")))
    walks = [own[["step", "angle"]].to_numpy() for own in animals.values()]
    print(f"hmmTMB: steps {np.round(peer['emissions']['step.mean'], 4)}, s.d. 0.239, 0.240")
    for knots in (10, None):
        day, start = Spline.of(table.hour.to_numpy(), 24, knots), time.process_time()

        def terms(hour: np.ndarray, day: Spline = day) -> np.ndarray:
            return np.column_stack([np.cos(hour * np.pi / 12), np.sin(hour * np.pi / 12), day.table(hour)])

        model = geoengine.fit_states(
            walks,
            2,
            families=("gamma", "wrapped-cauchy"),
            covariates=[
                terms(own.hour.to_numpy() - 1) for own in animals.values()
            ],  # hmmTMB's row is the one left
            smooths=[range(2, 2 + day.width)],
            owners=list(animals),
        )
        shares = np.roll(shares_through_cycle(model.transitions_at(terms(np.arange(24.0))))[:, 1], 1)
        sds = [row["estimate"] for row in model.parameters() if row["parameter"] == "animal_sd"]
        print(
            f"{len(day.knots)} knots: steps {model.means[:, 0].round(4)}, s.d. {np.round(sds, 3)}, cycle within "
            f"{np.abs(shares - cycle).max():.3f}, log-likelihood {model.log_likelihood:.1f}, "
            f"{time.process_time() - start:.1f} s of CPU",
            flush=True,
        )


def scores(fit: geoengine.BehaviourFit, state: int, truth: Flags, is_given: Flags) -> tuple[float, float]:
    judged = (fit.state > 0) & ~is_given[fit.tracks.row]
    own = truth[fit.tracks.row][judged]
    right = (fit.state[judged] == state) == own
    return right.mean(), (right[own].mean() + right[~own].mean()) / 2


def terns() -> None:
    """Score the fixes without a label. The fit without labels gets the better naming of its two states."""
    print("Accuracy and balanced accuracy on the other nine tenths: without labels | with them | as reported")
    for path in sorted((real_data() / "terns").glob("*.csv.gz")):
        table = pd.read_csv(path)
        foraging, is_given = (table.CONTBEH == "AS").to_numpy(), table.index // BLOCK % EVERY == 0
        table["seen"] = np.where(is_given, np.where(foraging, "foraging", "travelling"), "")
        tracks = geoengine.read_tracks(table)
        free, anchored = (geoengine.fit_behaviour(tracks, states=2, known=known) for known in (None, "seen"))

        without = max((scores(free, state, foraging, is_given) for state in (1, 2)), key=lambda pair: pair[1])
        reported = anchored.validation.accuracy, anchored.validation.balanced_accuracy
        found = (
            without,
            scores(anchored, anchored.names.index("foraging") + 1, foraging, is_given),
            reported,
        )
        line = " | ".join(f"{plain:.3f} {balanced:.3f}" for plain, balanced in found)
        print(f"  {path.name:<28}{line}  weight {anchored.model.label_weight:.0f}", flush=True)


if __name__ == "__main__":
    for name in sys.argv[1:] or ("buffalo", "terns"):
        {"buffalo": buffalo, "terns": terns}[name]()
