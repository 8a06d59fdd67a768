"""`analyse`: from tracks to maps of entropy and states, in one go."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import Any

from geoengine.batching.workers import Workers, local_workers
from geoengine.behaviour.fit import BehaviourFit
from geoengine.behaviour.groups import label_groups, without_daylight
from geoengine.behaviour.maps import Groups, Maps, MapSums, Study, sum_maps
from geoengine.behaviour.observations import Observations, may_observe_entropy, observe
from geoengine.behaviour.saved import adopt_saved_model, load_model
from geoengine.errors import AnalysisError, OptionError
from geoengine.maps.canvas import Canvas
from geoengine.maps.estimates import Estimate
from geoengine.maps.use import use_bands
from geoengine.operations.partitions import Partitions, Share, fix_layers
from geoengine.operations.pipeline import load, provenance, write_report
from geoengine.operations.states import (
    find_states,
    fit_account,
    idle_options,
    observe_as_asked,
    write_model_files,
)
from geoengine.options import AnalyseOptions
from geoengine.parallel import Meanwhile, thread_map
from geoengine.progress import Progress, silent
from geoengine.reading import estimated_rows, release_memory
from geoengine.report.cleaning import cleaning_account
from geoengine.report.map_skill import skill_account, skill_facts
from geoengine.result import Result
from geoengine.store.rasters import (
    write_difference,
    write_dominant,
    write_estimate,
    write_totals,
    write_uncertainty,
    write_use,
)
from geoengine.store.staging import Stage, folder_names, staged_folder
from geoengine.store.styles import colours_of
from geoengine.store.vectors import Layer, write_geopackage, write_geoparquet
from geoengine.wording import counted, listed

MOST_ROWS_IN_MEMORY, MOST_DIFFERENCES = 12_000_000, 1000
_NEED_ALL_TRACKS = ("transition_covariate", "interaction", "known", "per_track", "separate_models")


def run(options: AnalyseOptions, progress: Progress, workers: Workers | None = None) -> Result:
    if (options.compare or options.separate_models) and not (
        options.by or options.season or options.period != "none"
    ):
        raise OptionError("--compare and --separate-models need groups: give --by, --period or --season.")
    with staged_folder(options.out, options.overwrite, "analyse") as stage, ExitStack() as stack:
        settled, partitions = adopt_saved_model(options), None
        if needs_partitions(options):
            partitions = Partitions(settled, stage, workers or stack.enter_context(local_workers()), progress)
        result = _analyse(settled, options.given, partitions, stage, progress)
        stage.write_json("summary.json", result.summary | {"warnings": result.warnings})
    return result + Result(files=stage.files)


def needs_partitions(options: AnalyseOptions) -> bool:
    """Whether the study is to be worked through a partition at a time."""
    whole = [f"--{name.replace('_', '-')}" for name in _NEED_ALL_TRACKS if getattr(options, name)]
    if options.random_effects == "animal" or (options.model and load_model(options.model).model.owners):
        whole.append("--random-effects")
    if options.partition_size and whole:
        raise OptionError(
            f"{whole[0]} needs all tracks in memory at once, so leave out it or --partition-size."
        )
    if any(hasattr(source, "to_geodataframe") for source in options.tracks):  # they are in memory already
        return False
    return bool(options.partition_size) or (not whole and estimated_rows(options) > MOST_ROWS_IN_MEMORY)


def _analyse(
    options: AnalyseOptions,
    given: Sequence[str],
    partitions: Partitions | None,
    stage: Stage,
    progress: Progress,
) -> Result:
    """Write all results but the summary, and return that. In partitions, `tracks` are a sample of the study."""
    if partitions:
        tracks, options = partitions.sample(options)
    else:
        tracks, options = load(options, stage, progress, for_entropy=may_observe_entropy(options.observe))
    labels, _ = label_groups(
        tracks, options.by, options.period, options.season
    )  # so that a mistake is refused before the fit
    _pairs(labels, None if partitions else options.compare)  # a sample need not have every group
    observed, options, measured = observe_as_asked(tracks, options, progress)
    tracks = observed.tracks
    canvas = Canvas.of(tracks, partitions.survey(tracks, options) if partitions else observed.xy, options)
    available, opened = None, Result()
    if options.landscape:  # most runs have none, and so need not import it
        from geoengine.association.budgets import corridor_support
        from geoengine.association.overlay import check_overlay
        from geoengine.operations.drivers import measure_landscape, try_drivers
        from geoengine.operations.overlay import overlay_as_asked

        available, opened = measure_landscape(tracks, canvas, options, stage, progress)
        check_overlay(available.layers, observed.xy, options.class_field, options.near)
    landscape = available.layers if available else ()
    fit = find_states(observed, options, progress, landscape)
    fixes, added = None, None
    if partitions:
        fit = partitions.refine(fit)
        fixes, added = partitions.share_out(fit, canvas)
    release_memory()

    with Meanwhile(progress) as meanwhile:
        summed: Future[Share] = Future()
        writing = meanwhile.start(partial(_write_layers, fit, fixes, summed, options, stage))
        try:
            progress("Drawing maps", 0.0)
            summed.set_result(share := added or Share.of(fit, canvas, options))
        finally:
            summed.cancel()  # after a failure, the writing must not wait for it
        study = Study(fit, canvas, options.extent is not None, _write_maps(share.maps, canvas, stage))
        if available:
            overlaying = meanwhile.start(partial(overlay_as_asked, study, landscape, options, stage))
        groups = _groups(observed, share, canvas, options, stage, progress)
        study = replace(
            study, groups={label: each for label, each in groups.items() if isinstance(each, MapSums)}
        )

        result = partitions.account(share.totals) if partitions else cleaning_account(tracks, fit.state > 0)
        result = provenance(options) + result + measured + fit_account(fit, options, share.totals)
        names = {f"state{k}": name for k, name in enumerate(fit.names, start=1)}
        result += canvas.account() + skill_account(study.maps.skills, canvas, names)
        result += share.routines.write(fit, stage)
        result += _write_groups(groups, canvas, options, stage, progress) + idle_options(options, given)
        write_model_files(fit, result, canvas, stage, progress)
        drivers, prediction, found = None, None, Result()
        if available:
            drivers, prediction, found = try_drivers(available, fit, canvas, options, stage, progress)
        if options.report:
            from geoengine.report.contents import draw_study
            from geoengine.report.page import Page

            fewest = corridor_support(study.fixes, options.corridor_tracks) if available else None
            drawn = draw_study(Page(stage.path, progress), result, study, landscape, fewest)

        writing.wait()
        if available:
            result += opened + overlaying.wait()[1] + found
    if options.report:
        write_report(
            stage, result, progress, study, landscape, drivers=drivers, prediction=prediction, drawn=drawn
        )
    return result


def _write_layers(
    fit: BehaviourFit,
    of_partitions: list[Layer] | None,
    summed: Future[Share],
    options: AnalyseOptions,
    stage: Stage,
    progress: Progress,
) -> None:
    """Write the fixes, which are then let go, and the layers that sum them up."""
    tracks, fixes = fit.tracks, fix_layers(fit, options) if of_partitions is None else of_partitions

    def layers() -> Iterator[Layer]:
        while fixes:
            yield fixes.pop()
        share = summed.result()
        yield from (*share.layers, *share.routines.layers(tracks))

    if options.fixes_format == "parquet":
        write_geoparquet(stage.path("fixes.parquet"), tracks.projection.crs, fixes.pop(), progress)
    write_geopackage(stage.path("analysis.gpkg"), tracks.projection.crs, layers(), progress)
    release_memory()


def _groups(
    observed: Observations,
    share: Share,
    canvas: Canvas,
    options: AnalyseOptions,
    stage: Stage,
    progress: Progress,
) -> Groups:
    if options.separate_models:
        return _fit_groups(observed, canvas, options, stage, progress)
    if len(without_daylight(observed.tracks, options.by)) == len(options.by):
        return share.groups
    split = share.routines.activity.by_daylight()  # a step or a silence may span dawn
    return {
        label: replace(sums, seconds=split[label]) if isinstance(sums, MapSums) else sums
        for label, sums in share.groups.items()
    }


def _write_maps(sums: MapSums, canvas: Canvas, stage: Stage, folder: str = "") -> Maps:
    maps, there = Maps.of(sums, canvas), stage.path(f"{folder}states.tif").parent
    write_estimate(canvas, there / "states.tif", maps.states, sums.names, of_states=True)
    write_dominant(canvas, there / "dominant_state.tif", maps.dominant, sums.names)
    write_totals(canvas, there, sums.time_in_states, sums.states, sums.names)
    use = use_bands(canvas, sums.states)
    write_use(there / "use.tif", canvas.grid, canvas.crs, sums.names, use, colours_of(sums.names))
    estimates: list[tuple[Sequence[str], Estimate]] = [(sums.names, maps.states)]
    if maps.entropy:
        write_estimate(canvas, there / "entropy.tif", maps.entropy, ["entropy"], "bits")
        estimates.append((["entropy"], maps.entropy))
    write_uncertainty(canvas, there / "uncertainty.tif", estimates)
    return maps


def _fit_groups(
    observed: Observations, canvas: Canvas, options: AnalyseOptions, stage: Stage, progress: Progress
) -> Groups:
    """Fit each group's own states, and write its model."""
    labels, group = label_groups(observed.tracks, options.by, options.period, options.season)
    groups: Groups = {}
    for number, (label, folder) in enumerate(zip(labels, folder_names(labels), strict=True)):
        progress("Fitting each group", number / len(labels))
        own = observed.tracks.where(group == number)
        # Windows may reach beyond the group, but its steps end with it.
        own = replace(own, measured={name: each for name, each in own.measured.items() if each.window > 1})
        try:
            fit = find_states(observe(own, observed.variables), replace(options, model=None), silent)
        except AnalysisError as problem:
            groups[label] = problem.args[0]
            continue
        groups[label] = sum_maps(canvas, fit)
        stage.write_json(f"groups/{folder}/model.json", fit.saved.document)
    return groups


