import glob
import json
import os
import random
import shutil
import subprocess
import sys
import time

import pandas as pd
import psutil
import pytest
from click.testing import CliRunner

import geoengine
from geoengine import GeoengineError
from geoengine.batching.job_cache import cache_key
from geoengine.batching.study_file import read_study_file
from geoengine.batching.workers import local_workers
from geoengine.cli import command
from geoengine.progress import silent
from geoengine.store.staging import staged_folder
from tests.batching.results import assert_same_rasters, rasters

STUDIES = """
states = 2
report = false

[[study]]
name = "whole"
tracks = "a.csv"
by = "site"

[[study]]
name = "swept"
tracks = ["b*.csv"]
sweep.cell-size = [100, 200]
"""
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")


def write_study(folder, sample, text=STUDIES):
    rows = pd.read_csv(sample / "flights.csv.gz", nrows=12_000)
    rows[:6000].to_csv(folder / "a.csv", index=False)
    rows[6000:].to_csv(folder / "b.csv", index=False)
    (folder / "study.toml").write_text(text, encoding="utf-8")
    return folder / "study.toml"


def statuses(result):
    return [job["status"] for job in result.summary["jobs"]]


@pytest.fixture
def study(sample, tmp_path):
    return write_study(tmp_path, sample)


@pytest.fixture(scope="module")
def undisturbed(sample, tmp_path_factory):
    study = write_study(tmp_path_factory.mktemp("undisturbed [1]"), sample)
    assert statuses(geoengine.batch(study, workers=2)) == ["done"] * 3
    return study.with_name("study_results")


def test_a_job_equals_the_same_analysis_run_alone(undisturbed, tmp_path):
    geoengine.analyse(undisturbed.with_name("b.csv"), tmp_path, states=2, cell_size=200, report=False)
    assert_same_rasters(undisturbed / "swept/cell_size=200", tmp_path)


def test_the_index_lists_jobs_groups_and_files(undisturbed):
    index = pd.read_csv(undisturbed / "index.csv")
    assert index.job.tolist() == ["whole"] * 5 + ["swept/cell_size=100", "swept/cell_size=200"]
    assert all((undisturbed / folder / "states.tif").exists() for folder in index.folder)
    job = json.loads((undisturbed / "index.json").read_text())["jobs"][1]
    assert job["sweep"] == {"cell_size": 100}
    assert sorted(job["files"]) == sorted(path.name for path in (undisturbed / job["folder"]).glob("[!.]*"))


def test_a_rerun_does_only_what_changed(study):
    def rerun():
        return statuses(geoengine.batch(study, workers=1))

    assert rerun() == ["done"] * 3
    assert rerun() == ["skipped"] * 3
    study.write_text(STUDIES.replace("200]", "200, 300]").replace('by = "site"', 'by = "bird"'))
    assert rerun() == ["done", "skipped", "skipped", "done"]
    (study.with_name("study_results") / "swept/cell_size=100/states.tif").unlink()
    pd.read_csv(study.with_name("a.csv"))[:-50].to_csv(study.with_name("a.csv"), index=False)
    assert rerun() == ["done", "done", "skipped", "skipped"]


def test_one_failure_stops_nothing_and_shows_in_the_exit_status(study):
    study.with_name("a.csv").write_text("not,tracks\n1,2\n")
    outcome = CliRunner().invoke(command, ["batch", str(study), "--workers", "1"])
    assert outcome.exit_code == 1
    assert "whole failed" in outcome.output
    index = pd.read_csv(study.with_name("study_results") / "index.csv")
    assert index.status.tolist() == ["failed", "done", "done"]
    assert "a.csv" in index.message[0]


def test_a_dry_run_lists_the_jobs_and_writes_nothing(study):
    study.with_name("a.csv").unlink()
    result = geoengine.batch(study, dry_run=True)
    assert statuses(result) == ["to run"] * 3
    assert "whole would fail" in result.warnings[0]
    assert not study.with_name("study_results").exists()


@pytest.mark.parametrize(
    ("spoilt", "messages"),
    [
        (STUDIES.replace("by =", "bye =").replace("200]", "-1]"), ["Did you mean 'by'", "at least 0.001"]),
        (STUDIES.replace('"swept"', '"whole"'), ["Two studies are named"]),
        (STUDIES.replace("[100, 200]", "100"), ["list of values"]),
        (STUDIES.replace('"a.csv"', "a.csv"), ["not TOML", "line 7"]),
        (STUDIES + f"sweep.seed = {list(range(6000))}", ["limit is 10,000"]),
        ("", ["`tracks` is required"]),
    ],
    ids=range(6),
)
def test_the_whole_file_is_checked_before_any_work(study, spoilt, messages):
    study.write_text(spoilt)
    with pytest.raises(GeoengineError) as raised:
        geoengine.batch(study)
    assert all(message in str(raised.value) for message in messages)
    assert not study.with_name("study_results").exists()


