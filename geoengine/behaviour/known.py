"""Known states: the labels in one of the input's columns, and how well a model predicts them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from geoengine.arrays import Floats, Integers
from geoengine.behaviour.observations import Observations
from geoengine.covariate import Covariate
from geoengine.errors import InputError, OptionError
from geoengine.hmm import MOST_STATES
from geoengine.measures import column_name
from geoengine.reading import distinct
from geoengine.wording import counted, listed

if TYPE_CHECKING:
    import pandas as pd

_NO_LABEL = ("", "na", "n/a", "nan", "null", "unknown", "?", "-")


@dataclass(frozen=True)
class Labels:
    """The labels of the steps that a model runs along."""

    column: str
    names: tuple[str, ...]
    of_step: Integers  # -1 for none
    unused: dict[str, int]  # for each label, its fixes that have no state

    @classmethod
    def read(cls, observed: Observations, column: str) -> Labels:
        """A step takes the commonest label of its fixes: its own, and those that were thinned from it."""
        tracks = observed.tracks
        texts, index = distinct(tracks.column(column_name(tracks, column)))
        found = Covariate.of_labels(column, np.array([*texts.to_pylist(), None], dtype=object))
        names, codes = _merged(column, found.levels or ())
        label = codes[np.nan_to_num(found.values, nan=-1).astype(int)][index]
        own = label[np.append(tracks.row, tracks.thinned.row)]
        step = np.append(observed.source, observed.source[tracks.thinned.step])
        step, own = step[counts := (own >= 0) & (step >= 0)], own[counts]
        if not len(own):
            reason = "labels only fixes that get no state, such as those at rest" if names else "is empty"
            raise InputError(f"--known {column} {reason}, so there is nothing to anchor the states.")
        lost = np.bincount(label[label >= 0], minlength=len(names)) - np.bincount(own, minlength=len(names))
        used, own = np.unique(own, return_inverse=True)
        if len(used) > MOST_STATES:
            raise InputError(
                f"--known {column} holds {len(used):,} different labels, and the limit is {MOST_STATES}. "
                "It must name behaviours; merge some, or leave their cells empty."
            )
        votes = np.bincount(step * len(used) + own, minlength=len(observed.rows) * len(used)).reshape(
            -1, len(used)
        )
        of_step = np.where(votes.any(axis=1), votes.argmax(axis=1), -1)
        unused = {name: int(count) for name, count in zip(names, lost, strict=True) if count}
        labels = cls(column, tuple(names[code] for code in used), of_step, unused)
        return labels.among([labels.names[code] for code in np.unique(of_step[of_step >= 0])])

    def among(self, names: Sequence[str | None]) -> Labels:
        """Return the labels numbered as some names are, less those that are not among them."""
        places = {name.casefold(): number for number, name in enumerate(names) if name is not None}
        codes = np.array([*(places.get(name.casefold(), -1) for name in self.names), -1])
        return replace(self, names=tuple(name or "" for name in names), of_step=codes[self.of_step])

    def count_states(self, asked: int | str) -> int:
        """Each label is a state, and there are at least two."""
        if isinstance(asked, str):
            return max(len(self.names), 2)
        if asked < len(self.names):
            raise OptionError(
                f"--known {self.column} has {counted(len(self.names), 'label')} ({listed(self.names)}), each of "
                f"which is a state, but there are only {counted(asked, 'state')}. Leave out --states and "
                "--state-names, or merge some labels."
            )
        return asked


def _merged(column: str, levels: Sequence[str]) -> tuple[list[str], Integers]:
    """Return the labels, whatever their case and spacing, and the label of each level; then -1, for no level."""
    names: dict[str, tuple[int, str]] = {}
    codes = []
    for level in (" ".join(level.split()) for level in levels):
        if level.casefold() in _NO_LABEL:
            codes.append(-1)
        else:  # a bare number would pass for that of a state
            name = level if any(letter.isalpha() for letter in level) else f"{column} {level}"
            codes.append(names.setdefault(name.casefold(), (len(names), name))[0])
    return [name for _, name in names.values()], np.array([*codes, -1])


@dataclass(frozen=True)
class Validation:
    """How the states of labelled steps compare with labels that the model was not given."""

    column: str
    labels: tuple[str | None, ...]  # of each state
    confusion: Integers  # steps, by the state of their label and then by the state predicted
    unused: dict[str, int]  # labelled fixes that have no state
    unmatched: tuple[str, ...] = ()  # labels that a saved model has no state for

    @classmethod
    def of(cls, labels: Labels, predicted: Integers, unmatched: Sequence[str] = ()) -> Validation:
        """The labels are numbered as the states are."""
        judged, states = (labels.of_step >= 0) & (predicted >= 0), len(labels.names)
        confusion = np.bincount(labels.of_step[judged] * states + predicted[judged], minlength=states**2)
        names = tuple(name or None for name in labels.names)
        return cls(labels.column, names, confusion.reshape(states, states), labels.unused, tuple(unmatched))

    @property
    def accuracy(self) -> float:
        """The share of the labelled steps that were predicted rightly."""
        return float(self.confusion.trace() / max(self.confusion.sum(), 1))

    @property
    def recall(self) -> Floats:
        """That share for each label that was judged."""
        steps = self.confusion.sum(axis=1)
        return np.diag(self.confusion)[steps > 0] / steps[steps > 0]

    @property
    def balanced_accuracy(self) -> float:
        """The mean of those, so that a rare label counts as much as a common one."""
        return float(self.recall.sum() / max(len(self.recall), 1))

    @property
    def table(self) -> pd.DataFrame:
        """The confusion matrix: a row for each label, and a column for each state, from 1."""
        import pandas as pd

        frame = pd.DataFrame(self.confusion, list(self.labels), range(1, len(self.labels) + 1))
        return frame[self.confusion.any(axis=1)]
