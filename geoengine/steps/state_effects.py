"""What covariates do to the long-run share of each state, as curves and as a map.

Covariates that are not being varied stay at their means. The time of day has no mean, and cannot stand still, so
the chain is run through the day instead.
"""

import weakref
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, Any

import numpy as np

from geoengine.arrays import Floats
from geoengine.covariate import Covariate
from geoengine.hmm import StateModel, Uncertainty, interval_of, long_run_shares, shares_through_cycle
from geoengine.maps.grid import Grid, OnDemand
from geoengine.parallel import blocks
from geoengine.progress import Progress, silent
from geoengine.steps.saved_models import Encoding, terms_of

if TYPE_CHECKING:
    from geoengine.steps.state_covariates import SwitchingCovariates

_CURVE_POINTS = 49
_MOST_PHASES = 24
_CELLS_AT_ONCE = 20_000
_BEYOND_RANGE = 0.1  # of a covariate's fitted range; the map is left empty farther out


@dataclass(frozen=True)
class Effects:
    """A model with the covariates that it was given."""

    model: StateModel
    covariates: "SwitchingCovariates"

    def curves(self, uncertainty: Uncertainty | None) -> list[dict[str, Any]]:
        """Return each state's long-run share against each covariate, and the test of its effect."""
        curves = []
        for encoding in self.covariates.encodings:
            terms, values = self._terms(encoding), self._range(encoding)
            table = np.full((len(values), self.model.n_covariates), np.nan)
            table[:, terms] = encoding.encode(Covariate(encoding.name, values, levels=encoding.levels))
            quantity = (
                partial(self._by_phase, table[:1]) if encoding.is_clock else partial(self._shares, table)
            )
            shares = interval_of(self.model.hmm, uncertainty, quantity, "probability")
            curve = {
                "covariate": encoding.name,
                "unit": encoding.unit,
                "p_value": uncertainty.p_value(terms) if uncertainty and self.model.n_states > 1 else None,
                "values": list(encoding.levels or values.tolist()),
            }
            sides = {key: side.reshape(len(values), -1).T for key, side in shares._asdict().items()}
            curves.append(
                curve
                | {key: side.tolist() if np.isfinite(side).all() else None for key, side in sides.items()}
            )
        return curves

    def on_map(self, grid: Grid, progress: Progress) -> Sequence[Any] | None:
        """Return a band of long-run shares for each state, or None if no covariate belongs to a place."""
        surroundings, logit = self.covariates.surroundings, self._logit
        mapped = {
            each.name: each
            for each in self.covariates.encodings
            if each.name in surroundings.of_places and not each.column
        }
        if not mapped:
            return None
        margin = _BEYOND_RANGE * (logit.highest - logit.lowest)
        spilled, starts = TemporaryFile(), []  # noqa: SIM115  # all states at once may not fit in memory
        for rows in blocks(grid.rows, _CELLS_AT_ONCE // grid.columns + 1):
            progress("Mapping long-run states", rows.start / grid.rows)
            strip = replace(grid, north=grid.north - rows.start * grid.cell_size, rows=rows.stop - rows.start)
            table = np.tile(logit.centre, (strip.rows * strip.columns, 1))
            for found in surroundings.at_places(strip.centres(), mapped.keys(), silent):
                table[:, self._terms(mapped[found.name])] = mapped[found.name].encode(found)
            known = ((table >= logit.lowest - margin) & (table <= logit.highest + margin)).all(axis=1)
            starts.append((rows, spilled.tell()))
            spilled.write(
                np.where(known, self._shares(table, self.model.hmm).T, np.nan).astype(np.float32).tobytes()
            )

        def band(state: int) -> Any:
            shares = np.empty(grid.shape, np.float32)
            for rows, start in starts:
                spilled.seek(start + state * shares[rows].nbytes)
                spilled.readinto(shares[rows].data)
            return shares

        weakref.finalize(band, spilled.close)
        return OnDemand(self.model.n_states, band)

    @property
    def _logit(self) -> Any:
        return self.model.hmm.transitions

    def _terms(self, encoding: Encoding) -> range:
        return terms_of(encoding, self.covariates.encodings)

    def _range(self, encoding: Encoding) -> Floats:
        if encoding.levels:
            return np.arange(len(encoding.levels), dtype=float)
        if encoding.is_clock:
            return self._day[0]
        first = self._terms(encoding)[0]
        low, high = (
            (0, encoding.period)
            if encoding.period
            else (self._logit.lowest[first], self._logit.highest[first])
        )
        return np.linspace(low, high, _CURVE_POINTS)

    @cached_property
    def _day(self) -> tuple[Floats, int]:
        """Some hours of the day at which fixes were taken, and the number of steps from one to the next."""
        tracks = self.covariates.surroundings.tracks
        steps = max(round(86_400 / tracks.interval), 1)
        phases = min(steps, _MOST_PHASES)
        return np.sort((tracks.time[0] / 3600 + np.arange(phases) * 24 / phases) % 24), round(steps / phases)

    def _shares(self, table: Floats, hmm: Any) -> Floats:
        if any(each.is_clock for each in self.covariates.encodings):
            return self._by_phase(table, hmm).mean(axis=0)
        return long_run_shares(hmm.transitions.matrices(table))

    def _by_phase(self, table: Floats, hmm: Any) -> Floats:
        clock = next(each for each in self.covariates.encodings if each.is_clock)
        hours, steps = self._day
        tables = np.tile(table, (len(hours), 1, 1))
        tables[:, :, self._terms(clock)] = clock.encode(Covariate(clock.name, hours))[:, None]
        matrices = np.array([hmm.transitions.matrices(each) for each in tables])
        return shares_through_cycle(np.linalg.matrix_power(matrices, steps))
