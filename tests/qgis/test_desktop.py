"""The provider in the real desktop."""

import json
import re
import shutil
from dataclasses import asdict

import pyogrio
import pytest
import rasterio
from pyproj import Transformer

import geoengine
from geoengine.options import OPERATIONS, Kind, parse_options
from geoengine.store.styles import ENTROPY_RAMP, colours_of
from geoengine.tracks.tracks import Settings


def test_every_operation_has_a_dialog_with_all_its_options(toolbox):
    assert toolbox.keys() == {*OPERATIONS, "importfolder", "layout", "setup"}
    for name, operation in OPERATIONS.items():
        names = {{"tracks": "INPUT", "out": "OUTPUT"}.get(o.name, o.name.upper()) for o in operation.options}
        assert names - {"JSON"} <= toolbox[name]["types"].keys()
        assert not re.search(r"--[a-z]", toolbox[name]["help"])
        if any(option.kind is Kind.OUTPUT_FOLDER for option in operation.options):
            assert len(toolbox[name]["outputs"]) == len(operation.outputs) + 1, "no two share a name"


def test_options_get_native_pickers(toolbox):
    analyse = toolbox["analyse"]
    pickers = {"INPUT": "source", "TRACK": "field", "HOME": "point", "CELL_SIZE": "distance", "CRS": "crs"}
    assert (
        pickers.items() | {("EXTENT", "extent"), ("OUTPUT", "folderDestination")} <= analyse["types"].items()
    )
    assert {"WINDOW", "BY", "TARGET"} <= set(analyse["advanced"])
    assert "STATES" not in analyse["advanced"]
    assert "TARGET" not in toolbox["drivers"]["advanced"]
    assert analyse["outputs"]["FIXES"] == "outputVector"
    assert analyse["outputs"]["ENTROPY"] == "outputRaster"


def test_every_kind_of_option_has_a_parameter(desktop):
    assert desktop("running.parameter_types").keys() == {kind.name for kind in Kind}


@pytest.mark.parametrize("name", ["analyse", "prepare", "entropy", "states", "drivers", "simulate"])
def test_untouched_dialog_chooses_nothing(desktop, study, name):
    assert desktop("running.options_sent", name, None, study).keys() == {"out"}


@pytest.mark.parametrize("no", ["no", False, "false"])
def test_a_default_that_was_chosen_is_sent(desktop, study, no):
    chosen = {"WINDOW": 30, "SCALING": "isotropic", "USE_ALTITUDE": no, "TARGET": "entropy"}
    from_dialog = desktop("running.options_sent", "drivers", None, study, chosen | {"USE_ALTITUDE": "no"})
    from_script = desktop("running.options_sent", "drivers", chosen | {"INPUT": study, "OUTPUT": "out"})
    for sent in (from_dialog, from_script):
        options = parse_options(OPERATIONS["drivers"], sent | {"tracks": "x"})
        assert set(options.given) == {"tracks", "out", *map(str.lower, chosen)}
        assert (options.window, options.use_altitude) == (30, False)


def test_what_an_earlier_step_can_set_starts_empty():
    carried = asdict(Settings())
    starting_empty = {o.name for o in OPERATIONS["analyse"].options if o.inherited or o.default is None}
    assert carried.keys() <= starting_empty


def test_steps_chain_through_untouched_dialogs(desktop, study, tmp_path):
    geoengine.entropy(study, tmp_path / "entropy.gpkg", window=50)
    seen = desktop("pictures.analyse_then_states", tmp_path / "entropy.gpkg", tmp_path / "out")
    assert json.loads((tmp_path / "out" / "model.json").read_text())["window"] == 50
    assert seen["overlay_starts_on"] == str(tmp_path / "out")
    assert seen["states_and_maps_start_on"] == ["fixes", "Fixes with states"]
    assert seen["top_level"] == ["Fixes with states", "Analyse tracks (out)", "fixes"]


def test_a_study_file_runs_and_its_jobs_load(desktop, study, tmp_path):
    jobs = f"states = 2\nreport = false\n[[study]]\nname = 'a'\ntracks = '{study}'\nsweep.window = [20, 40]"
    (tmp_path / "study.toml").write_text(jobs)
    tree = desktop("running.run_and_load", "batch", {"STUDY": tmp_path / "study.toml", "WORKERS": 2})
    shown = [(layer["name"], layer["visible"], len(layer["legend"])) for layer in tree]
    assert shown == [("a/window=20", True, 2), ("a/window=40", False, 2)]


def test_the_menu_writes_and_opens_the_sample(desktop, tmp_path):
    assert desktop("pictures.get_sample", tmp_path / "sample") == ["flights", "roads", "woods", "elevation"]


def test_a_batch_keeps_the_folder_of_its_study_file(desktop, tmp_path):
    assert "out" not in desktop(
        "running.options_sent", "batch", None, None, {"STUDY": tmp_path / "study.toml"}
    )


