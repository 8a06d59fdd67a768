"""Set-up, with the real venv, pip and uv, against a mirror on this computer."""

import json
import os
import shutil
import socket
import sys
import sysconfig
import tarfile
from dataclasses import replace
from pathlib import Path

import pytest

from qgis_plugin.child import Failure, Stopped
from qgis_plugin.installing import set_up
from qgis_plugin.interpreters import Computer, Interpreter
from tests.qgis.stand_ins import VERSION, Feedback, need, publish

REAL_PYTHON = Path(sys.executable).resolve()
OLD_PYTHON = """case "$*" in *sqlite3*) echo '["3.12.9", [], {}]'; exit;; esac"""  # its answer to the probe
posix = pytest.mark.skipif(os.name == "nt", reason="its Pythons are shell scripts")
windows = pytest.mark.skipif(os.name != "nt", reason="needs Windows, or .ci/wine")


def script(path, first=""):
    """Write a Python that runs a line of shell first. It has no pip, which saves installing one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    after = '[ -d "${last:=$(for last; do :; done; echo "$last")}/lib" ] && '
    after += (
        """echo "import sys; sys.modules['ensurepip'] = None" >"$(echo "$last"/lib/*/site-packages)/a.pth\""""
    )
    path.write_text(f'#!/bin/sh\n{first}\n"{REAL_PYTHON}" "$@" || exit\n{after}\nexit 0\n')
    path.chmod(0o755)
    return path


def darwin(release, processor):
    return (
        f"Darwin Kernel Version {release}.6.0: Mon Jul 29 21:13:00 PDT 2024; root:xnu-1~1/RELEASE_{processor}"
    )


@pytest.fixture
def mac(engine, tmp_path):
    """The engine on a Mac whose only Python is that inside QGIS."""
    script(tmp_path / "QGIS.app/Contents/MacOS/python", OLD_PYTHON)
    prefix = tmp_path / "QGIS.app/Contents/Frameworks"
    computer = Computer("darwin", prefix, root=tmp_path, variables={}, kernel=darwin(23, "ARM64_T8103"))
    return replace(engine, computer=computer)


@pytest.fixture
def offer_python(mirror, tmp_path):
    """Put uv on the mirror, and a build of Python for it to fetch. Return the archive of that."""
    uv = pytest.importorskip("uv", reason="install the build extra")
    publish(mirror, "uv", "1", program=Path(uv.find_uv_bin()))
    if os.name == "nt":
        copy_python(tmp_path / "build", tmp_path / "build")
        system = {"os": "windows", "arch": {"family": "x86_64", "variant": None}}
    else:
        script(tmp_path / f"build/bin/python{VERSION}")
        (library := tmp_path / f"build/lib/python{VERSION}").mkdir(parents=True)
        (library / "_sysconfigdata__darwin.py").write_text(
            "# system configuration generated and used by the sysconfig module\nbuild_time_vars = {}\n"
        )
        system = {"os": "darwin", "arch": {"family": "aarch64", "variant": None}}
    with tarfile.open(archive := mirror / "python.tar.gz", "w:gz", compresslevel=1) as tar:
        tar.add(tmp_path / "build", "python")
    build = {
        "name": "cpython",
        **system,
        "libc": "none",
        **dict(zip(("major", "minor", "patch"), sys.version_info, strict=False)),
        "url": f"{os.environ['PIP_INDEX_URL']}/{archive.name}",
    }
    (mirror / "pythons.json").write_text(json.dumps({"ours": build}))
    return archive


def built_on(feedback):
    return [stage.rpartition(" on ")[2] for stage in feedback.stages if stage.startswith("Making")]


def test_set_up_can_be_rerun_after_a_failure_and_after_an_upgrade(engine, mirror, tmp_path, monkeypatch):
    monkeypatch.setenv("PIP_TARGET", str(tmp_path / "elsewhere"))
    with pytest.raises(Stopped):
        set_up(engine, Feedback(cancel_at="Downloading"))
    with pytest.raises(Failure, match="not set up yet"):
        engine.interpreter()

    publish(mirror, "tiny", 1)
    assert set_up(engine, Feedback()) == engine.interpreter()
    assert engine.home in engine.interpreter().path.parents

    publish(mirror, "tiny", 2)
    need(engine, "tiny>=2")
    with pytest.raises(Failure, match="needs updating"):
        engine.interpreter()
    set_up(engine, feedback := Feedback())
    assert built_on(feedback) == []
    assert engine.interpreter().probe(["tiny>=2"]).unmet == []
    assert Interpreter(Path(sys.executable)).probe(["tiny"]).unmet == ["tiny"]
    assert not (tmp_path / "elsewhere").exists()


