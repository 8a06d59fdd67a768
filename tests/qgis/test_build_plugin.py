"""The zip against the rules of the official plugin repository."""

import ast
import configparser
import io
import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import PurePosixPath

import pytest

import geoengine
from geoengine.errors import GeoengineError
from qgis_plugin.installing import OLDEST_MACOS
from scripts.build_plugin import FOLDER, ROOT, _with_waivers, build
from tests.installed.installation import uv


def test_layout(plugin_zip):
    assert plugin_zip.stat().st_size < 25e6
    with zipfile.ZipFile(plugin_zip) as archive:
        paths = [PurePosixPath(name) for name in archive.namelist()]
        pip = zipfile.ZipFile(io.BytesIO(archive.read(f"{FOLDER}/bundled/pip.zip"))).namelist()
    assert {path.parts[0] for path in paths} == {FOLDER}
    assert {"__init__.py", "metadata.txt", "LICENSE"} <= {path.name for path in paths if len(path.parts) == 2}
    assert not any(part.startswith((".", "__pycache__")) for path in paths for part in path.parts)
    assert not any(str(name).endswith((".pyc", ".exe", ".so", ".dll", ".nbc")) for name in paths + pip)


def test_metadata(tmp_path):
    plugin = zipfile.Path(build(tmp_path, "https://example.net/x", "x@example.net"), f"{FOLDER}/")
    parser = configparser.ConfigParser()
    parser.read_string((plugin / "metadata.txt").read_text(encoding="utf-8"))
    general = parser["general"]
    assert all(general[key] for key in ("name", "description", "author", "about"))
    assert general["version"] == geoengine.__version__
    assert (general["qgisMinimumVersion"], general["qgisMaximumVersion"]) == ("3.22", "4.99")
    assert (general["email"], general["tracker"]) == ("x@example.net", "https://example.net/x/issues")
    assert general["hasProcessingProvider"] == "yes"
    assert (plugin / general["icon"]).exists()
    requirements = json.loads((plugin / "bundled/needs.json").read_text())["requirements"]
    assert {"numba", "rasterio"} <= {line.split(">")[0] for line in requirements}
    assert all(line.split(">")[0] in general["about"] for line in requirements)


def test_builds_are_identical_and_replace_each_other(tmp_path):
    (tmp_path / f"{FOLDER}-0.0.1.zip").touch()
    first = build(tmp_path, "a", "b").read_bytes()
    assert [path.read_bytes() for path in build(tmp_path, "a", "b").parent.iterdir()] == [first]


@pytest.fixture(scope="module")
def unzipped(plugin_zip, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unzipped")
    shutil.unpack_archive(plugin_zip, folder)
    return folder


def scan(scanner, *arguments, folder):
    """Return what one of the repository's two blocking scanners finds, with all of its rules on."""
    if not os.environ.get("CI"):
        pytest.importorskip(scanner, reason="install the lint extra")
    command = [sys.executable, "-m", scanner, *arguments, "."]
    report = json.loads(subprocess.run(command, cwd=folder, capture_output=True, check=False).stdout)
    assert not report.get("errors")
    return report["results"]


def bandit(folder):
    found = scan("bandit", "--recursive", "--quiet", "--format=json", folder=folder)
    return [f"{one['test_id']} {one['filename']}:{one['line_number']} {one['issue_text']}" for one in found]


def test_bandit_finds_nothing(unzipped):
    assert bandit(unzipped) == [], "mend it, or end the line with `# nosec` and the rule, and say why"


def test_no_secret_is_detected(unzipped):
    assert scan("detect_secrets", "scan", "--all-files", "--no-verify", folder=unzipped) == {}


def test_waivers_hide_nothing_else(tmp_path):
    (path := tmp_path / "a.py").write_text("assert eval(input())\nassert random.choice([1])\n")
    path.write_bytes(_with_waivers(path))
    assert [finding.split()[0] for finding in bandit(tmp_path)] == ["B307"]


def test_waivers_change_no_code(unzipped):
    for source in (ROOT / "geoengine").rglob("*.py"):
        packed = (unzipped / FOLDER / "bundled" / source.relative_to(ROOT)).read_bytes()
        assert ast.dump(ast.parse(packed)) == ast.dump(ast.parse(source.read_bytes())), source


@pytest.mark.parametrize("first", ['"lol"', 'SYSTEM "private.txt"'], ids=["expanding", "external"])
def test_the_waived_xml_reader_refuses_entities(tmp_path, monkeypatch, first):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "private.txt").write_text("lol")
    levels = "".join(f'<!ENTITY e{level + 1} "{f"&e{level};" * 10}">' for level in range(9))
    fixes = "".join(
        f"<when>2020-01-01T00:00:0{s}Z</when><gx:coord>1.000{s} 50 0</gx:coord>" for s in range(9)
    )
    placemark = f"<Placemark><name>&e9;</name><gx:Track>{fixes}</gx:Track></Placemark>"
    (tmp_path / "a.kml").write_text(
        f'<?xml version="1.0"?><!DOCTYPE kml [<!ENTITY e0 {first}>{levels}]><kml xmlns:gx="gx">{placemark}</kml>'
    )
    with pytest.raises(GeoengineError, match=r"a\.kml"):
        geoengine.inspect("a.kml")


@pytest.mark.skipif(not os.environ.get("CI"), reason="asks the package index: set CI=1 to run it")
@pytest.mark.parametrize("platform", ["x86_64-pc-windows-msvc", "aarch64-apple-darwin"])
def test_every_library_has_a_wheel_for_the_python_that_set_up_fetches(unzipped, platform):
    version = json.loads((unzipped / FOLDER / "bundled/needs.json").read_bytes())["python"]
    target = ["--python-platform", platform, "--python-version", version, "--only-binary", ":all:"]
    variables = os.environ | {"MACOSX_DEPLOYMENT_TARGET": f"{OLDEST_MACOS}.0"}
    assert "numba==" in uv("pip", "compile", *target, ROOT / "pyproject.toml", env=variables).stdout


def test_the_plugin_runs_on_python_39_with_nothing_but_qgis():
    allowed = {*sys.stdlib_module_names, "qgis", "processing", "osgeo"}  # QGIS brings all three
    for path in (ROOT / "qgis_plugin").glob("*.py"):
        nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"), feature_version=(3, 9))))
        imported = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
        imported |= {node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level}
        foreign = {name for name in imported if name.split(".")[0] not in allowed}
        bundled = {"geoengine.errors", "geoengine.options"}
        assert foreign == (bundled if path.name == "declarations.py" else set()), path.name
        assert not {node.id for node in nodes if isinstance(node, ast.Name)} & {"eval", "exec", "pickle"}
