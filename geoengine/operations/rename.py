"""`rename`: other names and colours for the states of a finished analysis, without fitting again."""

import json
import sqlite3
from collections.abc import Sequence
from dataclasses import fields, replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

from PIL import ImageColor

from geoengine.association.predictions import PredictionMap
from geoengine.batching.job_cache import keeping_finished
from geoengine.behaviour.maps import Maps, Study, sum_maps
from geoengine.behaviour.saved import load_model
from geoengine.errors import GeoengineError, InputError, OptionError
from geoengine.landscape import MapLayer, open_landscape
from geoengine.maps.estimates import Estimate
from geoengine.maps.grid import bounds_of
from geoengine.operations.analyse import MOST_ROWS_IN_MEMORY
from geoengine.operations.overlay import fixes_of, read_study, read_summary
from geoengine.operations.pipeline import write_report
from geoengine.options import LandscapeOptions, RenameOptions
from geoengine.own_files import MANIFEST, read_manifest
from geoengine.progress import Progress
from geoengine.result import Result
from geoengine.store.rasters import read_dominant, read_map
from geoengine.store.renaming import Renaming
from geoengine.store.staging import Stage, staged_revision
from geoengine.store.styles import StateNames, colours_of
from geoengine.wording import counted

_OWNERS = ("analyse", "overlay", "files")  # the entries of a manifest whose files show these states


def run(options: RenameOptions, progress: Progress) -> Result:
    fixes = options.analysis / "analysis.gpkg" if options.analysis.is_dir() else options.analysis
    is_folder = not (manifest := fixes.with_name(f".{fixes.name}{MANIFEST}")).exists()
    manifest, prefix = (fixes.with_name(MANIFEST), "") if is_folder else (manifest, f"{fixes.stem}.")
    listed = {
        name: owner for owner, names in read_manifest(manifest).items() if owner in _OWNERS for name in names
    }
    listed |= {} if is_folder else {fixes.name: "files"}  # its seal speaks for it
    files = [name for name in listed if (fixes.parent / name).is_file()]
    if fixes.name not in files or f"{prefix}model.json" not in files:
        raise InputError(
            f"{options.analysis} is not a whole analysis. Give the results folder of analyse, or the GeoPackage from "
            "states, with the files that were written beside it."
        )
    old = load_model(fixes.with_name(f"{prefix}model.json")).names
    renaming = Renaming(old, _new_names(old, options))
    recorded = read_summary(fixes)
    apart = recorded.get("options", {}).get("separate_models")
    report = [name for name in files if name == f"{prefix}report.html" or name.startswith("figures/")]
    files = [name for name in files if name not in report and not (apart and name.startswith("groups/"))]
    redraw = report and options.report
    if redraw and (recorded.get("analysed_fixes", 0) > MOST_ROWS_IN_MEMORY or not fixes_of(fixes).is_file()):
        raise InputError(
            "The report cannot be drawn again, since the fixes were not written or are too many to hold. Pass "
            "--no-report to rename without it, or run analyse with --model and --state-names."
        )

    warnings = ["The groups have states of their own, which keep their names."] if apart else []
    with keeping_finished(fixes.parent), staged_revision(manifest, options.overwrite, report) as stage:
        for done, name in enumerate(files):
            progress("Renaming", done / len(files))
            try:
                renaming.copy(fixes.parent / name, stage.path(name))
            except (ValueError, LookupError, SyntaxError, sqlite3.DatabaseError) as problem:
                raise InputError(
                    f"{fixes.parent / name} is no longer as it was written ({problem}). Restore it, or move it away."
                ) from None
        if redraw:
            of_overlay = (
                listed[f"{prefix}report.html"] == "overlay" if f"{prefix}report.html" in report else False
            )
            warnings += _redraw(stage, fixes.name, prefix, of_overlay, progress)
    new, colours = renaming.new, colours_of(renaming.new)
    lines = [f"State {k + 1}, {old[k]}, is now {new[k]} ({colours[k]})." for k in range(len(old))]
    lines.append("A new fit names its states afresh, unless it is given --state-names.")
    return Result(
        {"state_names": list(new), "state_colours": list(colours)}, tuple(lines), tuple(warnings), stage.files
    )


