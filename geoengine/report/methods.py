"""The methods paragraph, with the settings of this run, and the works that it cites."""

from collections.abc import Iterator

from geoengine import __version__
from geoengine.association.permutation import FEWEST_UNITS
from geoengine.report.findings import target_of
from geoengine.report.schema import Summary
from geoengine.wording import counted, duration, listed, metres

_WORKS = {
    "Avgar et al. 2016": "Avgar T, Potts JR, Lewis MA, Boyce MS (2016). Integrated step selection analysis: bridging "
    "the gap between resource selection and animal movement. Methods in Ecology and Evolution 7(5): 619-630. "
    "doi:10.1111/2041-210X.12528",
    "Fleming et al. 2015": "Fleming CH, Fagan WF, Mueller T, Olson KA, Leimgruber P, Calabrese JM (2015). Rigorous "
    "home range estimation with movement data: a new autocorrelated kernel density estimator. Ecology 96(5): "
    "1182-1188. doi:10.1890/14-2010.1",
    "Fleming and Calabrese 2017": "Fleming CH, Calabrese JM (2017). A new kernel density estimator for accurate "
    "home-range and species-range area estimation. Methods in Ecology and Evolution 8(5): 571-579. "
    "doi:10.1111/2041-210X.12673",
    "Lascelles et al. 2016": "Lascelles BG, Taylor PR, Miller MGR, et al. (2016). Applying global criteria to "
    "tracking data to define important areas for marine conservation. Diversity and Distributions 22(4): 422-431. "
    "doi:10.1111/ddi.12411",
    "Pérez-Barbería et al. 2015": "Pérez-Barbería FJ, Small M, Hooper RJ, Aldezabal A, Soriguer-Escofet R, Bakken GS, "
    "Gordon IJ (2015). State-space modelling of the drivers of movement behaviour in sympatric species. "
    "PLoS ONE 10(11): e0142707. doi:10.1371/journal.pone.0142707",
    "Roberts et al. 2004": "Roberts S, Guilford T, Rezek I, Biro D (2004). Positional entropy during pigeon "
    "homing I: application of Bayesian latent state modelling. "
    "Journal of Theoretical Biology 227(1): 39-50. doi:10.1016/j.jtbi.2003.07.002",
    "Westfall and Young 1993": "Westfall PH, Young SS (1993). Resampling-Based Multiple Testing: Examples and Methods "
    "for p-Value Adjustment. Wiley, New York.",
}


def describe_methods(summary: Summary) -> tuple[str, list[str]]:
    """Return a paragraph on the steps that the summary records, and its references."""
    version = summary.get("versions", {}).get("geoengine", __version__)
    steps = (_cleaning, _entropy, _states, _maps, _ranges, _selection, _overlay, _drivers)
    sentences = [sentence for step in steps for sentence in step(summary)]
    paragraph = " ".join([f"The analysis used geoengine {version}.", *sentences])
    return paragraph, [reference for citation, reference in _WORKS.items() if citation in paragraph]


