"""Smooths, random intercepts, interactions and known states, as users ask for them."""

import json

import numpy as np
import pandas as pd
import pytest

import geoengine
from geoengine import InputError, OptionError
from geoengine.measures.movement import walk
from tests.hmm.known import walking_model

LOCAL = {"input_crs": "local"}


def two_peaks(hour):
    return 1.5 * np.cos(2 * np.pi * hour / 12)


def herd(seed, animals, length=720):
    """Hourly walkers, active twice a day. Cover slows the females and hastens the males."""
    rng, frames = np.random.default_rng(seed), []
    for animal in range(animals):
        cover, is_male = rng.normal(size=length), animal % 2
        push = two_peaks(np.arange(length)) + 0.6 * cover * (2 * is_male - 1) + 0.5 * rng.normal()
        values, states = walking_model([1.0]).simulate(length, push, seed=rng)
        x, y = walk(*values.T)[:length].T + 1e5 * animal
        time = pd.date_range("2024-01-01", periods=length, freq="h", tz="UTC")
        columns = {"x": x, "y": y, "time": time, "cover": cover, "sex": "FM"[is_male]}
        frames.append(
            pd.DataFrame(columns).assign(animal=f"{seed}-{animal}", truth=np.array(["rest", "go"])[states])
        )
    return pd.concat(frames, ignore_index=True)


@pytest.fixture(scope="module")
def study():
    return herd(0, 14)


@pytest.fixture(scope="module")
def fit(study):
    gappy = study.sample(frac=0.9, random_state=0).sort_index()
    return geoengine.fit_behaviour(
        gappy, states=2, transition_covariate=["time_of_day", "cover"], interaction="sex", **LOCAL
    )


def curve(fit, name):
    return next(each for each in fit.long_run_curves if each["covariate"] == name)


def test_by_default_the_day_is_smooth_and_animals_differ(fit):
    day = curve(fit, "time_of_day")
    assert day["p_value"] < 0.01 and day["interaction"]["p_value"] > 0.05
    travelling = np.array(day["estimate"][1])
    assert travelling[[2, 14]].min() > 0.65 and travelling[[8, 20]].max() < 0.25
    assert fit.parameters.query("parameter == 'animal_sd'").estimate.between(0.25, 0.8).all()
    assert len(fit.animal_shares["animals"]) == 14


def test_an_effect_may_differ_by_class(fit):
    assert curve(fit, "cover")["interaction"]["p_value"] < 0.01
    females, males = (np.array(curve(fit, f"cover (sex = {sex})")["estimate"][1]) for sex in "FM")
    assert females[-1] < females[0] - 0.3 and males[-1] > males[0] + 0.3


def test_random_intercepts_depend_on_the_animals_and_not_on_naming_the_variables(study):
    asked = {"states": 2, "observe": "step,turn", "transition_covariate": "cover", **LOCAL}
    assert len(geoengine.fit_behaviour(study, **asked).model.owners) == 14
    assert geoengine.fit_behaviour(study, random_effects="none", **asked).model.n_parameters == 13
    few = study[study.animal < "0-10"]
    asked |= {"transition_covariate": "time_of_day", "effect_shape": "linear", "observe": "auto"}
    assert geoengine.fit_behaviour(few, **asked).model.n_parameters == 15


def test_a_class_of_two_fixes_gets_no_share(study):
    few = study[study.animal < "0-10"]
    ground = np.where(few.index % 700 == 350, "bog", np.where(few.cover > 0, "wood", "field"))
    found = geoengine.fit_behaviour(
        few.assign(ground=ground), states=2, transition_covariate="ground", **LOCAL
    )
    assert curve(found, "ground")["values"] == ["field", "wood"]
    assert "too few fixes of bog" in " ".join(found.warnings)


def test_a_saved_model_applies_to_new_animals_and_simulates(fit, tmp_path):
    others, file = herd(1, 2), fit.save(tmp_path / "model.json")
    applied = geoengine.fit_behaviour(others, model=file, **LOCAL)
    assert np.mean((applied.state == 2) == (others.truth == "go").to_numpy()[applied.tracks.row]) > 0.9
    assert applied.animal_shares["animals"] == ("1-0", "1-1")
    assert geoengine.simulate(tmp_path / "made.csv", model=file, count=2, length=50).summary["fixes"] == 100
    with pytest.raises(OptionError, match="fitted with animal"):
        geoengine.fit_behaviour(others, model=file, random_effects="none", **LOCAL)
    document = json.loads(file.read_text())
    document["splines"]["time_of_day"]["knots"].pop()
    (tmp_path / "cut.json").write_text(json.dumps(document))
    with pytest.raises(InputError, match="not a usable state model"):
        geoengine.fit_behaviour(others, model=tmp_path / "cut.json", **LOCAL)


@pytest.fixture(scope="module")
def labelled(study):
    few = study[study.animal < "0-11"]
    seen = few.truth.where(few.index % 200 < 30, "NA")
    return few.assign(seen=seen.where(few.index % 2 == 0, seen.str.upper() + " "))


def test_labels_anchor_and_name_the_states_and_show_in_the_report(labelled, tmp_path):
    result = geoengine.states(labelled, tmp_path / "out.gpkg", known="Seen", random_effects="animal", **LOCAL)
    assert [state["name"].lower() for state in result.summary["states"]] == ["rest", "go"]
    assert 0.85 < result.summary["known"]["accuracy"] < 1
    report = (tmp_path / "out.report.html").read_text(encoding="utf-8")
    assert "Taken for" in report and "How the animals differ" in report

    others = herd(2, 1).assign(seen=lambda frame: frame.truth.where(frame.index > 9, "swim"))
    applied = geoengine.fit_behaviour(others, model=tmp_path / "out.model.json", known="seen", **LOCAL)
    assert 0.85 < applied.validation.accuracy < 1 and "no state for swim" in " ".join(applied.warnings)
    assert ((applied.state == 2) == (others.truth == "go"))[10:].all()
    with pytest.raises(InputError, match="states of the saved model are"):
        geoengine.fit_behaviour(others, model=tmp_path / "out.model.json", known="sex", **LOCAL)


def test_a_label_on_a_thinned_fix_counts_for_its_step(labelled):
    later = labelled.time + pd.Timedelta(seconds=5)
    bursts = pd.concat([labelled.assign(seen=None), labelled.assign(time=later)[labelled.index % 200 < 30]])
    found = geoengine.fit_behaviour(bursts, known="seen", states=3, interval=3600, **LOCAL)
    assert found.validation.confusion.sum() == (labelled.index % 200 < 30).sum()
    assert sorted(str(label).lower() for label in found.validation.labels) == ["go", "none", "rest"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"known": "animal", "states": 2}, "3 labels"),
        ({"known": "cover"}, "different labels"),
        ({"known": "nothing"}, "is empty"),
        ({"known": "seen", "per_track": True}, "cannot go with"),
        ({"interaction": "sex"}, "needs another"),
        ({"interaction": "time_of_day", "transition_covariate": "cover"}, "must hold classes"),
    ],
)
def test_what_cannot_be_fitted_is_refused(labelled, options, message):
    with pytest.raises((InputError, OptionError), match=message):
        geoengine.fit_behaviour(labelled.assign(nothing=""), **options, **LOCAL)