def test_map_coordinates_become_longitude_and_latitude(desktop, study):
    places = {"HOME": "447200,209600 [EPSG:27700]", "EXTENT": "-1.4,-1.2,51.7,51.8 [EPSG:4326]"}
    more = {"STATES": 4, "CRS": "EPSG:32630", "TIME": "day;hour", "INTERVAL": "2min", "TRIM": False}
    sent = desktop("running.options_sent", "analyse", {"INPUT": study, "OUTPUT": "out", **places, **more})
    options = parse_options(OPERATIONS["analyse"], sent | {"tracks": "x"})
    loft = Transformer.from_crs(27700, 4326, always_xy=True).transform(447200, 209600)
    assert options.home == pytest.approx(loft, abs=1e-4)
    assert options.extent == pytest.approx((-1.4, 51.7, -1.2, 51.8))
    assert (options.states, options.crs, options.time) == (4, "EPSG:32630", ("day", "hour"))
    assert (options.interval, options.trim) == (120, False)


@pytest.mark.parametrize("local", [{"INPUT_CRS": "local"}, {"INPUT_CRS_LOCAL": True}])
def test_local_metres_stay_as_they_are(desktop, study, local):
    given = {"INPUT": study, "OUTPUT": "out", "HOME": "300,400 [EPSG:27700]", "STATES": "auto", **local}
    sent = desktop("running.options_sent", "analyse", given)
    assert (sent["input_crs"], sent["home"]) == ("local", [300, 400])


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"WINDOW": 1}, "Window (fixes)” (WINDOW) cannot be 1."),
        ({"CRS": "EPSG:0"}, "“Output grid” EPSG:0 is not a known coordinate system."),
        ({"TIME": "time", "TIME_NONE": True}, "is ticked. Clear one of them."),
        ({"HOME": "the loft"}, "Destination”"),
        ({"TRACK": "ring"}, "has no column 'ring', which “Track column” names."),
    ],
)
def test_errors_are_plain_sentences(desktop, study, tmp_path, wrong, message):
    error, _ = desktop("running.run", "analyse", study, "ogr", {}, {"OUTPUT": tmp_path / "out", **wrong})
    assert message in error
    assert "Traceback" not in error
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("provider", "changes", "kept"),
    [
        ("ogr", {"filter": "fid <= 2400", "select": "fid > 600"}, slice(600, 2400)),
        ("memory", {"delete": "fid > 1800"}, slice(1800)),
    ],
    ids=["filter and selection", "unsaved edit"],
)
def test_results_follow_what_the_layer_shows(desktop, study, tmp_path, provider, changes, kept):
    outputs, _ = desktop("running.run", "entropy", study, provider, changes, {"OUTPUT": tmp_path / "a.gpkg"})
    geoengine.entropy(pyogrio.read_dataframe(study, "fixes")[kept], tmp_path / "b.gpkg")
    ours, direct = (
        pyogrio.read_dataframe(path, "fixes") for path in (outputs["OUTPUT"], tmp_path / "b.gpkg")
    )
    columns = ["track", "entropy", "geometry"]
    assert ours[columns].equals(direct[columns])


def test_a_selection_cannot_replace_its_own_file(desktop, study, tmp_path):
    path = shutil.copy(study, tmp_path / "fixes.gpkg")
    error, _ = desktop("running.run", "entropy", path, "ogr", {"select": "fid < 900"}, {"OUTPUT": path})
    assert "would replace the input" in error
    assert path.read_bytes() == study.read_bytes()


def test_results_load_grouped_and_styled_in_place_of_earlier_ones(desktop, study, tmp_path):
    given = {"INPUT": study, "OUTPUT": tmp_path / "gulls", "REPORT": False}
    tree = desktop(
        "running.run_and_load",
        "analyse",
        given | {"STATES": 2, "WINDOW": 50, "CELL_SIZE": 900, "BY": "track"},
        given | {"STATES": 3},
    )
    layers = {layer["name"]: layer for layer in tree}
    assert [layer["name"] for layer in tree] == [
        "Fixes",
        "Bouts",
        "Dominant state",
        "State probabilities",
        "Entropy",
    ]
    assert {layer["group"] for layer in tree} == {"Analyse tracks (gulls)"}
    assert [layer["name"] for layer in tree if layer["visible"]] == ["Dominant state"]

    summary = json.loads((tmp_path / "gulls/summary.json").read_bytes())
    legend = [[row["name"], colour] for row, colour in zip(summary["states"], colours_of("abc"), strict=True)]
    assert layers["Fixes"]["legend"] == layers["Bouts"]["legend"] == legend
    note = summary["maps"]["notes"]["state1"]  # these few flights wander at random
    assert layers["Dominant state"]["legend"] == [[f"{name}  ({note})", colour] for name, colour in legend]
    for band, (name, colour) in enumerate(legend, start=1):
        style = layers["State probabilities"]["by_style"][name]
        assert (style["band"], style["legend"][-1][1]) == ([band], colour)
    assert [colour for _, colour in layers["Entropy"]["legend"]] == list(ENTROPY_RAMP)
    assert all(layer["opacity"] < 1 for layer in tree if "opacity" in layer)

    with rasterio.open(tmp_path / "gulls" / "states.tif") as raster:
        assert layers["State probabilities"]["columns"] == raster.width
    assert layers["Fixes"]["fields"].count("p_state3") == 1
    times = pyogrio.read_dataframe(tmp_path / "gulls" / "analysis.gpkg", "fixes").time
    assert layers["Fixes"]["features"] == len(times)
    assert layers["Fixes"]["first_minute"] == ((times - times.min()).dt.total_seconds() < 60).sum()


