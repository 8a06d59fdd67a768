import numpy as np
import pandas as pd
import pytest

import geoengine
from tests.foragers import colony, den_user, resident, table


@pytest.mark.parametrize(
    ("step", "silent"), [(30, False), (600, False), (600, True), (3600, False), (7200, False)]
)
def test_dens_are_found_at_any_fix_rate(step, silent):
    fixes = den_user("a", 1, days=10, step=step, silent=silent)
    fit = geoengine.fit_behaviour(fixes, states=2)
    sites, inside = fit.rest_sites, fixes[fixes.truth > 0]
    stays = inside.groupby((fixes.truth.diff() != 0).cumsum()).agg(
        den=("truth", "first"), start=("time", "min"), end=("time", "max")
    )
    stopped = (stays.end - stays.start).sum().total_seconds()
    stays = stays[stays.den.duplicated(keep=False)]  # a den of one sleep is only a stop
    assert len(sites) == stays.den.nunique() and sites.hours.is_monotonic_decreasing
    for den, own in stays.groupby("den"):
        place = inside[inside.truth == den][["lon", "lat"]].mean()
        site = sites.loc[np.hypot(sites.lon - place.lon, sites.lat - place.lat).idxmin()]
        assert (site.lon, site.lat) == pytest.approx(place.tolist(), abs=2e-4)
        assert site.visits == len(own)
        assert site.hours == pytest.approx((own.end - own.start).sum().total_seconds() / 3600, rel=0.03)
        assert abs(site.first_use - own.start.min()) <= pd.Timedelta("20min")
        assert abs(site.last_use - own.end.max()) <= pd.Timedelta("20min")
    assert fit.to_geodataframe("stops").duration_s.sum() == pytest.approx(stopped, rel=0.03)


@pytest.mark.parametrize(("hours", "sites"), [(8, 0), (30, 1)])
def test_a_place_that_is_used_once_is_a_site_only_after_a_day(hours, sites):
    rng = np.random.default_rng(0)
    steps = rng.normal(300, 60, (400, 2))
    steps[100 : 100 + 2 * hours] = 0
    xy = steps.cumsum(axis=0) + rng.normal(0, 5, steps.shape)
    fit = geoengine.fit_behaviour(table("a", 1800 * np.arange(400), xy), states=2)
    assert len(fit.to_geodataframe("stops")) == 1 and len(fit.rest_sites) == sites


def test_neither_wandering_nor_a_colony_is_a_rest_site():
    assert geoengine.fit_behaviour(resident("a", 0, fixes=300), states=2).rest_sites.empty
    assert geoengine.fit_behaviour(colony(2), states=2).to_geodataframe("rest_sites").empty


def test_an_animal_in_several_partitions_has_each_site_once(tmp_path):
    fixes = den_user("a", 1, days=24)
    fixes.assign(track=np.arange(len(fixes)) // (6 * 144)).to_csv(tmp_path / "fixes.csv", index=False)
    for name, size in (("whole", None), ("parts", 1000)):
        geoengine.analyse(
            tmp_path / "fixes.csv", tmp_path / name, states=2, partition_size=size, report=False
        )
    whole, parts = (pd.read_csv(tmp_path / name / "rest_sites.csv") for name in ("whole", "parts"))
    assert len(whole) == 4 and whole.visits.sum() == 24
    pd.testing.assert_frame_equal(whole, parts)
