"""An operation's outputs as Processing knows them, and where each is found after a run."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, NamedTuple

from qgis.core import (
    QgsProcessingOutputFile,
    QgsProcessingOutputHtml,
    QgsProcessingOutputRasterLayer,
    QgsProcessingOutputVectorLayer,
    QgsProviderRegistry,
)

from .declarations import OPERATIONS, Operation, Output

_MANIFEST, _SUMMARY = ".geoengine.json", "summary.json"
_FEATURES, DIFFERENCES = "features_", "differences/*/*.tif"
_MOST_IN_SUBGROUP = 40


class MapLayer(NamedTuple):
    """A result to put on the map."""

    source: str
    name: str
    subgroup: str = ""
    visible: bool = False


def declared(operation: Operation) -> tuple[Output, ...]:
    """Return the outputs other than OUTPUT itself. Those beside a single file are named by their ending."""
    return tuple(output for output in operation.outputs if output.file)


def definition(output: Output) -> Any:
    """Return the Processing output for one that an operation declares."""
    by_suffix = {".tif": QgsProcessingOutputRasterLayer, ".html": QgsProcessingOutputHtml}
    file_type = by_suffix.get(Path(output.file).suffix, QgsProcessingOutputFile)
    return (QgsProcessingOutputVectorLayer if output.layer else file_type)(output.name.upper(), output.title)


def layer_names(path: Path) -> list[str]:
    """Return the layers of a vector file, in its own order."""
    layers = QgsProviderRegistry.instance().providerMetadata("ogr").querySublayers(str(path))
    return [layer.name() for layer in sorted(layers, key=lambda layer: layer.layerNumber())]


def file_of(layer: Any) -> Path:
    """Return the file behind a layer, or an empty path."""
    path = QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source()).get("path")
    return Path(path).resolve() if path else Path()


def layer_name(layer: Any) -> str:
    """Return the name that a layer has within its file, if the file holds several."""
    parts = QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())
    return parts.get("layerName") or ""


def title_of(layer: Any) -> str:
    """Return what a result is called, by its file. Any other layer keeps its name."""
    file, name = file_of(layer), layer_name(layer)
    if not (record := record_of(file)):
        return layer.name()
    if file.match(DIFFERENCES):
        return _title_of_difference(
            file, {one.get("folder"): one["group"] for one in record.get("groups", ())}
        )
    if name.startswith(_FEATURES):
        return _title_of_features(name)
    outputs = (output for operation in OPERATIONS.values() for output in operation.outputs)
    return next(
        (one.title for one in outputs if (one.file, one.layer or "") == (file.name, name)), layer.name()
    )


def _title_of_difference(file: Path, groups: dict[str, str]) -> str:
    pair = " minus ".join(groups.get(f"groups/{one}", one) for one in file.parent.name.split("_minus_"))
    return f"{pair}: {file.stem}"


def _title_of_features(name: str) -> str:
    return f"States at {name.removeprefix(_FEATURES)}"


def is_other_than_fixes(layer: Any) -> bool:
    """Say whether a layer is a result that holds something else, such as colonies or bouts."""
    return layer_name(layer) not in ("", "fixes") and bool(record_of(file_of(layer)))


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def record_of(file: Path) -> dict[str, Any]:
    """Return the summary of the run that wrote a file, or else the model beside it, or else nothing."""
    for folder in file.parents:
        for operation, listed in _read_json(folder / _MANIFEST).items():
            summary = _SUMMARY if _SUMMARY in listed else f"{operation}.json"
            if {file.relative_to(folder).as_posix(), summary} <= set(listed):
                return _read_json(folder / summary)
    if file.suffix != ".gpkg":
        return {}
    return _read_json(file.with_suffix(f".{_SUMMARY}")) or _read_json(file.with_suffix(".model.json"))


def replaced(operation: Operation, out: Path) -> set[Path]:
    """Return the files that a run may replace or remove."""
    out = out.expanduser().resolve()
    if not out.is_dir():
        return {out, *(out.with_suffix(one.file) for one in declared(operation) if one.file.startswith("."))}
    files = {out / output.file for output in declared(operation)}
    files |= {out / name for name in _read_json(out / _MANIFEST).get(operation.name, ())}
    for manifest in out.rglob(_MANIFEST) if operation.name == "batch" else ():
        files |= {manifest.parent / name for names in _read_json(manifest).values() for name in names}
    return files


def of_analysis(analysis: Path) -> set[Path]:
    """Return the files of a results folder, or those that were written with a GeoPackage."""
    path = analysis.expanduser().resolve()
    folder, beside = path if path.is_dir() else path.parent, path.with_name(f".{path.name}{_MANIFEST}")
    entries = _read_json(beside) or _read_json(folder / _MANIFEST)
    return {path, *(folder / name for names in entries.values() for name in names)}


def written(operation: Operation, out: Path, files: list[str]) -> dict[Output, str]:
    """Return where QGIS finds each output that a run wrote, with the layers named after its inputs."""
    sources, paths = {}, {Path(file).absolute() for file in files}
    layers = {path: layer_names(path) for path in paths if path.suffix == ".gpkg" and out.is_dir()}
    for output in declared(operation):
        path = out / output.file if out.is_dir() else out.with_suffix(output.file)
        if output.layer in layers.get(path, ()):
            sources[output] = f"{path}|layername={output.layer}"
        elif path in paths and not output.layer:
            sources[output] = str(path)
    for path, names in sorted(layers.items()):
        for name in (name for name in names if name.startswith(_FEATURES)):
            output = Output(name, _title_of_features(name), path.name, name, show=True)
            sources[output] = f"{path}|layername={name}"
    return sources


def map_layers(sources: dict[Output, str], out: Path, result: dict[str, Any]) -> list[MapLayer]:
    """Return the outputs worth seeing, top first. One is switched on, since they would hide each other."""
    shown = [output for output in sources if output.show and (output.layer or output.file.endswith(".tif"))]
    visible = min(shown, key=lambda output: bool(output.layer), default=None)
    shown.sort(key=lambda output: not output.layer)  # features above rasters
    layers = [MapLayer(sources[output], output.title, visible=output is visible) for output in shown]

    names = result["folders"]
    for folder in list(names)[:_MOST_IN_SUBGROUP]:
        source = str(out / folder / "dominant_state.tif")
        # A batch has no map but those of its jobs.
        layers.append(MapLayer(source, names[folder], "By group" if shown else "", visible=not layers))
    differences = sorted(path for path in map(Path, result["files"]) if path.match(DIFFERENCES))
    for path in differences[:_MOST_IN_SUBGROUP]:
        layers.append(MapLayer(str(path), _title_of_difference(path, names), "Differences"))
    return layers
