"""`covariates`: the landscape, the weather and the other animals around each fix."""

import numpy as np

from geoengine.landscape.surroundings import Surroundings, as_column, open_landscape
from geoengine.maps.grid import bounds_of
from geoengine.operations._driver_study import earlier_covariates
from geoengine.operations.pipeline import load
from geoengine.options import CovariatesOptions
from geoengine.progress import Progress
from geoengine.report.cleaning import cleaning_account
from geoengine.result import Result
from geoengine.store.fixes import fix_layer
from geoengine.store.staging import staged_file
from geoengine.store.vectors import write_geopackage
from geoengine.wording import counted, listed


def run(options: CovariatesOptions, progress: Progress) -> Result:
    with staged_file(options.out, options.overwrite) as stage:
        tracks, options = load(options, stage, progress, for_entropy=False)
        layers = open_landscape(options, tracks.projection, bounds_of(tracks.xy), progress)
        surroundings = Surroundings.of(tracks, layers, options, progress)
        stage.protect(layer.path for layer in layers)
        fix = np.arange(len(tracks))
        live = tracks.with_thinned(fix)
        covariates = surroundings.at_fixes(live.step, lambda name: True, progress, live.xy)
        described = {
            each.name: {
                "unit": each.unit,
                "source": each.source,
                "category": each.levels is not None,
                "period": each.period,
                "optional": each.optional,
            }
            for each in [*earlier_covariates(tracks), *covariates]
        }
        columns = {each.name: as_column(each) for each in covariates}
        layer = fix_layer(tracks, fix, columns, {"covariates": described})
        write_geopackage(stage.path(options.out.name), tracks.projection.crs, [layer], progress)
    where = counted(len(live.step), "fix")
    line = f"Measured {counted(len(columns), 'covariate')} at {where}: {listed(list(columns), 40)}."
    measured = Result({"covariates": described}, (line,), files=stage.files)
    return cleaning_account(tracks) + surroundings.account(covariates) + measured
