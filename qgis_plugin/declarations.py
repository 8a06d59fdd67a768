"""The engine's declared operations, from the copy of its source that the zip carries."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from geoengine.options import OPERATIONS, Kind, Operation, Option, Output, as_label, respell
else:
    from .bundled.geoengine.options import OPERATIONS, Kind, Operation, Option, Output, as_label, respell

__all__ = ["OPERATIONS", "Kind", "Operation", "Option", "Output", "as_label", "respell"]
