import json
import os
from pathlib import Path

import pytest

from geoengine import OutputError
from geoengine.store.staging import staged_file, staged_folder


def publish(out, *names, text="new", overwrite=False):
    with staged_folder(out, overwrite, "analyse") as stage:
        for name in names:
            stage.path(name).write_text(text)
    return stage.files


def contents(out):
    paths = (path for path in out.rglob("*") if not path.name.endswith(".geoengine.json"))
    return {path.relative_to(out).as_posix(): path.is_file() and path.read_text() for path in paths}


def test_subfolders_nest_and_stale_ones_go(tmp_path):
    files = publish(tmp_path, "groups/a/b/x.txt", "figures/one.png", "top.txt", text="old")
    assert files == (tmp_path / "top.txt", tmp_path / "figures/one.png", tmp_path / "groups/a/b/x.txt")
    publish(tmp_path, "figures/two.png")
    assert contents(tmp_path) == {"figures": False, "figures/two.png": "new"}


def test_a_users_files_in_our_subfolders_survive(tmp_path):
    publish(tmp_path, "figures/one.png", "tables/one.png")
    (tmp_path / "figures/mine.png").write_text("mine")
    (tmp_path / "one.png").write_text("mine")
    publish(tmp_path)
    assert contents(tmp_path) == {"figures": False, "figures/mine.png": "mine", "one.png": "mine"}
    with pytest.raises(OutputError, match="in the way"):
        publish(tmp_path, "figures/mine.png")
    publish(tmp_path, "figures/mine.png", overwrite=True)
    assert (tmp_path / "figures/mine.png").read_text() == "new"


@pytest.mark.skipif(os.name == "nt", reason="links need privileges")
def test_nothing_is_written_or_removed_through_a_link(tmp_path):
    out, elsewhere = tmp_path / "out", tmp_path / "elsewhere"
    publish(out, "figures/one.png", text="old")
    (out / "figures").rename(elsewhere)
    (out / "figures").symlink_to(elsewhere)
    with pytest.raises(OutputError, match="where a folder must go"):
        publish(out, "figures/one.png", overwrite=True)
    publish(out, "top.txt")
    assert contents(elsewhere) == {"one.png": "old"}


def test_names_cannot_leave_the_folder(tmp_path):
    out, precious = tmp_path / "out", tmp_path / "precious"
    precious.write_text("mine")
    for name in ("../precious", "a/../../precious", str(precious)):
        with pytest.raises(OutputError, match="outside"):
            publish(out, name)
    out.mkdir()
    (out / ".geoengine.json").write_text(json.dumps({"analyse": ["../precious", str(precious), ""]}))
    publish(out, "top.txt")
    assert precious.read_text() == "mine"


@pytest.mark.parametrize("failing", range(7))
def test_a_failed_move_restores_subfolders(tmp_path, monkeypatch, failing):
    publish(tmp_path, "figures/a.png", "tables/a.png", text="old")
    before, replace, calls = contents(tmp_path), Path.replace, iter(range(100))

    def unreliable(source, target):
        if next(calls) == failing:
            raise OSError("no space")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", unreliable)
    with pytest.raises(OutputError):
        publish(tmp_path, "figures/a.png", "groups/b/c.txt", "top.txt")
    assert contents(tmp_path) == before


def test_an_optional_companion_is_replaced_or_removed_only_if_ours(tmp_path):
    def run(*names):
        with staged_file(tmp_path / "a.txt", False, ["a.html"]) as stage:
            for name in names:
                stage.path(name).write_text("ours")

    run("a.txt", "a.html")
    run("a.txt")
    assert contents(tmp_path) == {"a.txt": "ours"}
    (tmp_path / "a.html").write_text("mine")
    with pytest.raises(OutputError, match="in the way"):
        run("a.txt", "a.html")
    assert (tmp_path / "a.html").read_text() == "mine"
