"""Hidden Markov models: one inference core, with emission families and transition models that plug in.

Other packages import from here, never from the modules within.
"""

from geoengine.hmm.checks import autocorrelation, emit, long_run_shares, shares_through_cycle
from geoengine.hmm.circular import Circular, wrapped
from geoengine.hmm.documents import reading_model
from geoengine.hmm.families import FAMILIES
from geoengine.hmm.fitting import MOST_STATES, check_independent, check_varies, fit_states, refine
from geoengine.hmm.intervals import Uncertainty, interval_of
from geoengine.hmm.model import StateModel
from geoengine.hmm.per_track import TrackModels, fit_each
from geoengine.hmm.positive import Positive
from geoengine.hmm.series import Series
from geoengine.hmm.structure import Statistics
from geoengine.hmm.switching import Markov
from geoengine.hmm.tables import COLUMNS

__all__ = [
    "COLUMNS",
    "FAMILIES",
    "MOST_STATES",
    "Circular",
    "Markov",
    "Positive",
    "Series",
    "StateModel",
    "Statistics",
    "TrackModels",
    "Uncertainty",
    "autocorrelation",
    "check_independent",
    "check_varies",
    "emit",
    "fit_each",
    "fit_states",
    "interval_of",
    "long_run_shares",
    "reading_model",
    "refine",
    "shares_through_cycle",
    "wrapped",
]
