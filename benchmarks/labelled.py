"""Default states against the labels of observers, video, dive recorders and a barometer."""

from pathlib import Path

import numpy as np
import pandas as pd

import geoengine
from benchmarks.harness import real_data

# The column of labels, and the two sets of them to tell apart.
TERNS = ("CONTBEH", ["AS"], ["TS", "DF"])
OTHERS = {
    "gannet": ("label", ["sitting"], ["flying"]),
    "booby_tdr": ("label", ["near_dive"], ["at_sea"]),
    "glider": ("label", ["climbing"], ["sinking"]),
}


def balanced_accuracy(path: Path, states: int, column: str, *kinds: list[str]) -> float:
    """Give each state, and rest, the label that it holds more of. A fix with neither counts as wrong."""
    labels, fit = pd.read_csv(path)[column], geoengine.fit_behaviour(path, states=states)
    fixes, found = fit.tracks.with_thinned(np.arange(len(fit.tracks))), np.full(len(labels), -1)
    found[fixes.row] = np.where((fit.state > 0) | fit.tracks.resting, fit.state, -1)[fixes.step]
    shares = [[np.mean(found[labels.isin(kind)] == state) for state in range(states + 1)] for kind in kinds]
    return float(np.max(shares, axis=0).sum() / 2)


def main() -> None:
    studies = dict.fromkeys(sorted((real_data() / "terns").glob("*.csv.gz")), TERNS)
    studies |= {real_data() / "labelled" / f"{name}.csv.gz": labels for name, labels in OTHERS.items()}
    for path, labels in studies.items():
        print(
            path.name, *(f"{count} states: {balanced_accuracy(path, count, *labels):.3f}" for count in (2, 3))
        )


if __name__ == "__main__":
    main()
