"""A tiny engine to set up, and a server on this computer to download its one library from."""

import json
import sys
import threading
import zipfile
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

VERSION = "{}.{}".format(*sys.version_info)
WORKER = """
import json, os, pathlib, sys, time
def main():
    request = json.loads(input())
    print(json.dumps({"pid": os.getpid()}))
    if request.get("warm_up"):
        try:
            import tiny
        except ImportError:
            return print(json.dumps({"missing": "tiny"}))
        return print(json.dumps({"result": {}}))
    sys.stderr.write("noise " * 100_000)
    staging = pathlib.Path(request["options"]["out"], f".geoengine-{os.getpid()}-x", request["place"])
    staging.mkdir(parents=True)
    (staging / "states.tif").touch()
    print(json.dumps({"stage": str(os.getpid()), "done": 0.5}), flush=True)
    if request.get("crash"):
        raise SystemExit("a bug")
    time.sleep(1000)
"""


class Feedback:
    def __init__(self, cancel_at=None):
        self.stages, self.log, self.cancel_at = [], [], cancel_at
        self.setProgressText, self.pushConsoleInfo = self.stages.append, self.log.append
        self.pushInfo = self.log.append

    def isCanceled(self):
        return self.cancel_at is not None and any(stage.startswith(self.cancel_at) for stage in self.stages)

    def setProgress(self, percent):
        assert 0 <= percent <= 100


def bundle_in(folder, pip):
    (folder / "geoengine").mkdir(parents=True)
    (folder / "geoengine" / "__init__.py").touch()
    (folder / "geoengine" / "worker.py").write_text(WORKER)
    (folder / "pip.zip").write_bytes(pip)
    return folder


def need(engine, *requirements):
    needs = {"python": VERSION, "requirements": requirements}
    (engine.bundle / "needs.json").write_text(json.dumps(needs))


class Mirror(SimpleHTTPRequestHandler):
    """Serves a folder, whose listings are an index for pip. Paths under /403 and the like get that status."""

    def do_GET(self):
        status = self.path.split("/")[1]
        return self.send_error(int(status)) if status.isdigit() else super().do_GET()

    def log_message(self, *_):
        pass


@contextmanager
def serving(folder):
    """Yield the address of a folder."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Mirror, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def publish(folder, name, version, tag="py3-none-any", requires="", code="", program=None):
    """Put a wheel where pip finds it, in a folder that is served."""
    (folder / name).mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(folder / name / f"{name}-{version}-{tag}.whl", "w") as wheel:
        info, needs = f"{name}-{version}.dist-info", requires and f"Requires-Dist: {requires}\n"
        wheel.writestr(f"{name}.py", code)
        wheel.writestr(
            f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}"
        )
        wheel.writestr(f"{info}/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n")
        wheel.writestr(f"{info}/RECORD", "")
        if program:
            wheel.write(program, f"{name}-{version}.data/scripts/{program.name}")
