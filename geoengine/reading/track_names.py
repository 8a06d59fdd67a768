"""The names that a layout's columns give to its tracks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from geoengine.options.reading import ReadingOptions
from geoengine.reading.column_names import BARE_ID_NAMES, ranked
from geoengine.reading.identity import FILE_NAME, FOLDER_NAME, Roles
from geoengine.reading.sheet import PART, Origin

Key = tuple[Origin, tuple[str, ...]]
"""A track within one file: the file, and the values in the columns that have a role."""


@dataclass(frozen=True)
class Name:
    """What the columns call a track. Each part is empty if they do not say."""

    track: str
    animal: str
    group: str
    animal_is_explicit: bool  # from a column that says it names animals, unlike "ID"
    needs_file: bool  # the name only tells the track from the others of its file


def naming_columns(roles: Roles, keys: Sequence[Key]) -> list[str]:
    """Return the fewest columns that tell all the tracks apart, so that names stay short."""

    def count(columns: list[str], by_file: bool = True) -> int:
        places = [roles.columns.index(column) for column in columns]
        return len({(by_file and origin, *(values[at] for at in places)) for origin, values in keys})

    naming = list(roles.tracks)
    if roles.animal and roles.animal not in (FILE_NAME, FOLDER_NAME):
        with_animal = [roles.animal, *naming]
        naming = with_animal if not naming or count(with_animal) > count(naming) else naming
    for column in filter(None, (*roles.trips, roles.group)):
        longer = [*naming, column]
        tells_files_apart = (
            bool(naming) and column != roles.group and count(longer, False) > count(naming, False)
        )
        if count(longer) > count(naming) or tells_files_apart:
            naming = longer
    return naming


def names_of(keys: Sequence[Key], roles: Roles, naming: list[str]) -> Iterator[Name]:
    """Yield the name of each track."""
    animal_is_explicit = roles.why_animal == "--animal" or not ranked([roles.animal or ""], BARE_ID_NAMES)
    for _, values in keys:
        value = dict(zip(roles.columns, values, strict=True))
        yield Name(
            track="_".join(value[column] for column in naming),
            animal=value.get(roles.animal or "", ""),
            group=value.get(roles.group or "", ""),
            animal_is_explicit=animal_is_explicit,
            needs_file=not roles.tracks and roles.animal not in naming,
        )


def describe_roles(roles: Roles, naming: list[str], options: ReadingOptions) -> dict[str, dict[str, object]]:
    """Say which columns were taken for the track, the animal and the group, and why."""
    why_track = "--track" if options.track else roles.why_animal if naming == [roles.animal] else "its name"
    described: dict[str, dict[str, object]] = {
        "track": {
            "columns": ["(feature)" if column == PART else column for column in naming],
            "why": why_track if naming else "each file is a track",
        },
        "animal": {
            "columns": [roles.animal] if roles.animal else [],
            "why": roles.why_animal if roles.animal else "each track is an animal",
        },
    }
    if roles.group:
        described["group"] = {"columns": [roles.group], "why": "--group" if options.group else "its name"}
    return described