def test_a_worker_that_dies_fails_only_its_own_task():
    with local_workers(2) as workers:
        outcomes = list(workers.attempt(lambda item, _: item or os._exit(9), [1, 0, 2, 3], silent, ""))
    assert [outcomes[0], *outcomes[2:]] == [1, 2, 3]
    assert isinstance(outcomes[1], MemoryError)


def assert_whole_or_absent(out, undisturbed):
    for summary in out.glob("**/summary.json"):
        job = summary.parent.relative_to(out)
        if not any(part.startswith(".") for part in job.parts):
            assert_same_rasters(out / job, undisturbed / job)
    assert rasters(out).keys() <= rasters(undisturbed).keys()  # and each of them can be read


def stages_in(out):
    """Unlike Path.glob, this bears with folders that vanish meanwhile."""
    return set(glob.glob("*/**/.geoengine-[0-9]*", root_dir=out, recursive=True))  # noqa: PTH207


@posix_only
def test_after_kills_at_random_moments_a_rerun_gives_the_same(study, undisturbed):
    out, chance = study.with_name("study_results"), random.Random(0)
    for _ in range(3):
        seen = stages_in(out)
        with subprocess.Popen([sys.executable, "-m", "geoengine", "batch", study, "--workers", "2"]) as batch:
            while batch.poll() is None and stages_in(out) <= seen:
                time.sleep(0.02)
            time.sleep(chance.uniform(0, 0.8))
            workers = psutil.Process(batch.pid).children(recursive=True) if batch.poll() is None else []
            batch.kill()
        alive = psutil.wait_procs(workers, timeout=10)[1]
        assert [process for process in alive if process.status() != psutil.STATUS_ZOMBIE] == []
        assert_whole_or_absent(out, undisturbed)
    assert geoengine.batch(study, workers=1).failures == 0
    assert_same_rasters(out, undisturbed)
    assert list(out.rglob(".geoengine-[0-9]*")) == []


@posix_only
def test_after_running_out_of_space_a_rerun_gives_the_same(study, undisturbed):
    import resource

    limited = subprocess.run(
        [sys.executable, "-m", "geoengine", "batch", study, "--workers", "1"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000)),
        capture_output=True,
        text=True,
    )
    assert (limited.returncode, limited.stdout.count("failed: Cannot")) == (1, 3)
    assert rasters(study.with_name("study_results")) == {}
    assert statuses(geoengine.batch(study, workers=1)) == ["done"] * 3
    assert_same_rasters(study.with_name("study_results"), undisturbed)


def test_a_rerun_heeds_the_files_that_a_job_reads_and_not_the_results_beside_them(sample, tmp_path):
    text = (
        'out = "tracks/results"\ntracks = "tracks"\ntransition-covariate = "height.tif"\nsweep.seed = [1, 2]'
    )
    (tmp_path / "study.toml").write_text(text)
    shutil.copy(sample / "elevation.tif", tmp_path / "height.tif")
    first, second = read_study_file(tmp_path / "study.toml")[1]
    second.options.out.mkdir(parents=True)
    (tmp_path / "tracks/a.csv").write_text("fixes")
    before = cache_key(first)
    with staged_folder(second.options.out, False, "analyse") as stage:
        shutil.copy(sample / "landscape.gpkg", stage.path("analysis.gpkg"))
    assert cache_key(first) == before is not None
    (tmp_path / "height.tif.aux.xml").write_text("another CRS")
    assert cache_key(first) != before


def test_a_landscape_may_be_a_folder_as_a_geodatabase_is(tmp_path):
    (tmp_path / "study.toml").write_text('tracks = "a.csv"\nlandscape = "roads.gdb"')
    (tmp_path / "a.csv").write_text("fixes")
    (tmp_path / "roads.gdb").mkdir()
    (tmp_path / "roads.gdb/a00000001.gdbtable").write_text("roads")
    (job,) = read_study_file(tmp_path / "study.toml")[1]
    before = cache_key(job)
    assert cache_key(job) == before is not None
    (tmp_path / "roads.gdb/a00000001.gdbtable").write_text("more roads")
    assert cache_key(job) != before


def test_a_rerun_heeds_tracks_that_lie_in_the_folder_of_results(sample, tmp_path):
    study = write_study(tmp_path, sample, 'out = "."\ntracks = "."\nstates = 1\nreport = false')
    geoengine.batch(study)
    assert statuses(geoengine.batch(study, dry_run=True)) == ["finished"]
    (tmp_path / "b.csv").unlink()
    assert statuses(geoengine.batch(study, dry_run=True)) == ["to run"]
