"""What can go wrong, arranged by what failed. Each message names the cause and the remedy."""


class GeoengineError(Exception):
    """A problem that the user can act on, as opposed to a bug. `options` names those that it mentions."""

    options: tuple[str, ...] = ()


class OptionError(GeoengineError, ValueError):
    """An option or argument is unknown, missing or out of range."""


class InputError(GeoengineError, ValueError):
    """An input cannot be read, or cannot be read in only one way."""


class AnalysisError(GeoengineError, ValueError):
    """The input was read, but cannot support the analysis asked for."""


class OutputError(GeoengineError, OSError):
    """A result cannot be written where it was asked for."""


class Cancelled(GeoengineError):
    """Raised by a progress callback to stop the work. Nothing is written."""
