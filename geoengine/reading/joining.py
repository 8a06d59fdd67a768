"""One set of tracks and animals from many files, in which nothing merges by accident."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from geoengine.arrays import Integers
from geoengine.reading.outlines import Outline
from geoengine.reading.sheet import Origin
from geoengine.reading.sources import bare_name
from geoengine.reading.track_names import Name
from geoengine.records import Identities
from geoengine.wording import listed

_COUNTER = re.compile(r"\d{1,2}|[1-9]\d\d|[A-Za-z]|unnamed")  # IDs that every file may start again
_MOST_CHAINS_TRIED = 50


@dataclass(frozen=True, eq=False)
class Run:
    """The fixes of one track within one file."""

    origin: Origin
    name: Name
    outline: Outline
    is_dated: bool


def join_tracks(runs: Sequence[Run]) -> tuple[list[int], Identities, list[str]]:
    """Return the track of each run, who the tracks are, and what to warn of."""
    label = _labels({run.origin for run in runs})
    namesakes: dict[str, list[Run]] = defaultdict(list)
    for run in runs:
        name = run.name.track or label[run.origin]
        if run.name.track and run.name.needs_file and len(label) > 1 and _COUNTER.match(name):
            name = f"{label[run.origin]}/{name}"
        namesakes[name].append(run)
    chains = {name: _chains(alike) for name, alike in namesakes.items()}
    kept_apart = [name for name in chains if len(chains[name]) > 1]
    counters_restart = any(map(_COUNTER.fullmatch, kept_apart))

    tracks: dict[str, list[Run]] = {}
    for name, alike in chains.items():
        for chain in alike:
            is_shared = len(alike) > 1 or (counters_restart and _COUNTER.fullmatch(name))
            unique = f"{label[chain[0].origin]}/{name}" if is_shared else name
            while unique in tracks or (is_shared and unique in chains):
                unique += "'"
            tracks[unique] = chain
    names = sorted(tracks)
    animals = _animals(tracks, label, counters_restart)
    files = tuple(tracks[name][0].origin.path for name in names)
    identities = Identities(tuple(names), *_numbered([animals[name] for name in names]), file_of_track=files)
    if any(run.name.group for run in runs):
        groups, group_of_track = _numbered([tracks[name][0].name.group or animals[name] for name in names])
        identities = replace(identities, group_names=groups, group_of_track=group_of_track)

    warnings = _copies(tracks) + (_lookalikes(identities.animal_names) or _lookalikes(names))
    if kept_apart:
        warnings.append(
            f"IDs such as {kept_apart[0]!r} occur in several files that do not continue each other. "
            "Each file's fixes were kept as a track of their own, named FILE/ID."
        )
    track_of_run = {run: number for number, name in enumerate(names) for run in tracks[name]}
    return [track_of_run[run] for run in runs], identities, warnings


def _numbered(names: list[str]) -> tuple[tuple[str, ...], Integers]:
    number = {name: at for at, name in enumerate(sorted(set(names)))}
    return tuple(number), np.array([number[name] for name in names], dtype=np.int32)


def _labels(origins: set[Origin]) -> dict[Origin, str]:
    """Name each origin by its file, with as many of its folders as it takes to tell it from the others."""
    layers = Counter(origin.path for origin in origins)

    def own_name(origin: Origin, file: str) -> str:
        return f"{file}/{origin.layer}" if layers[origin.path] > 1 else file

    labels = {origin: own_name(origin, bare_name(origin.path)) for origin in origins}
    namesakes: dict[str, list[Origin]] = defaultdict(list)
    for origin, label in labels.items():
        namesakes[label].append(origin)
    for label, alike in namesakes.items():
        if len(alike) == 1:
            continue
        folders = [Path(origin.path).absolute().parent.parts for origin in alike]
        files = [label if len(set(folders)) == len(alike) else own_name(one, one.path.name) for one in alike]
        for depth in range(max(map(len, folders)) + 1):
            names = [
                "/".join([*parts[::-1][:depth][::-1], file])
                for parts, file in zip(folders, files, strict=True)
            ]
            if len(set(names)) == len(alike):
                break
        labels.update(zip(alike, names, strict=True))
    return labels


def _chains(namesakes: list[Run]) -> list[list[Run]]:
    """Join the runs in one folder that carry on from each other, as a logger's downloads do."""
    if len(namesakes) == 1:
        return [namesakes]
    by_folder: dict[object, list[list[Run]]] = defaultdict(list)
    for run in sorted(namesakes, key=lambda run: run.outline.start):
        chains = by_folder[run.origin.path.parent, run.name.animal, run.name.group]
        chain = next((chain for chain in chains[-_MOST_CHAINS_TRIED:] if _carries_on(chain, run)), None)
        if chain is None:
            chains.append(chain := [])
        chain.append(run)
    return [chain for chains in by_folder.values() for chain in chains]


def _carries_on(chain: list[Run], later: Run) -> bool:
    latest = max(chain[-_MOST_CHAINS_TRIED:], key=lambda run: run.outline.end)
    return later.outline.fixes == 0 or latest.outline.is_carried_on_by(later.outline)


def _animals(
    tracks: dict[str, list[Run]], label: dict[Origin, str], counters_restart: bool
) -> dict[str, str]:
    """Return each track's animal. A name is one animal across files only if that is unlikely to be chance."""
    animals = {name: name for name in tracks}
    namesakes: dict[str, list[str]] = defaultdict(list)
    for name, chain in tracks.items():
        if chain[0].name.animal:
            namesakes[chain[0].name.animal].append(name)
    for animal, names in namesakes.items():
        runs = [tracks[name][0] for name in names]
        is_telling = not _COUNTER.fullmatch(animal)
        is_explicit = all(run.name.animal_is_explicit for run in runs)
        if len({run.origin for run in runs}) == 1:
            is_one = is_telling or is_explicit or not counters_restart
        else:
            in_one_folder = len({run.origin.path.parent for run in runs}) == 1
            dated = sorted((run.outline for run in runs if run.is_dated), key=lambda outline: outline.start)
            in_two_places = any(earlier.conflicts(later) for earlier, later in pairwise(dated))
            is_one = is_explicit + in_one_folder + is_telling >= 2 and not in_two_places
        for name, run in zip(names, runs, strict=True):
            animals[name] = animal if is_one else f"{label[run.origin]}/{animal}"
    return animals


def _lookalikes(names: Sequence[str]) -> list[str]:
    """Warn of names that differ only in case, or in how Unicode spells an accent."""
    spellings: dict[str, list[str]] = defaultdict(list)
    for name in names:
        spellings[unicodedata.normalize("NFKC", name).casefold()].append(name)
    alike = [" and ".join(map(repr, ways)) for ways in spellings.values() if len(ways) > 1]
    warning = (
        f"Some names differ only in case or Unicode form, and were kept apart: {listed(alike)}. "
        "If they mean the same, spell them alike."
    )
    return [warning] if alike else []


def _copies(tracks: dict[str, list[Run]]) -> list[str]:
    """Warn of tracks that seem to be the same fixes, saved twice."""
    seen: dict[object, Origin] = {}
    copies = []
    for run, *_ in tracks.values():
        total = run.outline.checksum
        first = seen.setdefault((run.outline.fixes, round(total.real, 4), round(total.imag, 4)), run.origin)
        if first != run.origin and run.outline.fixes > 2:
            copies.append(f"{first} and {run.origin}")
    if not copies:
        return []
    return [f"Some tracks count twice, since they are in two files, such as {copies[0]}. Remove the copies."]
