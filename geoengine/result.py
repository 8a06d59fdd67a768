"""What an operation, and each step of one, hands back."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True, repr=False)
class Result:
    """The outcome of an operation. Printed, or shown in a notebook, it is the closing summary.

    `summary` holds the facts as plain JSON values, `lines` the same in sentences, and `warnings` what a
    user should weigh before trusting the result. `files` lists what was written, and `failures` counts the jobs
    of a batch that failed. The results of steps add up to that of the whole.
    """

    summary: dict[str, Any] = field(default_factory=dict)
    lines: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()
    failures: int = 0

    def __add__(self, later: Result) -> Result:
        return Result(
            self.summary | later.summary,
            self.lines + later.lines,
            self.warnings + later.warnings,
            self.files + later.files,
            self.failures + later.failures,
        )

    def __repr__(self) -> str:
        parts = [*self.lines, *(f"Warning: {warning}" for warning in self.warnings)]
        if files := [file for file in self.files if file.suffix not in (".qml", ".msk")]:
            top = min((file.parent for file in files), key=lambda folder: len(folder.parts))
            names = dict.fromkeys(
                file.relative_to(top).parts[0] + "/" * (file.parent != top) for file in files
            )
            parts.append(f"Wrote to {top.absolute()}: {', '.join(names)}")
        return "\n".join(parts)
