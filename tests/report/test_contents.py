import csv
import json
import os
import re
import shutil
from html import unescape
from xml.etree import ElementTree

import geopandas
import matplotlib
import numpy as np
import pandas as pd
import pytest
import shapely
from PIL import Image

import geoengine
from geoengine import Cancelled
from geoengine.maps.dominant import Dominant
from geoengine.maps.grid import Grid
from geoengine.plot.bearings import Bearings
from geoengine.plot.drawing import as_image, house_style
from geoengine.plot.maps import Backdrop, dominant_map, within_view
from geoengine.store.styles import colours_of
from tests.made_up import flight, table

SCRIPT, FORMULA, ESCAPE = "<script>alert(1)</script>", "=1+1", "../x"
OFFLINE = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]


@pytest.fixture(scope="module")
def study(sample, tmp_path_factory):
    """The sample's whole report, with awkward names for tracks, states and layers."""
    folder = tmp_path_factory.mktemp("study")
    flights = pd.read_csv(sample / "flights.csv.gz")
    names = dict(zip(flights.track.unique(), (SCRIPT, FORMULA, ESCAPE, r"$\frac$ 鳩\x07"), strict=False))
    flights.replace({"track": names}).to_csv(folder / "flights.csv", index=False)
    # A GeoJSON file's layer may have any name.
    for layer, name in (("roads", SCRIPT), ("woods", FORMULA), ("ponds", ESCAPE)):
        features = json.loads(
            geopandas.read_file(sample / "landscape.gpkg", layer=layer).to_json(to_wgs84=True)
        )
        (folder / f"{layer}.geojson").write_text(json.dumps(features | {"name": name}))
    layers = [*(folder / f"{name}.geojson" for name in ("roads", "woods", "ponds")), sample / "elevation.tif"]
    inputs, out = set(folder.iterdir()), folder / "results" / "out"
    geoengine.analyse(
        folder / "flights.csv", out, landscape=layers, state_names=["_direct", "<b>$^$", "@circling"]
    )
    assert set(folder.iterdir()) - inputs == {out.parent} and list(out.parent.iterdir()) == [out]
    return out


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=OFFLINE)


def text_of(path):
    return unescape(re.sub(r"<style.*?</style>|<[^>]*>", " ", path.read_text(encoding="utf-8"), flags=re.S))


def headings(path):
    return re.findall("<h2>(.*?)</h2>", path.read_text(encoding="utf-8"))


def test_the_page_leads_with_what_was_found(study):
    page, summary = study / "report.html", json.loads((study / "summary.json").read_bytes())
    assert headings(page)[:5] == ["Findings", "Maps", "Use by state", "Landscape", "Drivers"]
    assert headings(page)[-3:] == ["Diagnostics", "Cleaning", "Methods"]
    findings = text_of(page).split("Each cell of")[0]
    circling = next(t for t in summary["overlay"]["tests"] if (t["layer"], t.get("state")) == (FORMULA, 3))
    assert "A model of 3 states" in findings
    assert (
        f"Inside {FORMULA}, animals spend more time in @circling (+{100 * circling['effect']:.1f} "
        in findings
    )
    assert f"Nothing stands out from chance for {ESCAPE}" in findings
    for fact in (
        "windows of 30 fixes",
        "999 random",
        "Westfall PH",
        "Roberts S,",
        "Pérez-Barbería FJ",
        "43,503",
    ):
        assert fact in text_of(page)
    assert page.stat().st_size < 3e6
    assert str(study.parents[1]) not in page.read_text(encoding="utf-8")


