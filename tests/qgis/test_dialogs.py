"""What the dialogs show, and what their pickers send."""

import json
import re

import numpy as np
import pandas as pd
import pyogrio
import pytest
import rasterio

import geoengine
from geoengine.options import HOMING, MEASURES, OPERATIONS, Kind
from geoengine.reading.timestamps import parse_zone

# What no list can hold: new names, dates, an address, and values that only the tracks know.
FREE_TEXT = {"STATE_NAMES", "TITLE", "SCHEDULER", "SEASON", "MAP_TIME", "FOCAL", "COMPARE"}


def test_every_dialog_is_short_and_has_no_needless_free_text(toolbox):
    durations = {o.name.upper() for one in OPERATIONS.values() for o in one.options if o.kind is Kind.SECONDS}
    for name, dialog in toolbox.items():
        assert len(dialog["labels"].keys() - set(dialog["advanced"])) <= 8, name
        typed = {parameter for parameter in dialog["labels"] if dialog["types"][parameter] == "string"}
        assert typed <= FREE_TEXT | durations or name == "importfolder", name  # a folder shows no columns
        assert len(set(dialog["labels"].values())) == len(dialog["labels"]), (
            f"two fields of {name} read alike"
        )


def test_homing_flights_come_last(toolbox):
    for name, dialog in toolbox.items():
        labels = dialog["labels"]
        homing = [parameter for parameter, label in labels.items() if label.startswith(HOMING)]
        assert homing == list(labels)[len(labels) - len(homing) :] and set(homing) <= set(
            dialog["advanced"]
        ), name
        others = [
            f"{label} {dialog['lists'].get(key, '')}" for key, label in labels.items() if key not in homing
        ]
        assert not re.search("(?i)destination|arrival|release|home_", " ".join(others)), name


def test_lists_hold_what_the_engine_knows(toolbox):
    for name, parameter in (("analyse", "OBSERVE"), ("drivers", "TARGET"), ("rasterise", "COLUMN_MEASURE")):
        assert set(MEASURES) <= set(toolbox[name]["lists"][parameter])
    zones = toolbox["analyse"]["lists"]["TIMEZONE"]
    assert {"Europe/London", "UTC-05:00"} <= set(zones) and all(map(parse_zone, zones))


def test_pickers_add_up_to_one_option(desktop, sample_copy):
    choices = {
        "OBSERVE": ["step", "turn"],
        "OBSERVE_COLUMNS": ["site"],
        "LANDSCAPE": ["woods", "roads"],
        "TRANSITION_COVARIATE": ["time_of_day"],
        "TRANSITION_COVARIATE_LAYERS": ["elevation"],
        "TRANSITION_COVARIATE_JOURNEY": ["home_distance"],
        "CLASS_FIELD_LAYER": "roads",
        "CLASS_FIELD": ["name"],
        "TARGET": "p_state2",
        "TIMEZONE": "Europe/London",
    }
    sent = desktop("picking.chosen", sample_copy / "sample.qgz", "analyse", choices)
    place = {re.search(r"woods|roads|elevation", path)[0]: at for at, path in enumerate(sent["landscape"])}
    assert len(sent["landscape"]) == 3
    assert sent["observe"] == ["step", "turn", "site"]
    elevation = {"landscape": place["elevation"], "suffix": ""}
    assert sent["transition_covariate"] == ["time_of_day", elevation, "home_distance"]
    assert sent["class_field"] == [{"landscape": place["roads"], "suffix": ":name"}]
    assert (sent["target"], sent["timezone"]) == ("p_state2", "Europe/London")


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"INTERVAL": "an hour"}, "“Interval between fixes” must be a number of seconds"),
        ({"TARGET": "speed", "TARGET_COLUMNS": "site"}, "is both speed and site"),
        ({"CLASS_FIELD_LAYER": "roads"}, "choose its “Class field”"),
    ],
)
def test_the_dialog_refuses_a_wrong_value_at_once(desktop, sample_copy, choices, message):
    assert message in desktop("picking.chosen", sample_copy / "sample.qgz", "analyse", choices)


def test_a_model_may_give_text_where_the_dialog_has_pickers(desktop, sample_copy, tmp_path):
    texts = {
        "OBSERVE": "step:gamma, turn",
        "TRANSITION_COVARIATE": "elevation",
        "CONTINUOUS": "elevation",
        "CATEGORICAL": "",
        "TIMEZONE": "+02:00",
    }
    files = {"INPUT": sample_copy / "flights.csv.gz", "LANDSCAPE": [sample_copy / "elevation.tif"]}
    more = {"STATES": 2, "REPORT": False, "INTERVAL": "10", "OUTPUT": tmp_path / "states.gpkg"}
    objections = desktop("picking.run_as_model", "states", texts | files | more, tmp_path / "one.model3")
    assert [text for text in objections if re.search("|".join(texts), text)] == []
    model = json.loads((tmp_path / "states.model.json").read_text())
    assert "elevation" in json.dumps(model["covariates"]) and "turn" in json.dumps(model)


