"""What can be measured at a fix. `options/measures.py` is the registry."""

from importlib import import_module

from geoengine.arrays import Floats
from geoengine.options.measures import MEASURES
from geoengine.progress import Progress, silent
from geoengine.tracks.tracks import Column, Tracks


def measure(tracks: Tracks, name: str, progress: Progress = silent) -> Column:
    """Return a measure, or else a numeric column of the input, at each fix.

    The name of a measure always means the measure. A column of the input with such a name is `input_NAME`.
    """
    name = name.lower() if name.lower() in MEASURES else name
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
    return plain if plain.lower() in MEASURES and name not in tracks.columns.column_names else name


def passed_over(tracks: Tracks, names: list[str]) -> list[str]:
    """Return those of some measures that the user's own input has a column for."""
    columns = () if tracks.provenance.is_own else [name.lower() for name in tracks.columns.column_names]
    return [name.lower() for name in names if name.lower() in MEASURES and name.lower() in columns]
