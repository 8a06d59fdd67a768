"""The registry of what can be measured at a fix.

A measure is the function of its name, `f(tracks, progress)`, in a module of `geoengine.measures`.
"""

from __future__ import annotations

from typing import NamedTuple


class Measure(NamedTuple):
    module: str
    unit: str
    family: str  # of the distribution that a state model gives it by default
    help: str
    windowed: bool = False  # it rests on a window of fixes, so that neighbouring values repeat one another


MEASURES = {
    "entropy": Measure("entropy", "bits", "gaussian", "How winding the path is around a fix.", windowed=True),
    "step": Measure("movement", "m", "gamma", "The distance over the ground to the next fix."),
    "speed": Measure("movement", "m/s", "gamma", "That distance over its duration."),
    "turn": Measure("movement", "rad", "von-mises", "The change of heading at a fix, positive to the left."),
    "turning": Measure("movement", "degrees", "gamma", "The size of that turn, left or right."),
    "heading": Measure("movement", "rad", "von-mises", "The direction of the step, anticlockwise from east."),
    "straightness": Measure(
        "movement", "", "gaussian", "Distance gained over distance travelled.", windowed=True
    ),
    "root_speed": Measure(
        "movement", "√(m/s)", "gaussian", "The square root of the net speed over 30 s.", windowed=True
    ),
    "residence_time": Measure("residence", "s", "gamma", "The time spent in a circle around a fix."),
}
