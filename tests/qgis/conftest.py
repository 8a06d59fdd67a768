import os
import shutil
import sys
import zipfile
from pathlib import Path

import pytest

import geoengine
from qgis_plugin.engine import Engine
from qgis_plugin.interpreters import Computer
from scripts.build_plugin import FOLDER, build
from tests.qgis.installations import PREFIXES, Qgis, is_installed, unpack
from tests.qgis.stand_ins import bundle_in, need, serving

collect_ignore = ["inside"]  # these modules run in QGIS


def _need(found, what):
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} not found: run .ci/install-qgis")


@pytest.fixture(scope="session")
def plugin_zip(tmp_path_factory):
    return build(tmp_path_factory.mktemp("dist"), "https://example.org/geoengine", "geoengine@example.org")


@pytest.fixture
def engine(tmp_path, plugin_zip):
    """An engine that needs only the package `tiny`, on a computer whose only Python, that of QGIS, lacks it."""
    bundle = bundle_in(
        tmp_path / "bundled", zipfile.Path(plugin_zip, f"{FOLDER}/bundled/pip.zip").read_bytes()
    )
    computer = Computer(prefix=Path(sys.base_prefix), root=tmp_path, variables={})
    engine = Engine(tmp_path / "Zoë's профиль", bundle, computer)
    need(engine, "tiny>=1")
    return engine


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A folder that is served on this computer, and is the only place that pip and uv download from."""
    (folder := tmp_path / "mirror").mkdir()
    for name in [
        name for name in os.environ if name.upper().startswith(("PIP_", "UV_", "HTTP", "ALL_PROXY"))
    ]:
        monkeypatch.delenv(name)
    with serving(folder) as address:
        monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
        monkeypatch.setenv("PIP_INDEX_URL", address)
        monkeypatch.setenv("PIP_RETRIES", "0")
        monkeypatch.setenv("PIP_NO_CACHE_DIR", "1")
        monkeypatch.setenv("UV_NO_CONFIG", "1")
        monkeypatch.setenv("UV_PYTHON_DOWNLOADS_JSON_URL", str(folder / "pythons.json"))
        yield folder


@pytest.fixture(scope="session")
def plugins(plugin_zip, tmp_path_factory):
    return unpack(plugin_zip, tmp_path_factory.mktemp("plugins") / "Zoë's «модули»")


@pytest.fixture(scope="session", params=list(PREFIXES))
def qgis(request, plugins, tmp_path_factory):
    """Each installation of QGIS, with the built plugin."""
    _need(is_installed(request.param), f"The {request.param} QGIS")
    return Qgis(request.param, tmp_path_factory.mktemp(request.param), plugins)


@pytest.fixture(scope="session")
def desktop(qgis):
    """Calls a function of the folder `inside` in the running desktop, on an empty project."""
    _need(shutil.which("xvfb-run"), "Xvfb")
    with qgis.desktop() as call:
        yield call


@pytest.fixture(scope="session")
def toolbox(desktop):
    return desktop("running.toolbox")


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """Six simulated tracks of 600 fixes."""
    return geoengine.simulate(tmp_path_factory.mktemp("study") / "study.gpkg", count=6, length=600).files[0]


@pytest.fixture(scope="session")
def large_study(tmp_path_factory):
    """Enough fixes for a run to be caught in the middle."""
    return geoengine.simulate(tmp_path_factory.mktemp("study") / "large.gpkg", count=100).files[0]


@pytest.fixture(scope="session")
def sample_copy(qgis, sample, tmp_path_factory):
    """QGIS writes to the files that it opens, and beside them."""
    return shutil.copytree(sample, tmp_path_factory.mktemp("sample") / "sample")
