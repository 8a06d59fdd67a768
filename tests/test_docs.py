import json
import re
import runpy
import shutil
import signal
from itertools import takewhile

import pyogrio
import pytest

from geoengine.options import OPERATIONS
from tests.conftest import ROOT
from tests.manual import FENCE, PAGES, anchors_of, blocks_of, commands_of, run_blocks
from tests.stand_ins import write_stand_ins

REAL_FILES = {
    "flack2014_all.csv.gz": "pigeons",
    "oxford_osm2021.gpkg": "oxford",
    "dem_os_terrain50.tif": "oxford",
}
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@pytest.fixture(scope="session")
def stand_ins(sample, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stand_ins")
    write_stand_ins(folder, sample)
    return folder


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The reader's working folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *_: None)  # Ctrl-C stays with pytest
    return tmp_path


def test_the_references_are_what_their_script_writes():
    for path, text in runpy.run_path(str(ROOT / "scripts/write_reference.py"))["pages"]().items():
        assert path.read_text(encoding="utf-8") == text, "run scripts/write_reference.py"


@each_page
def test_links_and_options_exist(page):
    text = page.read_text(encoding="utf-8")
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", FENCE.sub("", text)):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        assert not anchor or anchor in anchors_of(linked), f"{target}#{anchor}"
    for block in blocks_of(text):  # also those that are not run
        for name, arguments in re.findall(
            r"^geoengine ([a-z]+) (.*)", "\n".join(commands_of(block.code)), re.M
        ):
            flags = {option.flag for option in OPERATIONS[name].options} | {"--help"}
            assert set(re.findall(r"--[a-z-]+", arguments)) <= flags
    assert page == PAGES[0] or f"docs/{page.name}" in PAGES[0].read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```" in page.read_text(encoding="utf-8")], ids=lambda page: page.name
)
def test_the_examples_run_and_their_outputs_are_documented(page, stand_ins, folder, request):
    blocks = blocks_of(page.read_text(encoding="utf-8"))
    code = "".join(block.code for block in blocks if not block.excuse)
    shutil.copytree(stand_ins, folder, dirs_exist_ok=True)
    if "geoengine sample" in code:
        shutil.rmtree(folder / "sample_layers")
    simulated = list(takewhile(lambda block: not any(name in block.code for name in REAL_FILES), blocks))
    run_and_check_outputs(simulated, folder)
    if real := blocks[len(simulated) :]:  # last, since they are skipped without the real tracks
        for name, source in REAL_FILES.items():
            shutil.copy(request.getfixturevalue("real_data") / source / name, folder)
        run_and_check_outputs(real, folder)


def run_and_check_outputs(blocks, folder):
    inputs = set(folder.rglob("*"))
    run_blocks(blocks)
    described = (ROOT / "docs/outputs.md").read_text(encoding="utf-8")
    documented = set(re.findall(r"[\w.]+", " ".join(re.findall("`(.*?)`", described))))
    for path in set(folder.rglob("*")) - inputs:
        if path.parent != folder and "sample_layers" not in path.parts:
            assert names_in(path) <= documented, path


def names_in(path):
    """Return the names that users meet in a result: its own, and those of its columns, keys or layers."""
    if path.name.startswith(".") or path.suffix not in (".csv", ".json", ".gpkg", ".tif", ".parquet"):
        return set()
    names = [] if path.parent.name == "animals" else [path.name]
    if path.suffix == ".csv":
        names += path.read_text(encoding="utf-8").splitlines()[0].split(",")
    elif path.suffix == ".json":
        names += json.loads(path.read_bytes())
    elif path.suffix == ".gpkg":
        for layer in set(pyogrio.list_layers(path)[:, 0]) - {"layer_styles"}:
            if not layer.startswith("features_"):  # these and the fixes also hold the input's own columns
                names += [
                    layer,
                    *(() if layer.startswith("fixes") else pyogrio.read_info(path, layer=layer)["fields"]),
                ]
    general = {r"state\d+": "state1", r"mean_(step|turn)": "mean_VARIABLE"}
    for pattern, stands_for in general.items():
        names = [re.sub(pattern, stands_for, name) for name in names]
    return set(names)


@pytest.mark.parametrize(
    "example",
    [
        "```sh\ngeoengine inspect absent.csv\n```",
        "```sh\nexit 1\n```",
        "```python\nassert False\n```",
        "```python\nprint(12)\n```\n\n```text\n1\n```",
        "```\ngeoengine --help\n```",
    ],
)
def test_a_wrong_example_fails_unless_it_is_exempt(example, folder):
    with pytest.raises(AssertionError):
        run_blocks(blocks_of(example))
    run_blocks(blocks_of(re.sub(r"^(?=```\w*\n.)", "<!-- not run: a test -->\n", example, flags=re.M)))
