"""What is said of how well maps predict."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from geoengine.maps.canvas import Canvas
from geoengine.maps.estimates import Skill
from geoengine.result import Result

Skills = Sequence[tuple[Sequence[str], Skill]]
"""Of each raster, with a key for each of its bands."""


def held_out(skill: Skill, canvas: Canvas) -> str:
    return f"{canvas.unit}s" if skill.held_out == "units" else "blocks of time"


def as_score(r2: float) -> str:
    """Round R², but not to a negative zero.

    >>> as_score(0.207), as_score(-0.001)
    ('0.21', '0.00')
    """
    return f"{round(r2, 2) + 0:.2f}"


def skill_facts(skills: Skills, canvas: Canvas) -> dict[str, Any]:
    """Return each map's held-out R², and how it was made and tested."""

    def by_key(field: str) -> dict[str, Any]:
        return {
            key: each for keys, skill in skills for key, each in zip(keys, getattr(skill, field), strict=True)
        }

    def numbers(field: str) -> dict[str, float | None]:
        return {key: None if np.isnan(each) else round(float(each), 4) for key, each in by_key(field).items()}

    facts = {
        "method": canvas.method,
        "held_out": held_out(skills[0][1], canvas),
        "skill_errors": numbers("error"),
        "notes": {key: note for key, note in by_key("notes").items() if note},
    }
    return {"map_skill": numbers("r2"), "maps": facts}


def skill_account(skills: Skills, canvas: Canvas, names: Mapping[str, str] | None = None) -> Result:
    """Say how well each map predicts. `names` are those of any keys that have a better one."""
    facts = skill_facts(skills, canvas)
    notes, names = facts["maps"]["notes"], names or {}
    scores = [
        f"{names.get(key, key)} {as_score(r2)}" + f" ({notes.get(key)})" * (key in notes)
        for key, r2 in facts["map_skill"].items()
        if r2 is not None
    ]
    if not scores:
        return Result(facts, ("The tracks cross the same ground too seldom to test the maps.",) * bool(notes))
    line = f"R\N{SUPERSCRIPT TWO} of the maps on held-out {facts['maps']['held_out']}: {', '.join(scores)}."
    if canvas.method == "estimated" and any(skill.note for _, skill in skills):
        line += " Without skill, a map is drawn nearly flat; --smoothing shows what was seen at each place."
    return Result(facts, (line,))
