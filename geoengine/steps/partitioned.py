"""`analyse` for a study larger than memory: the same steps, on one partition of tracks at a time.

A random sample of tracks settles the grid, the cleaning thresholds and the number of states. The model is then
carried to convergence on all partitions, and their sums for the maps are added up.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add, attrgetter
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from geoengine.arrays import Floats
from geoengine.batching.partitions import Partition, put_aside, spill, take_back
from geoengine.batching.workers import Workers
from geoengine.errors import AnalysisError
from geoengine.hmm import Series, StateModel, refine
from geoengine.maps.budgets import STATELESS, TimeBudget
from geoengine.maps.canvas import Canvas, frame_sample
from geoengine.options.catalogue import AnalyseOptions
from geoengine.progress import Progress
from geoengine.reading import read_in_chunks, release_memory
from geoengine.result import Result
from geoengine.steps import state_accounts
from geoengine.steps.analysis_layers import fix_layers, summary_layers, write_analysis_layers
from geoengine.steps.grouping import (
    Groups,
    MapSums,
    add_groups,
    label_groups,
    sum_groups,
    sum_maps,
    write_groups,
)
from geoengine.steps.idle_options import idle_options
from geoengine.steps.modelling import States, find_states, observe_for_states
from geoengine.steps.observing import choose_observed, entropy_if_observed, mapped_fixes, observes_entropy
from geoengine.steps.preparing import clean_placed, cleaning_account, describe_cleaning, resume_with_places
from geoengine.steps.saved_models import SavedModel
from geoengine.steps.screening_summary import add_screenings
from geoengine.steps.state_files import write_model_files
from geoengine.store.staging import Stage
from geoengine.store.vectors import Layer
from geoengine.tracks.cleaning import Cleaned, Findings, clean
from geoengine.tracks.projection import Placed, Projection, choose_projection
from geoengine.wording import counted, listed

PARTITION_FIXES, SAMPLE_FIXES = 500_000, 2_000_000
_SERIES = ("values", "offsets", "covariates", "durations")
_ADDED = ("time_budgets", "analysed_fixes")
_COUNTS = ("tracks", "input_rows", "segments")


@dataclass(frozen=True)
class _Plan:
    """What every partition is told."""

    options: AnalyseOptions
    projection: Projection
    findings: Findings | None
    saved: SavedModel
    scratch: Path

    def measure(self, partition: Partition, progress: Progress) -> Cleaned:
        placed = Placed.on(partition.load(), self.projection)
        resumed = None if self.findings else resume_with_places(placed, self.options)
        return resumed or clean(placed, self.options, progress, like=self.findings)

    def file(self, partition: Partition, name: str) -> Path:
        return self.scratch / f"{partition.tracks[0]}.{name}"


@dataclass(frozen=True)
class _Survey:
    """What the first pass learns of a partition. `outline` is None if it has nothing to analyse."""

    cleaning: dict[str, Any]
    skipped: dict[str, str]
    outline: Floats | None  # positions that stand for those to be mapped


@dataclass(frozen=True)
class _Share:
    """A partition's share of the results. Its layers are on disk, and here without their rows."""

    whole: MapSums
    groups: Groups
    layers: list[tuple[Layer, int]]
    facts: dict[str, Any]


