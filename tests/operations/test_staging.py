import errno
import shutil
from pathlib import Path

import geopandas
import pytest

import geoengine
from geoengine import Cancelled, OutputError
from geoengine.store.staging import staged_folder
from tests.made_up import flight, table

LOCAL = {"input_crs": "local"}


def contents(folder):
    return {path.relative_to(folder): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def publish(folder, files, operation="analyse"):
    with staged_folder(folder, False, operation) as stage:
        for name, text in files.items():
            stage.path(name).write_text(text)


def test_a_rerun_removes_its_stale_files_and_leaves_the_users_alone(tmp_path):
    publish(tmp_path, {"entropy.tif": "old", "extra.csv": "old"})
    (tmp_path / "notes.txt").write_text("mine")
    (tmp_path / "entropy.tif.aux.xml").write_text("statistics of the old raster")
    publish(tmp_path, {"entropy.tif": "new"})
    visible = {path.name: path.read_text() for path in tmp_path.glob("[!.]*")}
    assert visible == {"entropy.tif": "new", "notes.txt": "mine"}


@pytest.mark.parametrize("failing_move", range(6))
def test_a_move_that_fails_restores_everything(tmp_path, monkeypatch, failing_move):
    publish(tmp_path, {"entropy.tif": "old", "summary.json": "old"})
    before, moves, replace = contents(tmp_path), iter(range(99)), Path.replace

    def locked(source, target):
        if next(moves) == failing_move:
            raise PermissionError(errno.EACCES, "open in another program")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", locked)
    with pytest.raises(OutputError, match="open in another program"):
        publish(tmp_path, {"entropy.tif": "new", "summary.json": "new"})
    assert contents(tmp_path) == before


def test_cancelling_at_any_stage_leaves_earlier_results_intact(tmp_path):
    rows, stages = table(flight()), {}
    geoengine.analyse(rows, tmp_path, states=2, progress=stages.__setitem__, **LOCAL)
    before = contents(tmp_path)
    assert len(stages) > 5
    for last in stages:

        def cancel(stage, done, last=last):
            if stage == last:
                raise Cancelled

        with pytest.raises(Cancelled):
            geoengine.analyse(rows[:400], tmp_path, states=2, progress=cancel, **LOCAL)
        assert contents(tmp_path) == before


def test_a_file_from_elsewhere_is_replaced_only_on_request(tmp_path, sample):
    shutil.copy(sample / "elevation.tif", tmp_path / "entropy.tif")
    geopandas.read_file(sample / "landscape.gpkg", layer="roads").to_file(tmp_path / "mine.gpkg")
    before, rows = contents(tmp_path), table(flight(), v=1.0)
    for attempt in (
        lambda **more: geoengine.analyse(rows, tmp_path, **LOCAL, **more),
        lambda **more: geoengine.prepare(rows, tmp_path / "mine.gpkg", **LOCAL, **more),
    ):
        with pytest.raises(OutputError, match="overwrite=True"):
            attempt()
        assert contents(tmp_path) == before
    attempt(overwrite=True)
    assert contents(tmp_path) != before


def test_a_layer_that_the_user_added_to_a_result_is_not_lost(tmp_path, sample):
    geoengine.prepare(table(flight()), tmp_path / "a.gpkg", **LOCAL)
    geoengine.prepare(table(flight()), tmp_path / "a.gpkg", **LOCAL)
    geopandas.read_file(sample / "landscape.gpkg", layer="roads").to_file(tmp_path / "a.gpkg", layer="nests")
    with pytest.raises(OutputError, match="has been changed"):
        geoengine.prepare(table(flight()), tmp_path / "a.gpkg", **LOCAL)


def test_an_input_is_never_replaced(tmp_path):
    geoengine.prepare(table(flight()), tmp_path / "a.gpkg", **LOCAL)
    before = contents(tmp_path)
    with pytest.raises(OutputError, match="is an input"):
        geoengine.entropy(tmp_path / "a.gpkg", tmp_path / "a.gpkg", overwrite=True)
    assert contents(tmp_path) == before


def test_a_model_can_be_applied_into_the_folder_that_it_came_from(tmp_path):
    geoengine.analyse(table(flight()), tmp_path, states=2, **LOCAL)
    model = (tmp_path / "model.json").read_bytes()
    geoengine.analyse(table(flight(1)), tmp_path, model=tmp_path / "model.json", **LOCAL)
    assert (tmp_path / "model.json").read_bytes() == model
