"""Results that are open in QGIS: running again over them, and printing them."""

import json
import shutil
import subprocess
import unicodedata

import numpy as np
import pandas as pd
import pytest
import rasterio
from PIL import Image

import geoengine


@pytest.fixture
def given(study, tmp_path):
    return {"INPUT": study, "OUTPUT": tmp_path / "out", "STATES": 2, "REPORT": False}


def test_no_result_is_open_while_a_rerun_replaces_it(desktop, given, tmp_path):
    seen = desktop("reruns.rerun", given, {"STATES": 3}, tmp_path / "saved.qgs")
    assert {"analysis.gpkg", "dominant_state.tif", "support.tif"} <= set(seen["held_before"])
    assert seen["held"] == []
    assert seen["succeeded"]
    looks = {look["name"]: look for _, look in seen["after"].values()}
    assert len(looks["Dominant state"]["legend"]) == 3
    assert "opened by hand" in looks
    assert sorted(look["name"] for _, look in seen["after"].values()) == sorted(
        look["name"] for _, look in seen["before"].values()
    )
    sources = [{key: layer[0] for key, layer in seen[when].items()} for when in ("before", "saved")]
    assert sources[0] == sources[1], "a project saved during the run has its layers"


def test_a_rerun_that_fails_leaves_the_layers_as_they_were(desktop, given, tmp_path):
    seen = desktop("reruns.rerun", given, {"CELL_SIZE": 0.001}, tmp_path / "saved.qgs")
    assert not seen["succeeded"]
    assert seen["after"] == seen["before"]


def test_unsaved_edits_stop_a_rerun_and_are_kept(desktop, given):
    error, deleted, all_open = desktop("reruns.rerun_with_edits", given)
    assert "The layer Bouts has unsaved edits" in error
    assert (deleted, all_open) == ([1], True)


def words_in(pdf):
    if not shutil.which("pdftotext"):
        pytest.skip("pdftotext not found: run .ci/install-qgis")
    text = subprocess.check_output(["pdftotext", pdf, "-"], encoding="utf-8")
    return " ".join(unicodedata.normalize("NFKC", text).split())


def test_the_untouched_dialog_prints_the_result_over_the_users_layers(desktop, given, sample_copy, tmp_path):
    first = given | {"INPUT": "flights", "STATE_NAMES": "direct,winding"}
    second = {"STATES": 3, "STATE_NAMES": "a,b,c"}
    before, after = desktop(
        "reruns.print_then_rerun", sample_copy / "sample.qgz", first, second, tmp_path / "a.pdf"
    )
    assert before["layers"] == after["layers"] == ["Dominant state", "roads", "woods", "elevation"]
    assert list(before["legend"]) == before["layers"]
    assert before["legend"]["Dominant state"] == ["direct", "winding"]
    assert before["on_page"]
    assert "from 48 tracks of 12 animals" in before["caption"]
    assert "the state that took the most time" in before["caption"]
    assert "2 behavioural states" in before["caption"]
    assert "3 behavioural states" in after["caption"]
    assert after["legend"]["Dominant state"] == ["a", "b", "c"]
    words = words_in(tmp_path / "a.pdf")
    assert all(part in words for part in ("1.30°W", "51.80°N", " km", "hidden Markov model", "woods"))


@pytest.fixture(scope="module")
def analysis(study, tmp_path_factory):
    folder = tmp_path_factory.mktemp("analysis")
    geoengine.analyse(study, folder, states=2, report=False)
    return folder


def test_qgis_process_prints_over_a_project(qgis, analysis, sample_copy, tmp_path):
    command = [
        qgis.program("qgis_process"),
        "run",
        "geoengine:layout",
        f"--project_path={sample_copy}/sample.qgz",
    ]
    values = [
        f"RESULT={analysis}/states.tif",
        f"OUTPUT={tmp_path}/a.pdf",
        "TITLE=Gulls [% 1 + 1 %]",
        "DPI=72",
    ]
    subprocess.run([*command, "--", *values], env=qgis.variables, check=True, timeout=300)
    words = words_in(tmp_path / "a.pdf")
    fixes = json.loads((analysis / "summary.json").read_text(encoding="utf-8"))["analysed_fixes"]
    assert all(
        part in words for part in ("Gulls [% 1 + 1 %]", "State probabilities (tortuous)", f"{fixes:,} fixes")
    )
    assert "roads" in words


def test_files_are_named_for_the_legend_only_if_they_are_results(desktop, analysis, sample_copy, tmp_path):
    layers = {
        "RESULT": analysis / "dominant_state.tif",
        "LAYERS": [shutil.copy(sample_copy / "elevation.tif", tmp_path)],
    }
    desktop("running.run_with", "layout", layers | {"OUTPUT": tmp_path / "a.pdf", "DPI": 50})
    words = words_in(tmp_path / "a.pdf")
    assert "Dominant state" in words and "elevation" in words and "Simulated" not in words


