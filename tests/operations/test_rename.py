"""Renaming gives what a run with those names would have, and changes nothing else."""

import base64
import io
import json
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pyogrio
import pytest
import rasterio
from PIL import Image

import geoengine
from geoengine.store.styles import colours_of
from tests.foragers import colony

# The first names are words that results use for other things, and the second swap one and need escaping.
BEFORE, AFTER = ["rest", "tracks"], ["tracks", "=<b>é & [%"]
PICTURE = r'data:image/([\w+]+);base64,([^"]+)'


@pytest.fixture(scope="module")
def flights(sample):
    return pd.read_csv(sample / "flights.csv.gz").query("bird < 'bird05' and site < 'p'")


@pytest.fixture(scope="module")
def analyse(flights, sample):
    landscape = [f"{sample}/landscape.gpkg:woods", sample / "elevation.tif"]
    usual = {"landscape": landscape, "transition_covariate": "elevation", "by": "site", "compare": "north"}
    quick = {"permutations": 19, "max_terms": 3}
    return lambda out, names: geoengine.analyse(flights, out, state_names=names, **usual, **quick)


@pytest.fixture(scope="module")
def finished(analyse, tmp_path_factory):
    analyse(out := tmp_path_factory.mktemp("finished"), BEFORE)
    return out


@pytest.fixture
def results(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "results")


def files(folder):
    return {path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*")) if path.is_file()}


def meaning(path):
    """Return what a file says, without its dates, or the bytes that only its layout decides."""
    if path.suffix == ".gpkg":
        layers = pyogrio.list_layers(path)[:, 0]
        settings = [
            json.loads((pyogrio.read_info(path, layer=one)["layer_metadata"] or {}).get("GEOENGINE", "0"))
            for one in layers
        ]
        return settings, [pyogrio.read_dataframe(path, one).to_csv() for one in layers]
    if path.suffix == ".tif":
        with rasterio.open(path) as raster:
            palette = raster.colorinterp[0].name == "palette" and raster.colormap(1)
            return raster.descriptions, raster.units, raster.tags(1), palette, raster.read().tobytes()
    if path.suffix == ".json":
        content = json.loads(path.read_bytes())
        content.get("options", {}).pop("out", None)
        return content
    return (
        re.sub(PICTURE, "", path.read_text(encoding="utf-8")) if path.suffix == ".html" else path.read_bytes()
    )


def assert_alike(renamed, fresh):
    assert renamed.keys() == fresh.keys()
    for name, path in renamed.items():
        if name.endswith(".png"):
            one, other = (np.asarray(Image.open(each), dtype=int) for each in (path, fresh[name]))
            assert one.shape == other.shape and (np.abs(one - other) > 8).mean() < 0.001, name
        elif name.startswith("tables/"):
            pd.testing.assert_frame_equal(pd.read_csv(path), pd.read_csv(fresh[name]), rtol=1e-4, obj=name)
        elif not name.endswith((".svg", ".geoengine.json")):
            assert meaning(path) == meaning(fresh[name]), name


def test_renaming_equals_a_run_with_those_names_and_lets_another_follow(results, analyse):
    geoengine.rename(results / "analysis.gpkg", AFTER)
    renamed = shutil.copytree(results, results.with_name("renamed"))
    analyse(results, AFTER)
    assert_alike(files(renamed), files(results))


def test_the_output_of_states_is_renamed_with_the_files_beside_it(flights, tmp_path):
    out, options = tmp_path / "one" / "birds.gpkg", {"observe": "step,turn", "interval": 5}
    geoengine.states(flights, out, states=2, **options)
    geoengine.rename(out, AFTER)
    renamed = shutil.copytree(out.parent, tmp_path / "renamed")
    geoengine.states(flights, out, states=2, state_names=AFTER, **options)
    for folder in (renamed, out.parent):
        summary = json.loads((folder / "birds.summary.json").read_bytes())
        (folder / "birds.summary.json").write_text(json.dumps(summary | {"options": {}}))
    assert_alike(files(renamed), files(out.parent))


def test_a_renamed_report_keeps_the_figures_of_trips(tmp_path):
    geoengine.analyse(colony(birds=2), tmp_path, state_names=["Qa", "Qb"])
    before = meaning(tmp_path / "report.html")
    geoengine.rename(tmp_path, ["Za", "Zb"])
    assert "Length (km)" in before
    assert meaning(tmp_path / "report.html") == before.replace("Qa", "Za").replace("Qb", "Zb")


def test_colours_reach_everything_and_last(results, flights, sample):
    usual = colours_of(BEFORE)
    geoengine.rename(results, colours=["", "Teal"])
    assert geoengine.rename(results, ["", "b"]).summary == {
        "state_names": ["rest", "b"],
        "state_colours": [usual[0], "#008080"],
    }
    geoengine.overlay(results, results / "later", landscape=f"{sample}/landscape.gpkg:woods", permutations=19)
    applying = {"model": results / "model.json", "landscape": sample / "elevation.tif", "report": False}
    geoengine.states(flights, results / "applied.gpkg", **applying)
    texts = {
        name: path.read_text(encoding="utf-8")
        for name, path in files(results).items()
        if path.suffix in (".qml", ".svg", ".html")
    }
    for name in ("analysis.gpkg", "overlay.gpkg", "later/overlay.gpkg", "applied.gpkg"):
        texts[name] = "".join(pyogrio.read_dataframe(results / name, "layer_styles").styleQML)
        assert "#008080" in texts[name], name
    assert [name for name, text in texts.items() if usual[1] in text] == []
    assert all(
        "#008080" in texts[name]
        for name in ("report.html", "states.qml", "groups/site=east/dominant_state.qml")
    )
    assert all(
        tint in texts["use.qml"] for tint in ("#008080", "#cce6e6")
    )  # the darkest shade and the palest
    with rasterio.open(results / "dominant_state.tif") as raster:
        assert raster.colormap(1)[2] == (0, 128, 128, 255)
    strip = next(data for kind, data in re.findall(PICTURE, texts["report.html"]) if kind == "png")
    assert (0, 128, 128) in dict(
        map(reversed, Image.open(io.BytesIO(base64.b64decode(strip))).convert("RGB").getcolors())
    )


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({}, "The states are now: rest, tracks"),
        ({"state_names": "a"}, "1 name for 2 states"),
        ({"state_names": "a,A"}, "different"),
        ({"state_names": ",rest"}, "different"),
        ({"colours": "red,green,blue"}, "3 colours for 2 states"),
        ({"colours": "reddish"}, "not 'reddish'"),
    ],
)
def test_wrong_names_are_refused(finished, wrong, message):
    with pytest.raises(geoengine.OptionError, match=message):
        geoengine.rename(finished, **wrong)


