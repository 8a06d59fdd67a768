"""The hidden list, in a results folder, of the files that each operation last wrote there."""

import json
from pathlib import Path, PurePath

MANIFEST = ".geoengine.json"


def read_manifest(folder: Path) -> dict[str, list[str]]:
    """Return the names for each operation. A list that is absent or damaged is empty."""
    try:
        listed = json.loads((folder / MANIFEST).read_bytes())
        return {key: [name for name in names if stays_inside(name)] for key, names in listed.items()}
    except (OSError, ValueError, TypeError, AttributeError):
        return {}


def written_in(folder: Path) -> set[Path]:
    """Return the files that a folder's list names."""
    return {folder / name for names in read_manifest(folder).values() for name in names}


def stays_inside(name: str) -> bool:
    """Whether a name leads to something within its folder."""
    path = PurePath(name)
    return bool(path.parts) and not path.anchor and ".." not in path.parts
