"""Reads a study file, in TOML, as a list of checked jobs."""

import glob
import itertools
import math
import tomllib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from geoengine.errors import GeoengineError, InputError, OptionError
from geoengine.options import OPERATIONS, Kind, Operation, as_key, parse_options, respell
from geoengine.reading import names_a_file
from geoengine.store.staging import folder_names

FORMAT_VERSION = 1
MOST_JOBS = 10_000
_OPERATIONS = {
    name: operation
    for name, operation in OPERATIONS.items()
    if {Kind.TRACKS, Kind.OUTPUT_FOLDER} <= {option.kind for option in operation.options}
}
_PATHS = {
    option.name
    for operation in _OPERATIONS.values()
    for option in operation.options
    if option.kind in (Kind.TRACKS, Kind.LAYER, Kind.FILE)
}


@dataclass(frozen=True)
class Job:
    """One analysis: a study, at one value of each swept option."""

    name: str  # its folder, within that of the batch
    study: str
    swept: dict[str, Any]
    options: Any  # of the operation
    batch_folder: Path
    operation: Operation


def read_study_file(path: Path, out: Path | None = None) -> tuple[Path, list[Job]]:
    """Return the batch's folder and its jobs, or raise one error that lists every problem in the file."""
    try:
        shared = _spelt_as_in_python(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except OSError as problem:
        raise InputError(f"Cannot read {path}: {problem.strerror}.") from None
    except ValueError as problem:
        raise InputError(
            f"{path} is not TOML in UTF-8: {problem}. Put text in quotes, and Windows paths in single ones."
        ) from None
    if shared.pop("format_version", FORMAT_VERSION) != FORMAT_VERSION:
        raise InputError(f"{path} is not in format_version {FORMAT_VERSION}. Upgrade geoengine.")
    base = path.absolute().parent
    written_out = shared.pop("out", f"{path.stem}_results")
    out = out.absolute() if out else base / Path(str(written_out)).expanduser()
    studies = shared.pop("study", {})
    studies = [studies] if isinstance(studies, dict) else studies
    if not isinstance(studies, list) or not studies or not all(isinstance(study, dict) for study in studies):
        raise InputError(f"In {path}, each study must be a table that starts with [[study]].")

    studies = [shared | _spelt_as_in_python(study) for study in studies]
    names = [str(study.pop("name", f"study{number}")) for number, study in enumerate(studies, start=1)]
    problems = [f"Two studies are named {name!r}." for name, uses in Counter(names).items() if uses > 1]
    jobs: list[Job] = []
    for name, folder, study in zip(names, folder_names(names), studies, strict=True):
        try:
            jobs += _jobs(name, folder, study, base, out)
        except GeoengineError as problem:
            problems += [f"Study {name!r}: {line}" for line in str(problem).splitlines()]
    if len(jobs) > MOST_JOBS:
        problems.append(f"There are {len(jobs):,} jobs, and the limit is {MOST_JOBS:,}.")
    if problems:
        raise OptionError("\n".join([f"{path} has mistakes, so nothing was run.", *problems]))
    return out, jobs


def _jobs(name: str, folder: str, study: dict[str, Any], base: Path, out: Path) -> list[Job]:
    wanted = study.pop("operation", "analyse")
    if (operation := _OPERATIONS.get(str(wanted).lower())) is None:
        raise OptionError(f"operation must be one of {', '.join(_OPERATIONS)}, not {wanted!r}.")
    sweep = study.pop("sweep", {})
    if not isinstance(sweep, dict) or not all(
        isinstance(values, list) and values for values in sweep.values()
    ):
        raise OptionError(
            "[study.sweep] must give a list of values for each option, as in window = [20, 30]."
        )
    sweep = _spelt_as_in_python(sweep)
    if "out" in study or "out" in sweep:
        raise OptionError("Set out once, at the top of the file. Each study gets a folder within it.")
    if (count := math.prod(map(len, sweep.values()))) > MOST_JOBS:
        raise OptionError(f"The sweep makes {count:,} jobs, and the limit is {MOST_JOBS:,}.")
    choices = [dict(zip(sweep, values, strict=True)) for values in itertools.product(*sweep.values())]
    labels = [",".join(f"{key}={_label(value)}" for key, value in swept.items()) for swept in choices]
    if len(set(labels)) < len(labels):
        raise OptionError("The sweep lists a value twice.")

    jobs, problems = [], []
    for swept, label in zip(choices, folder_names(labels), strict=True):
        job = f"{folder}/{label}" if swept else folder
        given = {key: _located(base, key, value) for key, value in (study | swept).items()}
        try:
            jobs.append(
                Job(job, name, swept, parse_options(operation, given | {"out": out / job}), out, operation)
            )
        except OptionError as problem:
            problems += in_keys(str(problem), operation, given).splitlines()
    if problems:
        raise OptionError("\n".join(dict.fromkeys(problems)))
    return jobs


def in_keys(message: str, operation: Operation, given: dict[str, Any]) -> str:
    """Return a message about a job, with its options spelled as in the study file."""
    return respell(message, as_key, operation, given.values())


def _spelt_as_in_python(table: dict[str, Any]) -> dict[str, Any]:
    return {key.lower().replace("-", "_"): value for key, value in table.items()}


def _label(value: Any) -> str:
    if isinstance(value, list):
        return "+".join(map(_label, value))
    return str(value).lower() if isinstance(value, bool) else str(value)


def _located(base: Path, option: str, value: Any) -> Any:
    if option == "transition_covariate":  # a column, a layer's name or a file
        names = [
            name.strip()
            for one in (value if isinstance(value, list) else [value])
            for name in str(one).split(",")
        ]
        return [
            _beside(base, name) if names_a_file(base / Path(name).expanduser()) else name
            for name in names
            if name
        ]
    return _beside(base, value) if option in _PATHS else value


def _beside(base: Path, value: Any) -> Any:
    """Paths count from the study file, so that a batch does the same from wherever it is started."""
    if isinstance(value, list):
        return [_beside(base, one) for one in value]
    if not isinstance(value, str):
        raise OptionError(f"A path must be text in quotes, not {value!r}.")
    path = Path(value).expanduser()
    is_pattern = not (base / path).exists() and any(sign in value for sign in "*?[")
    return str((Path(glob.escape(str(base))) if is_pattern else base) / path)
