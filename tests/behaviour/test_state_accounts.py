import geoengine
from tests.operations.test_state_models import WALKING, walkers


def test_a_saved_model_that_does_not_suit_the_tracks_is_pointed_out(tmp_path):
    geoengine.states(walkers(), tmp_path / "fitted.gpkg", states=2, **WALKING)
    others, model = walkers(first_seed=50), tmp_path / "fitted.model.json"
    assert "not suit" not in str(geoengine.states(others, tmp_path / "alike.gpkg", model=model, **WALKING))
    faster = others.assign(x=20 * others.x, y=20 * others.y)
    assert "not suit" in str(geoengine.states(faster, tmp_path / "unlike.gpkg", model=model, **WALKING))


def test_the_goats_count_as_one_herd(real_data, tmp_path):
    result = geoengine.states(real_data / "goats", tmp_path / "goats.gpkg", states=2, report=False)
    assert "moved as one herd" in result.summary["intervals"]
