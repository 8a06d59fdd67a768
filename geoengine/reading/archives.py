"""Unpacks archives, and compressed files that their reader needs whole, into a scratch folder."""

import tarfile
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from tempfile import mkdtemp
from typing import IO

from geoengine.errors import InputError
from geoengine.progress import Progress
from geoengine.reading.limits import check_bytes
from geoengine.reading.sources import (
    BLOCK_BYTES,
    Format,
    Source,
    files_in,
    format_of,
    read_blocks,
    reading,
    uncompressed,
)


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
