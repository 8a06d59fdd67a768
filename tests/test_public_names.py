"""What editors, type checkers and `help` show of the package."""

import doctest
import inspect
import re
from pathlib import Path

import pytest

import geoengine
from geoengine.options import FUNCTIONS, OPERATIONS

ROOT = Path(__file__).parents[1]
USE = """import geoengine
reveal_type(geoengine.analyse("a.csv", "results", states=3, date_order="dmy", landscape={"roads": "r.shp"}))
geoengine.anaylse("a.csv", "results")
geoengine.analyse("a.csv", "results", n_states=3)
geoengine.analyse("a.csv", "results", date_order="dym")
"""


def test_mypy_sees_the_signatures(tmp_path, monkeypatch):
    api = pytest.importorskip("mypy.api")
    (tmp_path / "use.py").write_text(USE)
    # To be quick, it reads only the stub and the class of the result.
    (tmp_path / "mypy.ini").write_text(
        f"[mypy]\nmypy_path = {ROOT}\nfollow_imports = skip\nfollow_imports_for_stubs = True\n"
        "ignore_missing_imports = True\nno_site_packages = True\n"
        "[mypy-geoengine,geoengine.result]\nfollow_imports = silent\n"
    )
    monkeypatch.chdir(tmp_path)
    found = dict(re.findall(r"use.py:(\d): (?:error|note(?=: Revealed)): (.*)", api.run(["use.py"])[0]))
    assert found.keys() == set("2345")
    assert "geoengine.result.Result" in found["2"]
    assert '"anaylse"' in found["3"] and '"n_states"' in found["4"] and '"date_order"' in found["5"]


@pytest.mark.parametrize("name", [*OPERATIONS, *FUNCTIONS])
def test_a_declared_function_documents_its_parameters_and_its_example_runs(name, tmp_path, monkeypatch):
    function = getattr(geoengine, name)
    assert all(
        f"\n{parameter}\n    " in function.__doc__ for parameter in inspect.signature(function).parameters
    )
    assert not re.search(r"--[a-z]", function.__doc__)
    example = "".join(step.source for step in doctest.DocTestParser().get_examples(function.__doc__))
    assert f"geoengine.{name}(" in example
    monkeypatch.chdir(tmp_path)
    exec(example, {})


def test_every_other_function_names_its_parameters_and_has_an_example():
    functions = (getattr(geoengine, name) for name in geoengine.__all__ if name not in OPERATIONS | FUNCTIONS)
    for function in filter(inspect.isfunction, functions):
        words = set(re.findall(r"\w+", function.__doc__))
        assert words >= set(inspect.signature(function).parameters) and ">>>" in function.__doc__, function
