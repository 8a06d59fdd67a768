import numpy as np
import pandas as pd
import pytest

from geoengine.options import ReadingOptions
from geoengine.reading import read_records


@pytest.fixture
def read():
    def read(*inputs, **options):
        tracks = tuple(
            one if hasattr(one, "__len__") and not isinstance(one, str) else str(one) for one in inputs
        )
        return read_records(ReadingOptions(tracks=tracks, **options))

    return read


@pytest.fixture
def write(tmp_path):
    def write(content, name="fixes.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, pd.DataFrame):
            content = content.to_csv(index=False, lineterminator="\n")
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def flights():
    """Two birds, 30 fixes each at 1 Hz, flying at the same time some kilometres apart."""
    rng = np.random.default_rng(0)
    return pd.concat(
        [
            pd.DataFrame(
                {
                    "bird": bird,
                    "time": pd.date_range("2021-05-14 12:59:45", periods=30, freq="s"),
                    "lon": (lon + np.cumsum(rng.normal(2e-4, 5e-5, 30))).round(6),
                    "lat": (51.8 + np.cumsum(rng.normal(1e-4, 5e-5, 30))).round(6),
                    "alt": rng.uniform(900, 1200, 30).round(1),
                }
            )
            for bird, lon in (("007", -1.4), ("Zoë", -1.3))
        ],
        ignore_index=True,
    )


@pytest.fixture
def flight(flights):
    """One of those birds, with nothing to name it."""
    return flights[:30].drop(columns="bird")


@pytest.fixture
def seconds():
    def seconds(times):
        return np.array(times, dtype="M8[ms]").astype(float) / 1000

    return seconds


@pytest.fixture
def assert_holds(seconds):
    def assert_holds(records, expected, tolerance=1e-9):
        np.testing.assert_allclose(records.x, expected["lon"], rtol=0, atol=tolerance)
        np.testing.assert_allclose(records.y, expected["lat"], rtol=0, atol=tolerance)
        np.testing.assert_allclose(records.time, seconds(expected["time"]), rtol=0, atol=1e-4)
        assert not records.status.any()
        if "bird" in expected:
            assert [records.identities.track_names[at] for at in records.track] == expected["bird"].tolist()

    return assert_holds
