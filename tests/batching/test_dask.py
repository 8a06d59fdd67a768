import json
import subprocess
import sys
import time

import numpy as np
import pytest
from distributed import Client

import geoengine
from geoengine.operations import partitions
from tests.batching.results import assert_same_rasters

STUDIES = """
tracks = '{}'
states = 3
report = false

[[study]]
name = "small"
sweep.window = [20, 30]

[[study]]
name = "large"
by = "site"
partition_size = 4000
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A real scheduler and two workers, as the manual starts them, but on loopback only."""
    folder = tmp_path_factory.mktemp("cluster")
    common = [
        "--scheduler-file",
        folder / "scheduler.json",
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
    ]
    worker = ["worker", "--nthreads", "1", "--no-nanny", "--local-directory", folder]
    processes = [
        subprocess.Popen([sys.executable, "-m", "dask", *role, *common], stderr=subprocess.DEVNULL)
        for role in (["scheduler", "--port", "0"], worker, worker)
    ]
    try:
        with Client(
            scheduler_file=str(folder / "scheduler.json"), timeout=60, set_as_default=False
        ) as client:
            client.wait_for_workers(2, timeout=60)
            yield client, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_dask_gives_the_local_result_even_if_a_worker_dies(cluster, sample, tmp_path, monkeypatch):
    client, workers = cluster
    monkeypatch.setattr(partitions, "SAMPLE_FIXES", 10_000)  # so that the fit too is shared out
    study = tmp_path / "study.toml"
    study.write_text(STUDIES.format(sample / "flights.csv.gz"), encoding="utf-8")
    geoengine.batch(study, out=tmp_path / "local", workers=1)

    def kill_a_busy_worker(stage, done):
        if stage == "Mapping each partition" and workers[0].poll() is None:
            deadline = time.monotonic() + 30
            while not all(client.processing().values()) and time.monotonic() < deadline:
                time.sleep(0.005)
            workers[0].kill()

    for name, progress in (("calm", lambda *_: None), ("troubled", kill_a_busy_worker)):
        result = geoengine.batch(
            study, out=tmp_path / name, scheduler=client.scheduler.address, progress=progress
        )
        assert result.summary["done"] == 3, str(result)
        assert_same_rasters(tmp_path / name, tmp_path / "local", 1e-9)
        found, wanted = (
            json.loads((tmp_path / run / "large/summary.json").read_text()) for run in (name, "local")
        )
        assert found["sampled_tracks"] < found["tracks"]
        np.testing.assert_allclose(found["transition"], wanted["transition"], rtol=1e-9)
    assert workers[0].wait(10) != 0