def test_landscape_layers_and_every_result_of_them(desktop, sample_copy, tmp_path):
    project = sample_copy / "sample.qgz"
    layers = {"INPUT": "flights", "LANDSCAPE": ["roads", "woods", "elevation"], "OUTPUT": tmp_path}
    quick = {"STATE_NAMES": "<b>direct,round & round", "PERMUTATIONS": 19, "MAX_TERMS": 3, "REPORT": False}
    tree = desktop("running.run_in_project", project, {"woods": "fid > 3"}, "analyse", layers | quick)
    results = {layer["name"]: layer for layer in tree if layer["group"]}
    assert {"Predicted behaviour", "Corridors", "States at roads", "States at woods"} <= results.keys()
    assert results["Predicted behaviour"]["opacity"] < 1
    assert results["Corridors"]["legend"][0][1] not in colours_of("ab")
    named = [["<b>direct", colours_of("ab")[0]], ["round & round", colours_of("ab")[1]]]
    assert results["States at roads"]["legend"][:2] == results["Dominant state"]["legend"] == named
    woods = pyogrio.read_dataframe(tmp_path / "overlay.gpkg", "features_woods")
    assert "simulated wood 3" not in set(woods["name"]) and len(woods) > 3


def test_maps_by_group_load_switched_off_in_subgroups(desktop, study, tmp_path):
    first = pyogrio.read_dataframe(study, "fixes", max_features=1).track[0]
    given = {"INPUT": study, "OUTPUT": tmp_path, "STATES": 2, "REPORT": False}
    tree = desktop("running.run_and_load", "analyse", given | {"BY": "track", "COMPARE": f"track={first}"})
    groups = [layer for layer in tree if layer["group"] == "By group"]
    assert [len(layer["legend"]) for layer in groups] == [2] * 6
    assert groups[0]["name"] == f"track={first}"
    assert tree[-1]["name"].endswith(f" minus track={first}: states")
    assert any(layer["group"] == "Differences" and layer["opacity"] < 1 for layer in tree)
    assert sum(layer["visible"] for layer in tree) == 1


def test_headless_results_open_styled(desktop, study, tmp_path):
    geoengine.analyse(study, tmp_path, states=2, report=False)
    for path in tmp_path.glob("*.tif"):
        fades = path.stem in ("states", "dominant_state", "entropy")
        assert desktop("running.open_by_hand", path)["opacity"] == (0.85 if fades else 0.7)
    changes = desktop("running.open_by_hand", f"{tmp_path}/analysis.gpkg|layername=transitions")
    assert [colour for _, colour in changes["legend"]] == list(colours_of("ab"))


def test_folder_of_logger_files_becomes_one_styled_layer(desktop, study, tmp_path):
    fixes = pyogrio.read_dataframe(study, "fixes").to_crs(4326)
    for name, track in fixes.groupby("track"):
        track[["time"]].assign(lon=track.geometry.x, lat=track.geometry.y).to_csv(tmp_path / f"{name}.csv")
    (layer,) = desktop(
        "running.run_and_load", "importfolder", {"INPUT": tmp_path, "OUTPUT": "TEMPORARY_OUTPUT"}
    )
    assert layer["features"] == len(fixes)
    assert layer["legend"][0][0] == "used"
    assert layer["legend"][0][1] not in colours_of("abcde"), "it shows through the maps of states"


def test_batch_mode(desktop, study, tmp_path):
    rows = [
        {"INPUT": study, "OUTPUT": tmp_path / str(count), "STATES": count, "REPORT": count == 2}
        for count in (1, 2)
    ]
    desktop("running.run_batch", "analyse", rows)
    assert [json.loads((row["OUTPUT"] / "summary.json").read_text())["n_states"] for row in rows] == [1, 2]


@pytest.mark.parametrize(("provider", "stage"), [("memory", "Handing over"), ("ogr", "Reading")])
def test_cancelling_leaves_nothing(desktop, large_study, tmp_path, provider, stage):
    outcome = desktop("running.cancel", large_study, provider, tmp_path / "out", stage)
    assert not outcome["succeeded"]
    assert outcome["workers"] == []
    assert list(tmp_path.iterdir()) == []


def test_the_engine_stays_out_of_qgis(desktop):
    assert desktop("running.engine_libraries_loaded") == []