def _cleaning(summary: Summary) -> Iterator[str]:
    if "input_rows" not in summary:
        return
    yield (
        f"We analysed {counted(summary['tracks'], 'track')} of {counted(summary['animals'], 'animal')} "
        f"({counted(summary['input_rows'], 'record')}), with steps expressed per {duration(summary['interval'])}, in "
        f"{summary['coordinate_operation']['name']}."
    )
    rows, cleaning = summary["rows"], summary.get("cleaning", {})
    removed = {
        "no_position": "without a position",
        "no_time": "without a readable time",
        "marked_outlier": "marked as outlying in the input",
        "duplicate": "duplicated",
        "spike": f"in position spikes (speed limit {cleaning.get('speed_limit') or 0:.3g} m/s)",
        "after_arrival": f"after arrival within {metres(cleaning.get('arrival_radius') or 0)} of the destination",
        "not_deployed": "from before deployment, transport, or after death or loss",
    }
    if cleaning and (
        parts := [f"{rows[status]:,} {why}" for status, why in removed.items() if rows.get(status)]
    ):
        yield f"Of the records, we removed {', '.join(parts)}."
    if thinned := rows.get("thinned"):
        yield f"Of those kept, {thinned:,} lay within a step, and were given its state."
    if skipped := summary.get("skipped_tracks"):
        yield f"No state could be given to {counted(len(skipped), 'track')}."
    if herds := summary.get("herds"):
        yield f"{sum(map(len, herds))} animals moved together, and counted as {counted(len(herds), 'sample')}."
    if colonies := summary.get("colonies"):
        radii = sorted({colony["radius"] for colony in colonies})
        within = " to ".join(dict.fromkeys(map(metres, (radii[0], radii[-1]))))
        yield f"Fixes within {within} of their colony were counted as time there, and took no part in any fit."
    if trips := summary.get("trips"):
        least = " to ".join(dict.fromkeys(map(duration, (trips["shortest_s"][0], trips["shortest_s"][-1]))))
        yield f"A trip was an absence of at least {least} that went beyond twice that distance."
    if summary.get("activity", {}).get("clock") == "solar_hour":
        yield (
            "For the daily rhythm, steps were divided among the hours of local apparent solar time, and among day, "
            "civil twilight and night."
        )
    if summary.get("share_rest") and (radius := cleaning.get("silence_radius")):
        yield f"A silence of the tag that ended within {metres(radius)} of its start was counted as rest."


def _entropy(summary: Summary) -> Iterator[str]:
    if "entropy_fixes" not in summary:
        return
    options, radius = summary["options"], summary.get("cleaning", {}).get("rest_radius")
    scaling = (
        "centred but, unlike in that paper, not scaled, so that entropy does not depend on heading"
        if options["scaling"] == "isotropic"
        else "centred and scaled to unit variance"
    )
    yield (
        f"Track entropy (Roberts et al. 2004) was the Shannon entropy of the normalised singular values of the delay "
        f"matrix of positions{' and altitudes' * options['use_altitude']} in sliding windows of {options['window']} "
        f"fixes (embedding dimension {options['dimension']}, lag {options['lag']}), with columns {scaling}."
    )
    if radius:
        yield f"Windows in which the animal rested (within {metres(radius)}) were given no entropy."


def _states(summary: Summary) -> Iterator[str]:
    if "n_states" not in summary:
        return
    if "methods" in summary:
        yield summary["methods"]
        if "intervals" in summary:
            yield "Each 95% interval is the widest of the Wald interval and the cluster-robust ones."
            yield f"The {summary['intervals']}"
        if curves := [curve for curve in summary.get("long_run_curves", ()) if curve["p_value"] is not None]:
            yield f"The covariates of switching were: {', '.join(curve['covariate'] for curve in curves)}."
    else:
        states = counted(summary["n_states"], "state")
        yield f"Fixes were assigned to the {states} of a hidden Markov model fitted earlier."


def _maps(summary: Summary) -> Iterator[str]:
    if "cell_size" not in summary:
        return
    radius, cells = summary["options"].get("smoothing"), f"in cells of {metres(summary['cell_size'])}"
    kernel = (
        "a 3 \N{MULTIPLICATION SIGN} 3 binomial kernel"
        if radius is None
        else f"a Gaussian of {metres(radius)}"
    )
    smoothed = "." if radius == 0 else f", smoothed with {kernel} normalised over visited cells."
    facts = summary.get("maps")
    if facts is None or facts["method"] == "paper":
        yield f"Maps show the mean over tracks of each track's own mean {cells}{smoothed}"
    elif facts["method"] == "gaussian":
        yield f"Maps show time-weighted means {cells}{smoothed}"
    else:
        yield (
            f"Maps were estimated {cells} from each animal's time-weighted mean there, counted once for each separate "
            "visit. Kernel means at several scales were each shrunk towards the next coarser, by amounts chosen by "
            f"five-fold cross-validation over {facts['held_out']}; skill is the R\N{SUPERSCRIPT TWO} from a second "
            "cross-validation around that choice. Exceptionally long stays kept their share of their cell's time. "
            "The dominant state of a cell was that with the most time in it and its eight neighbours, weighted "
            "1, 2, 1, with such stays counted in their own cell only."
        )


