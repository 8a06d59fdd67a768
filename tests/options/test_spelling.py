"""Each interface names an option in its own way, and leaves the user's own text alone."""

import pytest

import geoengine
from geoengine.options import OPERATIONS, as_key, as_keyword, as_label, respell


@pytest.mark.parametrize(
    ("text", "keyword", "key", "label"),
    [
        (
            "or give --date-order.",
            "or give `date_order`.",
            "or give `date_order`.",
            "or give “{date_order}”.",
        ),
        ("--date-order dmy if", 'date_order="dmy" if', 'date_order = "dmy" if', "“{date_order}” dmy if"),
        ("Use --no-trim.", "Use trim=False.", "Use trim = false.", "Untick “{trim}”."),
        (
            "or pass --overwrite",
            "or pass overwrite=True",
            "or pass overwrite = true",
            "or tick “{overwrite}”",
        ),
        ("--per-track needs", "`per_track` needs", "`per_track` needs", "“{per_track}” needs"),
        ("try --cell-size 1.5.", "try cell_size=1.5.", "try cell_size = 1.5.", "try “{cell_size}” 1.5."),
        ("--home=-1.5,51", "home=[-1.5, 51]", "home = [-1.5, 51]", "“{home}” -1.5,51"),
        ('--animal "a --x"', 'animal="a --x"', 'animal = "a --x"', '“{animal}” "a --x"'),
        ("TRACKS is required", "`tracks` is required", "`tracks` is required", "“{tracks}” is required"),
    ],
)
def test_an_option_in_each_interface(text, keyword, key, label):
    analyse = OPERATIONS["analyse"]
    labels = {option.name: option.label for option in analyse.options}
    spelled = [respell(text, spelling, analyse) for spelling in (as_keyword, as_key, as_label)]
    assert spelled == [keyword, key, label.format(**labels)]


@pytest.mark.parametrize(
    "text",
    [
        "Cannot read --x.csv, data/--time, --out/a, a--y or TRACKS.CSV.",
        "Column '--time' of the bird's file",
        "--timetable and --time-of-day",
        "try: geoengine analyse a.csv --landscape b.tif --out results",
    ],
)
def test_other_text_stays(text):
    assert respell(text, as_keyword, OPERATIONS["analyse"]) == text


def test_python_errors_name_keywords_and_keep_the_name_of_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [f"03/04/2021 10:00:{second:02},51.7,-1.{2000 + second}" for second in range(9)]
    (tmp_path / "--x").write_text("\n".join(["time,lat,lon", *rows, "04/04/2021 10:00:00,51.7,-1.3"]))
    (tmp_path / "--y").write_text("time,a,b\n2021-05-31 10:00:00,1,2\n2021-05-31 10:00:01,1,2\n")
    with pytest.raises(geoengine.InputError, match=r"--y .* with `x` and") as caught:
        geoengine.inspect("--y")
    assert "x" in caught.value.options
    with pytest.raises(geoengine.OptionError, match=r"^`date_order` must be one of") as caught:
        geoengine.inspect("--x", date_order="--time")
    assert str(caught.value).endswith("not '--time'.") and caught.value.options == ("date_order",)
    with pytest.raises(geoengine.InputError, match=r'--x.*date_order="dmy"'):
        geoengine.inspect("--x")
