"""How well maps predict animals that they were not made from, scored apart from the estimator's own check.

Each map is made again without a fifth of the birds, choice of smoothing included. R² is that of each held-out
track's mean over its fixes in each cell. Where a map has no value, it is taken as flat. Takes a few minutes.
"""

import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import shapely

import geoengine
from benchmarks.harness import ROOT, real_data
from geoengine.behaviour.maps import Maps, sum_maps
from geoengine.behaviour.states import States
from geoengine.maps.canvas import Canvas
from geoengine.options import MappingOptions

_SAMPLE = ROOT / "sample_layers"


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def canvas_of(fit: States, **options: bool) -> Canvas:
    return Canvas.of(fit.tracks, fit.paths.xy, MappingOptions(**options))


def cells_of(canvas: Canvas, xy: np.ndarray) -> np.ndarray:
    column, line = canvas.grid.cell_coordinates(xy).astype(int).T
    return line * canvas.grid.columns + column


def bands_of(maps: Maps) -> np.ndarray:
    """Return (cells, entropy and then each state)."""
    return np.column_stack(
        [band.ravel() for band in (*(maps.entropy.values if maps.entropy else ()), *maps.states.values)]
    )


def only(fit: States, wanted: np.ndarray) -> States:
    return replace(fit, state=np.where(wanted, fit.state, 0))


def held_out_r2(fit: States, canvas: Canvas) -> np.ndarray:
    fix, fold = fit.paths.fix, fit.tracks.animal % 5
    fixes = pd.DataFrame(np.column_stack([fit.mapped_entropy[fix], fit.probabilities[fix]]))
    seen = fixes.groupby([fold[fix], fit.paths.track, cells_of(canvas, fit.paths.xy)]).mean()
    errors = np.zeros((2, fixes.shape[1]))
    for left_out in range(5):
        bands = bands_of(Maps.of(sum_maps(canvas, only(fit, fold != left_out)), canvas))
        own, flat = seen.loc[left_out], seen.drop(left_out).mean().to_numpy()
        mapped = bands[own.index.get_level_values(1)]
        errors += [((own - each) ** 2).sum() for each in (np.where(np.isnan(mapped), flat, mapped), flat)]
    return 1 - errors[0] / errors[1]


def pigeons() -> None:
    fit = geoengine.fit_behaviour(real_data() / "pigeons/flack2014_all.csv.gz")
    row("Flights", "Map", "Entropy", *fit.names)
    rng, count = np.random.default_rng(0), len(fit.tracks.identities.track_names)
    for size, draws in ((count, 1), (48, 10)):
        studies = [
            only(fit, np.isin(fit.tracks.track, rng.choice(count, size, replace=False))) for _ in range(draws)
        ]
        usual, paper = canvas_of(fit), canvas_of(fit, paper_map=True)
        own = [Maps.of(sum_maps(usual, study), usual).skills for study in studies]
        for name, scores in (
            ("--paper-map", [held_out_r2(study, paper) for study in studies]),
            ("default", [held_out_r2(study, usual) for study in studies]),
            ("its map_skill", [np.concatenate([skill.r2 for _, skill in skills]) for skills in own]),
        ):
            spans = zip(np.mean(scores, axis=0), np.min(scores, axis=0), np.max(scores, axis=0), strict=True)
            row(
                size,
                name,
                *(f"{mean:.3f}" + f" ({low:.2f} to {high:.2f})" * (draws > 1) for mean, low, high in spans),
            )
    start = time.process_time()
    bands_of(Maps.of(sum_maps(usual, fit), usual))
    print(f"All maps of {count} flights take {time.process_time() - start:.2f} s of CPU time.\n")


def no_pattern(folder: Path, trials: int = 10) -> None:
    """The spread of the entropy map, where behaviour has nothing to do with place."""
    row("No pattern", "Map", "S.d. of the map (bits)", "Trials that claim skill")
    fits = [
        geoengine.fit_behaviour(
            geoengine.simulate(folder / f"{seed}.csv", count=48, seed=seed).files[0], states=3
        )
        for seed in range(trials)
    ]
    for paper_map in (True, False):
        canvases = [canvas_of(fit, paper_map=paper_map) for fit in fits]
        made = [
            Maps.of(sum_maps(canvas, fit), canvas).entropy for fit, canvas in zip(fits, canvases, strict=True)
        ]
        spreads, claims = zip(
            *((np.nanstd(one.values[0]), one.skill.is_shown[0]) for one in made if one), strict=True
        )
        row(
            "48 flights",
            "--paper-map" if paper_map else "default",
            f"{np.mean(spreads):.3f}",
            f"{sum(claims)} of {trials}",
        )
    print()


