"""`ranges` and `estimate_ranges`: where each animal, and the population, spends its time."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import shapely

from geoengine.association.overlay import class_fields
from geoengine.errors import InputError, OptionError
from geoengine.landscape import MapLayer, VectorLayer, single_parts
from geoengine.operations.covariates import open_around
from geoengine.operations.pipeline import provenance, write_report
from geoengine.operations.states import lacking_fixes, load_whole, states_of
from geoengine.options import EstimateRangesOptions, RangesOptions
from geoengine.progress import Progress
from geoengine.report.cleaning import cleaning_account
from geoengine.report.range_summary import describe_ranges
from geoengine.result import Result
from geoengine.space_use.ranges import Ranges
from geoengine.store.staging import Stage, staged_folder

_MOST_CLASSES = 200


def run(options: RangesOptions, progress: Progress) -> Result:
    with staged_folder(options.out, options.overwrite, "ranges") as stage:
        ranges, layers, basis, found = _estimate(options, stage, progress)
        result = basis + found
        ranges.write(stage, options.cell_size, options.animal_rasters, progress)
        if options.report:
            from geoengine.report.range_sections import add_ranges  # which draws

            sections = partial(add_ranges, ranges=ranges, layers=layers, basis=basis.lines)
            findings = Result(result.summary, found.lines, found.warnings + basis.warnings)
            write_report(stage, findings, progress, title="Ranges", sections=sections)
        stage.write_json("ranges.json", result.summary | {"warnings": result.warnings})
    return result + Result(files=stage.files)


def estimate_ranges(options: EstimateRangesOptions, progress: Progress) -> Ranges:
    ranges, _, basis, found = _estimate(options, None, progress)
    vars(ranges)["warnings"] = found.warnings + basis.warnings  # in place, to keep what has been worked out
    return ranges


def _estimate(
    asked: EstimateRangesOptions, stage: Stage | None, progress: Progress
) -> tuple[Ranges, list[MapLayer], Result, Result]:
    """Return the ranges, the layers, the account of the tracks and their states, and that of the ranges."""
    tracks, options = load_whole(asked, stage, progress)
    layers, placed = open_around(tracks.xy, tracks.projection, options, stage, progress)
    polygons = _polygons(layers, options.class_field)
    states, options, of_states = states_of(tracks, options, progress, "ranges")
    levels = options.core_level / 100, options.range_level / 100
    ranges = Ranges.estimate(tracks, states, levels, polygons, progress)
    return (
        ranges,
        layers,
        provenance(options) + cleaning_account(tracks) + placed + of_states,
        describe_ranges(ranges) + lacking_fixes(tracks, "The ranges may differ from those of all fixes."),
    )


def _polygons(layers: Sequence[MapLayer], fields: Sequence[str]) -> dict[str, shapely.Geometry]:
    """Return the ground of each polygon layer, and that of each value of the fields."""

    def ground(geometries: Any) -> shapely.Geometry:
        parts = single_parts(shapely.make_valid(geometries))[0]
        return shapely.union_all(parts[shapely.get_dimensions(parts) == 2])

    polygons, field_of = {}, class_fields(layers, fields)
    for layer in layers:
        if not isinstance(layer, VectorLayer):
            continue
        if len(layer.geometries) == 0:
            raise InputError(f"Layer {layer.name} has nothing near the tracks. Check its place and its CRS.")
        if layer.dimension < 2:
            continue
        polygons[layer.name] = ground(layer.geometries)
        if field := field_of.get(layer.name):
            values = np.array([str(value) for value in layer.attributes[field].to_pylist()])
            if len(classes := np.unique(values)) > _MOST_CLASSES:
                raise OptionError(
                    f"--class-field {field} has {len(classes):,} values; the limit is {_MOST_CLASSES}."
                )
            polygons |= {
                f"{layer.name}: {value}": ground(layer.geometries[values == value]) for value in classes
            }
    return {name: polygon for name, polygon in polygons.items() if not polygon.is_empty}