@posix
def test_the_next_python_is_tried_until_one_has_every_wheel(mac, mirror, tmp_path):
    publish(mirror, "tiny", 1, "cp27-none-any")
    publish(tmp_path / "later", "tiny", 1)
    pythons = [
        script(tmp_path / "opt/homebrew/bin/python3.17", 'case "$*" in *-m\\ venv*) exit 1;; esac'),
        script(tmp_path / "opt/homebrew/bin/python3.16"),
        script(
            tmp_path / "opt/homebrew/bin/python3.15",
            f'case "$*" in *-m\\ venv*) cp -r "{tmp_path}/later/tiny" "{mirror}";; esac',
        ),
    ]
    script(tmp_path / "opt/homebrew/bin/python3.18", "exit 1")
    set_up(mac, feedback := Feedback())
    assert built_on(feedback) == list(map(str, pythons))
    assert any(f"({pythons[1]}) has no build of tiny for this computer." in line for line in feedback.log)
    assert mac.interpreter().probe(["tiny"]).unmet == []


@posix
def test_an_environment_on_an_older_python_is_built_again(engine, mirror, tmp_path):
    publish(mirror, "tiny", 1)
    script(tmp_path / "qgis/bin/python3", OLD_PYTHON)
    newer = script(tmp_path / f"usr/local/bin/python{VERSION}")
    engine = replace(engine, computer=replace(engine.computer, platform="linux", prefix=tmp_path / "qgis"))
    script(engine.environment / "bin/python", OLD_PYTHON)
    (old_libraries := engine.environment / "lib/python3.12").mkdir(parents=True)
    engine.receipt.write_text(json.dumps(engine.needs | {"python": "3.10"}))
    with pytest.raises(Failure, match="needs updating"):
        engine.interpreter()
    set_up(engine, feedback := Feedback())
    assert built_on(feedback) == [str(newer)]
    assert engine.interpreter().probe().version.startswith(VERSION)
    assert not old_libraries.exists()


@posix
def test_a_chosen_python_that_is_too_old_is_refused(engine, tmp_path):
    with pytest.raises(Failure, match=f"is not a working Python {VERSION} or newer"):
        set_up(engine, Feedback(), str(script(tmp_path / "python", OLD_PYTHON)))


@pytest.mark.parametrize(
    ("kernel", "cause"),
    [
        (darwin(24, "X86_64"), "Intel processor.* numba"),
        (darwin(22, "ARM64_T6000"), "need macOS 14 or later"),
    ],
)
def test_a_mac_without_wheels_is_told_so_before_any_download(mac, mirror, kernel, cause):
    with pytest.raises(Failure, match=f"{cause}.* conda.*Older Macs"):
        set_up(replace(mac, computer=replace(mac.computer, kernel=kernel)), feedback := Feedback())
    assert feedback.stages == []


