"""Makes outputs appear whole or not at all, and keeps them off files that hold someone's work.

Results are written to a hidden folder beside their destination, and moved into place only once all are complete.
"""

import filecmp
import json
import logging
import os
import re
import secrets
import shutil
import socket
import sqlite3
import time
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path, PurePath
from typing import Any

from geoengine.errors import OutputError
from geoengine.options import OPERATIONS
from geoengine.own_files import (
    MANIFEST,
    Fingerprints,
    fingerprint,
    is_geopackage,
    is_own,
    is_part_of_results,
    read_manifest,
    read_seal,
    seal,
    stays_inside,
)
from geoengine.wording import listed

_SIDECARS = (".aux.xml", ".ovr", "-wal", "-shm", "-journal")  # what GDAL keeps about the file of that name
_HIDDEN = re.compile(r"\.geoengine-(?P<pid>\d{1,9})-\w+(@(?P<computer>\w+))?")
_ABANDONED = 7 * 86_400  # seconds after which a run on another computer is taken for dead
_REPORT_FOLDERS = ("figures/", "tables/")
_KEPT = "earlier_results"
_LAST = "summary.json"

_LONGEST = 60  # characters; a difference joins two, and a letter can take four bytes
_DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)  # reserved on Windows


@dataclass
class Stage:
    """Where to write results. After the `with` block, `files` lists them in their final places."""

    folder: Path
    destination: Path
    inputs: tuple[Path, ...] = ()
    files: tuple[Path, ...] = ()

    def path(self, name: str) -> Path:
        """Return the place to write the result of this name, which may lie in subfolders: figures/map.png."""
        if not stays_inside(name):
            raise OutputError(f"{name} would lie outside {self.destination}.")
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        return self.folder / name

    def written(self) -> list[str]:
        """Return the names of the results so far."""
        return sorted(
            path.relative_to(self.folder).as_posix() for path in self.folder.rglob("*") if path.is_file()
        )

    def write_json(self, name: str, content: Any) -> None:
        """Write a result as JSON."""
        text = json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False)
        self.path(name).write_text(text + "\n", encoding="utf-8")

    def protect(self, inputs: Iterable[Path | None]) -> None:
        """Name files that must survive, whatever else is replaced."""
        self.inputs += tuple(path for path in inputs if path is not None and path.is_file())

    def is_input(self, path: Path) -> bool:
        return path.exists() and any(path.samefile(source) for source in self.inputs)


@dataclass(frozen=True)
class _Destination:
    """A folder that a run is to write to, with what is known of the files there."""

    folder: Path
    overwrite: bool
    recorded: Fingerprints
    is_own: Callable[[Path], bool] = is_own  # for a file without a fingerprint
    remedy: str = "Choose another --out, move what you want to keep, or pass --overwrite."

    def check(self, names: Iterable[str]) -> list[str]:
        """Raise unless these files can be replaced. Return those of ours that may have been changed unseen."""
        changed, foreign, uncertain = [], [], []
        for name in dict.fromkeys(names):
            path = self.folder / name
            if obstacle := _obstacle(self.folder, name):
                raise OutputError(
                    f"{obstacle} is a file or a link, where a folder must go. Move it, or change --out."
                )
            if path.is_dir():
                raise OutputError(f"The folder {path} is in the way of a file. Move it, or change --out.")
            if not path.exists():
                continue
            _refuse_if_held(path)
            if self.overwrite or not path.stat().st_size:
                continue
            if recorded := self.recorded.get(name):
                changed += [path] * (fingerprint(path) != recorded)
            elif (sealed := read_seal(path)) == "":
                changed.append(path)
            elif not self.is_own(path):
                foreign.append(path)
            elif not sealed:
                uncertain.append(name)
        causes = [
            f"{listed([str(path) for path in paths])} {cause}."
            for paths, cause in (
                (changed, f"{'have' if changed[1:] else 'has'} been changed, and this run would undo that"),
                (
                    foreign,
                    f"{'are' if foreign[1:] else 'is'} in the way, with something that geoengine did not write",
                ),
            )
            if paths
        ]
        if causes:
            raise OutputError(" ".join([*causes, self.remedy]))
        return uncertain


@contextmanager
def staged_file(out: Path, overwrite: bool, companions: Sequence[str] = ()) -> Iterator[Stage]:
    """Stage one file, and any `companions` beside it. An earlier run's are removed if this one writes none."""
    if out.is_dir():
        raise OutputError(f"{out} is a folder. Give --out the name of a file.")
    manifest = f".{out.name}{MANIFEST}"
    with _staging(out.parent) as stage:
        if not overwrite and out.exists() and is_part_of_results(out):
            raise OutputError(
                f"{out} is in the way: it holds other results, which this run would not write again. "
                "Choose another --out, or pass --overwrite to replace it."
            )
        recorded = read_manifest(out.with_name(manifest)).get("files", {})
        there = _Destination(out.parent, overwrite, recorded)
        there.check([out.name, *companions])
        yield stage
        written = _fingerprinted(stage)
        unwritten = (out.with_name(name) for name in companions if name not in written)
        stale = [
            path.name for path in unwritten if path.is_file() and (path.name in recorded or is_own(path))
        ]
        if companions or not is_geopackage(out):  # a GeoPackage's seal speaks for it
            stage.write_json(
                manifest, {"files": {name: written[name] for name in written if not is_geopackage(name)}}
            )
        _publish(stage, there, stale)


