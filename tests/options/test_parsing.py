import ast
import inspect
import sys
from datetime import timedelta
from pathlib import Path

import pytest

import geoengine
from geoengine import OptionError
from geoengine.options import OPERATIONS, parse_options


def parse(**given):
    return parse_options(OPERATIONS["analyse"], {"tracks": "a.csv", "out": "results"} | given)


@pytest.mark.parametrize(
    ("name", "given", "parsed"),
    [
        ("states", "3", 3),
        ("states", "AUTO", "auto"),
        ("interval", "15min", 900),
        ("interval", "1e-1", 0.1),
        ("interval", timedelta(hours=6), 21_600),
        ("home", "-1.3, 51.7", (-1.3, 51.7)),
        ("track", "trial, id", ("trial", "id")),
        ("tracks", Path("a,b.csv"), ("a,b.csv",)),
        ("input_crs", "Local", "local"),
        ("window", None, 30),
    ],
)
def test_values_as_users_give_them(name, given, parsed):
    assert getattr(parse(**{name: given}), name) == parsed


def test_all_problems_are_raised_together():
    with pytest.raises(OptionError) as raised:
        parse(out=None, cellsize=5, states=2.5, home="1", smoothing="nan", scaling="unit", trim="no")
    message = str(raised.value)
    assert len(message.splitlines()) == 7
    assert "--out is required" in message
    assert "Did you mean 'cell_size'?" in message


@pytest.mark.parametrize("name", OPERATIONS)
def test_each_python_function_shows_its_options(name):
    parameters = inspect.signature(getattr(geoengine, name)).parameters
    assert set(parameters) == {option.name for option in OPERATIONS[name].options} | {"progress"}


def test_the_declarations_need_only_the_standard_library_of_python_3_9():
    for path in (Path(geoengine.__file__).parent / "options").glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"), feature_version=(3, 9))):
            if isinstance(node, ast.Import):
                assert {alias.name.split(".")[0] for alias in node.names} <= sys.stdlib_module_names
            elif isinstance(node, ast.ImportFrom) and node.level == 0:
                assert node.module.split(".")[0] in sys.stdlib_module_names


@pytest.mark.parametrize("operation", OPERATIONS.values(), ids=OPERATIONS)
def test_an_operation_shows_few_options_and_none_of_homing_flights(operation):
    everyday = [option for option in operation.options if not option.advanced]
    assert len(everyday) <= 8 and not {"home", "trim"} & {option.name for option in everyday}
    assert set(operation.main) <= {option.name for option in everyday}