def test_every_figure_is_saved_twice_and_names_stay_text(study):
    pictures = sorted((study / "figures").glob("*.png"))
    assert len(pictures) == (study / "report.html").read_text(encoding="utf-8").count("<figure")
    for picture in pictures:
        assert np.asarray(Image.open(picture)).std() > 10
        assert not any("script" in tag.tag for tag in ElementTree.parse(picture.with_suffix(".svg")).iter())
    cells = set()
    for path in study.rglob("*.csv"):
        with path.open(encoding="utf-8", newline="") as file:
            cells |= {cell for row in csv.reader(file) for cell in row}
    assert {f"'{FORMULA}", "'@circling", SCRIPT, ESCAPE} <= cells
    assert not [cell for cell in cells if cell.startswith(("=", "@", "+"))]
    tracks, layer = (
        pd.read_csv(study / "tables/tracks.csv"),
        geopandas.read_file(study / "analysis.gpkg", layer="tracks"),
    )
    np.testing.assert_allclose(tracks.share_state2, layer.share_state2, atol=1e-6)


@pytest.mark.parametrize(("width", "media"), [(360, "screen"), (1280, "screen"), (680, "print")])
def test_in_a_browser(study, browser, width, media):
    page, events, address = (
        browser.new_page(viewport={"width": width, "height": 800}),
        [],
        (study / "report.html").as_uri(),
    )
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda happening: events.append(happening))
    page.on(
        "request", lambda request: request.url.startswith(("data:", address)) or events.append(request.url)
    )
    page.emulate_media(media=media)
    page.goto(address)
    page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")
    assert events == []
    assert page.locator("script").count() == 0 and SCRIPT in page.inner_text("body")
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0 && image.alt)")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    sizes = "[...document.querySelectorAll('p, li, td, figcaption')].map(e => parseFloat(getComputedStyle(e).fontSize))"
    assert min(page.evaluate(sizes)) >= (13 if media == "screen" else 10)
    if media == "print":
        assert 5 < len(re.findall(rb"/Type\s*/Page\b", page.pdf(format="A4"))) < 30
    page.close()


def test_a_map_fades_its_thin_cells_and_owns_up_to_having_no_skill():
    dominant = Dominant(np.uint8([[1, 1]]), np.uint8([[255, 51]]), "no skill")
    with house_style():
        backdrop = Backdrop.of([], (0, 0, 200, 100), Bearings.on(None))
        figure = dominant_map(backdrop, Grid(0, 100, 100, 1, 2), dominant, "a")
    solid, faint = figure.axes[0].images[0].get_array()[0, :, 3]
    assert faint == pytest.approx(0.2 * solid, abs=1)
    assert [text.get_text()[:8] for text in figure.texts] == ["No skill"]


def test_a_map_puts_each_state_where_it_is():
    state = np.uint8([[1, 2], [2, 0]]).repeat(2, axis=0).repeat(2, axis=1)
    with house_style():
        figure = dominant_map(
            Backdrop.of([], (0, 0, 400, 400), Bearings.on(None)),
            Grid(0, 400, 100, 4, 4),
            Dominant(state, np.uint8(255) * (state > 0), ""),
            "ab",
        )
        image = as_image(figure)

    def seen(x, y):
        across, up = figure.axes[0].transData.transform((x, y))
        return np.array(image.getpixel((across, image.height - up)))

    for place, colour in (
        ((100, 300), colours_of("ab")[0]),
        ((300, 300), colours_of("ab")[1]),
        ((300, 100), "#ffffff"),
    ):
        np.testing.assert_allclose(
            seen(*place), 25.5 + 0.9 * np.array(list(bytes.fromhex(colour[1:]))), atol=2
        )


def test_a_fine_grid_is_merged_without_losing_thin_routes():
    band = np.full((3000, 3000), np.nan, dtype=np.float32)
    band[1001], band[1002, 1000] = 2, 6
    grid, (merged,) = within_view(Grid(0, 3000, 1, 3000, 3000), [band], (1000, 0, 2999.5, 1999.5))
    assert grid == Grid(1000, 2000, 2, 1000, 1000)
    assert (merged[0] == 2).all() and merged[1, 0] == 6 and np.isfinite(merged).sum() == 1001


