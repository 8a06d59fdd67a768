"""Land-cover classes are shown by name, wherever the names come from."""

import json

import numpy as np
import pandas as pd
import pyogrio
import pytest
import rasterio

import geoengine

NAMES = {11: "open water", 41: "forêt", 140: "grass, dry"}
_ROWS = "".join(
    f'<Row index="{k}"><F>{value}</F><F>7</F><F>{name}</F></Row>'
    for k, (value, name) in enumerate(NAMES.items())
)
_FIELDS = "".join(
    f'<FieldDefn index="{k}"><Name>{name}</Name><Type>{kind}</Type><Usage>0</Usage></FieldDefn>'
    for k, (name, kind) in enumerate([("Value", 0), ("Count", 0), ("NLCD_Land", 2)])
)
_PAM = '<PAMDataset><PAMRasterBand band="1">{}</PAMRasterBand></PAMDataset>'
_CATEGORIES = "".join(f"<Category>{NAMES.get(value, '')}</Category>" for value in range(141))
_ENTRIES = "".join(
    f'<paletteEntry value="{value}" color="#123456" label="{name}"/>' for value, name in NAMES.items()
)
BESIDE = {
    "attribute table": (
        "cover.tif.aux.xml",
        _PAM.format(f"<GDALRasterAttributeTable>{_FIELDS}{_ROWS}</GDALRasterAttributeTable>"),
    ),
    "categories": ("cover.tif.aux.xml", _PAM.format(f"<CategoryNames>{_CATEGORIES}</CategoryNames>")),
    "style": (
        "cover.qml",
        f'<qgis><pipe><rasterrenderer band="1"><colorPalette>{_ENTRIES}</colorPalette></rasterrenderer></pipe></qgis>',
    ),
}


@pytest.fixture
def cover(sample, tmp_path):
    """Three classes of the sample's heights."""
    with rasterio.open(sample / "elevation.tif") as heights:
        band, profile = heights.read(1), heights.profile | {"dtype": "uint8", "nodata": 0, "predictor": 1}
    with rasterio.open(tmp_path / "cover.tif", "w", **profile) as raster:
        raster.write(np.array(list(NAMES), "uint8")[np.digitize(band, np.quantile(band, [0.33, 0.66]))], 1)
    return tmp_path / "cover.tif"


@pytest.fixture(scope="module")
def tracks(sample):
    return geoengine.read_tracks(pd.read_csv(sample / "flights.csv.gz").query("bird < 'bird05'"))


def names_found(tracks, cover, **options):
    out = cover.with_name("covariates.gpkg")
    geoengine.covariates(tracks, out, landscape=cover, **options)
    fixes = pyogrio.read_dataframe(out, "fixes", read_geometry=False).dropna(subset="cover")
    return dict(zip(fixes.cover, fixes.get("cover_class", ()), strict=False))


@pytest.mark.parametrize("source", [*BESIDE, "dbase"])
def test_names_come_with_the_raster(tracks, cover, source):
    if source == "dbase":
        table = pd.DataFrame({"VALUE": list(NAMES), "COUNT": 7.0, "CLASS_NAME": list(NAMES.values())})
        pyogrio.write_dataframe(table, cover.with_name("cover.tif.vat.dbf"), driver="ESRI Shapefile")
    else:
        cover.with_name(BESIDE[source][0]).write_text(BESIDE[source][1], encoding="utf-8")
    assert names_found(tracks, cover) == NAMES


@pytest.mark.parametrize(
    "text",
    [
        'value,name\n11,open water\n41,forêt\n140,"grass, dry"\n',
        '11,open water\n41,forêt\n140,"grass, dry"\n',
        "Legend\n\nLABEL;Colour;Grid code\nopen water;#0000ff;11\n\nforêt;#00ff00;41\ngrass, dry;#ffff00;140",
        "layer\tid\tdescription\ncover\t11\topen water\ncover\t41.0\tforêt\ncover\t140\tgrass, dry\n",
    ],
    ids=["plain", "no header", "spreadsheet", "by layer"],
)
def test_a_table_outranks_the_style(tracks, cover, text):
    cover.with_suffix(".qml").write_text(BESIDE["style"][1].replace("open water", "lake"), encoding="utf-8")
    (table := cover.with_name("legend.csv")).write_text(text, encoding="utf-8")
    assert names_found(tracks, cover, class_names=table) == NAMES


def test_classes_without_a_name_of_their_own_keep_their_value(tracks, cover):
    cover.with_suffix(".qml").write_text("<qgis", encoding="utf-8")
    assert names_found(tracks, cover) == {}
    found = names_found(tracks, cover, class_names={"cover": {11: "wet", 41: "wet"}})
    assert found == {11: "wet 11", 41: "wet 41", 140: "140"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("value,count\n11,5\n", "needs the columns value and name"),
        ("value,name\n11,a\n11,b\n", "gives the class 11 two names"),
        ("layer,value,name\nsoil,11,a\n", "soil is not a raster's name"),
    ],
)
def test_a_wrong_table_is_refused(tracks, cover, text, message):
    (table := cover.with_name("legend.csv")).write_text(text)
    with pytest.raises(geoengine.GeoengineError, match=message):
        names_found(tracks, cover, class_names=table)


def test_results_show_names_and_models_keep_to_values(tracks, cover, tmp_path):
    options = {"landscape": cover, "states": 2, "permutations": 19, "report": False}
    geoengine.analyse(
        tracks, out := tmp_path / "out", transition_covariate="cover", class_names={"cover": NAMES}, **options
    )
    assert set(pd.read_csv(out / "overlay.csv")["class"]) == set(NAMES.values())
    assert set(pd.read_csv(out / "long_run_states.csv").value) == set(NAMES.values())
    assert "cover = forêt" in (out / "parameters.csv").read_text(encoding="utf-8")
    assert json.loads((out / "model.json").read_bytes())["covariates"][0]["levels"] == ["11", "41", "140"]
    plain, named = (
        geoengine.fit_behaviour(
            tracks, model=out / "model.json", landscape=cover, class_names=names
        ).probabilities
        for names in ({}, {"cover": {11: "other"}})
    )
    np.testing.assert_array_equal(plain, named)


def test_a_driver_s_curve_has_the_names(tracks, cover):
    fixes = tracks.to_geodataframe()[["track", "animal", "time", "geometry"]]
    with rasterio.open(cover) as raster:
        values = np.ravel(list(raster.sample(fixes.to_crs(raster.crs).get_coordinates().to_numpy())))
    fixes["odba"] = (values == 41) + np.random.default_rng(0).normal(0, 0.3, len(fixes))
    fit = geoengine.find_drivers(fixes, landscape=cover, target="odba", class_names={"cover": NAMES})
    curve = fit.curves.query("covariate == 'cover'").set_index("level").response
    assert set(curve.index) == set(NAMES.values()) and curve.idxmax() == "forêt"