def test_picked_layers_reach_the_engine_even_as_copies(desktop, sample_copy, tmp_path):
    given = {"INPUT": "flights", "LANDSCAPE": ["roads", "woods"], "OUTPUT": tmp_path, "REPORT": False}
    picked = {
        "CLASS_FIELD_LAYER": "roads",
        "CLASS_FIELD": "name",
        "EXCLUDE_LAYERS": [sample_copy / "elevation.tif"],
    }
    quick = {"STATES": 2, "PERMUTATIONS": 19, "MAX_TERMS": 1, "INTERVAL": "3"}
    desktop(
        "running.run_in_project",
        sample_copy / "sample.qgz",
        {"roads": "fid < 3"},
        "analyse",
        given | picked | quick,
    )
    tests = pd.read_csv(tmp_path / "overlay.csv")
    classes = tests.dropna(subset="class").query("layer != 'elevation'")
    assert set(classes.layer) == {"roads"} and set(classes["class"]) == {"simulated road 1"}
    # The other road of the two lies too near the ends of the flights to be tested.
    assert "Not tested: roads (simulated road 2)." in (tmp_path / "summary.json").read_text(encoding="utf-8")
    assert "elevation" in set(tests.layer) - set(pd.read_csv(tmp_path / "importance.csv").layer)


@pytest.mark.parametrize("batch", [False, True], ids=["dialogs", "batch dialogs"])
def test_analyse_rename_run_again_and_print(desktop, study, tmp_path, batch):
    offered, seen = desktop("walking.first_hour", study, tmp_path, batch, timeout=400)
    before, renamed = dict(seen["analyse"]), dict(seen["rename"])
    assert [name for name, _ in seen["rename"]] == [name for name, _ in seen["analyse"]]
    for layer in ("Dominant state", "Fixes", "Bouts"):
        labels, colours = zip(*renamed[layer], strict=True)
        assert [label.split("  (")[0] for label in labels[:2]] == ["resting", "foraging"]
        assert colours[:2] == (before[layer][0][1], "#008080")
    assert offered == ", ".join(label for label, _ in before["Bouts"])
    assert seen["again"] == seen["analyse"]
    assert (tmp_path / "map.pdf").read_bytes().startswith(b"%PDF")


def test_classes_take_their_labels_from_the_map(desktop, sample_copy, tmp_path):
    with rasterio.open(sample_copy / "elevation.tif") as heights:
        band, profile = heights.read(1), heights.profile | {"dtype": "uint8", "nodata": 0, "predictor": 1}
    with rasterio.open(tmp_path / "cover.tif", "w", **profile) as raster:
        raster.write(np.where(band > np.median(band), 140, 11).astype("uint8"), 1)
    files = sample_copy / "flights.csv.gz", tmp_path / "cover.tif"
    desktop("picking.covariates_of_labelled", *files, [[11, "11"], [140, "moor"]], tmp_path / "out.gpkg")
    assert set(pyogrio.read_dataframe(tmp_path / "out.gpkg", "fixes").cover_class.dropna()) == {"11", "moor"}


@pytest.mark.parametrize("name", ["analyse", "ranges", "trips", "selection", "layout"])
def test_a_dialog_opens_with_its_main_fields_in_sight(desktop, name):
    assert desktop("opening.out_of_sight", name) == []


@pytest.fixture(scope="module")
def seabirds(sample, tmp_path_factory):
    geoengine.analyse(
        sample / "seabirds.csv.gz", out := tmp_path_factory.mktemp("sea"), states=2, report=False
    )
    return out


@pytest.mark.parametrize("has_tracks", [False, True])
def test_a_dialog_starts_on_tracks_that_suit_it_or_on_none(desktop, seabirds, study, has_tracks):
    names = ["analyse", "states", "trips", "ranges"]
    offered = desktop("opening.tracks_offered", seabirds, has_tracks and study, names)
    afresh = "tracks" if has_tracks else None
    assert offered == {"analyse": afresh, "states": afresh, "trips": "fixes", "ranges": "fixes"}


@pytest.mark.parametrize("layer", ["colonies", "bouts", "transitions"])
def test_a_result_that_is_not_fixes_is_refused_as_tracks(desktop, seabirds, tmp_path, layer):
    source = f"{seabirds}/analysis.gpkg|layername={layer}"
    error, _ = desktop("running.run", "trips", source, "ogr", {}, {"OUTPUT": tmp_path / "out"})
    assert "is a result, and does not hold the animals' fixes" in error


def test_a_study_elsewhere_arrives_unfolded_in_view_and_named(desktop, study, tmp_path):
    fixes = pyogrio.read_dataframe(study, "fixes").to_crs(4326)
    pacific = fixes[["track", "time"]].assign(lon=fixes.geometry.x - 150, lat=fixes.geometry.y - 70)
    pacific.to_csv(tmp_path / "pacific.csv", index=False)
    runs = [
        ["analyse", {"INPUT": tracks, "OUTPUT": tmp_path / name, "STATES": 2}]
        for name, tracks in (("home", study), ("away", tmp_path / "pacific.csv"))
    ]
    seen = desktop("opening.run_each", runs, timeout=900)
    assert [one["report"] for one in seen] == ["Analyse tracks (home)", "Analyse tracks (away)"]
    assert [one["crs"] for one in seen] == ["EPSG:27700", "EPSG:32705"]
    assert all(one["unfolded"] for one in seen)
    assert seen[1]["in_view"] and seen[1]["share_of_view"] > 0.5
