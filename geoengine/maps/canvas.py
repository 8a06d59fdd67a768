"""The grid and smoothing of a run, which all its rasters share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from pyproj import CRS

from geoengine.arrays import Floats, run_offsets
from geoengine.errors import OptionError
from geoengine.maps.cells import CellSums, block_length, sum_cells
from geoengine.maps.estimates import Estimate, estimate, smoothed, where_they_differ
from geoengine.maps.grid import Band, Grid, OnDemand, bounds_of, choose_cell_size, cover
from geoengine.maps.paths import Paths
from geoengine.maps.smoothing import smoothing_weights
from geoengine.options import MappingOptions
from geoengine.records import Identities
from geoengine.result import Result
from geoengine.tracks.projection import Projection, longitude_range
from geoengine.tracks.tracks import Tracks
from geoengine.wording import counted

_FEWEST_TO_JUDGE, _MOST_STRAYS, _MINOR_SHARE, _FEWEST_CELLS = 200, 5, 0.05, 20
_WIDE = 300_000.0  # metres across, beyond which the usual cell no longer serves


class Outline(NamedTuple):
    """Positions that stand for many more in framing a map, each with the number of its fixes."""

    xy: Floats
    fixes: Floats

    @classmethod
    def of(cls, xy: Floats) -> Outline:
        """Keep a position in each small square, and the outermost."""
        core = np.quantile(xy[:: len(xy) // 5000 + 1], [0.1, 0.9], axis=0)
        east, north = np.floor(xy / max(np.ptp(core, axis=0).max() / 100, 1.0)).T
        runs = run_offsets(east, north)
        _, firsts, square = np.unique(east[runs[:-1]] + 1j * north[runs[:-1]], True, True)
        outermost = [pick(xy[:, axis]) for pick in (np.argmin, np.argmax) for axis in (0, 1)]
        return cls(
            xy[np.append(runs[firsts], outermost)], np.append(np.bincount(square, np.diff(runs)), [0] * 4)
        )


@dataclass(frozen=True)
class Canvas:
    """The grid, the smoothing and the independent units that all rasters of a run share."""

    grid: Grid
    weights: Floats  # of fixed smoothing
    crs: CRS | None
    method: str = "estimated"  # or "gaussian", or "paper"
    warnings: tuple[str, ...] = ()
    unit: str = "animal"
    longest_block: float = np.inf  # of time, in seconds

    @classmethod
    def of(cls, tracks: Tracks, xy: Floats | Outline, options: MappingOptions) -> Canvas:
        """Like `around`, for maps of the study that these tracks are, or are a sample of."""
        canvas = replace(cls.around(xy, tracks.projection, options), unit=tracks.units.noun)
        tracked = np.bincount(tracks.track, tracks.seconds) if canvas.unit != "animal" else np.zeros(1)
        if not tracked.any():
            return canvas
        # Animals that moved together must be held out together, however long each was tracked.
        return replace(canvas, longest_block=block_length(np.quantile(tracked[tracked > 0], 0.25)))

    @classmethod
    def around(cls, xy: Floats | Outline, projection: Projection, options: MappingOptions) -> Canvas:
        """Cover the extent asked for, or else all but remote positions, and the reach of the smoothing."""
        xy, fixes = xy if isinstance(xy, Outline) else (xy, np.broadcast_to(1.0, len(xy)))
        framed, beyond = (
            _main_site(Outline(xy, fixes))
            if options.extent is None
            else (_outline(options.extent, projection), [])
        )
        west, south, east, north = bounds = bounds_of(framed)
        cell_size = options.cell_size or choose_cell_size(max(east - west, north - south))
        weights = smoothing_weights(options.smoothing, cell_size)
        method = "paper" if options.paper_map else "estimated" if options.smoothing is None else "gaussian"
        if options.extent is None:
            grid = cover(bounds, cell_size, margin=len(weights) // 2)
            return cls(grid, weights, projection.crs, method, _left_out(beyond, projection))
        hair = 1e-6 * cell_size  # an extent that ends on a cell's edge does not take in the next cell
        grid = cover((west + hair, south + hair, east - hair, north - hair), cell_size)
        if not np.any((xy >= (west, south)).all(axis=1) & (xy <= (east, north)).all(axis=1)):
            raise OptionError(
                "No fix to map lies within --extent, which is west,south,east,north in degrees."
            )
        return cls(grid, weights, projection.crs, method)

    def sum_cells(self, paths: Paths, values: Floats, who: Identities, among: Any = slice(None)) -> CellSums:
        """Sum values, (fixes, values), over the grid and the cells beyond its edge that smoothing draws on."""
        if who.group_of_track is not None:
            units = [who.group_names[group] for group in who.group_of_track]
        else:
            units = ["" if self.unit == "herd" else who.animal_names[each] for each in who.animal_of_track]
        grid = self.grid.widened(len(self.weights) // 2)
        return sum_cells(grid, paths, values, units, among, self.longest_block)

    def estimate(self, sums: CellSums, are_shares: bool = False) -> Estimate:
        """Return a map of each value that was summed."""
        if self.method == "estimated":
            return estimate(sums, are_shares).changed(self.cropped)
        return smoothed(sums, self.weights, by_track=self.method == "paper").changed(self.cropped)

    def totals(self, sums: CellSums, column: Floats) -> Band:
        """Return a column of the sums in each visited cell, as it is."""
        return self.cropped(sums.grid.band(sums.visited, sums.by_cell(column)))

    def difference(self, sums: Sequence[CellSums], maps: Sequence[Estimate]) -> Sequence[Band]:
        """Return the first of two maps less the second, where their sums show that they differ in that direction."""
        cells, signs = where_they_differ(*sums)

        def held(k: int) -> Band:
            band = maps[0].values[k]
            band -= maps[1].values[k]
            sign = self.cropped(sums[0].grid.band(cells, signs[:, k], np.int8(0)))
            band[~(((band > 0) & (sign > 0)) | ((band < 0) & (sign < 0)))] = np.nan
            return band

        return OnDemand(signs.shape[1], held)

    def cropped(self, band: Any) -> Any:
        """Return the part of a widened band that lies on the grid."""
        margin = (len(band) - self.grid.rows) // 2
        return band[margin : margin + self.grid.rows, margin : margin + self.grid.columns]

    def account(self) -> Result:
        grid = self.grid
        summary = {"cell_size": grid.cell_size, "grid": vars(grid)}
        return Result(
            summary,
            (f"Mapped on {grid.columns:,} x {grid.rows:,} cells of {grid.cell_size:g} m.",),
            self.warnings,
        )


def _main_site(all_of: Outline) -> tuple[Floats, list[Outline]]:
    """Return the positions to frame, and the groups so remote that a map with them would show next to nothing."""
    (xy, fixes), beyond = all_of, []
    while fixes.sum() >= _FEWEST_TO_JUDGE:
        west, south, east, north = bounds_of(xy)
        along, span = (
            (xy[:, 0] - west, east - west)
            if east - west > north - south
            else (xy[:, 1] - south, north - south)
        )
        if span < 1000:
            break
        strip = (along * (63 / span)).astype(np.uint8)
        # The busiest run of strips, with no wide gap in it.
        counts = np.bincount(strip, fixes)
        used = np.flatnonzero(counts)
        runs = np.split(used, np.flatnonzero(np.diff(used) > 12) + 1)
        if len(runs) == 1:
            break
        busiest = max(runs, key=lambda run: counts[run].sum())
        inside = (strip >= busiest[0]) & (strip <= busiest[-1])
        main, rest = xy[inside], Outline(xy[~inside], fixes[~inside])
        width = np.ptp(np.reshape(bounds_of(main), (2, 2)), axis=0).max()
        are_strays = rest.fixes.sum() <= _MOST_STRAYS and span > 4 * width
        is_minor = rest.fixes.sum() < _MINOR_SHARE * fixes.sum() and span > 10 * width
        if not (
            are_strays or (span > _WIDE and (is_minor or width < _FEWEST_CELLS * choose_cell_size(span)))
        ):
            break
        xy, fixes = main, fixes[inside]
        beyond.append(rest)
    return xy, beyond


def _left_out(beyond: list[Outline], projection: Projection) -> tuple[str, ...]:
    if not beyond:
        return ()
    counts = [int(each.fixes.sum()) for each in beyond]
    site = _main_site(beyond[np.argmax(counts)])[0]
    x, y = projection.to_lonlat(site[:: len(site) // 10_000 + 1]).T
    west, east = longitude_range(x) if projection.crs else (x.min(), x.max())
    extent = f"{west - 0.01:.3f},{y.min() - 0.01:.3f},{east + 0.01:.3f},{y.max() + 0.01:.3f}"
    return (
        f"The rasters leave out {counted(sum(counts), 'fix')} far from the main site, which the other "
        f"results include. To map them, run again with --extent={extent}.",
    )


def _outline(extent: tuple[float, float, float, float], projection: Projection) -> Floats:
    """Return points all over an extent, on the grid, where its edges are curved."""
    west, south, east, north = extent
    if east < west and projection.crs is not None:  # across the antimeridian
        east += 360
    if east > west and north > south:
        lon, lat = np.meshgrid(np.linspace(west, east, 21), np.linspace(south, north, 21))
        outline = projection.from_lonlat(lon.ravel(), lat.ravel())
        if np.isfinite(outline).all():
            return outline
    raise OptionError(
        f"--extent {','.join(f'{edge:g}' for edge in extent)} is not west,south,east,north in degrees."
    )
