"""What can be measured at a fix. `options/measures.py` is the registry."""

from importlib import import_module

from geoengine.arrays import Floats
from geoengine.options.measures import MEASURES
from geoengine.progress import Progress, silent
from geoengine.tracks.tracks import Column, Tracks


def measure(tracks: Tracks, name: str, progress: Progress = silent) -> Column:
    """Return a measure, or else a numeric column of the input, at each fix.

    The name of a measure always means the measure. A column of the input with such a name is `input_NAME`.
    The name of a state stands for its probability.
    """
    name = name.lower() if name.lower() in MEASURES else probability_of(tracks, name)
    if name in tracks.measured:
        return tracks.measured[name]
    if (declared := MEASURES.get(name)) is None:
        return Column(tracks.numbers(column_name(tracks, name)))
    values = getattr(import_module(f"{__name__}.{declared.module}"), name)(tracks, progress)
    return tracks.measured.setdefault(name, described(tracks, name, values))


def described(tracks: Tracks, name: str, values: Floats) -> Column:
    """Return the values of a measure with what the registry says of it."""
    declared = MEASURES[name]
    return Column(values, declared.unit, declared.family, tracks.settings.window if declared.windowed else 1)


def column_name(tracks: Tracks, name: str) -> str:
    """Return what the input calls a column, which `input_NAME` stands for where NAME is a measure."""
    plain = name.removeprefix("input_")
    is_measure = plain.lower() in MEASURES and name not in tracks.columns.column_names
    return plain if is_measure else probability_of(tracks, name)


def probability_of(tracks: Tracks, name: str) -> str:
    """Return p_stateN for the name of one of the tracks' states, in any case, unless a column has that name too."""
    columns = tracks.columns.column_names
    if name in columns or name in tracks.measured or name.lower() in MEASURES:
        return name
    named = list(enumerate(tracks.state_names or tracks.provenance.agreed("state_names") or (), start=1))
    if not named and {"state", "state_name"} <= set(columns):  # an export keeps only the columns
        pairs = tracks.columns.group_by(["state", "state_name"]).aggregate([]).to_pylist()
        named = [(pair["state"], pair["state_name"]) for pair in pairs]
    return next((f"p_state{k}" for k, own in named if str(own).casefold() == name.casefold()), name)


def passed_over(tracks: Tracks, names: list[str]) -> list[str]:
    """Return those of some measures that the user's own input has a column for."""
    columns = () if tracks.provenance.is_own else [name.lower() for name in tracks.columns.column_names]
    return [name.lower() for name in names if name.lower() in MEASURES and name.lower() in columns]
