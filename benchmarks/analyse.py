"""The whole command on the 468 pigeon flights, against a script of the usual libraries.

The runs take turns, so that a slow spell of the machine falls on all alike. Each counts with its best time.
"""

import json
import tempfile
from pathlib import Path

from benchmarks.harness import compare, real_data, timed

_ROUNDS = 3
_FULL, _PLAIN = "defaults, landscape and report", "--states 3 --no-report"
_CONVERGED, _HASTY = "script, converged", "script, stopped early"


def main() -> None:
    flights, oxford = real_data() / "pigeons/flack2014_all.csv.gz", real_data() / "oxford"
    layers = "--landscape", oxford / "oxford_osm2021.gpkg", "--landscape", oxford / "dem_os_terrain50.tif"
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch)
        analyse = "geoengine", "analyse", flights, "--out"
        commands = {
            _FULL: (*analyse, out / "full", *layers),
            _PLAIN: (*analyse, out / "plain", *_PLAIN.split()),
            _CONVERGED: ("benchmarks.peer_script", flights, out / "converged"),
            _HASTY: ("benchmarks.peer_script", flights, out / "hasty", "early"),
        }
        timed(*commands[_FULL], repeats=1)  # compiles
        rounds = [{name: timed(*one, repeats=1) for name, one in commands.items()} for _ in range(_ROUNDS)]
        best = {name: min(each[name][0] for each in rounds) for name in commands}
        for ours, folder in ((_FULL, out / "full"), (_PLAIN, out / "plain")):
            for peer in (_CONVERGED, _HASTY):
                compare(ours, best[ours], peer, best[peer])
            status = json.loads((folder / "summary.json").read_text())["status"]
            written = sum(path.stat().st_size for path in folder.rglob("*")) / 1e6
            memory = max(each[ours][1] for each in rounds)
            print(f"fit {status}; peak memory {memory:.0f} MB; {written:.0f} MB written")
    print(f"geoengine --help: {timed('geoengine', '--help', repeats=5)[0]:.2f} s")


if __name__ == "__main__":
    main()