def analyse_in_partitions(
    options: AnalyseOptions, stage: Stage, workers: Workers, progress: Progress
) -> Result:
    """Write all results but the summary, and return that."""
    (scratch := stage.folder.with_name("scratch").absolute()).mkdir()
    size = options.partition_size or PARTITION_FIXES
    study = spill(read_in_chunks(options, max(2 * size, 100_000), progress), scratch)
    stage.protect([*study.empty.files, options.model, options.deployments])

    records = study.sample(max(size, SAMPLE_FIXES)).load()
    sample = clean_placed(
        Placed.on(records, choose_projection(records, options.crs)),
        options,
        progress,
        for_entropy=observes_entropy(options),
    )
    projection = sample.tracks.projection
    options, chosen = choose_observed(sample.tracks, options)
    label_groups(sample.tracks, options)  # so that a misspelt column is refused now
    entropy, _ = entropy_if_observed(sample, options, progress)
    states = find_states(sample.tracks, entropy, options, progress)
    plan = _Plan(options, projection, sample.findings, states.saved, scratch)

    release_memory()
    partitions = study.partitions(size)
    surveys = list(workers.map(partial(_survey, plan), partitions, progress, "Measuring each partition"))
    partitions = [
        partition for partition, survey in zip(partitions, surveys, strict=True) if survey.outline is not None
    ]
    corners = np.concatenate([survey.outline for survey in surveys if survey.outline is not None])
    canvas = Canvas.around(corners, projection, options)
    sampled = len(records.identities.track_names)
    if options.model is None and sampled < len(study.shuffled):
        states = _refined(states, sample, entropy, plan, partitions, workers, progress)
        plan = replace(plan, saved=states.saved)
    del records, sample, entropy
    release_memory()

    whole, groups, layers, facts = None, Groups(), [], []
    for share in workers.map(partial(_share, plan, canvas), partitions, progress, "Mapping each partition"):
        whole = share.whole if whole is None else whole + share.whole
        add_groups(groups, share.groups)
        layers.append(share.layers)
        facts.append(share.facts)
    assert whole is not None
    whole.write(canvas, stage)
    grouped = write_groups(groups, canvas, options, stage, progress)
    joined = [_joined(list(parts), plan, partitions) for parts in zip(*layers, strict=True)]
    write_analysis_layers(joined, projection, options, stage, progress)

    added = {key: reduce(add, (each[key] for each in facts)) for key in _ADDED}
    states = _with_budget(
        states, whole.seconds, added | {"time_budgets": _added_budgets(added["time_budgets"], states)}
    )
    write_model_files(states, stage)
    cleaning = describe_cleaning(_added_cleaning([survey.cleaning for survey in surveys]))
    cleaning += Result(warnings=(*study.empty.warnings, *projection.warnings))
    found = Result(states.summary, states.lines, states.warnings)
    found += _account(cleaning, surveys, added["analysed_fixes"], sampled) + idle_options(options)
    return cleaning + chosen + found + canvas.account() + grouped


def _survey(plan: _Plan, partition: Partition, progress: Progress) -> _Survey:
    """Clean and measure a partition, and keep what the model observes."""
    cleaned, options = plan.measure(partition, progress), plan.options
    tracks = cleaned.tracks
    names = tracks.identities.track_names
    try:
        entropy, measured = entropy_if_observed(cleaned, options, progress)
        observed, _ = observe_for_states(tracks, entropy, options, progress, plan.saved)
    except AnalysisError:
        cleaning = cleaning_account(cleaned.given_states(np.zeros(len(tracks), dtype=bool))).summary
        return _Survey(cleaning, dict.fromkeys(names, "nothing to observe"), None)
    cleaning = cleaning_account(cleaned.given_states(observed.source >= 0)).summary
    np.save(plan.file(partition, "entropy.npy"), entropy)
    series = observed.series
    np.savez(
        plan.file(partition, "series.npz"),
        **{
            name: part
            for name, part in zip(_SERIES, attrgetter(*_SERIES)(series), strict=True)
            if part is not None
        },
    )
    absent = np.setdiff1d(np.arange(len(names)), tracks.track[observed.firsts])
    skipped = {names[track]: "nothing to observe" for track in absent} | measured.summary.get(
        "skipped_tracks", {}
    )
    return _Survey(cleaning, skipped, frame_sample(mapped_fixes(tracks, entropy, options)))


def _statistics(model: StateModel, series: Path, progress: Progress) -> Any:
    with np.load(series) as arrays:
        return model.statistics(Series(**arrays))


def _refined(
    states: States,
    sample: Cleaned,
    entropy: Floats,
    plan: _Plan,
    partitions: list[Partition],
    workers: Workers,
    progress: Progress,
) -> States:
    """Fit the sample's model to all partitions, and describe the sample's states under it."""
    files = [plan.file(partition, "series.npz") for partition in partitions]

    def gather(model: StateModel) -> Any:
        return reduce(
            add, workers.map(partial(_statistics, model), files, progress, "Fitting all partitions")
        )

    model = refine(states.saved.model, gather)
    state_accounts.refuse_failure(model, "The fit")
    refined = find_states(
        sample.tracks, entropy, plan.options, progress, saved=states.saved.with_model(model)
    )
    capped = (f"The fit had not converged after {model.iterations} passes.",) * (model.status == "capped")
    return replace(refined, lines=states.lines[:1] + refined.lines[1:], warnings=refined.warnings + capped)