@contextmanager
def staged_folder(out: Path, overwrite: bool, operation: str) -> Iterator[Stage]:
    """Stage the files of an operation. Those of its last run in that folder are replaced or removed."""
    with _staging(out) as stage:
        check_folder(out, overwrite, operation)
        yield stage
        written, manifest = _fingerprinted(stage), read_manifest(out / MANIFEST)
        others = {
            key: {name: files[name] for name in files if name not in written}
            for key, files in manifest.items()
        }
        stage.write_json(MANIFEST, others | {operation: written})
        stale = [name for name in _last_written(out, manifest, operation) if name not in written]
        _publish(stage, _results_folder(out, overwrite, manifest), stale)


@contextmanager
def staged_revision(manifest: Path, overwrite: bool, superseded: Sequence[str]) -> Iterator[Stage]:
    """Stage new versions of the files in a manifest. The `superseded` ones are removed if they get none."""
    with _staging(manifest.parent) as stage:
        entries = read_manifest(manifest)
        there = (
            _results_folder(manifest.parent, overwrite, entries)
            if manifest.name == MANIFEST
            else _Destination(manifest.parent, overwrite, entries["files"])
        )
        there = replace(there, remedy="Copy what you want to keep, and pass --overwrite.")
        there.check(superseded)
        yield stage
        written = _fingerprinted(stage)
        stale = [name for name in superseded if name not in written]
        report = [name for name in written if name.startswith(_REPORT_FOLDERS)]  # it may have gained a part
        kept = {
            owner: {
                name: written.get(name, files.get(name))
                for name in (*files, *(report if files.keys() & superseded else ()))
                if name not in stale
            }
            for owner, files in entries.items()
        }
        stage.write_json(manifest.name, kept)
        _publish(stage, there, stale)


def check_folder(out: Path, overwrite: bool, operation: str) -> None:
    """Raise if an operation could not replace its files in a folder, as far as that is known before the work."""
    manifest = read_manifest(out / MANIFEST)
    names = [output.file for output in OPERATIONS[operation].outputs]
    names += [
        name.replace(".tif", ".qml") for name in names if name.endswith(".tif") and operation != "sample"
    ]
    if "report.html" in names:  # any operation's report replaces any other's
        names += [
            name
            for key in manifest
            for name in _last_written(out, manifest, key)
            if name.startswith(_REPORT_FOLDERS)
        ]
    _results_folder(out, overwrite, manifest).check(names + _last_written(out, manifest, operation))


def _last_written(out: Path, manifest: Mapping[str, Fingerprints], operation: str) -> list[str]:
    return [
        name for name in manifest.get(operation, ()) if not _obstacle(out, name) and (out / name).is_file()
    ]


def _results_folder(out: Path, overwrite: bool, manifest: Mapping[str, Fingerprints]) -> _Destination:
    recorded = {name: files[name] for files in manifest.values() for name in files}

    def is_listed(path: Path) -> bool:
        shows_changes = path.suffix in (".gpkg", ".qml")
        return path.relative_to(out).as_posix() in recorded and (not shows_changes or is_own(path))

    return _Destination(out, overwrite, recorded, is_listed)


def _fingerprinted(stage: Stage) -> Fingerprints:
    paths = {name: stage.folder / name for name in stage.written()}
    for path in paths.values():
        if is_geopackage(path):
            seal(path)
    return {name: fingerprint(path) for name, path in paths.items()}


def _obstacle(out: Path, name: str) -> Path | None:
    """Return a file or a link that stands where a subfolder should: nothing is written or removed through one."""
    folders = (out / folder for folder in PurePath(name).parents[:-1])
    return next((folder for folder in folders if folder.is_symlink() or folder.is_file()), None)


def _refuse_if_held(path: Path) -> None:
    if not os.access(path.parent, os.W_OK):
        raise OutputError(
            f"Cannot write to the folder {path.parent}: permission denied. Choose another --out."
        )
    try:
        path.rename(path)  # does nothing, except that Windows refuses it for a file that is open
    except PermissionError:
        raise OutputError(
            f"{path} is open in another program, or protected, so it cannot be replaced. "
            "Close it there, or choose another --out."
        ) from None


