"""A study larger than memory: the steps of `analyse`, on one partition of tracks at a time.

A random sample of tracks settles the grid, the cleaning thresholds and the number of states. The model is then
carried to convergence on all partitions, and their shares of the results are added up.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from geoengine.batching.partitions import Partition, compact, put_aside, restore, spill, store, take_back
from geoengine.batching.workers import Workers
from geoengine.behaviour.fit import BehaviourFit, apply_model, refuse_failure
from geoengine.behaviour.groups import label_groups
from geoengine.behaviour.maps import Groups, MapSums, add_groups, sum_groups, sum_maps
from geoengine.behaviour.observations import may_observe_entropy, skipped_tracks
from geoengine.errors import AnalysisError
from geoengine.hmm import StateModel, refine
from geoengine.maps.canvas import Canvas, Outline
from geoengine.operations.pipeline import protect, with_settings
from geoengine.operations.routines import Routines
from geoengine.operations.states import find_states, observe_as_asked
from geoengine.options import AnalyseOptions
from geoengine.progress import Progress
from geoengine.reading import release_memory
from geoengine.report.cleaning import add_cleanings, cleaning_account, describe_cleaning
from geoengine.report.summary import Totals
from geoengine.result import Result
from geoengine.store.staging import Stage
from geoengine.store.vectors import Layer
from geoengine.tracks.loading import tracks_of
from geoengine.tracks.projection import Placed, Projection, choose_projection
from geoengine.tracks.tracks import Findings, Tracks, Units
from geoengine.wording import counted

PARTITION_FIXES, SAMPLE_FIXES = 500_000, 2_000_000
_OUTLINE_FIXES = 100_000


@dataclass(frozen=True)
class Share:
    """What some tracks add to the results of an analysis. A study in memory is one share."""

    totals: Totals
    maps: MapSums
    groups: Groups
    routines: Routines
    layers: list[Layer]  # that sum up the fixes

    @classmethod
    def of(cls, fit: BehaviourFit, canvas: Canvas, options: AnalyseOptions) -> Share:
        grouping = label_groups(fit.tracks, options.by, options.period, options.season)
        groups = {} if options.separate_models else sum_groups(canvas, fit, *grouping)
        layers = fit.summary_layers() + ([] if options.fixes_format == "none" else [fit.stateless_layer()])
        return cls(Totals.of(fit), sum_maps(canvas, fit), groups, Routines.of(fit, options), layers)


def fix_layers(fit: BehaviourFit, options: AnalyseOptions) -> list[Layer]:
    """Return the layer of fixes, unless it is not wanted."""
    return [] if options.fixes_format == "none" else [fit.fix_layer()]


@dataclass(frozen=True)
class _Plan:
    """What every partition is told."""

    options: AnalyseOptions
    projection: Projection
    findings: Findings | None
    scales: dict[str, float]
    unit: str  # what counts as independent
    is_one_unit: bool
    scratch: Path

    def file(self, partition: Partition, name: str) -> Path:
        return self.scratch / f"{partition.tracks[0]}.{name}"


class Partitions:
    """A study on disk. Its methods are called once each, in the order that they stand in."""

    def __init__(self, options: AnalyseOptions, stage: Stage, workers: Workers, progress: Progress) -> None:
        self._workers, self._progress = workers, progress
        self._scratch = stage.folder.with_name("scratch").absolute()
        self._scratch.mkdir()
        self._size = options.partition_size or PARTITION_FIXES
        self._spilled = spill(options, max(2 * self._size, 100_000), self._scratch, progress)
        self._track_count = len(self._spilled.usable_rows)
        protect(stage, options, self._spilled.study.files)

    def sample(self, options: AnalyseOptions) -> tuple[Tracks, AnalyseOptions]:
        """Return some random tracks, and the options with the settings that they are measured with."""
        outline = records = self._spilled.sample(max(self._size, SAMPLE_FIXES)).load()
        self._sampled = len(records.identities.track_names)
        if self._sampled < self._track_count:  # the grid must suit a site that the sample missed
            every = int(self._spilled.usable_rows.sum()) // _OUTLINE_FIXES + 1
            outline = self._spilled.of(np.arange(self._track_count)).positions(every)
        placed = Placed.on(records, choose_projection(outline, options.crs))
        tracks = tracks_of(placed, options, self._progress, for_entropy=may_observe_entropy(options.observe))
        return tracks, with_settings(options, tracks)

    def survey(self, sample: Tracks, options: AnalyseOptions) -> Outline:
        """Clean and measure every partition, and return positions that stand for those to be mapped."""
        units = sample.units.noun, not sample.units.of_track.any()
        self._plan = _Plan(
            options, sample.projection, sample.provenance.findings, sample.scales, *units, self._scratch
        )
        release_memory()
        partitions = self._spilled.partitions(self._size)
        surveys = list(
            self._pass(partial(_survey, self._plan), partitions, ".rows", "Measuring each partition")
        )
        self._partitions = [each for each, found in zip(partitions, surveys, strict=True) if found.outline]
        self._skipped = {name: reason for each in surveys for name, reason in each.skipped.items()}
        animals = {name for each in surveys for name in each.animals}
        self._cleaning = add_cleanings([each.cleaning for each in surveys]) | {"animals": len(animals)}
        self._count = len(partitions)
        outlines = [each.outline for each in surveys if each.outline]
        return Outline(*map(np.concatenate, zip(*outlines, strict=True)))

    def refine(self, fit: BehaviourFit) -> BehaviourFit:
        """Fit the sample's model to all partitions, and return the sample's states under it."""
        if not fit.is_fitted or self._sampled == self._track_count:
            return fit
        files = [self._plan.file(partition, "series") for partition in self._partitions]
        model = refine(
            fit.model,
            lambda model: reduce(
                add, self._map(partial(_statistics, model), files, "Fitting all partitions")
            ),
        )
        refuse_failure(model, "The fit")
        refined = apply_model(
            fit.observations, fit.saved.with_model(model), seed=fit.seed, progress=self._progress
        )
        return replace(refined, is_fitted=True, wants_intervals=fit.wants_intervals)

    def share_out(self, fit: BehaviourFit, canvas: Canvas) -> tuple[list[Layer], Share]:
        """Give every partition its states, and return the fixes and the sum of the shares. Layers stream from disk."""
        plan = replace(self._plan, options=replace(self._plan.options, model=fit.saved))
        maps: list[MapSums] = []
        routines: list[Routines] = []
        totals, groups, layers = Totals({}, 0, 0, self._skipped), Groups(), []
        shares = self._pass(
            partial(_share, plan, canvas), self._partitions, ".columns", "Mapping each partition"
        )
        for partition, (share, written) in zip(self._partitions, shares, strict=True):
            for name in ("tracks.pickle", "series"):
                plan.file(partition, name).unlink()
            totals, maps = totals + share.totals, [reduce(add, maps, share.maps)]
            add_groups(groups, share.groups)
            routines = [reduce(add, [*routines, share.routines])]
            layers.append(written)
        joined = [_joined(list(parts), plan, self._partitions) for parts in zip(*layers, strict=True)]
        fixes = int(joined[0].name == "fixes")
        return joined[:fixes], Share(totals, maps[0], groups, routines[0], joined[fixes:])

    def account(self, totals: Totals) -> Result:
        """Say what was read and set aside, and what rests on the sample."""
        cleaning = describe_cleaning(self._cleaning)
        line = f"Analysed {counted(totals.analysed_fixes, 'fix')} in {counted(self._count, 'partition')}."
        warnings = (*self._spilled.study.warnings, *self._plan.projection.warnings)
        if self._sampled < self._track_count:
            warnings += (
                f"The study was analysed in partitions, and {counted(self._sampled, 'random track')} of "
                f"{self._track_count:,} stand for it in the cleaning thresholds, the number of states, the intervals "
                "of parameters, the checks of the fit, and the report's bouts, speeds and timelines"
                + ", and in the overlay and the drivers" * bool(self._plan.options.landscape)
                + ". Maps, the layers of analysis.gpkg, parameters and time budgets rest on all.",
            )
        return cleaning + Result(
            {"partitions": self._count, "sampled_tracks": self._sampled}, (line,), warnings
        )

    def _pass(self, work: Any, partitions: list[Partition], suffix: str, stage: str) -> Iterator[Any]:
        """Work through the partitions, and delete the chunks' files of one kind as soon as none needs them."""
        last_use = {pieces.path: each for each in partitions for pieces in each.pieces}
        for outcome, partition in zip(self._map(work, partitions, stage), partitions, strict=True):
            for pieces in partition.pieces:
                if last_use[pieces.path] is partition:
                    pieces.path.with_suffix(suffix).unlink()
            yield outcome

    def _map(self, work: Any, items: list[Any], stage: str) -> Iterator[Any]:
        return self._workers.map(work, items, self._progress, stage)