def _new_names(old: Sequence[str], options: RenameOptions) -> StateNames:
    """An entry that is empty, or a colour that is left off the end, stays as it is."""
    names, colours, count = options.state_names or old, options.colours, counted(len(old), "state")
    if not options.state_names and not any(colours):
        raise OptionError(f"Give --state-names or --colours. The states are now: {', '.join(old)}.")
    if len(names) != len(old):
        raise OptionError(f"--state-names gives {counted(len(names), 'name')} for {count}: {', '.join(old)}.")
    if len(colours) > len(old):
        raise OptionError(f"--colours gives {counted(len(colours), 'colour')} for {count}.")
    names = [name or before for name, before in zip(names, old, strict=True)]
    if len({name.casefold() for name in names}) < len(names):
        raise OptionError(f"--state-names must all be different, not {','.join(names)}.")
    if not any(colours):
        return StateNames.of(names, getattr(old, "colours", ()))
    return StateNames.of(
        names, [_colour(new or before) for new, before in zip_longest(colours, colours_of(old))]
    )


def _colour(text: str) -> str:
    try:
        return f"#{bytes(ImageColor.getrgb(text)[:3]).hex()}"
    except ValueError:
        raise OptionError(
            f"--colours takes names such as orange, and codes such as #1b9e77, not {text!r}."
        ) from None


def _redraw(stage: Stage, fixes: str, prefix: str, of_overlay: bool, progress: Progress) -> list[str]:
    """Draw the report from the renamed files. Return what it now lacks."""
    study, result = read_study(stage.folder / fixes, progress)
    asked, tracks = result.summary.get("options", {}), study.states.tracks
    if of_overlay:
        overlay = json.loads((stage.folder / "overlay.json").read_bytes())
        asked = asked | overlay.pop("options")
        result = replace(result, summary=overlay | result.summary | {"overlay": overlay["overlay"]})
    if not prefix and all(
        (stage.destination / name).is_file() for name in ("states.tif", "dominant_state.tif")
    ):
        study = _as_mapped(study, stage.destination, result.summary)

    layers: list[MapLayer] = []
    warnings = []
    if "overlay" in result.summary:
        known = {field.name for field in fields(LandscapeOptions)} - {"class_names"}
        landscape = LandscapeOptions(**{name: asked[name] for name in known & asked.keys()})
        try:
            layers = open_landscape(landscape, study.projection, bounds_of(tracks.xy), progress)
        except GeoengineError as problem:
            warnings.append(f"The maps of the report now lack the landscape. {problem}")
    drivers = prediction = None
    if "drivers" in result.summary and not of_overlay and (stage.folder / "drivers.json").is_file():
        drivers = json.loads((stage.folder / "drivers.json").read_bytes())
        if (raster := stage.destination / "prediction.tif").is_file():
            grid, predicted, label, unit = read_map(raster)
            prediction = PredictionMap(replace(study.canvas, grid=grid), predicted.values[0], label, unit)
    alone_as = f"{prefix}report.html" if prefix else ""
    write_report(stage, result, progress, study, layers, alone_as, drivers, prediction)
    return warnings


def _as_mapped(study: Study, folder: Path, summary: dict[str, Any]) -> Study:
    """Return the study with the maps that were written. Its fixes alone would lack some of the rest."""
    held_out: Any = "time" if summary.get("maps", {}).get("held_out") == "blocks of time" else "units"

    def written(name: str) -> Estimate | None:
        return read_map(folder / name, held_out)[1] if (folder / name).is_file() else None

    grid, states, _, _ = read_map(folder / "states.tif", held_out)
    canvas, use = replace(study.canvas, grid=grid), written("use.tif")
    dominant = read_dominant(folder / "dominant_state.tif")
    maps = Maps(
        sum_maps(canvas, study.states), states, dominant, written("entropy.tif"), use.values if use else None
    )
    files = {
        row["group"]: folder / f"{row['folder']}/dominant_state.tif" for row in summary.get("groups", ())
    }
    groups = {label: read_dominant(file) for label, file in files.items() if file.is_file()}
    return replace(study, canvas=canvas, drawn=maps, groups=groups)