def _write_groups(
    groups: Groups, canvas: Canvas, options: AnalyseOptions, stage: Stage, progress: Progress
) -> Result:
    """Write each group's maps to groups/, and the differences asked for to differences/."""
    if not groups:
        return Result()
    folder = dict(zip(groups, folder_names(list(groups)), strict=True))
    mapped = {label: sums for label, sums in sorted(groups.items()) if isinstance(sums, MapSums)}
    pairs = _pairs(list(mapped), options.compare)

    def write_group(label: str) -> tuple[dict[str, Any], Maps | None]:
        maps = _write_maps(mapped[label], canvas, stage, f"groups/{folder[label]}/")
        return skill_facts(maps.skills, canvas), maps if pairs else None

    def write_pair(pair: tuple[str, str]) -> str:
        name = "differences/" + "_minus_".join(folder[label] for label in pair)
        one, other = (drawn[label][1] for label in pair)
        assert one and other
        if one.sums.entropy and other.sums.entropy and one.entropy and other.entropy:
            bands = canvas.difference([one.sums.entropy, other.sums.entropy], [one.entropy, other.entropy])
            write_difference(canvas, stage.path(f"{name}/entropy.tif"), bands, ["entropy"], "bits")
        if not options.separate_models:
            bands = canvas.difference([one.sums.states, other.sums.states], [one.states, other.states])
            write_difference(canvas, stage.path(f"{name}/states.tif"), bands, one.sums.names)
        return name

    drawn = dict(
        zip(mapped, thread_map(write_group, list(mapped), progress, "Mapping each group"), strict=True)
    )
    differences = thread_map(write_pair, pairs, progress, "Mapping differences")
    rows = [
        {
            "group": label,
            "folder": f"groups/{folder[label]}",
            "tracks": sums.tracks,
            "analysed_fixes": sums.fixes,
            "n_states": len(sums.names),
            "seconds": sums.seconds.tolist(),
            **drawn[label][0],
        }
        if isinstance(sums, MapSums)
        else {
            "group": label,
            "folder": None,
            "tracks": 0,
            "analysed_fixes": 0,
            "status": "empty",
            "message": sums,
        }
        for label, sums in sorted(groups.items())
    ]
    line = (
        f"Mapped {counted(len(mapped), 'group')} on the same grid"
        + f", and {counted(len(pairs), 'difference')}" * bool(pairs)
    )
    empty = sorted(groups.keys() - mapped.keys())
    warnings = (f"No map for {listed(empty)}. {groups[empty[0]]}",) if empty else ()
    return Result({"groups": rows, "differences": differences}, (f"{line}.",), warnings)


def _pairs(labels: list[str], compare: str | None) -> list[tuple[str, str]]:
    if compare is None:
        return []
    count = len(labels) * (len(labels) - 1) // 2 if compare == "pairs" else len(labels) - 1
    if count > MOST_DIFFERENCES:
        raise OptionError(f"--compare {compare} makes {count:,} maps, and the limit is {MOST_DIFFERENCES:,}.")
    if compare == "pairs":
        return [(later, earlier) for earlier, later in combinations(labels, 2)]
    matches = [label for label in labels if compare in (label, label.partition("=")[2])]
    if len(matches) != 1:
        raise OptionError(
            f"--compare must be 'pairs' or one of the groups ({listed(labels)}), not {compare!r}."
        )
    return [(label, matches[0]) for label in labels if label != matches[0]]