class _Survey(NamedTuple):
    """What cleaning and measuring found in a partition."""

    cleaning: dict[str, Any]
    animals: list[str]
    outline: Outline | None  # of the fixes with a state
    skipped: dict[str, str]  # why, if no track has any


def _survey(plan: _Plan, partition: Partition, progress: Progress) -> _Survey:
    """Clean and measure a partition, and keep its tracks and what the model observes."""
    options = plan.options
    tracks = tracks_of(Placed.on(partition.load(), plan.projection), options, progress, like=plan.findings)
    tracks, who = replace(tracks, scales=dict(plan.scales)), tracks.identities
    animals = [who.animal_names[each] for each in np.unique(who.animal_of_track[tracks.segment_track])]
    try:
        observed = observe_as_asked(tracks, options, progress)[0]
    except AnalysisError:
        nowhere = np.zeros(len(tracks), dtype=bool)
        skipped = skipped_tracks(tracks, nowhere, [text.partition(":")[0] for text in options.observe])
        return _Survey(cleaning_account(tracks, nowhere).summary, animals, None, skipped)
    store(plan.file(partition, "tracks.pickle"), replace(observed.tracks, columns=pa.table({})))
    store(plan.file(partition, "series"), replace(observed.series))
    return _Survey(
        cleaning_account(tracks, observed.source >= 0).summary, animals, Outline.of(observed.xy), {}
    )