def test_it_is_whole_or_nothing_and_spares_edits(results, tmp_path):
    def cancel(stage, done):
        if stage == "Writing the report" and done > 0.2:
            raise geoengine.Cancelled

    with closing(sqlite3.connect(results / "analysis.gpkg")) as package, package:
        package.execute("DELETE FROM bouts WHERE fid = 1")
    before = {name: path.read_bytes() for name, path in files(results).items()}
    with pytest.raises(geoengine.Cancelled):
        geoengine.rename(results, AFTER, overwrite=True, progress=cancel)
    with pytest.raises(geoengine.OutputError, match=r"analysis\.gpkg has been changed"):
        geoengine.rename(results, AFTER)
    with pytest.raises(geoengine.InputError, match="not a whole analysis"):
        geoengine.rename(tmp_path, AFTER)
    assert {name: path.read_bytes() for name, path in files(results).items()} == before


def test_a_large_study_of_a_batch_is_renamed_and_stays_finished(flights, tmp_path):
    flights.to_csv(tmp_path / "birds.csv", index=False)
    settings = 'tracks = "birds.csv"\nstates = 2\npartition_size = 3000\nfixes_format = "parquet"'
    (tmp_path / "study.toml").write_text(settings)
    geoengine.batch(tmp_path / "study.toml", workers=1)
    fixes = pd.read_parquet((job := tmp_path / "study_results" / "study1") / "fixes.parquet")
    geoengine.rename(job, ["a", "b"])
    expected = fixes.assign(state_name=fixes.state.map({1: "a", 2: "b"}))
    pd.testing.assert_frame_equal(pd.read_parquet(job / "fixes.parquet"), expected, check_dtype=False)
    assert geoengine.batch(tmp_path / "study.toml").summary["skipped"] == 1


def test_a_damaged_file_is_named(results):
    (results / "states.qml").write_text("<qgis")
    with pytest.raises(geoengine.InputError, match=r"states\.qml is no longer as it was written"):
        geoengine.rename(results, AFTER)


def test_without_fixes_the_report_goes_only_on_request(flights, tmp_path):
    geoengine.analyse(flights, tmp_path, states=2, fixes_format="none")
    with pytest.raises(geoengine.InputError, match="Pass report=False"):
        geoengine.rename(tmp_path, AFTER)
    geoengine.rename(tmp_path, AFTER, report=False)
    assert not (tmp_path / "report.html").exists() and not (tmp_path / "figures").exists()
    assert pd.read_csv(tmp_path / "tables/states.csv").name[0] == AFTER[0]


def test_an_analysis_of_the_first_release_is_renamed(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "stored/0.1.0.zip", tmp_path)
    folder = next(tmp_path.rglob("analysis"))
    geoengine.rename(folder, ["a", "b", "c"])
    assert set(pyogrio.read_dataframe(folder / "analysis.gpkg", "fixes").state_name) <= {"a", "b", "c"}
    with rasterio.open(folder / "states.tif") as raster:
        assert raster.descriptions == ("a", "b", "c")
