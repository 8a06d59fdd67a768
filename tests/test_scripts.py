import ast
import os
import sys

import pytest

from scripts import environment


def test_a_python_without_ensurepip_is_told_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setattr(environment, "FOLDER", tmp_path / ".venv")
    monkeypatch.setattr(environment, "PYTHON", tmp_path / ".venv/bin/python")
    monkeypatch.setitem(sys.modules, "ensurepip", None)
    with pytest.raises(SystemExit, match=r"apt install python3\.\d+-venv"):
        environment.install()
    assert not any(tmp_path.iterdir())


@pytest.mark.skipif(os.name == "nt", reason="its Python is a shell script")
@pytest.mark.parametrize(("version", "is_kept"), [((3, 11), False), (environment.OLDEST, True)])
def test_an_environment_on_an_older_python_is_made_again(tmp_path, monkeypatch, version, is_kept):
    (python := tmp_path / "bin/python").parent.mkdir()
    python.write_text(f'#!/bin/sh\n"{sys.executable}" -c "import sys; sys.version_info = {version}; $2"\n')
    python.chmod(0o755)
    (pip := python.with_name("pip-of-before")).touch()
    monkeypatch.setattr(environment, "FOLDER", tmp_path)
    monkeypatch.setattr(environment, "PYTHON", python)
    monkeypatch.setattr(environment, "run", lambda *_: None)
    environment.install()
    assert (pip.exists(), python.is_symlink()) == (is_kept, not is_kept)


@pytest.mark.parametrize("name", ["demo", "test", "environment.py"])
def test_an_old_python_can_read_the_scripts_that_tell_it_so(name):
    ast.parse((environment.ROOT / "scripts" / name).read_bytes(), feature_version=(3, 6))
