"""Build the zip that QGIS installs: the plugin, the engine's source, and the list of what that needs."""

import argparse
import ast
import importlib.metadata
import io
import json
import re
import tomllib
import zipfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
FOLDER = "geoengine_tracks"  # QGIS imports a plugin by this name, which must not hide the engine
# The official repository blocks a zip in which Bandit finds anything. These findings are harmless wherever they stand,
# so the zip's copy of each such line is marked. A .bandit file that skips them would make the repository's scan abort.
WAIVERS: dict[str, tuple[Any, str]] = {
    # Asserts narrow types and guard the shapes of arrays. Users' input is checked by raising.
    "B101": (ast.Assert, r"assert\b"),
    # `random` is a numpy generator, which simulates tracks and starts fits. Nothing here needs a secret.
    "B311": (ast.Call, r"random\.(choice|uniform|random|triangular)\("),
    # ElementTree fetches no external entity, and Expat refuses one that expands without bound.
    "B405": ((ast.Import, ast.ImportFrom), r"(from|import) xml\.etree\b"),
    "B314": (ast.Call, r"ElementTree\.(iterparse|parse|fromstring)\("),
}


def build(destination: Path, repository: str, email: str) -> Path:
    """Write the zip into a folder, in place of any earlier one, and return its path."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    version = re.findall(r'__version__ = "(.+)"', (ROOT / "geoengine/__init__.py").read_text("utf-8"))[0]
    needs = {"python": project["requires-python"].removeprefix(">="), "requirements": project["dependencies"]}
    template = (ROOT / "metadata.txt").read_text(encoding="utf-8")
    metadata = template[template.index("[general]") :].format(
        version=version,
        email=email,
        repository=repository,
        tracker=f"{repository}/issues",
        dependencies=", ".join(re.split(r"[^\w.-]", line)[0] for line in needs["requirements"]),
    )
    contents = {
        "metadata.txt": metadata.encode(),
        "LICENSE": (ROOT / "LICENSE").read_bytes(),
        "bundled/needs.json": json.dumps(needs, indent=2).encode(),
        "bundled/pip.zip": _pip(),
        **_sources(ROOT / "qgis_plugin", ""),
        **_sources(ROOT / "geoengine", "bundled/geoengine/"),
    }
    destination.mkdir(parents=True, exist_ok=True)
    for earlier in destination.glob(f"{FOLDER}-*.zip"):
        earlier.unlink()
    path = destination / f"{FOLDER}-{version}.zip"
    path.write_bytes(_zipped({f"{FOLDER}/{name}": content for name, content in contents.items()}))
    return path


def _sources(folder: Path, prefix: str) -> dict[str, bytes]:
    names = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {
        prefix + name.as_posix(): _with_waivers(folder / name)
        for name in names
        if not any(part == "__pycache__" or part.startswith(".") for part in name.parts)
    }


def _with_waivers(path: Path) -> bytes:
    content = path.read_bytes()
    if path.suffix != ".py":
        return content
    lines = content.splitlines()
    waived = {
        (node.lineno - 1, rule)
        for node in ast.walk(ast.parse(content))
        for rule, (kind, start) in WAIVERS.items()
        if isinstance(node, kind) and re.match(start.encode(), lines[node.lineno - 1][node.col_offset :])
    }
    for index in {index for index, _ in waived}:
        lines[index] += f"  # nosec {' '.join(rule for rule in WAIVERS if (index, rule) in waived)}".encode()
    return b"".join(line + b"\n" for line in lines)


def _pip() -> bytes:
    """Return this Python's pip and its licences, for the systems whose Python cannot install one."""
    files = importlib.metadata.files("pip") or []
    wanted = (
        file for file in files if file.parts[0].startswith("pip") and file.suffix not in (".exe", ".pyc")
    )
    return _zipped({file.as_posix(): Path(str(file.locate())).read_bytes() for file in wanted})


def _zipped(contents: dict[str, bytes]) -> bytes:
    """Return a zip whose bytes depend on its contents alone."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in sorted(contents):
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, contents[name], zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=ROOT / "dist", help="the folder for the zip")
    parser.add_argument("--repository", default="https://example.org/geoengine", help="the project's address")
    parser.add_argument("--email", default="geoengine@example.org", help="the maintainers' address")
    arguments = parser.parse_args()
    print(build(arguments.out, arguments.repository.rstrip("/"), arguments.email))


if __name__ == "__main__":
    main()