def test_local_metres_with_odd_layers(sample, tmp_path):
    flights = pd.read_csv(sample / "flights.csv.gz")
    flights = flights.assign(x=flights.pop("lon") * 69e3, y=flights.pop("lat") * 111e3)
    flights.to_csv(tmp_path / "local.csv", index=False)
    middle = shapely.Point(flights.x.median(), flights.y.median())
    bow_tie = shapely.Polygon(middle.coords[0] + 900 * np.array([(0, 0), (1, 1), (1, 0), (0, 1)]))
    layers = {
        "mixed": [middle, bow_tie, middle.buffer(3000).exterior, None],
        "multi": [middle.buffer(2000), shapely.MultiPolygon([bow_tie.envelope])],
        "distant": [shapely.Point(0, 0)],
    }
    for name, geometries in layers.items():
        geopandas.GeoSeries(geometries, crs='LOCAL_CS["local"]').to_file(tmp_path / "layers.gpkg", layer=name)
    geoengine.states(tmp_path / "local.csv", tmp_path / "states.gpkg", input_crs="local", report=False)
    geoengine.overlay(tmp_path / "states.gpkg", tmp_path, landscape=tmp_path / "layers.gpkg", permutations=19)
    assert "distant" in text_of(tmp_path / "report.html").split("Not tested:")[1][:60]
    assert "↑ N" not in (tmp_path / "figures/map_states.svg").read_text(encoding="utf-8")
    assert (geopandas.read_file(tmp_path / "overlay.gpkg", layer="features_multi").seconds > 0).all()


def test_the_findings_name_an_animal_that_was_often_lost_from_view(sample, tmp_path):
    collars = pd.read_csv(sample / "collars.csv.gz")
    day = pd.to_datetime(collars.time).dt.day
    geoengine.analyse(collars[(collars.animal != "collar2") | (day % 2 == 0)], tmp_path / "out", states=2)
    page = text_of(tmp_path / "out/report.html")
    assert re.search(r"unobserved, in gaps between fixes, for collar2 \([345]\d%\)\.", page)


def test_one_track_and_no_report_clears_the_last(sample, tmp_path):
    flights = pd.read_csv(sample / "flights.csv.gz")
    flights[flights.track == flights.track[0]].to_csv(tmp_path / "one.csv", index=False)
    out, settings = tmp_path / "out", {"font.size": 31.0, "text.usetex": True}
    with matplotlib.rc_context(settings):
        geoengine.analyse(tmp_path / "one.csv", out, states=1)
        assert {name: matplotlib.rcParams[name] for name in settings} == settings
    assert "1 track of 1 animal" in text_of(out / "report.html")
    assert "Westfall" not in text_of(out / "report.html")
    (out / "figures/mine.png").touch()
    geoengine.analyse(tmp_path / "one.csv", out, report=False)
    assert not (out / "report.html").exists() and not (out / "tables").exists()
    assert [path.name for path in (out / "figures").iterdir()] == ["mine.png"]


def test_rest_groups_and_distant_sites(tmp_path):
    moved = [flight(seed, 600, 3) + np.array([0, 200_000 * (seed % 2)]) for seed in range(4)]
    perched = [np.vstack([xy, np.repeat(xy[-1:], 300, axis=0)]) for xy in moved]
    rows = [table(xy, track=f"t{k}", colony="ab"[k % 2]) for k, xy in enumerate(perched)]
    geoengine.analyse(pd.concat(rows), tmp_path, input_crs="local", states=2, by="colony")
    assert re.search(r"rest\W*3[34]%", text_of(tmp_path / "report.html"))
    assert re.findall(r"The site in the (\w+),", text_of(tmp_path / "report.html"))[-1] == "bottom"
    assert {"map_site1", "map_site2", "map_group2"} <= {path.stem for path in tmp_path.glob("figures/*")}
    fixes = geopandas.read_file(tmp_path / "analysis.gpkg", layer="fixes")
    np.testing.assert_allclose(
        pd.read_csv(tmp_path / "tables/groups.csv").share_state2,
        fixes.groupby("colony").p_state2.sum() / (2 * 899),
        atol=0.005,
    )