def _ranges(summary: Summary) -> Iterator[str]:
    if not (ranges := summary.get("ranges")):
        return
    yield "Each fix was weighted by the time that it stands for" + (
        ", and for the range of a state also by that state's probability." if ranges["state_names"] else "."
    )
    if ranges["residents"]:
        yield (
            f"Home ranges of {counted(ranges['residents'], 'resident animal')} were estimated by autocorrelated "
            "kernel density (Fleming et al. 2015) with a correction of area (Fleming and Calabrese 2017), on the "
            "IID, OU or OUF movement model with the lowest AICc, fitted by perturbative hybrid REML."
        )
    if count := len(ranges["not_resident"]):
        yield f"For {counted(count, 'animal')} not resident, the ground used was estimated with Brownian bridges."
    if ranges["representativeness"] is not None:
        yield (
            "The population's distribution was the mean of the animals', with jackknife intervals of area, and its "
            "representativeness was judged by resampling animals (after Lascelles et al. 2016)."
        )


def _selection(summary: Summary) -> Iterator[str]:
    if not (found := summary.get("selection")):
        return
    overall = found["parts"][0]
    yield (
        f"We fitted step selection functions by conditional logistic regression to {counted(overall['steps'], 'step')}"
        f"{', and within states' * (len(found['parts']) > 1)}. Each step was compared with {found['alternatives']} "
        "alternatives of the same length, with turns from the animal's own von Mises distribution. Covariates were "
        "measured at the end of each step. As in integrated step selection (Avgar et al. 2016), the model also held "
        "movement terms: the cosine of the turn, its interactions with the lengths of the step and the one before"
        + (", and the distance from the animal's centre with its square." if overall["has_pull"] else ".")
    )
    if found["jittering"]:
        yield f"No function was fitted within {listed(found['jittering'])}, whose steps resembled errors of position."
    if found["curved"]:
        yield "Gaussian radial basis functions were added where they shortened the description length."
    held_out = f"{found['unit']}s" if overall["over_units"] else "stretches of time"
    if overall["over_units"]:
        yield f"Coefficients varied normally between {held_out}, and were fitted by penalised quasi-likelihood."
    yield (
        f"Each interval is the wider of those robust to clustering by {held_out} and by place. Effects were mapped if "
        f"significant at 5% by Holm's rule, and if they improved the likelihood of held-out {held_out}."
    )


def _overlay(summary: Summary) -> Iterator[str]:
    if not (overlay := summary.get("overlay")):
        return
    if tests := overlay["tests"]:
        rings = (
            " at the same distance from the same start or end of tracks, leaving out fixes within "
            f"{metres(overlay['left_out_m'])} of those"
        ) * (overlay["left_out_share"] > 0)
        yield (
            f"We compared behaviour inside areas, or within {metres(overlay['near_m'])} of lines, points, scarce areas "
            f"and edges, with that elsewhere{rings}. Each studentised difference was referred to "
            f"{overlay['permutations']:,} random rigid displacements (rotation and shift) of all tracks together over "
            f"the landscape, which was mirrored at its edges. P-values were two-sided and corrected for "
            f"{counted(len(tests), 'test')} by the step-down maximum statistic (Westfall and Young 1993). The 95% "
            f"intervals are the wider of that from the displacements and, given at least {FEWEST_UNITS} animals or "
            f"groups, a jackknife over them. One fix's state rests on about {metres(tests[0]['resolution_m'])} of path."
        )
    yield (
        "Corridors were sets of at least four touching cells in which the most direct state was dominant and "
        f"was shared by at least {counted(overlay['corridors']['fewest_tracks'], 'track')}."
    )


def _drivers(summary: Summary) -> Iterator[str]:
    if drivers := summary.get("drivers"):
        skill = drivers["skill"]
        yield (
            f"We modelled {target_of(summary)} from {counted(len(drivers['importance']), 'covariate')} with "
            "linear terms and Gaussian radial basis functions chosen by minimum description length (Pérez-Barbería et "
            "al. 2015), using an effective sample size to allow for autocorrelation. A layer, weather series or "
            "column was kept only if it beat Gaussian random fields with its own variogram in space and time. "
            f"Skill and importance were measured on held-out {skill['held_out']} in {skill['folds']} folds."
        )
