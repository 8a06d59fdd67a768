"""From files, folders, patterns and archives to the single files that may hold tracks, and their bytes."""

import bz2
import glob
import io
import lzma
import os
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from pathlib import Path, PurePath, PurePosixPath
from tempfile import mkdtemp
from typing import IO, Any

import pyarrow as pa
from isal import igzip, isal_zlib

from geoengine.errors import GeoengineError, InputError
from geoengine.own_files import MANIFEST, written_in
from geoengine.progress import Progress

# The largest input that is read. See docs/limits.md.
MAX_ROWS = 50_000_000
MAX_COLUMNS = 1500  # a GeoPackage holds 2,000, and the results add their own
MAX_UNPACKED_BYTES = 16_000_000_000
MAX_DOCUMENT_BYTES = 1_000_000_000  # workbooks, KML and R data, which are held in memory as trees
STAGE = "Reading"
BLOCK_BYTES = 2 << 20
PART_ROWS = 65_536
_HIDDEN = (".", "~$", "__MACOSX")
_ISAL_ERROR: Any = isal_zlib.error  # its stub calls the class an instance
_DECOMPRESSORS: dict[str, Callable[[Any], Any]] = {
    ".gz": igzip.open,  # three times as fast as zlib
    ".bz2": bz2.BZ2File,
    ".xz": lzma.LZMAFile,
    ".zst": lambda raw: pa.CompressedInputStream(raw, "zstd"),
}


def check_rows(count: float, name: str) -> None:
    """Refuse more rows than the limit."""
    if count > MAX_ROWS:
        raise InputError(
            f"{name} holds about {count:,.0f} rows, and the limit is {MAX_ROWS:,}. "
            "Split the study by animal or by season, or thin the fixes."
        )


def check_columns(count: int, name: str) -> None:
    """Refuse more columns than the limit."""
    if count > MAX_COLUMNS:
        raise InputError(
            f"{name} has {count:,} columns, and the limit is {MAX_COLUMNS:,}, since the results keep them all and "
            "a GeoPackage holds only 2,000. Delete those that you do not need."
        )


def check_bytes(count: float, name: str, document: bool = False) -> None:
    """Refuse a larger unpacked size than the limit."""
    limit = MAX_DOCUMENT_BYTES if document else MAX_UNPACKED_BYTES
    if count > limit:
        remedy = (
            "Save it as CSV." if document else "Split the study, or leave out columns that you do not need."
        )
        raise InputError(
            f"{name} is about {count / 1e9:,.1f} GB unpacked, and the limit is {limit / 1e9:g} GB. {remedy}"
        )


class Format(Enum):
    """The kinds of file, each with its suffixes."""

    TEXT = (".csv", ".tsv", ".txt", ".tab", ".dat", ".pos", ".log", ".psv")
    WORKBOOK = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
    LAYERS = (".gpkg", ".shp", ".geojson", ".json", ".geojsonl", ".fgb", ".sqlite")
    GPX = (".gpx",)
    KML = (".kml",)
    PARQUET = (".parquet", ".geoparquet")
    NMEA = (".nmea", ".nma")
    IGC = (".igc",)
    R_DATA = (".rds", ".rda", ".rdata")
    ARCHIVE = (".zip", ".kmz", ".tar", ".tgz")


_FORMAT_OF = {suffix: kind for kind in Format for suffix in kind.value}


@dataclass(frozen=True)
class Source:
    """One file to read."""

    path: Path
    shown: PurePath  # differs from `path` for what was unpacked into a scratch folder
    given: Path  # the file on the user's disk
    layer: str = ""
    found: bool = False  # in a folder, or by a pattern, rather than named
    in_parts: bool = False  # to be read a part at a time, and then of any size

    @cached_property
    def size(self) -> int:
        """The bytes on disk."""
        with reading(self):
            return self.path.stat().st_size

    @cached_property
    def format(self) -> Format:
        """The kind of file. One of unknown suffix is taken for text."""
        return format_of(self.path) or Format.TEXT


def bare_name(path: PurePath) -> str:
    """Return a file's name without its suffixes of format and compression.

    >>> bare_name(PurePath("study/bird.07.csv.gz"))
    'bird.07'
    """
    return uncompressed(path).stem


def named_after(path: PurePath, what: str) -> str:
    """Return the name of a "file" or of its "folder", which may stand in for a column."""
    return bare_name(path) if what == "file" else Path(path).absolute().parent.name


def split_layer(given: str | Path) -> tuple[Path, str]:
    """Return the file and the layer of `study.gpkg:fixes`. Any other name is all path, and may not exist."""
    text = str(Path(given).expanduser())
    for cut in (len(text), *(at for at, letter in enumerate(text) if letter == ":" and at > 1)):
        if Path(text[:cut]).exists():
            return Path(text[:cut]), text[cut + 1 :]
    return Path(text), ""


def names_a_file(given: str | Path) -> bool:
    """Say whether something that may as well name a column is a file, or a layer of one."""
    path, _ = split_layer(given)
    return bool(path.suffix) and path.exists()


def find_files(given: str) -> list[Source]:
    """Return the files behind one name."""
    path, layer = split_layer(given)
    if path.exists() and not path.is_dir():
        return [Source(path, path, path, layer)]
    matched = [path] if path.is_dir() else sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
    if not matched:
        raise InputError(f"{given} does not exist, and no file matches it. Check the path.")
    files = [file for match in matched for file in (files_in(match) if match.is_dir() else [match])]
    known = [file for file in files if format_of(file)] or [file for file in matched if file.is_file()]
    if not known:
        raise InputError(
            f"{given} holds no file of a known kind, such as CSV, Excel, GPX, KML or GeoPackage. "
            "To read text files with another suffix, give a pattern such as 'folder/*.xyz'."
        )
    return [Source(file, file, file, found=True) for file in known]


