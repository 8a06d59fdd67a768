"""`covariates`: the landscape, the weather and the other animals around each fix."""

import numpy as np

from geoengine.arrays import Floats
from geoengine.landscape import (
    Covariates,
    MapLayer,
    as_column,
    class_columns,
    earlier_covariates,
    open_landscape,
)
from geoengine.maps.grid import bounds_of
from geoengine.operations.pipeline import load
from geoengine.options import CovariatesOptions, LandscapeOptions
from geoengine.progress import Progress
from geoengine.report.cleaning import cleaning_account
from geoengine.report.landscape import describe_landscape
from geoengine.result import Result
from geoengine.store.fixes import fix_layer
from geoengine.store.staging import Stage, staged_file
from geoengine.store.vectors import write_geopackage
from geoengine.tracks.projection import Projection
from geoengine.wording import counted, listed


def run(options: CovariatesOptions, progress: Progress) -> Result:
    with staged_file(options.out, options.overwrite) as stage:
        tracks, options = load(options, stage, progress, for_entropy=False)
        layers, opened = open_around(tracks.xy, tracks.projection, options, stage, progress)
        available = Covariates.of(tracks, layers, options, progress)
        fix = np.arange(len(tracks))
        live = tracks.with_thinned(fix)
        covariates = available.at_fixes(live.step, lambda name: True, progress, live)
        described = {
            each.name: {
                "unit": each.unit,
                "source": each.source,
                "category": each.levels is not None,
                "period": each.period,
                "optional": each.optional,
                **({"legend": each.legend} if each.legend else {}),
            }
            for each in [*earlier_covariates(tracks), *covariates]
        }
        columns = {each.name: as_column(each) for each in covariates}
        layer = fix_layer(tracks, fix, columns | class_columns(covariates), {"covariates": described})
        write_geopackage(stage.path(options.out.name), tracks.projection.crs, [layer], progress)
    where = counted(len(live.step), "fix")
    line = f"Measured {counted(len(columns), 'covariate')} at {where}: {listed(list(columns), 40)}."
    measured = Result({"covariates": described}, (line,), files=stage.files)
    missing = {each.name: float(np.isnan(each.values).mean()) for each in covariates}
    return cleaning_account(tracks) + opened + describe_landscape(available, missing) + measured


def open_around(
    xy: Floats, projection: Projection, options: LandscapeOptions, stage: Stage | None, progress: Progress
) -> tuple[list[MapLayer], Result]:
    """Open the layers around some points, and keep their files from being replaced. Return their warnings too."""
    layers = open_landscape(options, projection, bounds_of(xy), progress)
    if stage:
        stage.protect(file for layer in layers for file in layer.files)
    return layers, Result(
        warnings=tuple(dict.fromkeys(each for layer in layers for each in layer.placement.warnings))
    )
