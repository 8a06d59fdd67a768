import os
import signal
import subprocess
import sys
import time

import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio
from click.testing import CliRunner

from geoengine.cli import command
from geoengine.options import OPERATIONS

COMMAND = [sys.executable, "-m", "geoengine"]


def run(*arguments):
    return CliRunner().invoke(command, [str(argument) for argument in arguments])


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture(scope="module")
def rows(sample):
    return pd.read_csv(sample / "flights.csv.gz", nrows=3000)


@pytest.fixture(scope="module")
def earlier(rows, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cli")
    rows.to_csv(folder / "tracks.csv", index=False)
    outcome = run(
        "analyse", folder / "tracks.csv", "--out", folder / "results", "--states", 2, "--home", "-1.3,51.7"
    )
    assert outcome.exit_code == 0, outcome.output
    assert all(part in outcome.output for part in ("Read 3,000 rows", "state 2", "states.tif"))
    return folder / "results"


def test_help_loads_no_numerical_library():
    code = "import sys, geoengine.cli; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "geoengine.options" in loaded
    assert not {"numpy", "numba", "pyarrow", "pandas"} & set(loaded)


@pytest.mark.parametrize("name", OPERATIONS)
def test_every_declared_option_is_in_the_help(name):
    text = run(name, "--help").output
    assert all(option.flag in text for option in OPERATIONS[name].options)


@pytest.mark.parametrize(
    ("spoil", "options", "message"),
    [
        (lambda rows: None, [], "empty"),
        (lambda rows: rows.drop(columns="lat"), [], "--y"),
        (lambda rows: rows.groupby("track").head(20), ["--observe", "entropy"], "shorter than the window"),
        (lambda rows: rows.assign(lon=-1.3, lat=51.8), [], "never moves"),
        (lambda rows: rows, ["--cell-size", "0.01"], "try --cell-size"),
        (lambda rows: rows, ["--cell-size", "1e9"], "try --cell-size"),
        (lambda rows: rows, ["--home", "447000,209000"], "degrees"),
        (lambda rows: rows, ["--states", "lots", "--window", "1"], "--window must be at least 4"),
    ],
)
def test_a_mistake_gets_a_message_and_leaves_earlier_results(
    rows, earlier, tmp_path, spoil, options, message
):
    spoilt, before = spoil(rows), contents(earlier)
    (tmp_path / "bad.csv").write_text("" if spoilt is None else spoilt.to_csv(index=False))
    outcome = run("analyse", tmp_path / "bad.csv", "--out", earlier, *options)
    assert outcome.exit_code == 2, outcome.exception
    assert message in outcome.output.replace(str(tmp_path), "")
    assert contents(earlier) == before


def test_an_unwritable_folder_is_named(earlier):
    outcome = run("analyse", earlier.with_name("tracks.csv"), "--out", earlier / "model.json" / "inside")
    assert outcome.exit_code == 2
    assert "Cannot write to the folder" in outcome.output


@pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")
class TestProcess:
    def test_ctrl_c_leaves_earlier_results(self, sample, earlier):
        before = contents(earlier)
        with subprocess.Popen(
            [*COMMAND, "analyse", sample / "flights.csv.gz", "--out", earlier],
            stderr=subprocess.PIPE,
            text=True,
        ) as process:
            while not any(earlier.glob(".geoengine-*")) and process.poll() is None:
                time.sleep(0.005)
            process.send_signal(signal.SIGINT)
            message = process.communicate()[1]
        assert (process.returncode, message.split(".")[0]) == (130, "Cancelled")
        assert contents(earlier) == before

    def test_running_out_of_space_leaves_earlier_results(self, sample, earlier):
        import resource

        before = contents(earlier)
        outcome = subprocess.run(
            [*COMMAND, "analyse", sample / "flights.csv.gz", "--out", earlier, "--states", "2"],
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000, 2_000_000)),
            capture_output=True,
            text=True,
        )
        assert (outcome.returncode, outcome.stderr.splitlines()[-1][:13]) == (2, "Error: Cannot")
        assert contents(earlier) == before


def test_the_number_of_threads_changes_nothing(sample, tmp_path):
    for threads in "13":
        arguments = [*COMMAND, "analyse", sample / "flights.csv.gz", "--out", tmp_path / threads]
        subprocess.run(
            arguments, env=os.environ | {"NUMBA_NUM_THREADS": threads}, check=True, capture_output=True
        )
    assert (tmp_path / "1/model.json").read_text() == (tmp_path / "3/model.json").read_text()
    with rasterio.open(tmp_path / "1/states.tif") as one, rasterio.open(tmp_path / "3/states.tif") as three:
        np.testing.assert_array_equal(one.read(), three.read())


def test_the_command_keeps_a_column_of_nanoseconds(rows, tmp_path):
    rows.assign(lag=pd.Timedelta(1_000_000_001, "ns")).to_parquet(tmp_path / "tracks.parquet")
    subprocess.run([*COMMAND, "prepare", "tracks.parquet", "--out", "fixes.gpkg"], cwd=tmp_path, check=True)
    assert geopandas.read_file(tmp_path / "fixes.gpkg", layer="fixes").lag[0].endswith("01.000000001")