def _statistics(model: StateModel, series: Path, progress: Progress) -> Any:
    return model.statistics(restore(series))


def _share(
    plan: _Plan, canvas: Canvas, partition: Partition, progress: Progress
) -> tuple[Share, list[tuple[Layer, int]]]:
    """Give a partition its states. Its layers go to disk, and are returned as a few rows and their count."""
    options, layers = plan.options, []
    tracks = replace(restore(plan.file(partition, "tracks.pickle")), columns=partition.columns())
    if tracks.identities.group_of_track is None:  # a herd shows in the study, and not in a few of its tracks
        animal = tracks.identities.animal_of_track
        vars(tracks)["units"] = Units(np.zeros_like(animal) if plan.is_one_unit else animal, plan.unit)
    fit = find_states(observe_as_asked(tracks, options, progress)[0], options, progress)
    share = Share.of(fit, canvas, options)
    for layer in fix_layers(fit, options) + share.layers:
        put_aside(plan.file(partition, layer.name), compact(layer.table))
        layers.append(
            (layer.with_rows(layer.table.take(np.arange(0, len(layer.table), 1000))), len(layer.table))
        )
    return replace(share, layers=[]), layers


def _joined(parts: list[tuple[Layer, int]], plan: _Plan, partitions: list[Partition]) -> Layer:
    """Return one layer that streams the rows of every partition. Its own few rows only set its style."""
    specimen = pa.concat_tables([layer.table for layer, _ in parts], promote_options="default")
    fullest = max((layer.table.column_names for layer, _ in parts), key=len)
    first = parts[0][0].with_rows(specimen.select(list(dict.fromkeys(fullest + specimen.column_names))))
    if "releases" in first.settings:
        releases = {name: start for layer, _ in parts for name, start in layer.settings["releases"].items()}
        stateless = {name: own for layer, _ in parts for name, own in layer.settings["stateless_s"].items()}
        first = replace(first, settings={**first.settings, "releases": releases, "stateless_s": stateless})
        if colonies := {place: None for layer, _ in parts for place in layer.settings.get("colonies", ())}:
            first = replace(first, settings={**first.settings, "colonies": list(colonies)})

    def tables() -> Iterator[pa.Table]:
        segments = 0
        for partition in partitions:
            table = take_back(plan.file(partition, first.name))
            if first.name == "fixes":
                segment = table["segment"].to_numpy() + segments
                table = table.set_column(table.schema.get_field_index("segment"), "segment", [segment])
                segments = int(segment.max())
            # A partition leaves out input_NAME if it equals NAME throughout.
            filled = [
                next(
                    (
                        table[name]
                        for name in (field.name, field.name.removeprefix("input_"))
                        if name in table.schema.names
                    ),
                    pa.nulls(len(table)),
                )
                for field in first.table.schema
            ]
            yield pa.table(filled, names=first.table.column_names).cast(first.table.schema)

    return replace(first, stream=(sum(rows for _, rows in parts), tables))