@contextmanager
def _staging(destination: Path) -> Iterator[Stage]:
    """Make the hidden folder first of all, so that an unwritable destination fails before the work."""
    created = [folder for folder in (destination, *destination.parents) if not os.path.lexists(folder)]
    # Not mkdtemp: on Windows, files made in its folders stay closed to colleagues wherever they are moved.
    hidden = destination / f".geoengine-{os.getpid()}-{secrets.token_hex(3)}@{_this_computer()}"
    try:
        try:
            destination.mkdir(parents=True, exist_ok=True)
            _clear_leftovers(destination)
            (hidden / "new").mkdir(parents=True)
        except OSError as problem:
            reason = "a file has that name" if isinstance(problem, FileExistsError) else problem.strerror
            raise OutputError(
                f"Cannot write to the folder {destination}: {reason}. Choose another --out."
            ) from None
        yield Stage(hidden / "new", destination)
    except (OSError, sqlite3.OperationalError) as problem:
        if isinstance(problem, OutputError):
            raise
        raise OutputError(
            f"Cannot finish writing to {destination}: {problem}. Nothing was changed."
        ) from problem
    finally:
        shutil.rmtree(hidden, ignore_errors=True)
        with suppress(OSError):
            for folder in created:
                folder.rmdir()  # only if nothing was published


def _this_computer() -> str:
    return f"{zlib.crc32(os.fsencode(socket.gethostname())):08x}"


def _clear_leftovers(folder: Path) -> None:
    """Remove the hidden folders of runs that were killed."""
    for hidden in folder.glob(".geoengine-*"):
        with suppress(OSError):  # another run may be clearing it too
            if (owner := _HIDDEN.fullmatch(hidden.name)) and (
                not _is_running(int(owner["pid"]))
                if owner["computer"] in (None, _this_computer())
                else time.time() - hidden.stat().st_mtime > _ABANDONED
            ):
                shutil.rmtree(hidden, ignore_errors=True)


def _is_running(pid: int) -> bool:
    import psutil

    try:
        return bool(psutil.Process(pid).status() != psutil.STATUS_ZOMBIE)
    except psutil.Error as problem:
        return not isinstance(problem, psutil.NoSuchProcess)


def _publish(stage: Stage, there: _Destination, stale: list[str]) -> None:
    """Move the old files out and the new ones in. If any move fails, undo them all."""
    # The manifest comes first and the summary last, so that a set which lacks its summary is seen to be partial.
    names = sorted(
        stage.written(), key=lambda name: (not name.endswith(MANIFEST), name == _LAST, "/" in name, name)
    )
    for name in list(names):
        if stage.is_input(target := there.folder / name):
            if not filecmp.cmp(stage.folder / name, target, shallow=False):
                raise OutputError(
                    f"{target} is an input of this run, and cannot also be its output. Change --out."
                )
            names.remove(name)
    replaced = [*reversed(names), *(name for name in stale if not stage.is_input(there.folder / name))]
    replaced.sort(key=lambda name: name.endswith(MANIFEST))
    # Checked again, since a user may have saved something while the run was at work.
    uncertain = there.check(name for name in replaced if not name.endswith(MANIFEST))
    kept = next(
        folder
        for number in count(1)
        if not os.path.lexists(folder := there.folder / (_KEPT + f"_{number}" * (number > 1)))
    )
    keeping = {*uncertain, MANIFEST} if uncertain else set()
    moves = [
        (path, (kept if name in keeping else stage.folder.with_name("old")) / (name + suffix))
        for name in replaced
        for suffix in ("", *_SIDECARS)
        if os.path.lexists(path := there.folder / (name + suffix))
    ]
    moves += [(stage.folder / name, there.folder / name) for name in names]
    begun = []
    try:
        for source, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            begun.append((source, target))
            source.replace(target)
    except BaseException:
        for source, target in reversed(begun):
            if not os.path.lexists(source):
                target.replace(source)
        raise
    finally:
        _remove_emptied(
            there.folder, [*(there.folder / name for name in replaced), *(kept / name for name in keeping)]
        )
    if uncertain:
        logging.getLogger("geoengine").warning(
            f"There is no record of whether the earlier results were edited, so they were moved to {kept}. "
            "Delete that folder if you do not need them."
        )
    stage.files = tuple(there.folder / name for name in names if not name.endswith(MANIFEST))


def _remove_emptied(destination: Path, files: Iterable[Path]) -> None:
    """Remove the subfolders of these files that now hold nothing, the deepest first."""
    folders = {folder for file in files for folder in file.relative_to(destination).parents[:-1]}
    for folder in sorted(folders, reverse=True):
        with suppress(OSError):
            (destination / folder).rmdir()


def folder_names(labels: Sequence[str]) -> list[str]:
    """Return a distinct name for each label that is safe on every system, and stays within its parent.

    >>> folder_names(["site=R1", "../x", "a", "A"])
    ['site=R1', '___x~1fb8ad98', 'a~e8b7be43', 'A~d3d99e8b']
    """
    plain = [
        re.sub(r"[^\w=,+.-]|^\.\.?|\.$", lambda m: "_" * len(m[0]), label)[:_LONGEST] for label in labels
    ]
    uses = Counter(name.casefold() for name in plain)
    return [
        name
        if name and name == label and uses[name.casefold()] == 1 and not _DEVICES.fullmatch(name)
        else f"{name.replace('.', '_')}~{zlib.crc32(label.encode(errors='replace')):08x}"
        for name, label in zip(plain, labels, strict=True)
    ]
