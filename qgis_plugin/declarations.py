"""The engine's declared operations, from the copy of its source that the zip carries."""

from typing import TYPE_CHECKING

# ruff: noqa: F403
if TYPE_CHECKING:
    from geoengine.errors import *
    from geoengine.options import *
else:
    from .bundled.geoengine.errors import *
    from .bundled.geoengine.options import *
