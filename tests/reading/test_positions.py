import numpy as np
import pandas as pd
import pytest
from pyproj import Transformer

from geoengine.errors import InputError, OptionError
from geoengine.records import Status


def in_minutes(angles, layout, letters):
    def written(angle):
        degrees, minutes = divmod(abs(angle) * 60, 60)
        return layout.format(
            d=int(degrees),
            m=minutes,
            whole=int(minutes),
            s=minutes % 1 * 60,
            h=letters[angle < 0],
            sign="-" * (angle < 0),
            a=abs(angle),
        )

    return angles.map(written)


@pytest.fixture
def projected(flight):
    east, north = Transformer.from_crs(4326, 32630, always_xy=True).transform(flight["lon"], flight["lat"])
    return flight[["time"]].assign(Easting=east.round(2), Northing=north.round(2))


@pytest.mark.parametrize(
    "names",
    [
        ("Longitude", "Latitude"),
        ("location.long", "location.lat"),
        ("decimalLongitude", "decimalLatitude"),
        ("GPS_LNG", "GPS_LAT"),
        ("Längengrad", "Breitengrad"),
        ("Lon (°E)", "Lat (°N)"),
        ("X", "Y"),
        ("coords.x1", "coords.x2"),
    ],
)
def test_names(names, flight, read, write, assert_holds):
    assert_holds(read(write(flight.rename(columns=dict(zip(("lon", "lat"), names, strict=True))))), flight)


def test_the_position_of_the_fix_is_preferred_to_others(flight, read, write, assert_holds):
    others = pd.DataFrame({"nest_lon": 1.0, "nest_lat": 50.0, "x": 3, "y": 4}, index=flight.index)
    assert_holds(read(write(others.join(flight))), flight)
    assert_holds(
        read(write(others.join(flight.rename(columns={"lon": "bird_lon", "lat": "bird_lat"})))), flight
    )


@pytest.mark.parametrize(
    "layout",
    [
        "{a:.6f}{h}",
        "{h} {a:.6f}",
        "{a:.6f}° {h}",
        "{d}°{whole}'{s:.4f}\"{h}",
        "{h}{d} {m:.5f}",
        "{sign}{d}:{whole}:{s:.4f}",
        "{d}° {m:.5f}′ {h}",
        "{d}{m:08.5f}{h}",
        "{sign}{d}{m:08.5f}",
        "{d}º {whole}' {s:.4f}'' {h}",
    ],
)
@pytest.mark.parametrize("shift", [0, 1.1])
def test_letters_and_minutes(layout, shift, flight, read, write, assert_holds):
    flight = flight.assign(lon=flight["lon"] + shift, lat=-flight["lat"])
    written = flight.assign(
        lon=in_minutes(flight["lon"], layout, "EW"), lat=in_minutes(flight["lat"], layout, "NS")
    )
    assert_holds(read(write(written)), flight, tolerance=1e-6)


def test_hemisphere_in_a_column_or_in_the_name(flight, read, write, assert_holds):
    unsigned = flight.assign(lon=-flight["lon"])
    assert_holds(read(write(unsigned.assign(**{"N/S": "N", "E/W": "W"}))), flight)
    assert_holds(read(write(unsigned.rename(columns={"lon": "Longitude (°W)"}))), flight)


def test_a_species_code_is_no_hemisphere(flight, read, write, assert_holds):
    assert_holds(read(write(flight[["time", "lon", "lat"]].assign(species="S", wind_dir="S"))), flight)


def test_degrees_and_minutes_in_columns_of_their_own(flight, read, write, assert_holds):
    columns = {}
    for axis in ("lat", "lon"):
        columns |= {f"{axis}_deg": np.trunc(flight[axis]), f"{axis}_min": flight[axis].abs() % 1 * 60}
    assert_holds(read(write(flight[["time"]].assign(**columns))), flight)


def test_points_as_text(flight, read, write, assert_holds):
    points = [f"POINT ({lon} {lat})" for lon, lat in zip(flight["lon"], flight["lat"], strict=True)]
    assert_holds(read(write(flight[["time"]].assign(geometry=points))), flight)


def test_failed_fixes(flight, read, write):
    flight.loc[[3, 4], ["lon", "lat"]] = 0
    flight.loc[5, "lat"] = np.nan
    flight.loc[6:20, ["lon", "lat"]] = 999
    flight.loc[25, "lon"] = 0
    assert np.flatnonzero(read(write(flight)).status == Status.NO_POSITION).tolist() == list(range(3, 21))


