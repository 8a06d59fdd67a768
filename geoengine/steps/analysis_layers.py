"""The vector outputs of an analysis."""

from collections.abc import Iterable

from geoengine.arrays import Floats
from geoengine.maps.layers import bout_layer, stop_layer, track_layer, transition_layer
from geoengine.options.catalogue import AnalyseOptions
from geoengine.progress import Progress
from geoengine.steps.measuring import carried_settings
from geoengine.steps.modelling import States
from geoengine.store.staging import Stage
from geoengine.store.vectors import Layer, write_geopackage, write_geoparquet
from geoengine.tracks.cleaning import Cleaned
from geoengine.tracks.projection import Projection
from geoengine.tracks.tracks import Tracks


def fix_layers(cleaned: Cleaned, entropy: Floats, states: States, options: AnalyseOptions) -> list[Layer]:
    """Return the layer of fixes, unless it is not wanted."""
    return (
        [] if options.fixes_format == "none" else [states.layer(cleaned, entropy, carried_settings(options))]
    )


def summary_layers(tracks: Tracks, entropy: Floats, states: States) -> list[Layer]:
    """Return the layers that sum up the fixes."""
    paths = states.paths
    state, measured = states.state[paths.fix], entropy[paths.fix]
    return [
        bout_layer(tracks, paths, state, states.names, measured),
        transition_layer(tracks, paths, state),
        stop_layer(tracks),
        track_layer(tracks, paths, states.budget, measured),
    ]


def write_analysis_layers(
    layers: Iterable[Layer], projection: Projection, options: AnalyseOptions, stage: Stage, progress: Progress
) -> None:
    """Write analysis.gpkg, and fixes.parquet if the fixes, which come first, are to go there."""
    remaining = iter(layers)
    if options.fixes_format == "parquet":
        write_geoparquet(stage.path("fixes.parquet"), projection.crs, next(remaining), progress)
    write_geopackage(stage.path("analysis.gpkg"), projection.crs, remaining, progress)
