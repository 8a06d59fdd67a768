"""`covariates`: the landscape, the weather and the other animals around each fix."""

import numpy as np

from geoengine.maps.fix_layer import fix_layer
from geoengine.maps.grid import bounds_of
from geoengine.options.catalogue import CovariatesOptions
from geoengine.progress import Progress
from geoengine.result import Result
from geoengine.steps.driver_study import earlier_covariates
from geoengine.steps.measuring import adopt_earlier_settings, carried_settings
from geoengine.steps.preparing import cleaning_account, prepare_tracks
from geoengine.steps.surroundings import Surroundings, as_column, open_landscape
from geoengine.store.staging import staged_file
from geoengine.store.vectors import write_geopackage
from geoengine.wording import counted, listed


def run(options: CovariatesOptions, progress: Progress) -> Result:
    options = adopt_earlier_settings(options)
    with staged_file(options.out, options.overwrite) as stage:
        cleaned = prepare_tracks(options, progress, for_entropy=False)
        tracks = cleaned.tracks
        layers = open_landscape(options, tracks.projection, bounds_of(tracks.xy), progress)
        surroundings = Surroundings.of(tracks, layers, options, progress)
        stage.protect([*cleaned.records.files, *(layer.path for layer in layers), options.weather])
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
            for each in [*earlier_covariates(cleaned), *covariates]
        }
        columns = {each.name: as_column(each) for each in covariates}
        layer = fix_layer(cleaned, fix, columns, carried_settings(options) | {"covariates": described})
        write_geopackage(stage.path(options.out.name), tracks.projection.crs, [layer], progress)
    where = counted(len(live.step), "fix")
    line = f"Measured {counted(len(columns), 'covariate')} at {where}: {listed(list(columns), 40)}."
    measured = Result({"covariates": described}, (line,), files=stage.files)
    return cleaning_account(cleaned) + surroundings.account(covariates) + measured
