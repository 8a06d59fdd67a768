"""Reads back the settings that a step kept with its fixes."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

PARQUET_KEY = "geoengine"


def earlier_settings(files: Iterable[Path]) -> list[dict[str, Any]]:
    """Return what geoengine kept with the fixes of each of these files that it wrote."""
    return [settings for file in files if (settings := _settings_of(file))]


def described_covariates(files: Iterable[Path]) -> dict[str, Any]:
    """Return the description of the columns that `covariates` wrote, without which `drivers` passes them by."""
    return {
        name: facts
        for settings in earlier_settings(files)
        for name, facts in settings.get("covariates", {}).items()
    }


def is_output(file: Path) -> bool:
    """Say whether geoengine wrote a file's fixes, or the whole of a GeoPackage that has none."""
    if _settings_of(file):
        return True
    if file.suffix.lower() != ".gpkg":
        return False
    from geoengine.maps.geopackage import is_own_geopackage

    return is_own_geopackage(file)


def _settings_of(file: Path) -> dict[str, Any] | None:
    # Either library is slow to load, and most inputs need neither.
    if file.suffix.lower() == ".gpkg":
        from geoengine.maps.geopackage import read_settings

        return read_settings(file, "fixes")
    if file.suffix.lower() == ".parquet":
        from pyarrow import parquet

        try:
            return dict(json.loads(parquet.read_schema(file).metadata[PARQUET_KEY.encode()]))
        except (OSError, KeyError, TypeError, ValueError):
            return None
    return None