@posix
def test_a_computer_with_no_python_gets_one(mac, mirror, offer_python, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    publish(mirror, "tiny", 1)
    python = set_up(mac, feedback := Feedback())
    assert python == mac.interpreter()
    (base,) = built_on(feedback)
    assert mac.home / "python" in Path(base).parents
    assert {path.name for path in mac.home.iterdir()} == {"environment", "python"}
    assert not list(tmp_path.glob("home/.[lc]*")), "uv leaves nothing in .local or .cache"


@posix
def test_every_attempt_is_accounted_for(mac, mirror, offer_python, tmp_path):
    publish(mirror, "tiny", 1, "cp27-none-any")
    script(tmp_path / "opt/homebrew/bin/python3.15")
    offer_python.unlink()
    with pytest.raises(
        Failure, match=r"3\.15\) has no build of tiny .* Python cannot be downloaded.* refused"
    ):
        set_up(mac, Feedback())


@posix
@pytest.mark.parametrize("fault", ["exit 1", f"{OLD_PYTHON}; exit 1"], ids=["broken", "too old for pip"])
def test_with_nothing_that_runs_pip_it_says_where_to_get_python(mac, mirror, tmp_path, fault):
    script(tmp_path / "QGIS.app/Contents/MacOS/python", fault)
    with pytest.raises(Failure, match=r"No Python on this computer can run pip.* from python\.org"):
        set_up(mac, Feedback())


@posix
@pytest.mark.parametrize(
    ("wheel", "cause"),
    [
        ({"requires": "absent"}, "refused the download"),
        ({"requires": "other"}, "has no build of (other|a library that tiny needs)"),
        ({"code": "import absent"}, "cannot load tiny"),
    ],
)
def test_a_library_that_will_not_do_is_named(engine, mirror, tmp_path, wheel, cause):
    publish(mirror, "other", 1, "cp27-none-any")
    for version in (1, 2) if "other" in str(wheel) else (1,):
        publish(mirror, "tiny", version, **wheel)
    with pytest.raises(Failure, match=cause):
        set_up(engine, Feedback(), str(script(tmp_path / "python")))


@posix
@pytest.mark.parametrize(
    ("index", "proxy", "cause"),
    [
        ("{closed}", "", "cannot be reached. Check the internet connection"),
        ("{open}/403", "", "refused the download"),
        ("{open}/503", "", "refused the download"),
        ("{open}", "{closed}", "proxy did not let"),
    ],
)
def test_trouble_with_the_network_is_not_blamed_on_python(
    mac, mirror, tmp_path, monkeypatch, index, proxy, cause
):
    for version in (15, 16):
        script(tmp_path / f"opt/homebrew/bin/python3.{version}")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        addresses = {
            "open": os.environ["PIP_INDEX_URL"],
            "closed": f"http://127.0.0.1:{deaf.getsockname()[1]}",
        }
        monkeypatch.setenv("PIP_INDEX_URL", index.format(**addresses))
        with pytest.raises(Failure, match=f"^The engine's libraries cannot be installed. .*{cause}"):
            set_up(mac, feedback := Feedback(), proxy=proxy.format(**addresses))
    assert len(built_on(feedback)) == 1


@posix
def test_a_full_disk_is_named(engine, tmp_path):
    full = 'case "$*" in *-m\\ venv*) echo "Error: [Errno 28] No space left on device" >&2; exit 1;; esac'
    with pytest.raises(Failure, match="The disk is full"):
        set_up(engine, Feedback(), str(script(tmp_path / "python", full)))


@windows
def test_set_up_on_the_layout_of_qgis_for_windows(engine, mirror, osgeo4w, tmp_path):
    publish(mirror, "tiny", 1, code="import bz2, ctypes, lzma, sqlite3, ssl, xml.parsers.expat")
    engine = replace(engine, computer=replace(engine.computer, prefix=osgeo4w))
    python = set_up(engine, feedback := Feedback())
    assert built_on(feedback) == [str(osgeo4w / "python.exe")]

    (path_file := engine.environment / "Lib/site-packages/osgeo4w.pth").rename(tmp_path / "aside")
    assert python.probe() is None, "the replica has the fault of the original"
    (tmp_path / "aside").rename(path_file)

    osgeo4w.parents[1].rename(tmp_path / "QGIS 4")
    with pytest.raises(Failure, match="needs updating"):
        engine.call(engine.interpreter(), {"warm_up": True}, Feedback())


@windows
def test_qgis_for_windows_fetches_a_python_and_lends_it_a_runtime(engine, mirror, offer_python, osgeo4w):
    with (osgeo4w / "Lib/site-packages/sitecustomize.py").open("a") as start_up:
        start_up.write("import sys\nif sys.argv == ['-c']: sys.version = '3.12.9'\n")  # for the probe
    libraries = osgeo4w.parents[1] / "bin"
    shutil.copy(libraries / "msvcp140.dll", libraries / "only_in_qgis.dll")
    publish(mirror, "tiny", 1, code="import ctypes, sqlite3, ssl; ctypes.WinDLL('only_in_qgis.dll')")
    engine = replace(engine, computer=replace(engine.computer, prefix=osgeo4w))
    python = set_up(engine, feedback := Feedback())
    assert python == engine.interpreter()
    (base,) = built_on(feedback)
    assert engine.home / "python" in Path(base).parents


def copy_python(prefix, libraries):
    """Copy this Python for Windows without its packages, and put its DLLs in `libraries`."""
    base = Path(sys.base_prefix)
    unneeded = shutil.ignore_patterns("site-packages", "test", "idlelib", "tkinter", "*.pdb", "*.dll")
    for folder in ("Lib", "DLLs"):
        shutil.copytree(base / folder, prefix / folder, ignore=unneeded)
    libraries.mkdir(exist_ok=True)
    for library in (*base.glob("*.dll"), *base.glob("DLLs/*.dll"), *base.glob("Library/bin/*.dll")):
        shutil.copy(library, libraries)
    for file in (*base.glob("python*.exe"), *base.glob("python*.dll")):
        shutil.copy(file, prefix)
    (prefix / "Lib/site-packages").mkdir()


@pytest.fixture
def osgeo4w(tmp_path, monkeypatch):
    """Lay this Python out as OSGeo4W does: in apps, with its DLLs in bin and a start-up script that finds them."""
    root = tmp_path / "Zoë's QGIS 3.44"
    prefix = root / "apps" / f"Python{sysconfig.get_config_var('py_version_nodot')}"
    copy_python(prefix, root / "bin")
    (prefix / "Lib/site-packages/sitecustomize.py").write_text(
        "import os\n[os.add_dll_directory(one) for one in os.environ['PATH'].split(';') if os.path.isdir(one)]\n"
    )
    monkeypatch.setenv("PYTHONHOME", str(prefix))
    monkeypatch.setenv("PATH", f"{root / 'bin'};{os.environ['SYSTEMROOT']}\\system32")
    monkeypatch.delenv("WINEPATH", raising=False)
    return prefix
