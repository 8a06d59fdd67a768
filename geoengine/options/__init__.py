"""Every operation and its options, declared once for Python, the command line, QGIS and the manual.

This package imports only the standard library, runs on Python 3.9 and uses relative imports, because the
QGIS plugin loads it from its own folder.
"""

# ruff: noqa: F403
from .analyses import *
from .catalogue import *
from .measures import *
from .outputs import *
from .parsing import *
from .ranges import *
from .schema import *
from .selection import *
from .spelling import *
from .tracks import *
from .trips import *