def _share(plan: _Plan, canvas: Canvas, partition: Partition, progress: Progress) -> _Share:
    """Give a partition its states. Cleaning it again takes less time and disk than keeping it would."""
    cleaned, options = plan.measure(partition, progress), plan.options
    tracks, entropy = cleaned.tracks, np.load(plan.file(partition, "entropy.npy"))
    states = find_states(tracks, entropy, options, progress, saved=plan.saved)
    layers = []
    for layer in fix_layers(cleaned, entropy, states, options) + summary_layers(tracks, entropy, states):
        put_aside(plan.file(partition, layer.name), layer.table)
        layers.append(
            (layer.with_rows(layer.table.take(np.arange(0, len(layer.table), 1000))), len(layer.table))
        )
    groups = sum_groups(canvas, tracks, entropy, states, *label_groups(tracks, options))
    return _Share(
        sum_maps(canvas, entropy, states), groups, layers, {key: states.summary[key] for key in _ADDED}
    )


def _joined(parts: list[tuple[Layer, int]], plan: _Plan, partitions: list[Partition]) -> Layer:
    """Return one layer that streams the rows of every partition. Its own few rows only set its style."""
    specimen = pa.concat_tables([layer.table for layer, _ in parts], promote_options="default")
    first = parts[0][0].with_rows(specimen)
    if "releases" in first.settings:
        releases = {name: start for layer, _ in parts for name, start in layer.settings["releases"].items()}
        stateless = {name: own for layer, _ in parts for name, own in layer.settings["stateless_s"].items()}
        first = replace(first, settings={**first.settings, "releases": releases, "stateless_s": stateless})

    def tables() -> Iterator[pa.Table]:
        for partition in partitions:
            table = take_back(plan.file(partition, first.name))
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


def _added_cleaning(parts: list[dict[str, Any]]) -> dict[str, Any]:
    def total(facts: list[dict[str, Any]], keys: Any) -> dict[str, Any]:
        return facts[0] | {key: sum(each[key] for each in facts) for key in keys}

    summary = total(parts, _COUNTS) | {"rows": total([part["rows"] for part in parts], parts[0]["rows"])}
    if "cleaning" in summary:
        summary["cleaning"] = add_screenings([part["cleaning"] for part in parts if "cleaning" in part])
    return summary


def _added_budgets(rows: list[dict[str, Any]], states: States) -> list[dict[str, Any]]:
    animals, animal = np.unique([row["animal"] for row in rows], return_inverse=True)
    seconds = np.zeros((len(animals), states.n_states + len(STATELESS)))
    for number, row in zip(animal, rows, strict=True):
        column = row["state"] - 1 if row["state"] else states.n_states + STATELESS.index(row["state_name"])
        seconds[number, column] += row["seconds"]
    return state_accounts.budget_rows(animals.tolist(), TimeBudget(seconds), states.names)


def _with_budget(states: States, seconds: Floats, facts: dict[str, Any]) -> States:
    """Return the sample's states with the shares of the whole study."""
    shares = state_accounts.of_shares(states.summary["states"], states.saved.variables, seconds)
    lines = (
        states.lines[0],
        *shares.lines,
        *(line for line in states.lines[1:] if not line.startswith("  ")),
    )
    return replace(states, summary=states.summary | facts | shares.summary, lines=lines)


def _account(cleaning: Result, surveys: list[_Survey], analysed: int, sampled: int) -> Result:
    skipped = dict(sorted(item for survey in surveys for item in survey.skipped.items()))
    summary = {
        "partitions": len(surveys),
        "sampled_tracks": sampled,
        "skipped_tracks": skipped,
    }
    line = f"Analysed {counted(analysed, 'fix')} in {counted(len(surveys), 'partition')}, and so without a report."
    if sampled < cleaning.summary["tracks"]:
        line += f" Thresholds and the number of states are from {sampled:,} random tracks."
    warning = f"Skipped {counted(len(skipped), 'track')} ({listed(list(skipped))}); summary.json says why."
    return Result(summary, (line,), (warning,) * bool(skipped))
