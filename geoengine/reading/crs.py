"""Coordinate systems as users and files name them."""

from typing import Any

from pyproj import CRS
from pyproj.exceptions import CRSError

from geoengine.errors import OptionError
from geoengine.transforms import WGS84


def parse_crs(text: str, flag: str) -> CRS:
    """Return the horizontal CRS that an option names."""
    try:
        return _horizontal(CRS.from_user_input(text))
    except CRSError:
        raise OptionError(
            f"{flag} {text} is not a known coordinate system. Give a code such as EPSG:32630."
        ) from None


def declared_crs(declared: Any) -> CRS | None:
    """Return the CRS that a file declares, or None for the placeholders that stand for none."""
    crs = None if declared is None else CRS.from_user_input(declared)
    if crs is None or crs.is_engineering or crs.name.lower().startswith("undefined"):
        return None
    return WGS84 if crs.equals(WGS84, ignore_axis_order=True) else _horizontal(crs)


def _horizontal(crs: CRS) -> CRS:
    return crs.to_2d() if len(crs.axis_info) > 2 else crs