def test_local_metres_may_be_at_the_origin_and_are_not_taken_for_degrees(flight, read, write):
    path = write(flight[["time"]].assign(x=np.arange(30) * 0.4, y=0.0))
    with pytest.raises(InputError, match="--input-crs local"):
        read(path)
    records = read(path, input_crs="local")
    assert records.crs is None
    assert not records.status.any()


def test_projected_positions_need_their_crs(projected, read, write):
    with pytest.raises(InputError, match=r"does not name its coordinate system.*--input-crs"):
        read(write(projected))
    assert read(write(projected), input_crs="EPSG:32630").crs.to_epsg() == 32630
    with pytest.raises(OptionError, match="not a known coordinate system"):
        read(write(projected), input_crs="UTM")


@pytest.mark.parametrize(("thousands", "mark"), [(",", "."), (".", ","), (" ", ","), ("'", ".")])
def test_thousands_separators(thousands, mark, projected, read, write):
    def written(number):
        return f"{number:,.2f}".translate({ord(","): thousands, ord("."): mark})

    frame = projected.assign(
        Easting=projected["Easting"].map(written), Northing=projected["Northing"].map(written)
    )
    np.testing.assert_allclose(read(write(frame), input_crs="EPSG:32630").x, projected["Easting"])


def test_commas_that_could_be_either_are_refused(flight, read, write):
    with pytest.raises(InputError, match="decimals or thousands"):
        read(write(flight[["time"]].assign(x="440,984", y="217,911")), input_crs="EPSG:27700")


def test_swapped_axes_are_refused_where_that_can_be_told(flight, projected, read, write):
    swapped = write(flight.assign(lon=flight["lat"], lat=flight["lon"] - 110))
    with pytest.raises(InputError, match=r'swapped.*--x "lat" --y "lon"'):
        read(swapped)
    assert read(swapped, x="lat", y="lon").x[0] < -110
    with pytest.raises(InputError, match="swapped"):
        read(write(flight.assign(lon="51.8N", lat="1.4W")))
    with pytest.raises(InputError, match="swapped"):
        read(write(projected), input_crs="EPSG:32630", x="Northing", y="Easting")


def test_a_crs_that_cannot_be_right_is_refused(flight, projected, read, write):
    with pytest.raises(InputError, match="hold degrees"):
        read(write(flight), input_crs="EPSG:27700")
    with pytest.raises(InputError, match="too small"):
        read(write(flight.rename(columns={"lon": "x", "lat": "y"})), input_crs="EPSG:32630")
    with pytest.raises(InputError, match="several UTM zones"):
        read(write(projected.assign(zone=["30U", "31U"] * 15)), input_crs="EPSG:32630")


def test_without_a_header_the_axes_must_be_told_or_tell_themselves(flight, read, write, assert_holds):
    def headerless(frame):
        return write(frame[["time", "lat", "lon"]].to_csv(index=False, header=False))

    with pytest.raises(InputError, match="--y 2 --x 3"):
        read(headerless(flight))
    assert_holds(read(headerless(flight), x="3", y="2"), flight)
    far_west = flight.assign(lon=(flight["lon"] - 110).round(6))
    assert_holds(read(headerless(far_west)), far_west)


def test_altitude_in_feet_becomes_metres(flight, read, write):
    for frame in (
        flight.rename(columns={"alt": "Altitude (ft)"}),
        flight.assign(alt=flight["alt"].astype(str) + " ft"),
    ):
        np.testing.assert_allclose(read(write(frame)).altitude, flight["alt"] * 0.3048)


@pytest.mark.parametrize("written", ["1.4-", "(1.4)"])
def test_a_sign_in_an_odd_place_is_not_dropped(written, flight, read, write):
    with pytest.raises(InputError, match="cannot be read as a coordinate"):
        read(write(flight.assign(lon=written)))


def test_the_missing_axis_is_named(flight, read, write):
    with pytest.raises(InputError, match="no latitude column to go with 'lon'"):
        read(write(flight.drop(columns="lat")))


def test_a_projected_amt_track_is_in_metres_until_its_crs_is_given(flight, read, write):
    path = write(flight.assign(x_=4e5 + 1e4 * flight.lon, y_=1e5 * flight.lat).drop(columns=["lon", "lat"]))
    assert read(path).crs is None
    assert "--input-crs" in read(path).warnings[0]
    assert read(path, input_crs="EPSG:32630").crs.to_epsg() == 32630
