"""What a run leaves behind in its interpreter."""

import json
import sys
from subprocess import run

import geopandas
import pytest

# Runs an entry point with an operation that, like a user's own code or a library, asks GeoPandas for a layer.
_WITH_GEOPANDAS = """
from geoengine.operations import functions
from geoengine.result import Result

def inspect(options, progress):
    import geopandas
    return Result(lines=(f"{{len(geopandas.read_file(options.tracks[0]))}} features",))

functions.implementation = lambda _: inspect
from geoengine.{module} import main
main()
"""

_BEFORE_AND_AFTER = """
import gc, logging, os, sys, threading, warnings
import geopandas, matplotlib, numba, numpy, pyarrow, pyogrio, rasterio, scipy.stats
from isal import igzip

def settings():
    return {
        "environment": dict(os.environ),
        "importers": list(sys.meta_path),
        "filters": [one for one in warnings.filters if one[0] != "always"],  # scipy's modules add those
        "logging": [(one.level, list(one.handlers)) for one in map(logging.getLogger, ("", "geoengine"))],
        "collector": (gc.get_threshold(), gc.get_freeze_count()),
        "threads": (threading.active_count(), sys.getswitchinterval(), pyarrow.cpu_count()),
        "memory": pyarrow.default_memory_pool().backend_name,
        "matplotlib": dict.copy(matplotlib.rcParams),
        "numpy": numpy.geterr(),
        "gzip": igzip.READ_BUFFER_SIZE,
    }

before = settings()
import geoengine
geoengine.analyse(sys.argv[1], sys.argv[2], states=2)
print([name for name, value in settings().items() if value != before[name]])
"""


@pytest.fixture
def layer(tmp_path):
    path = tmp_path / "points.gpkg"
    geopandas.GeoDataFrame(geometry=geopandas.points_from_xy([1, 2, 3], [4, 5, 6]), crs=4326).to_file(path)
    return str(path)


def python(*arguments, **keywords):
    done = run([sys.executable, "-c", *map(str, arguments)], capture_output=True, text=True, **keywords)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_geopandas_reads_inside_the_command(layer):
    assert "3 features" in python(_WITH_GEOPANDAS.format(module="cli"), "inspect", layer)


def test_geopandas_reads_inside_the_worker(layer):
    request = json.dumps({"operation": "inspect", "options": {"tracks": [layer]}})
    assert "3 features" in python(_WITH_GEOPANDAS.format(module="worker"), input=request + "\n")


def test_an_analysis_leaves_a_users_interpreter_as_it_was(request, tmp_path):
    sample = request.config.rootpath / "sample_layers" / "flights.csv.gz"
    assert python(_BEFORE_AND_AFTER, sample, tmp_path / "results").strip() == "[]"