def test_the_steps_of_a_herd_are_reported_for_what_they_are(tmp_path):
    random, route = np.random.default_rng(0), flight(0, 900, 3) / 20
    paths = [np.vstack([route, np.repeat(route[-1:], 100, axis=0)]) for _ in range(13)]
    herd = pd.concat(
        table(xy + random.normal(0, 0.02, xy.shape), track=f"t{k}") for k, xy in enumerate(paths)
    )
    herd["time"] = pd.to_datetime(herd.time + 1.7e9, unit="s")
    wells = geopandas.GeoSeries(shapely.points(route[::90]), crs='LOCAL_CS["local"]')
    wells.to_file(tmp_path / "wells.gpkg")
    options = {"observe": "step,turn", "state_names": "still,walking", "transition_covariate": "wells"}
    options |= {"landscape": tmp_path / "wells.gpkg", "permutations": 19, "max_terms": 2, "by": "track"}
    geoengine.analyse(herd, tmp_path / "out", input_crs="local", trim=False, **options)
    page = text_of(tmp_path / "out/report.html")
    findings, methods = page.split("Each cell of")[0], page.split("copied into a paper")[1]
    for fact in ("the probability of walking", "wells_distance (p "):
        assert fact in findings
    assert "corridor" not in findings
    assert "count as one sample: t0, t1, t10," in findings
    assert "13 animals moved together, and counted as 1 sample" in methods
    for support, count in ((None, 0), (3, 1)):
        again = geoengine.overlay(tmp_path / "out", tmp_path / "again", corridor_tracks=support, report=False)
        corridors = again.summary["overlay"]["corridors"]
        assert (corridors["fewest_tracks"], min(corridors["count"], 1)) == (support or 14, count)
    for fact in (
        "von Mises",
        "moved as one herd",
        "switching were: wells_distance",
        "probability of walking",
    ):
        assert fact in methods
    assert "Used, at rest" in page and "too many groups to draw" in page
    assert ">inside" not in (tmp_path / "out/figures/states_by_distance.svg").read_text(encoding="utf-8")


def test_the_most_states_that_are_tried_are_not_called_supported(sample, tmp_path):
    flights = pd.read_csv(sample / "flights.csv.gz").query("bird <= 'bird03'")
    assert geoengine.states(flights, tmp_path / "s.gpkg", observe="step,turn").summary["n_states"] == 4
    assert "The most states that were tried, 4," in text_of(tmp_path / "s.report.html")


def test_states_writes_a_page_beside_its_file(sample, tmp_path):
    tracks, out, page = sample / "flights.csv.gz", tmp_path / "birds.gpkg", tmp_path / "birds.report.html"
    assert page in geoengine.states(tracks, out, observe="step,turn", states=2).files
    assert "step (gamma)" in text_of(page) and "ntropy" not in text_of(page)
    assert not any(path.is_dir() for path in tmp_path.iterdir())

    def cancel(stage, done):
        if stage == "Writing the report" and done > 0:
            raise Cancelled

    with pytest.raises(Cancelled):
        geoengine.states(tracks, out, progress=cancel)
    assert "step (gamma)" in text_of(page)
    geoengine.states(tracks, out, report=False)
    assert not page.exists()


def test_drivers_and_overlay_have_pages_of_their_own(study, sample, tmp_path):
    woods = f"{sample}/landscape.gpkg:woods"
    geoengine.drivers(sample / "flights.csv.gz", tmp_path / "d", landscape=woods)
    assert headings(tmp_path / "d/report.html") == ["Findings", "Drivers", "Cleaning", "Methods"]
    assert {"driver_curves.svg", "map_prediction.png"} <= {
        path.name for path in (tmp_path / "d/figures").iterdir()
    }
    geoengine.overlay(study, tmp_path / "o", landscape=woods, permutations=99)
    assert "Inside woods" in text_of(tmp_path / "o/report.html")
    assert f"Inside {FORMULA}" not in text_of(tmp_path / "o/report.html")
    geoengine.overlay(study / "entropy.tif", tmp_path / "z", landscape=woods)
    assert headings(tmp_path / "z/report.html") == ["Findings", "Polygons"]