def sharpness() -> None:
    """How much of the step in entropy at the sample's roads and woods the maps keep."""
    import pyogrio

    fit = geoengine.fit_behaviour(_SAMPLE / "flights.csv.gz")
    places, entropy = shapely.points(fit.paths.xy), fit.mapped_entropy[fit.paths.fix]
    row("Sample", "Step at the fixes (bits)", "--paper-map", "default")
    for layer, reach in (("roads", 200), ("woods", 0)):
        distance = shapely.distance(
            pyogrio.read_dataframe(_SAMPLE / "landscape.gpkg", layer).union_all(), places
        )
        on, beside = distance <= reach, (distance > reach) & (distance < reach + 450)
        values = [entropy]
        for canvas in (canvas_of(fit, paper_map=True), canvas_of(fit)):
            values.append(bands_of(Maps.of(sum_maps(canvas, fit), canvas))[cells_of(canvas, fit.paths.xy), 0])
        row(layer, *(f"{np.nanmean(each[on]) - np.nanmean(each[beside]):+.2f}" for each in values))
    print()


def dens() -> None:
    """The maps in the fishers' seven cells with the most rest, counted from the fixes alone."""
    fit = geoengine.fit_behaviour(real_data() / "fishers/fishers.csv.gz")
    tracks, canvas = fit.tracks, canvas_of(fit)
    ends = np.flatnonzero(tracks.rested)
    hours = np.bincount(cells_of(canvas, tracks.xy[ends - 1]), np.diff(tracks.time)[ends - 1]) / 3600
    most = np.argsort(-hours)[:7]
    row("Fishers: hours of rest", *hours[most].round())
    for name, each in (("--paper-map", canvas_of(fit, paper_map=True)), ("default", canvas)):
        made = Maps.of(sum_maps(each, fit), each)
        row(f"{name}: dominant state", *made.dominant.state.ravel()[most])
        row(
            f"{name}: probability of state 1",
            *(f"{chance:.2f}" for chance in made.states.values[0].ravel()[most]),
        )


def dominant(name: str, path: Path, by_animal: bool = True) -> None:
    """How much of the time the dominant state gets right, beside the highest band of states.tif."""
    fit = geoengine.fit_behaviour(path)
    canvas, paths = canvas_of(fit), fit.paths
    state, cell = fit.state[paths.fix], cells_of(canvas, paths.xy)
    seconds = paths.seconds_before + paths.seconds_after
    fold = (fit.tracks.animal if by_animal else fit.tracks.time // (4 * 86_400)) % 5

    def mapped(states: States) -> np.ndarray:
        maps = Maps.of(sum_maps(canvas, states), canvas)
        return np.array([maps.dominant.state.ravel(), maps.states.likeliest().ravel()])

    def right(found: np.ndarray) -> str:
        return " / ".join(f"{seconds[each == state].sum() / seconds[each > 0].sum():.0%}" for each in found)

    whole, held_out = mapped(fit), np.zeros((2, len(cell)))
    for left_out in range(5):
        own = fold[paths.fix] == left_out
        held_out[:, own] = mapped(only(fit, fold != left_out))[:, cell[own]]
    commonest = " / ".join(f"{np.bincount(each)[1:].max() / np.count_nonzero(each):.0%}" for each in whole)
    flat = np.bincount(state, seconds).max() / seconds.sum()
    row(name, commonest, right(whole[:, cell]), right(held_out), f"{flat:.0%}")


def dominant_states() -> None:
    row("Dominant / highest band", "Commonest colour", "Time right", "Held out", "With one colour")
    for name in ("collars", "seabirds", "flights"):
        dominant(f"Sample {name}", _SAMPLE / f"{name}.csv.gz")
    for name in ("buffalo", "fishers", "boobies"):
        dominant(name, real_data() / name / f"{name}.csv.gz", by_animal=name == "boobies")
    dominant("pigeons", real_data() / "pigeons/flack2014_all.csv.gz")
    print()


if __name__ == "__main__":
    dominant_states()
    pigeons()
    with tempfile.TemporaryDirectory() as scratch:
        no_pattern(Path(scratch))
    sharpness()
    dens()
