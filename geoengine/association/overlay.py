"""States laid over the landscape: tests, time budgets, features and corridors."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from pyproj import CRS

from geoengine.arrays import Floats
from geoengine.association.budgets import (
    BAND_EDGES,
    ZONES,
    Budget,
    by_distance,
    corridor_support,
    find_corridors,
)
from geoengine.association.features import (
    FeatureKind,
    check_classes,
    corridor_layer,
    feature_kinds,
    feature_layer,
    feature_layer_name,
)
from geoengine.association.patches import Scales, check_near, choose_scales, gather_patches, stratify
from geoengine.association.permutation import LEVEL, permutation_test
from geoengine.behaviour.maps import Study
from geoengine.behaviour.states import StateFixes
from geoengine.effects import OverlayFindings, OverlayTest, kind_name
from geoengine.errors import InputError, OptionError
from geoengine.landscape import MapLayer, VectorLayer, is_called
from geoengine.progress import Progress, silent
from geoengine.store.staging import Stage, staged_folder
from geoengine.store.tables import as_frame, write_table
from geoengine.store.vectors import Layer, write_geopackage
from geoengine.wording import counted, listed

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

Row = dict[str, Any]

MOST_KINDS = 200
_LEAST_WINDOWS, _LEAST_FIXES = 5, 20
_TEST_COLUMNS = list(OverlayTest.__annotations__)


@dataclass(frozen=True, repr=False)
class Overlay:
    """How states go with each kind of feature, and whether chance could do as much."""

    findings: OverlayFindings
    names: Sequence[str]
    layers: Sequence[Layer]
    crs: CRS | None
    warnings: tuple[str, ...] = ()  # what to weigh, for users of the library

    def __repr__(self) -> str:
        tests = self.findings["tests"]
        found = list(dict.fromkeys(test["layer"] for test in tests if test["significant"]))
        head = f"Overlay({counted(len(tests), 'test')}; significant: {listed(found) or 'none'})"
        return "\nWarning: ".join([head, *self.warnings])

    @property
    def table(self) -> pd.DataFrame:
        """A row for each test, as in overlay.csv."""
        return as_frame(_TEST_COLUMNS, self.findings["tests"])

    @property
    def time_by_zone(self) -> pd.DataFrame:
        """The time in each state on, near and away from each kind of feature."""
        return as_frame(None, self.findings["time_by_zone"])

    @property
    def by_distance(self) -> pd.DataFrame:
        """The same by bands of distance."""
        return as_frame(None, self.findings["by_distance"])

    def to_geodataframe(self, layer: str = "corridors") -> Any:
        """Return the corridors, or the features of a vector layer with the time in each state, as a GeoDataFrame.

        layer: "corridors", or the name of the layer.
        """
        for each in self.layers:
            if each.name in (layer, feature_layer_name(layer)):
                return each.to_geodataframe(self.crs)
        raise InputError(
            f"There is no layer {layer!r}. There are: {listed([each.name for each in self.layers])}."
        )

    def plot(self, ax: Axes | None = None, test: str = "state") -> Axes:
        """Draw each effect with its interval, filled where it is significant, and return the axes.

        ax: Matplotlib axes to draw on. By default, those of a new figure.
        test: "state", "entropy", "changes" or "alignment".
        """
        from geoengine.plot.landscape import plot_effects

        if not any(row["test"] == test for row in self.findings["tests"]):
            raise OptionError(f"There is no test of {test!r} to draw. See the column `test` of the table.")
        return plot_effects(self.findings, self.names, test, ax)

    def save(self, folder: str | os.PathLike[str], overwrite: bool = False) -> Path:
        """Write overlay.csv, overlay.gpkg and the tables of time, and return the folder.

        folder: Where to write them.
        overwrite: Whether to replace files that geoengine did not write, or that were changed since.
        """
        with staged_folder(Path(folder), overwrite, "overlay") as stage:
            self.write(stage)
        return Path(folder)

    def write(self, stage: Stage, progress: Progress = silent) -> None:
        found = self.findings
        write_table(stage.path("overlay.csv"), _TEST_COLUMNS, found["tests"])
        write_geopackage(stage.path("overlay.gpkg"), self.crs, self.layers, progress)
        for name, rows in (("time_by_zone", found["time_by_zone"]), ("by_distance", found["by_distance"])):
            if rows:
                write_table(stage.path(f"tables/{name}.csv"), list(rows[0]), rows)


def overlay_states(
    study: Study,
    layers: Sequence[MapLayer],
    *,
    class_field: Sequence[str] = (),
    near: float | None = None,
    corridor_tracks: int | None = None,
    permutations: int = 999,
    seed: int = 0,
    progress: Progress = silent,
) -> Overlay:
    """Test every layer, and each class of those that have the `class_field`."""
    fixes = study.fixes
    scales, fields = choose_scales(fixes, near), class_fields(layers, class_field)
    fewest = corridor_support(fixes, corridor_tracks)
    corridors = find_corridors(fixes, study.maps.sums.states, study.maps.dominant.state, fewest)
    written, kinds = [corridor_layer(fixes, corridors)], []
    zone_rows: list[Row] = []
    band_rows: list[Row] = []
    coverage = dict.fromkeys((layer.name for layer in layers), 0.0)
    for layer in layers:
        for kind, distance, feature in feature_kinds(
            layer, fields.get(layer.name), fixes.xy, scales.arena, scales.near, progress
        ):
            kinds.append(kind)
            if len(kinds) > MOST_KINDS:
                raise InputError(
                    f"There are over {MOST_KINDS} layers and classes to test. Keep those that matter."
                )
            bands, zones = by_distance(fixes, distance, scales.near, kind.areal)
            edges = [None, *(scales.near * BAND_EDGES).tolist(), None]
            zone_rows += _rows(kind, [{"zone": zone} for zone in ZONES], zones)
            ranges = [{"from_m": near, "to_m": far} for near, far in pairwise(edges)]
            band_rows += _rows(kind, ranges, bands)[not kind.areal :]
            coverage[layer.name] = float(np.average(~np.isnan(distance), weights=fixes.seconds))
            if feature is not None and isinstance(layer, VectorLayer):
                taken = [one.name for one in written]
                written.append(feature_layer(layer, fixes, feature, distance, scales.near, taken))
    tests, left_out = run_tests(
        fixes, kinds, scales, study.states.tracks.home is not None, permutations, seed, progress
    )

    tested = {(row["layer"], row["class"]) for row in tests}
    findings: OverlayFindings = {
        "resolution_m": fixes.resolution,
        "near_m": scales.near,
        "left_out_m": scales.place,
        "left_out_share": left_out,
        "permutations": permutations,
        "least_fixes": max(_LEAST_WINDOWS * fixes.window, _LEAST_FIXES),
        "coverage": coverage,
        "untested": [kind_name(k.layer, k.label) for k in kinds if (k.layer, k.label) not in tested],
        "corridors": {
            "count": len(corridors.polygons),
            "area_km2": float(written[0].columns["area_m2"].sum() / 1e6),
            "state": fixes.direct_state,
            "fewest_tracks": fewest,
        },
        "tests": tests,
        "time_by_zone": zone_rows,
        "by_distance": band_rows,
    }
    return Overlay(findings, fixes.names, written, study.projection.crs)


def class_fields(layers: Sequence[MapLayer], asked: Sequence[str]) -> dict[str, str]:
    """Return the class field of each layer that has one. LAYER:FIELD overrules a plain FIELD."""
    columns = [
        (each, one)
        for each in layers
        if isinstance(each, VectorLayer)
        for one in each.attributes.column_names
    ]
    fields: dict[str, str] = {}
    for text in sorted(asked, key=lambda text: ":" in text):
        found = {
            layer.name: one
            for layer, one in columns
            if text == one or (text.endswith(f":{one}") and is_called(layer, text.removesuffix(f":{one}")))
        }
        if not found:
            known = [f"{layer.name}:{one}" for layer, one in columns]
            raise OptionError(
                f"--class-field {text} is not a field of any layer. There are: {listed(known, 20) or 'none'}."
            )
        fields |= found
    for layer, one in columns:
        if fields.get(layer.name) == one:
            check_classes(layer, layer.attributes[one].drop_null().unique(), one)
    return fields


def check_overlay(
    layers: Sequence[MapLayer], xy: Floats, class_field: Sequence[str], near: float | None
) -> None:
    """Refuse what an overlay on these positions would, before their states are fitted."""
    class_fields(layers, class_field)
    check_near(xy, near)
    for layer in layers:
        if not isinstance(layer, VectorLayer) and layer.categorical:
            values = layer.sample(xy[:: len(xy) // 50_000 + 1])
            check_classes(layer, np.unique(values[np.isfinite(values)]))


def _rows(kind: FeatureKind, labels: list[Row], budget: Budget) -> list[Row]:
    columns = budget.columns()
    return [
        {"layer": kind.layer, "class": kind.label, **label, "fixes": int(budget.fixes[row])}
        | {name: None if np.isnan(values[row]) else float(values[row]) for name, values in columns.items()}
        for row, label in enumerate(labels)
    ]


def run_tests(
    fixes: StateFixes,
    kinds: Sequence[FeatureKind],
    scales: Scales,
    homing: bool,
    permutations: int,
    seed: int,
    progress: Progress,
) -> tuple[list[OverlayTest], float]:
    """Return a row for each test that could be made, and the share of time too near a start or destination."""
    strata = stratify(fixes.xy, fixes.track, scales.place, homing)
    left_out = float(np.average(strata.stratum < 0, weights=fixes.seconds))
    if not kinds or (strata.stratum < 0).all():
        return [], left_out
    patches = gather_patches(fixes, strata, scales.patch, scales.place)
    found = permutation_test(patches, [kind.zones for kind in kinds], permutations, seed, progress)
    # The name, the unit, and the state of each test, in the order of the patches' responses.
    tests: list[tuple[str, str, int | None]] = [
        ("state", "share of time", k + 1) for k in range(len(fixes.names))
    ]
    tests += [("entropy", "bits", None)] * (fixes.entropy is not None)
    tests += [("changes", "changes per hour", None), ("alignment", "mean cos 2a", None)]
    rows: list[OverlayTest] = []
    for at in map(tuple, np.argwhere(np.isfinite(found.p))):
        kind, (test, unit, state) = kinds[at[0]], tests[at[1]]
        rows.append(
            {
                "layer": kind.layer,
                "class": kind.label,
                "test": test,
                "state": state,
                "state_name": fixes.names[state - 1] if state else None,
                "where": "edge"
                if test == "changes" and kind.areal
                else "inside"
                if kind.inside_only
                else "near",
                "effect": float(found.effect[at]),
                "unit": unit,
                "low": float(found.low[at]),
                "high": float(found.high[at]),
                "p": float(found.p[at]),
                "p_adjusted": float(found.p_adjusted[at]),
                "significant": bool(found.p_adjusted[at] <= LEVEL),
                "places": round(found.places[at]),
                "animals": int(found.units[at]),
                "animals_agreeing": int(found.agreeing[at]),
                "near_m": scales.near,
                "resolution_m": float(f"{fixes.resolution:.2g}"),
            }
        )
    return rows, left_out
