"""Warns of options that were given to `analyse` or `states`, and that nothing in the run uses."""

from geoengine.options.modelling import ModellingOptions
from geoengine.result import Result
from geoengine.steps.observing import observes_entropy

_OF_ENTROPY = ("dimension", "lag", "scaling", "use_altitude")
_OF_COVARIATES = ("weather", "neighbours", "species", "neighbour_radius", "radius", "categorical")
_OF_DRIVERS = ("target", "focal", "covariate", "exclude", "max_terms")
_OF_OVERLAY = ("class_field", "near", "permutations", "corridor_tracks")


def idle_options(options: ModellingOptions) -> Result:
    """Return a warning for each kind of them. The options must have been settled."""
    has_covariates = bool(options.landscape or options.transition_covariate or options.model)
    uses = (
        (_OF_ENTROPY, observes_entropy(options), "entropy is not observed"),
        (_OF_COVARIATES, has_covariates, "there is no --transition-covariate or --landscape"),
        (_OF_DRIVERS, options.landscape, "there is no --landscape. `drivers` can do without one"),
        (_OF_OVERLAY, options.landscape, "there is no --landscape"),
    )
    warnings = []
    for names, are_used, reason in uses:
        if not are_used and (idle := [name for name in names if name in options.given]):
            flags = ", ".join(f"--{name.replace('_', '-')}" for name in idle)
            warnings.append(f"{flags} had no effect, because {reason}.")
    return Result(warnings=tuple(warnings))
