"""Numbers and lists as they read in a sentence."""

from collections.abc import Sequence


def counted(count: int, noun: str) -> str:
    """Return a count with its noun.

    >>> counted(1, "track"), counted(1200, "fix")
    ('1 track', '1,200 fixes')
    """
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("x") else "s")


def duration(seconds: float) -> str:
    """Return a time in the largest unit that suits it.

    >>> duration(0.1), duration(90), duration(900), duration(21600)
    ('0.1 s', '90 s', '15 min', '6 h')
    """
    size, unit = next(
        (size, unit)
        for size, unit in ((3600, "h"), (60, "min"), (1, "s"))
        if seconds >= 2 * size or size == 1
    )
    return f"{seconds / size:.4g} {unit}"


def listed(names: Sequence[str], most: int = 8) -> str:
    """Return the first few names.

    >>> listed(["a", "b", "c"], most=2)
    'a, b and 1 more'
    """
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def metres(length: float, digits: int = 3) -> str:
    """Return a length in a unit that suits it.

    >>> metres(250), metres(1500), metres(0.5)
    ('250 m', '1.5 km', '0.5 m')
    """
    length = float(f"{length:.{digits}g}")
    return f"{length / 1000:,g} km" if length >= 1000 else f"{length:g} m"


def area(square_km: float) -> str:
    """Return an area in a unit that suits it.

    >>> area(0.00617), area(12.34)
    ('0.617 ha', '12.3 km²')
    """
    return f"{square_km:.3g} km²" if square_km >= 0.1 else f"{100 * square_km:.3g} ha"


def roughly(seconds: float) -> str:
    """Return a time to two digits, in a unit that suits it.

    >>> roughly(38.5), roughly(33_660), roughly(1e7), roughly(10_790)
    ('38 s', '9.3 h', '120 days', '3 h')
    """
    size, _ = time_unit(seconds)
    size, unit = time_unit(float(f"{seconds / size:.2g}") * size)  # rounding may reach the next unit
    return f"{float(f'{seconds / size:.2g}'):,g} {unit}"


def time_unit(seconds: float) -> tuple[int, str]:
    """Return the length and the name of the largest unit that a time has a few of."""
    if seconds >= 20 * 86_400:
        return 86_400, "days"
    return next((unit for unit in ((3600, "h"), (60, "min")) if seconds >= 3 * unit[0]), (1, "s"))
