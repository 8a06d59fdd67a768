"""A finished analysis: what the overlay and the report start from."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from geoengine.arrays import Floats
from geoengine.association.fixes import StateFixes
from geoengine.maps.canvas import Canvas
from geoengine.maps.cells import Band, CellSums
from geoengine.options.writing import MappingOptions
from geoengine.tracks.projection import Projection
from geoengine.tracks.tracks import Tracks


@dataclass(frozen=True)
class Study:
    """Fixes with states, and how they are mapped."""

    fixes: StateFixes
    projection: Projection
    mapping: MappingOptions = field(default_factory=MappingOptions)

    @classmethod
    def of(cls, tracks: Tracks, states: Any, entropy: Floats | None, options: Any) -> "Study":
        """Return the fixes that have one of these `States`."""
        fix = states.paths.fix
        entropy = None if entropy is None or np.isnan(entropy).all() else entropy[fix]
        fixes = StateFixes(
            tracks.xy.take(fix, axis=0),
            tracks.time[fix],
            tracks.track[fix],
            states.paths.joined,
            states.state[fix],
            states.probabilities.take(fix, axis=0),
            entropy,
            states.names,
            tracks.identities,
            tracks.interval,
            1 if entropy is None else options.window,
            states.paths.ahead,
            states.budget.seconds[:, -2:],
            tracks.one_herd,
        )
        return cls(
            fixes, tracks.projection, options if isinstance(options, MappingOptions) else MappingOptions()
        )

    @cached_property
    def canvas(self) -> Canvas:
        return Canvas.around(self.fixes.xy, self.projection, self.mapping)

    @cached_property
    def state_sums(self) -> CellSums:
        """The sums behind states.tif."""
        return self.canvas.sum_cells(self.fixes.paths, self.fixes.probabilities)

    def mean_band(self, values: Floats) -> Band:
        """Return the smoothed map of a value that some of the fixes have."""
        known = np.flatnonzero(np.isfinite(values))
        return self.canvas.smoothed_means(
            self.canvas.sum_cells(self.fixes.paths, values[known, None], known)
        )[0]
