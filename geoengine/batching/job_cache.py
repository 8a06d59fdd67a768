"""The job cache: which jobs are finished, and for which inputs and options."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from geoengine import __version__
from geoengine.batching.study_file import Job
from geoengine.errors import InputError
from geoengine.options import Kind
from geoengine.own_files import written_in
from geoengine.reading import matching_files, names_a_file, split_layer
from geoengine.result import Result

_ENTRY = ".geoengine-job.json"
_FACTS = ("tracks", "analysed_fixes", "n_states")  # for the index
_OTHER_SUFFIXES = (".dbf", ".shx", ".prj", ".cpg", ".tfw")  # of the parts of one data set
_ADDED_SUFFIXES = (".aux.xml", "-wal")


def input_files(job: Job) -> list[Path]:
    """Return every file that a job would read. Raise if one that it names is missing."""
    names = [name for name in getattr(job.options, "transition_covariate", ()) if names_a_file(name)]
    for option in job.operation.options:
        value = getattr(job.options, option.name)
        if option.kind in (Kind.LAYER, Kind.FILE) and value:
            names += map(str, value if option.many else [value])
    files = []
    for name in names:
        path, _ = split_layer(name)  # a geodatabase is a folder
        files += sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else matching_files(name)
    for name in job.options.tracks:
        # The results of this batch may lie in a folder of tracks, and are no input unless they are named.
        results = job.options.out if job.batch_folder in Path(name).parents else job.batch_folder
        matched = matching_files(name)
        folders = {folder for file in matched for folder in file.parents if folder.is_relative_to(results)}
        written = set(chain(*map(written_in, folders)))  # the tracks may lie in the folder of results, too
        files += [file for file in matched if file not in written]
    return files


def cache_key(job: Job) -> str | None:
    """Return a digest of all that a job's result depends on, or None if an input is missing."""
    try:
        facts = [
            (str(part), _size_and_age(part)) for file in input_files(job) for part in _with_its_parts(file)
        ]
    except InputError, OSError:
        return None
    described = __version__, replace(job.options, overwrite=False), facts
    return hashlib.sha256(repr(described).encode(errors="replace")).hexdigest()


def cache_job(folder: Path, digest: str | None, result: Result) -> None:
    """Record a finished job. An entry that is cut short cannot be read, and so counts as none."""
    entry = {
        "fingerprint": digest,
        "summary": _digest_of_summary(folder),
        "files": [file.relative_to(folder).as_posix() for file in result.files],
        "facts": {key: result.summary.get(key) for key in _FACTS}
        | {"groups": result.summary.get("groups", ()), "warnings": result.warnings},
    }
    (folder / _ENTRY).write_text(json.dumps(entry), encoding="utf-8")


@contextmanager
def keeping_finished(folder: Path) -> Iterator[None]:
    """Revise the results in a folder, so that a batch which finished them does not run their job again."""
    entry = None
    with suppress(OSError, ValueError, KeyError, TypeError):
        entry = cached_job(folder) if cached_job(folder)["summary"] == _digest_of_summary(folder) else None
    yield
    if entry:
        (folder / _ENTRY).write_text(
            json.dumps(entry | {"summary": _digest_of_summary(folder)}), encoding="utf-8"
        )


def cached_job(folder: Path) -> dict[str, Any]:
    """Return what was recorded of the job in a folder."""
    return dict(json.loads((folder / _ENTRY).read_bytes()))


def is_finished(job: Job) -> bool:
    """Whether a job was finished with these inputs and options, and its files are all still there."""
    folder = job.options.out
    try:
        entry = cached_job(folder)
        return (
            entry["fingerprint"] is not None
            and "facts" in entry
            and (entry["fingerprint"], entry["summary"]) == (cache_key(job), _digest_of_summary(folder))
            and all((folder / name).exists() for name in entry["files"])
        )
    except OSError, ValueError, KeyError, TypeError:
        return False


def _digest_of_summary(folder: Path) -> str:
    path = folder / "summary.json"  # which not every operation writes
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.exists() else ""


def _with_its_parts(file: Path) -> list[Path]:
    parts = [file.with_suffix(suffix) for suffix in _OTHER_SUFFIXES]
    parts += [file.with_name(file.name + suffix) for suffix in _ADDED_SUFFIXES]
    return [file, *(part for part in parts if part.exists() and part.stat().st_size)]


def _size_and_age(file: Path) -> Any:
    status = file.stat()
    return status.st_size, status.st_mtime_ns
