"""Hidden Markov models: one inference core, with emission families and transition models that plug in.

Other packages import from here, never from the modules within.
"""

from geoengine.hmm.contrasts import Verdict
from geoengine.hmm.em import Statistics
from geoengine.hmm.emissions import FAMILIES, Circular, Positive, wrapped
from geoengine.hmm.fitting import (
    MOST_STATES,
    TrackModels,
    check_independent,
    check_varies,
    fit_each,
    fit_states,
    refine,
)
from geoengine.hmm.model import StateModel, autocorrelation, emit, reading_model
from geoengine.hmm.series import Series, estimate_overlap
from geoengine.hmm.smoothing import Spline
from geoengine.hmm.transitions import Markov, long_run_shares, shares_through_cycle
from geoengine.hmm.uncertainty import COLUMNS, Uncertainty, interval_of

__all__ = [
    "COLUMNS",
    "FAMILIES",
    "MOST_STATES",
    "Circular",
    "Markov",
    "Positive",
    "Series",
    "Spline",
    "StateModel",
    "Statistics",
    "TrackModels",
    "Uncertainty",
    "Verdict",
    "autocorrelation",
    "check_independent",
    "check_varies",
    "emit",
    "estimate_overlap",
    "fit_each",
    "fit_states",
    "interval_of",
    "long_run_shares",
    "reading_model",
    "refine",
    "shares_through_cycle",
    "wrapped",
]
