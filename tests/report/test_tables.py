import csv

from geoengine.store.tables import write_table


def test_text_stays_text_and_numbers_stay_numbers(tmp_path):
    rows = [{"=name": '@SUM(1),"x"', "value": -1.5}, {"=name": " +1", "value": float("nan")}, {"=name": "é"}]
    write_table(tmp_path / "table.csv", ["=name", "value"], rows)
    with (tmp_path / "table.csv").open(encoding="utf-8", newline="") as file:
        written = list(csv.reader(file))
    assert written == [["'=name", "value"], ['\'@SUM(1),"x"', "-1.5"], ["' +1", ""], ["é", ""]]
