import geopandas

import geoengine
from tests.made_up import flight, table


def test_prepared_fixes_can_still_be_mapped_by_file(tmp_path):
    (tmp_path / "raw").mkdir()
    for seed, colony in enumerate(("east", "west")):
        table(flight(seed), track=f"t{seed}").to_csv(tmp_path / "raw" / f"{colony}.csv", index=False)
    geoengine.prepare(tmp_path / "raw", tmp_path / "all.gpkg", input_crs="local")
    assert "folder" not in geopandas.read_file(tmp_path / "all.gpkg", layer="fixes")
    result = geoengine.analyse(tmp_path / "all.gpkg", tmp_path / "out", by="file", states=1, report=False)
    assert [row["group"] for row in result.summary["groups"]] == ["file=east", "file=west"]
