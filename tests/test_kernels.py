import os
import subprocess
import sys

CALLER = """
from geoengine.kernels import kernel
from {package}.callee import value

@kernel
def doubled():
    return 2 * value()
"""
CALLEE = "from geoengine.kernels import kernel\n@kernel\ndef value():\n    return {value}\n"


def test_a_kernel_is_compiled_once_and_again_when_one_that_it_calls_changes(tmp_path):
    (package := tmp_path / "made_up").mkdir()
    (package / "caller.py").write_text(CALLER.format(package=package.name))
    script = "from made_up.caller import doubled; print(doubled(), len(doubled.stats.cache_hits))"

    def run(value):
        (package / "callee.py").write_text(CALLEE.format(value=value))
        done = subprocess.run(
            [sys.executable, "-B", "-c", script], cwd=tmp_path, capture_output=True, text=True
        )
        return done.stdout.split()

    assert [run(1), run(1), run(4)] == [["2", "0"], ["2", "1"], ["8", "0"]]


def test_only_the_first_run_says_that_it_is_compiling(sample, tmp_path):
    command = [sys.executable, "-m", "geoengine", "inspect", sample / "flights.csv.gz"]
    variables = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    runs = [
        subprocess.run(command, env=variables, capture_output=True, text=True, check=True) for _ in range(2)
    ]
    assert [run.stderr.count("Compiling") for run in runs] == [1, 0]
    assert runs[0].stdout == runs[1].stdout