def matching_files(given: str) -> list[Path]:
    """Return the paths on disk behind one name."""
    return [file.path for file in find_files(given)]


class _ShortReads(io.FileIO):
    """Sizes are judged by how far a file has been read, so a decompressor must read little ahead."""

    def readinto(self, buffer: Any) -> int:
        return super().readinto(memoryview(buffer)[: 64 << 10]) or 0


def read_blocks(source: Source, progress: Progress) -> Iterator[tuple[bytes, float]]:
    """Yield a file's bytes, decompressed, each block with the share of the file that has been read."""
    with reading(source), _ShortReads(source.path) as raw:
        size, total = source.size, 0
        opener = _DECOMPRESSORS.get(source.path.suffix.lower())
        stream = opener(raw) if opener else raw
        while block := stream.read(BLOCK_BYTES if opener else min(BLOCK_BYTES, size - total)):
            total += len(block)
            share = raw.tell() / size
            # Judged from the start of the file, so that the refusal does not wait for the unpacking.
            check_bytes(0 if source.in_parts else total / share, str(source.shown))
            progress(STAGE, share)
            yield block, share


@contextmanager
def reading(source: Source, *others: type[Exception]) -> Iterator[None]:
    """Turn a library's complaint about a file into an error that names the file."""
    broken: tuple[type[Exception], ...] = (
        OSError,
        EOFError,
        zlib.error,
        _ISAL_ERROR,
        lzma.LZMAError,
        tarfile.TarError,
        zipfile.BadZipFile,
        *others,
    )
    try:
        yield
    except GeoengineError:
        raise
    except broken as problem:
        cause = str(problem).replace(str(source.path), source.shown.name).rstrip(". ")
        raise InputError(
            f"{source.shown} cannot be read: {cause}. Check that it is whole, and is what its suffix says."
        ) from None


def uncompressed(path: PurePath) -> PurePath:
    """Return a path without the suffix of its compression."""
    return path.with_suffix("") if path.suffix.lower() in _DECOMPRESSORS else path


def format_of(path: PurePath) -> Format | None:
    """Return the kind of file that the suffix stands for, if it is known."""
    return _FORMAT_OF.get(uncompressed(path).suffix.lower())


def files_in(folder: Path) -> list[Path]:
    """List a folder at every depth, without hidden files or the tables and reports of our own results."""
    files: list[Path] = []
    written: set[Path] = set()
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith(_HIDDEN))
        if MANIFEST in names:
            written |= written_in(Path(parent))
        found = (Path(parent, name) for name in sorted(names) if not name.startswith(_HIDDEN))
        files += [file for file in found if file not in written or file.suffix == ".gpkg"]
    return files


def unpacked(source: Source, scratch: Path, progress: Progress) -> Iterator[Source]:
    """Yield the file, or if it is packed, what it holds, by way of the scratch folder."""
    is_compressed = source.path != uncompressed(source.path)
    if source.format is Format.TEXT or not (is_compressed or source.format is Format.ARCHIVE):
        yield source
        return
    folder = Path(mkdtemp(dir=scratch))
    if is_compressed:
        plain = folder / uncompressed(source.path).name
        with plain.open("wb") as file:
            file.writelines(block for block, _ in read_blocks(source, progress))
        yield from unpacked(
            Source(plain, source.shown, source.given, source.layer, source.found), scratch, progress
        )
        return
    # zipfile reports a password and an unknown method of compression as RuntimeError.
    with reading(source, RuntimeError):
        for name, member, share in _members(source):
            target = folder.joinpath(*(part.replace(":", "_") for part in _safe_parts(name)))
            target.parent.mkdir(parents=True, exist_ok=True)
            with member, target.open("wb") as file:
                while block := member.read(BLOCK_BYTES):
                    progress("Unpacking", share)
                    file.write(block)
    files = [file for file in files_in(folder) if format_of(file) not in (None, Format.ARCHIVE)]
    if not files and not source.found:
        raise InputError(f"{source.shown} holds no file of a known kind, such as CSV, GPX or a shapefile.")
    for path in files:
        is_the_document = source.path.suffix.lower() == ".kmz" and len(files) == 1
        shown = source.shown if is_the_document else source.shown / path.relative_to(folder)
        yield from unpacked(Source(path, shown, source.given, source.layer, found=True), scratch, progress)


def _safe_parts(name: str) -> list[str]:
    return [part for part in PurePosixPath(name.replace("\\", "/")).parts if part.strip("/.")]


def _members(source: Source) -> Iterator[tuple[str, IO[bytes], float]]:
    if source.path.suffix.lower() in (".zip", ".kmz"):
        with zipfile.ZipFile(source.path) as zipped:
            entries = [entry for entry in zipped.infolist() if not entry.is_dir()]
            check_bytes(sum(entry.file_size for entry in entries), str(source.shown))
            for done, entry in enumerate(entries):
                yield entry.filename, zipped.open(entry), done / len(entries)
        return
    with source.path.open("rb") as raw, tarfile.open(fileobj=raw) as tarred:
        size, total = source.path.stat().st_size, 0
        for item in tarred:
            total += item.size
            check_bytes(total, str(source.shown))
            if item.isfile() and (member := tarred.extractfile(item)):
                yield item.name, member, raw.tell() / size
