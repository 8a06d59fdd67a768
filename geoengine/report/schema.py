"""The parts of summary.json that the report reads. It describes a stored analysis as it does a fresh one.

A key is there if its step ran.
"""

from typing import Any, TypedDict

from geoengine.effects import DriverFindings, OverlayFindings


class StateRow(TypedDict, total=False):
    state: int
    name: str
    share_of_time: float
    means: dict[str, float]
    median_speed: float | None
    median_straightness: float | None


class Evidence(TypedDict):
    states: int
    log_evidence: float
    chosen: bool


class MapFacts(TypedDict):
    method: str
    held_out: str
    notes: dict[str, str]


class Group(TypedDict):
    group: str
    folder: str | None
    tracks: int
    seconds: list[float]


class Cleaning(TypedDict, total=False):
    speed_limit: float
    arrival_radius: float | None
    arrivals: int
    restored_times: int
    recorded_interval: float
    rest_radius: float | None
    silence_radius: float


class Options(TypedDict, total=False):
    analysis: str
    states: int | str
    model: str | None
    per_track: bool
    separate_models: bool
    window: int
    dimension: int
    lag: int
    scaling: str
    use_altitude: bool
    smoothing: float | None


class Summary(TypedDict, total=False):
    options: Options
    versions: dict[str, str]
    inputs: list[str]
    input_rows: int
    rows: dict[str, int]
    tracks: int
    sampled_tracks: int
    animals: int
    interval: float
    coordinate_operation: dict[str, Any]
    cleaning: Cleaning
    activity: dict[str, Any]
    rest_sites: dict[str, Any]
    trips: dict[str, Any]
    colonies: list[dict[str, Any]]
    skipped_tracks: dict[str, str]
    herds: list[list[str]]
    time_budgets: list[dict[str, Any]]
    entropy_fixes: int
    observed: list[dict[str, str]]
    n_states: int
    states: list[StateRow]
    share_rest: float
    tracked_seconds: float
    status: str
    iterations: int
    evidence: list[Evidence]
    is_continuum: bool
    methods: str
    intervals: str
    parameters: list[dict[str, Any]]
    distributions: list[dict[str, Any]]
    residuals: list[dict[str, Any]]
    long_run_curves: list[dict[str, Any]]
    animal_shares: dict[str, Any]
    known: dict[str, Any]
    entropy_speed_correlation: float | None
    cell_size: float
    map_skill: dict[str, float | None]
    maps: MapFacts
    groups: list[Group]
    differences: list[str]
    overlay: OverlayFindings
    zonal: list[dict[str, Any]]
    drivers: DriverFindings
    ranges: dict[str, Any]
    selection: dict[str, Any]
