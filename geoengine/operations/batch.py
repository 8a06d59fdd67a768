"""`batch`: the analyses of a study file, side by side, each on its own and each only once."""

import json
import time
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from geoengine.batching.job_cache import cache_job, cache_key, cached_job, input_files, is_finished
from geoengine.batching.study_file import Job, in_keys, read_study_file
from geoengine.batching.workers import Workers, dask_workers, local_workers
from geoengine.errors import GeoengineError, OutputError
from geoengine.operations import analyse
from geoengine.operations.functions import implementation
from geoengine.options import BatchOptions
from geoengine.progress import Progress
from geoengine.reading import estimated_rows
from geoengine.result import Result
from geoengine.store.staging import check_folder, staged_folder
from geoengine.store.tables import write_table
from geoengine.wording import counted

INDEX_FORMAT_VERSION = 1
_FEW_JOBS, _FEW_ROWS = 3, 50_000
_COLUMNS = ("job", "study", "group", "status", "tracks", "analysed_fixes", "n_states", "folder", "message")


def run(options: BatchOptions, progress: Progress) -> Result:
    out, jobs = read_study_file(options.study, options.out)
    if options.overwrite:
        jobs = [replace(job, options=replace(job.options, overwrite=True)) for job in jobs]
    waiting = [job for job in jobs if not is_finished(job)]
    if options.dry_run:
        return _plan(jobs, waiting)

    with staged_folder(out, options.overwrite, "batch") as stage:
        if obstacles := _obstacles(waiting):
            raise OutputError("\n".join(["No job was run.", *obstacles]))
        with _workers(options, waiting) as workers:
            # A study in partitions is steered from here, and has all the workers to itself.
            large = [job for job in waiting if _needs_partitions(job)]
            small = [job for job in waiting if job not in large]
            outcomes = dict(
                zip(_names(small), workers.attempt(_run_job, small, progress, "Running jobs"), strict=True)
            )
            steered = Workers().attempt(
                lambda job, report: _run_job(job, report, workers), large, progress, "Running jobs"
            )
            outcomes |= zip(_names(large), steered, strict=True)
        entries = [_entry(job, outcomes.get(job.name)) for job in jobs]
        index = {"format_version": INDEX_FORMAT_VERSION, "jobs": entries}
        stage.write_json("index.json", index)
        write_table(stage.path("index.csv"), _COLUMNS, [row for entry in entries for row in _rows(entry)])

    counts = {
        status: sum(entry["status"] == status for entry in entries)
        for status in ("done", "skipped", "failed")
    }
    lines = [f"{entry['job']} failed: {entry['message']}" for entry in entries if entry["status"] == "failed"]
    lines.append(
        f"Of {counted(len(jobs), 'job')}: {counts['done']} done, {counts['skipped']} finished earlier, "
        f"{counts['failed']} failed."
    )
    warnings = [f"{entry['job']}: {warning}" for entry in entries for warning in entry.get("warnings", ())]
    return Result(index | counts, tuple(lines), tuple(warnings), stage.files, failures=counts["failed"])


def _obstacles(jobs: list[Job]) -> list[str]:
    """Say which earlier results cannot be replaced, before hours are spent on the other jobs."""
    obstacles = []
    for job in jobs:
        try:
            check_folder(job.options.out, job.options.overwrite, job.operation.name)
        except OSError as problem:
            obstacles.append(f"{job.name}: {problem}")
    return obstacles


def _names(jobs: list[Job]) -> list[str]:
    return [job.name for job in jobs]


def _workers(options: BatchOptions, waiting: list[Job]) -> AbstractContextManager[Workers]:
    if options.scheduler:
        return dask_workers(options.scheduler)
    alone = len(waiting) == 1 and not _needs_partitions(waiting[0])  # its own threads then use the cores
    in_place = alone or (options.workers is None and _are_slight(waiting))
    return local_workers(1 if in_place else options.workers)


def _are_slight(jobs: list[Job]) -> bool:
    """Whether the jobs would be done by the time that other processes had loaded the libraries."""
    with suppress(GeoengineError):
        return len(jobs) <= _FEW_JOBS and sum(estimated_rows(job.options) for job in jobs) <= _FEW_ROWS
    return False


def _needs_partitions(job: Job) -> bool:
    try:
        return job.operation.name == "analyse" and analyse.needs_partitions(job.options)
    except GeoengineError:
        return False  # running the job gives the same error, in its place in the index


def _run_job(job: Job, progress: Progress, workers: Workers | None = None) -> float:
    """Run one job, in any process and as often as need be. Return the seconds that it took."""
    start, digest = time.perf_counter(), cache_key(job)
    work = partial(analyse.run, workers=workers) if workers else implementation(job.operation)
    cache_job(job.options.out, digest, work(job.options, progress))
    return time.perf_counter() - start


def _plan(jobs: list[Job], waiting: list[Job]) -> Result:
    to_run, warnings = set(_names(waiting)), _obstacles(waiting)
    for job in waiting:
        try:
            input_files(job)
        except GeoengineError as problem:
            warnings.append(
                f"{job.name} would fail: {in_keys(str(problem), job.operation, vars(job.options))}"
            )
    entries = [{"job": job.name, "status": "to run" if job.name in to_run else "finished"} for job in jobs]
    lines = [f"{entry['job']}: {entry['status']}" for entry in entries]
    lines.append(f"{len(waiting)} of {counted(len(jobs), 'job')} would run.")
    return Result({"jobs": entries}, tuple(lines), tuple(warnings))


def _entry(job: Job, outcome: float | Exception | None) -> dict[str, Any]:
    entry = {"job": job.name, "study": job.study, "sweep": json.loads(json.dumps(job.swept, default=str))}
    if isinstance(outcome, Exception):
        message = (
            str(outcome) if isinstance(outcome, GeoengineError) else f"{type(outcome).__name__}: {outcome}"
        )
        return entry | {"status": "failed", "message": in_keys(message, job.operation, vars(job.options))}
    facts = cached_job(job.options.out)["facts"]
    return entry | {
        "status": "skipped" if outcome is None else "done",
        "seconds": None if outcome is None else round(outcome, 2),
        "folder": job.name,
        **facts,
        "warnings": [in_keys(warning, job.operation, vars(job.options)) for warning in facts["warnings"]],
        "files": cached_job(job.options.out)["files"],
    }


def _rows(entry: dict[str, Any]) -> list[dict[str, Any]]:
    """A row for the job, and one for each of its groups."""
    groups = [
        entry | group | {"folder": group["folder"] and f"{entry['job']}/{group['folder']}"}
        for group in entry.get("groups", ())
    ]
    return [entry, *groups]
