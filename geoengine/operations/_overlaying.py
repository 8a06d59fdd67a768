"""The step that lays states over the landscape: tests, time budgets, features and corridors."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from geoengine.association.budgets import (
    BAND_EDGES,
    ZONES,
    Budget,
    by_distance,
    find_corridors,
    usual_support,
)
from geoengine.association.features import FeatureKind, corridor_layer, feature_kinds, feature_layer
from geoengine.association.patches import Scales, choose_scales, gather_patches, stratify
from geoengine.association.permutation import FEWEST_UNITS, LEVEL, associate
from geoengine.behaviour.maps import Study
from geoengine.behaviour.states import StateFixes
from geoengine.errors import InputError, OptionError
from geoengine.landscape import MapLayer, VectorLayer
from geoengine.options import AssociationOptions
from geoengine.progress import Progress
from geoengine.report.findings import association_sentences, kind_name
from geoengine.result import Result
from geoengine.store.staging import Stage
from geoengine.store.tables import write_table
from geoengine.store.vectors import write_geopackage
from geoengine.wording import counted, listed

Row = dict[str, Any]

MOST_KINDS = 200
_TEST_COLUMNS = (
    *(
        "layer",
        "class",
        "test",
        "state",
        "state_name",
        "where",
        "effect",
        "unit",
        "low",
        "high",
        "p",
        "p_adjusted",
    ),
    *("significant", "places", "animals", "animals_agreeing", "near_m", "resolution_m"),
)
_WELL_COVERED = 0.9


def overlay_states(
    study: Study, layers: Sequence[MapLayer], options: AssociationOptions, stage: Stage, progress: Progress
) -> Result:
    """Write overlay.csv, overlay.gpkg and the tables of time. The summary holds everything under "overlay"."""
    fixes = study.fixes
    scales, fields = choose_scales(fixes, options.near), _class_fields(layers, options.class_field)
    fewest = options.corridor_tracks or usual_support(fixes)
    corridors = find_corridors(fixes, study.sums.states, study.canvas.weights, fewest)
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
    tests, left_out = run_tests(fixes, kinds, scales, options, progress)

    write_table(stage.path("overlay.csv"), _TEST_COLUMNS, tests)
    write_geopackage(stage.path("overlay.gpkg"), study.projection.crs, written, progress)
    for name, rows in (("time_by_zone", zone_rows), ("by_distance", band_rows)):
        if rows:
            write_table(stage.path(f"tables/{name}.csv"), list(rows[0]), rows)
    tested = {(row["layer"], row["class"]) for row in tests}
    summary = {
        "resolution_m": fixes.resolution,
        "near_m": scales.near,
        "left_out_m": scales.place,
        "left_out_share": left_out,
        "permutations": options.permutations,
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
    warnings = (*(each for layer in layers for each in layer.placement.warnings), *_warnings(summary))
    return Result({"overlay": summary}, tuple(_lines(summary, fixes)), warnings)


def _class_fields(layers: Sequence[MapLayer], asked: Sequence[str]) -> dict[str, str]:
    """Return the class field of each layer that has one. LAYER:FIELD overrules a plain FIELD."""
    columns = {
        layer.name: layer.attributes.column_names for layer in layers if isinstance(layer, VectorLayer)
    }
    fields: dict[str, str] = {}
    for text in sorted(asked, key=lambda text: ":" in text):
        found = {name: one for name, own in columns.items() for one in own if text in (one, f"{name}:{one}")}
        if not found:
            known = [f"{name}:{one}" for name, own in columns.items() for one in own]
            raise OptionError(
                f"--class-field {text} is not a field of any layer. There are: {listed(known, 20) or 'none'}."
            )
        fields |= found
    return fields


def _rows(kind: FeatureKind, labels: list[Row], budget: Budget) -> list[Row]:
    columns = budget.columns()
    return [
        {"layer": kind.layer, "class": kind.label, **label}
        | {name: None if np.isnan(values[row]) else float(values[row]) for name, values in columns.items()}
        for row, label in enumerate(labels)
    ]


def run_tests(
    fixes: StateFixes,
    kinds: Sequence[FeatureKind],
    scales: Scales,
    options: AssociationOptions,
    progress: Progress,
) -> tuple[list[Row], float]:
    """Return a row for each test that could be made, and the share of time too near a start or destination."""
    strata = stratify(fixes.xy, fixes.track, scales.place)
    left_out = float(np.average(strata.stratum < 0, weights=fixes.seconds))
    if not kinds or (strata.stratum < 0).all():
        return [], left_out
    patches = gather_patches(fixes, strata, scales.patch, scales.place)
    found = associate(patches, [kind.zones for kind in kinds], options.permutations, options.seed, progress)
    tests: list[Row] = [
        {"test": "state", "state": number, "state_name": name, "unit": "share of time"}
        for number, name in enumerate(fixes.names, start=1)
    ]
    tests += [{"test": "entropy", "unit": "bits"}] * (fixes.entropy is not None)
    tests += [{"test": "changes", "unit": "changes per hour"}, {"test": "alignment", "unit": "mean cos 2a"}]
    rows = []
    for at in map(tuple, np.argwhere(np.isfinite(found.p))):
        kind, test = kinds[at[0]], tests[at[1]]
        edge = test["test"] == "changes" and kind.areal
        rows.append(
            {"layer": kind.layer, "class": kind.label, **test}
            | {"where": "edge" if edge else "inside" if kind.inside_only else "near"}
            | {name: float(getattr(found, name)[at]) for name in ("effect", "low", "high", "p", "p_adjusted")}
            | {"significant": bool(found.p_adjusted[at] <= LEVEL), "places": round(found.places[at])}
            | {"animals": int(found.units[at]), "animals_agreeing": int(found.agreeing[at])}
            | {"near_m": scales.near, "resolution_m": float(f"{fixes.resolution:.2g}")}
        )
    return rows, left_out


def _lines(summary: Row, fixes: StateFixes) -> Iterator[str]:
    if tests := summary["tests"]:
        significant = sum(row["significant"] for row in tests)
        yield (
            f"Of {counted(len(tests), 'test')} against {summary['permutations']:,} displaced landscapes, "
            f"{significant or 'none'} {'stand' if significant > 1 else 'stands'} out after correction "
            f"(resolution about {tests[0]['resolution_m']:,g} m){':' if significant else '.'}"
        )
        yield from (f"  {sentence}" for sentence in association_sentences(tests))
    corridors = summary["corridors"]
    yield (
        f"Found {counted(corridors['count'], 'corridor')} where at least "
        f"{counted(corridors['fewest_tracks'], 'track')} share {fixes.names[corridors['state'] - 1]}."
    )


def _warnings(summary: Row) -> Iterator[str]:
    for layer, share in summary["coverage"].items():
        if share < _WELL_COVERED:
            yield f"Layer {layer} covers {share:.0%} of the tracks' time; the overlay leaves out the rest."
    if any(test["significant"] and test["animals"] < FEWEST_UNITS for test in summary["tests"]):
        yield (
            f"Some associations rest on fewer than {FEWEST_UNITS} independent animals or groups. They hold for those, "
            "and may not for others."
        )
    if summary["untested"]:
        yield (
            f"Not tested: {listed(summary['untested'])}. The tracks meet or leave these in too few places more than "
            f"{summary['left_out_m']:,g} m from their start and destination."
        )