@pytest.mark.parametrize(
    ("crs", "labels"),
    [("EPSG:32760", ["179.98°E", "179.99°W"]), (None, ["818000"])],
    ids=["across the date line", "local metres"],
)
def test_the_scale_bar_and_graticule_are_true(desktop, tmp_path, crs, labels):
    """A red square of 4 km is as wide on paper as the scale bar says."""
    profile = {"width": 2, "height": 2, "count": 3, "dtype": "uint8", "crs": crs}
    transform = rasterio.Affine(2000, 0, 817_500, 0, -2000, 8_150_000)
    with rasterio.open(tmp_path / "a.tif", "w", transform=transform, **profile) as raster:
        raster.write(np.broadcast_to(np.uint8([255, 0, 0])[:, None, None], (3, 2, 2)))
    desktop("reruns.print_file", tmp_path / "a.tif", tmp_path / "a.png", tmp_path / "a.pdf")
    red, green, _ = np.asarray(Image.open(tmp_path / "a.png").convert("RGB"), dtype=int).transpose(2, 0, 1)
    square = np.flatnonzero((red - green > 100).mean(axis=0) > 0.3)
    column = (red < 128)[len(red) // 2 :, int(0.81 * len(red[0])) :]
    bar = np.flatnonzero(column[column.sum(axis=1).argmax()])  # the box, rather than its numbers
    assert np.ptp(bar) / np.ptp(square) == pytest.approx(500 / 4000, rel=0.04)
    assert all(label in words_in(tmp_path / "a.pdf") for label in ("500 m", *labels))
    assert ("°" in words_in(tmp_path / "a.pdf")) == bool(crs)


@pytest.mark.parametrize(
    ("wrong", "message"),
    [({"OUTPUT": "a.svg"}, r"end in .pdf or .png"), ({"EXTENT": "0,1,0,1 [EPSG:27700]"}, "holds no part")],
)
def test_a_map_that_cannot_be_made_says_why(desktop, analysis, tmp_path, wrong, message):
    given = {"RESULT": analysis / "dominant_state.tif", "OUTPUT": tmp_path / "a.pdf"} | wrong
    with pytest.raises(AssertionError, match=message):
        desktop("running.run_with", "layout", given)
    assert not (tmp_path / "a.pdf").exists()


@pytest.fixture(scope="module")
def ranges(sample, tmp_path_factory):
    geoengine.ranges(
        sample / "collars.csv.gz", out := tmp_path_factory.mktemp("ranges"), states=1, report=False
    )
    return out


def test_the_printed_legend_of_use_has_the_shades_of_the_map(desktop, ranges, tmp_path):
    page = desktop("reruns.print_result", ranges / "utilisation.tif", tmp_path / "a.png", 200)
    assert list(page["legend"].values()) == [[f"{share}% of the time" for share in (95, 75, 50, 25)]]
    pixels = np.asarray(Image.open(tmp_path / "a.png").convert("RGB"), dtype=int)

    def shades(part):
        greens = part[part[..., 1] - part[..., 0] > 5]
        reds, counts = np.unique(greens[:, 0], return_counts=True)
        commonest = np.sort(np.argsort(counts)[-4:])
        return reds[commonest], counts[commonest]

    edge = int(page["legend_starts"] * pixels.shape[1])
    (on_map, cover), (in_legend, _) = shades(pixels[:, :edge]), shades(pixels[:, edge:])
    assert in_legend == pytest.approx(on_map, abs=2)
    assert np.diff(on_map).min() > 20

    # From the darkest outwards, each shade covers the ground that its share of the time needs, and no more is drawn.
    with rasterio.open(ranges / "utilisation.tif") as raster:
        held = np.cumsum(np.sort(np.nan_to_num(raster.read(1)), axis=None)[::-1], dtype=float)
    cells = np.searchsorted(held / held[-1], [0.25, 0.5, 0.75, 0.95])
    assert np.cumsum(cover) / cover.sum() == pytest.approx(cells / cells[-1], rel=0.1)


def test_the_captions_of_ranges_state_the_data_and_the_method(desktop, ranges, sample, tmp_path):
    fixes = len(pd.read_csv(sample / "collars.csv.gz"))
    for source, words in (
        ("utilisation.tif", "least ground"),
        ("ranges.gpkg|layername=ranges", "50% core areas"),
    ):
        caption = desktop("reruns.print_result", f"{ranges}/{source}", tmp_path / "a.png")["caption"]
        assert all(part in caption for part in (words, "AKDE", f"{fixes:,} fixes", "8 animals"))


def test_the_caption_of_trips_says_what_a_trip_is(desktop, sample, tmp_path):
    geoengine.trips(sample / "seabirds.csv.gz", tmp_path, min_duration="2h", colony_radius=900, report=False)
    page = desktop("reruns.print_result", f"{tmp_path}/trips.gpkg|layername=trips", tmp_path / "a.png")
    trips = f"{len(pd.read_csv(tmp_path / 'trips.csv'))} trips of 6 animals"
    assert all(part in page["caption"] for part in (trips, "at least 2 h", "radius of 900 m", " fixes"))


def test_the_caption_claims_no_states_in_a_continuum(desktop, analysis, tmp_path):
    folder = shutil.copytree(analysis, tmp_path / "copy")
    summary = json.loads((folder / "summary.json").read_bytes())
    (folder / "summary.json").write_text(json.dumps(summary | {"is_continuum": True}))
    caption = desktop("reruns.print_result", folder / "dominant_state.tif", tmp_path / "a.png")["caption"]
    assert "2 levels" in caption and "continuum" in caption and "behavioural states" not in caption


def test_the_caption_follows_the_rule_for_the_dominant_state(desktop, study, tmp_path):
    geoengine.analyse(study, tmp_path, states=2, smoothing=300, report=False)
    caption = desktop("reruns.print_result", tmp_path / "dominant_state.tif", tmp_path / "a.png")["caption"]
    assert "highest mean probability" in caption and "most time" not in caption
