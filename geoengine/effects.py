"""What the overlay and the driver model found, as the typed records that summary.json and drivers.json hold."""

from typing import Any, TypedDict

Kind = TypedDict("Kind", {"layer": str, "class": str})
"""A kind of feature: a whole layer, or one class of it."""


class OverlayTest(Kind):
    """A row of overlay.csv."""

    test: str
    state: int | None
    state_name: str | None
    where: str
    effect: float
    unit: str
    low: float
    high: float
    p: float
    p_adjusted: float
    significant: bool
    places: int
    animals: int
    animals_agreeing: int
    near_m: float
    resolution_m: float


class CorridorCount(TypedDict):
    count: int
    area_km2: float
    state: int
    fewest_tracks: int


class OverlayFindings(TypedDict):
    resolution_m: float
    near_m: float
    left_out_m: float
    left_out_share: float
    permutations: int
    least_fixes: int  # for the shares of a zone or a band to be shown
    coverage: dict[str, float]
    untested: list[str]
    corridors: CorridorCount
    tests: list[OverlayTest]
    time_by_zone: list[dict[str, Any]]  # tables, with columns for each state
    by_distance: list[dict[str, Any]]


class Target(TypedDict):
    name: str
    unit: str
    mean: float


class Skill(TypedDict):
    r2: float
    low: float
    high: float
    linear_r2: float
    held_out: str
    units: int
    folds: int
    rows: int


class Importance(TypedDict):
    """A row of importance.csv."""

    covariate: str
    rank: int
    importance: float
    low: float
    high: float
    in_model: bool
    confirmed: bool
    folds_chosen: int
    gain_if_added: float | None
    layer: str
    layer_importance: float
    layer_low: float
    correlated_with: list[str]
    note: str


class ResponseCurve(TypedDict):
    """The columns of curves.csv, for one curve. It has either values or levels."""

    covariate: str
    given: str
    value: list[float] | None
    level: list[str] | None
    unit: str
    response: list[float]
    low: list[float]
    high: list[float]
    observed: list[float | None]
    rows: list[int]


class DriverFindings(TypedDict):
    target: Target
    predicts: bool
    n_basis: int
    n_linear: int
    skill: Skill
    importance: list[Importance]


def kind_name(layer: str, label: str) -> str:
    """Return the name of a layer, or of one class of it."""
    return f"{layer} ({label})" if label else layer
