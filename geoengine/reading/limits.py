"""The largest input that is read. See docs/limits.md."""

from geoengine.errors import InputError

MAX_ROWS = 50_000_000
MAX_COLUMNS = 1500  # a GeoPackage holds 2,000, and the results add their own
MAX_UNPACKED_BYTES = 16_000_000_000
MAX_DOCUMENT_BYTES = 1_000_000_000  # workbooks, KML and R data, which are held in memory as trees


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
