"""Makes outputs appear whole or not at all, and keeps them off files that are not ours to replace.

Results are written to a hidden folder beside their destination, and moved into place only once all are complete.
"""

import filecmp
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

from geoengine.errors import OutputError
from geoengine.options import OPERATIONS
from geoengine.reading.manifest import MANIFEST, read_manifest, stays_inside, written_in

_SIDECARS = (".aux.xml", ".ovr", "-wal", "-shm", "-journal")  # what GDAL keeps about the file of that name
_HIDDEN = ".geoengine-"
_LAST = "summary.json"

IsOwn = Callable[[Path], bool]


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


@contextmanager
def staged_file(
    out: Path, overwrite: bool, is_own: IsOwn, optional: Mapping[str, IsOwn] | None = None
) -> Iterator[Stage]:
    """Stage one file, and any companions named after it. `is_own` tells whether geoengine wrote a file.

    `optional` names companions that not every run writes, so that an earlier run's is not left beside a newer file.
    """
    if out.is_dir():
        raise OutputError(f"{out} is a folder. Give --out the name of a file.")
    with _staging(out.parent) as stage:
        if out.exists() and out.stat().st_size and not overwrite and not is_own(out):
            raise _in_the_way(out)
        yield stage
        stale = []
        for name, is_ours in (optional or {}).items():
            path, written = out.with_name(name), name in stage.written()
            ours = path.is_file() and is_ours(path)
            if written and (path.is_dir() or (path.exists() and not ours and not overwrite)):
                raise _in_the_way(path)
            stale += [path] * (ours and not written)
        _publish(stage, stale)


@contextmanager
def staged_folder(out: Path, overwrite: bool, operation: str) -> Iterator[Stage]:
    """Stage the files of an operation. Those of its last run in that folder are replaced or removed."""
    with _staging(out) as stage:
        manifest, own = read_manifest(out), written_in(out)

        def check(names: Iterable[str], is_own: IsOwn) -> None:
            for name in names:
                if obstacle := _obstacle(out, name):
                    raise OutputError(
                        f"{obstacle} is a file or a link, where a folder must go. Move it, or change --out."
                    )
                path = out / name
                if path.is_dir() or (path.exists() and not overwrite and not is_own(path)):
                    raise _in_the_way(path)

        check((output.file for output in OPERATIONS[operation].outputs), own.__contains__)
        yield stage
        written = stage.written()
        stale = [
            out / name
            for name in manifest.get(operation, [])
            if name not in written and not _obstacle(out, name)
        ]
        check((name for name in written if not stage.is_input(out / name)), lambda path: _is_own(path, own))
        others = {key: [name for name in names if name not in written] for key, names in manifest.items()}
        stage.write_json(MANIFEST, others | {operation: written})
        _publish(stage, [path for path in stale if path.is_file() and _is_own(path, own)])


def clear_leftovers(folder: Path) -> None:
    """Remove the hidden folders of a run that was killed."""
    for leftover in folder.glob(f"{_HIDDEN}[0-9]*-*"):
        shutil.rmtree(leftover, ignore_errors=True)


def _obstacle(out: Path, name: str) -> Path | None:
    """Return a file or a link that stands where a subfolder should: nothing is written or removed through one."""
    folders = (out / folder for folder in PurePath(name).parents[:-1])
    return next((folder for folder in folders if folder.is_symlink() or folder.is_file()), None)


def _is_own(path: Path, listed: set[Path]) -> bool:
    if path in listed and path.suffix == ".gpkg":  # the user may have added layers since
        from geoengine.maps.geopackage import is_own_geopackage

        return is_own_geopackage(path)
    return path in listed


def _in_the_way(path: Path) -> OutputError:
    return OutputError(
        f"{path} is in the way, and holds something that geoengine did not write. "
        "Choose another --out, or pass --overwrite to replace it."
    )


@contextmanager
def _staging(destination: Path) -> Iterator[Stage]:
    """Make the hidden folder first of all, so that an unwritable destination fails before the work."""
    created = [folder for folder in (destination, *destination.parents) if not os.path.lexists(folder)]
    hidden = None
    try:
        try:
            destination.mkdir(parents=True, exist_ok=True)
            hidden = Path(tempfile.mkdtemp(prefix=f"{_HIDDEN}{os.getpid()}-", dir=destination))
            (hidden / "new").mkdir()
        except OSError as problem:
            reason = "a file has that name" if isinstance(problem, FileExistsError) else problem.strerror
            raise OutputError(
                f"Cannot write to the folder {destination}: {reason}. Choose another --out."
            ) from None
        yield Stage(hidden / "new", destination)
    except OSError as problem:
        if isinstance(problem, OutputError):
            raise
        raise OutputError(
            f"Cannot finish writing to {destination}: {problem}. Nothing was changed."
        ) from problem
    finally:
        if hidden is not None:
            shutil.rmtree(hidden, ignore_errors=True)
        with suppress(OSError):
            for folder in created:
                folder.rmdir()  # only if nothing was published


def _publish(stage: Stage, stale: list[Path]) -> None:
    """Move the old files out and the new ones in. If any move fails, undo them all."""
    # The manifest comes first and the summary last, so that a set which lacks its summary is seen to be partial.
    names = sorted(stage.written(), key=lambda name: (name != MANIFEST, name == _LAST, "/" in name, name))
    for name in list(names):
        if stage.is_input(target := stage.destination / name):
            if not filecmp.cmp(stage.folder / name, target, shallow=False):
                raise OutputError(
                    f"{target} is an input of this run, and cannot also be its output. Change --out."
                )
            names.remove(name)
    targets = [stage.destination / name for name in names]
    replaced = [*reversed(targets), *(path for path in stale if not stage.is_input(path))]
    old = [path.with_name(path.name + suffix) for path in replaced for suffix in ("", *_SIDECARS)]
    (aside := stage.folder.with_name("old")).mkdir()
    moves = [(path, aside / path.relative_to(stage.destination)) for path in old if os.path.lexists(path)]
    moves += zip((stage.folder / name for name in names), targets, strict=True)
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
        _remove_emptied(stage.destination, replaced)
    stage.files = tuple(path for path in targets if path.name != MANIFEST)


def _remove_emptied(destination: Path, files: Iterable[Path]) -> None:
    """Remove the subfolders of these files that now hold nothing, the deepest first."""
    folders = {folder for file in files for folder in file.relative_to(destination).parents[:-1]}
    for folder in sorted(folders, reverse=True):
        with suppress(OSError):
            (destination / folder).rmdir()
