# Written by scripts/write_reference.py from geoengine/options.
# ruff: noqa
# fmt: off
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from os import PathLike
from typing import Any, Literal

from geopandas import GeoDataFrame
from pandas import DataFrame
from pyproj import CRS
from rasterio.io import DatasetReader

from geoengine.progress import Progress
from geoengine.errors import AnalysisError as AnalysisError
from geoengine.errors import Cancelled as Cancelled
from geoengine.errors import GeoengineError as GeoengineError
from geoengine.errors import InputError as InputError
from geoengine.errors import OptionError as OptionError
from geoengine.errors import OutputError as OutputError
from geoengine.result import Result as Result
from geoengine.tracks.tracks import Tracks as Tracks
from geoengine.behaviour.fit import BehaviourFit as BehaviourFit
from geoengine.association.overlay import Overlay as Overlay
from geoengine.association.drivers import DriverFit as DriverFit
from geoengine.association.selection import SelectionFit as SelectionFit
from geoengine.space_use.ranges import Ranges as Ranges
from geoengine.behaviour.trips import Trips as Trips
from geoengine.measures.entropy import track_entropy as track_entropy
from geoengine.hmm.fitting import fit_states as fit_states
from geoengine.rbf.fitting import fit_drivers as fit_drivers
from geoengine.rbf.fitting import fit_series as fit_series
from geoengine.association.predictions import load_drivers as load_drivers

type _Path = str | PathLike[str]
type _Layer = _Path | GeoDataFrame | DatasetReader

__version__: str
__all__ = ['AnalysisError', 'BehaviourFit', 'Cancelled', 'DriverFit', 'GeoengineError', 'InputError',
    'OptionError', 'OutputError', 'Overlay', 'Ranges', 'Result', 'SelectionFit', 'Tracks', 'Trips', 'analyse',
    'associate', 'batch', 'covariates', 'drivers', 'entropy', 'estimate_ranges', 'find_drivers', 'find_trips',
    'fit_behaviour', 'fit_drivers', 'fit_selection', 'fit_series', 'fit_states', 'inspect', 'load_drivers',
    'overlay', 'prepare', 'ranges', 'rasterise', 'read_tracks', 'rename', 'sample', 'selection', 'simulate',
    'states', 'track_entropy', 'trips']

def analyse(
    tracks: _Path | DataFrame | Any | Tracks | Iterable[_Path | DataFrame | Any | Tracks],
    out: _Path,
    *,
    interval: float | str | timedelta | None = None,
    observe: str | Iterable[str] | None = ('auto',),
    states: int | Literal['auto'] | None = 'auto',
    state_names: str | Iterable[str] | None = (),
    landscape: _Layer | Mapping[str, _Layer] | Iterable[_Layer | Mapping[str, _Layer]] | None = (),
    transition_covariate: str | Iterable[str] | None = (),
    track: str | int | Iterable[str | int] | None = (),
    animal: str | int | None = None,
    group: str | int | None = None,
    time: str | int | Iterable[str | int] | None = (),
    x: str | int | None = None,
    y: str | int | None = None,
    altitude: str | int | None = None,
    date_order: Literal['auto', 'dmy', 'mdy', 'ymd'] | None = 'auto',
    time_unit: Literal['auto', 's', 'ms', 'min', 'h', 'd', 'hhmm', 'excel'] | None = 'auto',
    timezone: str | None = None,
    input_crs: str | int | CRS | None = None,
    crs: str | int | CRS | None = None,
    max_dop: float | None = None,
    colony: Sequence[float] | str | Iterable[Sequence[float] | str] | None = (),
    colony_radius: float | None = None,
    find_colony: bool | None = True,
    deployments: _Path | None = None,
    find_undeployed: bool | None = True,
    max_speed: float | None = None,
    max_gap: float | str | timedelta | None = None,
    rest_radius: float | None = None,
    window: int | None = 30,
    dimension: int | None = 5,
    lag: int | None = 1,
    scaling: Literal['isotropic', 'per-column'] | None = 'isotropic',
    use_altitude: bool | None = False,
    categorical: str | Iterable[str] | None = (),
    class_names: _Path | dict | Iterable[_Path | dict] | None = (),
    continuous: str | Iterable[str] | None = (),
    elevation: str | Iterable[str] | None = (),
    complete_layers: bool | None = False,
    radius: float | None = None,
    map_time: str | None = None,
    weather: _Path | None = None,
    neighbours: int | None = None,
    species: str | int | None = None,
    neighbour_radius: float | None = None,
    class_field: str | Iterable[str] | None = (),
    near: float | None = None,
    permutations: int | None = 999,
    corridor_tracks: int | None = None,
    known: str | int | None = None,
    random_effects: Literal['auto', 'animal', 'none'] | None = 'auto',
    effect_shape: Literal['auto', 'linear', 'smooth'] | None = 'auto',
    knots: int | None = None,
    interaction: str | int | None = None,
    per_track: bool | None = False,
    model: _Path | BehaviourFit | None = None,
    target: str | None = 'entropy',
    focal: str | None = None,
    covariate: str | Iterable[str] | None = (),
    exclude: str | Iterable[str] | None = (),
    max_terms: int | None = 40,
    cell_size: float | None = None,
    smoothing: float | None = None,
    extent: Sequence[float] | str | None = None,
    paper_map: bool | None = False,
    by: str | int | Iterable[str | int] | None = (),
    period: Literal['none', 'year', 'season', 'month', 'week', 'day'] | None = 'none',
    season: str | Iterable[str] | None = (),
    compare: str | None = None,
    separate_models: bool | None = False,
    fixes_format: Literal['gpkg', 'parquet', 'none'] | None = 'gpkg',
    partition_size: int | None = None,
    seed: int | None = 0,
    overwrite: bool | None = False,
    report: bool | None = True,
    home: Sequence[float] | str | None = None,
    trim: bool | None = True,
    progress: Progress = ...,
) -> Result:
    r"""Turn GPS tracks into maps of behavioural states.

    Cleans the tracks, finds the behavioural states that the data support with a hidden Markov model,
    and maps them. Where fixes are seconds apart, states differ in how winding the path is (its
    entropy), and state 1 is the most direct. Otherwise they differ in step length and turning angle,
    and state 1 has the shortest steps.

    Parameters
    ----------
    tracks
        GPS fixes: files, folders or patterns.
    out
        The folder for the results.
    interval
        Thin the tracks to about this interval (seconds, or 15min, 6h, 1d), by choosing real fixes: none is
        moved. Chosen from the data if not given. For a file without times, the time between its rows.
    observe
        What tells the states apart: any of entropy, step, speed, turn, turning, heading, straightness,
        root_speed, residence_time and your own columns. By default it is entropy where most fixes are
        seconds apart, and otherwise step lengths and turning angles. A distribution may follow a colon:
        gaussian, gamma, log-normal, von-mises or wrapped-cauchy.
    states
        How many behavioural states to fit. With 'auto' the evidence decides.
    state_names
        Names for layers, bands and legends, such as resting,travelling: from the lowest entropy or shortest
        step up. They also set the number of states.
    landscape
        A raster, a vector file with all its layers, or file.gpkg:layer, in any CRS. Repeat it for more.
        NetCDF, dated bands and a folder of dated rasters are layers that change in time.
    transition_covariate
        What the transition probabilities, the chances of changing state, depend on: solar_time, columns,
        landscape layers, or any other covariate that the covariates tool measures.
    track
        The column, or columns, that tell one track from another. Found by name if not given.
    animal
        The column that names the animal, or 'file' or 'folder' for their names. Found by name if not given;
        failing that, each track is an animal.
    group
        The column that names animals tracked together.
    time
        The column with the time of each fix, or a date column and a time column, or the parts from year to
        second. Found if not given. 'none' ignores the times, and takes the rows to be one interval apart.
    x
        The column of longitudes or eastings, by name or by number from 1. Found by name if not given.
    y
        The column of latitudes or northings, by name or by number from 1. Found by name if not given.
    altitude
        The column of altitudes. Found by name if not given.
    date_order
        How to read a date such as 03/04/2021. 'auto' settles it from the whole column, or says that it
        cannot.
    time_unit
        What a time that is a plain number counts. 'excel' is a spreadsheet's day number.
    timezone
        The zone of times that do not state their own, such as Europe/London or +02:00. They are converted
        to UTC. Without it they stay as written.
    input_crs
        The coordinate system of the input, such as EPSG:32630, or 'local' for plain metres.
    crs
        The projected coordinate system of the results, in metres. By default the national grid.
    max_dop
        Set aside fixes whose dilution of precision (the column HDOP, else DOP, else PDOP) is above this.
    colony
        The central place that the animals make trips from, such as a colony, nest or den. Fixes there get
        no state. Found from the tracks if not given.
    colony_radius
        A fix within this distance of its colony is at the colony. By default a twentieth of the distance at
        which the animals travel, and enough for all nests.
    find_colony
        Whether to look for a central place, if none is given.
    deployments
        A CSV file or workbook with the columns animal, start and end. An animal's fixes outside its periods
        are set aside, and those within them are taken as deployed. Judged from the tracks if not given.
    find_undeployed
        Whether to find and set aside fixes before deployment, in transport, and after death or loss of the
        tag.
    max_speed
        Faster steps, in metres a second, are position errors. Judged from the data if not given.
    max_gap
        A longer silence of the tag is not taken as a step. By default that is about six of the usual
        intervals, or of those of a slower schedule.
    rest_radius
        An animal is at rest while the fixes of a window spread less than this (root mean square). Judged
        from the position noise if not given.
    window
        The number of fixes over which entropy and rest are judged.
    dimension
        The number of delayed copies of the path that each window compares.
    lag
        The delay between those copies.
    scaling
        'isotropic' gives the same entropy on every heading. 'per-column' reproduces Roberts et al. (2004),
        and is inflated where tracks run along a grid axis.
    use_altitude
        Measure entropy in three dimensions. GPS altitude is much noisier than position.
    categorical
        Rasters or columns whose numbers are classes, such as land cover. Judged from the values if not
        given.
    class_names
        A CSV file or workbook with the columns value and name, and layer if several rasters hold classes.
        By default the names are those in a raster's QGIS style or attribute table.
    continuous
        Rasters that hold a quantity, although they have only a few whole numbers.
    elevation
        Rasters that hold heights, and so have a slope. Found by name (elevation, DEM, SRTM...) if not
        given.
    complete_layers
        Trust vector layers beyond their own extent, as for the turbines of one wind farm. Otherwise fixes
        out there get missing values.
    radius
        The distance around each fix within which lines, polygons and points are added up. By default 300 m,
        or a size that suits a much smaller or larger study.
    map_time
        The date, or time in UTC, at which maps take the layers that change, as in 2014-01-05 18:00. By
        default that of the middle fix.
    weather
        A CSV file with a column of times, whose other columns are matched to the fixes.
    neighbours
        How many of the nearest other animals to measure; 0 for none. By default 1, if the animals were
        tracked together.
    species
        The column with each animal's species, sex or role. The nearest neighbour of each is then measured.
    neighbour_radius
        The distance within which neighbours are counted. By default about three times that to the nearest.
    class_field
        Also test each class of this field, such as each type of road. Write LAYER:FIELD for one layer only.
    near
        How close to a feature a fix must be to count as near it. By default about half the length of path
        that one fix's state rests on.
    permutations
        How many times the landscape is shifted and turned at random, to see what chance can do.
    corridor_tracks
        How many tracks must cross a cell in the direct state. By default 2% of the tracks, at least 3, and
        more than the animals in the largest group or herd.
    known
        A column with the behaviour of some fixes, as from dives, video or observers, and empty elsewhere.
        Each label anchors and names a state, and the accuracy on held-out labels is reported.
    random_effects
        With 'animal', each animal has a random intercept in every transition. 'auto' does that where there
        are transition covariates and at least five animals.
    effect_shape
        'smooth' lets each transition covariate curve as far as the data support (penalised splines), and
        'linear' lets none. 'auto' makes only the time of day smooth.
    knots
        How finely a smooth can bend at most. By default 17 through a cycle, such as the day, and otherwise
        10.
    interaction
        A column of classes, such as sex or season. The effect of each transition covariate may then differ
        between the classes.
    per_track
        Fit each track on its own, with states matched across tracks, instead of one model for all.
    model
        Apply the model.json of an earlier run instead of fitting a new one.
    target
        entropy, speed, turning, a state by its name or as p_state2, or any numeric column; approach, how
        fast the gap to the nearest neighbour closes, or speed_toward, the animal's own part in that. With
        `species`, also approach_NAME and speed_toward_NAME. Where the states are not of entropy, as for
        collars, the default is the fastest state.
    focal
        Explain the behaviour of this value of the species column only. The others still count as
        neighbours.
    covariate
        Columns of the tracks to offer as drivers too, or optional covariates such as home_bearing.
    exclude
        Covariates or layers not to offer as drivers. A * stands for any text, as in *_cover.
    max_terms
        The most terms that the driver model may have. The evidence decides how many it keeps.
    cell_size
        The side of a raster cell. By default 150 m, or a round size that suits a smaller or larger study.
    smoothing
        The standard deviation of a Gaussian smoother; 0 for none. By default, whatever smoothing best
        predicts animals that are held out.
    extent
        The area to map, in longitude and latitude. By default all of the tracks.
    paper_map
        Give each track one vote in a cell, and smooth over 3 x 3 cells, as Roberts et al. (2004) did.
    by
        Also write maps for each value of these columns, such as site, animal, 'file', 'folder' or
        'daylight' (day, twilight and night). All share one grid and one set of states, so that they can be
        compared.
    period
        Also write maps for each calendar period. Seasons are three months long, starting with December.
    season
        Seasons that recur each year, written as wet=Nov-Apr or rut=15Sep-20Oct. Each gets maps, a time
        budget and its rows in activity.csv.
    compare
        Subtract this group, written as site=north, from each of the others; or 'pairs' for every pair.
    separate_models
        Fit each group's states on their own. State maps then cannot be compared between groups.
    fixes_format
        Write the analysed fixes to the GeoPackage, to fixes.parquet (far quicker for many millions), or not
        at all.
    partition_size
        Work through the study in partitions of about this many fixes. By default only a very large study
        is.
    seed
        The same input, options and seed always give the same result.
    overwrite
        Also replace results that were edited, and files in the way from elsewhere. Inputs are never
        replaced.
    report
        Write a page with the findings, maps and methods, which opens in any browser.
    home
        Where the tracks end, such as the loft. What follows arrival is set aside. Found from the tracks if
        not given.
    trim
        Whether to set aside the fixes that follow arrival at a shared destination.
    progress
        Called with the name of a stage and the share of it that is done. It may raise Cancelled.

    Returns
    -------
    Result

    Examples
    --------
    >>> import geoengine
    >>> geoengine.sample("sample")
    >>> geoengine.analyse("sample/flights.csv.gz", "results", state_names=["direct", "winding"])
    """

def rename(
    analysis: _Path,
    state_names: str | Iterable[str] | None = (),
    *,
    colours: str | Iterable[str] | None = (),
    overwrite: bool | None = False,
    report: bool | None = True,
    progress: Progress = ...,
) -> Result:
    r"""Give the states of a finished analysis other names and colours, without fitting again.

    Layers, bands, styles, tables, the model, the summary and the report all follow. The numbers of the
    states, and every result, stay as they are.

    Parameters
    ----------
    analysis
        The results folder of analyse, or its analysis.gpkg, or the GeoPackage from states.
    state_names
        A name for each state, from state 1 up, such as resting,foraging,travelling.
    colours
        A colour for each state, such as navy or #1b9e77. A state that is given none keeps its own.
    overwrite
        Also replace results that were edited, and files in the way from elsewhere. Inputs are never
        replaced.
    report
        Whether to draw the report again. If not, it is removed, since it shows the old names.
    progress
        Called with the name of a stage and the share of it that is done. It may raise Cancelled.

    Returns
    -------
    Result

    Examples
    --------
    >>> import geoengine
    >>> geoengine.sample("sample")
    >>> geoengine.states("sample/flights.csv.gz", "states.gpkg", states=2, report=False)
    >>> geoengine.rename("states.gpkg", ["commuting", "searching"], colours=["navy", "#e69f00"])
    """

def ranges(
    tracks: _Path | DataFrame | Any | Tracks | Iterable[_Path | DataFrame | Any | Tracks],
    out: _Path,
    *,
    states: int | Literal['auto'] | None = 'auto',
    state_names: str | Iterable[str] | None = (),
    landscape: _Layer | Mapping[str, _Layer] | Iterable[_Layer | Mapping[str, _Layer]] | None = (),
    class_field: str | Iterable[str] | None = (),
    track: str | int | Iterable[str | int] | None = (),
    animal: str | int | None = None,
    group: str | int | None = None,
    time: str | int | Iterable[str | int] | None = (),
    x: str | int | None = None,
    y: str | int | None = None,
    altitude: str | int | None = None,
    date_order: Literal['auto', 'dmy', 'mdy', 'ymd'] | None = 'auto',
    time_unit: Literal['auto', 's', 'ms', 'min', 'h', 'd', 'hhmm', 'excel'] | None = 'auto',
    timezone: str | None = None,
    input_crs: str | int | CRS | None = None,
    crs: str | int | CRS | None = None,
    interval: float | str | timedelta | None = None,
    max_dop: float | None = None,
    colony: Sequence[float] | str | Iterable[Sequence[float] | str] | None = (),
    colony_radius: float | None = None,
    find_colony: bool | None = True,
    deployments: _Path | None = None,
    find_undeployed: bool | None = True,
    max_speed: float | None = None,
    max_gap: float | str | timedelta | None = None,
    rest_radius: float | None = None,
    window: int | None = 30,
    dimension: int | None = 5,
    lag: int | None = 1,
    scaling: Literal['isotropic', 'per-column'] | None = 'isotropic',
    use_altitude: bool | None = False,
    core_level: float | None = 50,
    range_level: float | None = 95,
    cell_size: float | None = None,
    animal_rasters: bool | None = True,
    categorical: str | Iterable[str] | None = (),
    class_names: _Path | dict | Iterable[_Path | dict] | None = (),
    continuous: str | Iterable[str] | None = (),
    elevation: str | Iterable[str] | None = (),
    complete_layers: bool | None = False,
    radius: float | None = None,
    map_time: str | None = None,
    weather: _Path | None = None,
    neighbours: int | None = None,
    species: str | int | None = None,
    neighbour_radius: float | None = None,
    observe: str | Iterable[str] | None = ('auto',),
    transition_covariate: str | Iterable[str] | None = (),
    known: str | int | None = None,
    random_effects: Literal['auto', 'animal', 'none'] | None = 'auto',
    effect_shape: Literal['auto', 'linear', 'smooth'] | None = 'auto',
    knots: int | None = None,
    interaction: str | int | None = None,
    per_track: bool | None = False,
    model: _Path | BehaviourFit | None = None,
    seed: int | None = 0,
    overwrite: bool | None = False,
    report: bool | None = True,
    home: Sequence[float] | str | None = None,
    trim: bool | None = True,
    progress: Progress = ...,
) -> Result:
    r"""Estimate where each animal, and the population, spends its time: over all states, and in each.

    Gives utilisation distributions and their 50% and 95% polygons, by autocorrelated kernel density
    (AKDE) with intervals for the area. An animal that is not resident gets the ground that it used.
    States come from the input if it is an analysis, and are otherwise fitted; with one state, none are.
    With polygon layers, it gives the share of each state's use inside them.

    Parameters
    ----------
    tracks
        GPS fixes: files, folders or patterns.
    out
        The folder for the results.
    states
        How many behavioural states to fit. With 'auto' the evidence decides.
    state_names
        Names for layers, bands and legends, such as resting,travelling: from the lowest entropy or shortest
        step up. They also set the number of states.
    landscape
        Polygons, such as a wind farm or a reserve, for the share of each state's use inside them. Other
        layers are only drawn under the maps.
    class_field
        Also give the use inside the polygons of each value of this field. Write LAYER:FIELD for one layer
        only.
    track
        The column, or columns, that tell one track from another. Found by name if not given.
    animal
        The column that names the animal, or 'file' or 'folder' for their names. Found by name if not given;
        failing that, each track is an animal.
    group
        The column that names animals tracked together.
    time
        The column with the time of each fix, or a date column and a time column, or the parts from year to
        second. Found if not given. 'none' ignores the times, and takes the rows to be one interval apart.
    x
        The column of longitudes or eastings, by name or by number from 1. Found by name if not given.
    y
        The column of latitudes or northings, by name or by number from 1. Found by name if not given.
    altitude
        The column of altitudes. Found by name if not given.
    date_order
        How to read a date such as 03/04/2021. 'auto' settles it from the whole column, or says that it
        cannot.
    time_unit
        What a time that is a plain number counts. 'excel' is a spreadsheet's day number.
    timezone
        The zone of times that do not state their own, such as Europe/London or +02:00. They are converted
        to UTC. Without it they stay as written.
    input_crs
        The coordinate system of the input, such as EPSG:32630, or 'local' for plain metres.
    crs
        The projected coordinate system of the results, in metres. By default the national grid.
    interval
        Thin the tracks to about this interval (seconds, or 15min, 6h, 1d), by choosing real fixes: none is
        moved. Chosen from the data if not given. For a file without times, the time between its rows.
    max_dop
        Set aside fixes whose dilution of precision (the column HDOP, else DOP, else PDOP) is above this.
    colony
        The central place that the animals make trips from, such as a colony, nest or den. Fixes there get
        no state. Found from the tracks if not given.
    colony_radius
        A fix within this distance of its colony is at the colony. By default a twentieth of the distance at
        which the animals travel, and enough for all nests.
    find_colony
        Whether to look for a central place, if none is given.
    deployments
        A CSV file or workbook with the columns animal, start and end. An animal's fixes outside its periods
        are set aside, and those within them are taken as deployed. Judged from the tracks if not given.
    find_undeployed
        Whether to find and set aside fixes before deployment, in transport, and after death or loss of the
        tag.
    max_speed
        Faster steps, in metres a second, are position errors. Judged from the data if not given.
    max_gap
        A longer silence of the tag is not taken as a step. By default that is about six of the usual
        intervals, or of those of a slower schedule.
    rest_radius
        An animal is at rest while the fixes of a window spread less than this (root mean square). Judged
        from the position noise if not given.
    window
        The number of fixes over which entropy and rest are judged.
    dimension
        The number of delayed copies of the path that each window compares.
    lag
        The delay between those copies.
    scaling
        'isotropic' gives the same entropy on every heading. 'per-column' reproduces Roberts et al. (2004),
        and is inflated where tracks run along a grid axis.
    use_altitude
        Measure entropy in three dimensions. GPS altitude is much noisier than position.
    core_level
        The percentage of the time that the inner polygon holds.
    range_level
        The percentage of the time that the outer polygon holds.
    cell_size
        The side of a raster cell. By default a round size that suits the ranges. Areas do not depend on it.
    animal_rasters
        Write each animal's utilisation distribution to the folder animals.
    categorical
        Rasters or columns whose numbers are classes, such as land cover. Judged from the values if not
        given.
    class_names
        A CSV file or workbook with the columns value and name, and layer if several rasters hold classes.
        By default the names are those in a raster's QGIS style or attribute table.
    continuous
        Rasters that hold a quantity, although they have only a few whole numbers.
    elevation
        Rasters that hold heights, and so have a slope. Found by name (elevation, DEM, SRTM...) if not
        given.
    complete_layers
        Trust vector layers beyond their own extent, as for the turbines of one wind farm. Otherwise fixes
        out there get missing values.
    radius
        The distance around each fix within which lines, polygons and points are added up. By default 300 m,
        or a size that suits a much smaller or larger study.
    map_time
        The date, or time in UTC, at which maps take the layers that change, as in 2014-01-05 18:00. By
        default that of the middle fix.
    weather
        A CSV file with a column of times, whose other columns are matched to the fixes.
    neighbours
        How many of the nearest other animals to measure; 0 for none. By default 1, if the animals were
        tracked together.
    species
        The column with each animal's species, sex or role. The nearest neighbour of each is then measured.
    neighbour_radius
        The distance within which neighbours are counted. By default about three times that to the nearest.
    observe
        What tells the states apart: any of entropy, step, speed, turn, turning, heading, straightness,
        root_speed, residence_time and your own columns. By default it is entropy where most fixes are
        seconds apart, and otherwise step lengths and turning angles. A distribution may follow a colon:
        gaussian, gamma, log-normal, von-mises or wrapped-cauchy.
    transition_covariate
        What the transition probabilities, the chances of changing state, depend on: solar_time, columns,
        landscape layers, or any other covariate that the covariates tool measures.
    known
        A column with the behaviour of some fixes, as from dives, video or observers, and empty elsewhere.
        Each label anchors and names a state, and the accuracy on held-out labels is reported.
    random_effects
        With 'animal', each animal has a random intercept in every transition. 'auto' does that where there
        are transition covariates and at least five animals.
    effect_shape
        'smooth' lets each transition covariate curve as far as the data support (penalised splines), and
        'linear' lets none. 'auto' makes only the time of day smooth.
    knots
        How finely a smooth can bend at most. By default 17 through a cycle, such as the day, and otherwise
        10.
    interaction
        A column of classes, such as sex or season. The effect of each transition covariate may then differ
        between the classes.
    per_track
        Fit each track on its own, with states matched across tracks, instead of one model for all.
    model
        Apply the model.json of an earlier run instead of fitting a new one.
    seed
        The same input, options and seed always give the same result.
    overwrite
        Also replace results that were edited, and files in the way from elsewhere. Inputs are never
        replaced.
    report
        Write a page with the findings, maps and methods, which opens in any browser.
    home
        Where the tracks end, such as the loft. What follows arrival is set aside. Found from the tracks if
        not given.
    trim
        Whether to set aside the fixes that follow arrival at a shared destination.
    progress
        Called with the name of a stage and the share of it that is done. It may raise Cancelled.

    Returns
    -------
    Result

    Examples
    --------
    >>> import geoengine
    >>> geoengine.sample("sample")
    >>> geoengine.ranges("sample/flights.csv.gz", "ranges", landscape="sample/landscape.gpkg:woods")
    """

def trips(
    tracks: _Path | DataFrame | Any | Tracks | Iterable[_Path | DataFrame | Any | Tracks],
    out: _Path,
    *,
    colony: Sequence[float] | str | Iterable[Sequence[float] | str] | None = (),
    colony_radius: float | None = None,
    min_duration: float | str | timedelta | None = None,
    return_radius: float | None = None,
    states: int | Literal['auto'] | None = 'auto',
    track: str | int | Iterable[str | int] | None = (),
    animal: str | int | None = None,
    group: str | int | None = None,
    time: str | int | Iterable[str | int] | None = (),
    x: str | int | None = None,
    y: str | int | None = None,
    altitude: str | int | None = None,
    date_order: Literal['auto', 'dmy', 'mdy', 'ymd'] | None = 'auto',
    time_unit: Literal['auto', 's', 'ms', 'min', 'h', 'd', 'hhmm', 'excel'] | None = 'auto',
    timezone: str | None = None,
    input_crs: str | int | CRS | None = None,
    crs: str | int | CRS | None = None,
    interval: float | str | timedelta | None = None,
    max_dop: float | None = None,
    find_colony: bool | None = True,
    deployments: _Path | None = None,
    find_undeployed: bool | None = True,
    max_speed: float | None = None,
    max_gap: float | str | timedelta | None = None,
    rest_radius: float | None = None,
    window: int | None = 30,
    dimension: int | None = 5,
    lag: int | None = 1,
    scaling: Literal['isotropic', 'per-column'] | None = 'isotropic',
    use_altitude: bool | None = False,
    landscape: _Layer | Mapping[str, _Layer] | Iterable[_Layer | Mapping[str, _Layer]] | None = (),
    categorical: str | Iterable[str] | None = (),
    class_names: _Path | dict | Iterable[_Path | dict] | None = (),
    continuous: str | Iterable[str] | None = (),
    elevation: str | Iterable[str] | None = (),
    complete_layers: bool | None = False,
    radius: float | None = None,
    map_time: str | None = None,
    weather: _Path | None = None,
    neighbours: int | None = None,
    species: str | int | None = None,
    neighbour_radius: float | None = None,
    observe: str | Iterable[str] | None = ('auto',),
    state_names: str | Iterable[str] | None = (),
    transition_covariate: str | Iterable[str] | None = (),
    known: str | int | None = None,
    random_effects: Literal['auto', 'animal', 'none'] | None = 'auto',
    effect_shape: Literal['auto', 'linear', 'smooth'] | None = 'auto',
    knots: int | None = None,
    interaction: str | int | None = None,
    per_track: bool | None = False,
    model: _Path | BehaviourFit | None = None,
    seed: int | None = 0,
    overwrite: bool | None = False,
    report: bool | None = True,
    home: Sequence[float] | str | None = None,
    trim: bool | None = True,
    progress: Progress = ...,
) -> Result:
    r"""Find the colonies of central-place foragers, and split their tracks into trips.

    Gives each trip's departure, return, duration, range, length, bearing, completeness and time budget.
    The states of the budget come from the input if it is an analysis, or are fitted if you give their
    number.

    Parameters
    ----------
    tracks
        GPS fixes: files, folders or patterns.
    out
        The folder for the results.
    colony
        The central place that the animals make trips from, such as a colony, nest or den. Fixes there get
        no state. Found from the tracks if not given.
    colony_radius
        A fix within this distance of its colony is at the colony. By default a twentieth of the distance at
        which the animals travel, and enough for all nests.
    min_duration
        A shorter absence is an outing, and no trip. By default an hour, or half the usual trip if that is
        less.
    return_radius
        A trip is complete if it starts and ends within this distance of the colony. By default five colony
        radii.
    states
        How many behavioural states to fit. With 'auto' the evidence decides.
    track
        The column, or columns, that tell one track from another. Found by name if not given.
    animal
        The column that names the animal, or 'file' or 'folder' for their names. Found by name if not given;
        failing that, each track is an animal.
    group
        The column that names animals tracked together.
    time
        The column with the time of each fix, or a date column and a time column, or the parts from year to
        second. Found if not given. 'none' ignores the times, and takes the rows to be one interval apart.
    x
        The column of longitudes or eastings, by name or by number from 1. Found by name if not given.
    y
        The column of latitudes or northings, by name or by number from 1. Found by name if not given.
    altitude
        The column of altitudes. Found by name if not given.
    date_order
        How to read a date such as 03/04/2021. 'auto' settles it from the whole column, or says that it
        cannot.
    time_unit
        What a time that is a plain number counts. 'excel' is a spreadsheet's day number.
    timezone
        The zone of times that do not state their own, such as Europe/London or +02:00. They are converted
        to UTC. Without it they stay as written.
    input_crs
        The coordinate system of the input, such as EPSG:32630, or 'local' for plain metres.
    crs
        The projected coordinate system of the results, in metres. By default the national grid.
    interval
        Thin the tracks to about this interval (seconds, or 15min, 6h, 1d), by choosing real fixes: none is
        moved. Chosen from the data if not given. For a file without times, the time between its rows.
    max_dop
        Set aside fixes whose dilution of precision (the column HDOP, else DOP, else PDOP) is above this.
    find_colony
        Whether to look for a central place, if none is given.
    deployments
        A CSV file or workbook with the columns animal, start and end. An animal's fixes outside its periods
        are set aside, and those within them are taken as deployed. Judged from the tracks if not given.
    find_undeployed
        Whether to find and set aside fixes before deployment, in transport, and after death or loss of the
        tag.
    max_speed
        Faster steps, in metres a second, are position errors. Judged from the data if not given.
    max_gap
        A longer silence of the tag is not taken as a step. By default that is about six of the usual
        intervals, or of those of a slower schedule.
    rest_radius
        An animal is at rest while the fixes of a window spread less than this (root mean square). Judged
        from the position noise if not given.
    window
        The number of fixes over which entropy and rest are judged.
    dimension
        The number of delayed copies of the path that each window compares.
    lag
        The delay between those copies.
    scaling
        'isotropic' gives the same entropy on every heading. 'per-column' reproduces Roberts et al. (2004),
        and is inflated where tracks run along a grid axis.
    use_altitude
        Measure entropy in three dimensions. GPS altitude is much noisier than position.
    landscape
        A raster, a vector file with all its layers, or file.gpkg:layer, in any CRS. Repeat it for more.
        NetCDF, dated bands and a folder of dated rasters are layers that change in time.
    categorical
        Rasters or columns whose numbers are classes, such as land cover. Judged from the values if not
        given.
    class_names
        A CSV file or workbook with the columns value and name, and layer if several rasters hold classes.
        By default the names are those in a raster's QGIS style or attribute table.
    continuous
        Rasters that hold a quantity, although they have only a few whole numbers.
    elevation
        Rasters that hold heights, and so have a slope. Found by name (elevation, DEM, SRTM...) if not
        given.
    complete_layers
        Trust vector layers beyond their own extent, as for the turbines of one wind farm. Otherwise fixes
        out there get missing values.
    radius
        The distance around each fix within which lines, polygons and points are added up. By default 300 m,
        or a size that suits a much smaller or larger study.
    map_time
        The date, or time in UTC, at which maps take the layers that change, as in 2014-01-05 18:00. By
        default that of the middle fix.
    weather
        A CSV file with a column of times, whose other columns are matched to the fixes.
    neighbours
        How many of the nearest other animals to measure; 0 for none. By default 1, if the animals were
        tracked together.
    species
        The column with each animal's species, sex or role. The nearest neighbour of each is then measured.
    neighbour_radius
        The distance within which neighbours are counted. By default about three times that to the nearest.
    observe
        What tells the states apart: any of entropy, step, speed, turn, turning, heading, straightness,
        root_speed, residence_time and your own columns. By default it is entropy where most fixes are
        seconds apart, and otherwise step lengths and turning angles. A distribution may follow a colon:
        gaussian, gamma, log-normal, von-mises or wrapped-cauchy.
    state_names
        Names for layers, bands and legends, such as resting,travelling: from the lowest entropy or shortest
        step up. They also set the number of states.
    transition_covariate
        What the transition probabilities, the chances of changing state, depend on: solar_time, columns,
        landscape layers, or any other covariate that the covariates tool measures.
    known
        A column with the behaviour of some fixes, as from dives, video or observers, and empty elsewhere.
        Each label anchors and names a state, and the accuracy on held-out labels is reported.
    random_effects
        With 'animal', each animal has a random intercept in every transition. 'auto' does that where there
        are transition covariates and at least five animals.
    effect_shape
        'smooth' lets each transition covariate curve as far as the data support (penalised splines), and
        'linear' lets none. 'auto' makes only the time of day smooth.
    knots
        How finely a smooth can bend at most. By default 17 through a cycle, such as the day, and otherwise
        10.
    interaction
        A column of classes, such as sex or season. The effect of each transition covariate may then differ
        between the classes.
    per_track
        Fit each track on its own, with states matched across tracks, instead of one model for all.
    model
        Apply the model.json of an earlier run instead of fitting a new one.
    seed
        The same input, options and seed always give the same result.
    overwrite
        Also replace results that were edited, and files in the way from elsewhere. Inputs are never
        replaced.
    report
        Write a page with the findings, maps and methods, which opens in any browser.
    home
        Where the tracks end, such as the loft. What follows arrival is set aside. Found from the tracks if
        not given.
    trim
        Whether to set aside the fixes that follow arrival at a shared destination.
    progress
        Called with the name of a stage and the share of it that is done. It may raise Cancelled.

    Returns
    -------
    Result

    Examples
    --------
    >>> import geoengine
    >>> geoengine.sample("sample")
    >>> geoengine.trips("sample/seabirds.csv.gz", "trips")
    """

def selection(
    tracks: _Path | DataFrame | Any | Tracks | Iterable[_Path | DataFrame | Any | Tracks],
    out: _Path,
    *,
    landscape: _Layer | Mapping[str, _Layer] | Iterable[_Layer | Mapping[str, _Layer]],
    states: int | Literal['auto'] | None = 'auto',
    state_names: str | Iterable[str] | None = (),
    effects: Literal['linear', 'curved'] | None = 'linear',
    interval: float | str | timedelta | None = None,
    track: str | int | Iterable[str | int] | None = (),
    animal: str | int | None = None,
    group: str | int | None = None,
    time: str | int | Iterable[str | int] | None = (),
    x: str | int | None = None,
    y: str | int | None = None,
    altitude: str | int | None = None,
    date_order: Literal['auto', 'dmy', 'mdy', 'ymd'] | None = 'auto',
    time_unit: Literal['auto', 's', 'ms', 'min', 'h', 'd', 'hhmm', 'excel'] | None = 'auto',
    timezone: str | None = None,
    input_crs: str | int | CRS | None = None,
    crs: str | int | CRS | None = None,
    max_dop: float | None = None,
    colony: Sequence[float] | str | Iterable[Sequence[float] | str] | None = (),
    colony_radius: float | None = None,
    find_colony: bool | None = True,
    deployments: _Path | None = None,
    find_undeployed: bool | None = True,
    max_speed: float | None = None,
    max_gap: float | str | timedelta | None = None,
    rest_radius: float | None = None,
    window: int | None = 30,
    dimension: int | None = 5,
    lag: int | None = 1,
    scaling: Literal['isotropic', 'per-column'] | None = 'isotropic',
    use_altitude: bool | None = False,
    covariate: str | Iterable[str] | None = (),
    exclude: str | Iterable[str] | None = (),
    alternatives: int | None = None,
    categorical: str | Iterable[str] | None = (),
    class_names: _Path | dict | Iterable[_Path | dict] | None = (),
    continuous: str | Iterable[str] | None = (),
    elevation: str | Iterable[str] | None = (),
    complete_layers: bool | None = False,
    radius: float | None = None,
    map_time: str | None = None,
    weather: _Path | None = None,
    neighbours: int | None = None,
    species: str | int | None = None,
    neighbour_radius: float | None = None,
    observe: str | Iterable[str] | None = ('auto',),
    transition_covariate: str | Iterable[str] | None = (),
    known: str | int | None = None,
    random_effects: Literal['auto', 'animal', 'none'] | None = 'auto',
    effect_shape: Literal['auto', 'linear', 'smooth'] | None = 'auto',
    knots: int | None = None,
    interaction: str | int | None = None,
    per_track: bool | None = False,
    model: _Path | BehaviourFit | None = None,
    cell_size: float | None = None,
    extent: Sequence[float] | str | None = None,
    seed: int | None = 0,
    overwrite: bool | None = False,
    report: bool | None = True,
    home: Sequence[float] | str | None = None,
    trim: bool | None = True,
    progress: Progress = ...,
) -> Result:
    r"""Find what the animals choose to step into, from what was within their reach: over all states, and in each.

    Fits step selection functions for each animal and for the population, with intervals over animals.
    Relative selection strength is given as curves, and as a map of the effects that held-out animals
    confirm. States come from the input if it is an analysis, and are otherwise fitted; with one state,
    none are.

    Parameters
    ----------
    tracks
        GPS fixes: files, folders or patterns.
    out
        The folder for the results.
    landscape
        What the animals may select. Of a raster its value is used, of polygons being inside, and of lines
        and points the distance. Repeat it for more.
    states
        How many behavioural states to fit. With 'auto' the evidence decides.
    state_names
        Names for layers, bands and legends, such as resting,travelling: from the lowest entropy or shortest
        step up. They also set the number of states.
    effects
        With 'curved', radial basis functions bend an effect wherever the steps call for it, as for a best
        height.
    interval
        Thin the tracks to about this interval (seconds, or 15min, 6h, 1d), by choosing real fixes: none is
        moved. Chosen from the data if not given. For a file without times, the time between its rows.
    track
        The column, or columns, that tell one track from another. Found by name if not given.
    animal
        The column that names the animal, or 'file' or 'folder' for their names. Found by name if not given;
        failing that, each track is an animal.
    group
        The column that names animals tracked together.
    time
        The column with the time of each fix, or a date column and a time column, or the parts from year to
        second. Found if not given. 'none' ignores the times, and takes the rows to be one interval apart.
    x
        The column of longitudes or eastings, by name or by number from 1. Found by name if not given.
    y
        The column of latitudes or northings, by name or by number from 1. Found by name if not given.
    altitude
        The column of altitudes. Found by name if not given.
    date_order
        How to read a date such as 03/04/2021. 'auto' settles it from the whole column, or says that it
        cannot.
    time_unit
        What a time that is a plain number counts. 'excel' is a spreadsheet's day number.
    timezone
        The zone of times that do not state their own, such as Europe/London or +02:00. They are converted
        to UTC. Without it they stay as written.
    input_crs
        The coordinate system of the input, such as EPSG:32630, or 'local' for plain metres.
    crs
        The projected coordinate system of the results, in metres. By default the national grid.
    max_dop
        Set aside fixes whose dilution of precision (the column HDOP, else DOP, else PDOP) is above this.
    colony
        The central place that the animals make trips from, such as a colony, nest or den. Fixes there get
        no state. Found from the tracks if not given.
    colony_radius
        A fix within this distance of its colony is at the colony. By default a twentieth of the distance at
        which the animals travel, and enough for all nests.
    find_colony
        Whether to look for a central place, if none is given.
    deployments
        A CSV file or workbook with the columns animal, start and end. An animal's fixes outside its periods
        are set aside, and those within them are taken as deployed. Judged from the tracks if not given.
    find_undeployed
        Whether to find and set aside fixes before deployment, in transport, and after death or loss of the
        tag.
    max_speed
        Faster steps, in metres a second, are position errors. Judged from the data if not given.
    max_gap
        A longer silence of the tag is not taken as a step. By default that is about six of the usual
        intervals, or of those of a slower schedule.
    rest_radius
        An animal is at rest while the fixes of a window spread less than this (root mean square). Judged
        from the position noise if not given.
    window
        The number of fixes over which entropy and rest are judged.
    dimension
        The number of delayed copies of the path that each window compares.
    lag
        The delay between those copies.
    scaling
        'isotropic' gives the same entropy on every heading. 'per-column' reproduces Roberts et al. (2004),
        and is inflated where tracks run along a grid axis.
    use_altitude
        Measure entropy in three dimensions. GPS altitude is much noisier than position.
    covariate
        Other covariates of the layers, such as elevation_slope, woods_distance or wind_support.
    exclude
        Covariates or layers not to model. A * stands for any text, as in *_inside.
    alternatives
        How many random steps each real one is compared with. By default from 100 in a small study to 10.
    categorical
        Rasters or columns whose numbers are classes, such as land cover. Judged from the values if not
        given.
    class_names
        A CSV file or workbook with the columns value and name, and layer if several rasters hold classes.
        By default the names are those in a raster's QGIS style or attribute table.
    continuous
        Rasters that hold a quantity, although they have only a few whole numbers.
    elevation
        Rasters that hold heights, and so have a slope. Found by name (elevation, DEM, SRTM...) if not
        given.
    complete_layers
        Trust vector layers beyond their own extent, as for the turbines of one wind farm. Otherwise fixes
        out there get missing values.
    radius
        The distance around each fix within which lines, polygons and points are added up. By default 300 m,
        or a size that suits a much smaller or larger study.
    map_time
        The date, or time in UTC, at which maps take the layers that change, as in 2014-01-05 18:00. By
        default that of the middle fix.
    weather
        A CSV file with a column of times, whose other columns are matched to the fixes.
    neighbours
        How many of the nearest other animals to measure; 0 for none. By default 1, if the animals were
        tracked together.
    species
        The column with each animal's species, sex or role. The nearest neighbour of each is then measured.
    neighbour_radius
        The distance within which neighbours are counted. By default about three times that to the nearest.
    observe
        What tells the states apart: any of entropy, step, speed, turn, turning, heading, straightness,
        root_speed, residence_time and your own columns. By default it is entropy where most fixes are
        seconds apart, and otherwise step lengths and turning angles. A distribution may follow a colon:
        gaussian, gamma, log-normal, von-mises or wrapped-cauchy.
    transition_covariate
        What the transition probabilities, the chances of changing state, depend on: solar_time, columns,
        landscape layers, or any other covariate that the covariates tool measures.
    known
        A column with the behaviour of some fixes, as from dives, video or observers, and empty elsewhere.
        Each label anchors and names a state, and the accuracy on held-out labels is reported.
    random_effects
        With 'animal', each animal has a random intercept in every transition. 'auto' does that where there
        are transition covariates and at least five animals.
    effect_shape
        'smooth' lets each transition covariate curve as far as the data support (penalised splines), and
        'linear' lets none. 'auto' makes only the time of day smooth.
    knots
        How finely a smooth can bend at most. By default 17 through a cycle, such as the day, and otherwise
        10.
    interaction
        A column of classes, such as sex or season. The effect of each transition covariate may then differ
        between the classes.
    per_track
        Fit each track on its own, with states matched across tracks, instead of one model for all.
    model
        Apply the model.json of an earlier run instead of fitting a new one.
    cell_size
        The side of a raster cell. By default about that of the finest layer.
    extent
        The area to map, in longitude and latitude. By default all of the tracks.
    seed
        The same input, options and seed always give the same result.
    overwrite
        Also replace results that were edited, and files in the way from elsewhere. Inputs are never
        replaced.
    report
        Write a page with the findings, maps and methods, which opens in any browser.
    home
        Where the tracks end, such as the loft. What follows arrival is set aside. Found from the tracks if
        not given.
    trim
        Whether to set aside the fixes that follow arrival at a shared destination.
    progress
        Called with the name of a stage and the share of it that is done. It may raise Cancelled.

    Returns
    -------
    Result

    Examples
    --------
    >>> import geoengine
    >>> geoengine.sample("sample")
    >>> geoengine.selection("sample/collars.csv.gz", landscape="sample/landscape.gpkg:woods", out="selection", states=1)
    """

def inspect(
    tracks: _Path | DataFrame | Any | Tracks | Iterable[_Path | DataFrame | Any | Tracks],
    *,
    animal: str | int | None = None,
    track: str | int | Iterable[str | int] | None = (),
    time: str | int | Iterable[str | int] | None = (),
    timezone: str | None = None,
    interval: float | str | timedelta | None = None,
    deployments: _Path | None = None,
    group: str | int | None = None,
    x: str | int | None = None,
    y: str | int | None = None,
    altitude: str | int | None = None,
    date_order: Literal['auto', 'dmy', 'mdy', 'ymd'] | None = 'auto',
    time_unit: Literal['auto', 's', 'ms', 'min', 'h', 'd', 'hhmm', 'excel'] | None = 'auto',
    input_crs: str | int | CRS | None = None,
    crs: str | int | CRS | None = None,
    max_dop: float | None = None,
    colony: Sequence[float] | str | Iterable[Sequence[float] | str] | None = (),
    colony_radius: float | None = None,
    find_colony: bool | None = True,
    find_undeployed: bool | None = True,
    max_speed: float | None = None,
    max_gap: float | str | timedelta | None = None,
    rest_radius: float | None = None,
    window: int | None = 30,
    json: bool | None = False,
    home: Sequence[float] | str | None = None,
    trim: bool | None = True,
    progress: Progress = ...,
) -> Result:
    r"""Show how the files are read and what cleaning would do, without writing anything.

    Lists the columns that were taken and why, the tracks with their intervals and extent, and what
    would be set aside. Run it first on files that are new to you.

    Parameters
    ----------
    tracks
        GPS fixes: files, folders or patterns.
    animal
        The column that names the animal, or 'file' or 'folder' for their names. Found by name if not given;
        failing that, each track is an animal.
    track
        The column, or columns, that tell one track from another. Found by name if not given.
    time
        The column with the time of each fix, or a date column and a time column, or the parts from year to
        second. Found if not given. 'none' ignores the times, and takes the rows to be one interval apart.
    timezone
        The zone of times that do not state their own, such as Europe/London or +02:00. They are converted
        to UTC. Without it they stay as written.
    interval
        Thin the tracks to about this interval (seconds, or 15min, 6h, 1d), by choosing real fixes: none is
        moved. Chosen from the data if not given. For a file without times, the time between its rows.
    deployments
        A CSV file or workbook with the columns animal, start and end. An animal's fixes outside its periods
        are set aside, and those within them are taken as deployed. Judged from the tracks if not given.
    group
        The column that names animals tracked together.
    x
        The column of longitudes or eastings, by name or by number from 1. Found by name if not given.
    y
        The column of latitudes or northings, by name or by number from 1. Found by name if not given.
    altitude
        The column of altitudes. Found by name if not given.
    date_order
        How to read a date such as 03/04/2021. 'auto' settles it from the whole column, or says that it
        cannot.
    time_unit
        What a time that is a plain number counts. 'excel' is a spreadsheet's day number.
    input_crs
        The coordinate system of the input, such as EPSG:32630, or 'local' for plain metres.
    crs
        The projected coordinate system of the results, in metres. By default the national grid.
    max_dop
        Set aside fixes whose dilution of precision (the column HDOP, else DOP, else PDOP) is above this.
    colony
        The central place that the animals make trips from, such as a colony, nest or den. Fixes there get
        no state. Found from the tracks if not given.
    colony_radius
        A fix within this distance of its colony is at the colony. By default a twentieth of the distance at
        which the animals travel, and enough for all nests.
    find_colony
        Whether to look for a central place, if none is given.
    find_undeployed
        Whether to find and set aside fixes before deployment, in transport, and after death or loss of the
        tag.
    max_speed
        Faster steps, in metres a second, are position errors. Judged from the data if not given.
    max_gap
        A longer silence of the tag is not taken as a step. By default that is about six of the usual
        intervals, or of those of a slower schedule.
    rest_radius
        An animal is at rest while the fixes of a window spread less than this (root mean square). Judged
        from the position noise if not given.
    window
        The number of fixes over which entropy and rest are judged.
    json
        Print the findings as JSON, for scripts.
    home
        Where the tracks end, such as the loft. What follows arrival is set aside. Found from the tracks if
        not given.
    trim
        Whether to set aside the fixes that follow arrival at a shared destination.
    progress
        Called with the name of a stage and the share of it that is done. It may raise Cancelled.

    Returns
    -------
    Result

    Examples
    --------
    >>> import geoengine
    >>> geoengine.sample("sample")
    >>> geoengine.inspect("sample/flights.csv.gz")
    """

def prepare(
    tracks: _Path | DataFrame | Any | Tracks | Iterable[_Path | DataFrame | Any | Tracks],
    out: _Path,
    *,
    animal: str | int | None = None,
    track: str | int | Iterable[str | int] | None = (),
    time: str | int | Iterable[str | int] | None = (),
    timezone: str | None = None,
    interval: float | str | timedelta | None = None,
    deployments: _Path | None = None,
    group: str | int | None = None,
    x: str | int | None = None,
    y: str | int | None = None,
    altitude: str | int | None = None,
    date_order: Literal['auto', 'dmy', 'mdy', 'ymd'] | None = 'auto',
    time_unit: Literal['auto', 's', 'ms', 'min', 'h', 'd', 'hhmm', 'excel'] | None = 'auto',
    input_crs: str | int | CRS | None = None,
    crs: str | int | CRS | None = None,
    max_dop: float | None = None,
    colony: Sequence[float] | str | Iterable[Sequence[float] | str] | None = (),
    colony_radius: float | None = None,
    find_colony: bool | None = True,
    find_undeployed: bool | None = True,
    max_speed: float | None = None,
    max_gap: float | str | timedelta | None = None,
    rest_radius: float | None = None,
    window: int | None = 30,
    overwrite: bool | None = False,
    home: Sequence[float] | str | None = None,
    trim: bool | None = True,
    progress: Progress = ...,
) -> Result:
    r"""Clean and project tracks, keeping every input row with its status.

    Projects the fixes to the national grid and marks duplicates, position spikes, rest, and what
    follows arrival at a shared destination. Nothing is deleted: the column fix_status says what became
    of each row.

    Parameters
    ----------
    tracks
        GPS fixes: files, folders or patterns.
    out
        The GeoPackage to write.
    animal
        The column that names the animal, or 'file' or 'folder' for their names. Found by name if not given;
        failing that, each track is an animal.
    track
        The column, or columns, that tell one track from another. Found by name if not given.
    time
        The column with the time of each fix, or a date column and a time column, or the parts from year to
        second. Found if not given. 'none' ignores the times, and takes the rows to be one interval apart.
    timezone
        The zone of times that do not state their own, such as Europe/London or +02:00. They are converted
        to UTC. Without it they stay as written.
    interval
        Thin the tracks to about this interval (seconds, or 15min, 6h, 1d), by choosing real fixes: none is
        moved. Chosen from the data if not given. For a file without times, the time between its rows.
    deployments
        A CSV file or workbook with the columns animal, start and end. An animal's fixes outside its periods
        are set aside, and those within them are taken as deployed. Judged from the tracks if not given.
    group
        The column that names animals tracked together.
    x
        The column of longitudes or eastings, by name or by number from 1. Found by name if not given.
    y
        The column of latitudes or northings, by name or by number from 1. Found by name if not given.
    altitude
        The column of altitudes. Found by name if not given.
    date_order
        How to read a date such as 03/04/2021. 'auto' settles it from the whole column, or says that it
        cannot.
    time_unit
        What a time that is a plain number counts. 'excel' is a spreadsheet's day number.
    input_crs
        The coordinate system of the input, such as EPSG:32630, or 'local' for plain metres.
    crs
        The projected coordinate system of the results, in metres. By default the national grid.
    max_dop
        Set aside fixes whose dilution of precision (the column HDOP, else DOP, else PDOP) is above this.
    colony
        The central place that the animals make trips from, such as a colony, nest or den. Fixes there get
        no state. Found from the tracks if not given.
    colony_radius
        A fix within this distance of its colony is at the colony. By default a twentieth of the distance at
        which the animals travel, and enough for all nests.
    find_colony
        Whether to look for a central place, if none is given.
    find_undeployed
        Whether to find and set aside fixes before deployment, in transport, and after death or loss of the
        tag.
    max_speed
        Faster steps, in metres a second, are position errors. Judged from the data if not given.
    max_gap
        A longer silence of the tag is not taken as a step. By default that is about six of the usual
        intervals, or of those of a slower schedule.
    rest_radius
        An animal is at rest while the fixes of a window spread less than this (root mean square). Judged
        from the position noise if not given.
    window
        The number of fixes over which entropy and rest are judged.
    overwrite
        Also replace results that were edited, and files in the way from elsewhere. Inputs are never
        replaced.
    home
        Where the tracks end, such as the loft. What follows arrival is set aside. Found from the tracks if
        not given.
    trim
        Whether to set aside the fixes that follow arrival at a shared destination.
    progress
        Called with the name of a stage and the share of it that is done. It may raise Cancelled.

    Returns
    -------
    Result

    Examples
    --------
    >>> import geoengine
    >>> geoengine.sample("sample")
    >>> geoengine.prepare("sample/flights.csv.gz", "prepared.gpkg", max_speed=40)
    """

def entropy(
    tracks: _Path | DataFrame | Any | Tracks | Iterable[_Path | DataFrame | Any | Tracks],
    out: _Path,
    *,
    interval: float | str | timedelta | None = None,
    window: int | None = 30,
    track: str | int | Iterable[str | int] | None = (),
    animal: str | int | None = None,
    group: str | int | None = None,
    time: str | int | Iterable[str | int] | None = (),
    x: str | int | None = None,
    y: str | int | None = None,
    altitude: str | int | None = None,
    date_order: Literal['auto', 'dmy', 'mdy', 'ymd'] | None = 'auto',
    time_unit: Literal['auto', 's', 'ms', 'min', 'h', 'd', 'hhmm', 'excel'] | None = 'auto',
    timezone: str | None = None,
    input_crs: str | int | CRS | None = None,
    crs: str | int | CRS | None = None,
    max_dop: float | None = None,
    colony: Sequence[float] | str | Iterable[Sequence[float] | str] | None = (),
    colony_radius: float | None = None,
    find_colony: bool | None = True,
    deployments: _Path | None = None,
    find_undeployed: bool | None = True,
    max_speed: float | None = None,
    max_gap: float | str | timedelta | None = None,
    rest_radius: float | None = None,
    dimension: int | None = 5,
    lag: int | None = 1,
    scaling: Literal['isotropic', 'per-column'] | None = 'isotropic',
    use_altitude: bool | None = False,
    overwrite: bool | None = False,
    home: Sequence[float] | str | None = None,
    trim: bool | None = True,
    progress: Progress = ...,
) -> Result:
    r"""Measure the entropy of the path around each fix.

    Entropy, in bits, is near zero on a straight path and rises as the path winds. It is left empty
    where the animal rests, and within half a window of the end of a track or a gap.

    Parameters
    ----------
    tracks
        GPS fixes: files, folders or patterns.
    out
        The GeoPackage to write.
    interval
        Thin the tracks to about this interval (seconds, or 15min, 6h, 1d), by choosing real fixes: none is
        moved. Chosen from the data if not given. For a file without times, the time between its rows.
    window
        The number of fixes over which entropy and rest are judged.
    track
        The column, or columns, that tell one track from another. Found by name if not given.
    animal
        The column that names the animal, or 'file' or 'folder' for their names. Found by name if not given;
        failing that, each track is an animal.
    group
        The column that names animals tracked together.
    time
        The column with the time of each fix, or a date column and a time column, or the parts from year to
        second. Found if not given. 'none' ignores the times, and takes the rows to be one interval apart.
    x
        The column of longitudes or eastings, by name or by number from 1. Found by name if not given.
    y
        The column of latitudes or northings, by name or by number from 1. Found by name if not given.
    altitude
        The column of altitudes. Found by name if not given.
    date_order
        How to read a date such as 03/04/2021. 'auto' settles it from the whole column, or says that it
        cannot.
    time_unit
        What a time that is a plain number counts. 'excel' is a spreadsheet's day number.
    timezone
        The zone of times that do not state their own, such as Europe/London or +02:00. They are converted
        to UTC. Without it they stay as written.
    input_crs
        The coordinate system of the input, such as EPSG:32630, or 'local' for plain metres.
    crs
        The projected coordinate system of the results, in metres. By default the national grid.
    max_dop
        Set aside fixes whose dilution of precision (the column HDOP, else DOP, else PDOP) is above this.
    colony
        The central place that the animals make trips from, such as a colony, nest or den. Fixes there get
        no state. Found from the tracks if not given.
    colony_radius
        A fix within this distance of its colony is at the colony. By default a twentieth of the distance at
        which the animals travel, and enough for all nests.
    find_colony
        Whether to look for a central place, if none is given.
    deployments
        A CSV file or workbook with the columns animal, start and end. An animal's fixes outside its periods
        are set aside, and those within them are taken as deployed. Judged from the tracks if not given.
    find_undeployed
        Whether to find and set aside fixes before deployment, in transport, and after death or loss of the
        tag.
    max_speed
        Faster steps, in metres a second, are position errors. Judged from the data if not given.
    max_gap
        A longer silence of the tag is not taken as a step. By default that is about six of the usual
        intervals, or of those of a slower schedule.
    rest_radius
        An animal is at rest while the fixes of a window spread less than this (root mean square). Judged
        from the position noise if not given.
    dimension
        The number of delayed copies of the path that each window compares.
    lag
        The delay between those copies.
    scaling
        'isotropic' gives the same entropy on every heading. 'per-column' reproduces Roberts et al. (2004),
        and is inflated where tracks run along a grid axis.
    use_altitude
        Measure entropy in three dimensions. GPS altitude is much noisier than position.
    overwrite
        Also replace results that were edited, and files in the way from elsewhere. Inputs are never
        replaced.
    home
        Where the tracks end, such as the loft. What follows arrival is set aside. Found from the tracks if
        not given.
    trim
        Whether to set aside the fixes that follow arrival at a shared destination.
    progress
        Called with the name of a stage and the share of it that is done. It may raise Cancelled.

    Returns
    -------
    Result

    Examples
    --------
    >>> import geoengine
    >>> geoengine.sample("sample")
    >>> geoengine.entropy("sample/flights.csv.gz", "entropy.gpkg", window=40)
    """

def states(
    tracks: _Path | DataFrame | Any | Tracks | Iterable[_Path | DataFrame | Any | Tracks],
    out: _Path,
    *,
    interval: float | str | timedelta | None = None,
    observe: str | Iterable[str] | None = ('auto',),
    states: int | Literal['auto'] | None = 'auto',
    state_names: str | Iterable[str] | None = (),
    landscape: _Layer | Mapping[str, _Layer] | Iterable[_Layer | Mapping[str, _Layer]] | None = (),
    transition_covariate: str | Iterable[str] | None = (),
    track: str | int | Iterable[str | int] | None = (),
    animal: str | int | None = None,
    group: str | int | None = None,
    time: str | int | Iterable[str | int] | None = (),
    x: str | int | None = None,
    y: str | int | None = None,
    altitude: str | int | None = None,
    date_order: Literal['auto', 'dmy', 'mdy', 'ymd'] | None = 'auto',
    time_unit: Literal['auto', 's', 'ms', 'min', 'h', 'd', 'hhmm', 'excel'] | None = 'auto',
    timezone: str | None = None,
    input_crs: str | int | CRS | None = None,
    crs: str | int | CRS | None = None,
    max_dop: float | None = None,
    colony: Sequence[float] | str | Iterable[Sequence[float] | str] | None = (),
    colony_radius: float | None = None,
    find_colony: bool | None = True,
    deployments: _Path | None = None,
    find_undeployed: bool | None = True,
    max_speed: float | None = None,
    max_gap: float | str | timedelta | None = None,
    rest_radius: float | None = None,
    window: int | None = 30,
    dimension: int | None = 5,
    lag: int | None = 1,
    scaling: Literal['isotropic', 'per-column'] | None = 'isotropic',
    use_altitude: bool | None = False,
    categorical: str | Iterable[str] | None = (),
    class_names: _Path | dict | Iterable[_Path | dict] | None = (),
    continuous: str | Iterable[str] | None = (),
    elevation: str | Iterable[str] | None = (),
    complete_layers: bool | None = False,
    radius: float | None = None,
    map_time: str | None = None,
    weather: _Path | None = None,
    neighbours: int | None = None,
    species: str | int | None = None,
    neighbour_radius: float | None = None,
    known: str | int | None = None,
    random_effects: Literal['auto', 'animal', 'none'] | None = 'auto',
    effect_shape: Literal['auto', 'linear', 'smooth'] | None = 'auto',
    knots: int | None = None,
    interaction: str | int | None = None,
    per_track: bool | None = False,
    model: _Path | BehaviourFit | None = None,
    seed: int | None = 0,
    overwrite: bool | None = False,
    report: bool | None = True,
    home: Sequence[float] | str | None = None,
    trim: bool | None = True,
    progress: Progress = ...,
) -> Result:
    r"""Find behavioural states with a hidden Markov model, or apply a saved model.

    Gives each fix its likeliest state and the probability of every state. The model is saved beside the
    output, as NAME.model.json, and can be applied to other tracks. NAME.parameters.csv has its
    parameters with intervals. The observed variables are entropy, or step length and turning angle, as
    suits the interval between fixes, unless you choose others. Landscape layers act on the transition
    probabilities.

    Parameters
    ----------
    tracks
        GPS fixes: files, folders or patterns.
    out
        The GeoPackage to write.
    interval
        Thin the tracks to about this interval (seconds, or 15min, 6h, 1d), by choosing real fixes: none is
        moved. Chosen from the data if not given. For a file without times, the time between its rows.
    observe
        What tells the states apart: any of entropy, step, speed, turn, turning, heading, straightness,
        root_speed, residence_time and your own columns. By default it is entropy where most fixes are
        seconds apart, and otherwise step lengths and turning angles. A distribution may follow a colon:
        gaussian, gamma, log-normal, von-mises or wrapped-cauchy.
    states
        How many behavioural states to fit. With 'auto' the evidence decides.
    state_names
        Names for layers, bands and legends, such as resting,travelling: from the lowest entropy or shortest
        step up. They also set the number of states.
    landscape
        A raster, a vector file with all its layers, or file.gpkg:layer, in any CRS. Repeat it for more.
        NetCDF, dated bands and a folder of dated rasters are layers that change in time.
    transition_covariate
        What the transition probabilities, the chances of changing state, depend on: solar_time, columns,
        landscape layers, or any other covariate that the covariates tool measures.
    track
        The column, or columns, that tell one track from another. Found by name if not given.
    animal
        The column that names the animal, or 'file' or 'folder' for their names. Found by name if not given;
        failing that, each track is an animal.
    group
        The column that names animals tracked together.
    time
        The column with the time of each fix, or a date column and a time column, or the parts from year to
        second. Found if not given. 'none' ignores the times, and takes the rows to be one interval apart.
    x
        The column of longitudes or eastings, by name or by number from 1. Found by name if not given.
    y
        The column of latitudes or northings, by name or by number from 1. Found by name if not given.
    altitude
        The column of altitudes. Found by name if not given.
    date_order
        How to read a date such as 03/04/2021. 'auto' settles it from the whole column, or says that it
        cannot.
    time_unit
        What a time that is a plain number counts. 'excel' is a spreadsheet's day number.
    timezone
        The zone of times that do not state their own, such as Europe/London or +02:00. They are converted
        to UTC. Without it they stay as written.
    input_crs
        The coordinate system of the input, such as EPSG:32630, or 'local' for plain metres.
    crs
        The projected coordinate system of the results, in metres. By default the national grid.
    max_dop
        Set aside fixes whose dilution of precision (the column HDOP, else DOP, else PDOP) is above this.
    colony
        The central place that the animals make trips from, such as a colony, nest or den. Fixes there get
        no state. Found from the tracks if not given.
    colony_radius
        A fix within this distance of its colony is at the colony. By default a twentieth of the distance at
        which the animals travel, and enough for all nests.
    find_colony
        Whether to look for a central place, if none is given.
    deployments
        A CSV file or workbook with the columns animal, start and end. An animal's fixes outside its periods
        are set aside, and those within them are taken as deployed. Judged from the tracks if not given.
    find_undeployed
        Whether to find and set aside fixes before deployment, in transport, and after death or loss of the
        tag.
    max_speed
        Faster steps, in metres a second, are position errors. Judged from the data if not given.
    max_gap
        A longer silence of the tag is not taken as a step. By default that is about six of the usual
        intervals, or of those of a slower schedule.
    rest_radius
        An animal is at rest while the fixes of a window spread less than this (root mean square). Judged
        from the position noise if not given.
    window
        The number of fixes over which entropy and rest are judged.
    dimension
        The number of delayed copies of the path that each window compares.
    lag
        The delay between those copies.
    scaling
        'isotropic' gives the same entropy on every heading. 'per-column' reproduces Roberts et al. (2004),
        and is inflated where tracks run along a grid axis.
    use_altitude
        Measure entropy in three dimensions. GPS altitude is much noisier than position.
    categorical
        Rasters or columns whose numbers are classes, such as land cover. Judged from the values if not
        given.
    class_names
        A CSV file or workbook with the columns value and name, and layer if several rasters hold classes.
        By default the names are those in a raster's QGIS style or attribute table.
    continuous
        Rasters that hold a quantity, although they have only a few whole numbers.
    elevation
        Rasters that hold heights, and so have a slope. Found by name (elevation, DEM, SRTM...) if not
        given.
    complete_layers
        Trust vector layers beyond their own extent, as for the turbines of one wind farm. Otherwise fixes
        out there get missing values.
    radius
        The distance around each fix within which lines, polygons and points are added up. By default 300 m,
        or a size that suits a much smaller or larger study.
    map_time
        The date, or time in UTC, at which maps take the layers that change, as in 2014-01-05 18:00. By
        default that of the middle fix.
    weather
        A CSV file with a column of times, whose other columns are matched to the fixes.
    neighbours
        How many of the nearest other animals to measure; 0 for none. By default 1, if the animals were
        tracked together.
    species
        The column with each animal's species, sex or role. The nearest neighbour of each is then measured.
    neighbour_radius
        The distance within which neighbours are counted. By default about three times that to the nearest.
    known
        A column with the behaviour of some fixes, as from dives, video or observers, and empty elsewhere.
        Each label anchors and names a state, and the accuracy on held-out labels is reported.
    random_effects
        With 'animal', each animal has a random intercept in every transition. 'auto' does that where there
        are transition covariates and at least five animals.
    effect_shape
        'smooth' lets each transition covariate curve as far as the data support (penalised splines), and
        'linear' lets none. 'auto' makes only the time of day smooth.
    knots
        How finely a smooth can bend at most. By default 17 through a cycle, such as the day, and otherwise
        10.
    interaction
        A column of classes, such as sex or season. The effect of each transition covariate may then differ
        between the classes.
    per_track
        Fit each track on its own, with states matched across tracks, instead of one model for all.
    model
        Apply the model.json of an earlier run instead of fitting a new one.
    seed
        The same input, options and seed always give the same result.
    overwrite
        Also replace results that were edited, and files in the way from elsewhere. Inputs are never
        replaced.
    report
        Write a page with the findings, maps and methods, which opens in any browser.
    home
        Where the tracks end, such as the loft. What follows arrival is set aside. Found from the tracks if
        not given.
    trim
        Whether to set aside the fixes that follow arrival at a shared destination.
    progress
        Called with the name of a stage and the share of it that is done. It may raise Cancelled.

    Returns
    -------
    Result

    Examples
    --------
    >>> import geoengine
    >>> geoengine.sample("sample")
    >>> geoengine.states("sample/flights.csv.gz", "steps.gpkg", observe=["step", "turn"], states=2)
    """

def rasterise(
    tracks: _Path | DataFrame | Any | Tracks | Iterable[_Path | DataFrame | Any | Tracks],
    column: str | int,
    out: _Path,
    *,
    cell_size: float | None = None,
    track: str | int | Iterable[str | int] | None = (),
    animal: str | int | None = None,
    group: str | int | None = None,
    time: str | int | Iterable[str | int] | None = (),
    x: str | int | None = None,
    y: str | int | None = None,
    altitude: str | int | None = None,
    date_order: Literal['auto', 'dmy', 'mdy', 'ymd'] | None = 'auto',
    time_unit: Literal['auto', 's', 'ms', 'min', 'h', 'd', 'hhmm', 'excel'] | None = 'auto',
    timezone: str | None = None,
    input_crs: str | int | CRS | None = None,
    crs: str | int | CRS | None = None,
    interval: float | str | timedelta | None = None,
    max_dop: float | None = None,
    colony: Sequence[float] | str | Iterable[Sequence[float] | str] | None = (),
    colony_radius: float | None = None,
    find_colony: bool | None = True,
    deployments: _Path | None = None,
    find_undeployed: bool | None = True,
    max_speed: float | None = None,
    max_gap: float | str | timedelta | None = None,
    rest_radius: float | None = None,
    window: int | None = 30,
    smoothing: float | None = None,
    extent: Sequence[float] | str | None = None,
    paper_map: bool | None = False,
    overwrite: bool | None = False,
    home: Sequence[float] | str | None = None,
    trim: bool | None = True,
    progress: Progress = ...,
) -> Result:
    r"""Map any numeric column of the fixes as a smoothed raster.

    The smoothing is chosen by cross-validation. Each visit to a cell counts once, so one circling
    animal does not outweigh ten that pass. Cells that no track came near stay empty.

    Parameters
    ----------
    tracks
        GPS fixes: files, folders or patterns.
    column
        A numeric column, or a measure such as speed.
    out
        The GeoTIFF to write.
    cell_size
        The side of a raster cell. By default 150 m, or a round size that suits a smaller or larger study.
    track
        The column, or columns, that tell one track from another. Found by name if not given.
    animal
        The column that names the animal, or 'file' or 'folder' for their names. Found by name if not given;
        failing that, each track is an animal.
    group
        The column that names animals tracked together.
    time
        The column with the time of each fix, or a date column and a time column, or the parts from year to
        second. Found if not given. 'none' ignores the times, and takes the rows to be one interval apart.
    x
        The column of longitudes or eastings, by name or by number from 1. Found by name if not given.
    y
        The column of latitudes or northings, by name or by number from 1. Found by name if not given.
    altitude
        The column of altitudes. Found by name if not given.
    date_order
        How to read a date such as 03/04/2021. 'auto' settles it from the whole column, or says that it
        cannot.
    time_unit
        What a time that is a plain number counts. 'excel' is a spreadsheet's day number.
    timezone
        The zone of times that do not state their own, such as Europe/London or +02:00. They are converted
        to UTC. Without it they stay as written.
    input_crs
        The coordinate system of the input, such as EPSG:32630, or 'local' for plain metres.
    crs
        The projected coordinate system of the results, in metres. By default the national grid.
    interval
        Thin the tracks to about this interval (seconds, or 15min, 6h, 1d), by choosing real fixes: none is
        moved. Chosen from the data if not given. For a file without times, the time between its rows.
    max_dop
        Set aside fixes whose dilution of precision (the column HDOP, else DOP, else PDOP) is above this.
    colony
        The central place that the animals make trips from, such as a colony, nest or den. Fixes there get
        no state. Found from the tracks if not given.
    colony_radius
        A fix within this distance of its colony is at the colony. By default a twentieth of the distance at
        which the animals travel, and enough for all nests.
    find_colony
        Whether to look for a central place, if none is given.
    deployments
        A CSV file or workbook with the columns animal, start and end. An animal's fixes outside its periods
        are set aside, and those within them are taken as deployed. Judged from the tracks if not given.
    find_undeployed
        Whether to find and set aside fixes before deployment, in transport, and after death or loss of the
        tag.
    max_speed
        Faster steps, in metres a second, are position errors. Judged from the data if not given.
    max_gap
        A longer silence of the tag is not taken as a step. By default that is about six of the usual
        intervals, or of those of a slower schedule.
    rest_radius
        An animal is at rest while the fixes of a window spread less than this (root mean square). Judged
        from the position noise if not given.
    window
        The number of fixes over which entropy and rest are judged.
    smoothing
        The standard deviation of a Gaussian smoother; 0 for none. By default, whatever smoothing best
        predicts animals that are held out.
    extent
        The area to map, in longitude and latitude. By default all of the tracks.
    paper_map
        Give each track one vote in a cell, and smooth over 3 x 3 cells, as Roberts et al. (2004) did.
    overwrite
        Also replace results that were edited, and files in the way from elsewhere. Inputs are never
        replaced.
    home
        Where the tracks end, such as the loft. What follows arrival is set aside. Found from the tracks if
        not given.
    trim
        Whether to set aside the fixes that follow arrival at a shared destination.
    progress
        Called with the name of a stage and the share of it that is done. It may raise Cancelled.

    Returns
    -------
    Result

    Examples
    --------
    >>> import geoengine
    >>> geoengine.sample("sample")
    >>> geoengine.entropy("sample/flights.csv.gz", "measured.gpkg")
    >>> geoengine.rasterise("measured.gpkg", out="entropy.tif", column="entropy")
    """

def covariates(
    tracks: _Path | DataFrame | Any | Tracks | Iterable[_Path | DataFrame | Any | Tracks],
    out: _Path,
    *,
    landscape: _Layer | Mapping[str, _Layer] | Iterable[_Layer | Mapping[str, _Layer]] | None = (),
    track: str | int | Iterable[str | int] | None = (),
    animal: str | int | None = None,
    group: str | int | None = None,
    time: str | int | Iterable[str | int] | None = (),
    x: str | int | None = None,
    y: str | int | None = None,
    altitude: str | int | None = None,
    date_order: Literal['auto', 'dmy', 'mdy', 'ymd'] | None = 'auto',
    time_unit: Literal['auto', 's', 'ms', 'min', 'h', 'd', 'hhmm', 'excel'] | None = 'auto',
    timezone: str | None = None,
    input_crs: str | int | CRS | None = None,
    crs: str | int | CRS | None = None,
    interval: float | str | timedelta | None = None,
    max_dop: float | None = None,
    colony: Sequence[float] | str | Iterable[Sequence[float] | str] | None = (),
    colony_radius: float | None = None,
    find_colony: bool | None = True,
    deployments: _Path | None = None,
    find_undeployed: bool | None = True,
    max_speed: float | None = None,
    max_gap: float | str | timedelta | None = None,
    rest_radius: float | None = None,
    window: int | None = 30,
    categorical: str | Iterable[str] | None = (),
    class_names: _Path | dict | Iterable[_Path | dict] | None = (),
    continuous: str | Iterable[str] | None = (),
    elevation: str | Iterable[str] | None = (),
    complete_layers: bool | None = False,
    radius: float | None = None,
    map_time: str | None = None,
    weather: _Path | None = None,
    neighbours: int | None = None,
    species: str | int | None = None,
    neighbour_radius: float | None = None,
    overwrite: bool | None = False,
    home: Sequence[float] | str | None = None,
    trim: bool | None = True,
    progress: Progress = ...,
) -> Result:
    r"""Measure the landscape, the weather and the other animals at each fix.

    Adds raster values and slope, the distance to each kind of feature and how much of it lies nearby,
    the distance from release and to home, and the nearest neighbours of animals tracked together. A fix
    that a layer does not cover gets no value.

    Parameters
    ----------
    tracks
        GPS fixes: files, folders or patterns.
    out
        The GeoPackage to write.
    landscape
        A raster, a vector file with all its layers, or file.gpkg:layer, in any CRS. Repeat it for more.
        NetCDF, dated bands and a folder of dated rasters are layers that change in time.
    track
        The column, or columns, that tell one track from another. Found by name if not given.
    animal
        The column that names the animal, or 'file' or 'folder' for their names. Found by name if not given;
        failing that, each track is an animal.
    group
        The column that names animals tracked together.
    time
        The column with the time of each fix, or a date column and a time column, or the parts from year to
        second. Found if not given. 'none' ignores the times, and takes the rows to be one interval apart.
    x
        The column of longitudes or eastings, by name or by number from 1. Found by name if not given.
    y
        The column of latitudes or northings, by name or by number from 1. Found by name if not given.
    altitude
        The column of altitudes. Found by name if not given.
    date_order
        How to read a date such as 03/04/2021. 'auto' settles it from the whole column, or says that it
        cannot.
    time_unit
        What a time that is a plain number counts. 'excel' is a spreadsheet's day number.
    timezone
        The zone of times that do not state their own, such as Europe/London or +02:00. They are converted
        to UTC. Without it they stay as written.
    input_crs
        The coordinate system of the input, such as EPSG:32630, or 'local' for plain metres.
    crs
        The projected coordinate system of the results, in metres. By default the national grid.
    interval
        Thin the tracks to about this interval (seconds, or 15min, 6h, 1d), by choosing real fixes: none is
        moved. Chosen from the data if not given. For a file without times, the time between its rows.
    max_dop
        Set aside fixes whose dilution of precision (the column HDOP, else DOP, else PDOP) is above this.
    colony
        The central place that the animals make trips from, such as a colony, nest or den. Fixes there get
        no state. Found from the tracks if not given.
    colony_radius
        A fix within this distance of its colony is at the colony. By default a twentieth of the distance at
        which the animals travel, and enough for all nests.
    find_colony
        Whether to look for a central place, if none is given.
    deployments
        A CSV file or workbook with the columns animal, start and end. An animal's fixes outside its periods
        are set aside, and those within them are taken as deployed. Judged from the tracks if not given.
    find_undeployed
        Whether to find and set aside fixes before deployment, in transport, and after death or loss of the
        tag.
    max_speed
        Faster steps, in metres a second, are position errors. Judged from the data if not given.
    max_gap
        A longer silence of the tag is not taken as a step. By default that is about six of the usual
        intervals, or of those of a slower schedule.
    rest_radius
        An animal is at rest while the fixes of a window spread less than this (root mean square). Judged
        from the position noise if not given.
    window
        The number of fixes over which entropy and rest are judged.
    categorical
        Rasters or columns whose numbers are classes, such as land cover. Judged from the values if not
        given.
    class_names
        A CSV file or workbook with the columns value and name, and layer if several rasters hold classes.
        By default the names are those in a raster's QGIS style or attribute table.
    continuous
        Rasters that hold a quantity, although they have only a few whole numbers.
    elevation
        Rasters that hold heights, and so have a slope. Found by name (elevation, DEM, SRTM...) if not
        given.
    complete_layers
        Trust vector layers beyond their own extent, as for the turbines of one wind farm. Otherwise fixes
        out there get missing values.
    radius
        The distance around each fix within which lines, polygons and points are added up. By default 300 m,
        or a size that suits a much smaller or larger study.
    map_time
        The date, or time in UTC, at which maps take the layers that change, as in 2014-01-05 18:00. By
        default that of the middle fix.
    weather
        A CSV file with a column of times, whose other columns are matched to the fixes.
    neighbours
        How many of the nearest other animals to measure; 0 for none. By default 1, if the animals were
        tracked together.
    species
        The column with each animal's species, sex or role. The nearest neighbour of each is then measured.
    neighbour_radius
        The distance within which neighbours are counted. By default about three times that to the nearest.
    overwrite
        Also replace results that were edited, and files in the way from elsewhere. Inputs are never
        replaced.
    home
        Where the tracks end, such as the loft. What follows arrival is set aside. Found from the tracks if
        not given.
    trim
        Whether to set aside the fixes that follow arrival at a shared destination.
    progress
        Called with the name of a stage and the share of it that is done. It may raise Cancelled.

    Returns
    -------
    Result

    Examples
    --------
    >>> import geoengine
    >>> geoengine.sample("sample")
    >>> geoengine.covariates("sample/flights.csv.gz", "covariates.gpkg", landscape="sample/elevation.tif")
    """

def drivers(
    tracks: _Path | DataFrame | Any | Tracks | Iterable[_Path | DataFrame | Any | Tracks],
    out: _Path,
    *,
    interval: float | str | timedelta | None = None,
    target: str | None = 'entropy',
    landscape: _Layer | Mapping[str, _Layer] | Iterable[_Layer | Mapping[str, _Layer]] | None = (),
    covariate: str | Iterable[str] | None = (),
    track: str | int | Iterable[str | int] | None = (),
    animal: str | int | None = None,
    group: str | int | None = None,
    time: str | int | Iterable[str | int] | None = (),
    x: str | int | None = None,
    y: str | int | None = None,
    altitude: str | int | None = None,
    date_order: Literal['auto', 'dmy', 'mdy', 'ymd'] | None = 'auto',
    time_unit: Literal['auto', 's', 'ms', 'min', 'h', 'd', 'hhmm', 'excel'] | None = 'auto',
    timezone: str | None = None,
    input_crs: str | int | CRS | None = None,
    crs: str | int | CRS | None = None,
    max_dop: float | None = None,
    colony: Sequence[float] | str | Iterable[Sequence[float] | str] | None = (),
    colony_radius: float | None = None,
    find_colony: bool | None = True,
    deployments: _Path | None = None,
    find_undeployed: bool | None = True,
    max_speed: float | None = None,
    max_gap: float | str | timedelta | None = None,
    rest_radius: float | None = None,
    window: int | None = 30,
    dimension: int | None = 5,
    lag: int | None = 1,
    scaling: Literal['isotropic', 'per-column'] | None = 'isotropic',
    use_altitude: bool | None = False,
    categorical: str | Iterable[str] | None = (),
    class_names: _Path | dict | Iterable[_Path | dict] | None = (),
    continuous: str | Iterable[str] | None = (),
    elevation: str | Iterable[str] | None = (),
    complete_layers: bool | None = False,
    radius: float | None = None,
    map_time: str | None = None,
    weather: _Path | None = None,
    neighbours: int | None = None,
    species: str | int | None = None,
    neighbour_radius: float | None = None,
    observe: str | Iterable[str] | None = ('auto',),
    states: int | Literal['auto'] | None = 'auto',
    state_names: str | Iterable[str] | None = (),
    transition_covariate: str | Iterable[str] | None = (),
    known: str | int | None = None,
    random_effects: Literal['auto', 'animal', 'none'] | None = 'auto',
    effect_shape: Literal['auto', 'linear', 'smooth'] | None = 'auto',
    knots: int | None = None,
    interaction: str | int | None = None,
    per_track: bool | None = False,
    focal: str | None = None,
    exclude: str | Iterable[str] | None = (),
    max_terms: int | None = 40,
    cell_size: float | None = None,
    smoothing: float | None = None,
    extent: Sequence[float] | str | None = None,
    paper_map: bool | None = False,
    seed: int | None = 0,
    model: _Path | DriverFit | None = None,
    overwrite: bool | None = False,
    report: bool | None = True,
    home: Sequence[float] | str | None = None,
    trim: bool | None = True,
    progress: Progress = ...,
) -> Result:
    r"""Find what in the landscape, and which other animals, go with a behaviour.

    Fits a small radial basis model that keeps only the effects that the evidence supports, tests it on
    animals that it has not seen, and draws a response curve for each driver and a map of the
    prediction. If nothing predicts the behaviour, it says so.

    Parameters
    ----------
    tracks
        GPS fixes: files, folders or patterns.
    out
        The folder for the results.
    interval
        Thin the tracks to about this interval (seconds, or 15min, 6h, 1d), by choosing real fixes: none is
        moved. Chosen from the data if not given. For a file without times, the time between its rows.
    target
        entropy, speed, turning, a state by its name or as p_state2, or any numeric column; approach, how
        fast the gap to the nearest neighbour closes, or speed_toward, the animal's own part in that. With
        `species`, also approach_NAME and speed_toward_NAME. Where the states are not of entropy, as for
        collars, the default is the fastest state.
    landscape
        A raster, a vector file with all its layers, or file.gpkg:layer, in any CRS. Repeat it for more.
        NetCDF, dated bands and a folder of dated rasters are layers that change in time.
    covariate
        Columns of the tracks to offer as drivers too, or optional covariates such as home_bearing.
    track
        The column, or columns, that tell one track from another. Found by name if not given.
    animal
        The column that names the animal, or 'file' or 'folder' for their names. Found by name if not given;
        failing that, each track is an animal.
    group
        The column that names animals tracked together.
    time
        The column with the time of each fix, or a date column and a time column, or the parts from year to
        second. Found if not given. 'none' ignores the times, and takes the rows to be one interval apart.
    x
        The column of longitudes or eastings, by name or by number from 1. Found by name if not given.
    y
        The column of latitudes or northings, by name or by number from 1. Found by name if not given.
    altitude
        The column of altitudes. Found by name if not given.
    date_order
        How to read a date such as 03/04/2021. 'auto' settles it from the whole column, or says that it
        cannot.
    time_unit
        What a time that is a plain number counts. 'excel' is a spreadsheet's day number.
    timezone
        The zone of times that do not state their own, such as Europe/London or +02:00. They are converted
        to UTC. Without it they stay as written.
    input_crs
        The coordinate system of the input, such as EPSG:32630, or 'local' for plain metres.
    crs
        The projected coordinate system of the results, in metres. By default the national grid.
    max_dop
        Set aside fixes whose dilution of precision (the column HDOP, else DOP, else PDOP) is above this.
    colony
        The central place that the animals make trips from, such as a colony, nest or den. Fixes there get
        no state. Found from the tracks if not given.
    colony_radius
        A fix within this distance of its colony is at the colony. By default a twentieth of the distance at
        which the animals travel, and enough for all nests.
    find_colony
        Whether to look for a central place, if none is given.
    deployments
        A CSV file or workbook with the columns animal, start and end. An animal's fixes outside its periods
        are set aside, and those within them are taken as deployed. Judged from the tracks if not given.
    find_undeployed
        Whether to find and set aside fixes before deployment, in transport, and after death or loss of the
        tag.
    max_speed
        Faster steps, in metres a second, are position errors. Judged from the data if not given.
    max_gap
        A longer silence of the tag is not taken as a step. By default that is about six of the usual
        intervals, or of those of a slower schedule.
    rest_radius
        An animal is at rest while the fixes of a window spread less than this (root mean square). Judged
        from the position noise if not given.
    window
        The number of fixes over which entropy and rest are judged.
    dimension
        The number of delayed copies of the path that each window compares.
    lag
        The delay between those copies.
    scaling
        'isotropic' gives the same entropy on every heading. 'per-column' reproduces Roberts et al. (2004),
        and is inflated where tracks run along a grid axis.
    use_altitude
        Measure entropy in three dimensions. GPS altitude is much noisier than position.
    categorical
        Rasters or columns whose numbers are classes, such as land cover. Judged from the values if not
        given.
    class_names
        A CSV file or workbook with the columns value and name, and layer if several rasters hold classes.
        By default the names are those in a raster's QGIS style or attribute table.
    continuous
        Rasters that hold a quantity, although they have only a few whole numbers.
    elevation
        Rasters that hold heights, and so have a slope. Found by name (elevation, DEM, SRTM...) if not
        given.
    complete_layers
        Trust vector layers beyond their own extent, as for the turbines of one wind farm. Otherwise fixes
        out there get missing values.
    radius
        The distance around each fix within which lines, polygons and points are added up. By default 300 m,
        or a size that suits a much smaller or larger study.
    map_time
        The date, or time in UTC, at which maps take the layers that change, as in 2014-01-05 18:00. By
        default that of the middle fix.
    weather
        A CSV file with a column of times, whose other columns are matched to the fixes.
    neighbours
        How many of the nearest other animals to measure; 0 for none. By default 1, if the animals were
        tracked together.
    species
        The column with each animal's species, sex or role. The nearest neighbour of each is then measured.
    neighbour_radius
        The distance within which neighbours are counted. By default about three times that to the nearest.
    observe
        What tells the states apart: any of entropy, step, speed, turn, turning, heading, straightness,
        root_speed, residence_time and your own columns. By default it is entropy where most fixes are
        seconds apart, and otherwise step lengths and turning angles. A distribution may follow a colon:
        gaussian, gamma, log-normal, von-mises or wrapped-cauchy.
    states
        How many behavioural states to fit. With 'auto' the evidence decides.
    state_names
        Names for layers, bands and legends, such as resting,travelling: from the lowest entropy or shortest
        step up. They also set the number of states.
    transition_covariate
        What the transition probabilities, the chances of changing state, depend on: solar_time, columns,
        landscape layers, or any other covariate that the covariates tool measures.
    known
        A column with the behaviour of some fixes, as from dives, video or observers, and empty elsewhere.
        Each label anchors and names a state, and the accuracy on held-out labels is reported.
    random_effects
        With 'animal', each animal has a random intercept in every transition. 'auto' does that where there
        are transition covariates and at least five animals.
    effect_shape
        'smooth' lets each transition covariate curve as far as the data support (penalised splines), and
        'linear' lets none. 'auto' makes only the time of day smooth.
    knots
        How finely a smooth can bend at most. By default 17 through a cycle, such as the day, and otherwise
        10.
    interaction
        A column of classes, such as sex or season. The effect of each transition covariate may then differ
        between the classes.
    per_track
        Fit each track on its own, with states matched across tracks, instead of one model for all.
    focal
        Explain the behaviour of this value of the species column only. The others still count as
        neighbours.
    exclude
        Covariates or layers not to offer as drivers. A * stands for any text, as in *_cover.
    max_terms
        The most terms that the driver model may have. The evidence decides how many it keeps.
    cell_size
        The side of a raster cell. By default 150 m, or a round size that suits a smaller or larger study.
    smoothing
        The standard deviation of a Gaussian smoother; 0 for none. By default, whatever smoothing best
        predicts animals that are held out.
    extent
        The area to map, in longitude and latitude. By default all of the tracks.
    paper_map
        Give each track one vote in a cell, and smooth over 3 x 3 cells, as Roberts et al. (2004) did.
    seed
        The same input, options and seed always give the same result.
    model
        Apply the drivers.json of an earlier run to these tracks and layers, instead of fitting a new model.
    overwrite
        Also replace results that were edited, and files in the way from elsewhere. Inputs are never
        replaced.
    report
        Write a page with the findings, maps and methods, which opens in any browser.
    home
        Where the tracks end, such as the loft. What follows arrival is set aside. Found from the tracks if
        not given.
    trim
        Whether to set aside the fixes that follow arrival at a shared destination.
    progress
        Called with the name of a stage and the share of it that is done. It may raise Cancelled.

    Returns
    -------
    Result

    Examples
    --------
    >>> import geoengine
    >>> geoengine.sample("sample")
    >>> geoengine.drivers("sample/flights.csv.gz", "drivers", landscape="sample/landscape.gpkg", report=False)
    """

def overlay(
    analysis: _Path | BehaviourFit,
    out: _Path,
    *,
    landscape: _Layer | Mapping[str, _Layer] | Iterable[_Layer | Mapping[str, _Layer]] | None = (),
    class_field: str | Iterable[str] | None = (),
    report: bool | None = True,
    categorical: str | Iterable[str] | None = (),
    class_names: _Path | dict | Iterable[_Path | dict] | None = (),
    continuous: str | Iterable[str] | None = (),
    elevation: str | Iterable[str] | None = (),
    complete_layers: bool | None = False,
    near: float | None = None,
    permutations: int | None = 999,
    corridor_tracks: int | None = None,
    seed: int | None = 0,
    overwrite: bool | None = False,
    progress: Progress = ...,
) -> Result:
    r"""Test whether states go with landscape features, and find corridors.

    Gives the time in each state on, near and away from each kind of feature. Tests whether states,
    changes of state and headings go with features more than they do when the landscape is shifted and
    turned at random. `analysis` is the results folder of analyse or the GeoPackage from states; given a
    raster such as states.tif, it writes plain statistics for each polygon.

    Parameters
    ----------
    analysis
        The results folder of analyse, or the GeoPackage from states. Or a raster such as states.tif, for
        plain statistics in each polygon.
    out
        The folder for the results.
    landscape
        A raster, a vector file with all its layers, or file.gpkg:layer, in any CRS. Repeat it for more.
        NetCDF, dated bands and a folder of dated rasters are layers that change in time.
    class_field
        Also test each class of this field, such as each type of road. Write LAYER:FIELD for one layer only.
    report
        Write a page with the findings, maps and methods, which opens in any browser.
    categorical
        Rasters or columns whose numbers are classes, such as land cover. Judged from the values if not
        given.
    class_names
        A CSV file or workbook with the columns value and name, and layer if several rasters hold classes.
        By default the names are those in a raster's QGIS style or attribute table.
    continuous
        Rasters that hold a quantity, although they have only a few whole numbers.
    elevation
        Rasters that hold heights, and so have a slope. Found by name (elevation, DEM, SRTM...) if not
        given.
    complete_layers
        Trust vector layers beyond their own extent, as for the turbines of one wind farm. Otherwise fixes
        out there get missing values.
    near
        How close to a feature a fix must be to count as near it. By default about half the length of path
        that one fix's state rests on.
    permutations
        How many times the landscape is shifted and turned at random, to see what chance can do.
    corridor_tracks
        How many tracks must cross a cell in the direct state. By default 2% of the tracks, at least 3, and
        more than the animals in the largest group or herd.
    seed
        The same input, options and seed always give the same result.
    overwrite
        Also replace results that were edited, and files in the way from elsewhere. Inputs are never
        replaced.
    progress
        Called with the name of a stage and the share of it that is done. It may raise Cancelled.

    Returns
    -------
    Result

    Examples
    --------
    >>> import geoengine
    >>> geoengine.sample("sample")
    >>> geoengine.states("sample/flights.csv.gz", "states.gpkg", states=2, report=False)
    >>> geoengine.overlay("states.gpkg", "overlay", landscape="sample/landscape.gpkg:roads", permutations=99)
    """

def sample(
    out: _Path,
    *,
    overwrite: bool | None = False,
    progress: Progress = ...,
) -> Result:
    r"""Write the simulated sample study that the manual's examples use.

    Twelve birds fly home, and eight collared animals roam by night, among roads, woods, ponds and
    hills. All of it is simulated, so the true behaviours and their causes are known: README.md lists
    them. The project sample.qgz opens it in QGIS.

    Parameters
    ----------
    out
        The folder for the sample study.
    overwrite
        Also replace results that were edited, and files in the way from elsewhere. Inputs are never
        replaced.
    progress
        Called with the name of a stage and the share of it that is done. It may raise Cancelled.

    Returns
    -------
    Result

    Examples
    --------
    >>> import geoengine
    >>> geoengine.sample("sample")
    """

def simulate(
    out: _Path,
    *,
    model: _Path | BehaviourFit | None = None,
    count: int | None = 48,
    length: int | None = 1000,
    behaviours: int | None = 3,
    seed: int | None = 0,
    overwrite: bool | None = False,
    progress: Progress = ...,
) -> Result:
    r"""Simulate tracks whose true states are known.

    Use them to try the tool, or to see whether a study of a given size can tell its states apart. The
    column true_state holds the answer.

    Parameters
    ----------
    out
        The file to write.
    model
        Draw tracks from the model.json of an earlier run, instead of the built-in flight behaviours.
    count
        How many tracks to draw.
    length
        The length of each track.
    behaviours
        How many of the built-in behaviours (direct, meandering, circling) the animals switch between.
    seed
        The same seed gives the same tracks.
    overwrite
        Also replace results that were edited, and files in the way from elsewhere. Inputs are never
        replaced.
    progress
        Called with the name of a stage and the share of it that is done. It may raise Cancelled.

    Returns
    -------
    Result

    Examples
    --------
    >>> import geoengine
    >>> geoengine.simulate("simulated.csv", count=6, length=500)
    """

def batch(
    study: _Path,
    *,
    out: _Path | None = None,
    dry_run: bool | None = False,
    overwrite: bool | None = False,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = ...,
) -> Result:
    r"""Run all the analyses that a study file lists.

    The file, in TOML, lists studies, how to split them and which options to vary. Jobs run side by
    side. One that fails does not stop the others, and running the file again skips those that are
    finished.

    Parameters
    ----------
    study
        The TOML file that lists the analyses.
    out
        The folder for the results, instead of the one that the file names.
    dry_run
        Check the file and list its jobs, without running them.
    overwrite
        Also replace results that were edited, and files in the way from elsewhere. Inputs are never
        replaced.
    workers
        How many jobs or partitions to work on at once. By default one for each core; fewer need less
        memory.
    scheduler
        The address of a Dask scheduler to run on, such as tcp://127.0.0.1:8786.
    progress
        Called with the name of a stage and the share of it that is done. It may raise Cancelled.

    Returns
    -------
    Result

    Examples
    --------
    >>> import geoengine
    >>> geoengine.sample("sample")
    >>> from pathlib import Path
    >>> Path("study.toml").write_text('tracks = "sample/flights.csv.gz"\nsweep.window = [20, 40]')
    >>> geoengine.batch("study.toml", dry_run=True)
    """

def read_tracks(
    tracks: _Path | DataFrame | Any | Tracks | Iterable[_Path | DataFrame | Any | Tracks],
    *,
    track: str | int | Iterable[str | int] | None = (),
    animal: str | int | None = None,
    group: str | int | None = None,
    time: str | int | Iterable[str | int] | None = (),
    x: str | int | None = None,
    y: str | int | None = None,
    altitude: str | int | None = None,
    date_order: Literal['auto', 'dmy', 'mdy', 'ymd'] | None = 'auto',
    time_unit: Literal['auto', 's', 'ms', 'min', 'h', 'd', 'hhmm', 'excel'] | None = 'auto',
    timezone: str | None = None,
    input_crs: str | int | CRS | None = None,
    crs: str | int | CRS | None = None,
    interval: float | str | timedelta | None = None,
    max_dop: float | None = None,
    colony: Sequence[float] | str | Iterable[Sequence[float] | str] | None = (),
    colony_radius: float | None = None,
    find_colony: bool | None = True,
    deployments: _Path | None = None,
    find_undeployed: bool | None = True,
    max_speed: float | None = None,
    max_gap: float | str | timedelta | None = None,
    rest_radius: float | None = None,
    window: int | None = 30,
    dimension: int | None = 5,
    lag: int | None = 1,
    scaling: Literal['isotropic', 'per-column'] | None = 'isotropic',
    use_altitude: bool | None = False,
    home: Sequence[float] | str | None = None,
    trim: bool | None = True,
    progress: Progress = ...,
) -> Tracks:
    r"""Read, project and clean tracks.

    Takes files, folders, patterns, a DataFrame or a GeoDataFrame. Every other function takes the result
    in their place. Its `warnings` say what to weigh.

    Parameters
    ----------
    tracks
        GPS fixes: files, folders or patterns.
    track
        The column, or columns, that tell one track from another. Found by name if not given.
    animal
        The column that names the animal, or 'file' or 'folder' for their names. Found by name if not given;
        failing that, each track is an animal.
    group
        The column that names animals tracked together.
    time
        The column with the time of each fix, or a date column and a time column, or the parts from year to
        second. Found if not given. 'none' ignores the times, and takes the rows to be one interval apart.
    x
        The column of longitudes or eastings, by name or by number from 1. Found by name if not given.
    y
        The column of latitudes or northings, by name or by number from 1. Found by name if not given.
    altitude
        The column of altitudes. Found by name if not given.
    date_order
        How to read a date such as 03/04/2021. 'auto' settles it from the whole column, or says that it
        cannot.
    time_unit
        What a time that is a plain number counts. 'excel' is a spreadsheet's day number.
    timezone
        The zone of times that do not state their own, such as Europe/London or +02:00. They are converted
        to UTC. Without it they stay as written.
    input_crs
        The coordinate system of the input, such as EPSG:32630, or 'local' for plain metres.
    crs
        The projected coordinate system of the results, in metres. By default the national grid.
    interval
        Thin the tracks to about this interval (seconds, or 15min, 6h, 1d), by choosing real fixes: none is
        moved. Chosen from the data if not given. For a file without times, the time between its rows.
    max_dop
        Set aside fixes whose dilution of precision (the column HDOP, else DOP, else PDOP) is above this.
    colony
        The central place that the animals make trips from, such as a colony, nest or den. Fixes there get
        no state. Found from the tracks if not given.
    colony_radius
        A fix within this distance of its colony is at the colony. By default a twentieth of the distance at
        which the animals travel, and enough for all nests.
    find_colony
        Whether to look for a central place, if none is given.
    deployments
        A CSV file or workbook with the columns animal, start and end. An animal's fixes outside its periods
        are set aside, and those within them are taken as deployed. Judged from the tracks if not given.
    find_undeployed
        Whether to find and set aside fixes before deployment, in transport, and after death or loss of the
        tag.
    max_speed
        Faster steps, in metres a second, are position errors. Judged from the data if not given.
    max_gap
        A longer silence of the tag is not taken as a step. By default that is about six of the usual
        intervals, or of those of a slower schedule.
    rest_radius
        An animal is at rest while the fixes of a window spread less than this (root mean square). Judged
        from the position noise if not given.
    window
        The number of fixes over which entropy and rest are judged.
    dimension
        The number of delayed copies of the path that each window compares.
    lag
        The delay between those copies.
    scaling
        'isotropic' gives the same entropy on every heading. 'per-column' reproduces Roberts et al. (2004),
        and is inflated where tracks run along a grid axis.
    use_altitude
        Measure entropy in three dimensions. GPS altitude is much noisier than position.
    home
        Where the tracks end, such as the loft. What follows arrival is set aside. Found from the tracks if
        not given.
    trim
        Whether to set aside the fixes that follow arrival at a shared destination.
    progress
        Called with the name of a stage and the share of it that is done. It may raise Cancelled.

    Returns
    -------
    Tracks

    Examples
    --------
    >>> import geoengine
    >>> geoengine.sample("sample")
    >>> tracks = geoengine.read_tracks("sample/flights.csv.gz")
    >>> fixes = tracks.to_geodataframe()
    """

def find_trips(
    tracks: _Path | DataFrame | Any | Tracks | Iterable[_Path | DataFrame | Any | Tracks],
    *,
    landscape: _Layer | Mapping[str, _Layer] | Iterable[_Layer | Mapping[str, _Layer]] | None = (),
    observe: str | Iterable[str] | None = ('auto',),
    states: int | Literal['auto'] | None = 'auto',
    state_names: str | Iterable[str] | None = (),
    transition_covariate: str | Iterable[str] | None = (),
    min_duration: float | str | timedelta | None = None,
    return_radius: float | None = None,
    track: str | int | Iterable[str | int] | None = (),
    animal: str | int | None = None,
    group: str | int | None = None,
    time: str | int | Iterable[str | int] | None = (),
    x: str | int | None = None,
    y: str | int | None = None,
    altitude: str | int | None = None,
    date_order: Literal['auto', 'dmy', 'mdy', 'ymd'] | None = 'auto',
    time_unit: Literal['auto', 's', 'ms', 'min', 'h', 'd', 'hhmm', 'excel'] | None = 'auto',
    timezone: str | None = None,
    input_crs: str | int | CRS | None = None,
    crs: str | int | CRS | None = None,
    interval: float | str | timedelta | None = None,
    max_dop: float | None = None,
    colony: Sequence[float] | str | Iterable[Sequence[float] | str] | None = (),
    colony_radius: float | None = None,
    find_colony: bool | None = True,
    deployments: _Path | None = None,
    find_undeployed: bool | None = True,
    max_speed: float | None = None,
    max_gap: float | str | timedelta | None = None,
    rest_radius: float | None = None,
    window: int | None = 30,
    dimension: int | None = 5,
    lag: int | None = 1,
    scaling: Literal['isotropic', 'per-column'] | None = 'isotropic',
    use_altitude: bool | None = False,
    categorical: str | Iterable[str] | None = (),
    class_names: _Path | dict | Iterable[_Path | dict] | None = (),
    continuous: str | Iterable[str] | None = (),
    elevation: str | Iterable[str] | None = (),
    complete_layers: bool | None = False,
    radius: float | None = None,
    map_time: str | None = None,
    weather: _Path | None = None,
    neighbours: int | None = None,
    species: str | int | None = None,
    neighbour_radius: float | None = None,
    known: str | int | None = None,
    random_effects: Literal['auto', 'animal', 'none'] | None = 'auto',
    effect_shape: Literal['auto', 'linear', 'smooth'] | None = 'auto',
    knots: int | None = None,
    interaction: str | int | None = None,
    per_track: bool | None = False,
    model: _Path | BehaviourFit | None = None,
    seed: int | None = 0,
    home: Sequence[float] | str | None = None,
    trim: bool | None = True,
    progress: Progress = ...,
) -> Trips:
    r"""Find the colonies of central-place foragers, and split their tracks into trips.

    Takes tracks, or a fit with its states. The result has the tables `table` and `colony_table`, and
    `to_geodataframe()`, `plot()` and `save()`. Its `warnings` say what to weigh.

    Parameters
    ----------
    tracks
        GPS fixes: files, folders or patterns.
    landscape
        A raster, a vector file with all its layers, or file.gpkg:layer, in any CRS. Repeat it for more.
        NetCDF, dated bands and a folder of dated rasters are layers that change in time.
    observe
        What tells the states apart: any of entropy, step, speed, turn, turning, heading, straightness,
        root_speed, residence_time and your own columns. By default it is entropy where most fixes are
        seconds apart, and otherwise step lengths and turning angles. A distribution may follow a colon:
        gaussian, gamma, log-normal, von-mises or wrapped-cauchy.
    states
        How many behavioural states to fit. With 'auto' the evidence decides.
    state_names
        Names for layers, bands and legends, such as resting,travelling: from the lowest entropy or shortest
        step up. They also set the number of states.
    transition_covariate
        What the transition probabilities, the chances of changing state, depend on: solar_time, columns,
        landscape layers, or any other covariate that the covariates tool measures.
    min_duration
        A shorter absence is an outing, and no trip. By default an hour, or half the usual trip if that is
        less.
    return_radius
        A trip is complete if it starts and ends within this distance of the colony. By default five colony
        radii.
    track
        The column, or columns, that tell one track from another. Found by name if not given.
    animal
        The column that names the animal, or 'file' or 'folder' for their names. Found by name if not given;
        failing that, each track is an animal.
    group
        The column that names animals tracked together.
    time
        The column with the time of each fix, or a date column and a time column, or the parts from year to
        second. Found if not given. 'none' ignores the times, and takes the rows to be one interval apart.
    x
        The column of longitudes or eastings, by name or by number from 1. Found by name if not given.
    y
        The column of latitudes or northings, by name or by number from 1. Found by name if not given.
    altitude
        The column of altitudes. Found by name if not given.
    date_order
        How to read a date such as 03/04/2021. 'auto' settles it from the whole column, or says that it
        cannot.
    time_unit
        What a time that is a plain number counts. 'excel' is a spreadsheet's day number.
    timezone
        The zone of times that do not state their own, such as Europe/London or +02:00. They are converted
        to UTC. Without it they stay as written.
    input_crs
        The coordinate system of the input, such as EPSG:32630, or 'local' for plain metres.
    crs
        The projected coordinate system of the results, in metres. By default the national grid.
    interval
        Thin the tracks to about this interval (seconds, or 15min, 6h, 1d), by choosing real fixes: none is
        moved. Chosen from the data if not given. For a file without times, the time between its rows.
    max_dop
        Set aside fixes whose dilution of precision (the column HDOP, else DOP, else PDOP) is above this.
    colony
        The central place that the animals make trips from, such as a colony, nest or den. Fixes there get
        no state. Found from the tracks if not given.
    colony_radius
        A fix within this distance of its colony is at the colony. By default a twentieth of the distance at
        which the animals travel, and enough for all nests.
    find_colony
        Whether to look for a central place, if none is given.
    deployments
        A CSV file or workbook with the columns animal, start and end. An animal's fixes outside its periods
        are set aside, and those within them are taken as deployed. Judged from the tracks if not given.
    find_undeployed
        Whether to find and set aside fixes before deployment, in transport, and after death or loss of the
        tag.
    max_speed
        Faster steps, in metres a second, are position errors. Judged from the data if not given.
    max_gap
        A longer silence of the tag is not taken as a step. By default that is about six of the usual
        intervals, or of those of a slower schedule.
    rest_radius
        An animal is at rest while the fixes of a window spread less than this (root mean square). Judged
        from the position noise if not given.
    window
        The number of fixes over which entropy and rest are judged.
    dimension
        The number of delayed copies of the path that each window compares.
    lag
        The delay between those copies.
    scaling
        'isotropic' gives the same entropy on every heading. 'per-column' reproduces Roberts et al. (2004),
        and is inflated where tracks run along a grid axis.
    use_altitude
        Measure entropy in three dimensions. GPS altitude is much noisier than position.
    categorical
        Rasters or columns whose numbers are classes, such as land cover. Judged from the values if not
        given.
    class_names
        A CSV file or workbook with the columns value and name, and layer if several rasters hold classes.
        By default the names are those in a raster's QGIS style or attribute table.
    continuous
        Rasters that hold a quantity, although they have only a few whole numbers.
    elevation
        Rasters that hold heights, and so have a slope. Found by name (elevation, DEM, SRTM...) if not
        given.
    complete_layers
        Trust vector layers beyond their own extent, as for the turbines of one wind farm. Otherwise fixes
        out there get missing values.
    radius
        The distance around each fix within which lines, polygons and points are added up. By default 300 m,
        or a size that suits a much smaller or larger study.
    map_time
        The date, or time in UTC, at which maps take the layers that change, as in 2014-01-05 18:00. By
        default that of the middle fix.
    weather
        A CSV file with a column of times, whose other columns are matched to the fixes.
    neighbours
        How many of the nearest other animals to measure; 0 for none. By default 1, if the animals were
        tracked together.
    species
        The column with each animal's species, sex or role. The nearest neighbour of each is then measured.
    neighbour_radius
        The distance within which neighbours are counted. By default about three times that to the nearest.
    known
        A column with the behaviour of some fixes, as from dives, video or observers, and empty elsewhere.
        Each label anchors and names a state, and the accuracy on held-out labels is reported.
    random_effects
        With 'animal', each animal has a random intercept in every transition. 'auto' does that where there
        are transition covariates and at least five animals.
    effect_shape
        'smooth' lets each transition covariate curve as far as the data support (penalised splines), and
        'linear' lets none. 'auto' makes only the time of day smooth.
    knots
        How finely a smooth can bend at most. By default 17 through a cycle, such as the day, and otherwise
        10.
    interaction
        A column of classes, such as sex or season. The effect of each transition covariate may then differ
        between the classes.
    per_track
        Fit each track on its own, with states matched across tracks, instead of one model for all.
    model
        Apply the model.json of an earlier run instead of fitting a new one.
    seed
        The same input, options and seed always give the same result.
    home
        Where the tracks end, such as the loft. What follows arrival is set aside. Found from the tracks if
        not given.
    trim
        Whether to set aside the fixes that follow arrival at a shared destination.
    progress
        Called with the name of a stage and the share of it that is done. It may raise Cancelled.

    Returns
    -------
    Trips

    Examples
    --------
    >>> import geoengine
    >>> geoengine.sample("sample")
    >>> trips = geoengine.find_trips("sample/seabirds.csv.gz")
    >>> ranges = trips.table["range_km"]
    """

def fit_behaviour(
    tracks: _Path | DataFrame | Any | Tracks | Iterable[_Path | DataFrame | Any | Tracks],
    *,
    landscape: _Layer | Mapping[str, _Layer] | Iterable[_Layer | Mapping[str, _Layer]] | None = (),
    observe: str | Iterable[str] | None = ('auto',),
    states: int | Literal['auto'] | None = 'auto',
    state_names: str | Iterable[str] | None = (),
    transition_covariate: str | Iterable[str] | None = (),
    track: str | int | Iterable[str | int] | None = (),
    animal: str | int | None = None,
    group: str | int | None = None,
    time: str | int | Iterable[str | int] | None = (),
    x: str | int | None = None,
    y: str | int | None = None,
    altitude: str | int | None = None,
    date_order: Literal['auto', 'dmy', 'mdy', 'ymd'] | None = 'auto',
    time_unit: Literal['auto', 's', 'ms', 'min', 'h', 'd', 'hhmm', 'excel'] | None = 'auto',
    timezone: str | None = None,
    input_crs: str | int | CRS | None = None,
    crs: str | int | CRS | None = None,
    interval: float | str | timedelta | None = None,
    max_dop: float | None = None,
    colony: Sequence[float] | str | Iterable[Sequence[float] | str] | None = (),
    colony_radius: float | None = None,
    find_colony: bool | None = True,
    deployments: _Path | None = None,
    find_undeployed: bool | None = True,
    max_speed: float | None = None,
    max_gap: float | str | timedelta | None = None,
    rest_radius: float | None = None,
    window: int | None = 30,
    dimension: int | None = 5,
    lag: int | None = 1,
    scaling: Literal['isotropic', 'per-column'] | None = 'isotropic',
    use_altitude: bool | None = False,
    categorical: str | Iterable[str] | None = (),
    class_names: _Path | dict | Iterable[_Path | dict] | None = (),
    continuous: str | Iterable[str] | None = (),
    elevation: str | Iterable[str] | None = (),
    complete_layers: bool | None = False,
    radius: float | None = None,
    map_time: str | None = None,
    weather: _Path | None = None,
    neighbours: int | None = None,
    species: str | int | None = None,
    neighbour_radius: float | None = None,
    known: str | int | None = None,
    random_effects: Literal['auto', 'animal', 'none'] | None = 'auto',
    effect_shape: Literal['auto', 'linear', 'smooth'] | None = 'auto',
    knots: int | None = None,
    interaction: str | int | None = None,
    per_track: bool | None = False,
    model: _Path | BehaviourFit | None = None,
    seed: int | None = 0,
    home: Sequence[float] | str | None = None,
    trim: bool | None = True,
    progress: Progress = ...,
) -> BehaviourFit:
    r"""Find behavioural states with a hidden Markov model, or apply a saved one.

    The result has the tables `parameters`, `time_budgets`, `activity` and `rest_sites`, and
    `to_geodataframe()`, `plot()` and `save()`. Its `warnings` say what to weigh.

    Parameters
    ----------
    tracks
        GPS fixes: files, folders or patterns.
    landscape
        A raster, a vector file with all its layers, or file.gpkg:layer, in any CRS. Repeat it for more.
        NetCDF, dated bands and a folder of dated rasters are layers that change in time.
    observe
        What tells the states apart: any of entropy, step, speed, turn, turning, heading, straightness,
        root_speed, residence_time and your own columns. By default it is entropy where most fixes are
        seconds apart, and otherwise step lengths and turning angles. A distribution may follow a colon:
        gaussian, gamma, log-normal, von-mises or wrapped-cauchy.
    states
        How many behavioural states to fit. With 'auto' the evidence decides.
    state_names
        Names for layers, bands and legends, such as resting,travelling: from the lowest entropy or shortest
        step up. They also set the number of states.
    transition_covariate
        What the transition probabilities, the chances of changing state, depend on: solar_time, columns,
        landscape layers, or any other covariate that the covariates tool measures.
    track
        The column, or columns, that tell one track from another. Found by name if not given.
    animal
        The column that names the animal, or 'file' or 'folder' for their names. Found by name if not given;
        failing that, each track is an animal.
    group
        The column that names animals tracked together.
    time
        The column with the time of each fix, or a date column and a time column, or the parts from year to
        second. Found if not given. 'none' ignores the times, and takes the rows to be one interval apart.
    x
        The column of longitudes or eastings, by name or by number from 1. Found by name if not given.
    y
        The column of latitudes or northings, by name or by number from 1. Found by name if not given.
    altitude
        The column of altitudes. Found by name if not given.
    date_order
        How to read a date such as 03/04/2021. 'auto' settles it from the whole column, or says that it
        cannot.
    time_unit
        What a time that is a plain number counts. 'excel' is a spreadsheet's day number.
    timezone
        The zone of times that do not state their own, such as Europe/London or +02:00. They are converted
        to UTC. Without it they stay as written.
    input_crs
        The coordinate system of the input, such as EPSG:32630, or 'local' for plain metres.
    crs
        The projected coordinate system of the results, in metres. By default the national grid.
    interval
        Thin the tracks to about this interval (seconds, or 15min, 6h, 1d), by choosing real fixes: none is
        moved. Chosen from the data if not given. For a file without times, the time between its rows.
    max_dop
        Set aside fixes whose dilution of precision (the column HDOP, else DOP, else PDOP) is above this.
    colony
        The central place that the animals make trips from, such as a colony, nest or den. Fixes there get
        no state. Found from the tracks if not given.
    colony_radius
        A fix within this distance of its colony is at the colony. By default a twentieth of the distance at
        which the animals travel, and enough for all nests.
    find_colony
        Whether to look for a central place, if none is given.
    deployments
        A CSV file or workbook with the columns animal, start and end. An animal's fixes outside its periods
        are set aside, and those within them are taken as deployed. Judged from the tracks if not given.
    find_undeployed
        Whether to find and set aside fixes before deployment, in transport, and after death or loss of the
        tag.
    max_speed
        Faster steps, in metres a second, are position errors. Judged from the data if not given.
    max_gap
        A longer silence of the tag is not taken as a step. By default that is about six of the usual
        intervals, or of those of a slower schedule.
    rest_radius
        An animal is at rest while the fixes of a window spread less than this (root mean square). Judged
        from the position noise if not given.
    window
        The number of fixes over which entropy and rest are judged.
    dimension
        The number of delayed copies of the path that each window compares.
    lag
        The delay between those copies.
    scaling
        'isotropic' gives the same entropy on every heading. 'per-column' reproduces Roberts et al. (2004),
        and is inflated where tracks run along a grid axis.
    use_altitude
        Measure entropy in three dimensions. GPS altitude is much noisier than position.
    categorical
        Rasters or columns whose numbers are classes, such as land cover. Judged from the values if not
        given.
    class_names
        A CSV file or workbook with the columns value and name, and layer if several rasters hold classes.
        By default the names are those in a raster's QGIS style or attribute table.
    continuous
        Rasters that hold a quantity, although they have only a few whole numbers.
    elevation
        Rasters that hold heights, and so have a slope. Found by name (elevation, DEM, SRTM...) if not
        given.
    complete_layers
        Trust vector layers beyond their own extent, as for the turbines of one wind farm. Otherwise fixes
        out there get missing values.
    radius
        The distance around each fix within which lines, polygons and points are added up. By default 300 m,
        or a size that suits a much smaller or larger study.
    map_time
        The date, or time in UTC, at which maps take the layers that change, as in 2014-01-05 18:00. By
        default that of the middle fix.
    weather
        A CSV file with a column of times, whose other columns are matched to the fixes.
    neighbours
        How many of the nearest other animals to measure; 0 for none. By default 1, if the animals were
        tracked together.
    species
        The column with each animal's species, sex or role. The nearest neighbour of each is then measured.
    neighbour_radius
        The distance within which neighbours are counted. By default about three times that to the nearest.
    known
        A column with the behaviour of some fixes, as from dives, video or observers, and empty elsewhere.
        Each label anchors and names a state, and the accuracy on held-out labels is reported.
    random_effects
        With 'animal', each animal has a random intercept in every transition. 'auto' does that where there
        are transition covariates and at least five animals.
    effect_shape
        'smooth' lets each transition covariate curve as far as the data support (penalised splines), and
        'linear' lets none. 'auto' makes only the time of day smooth.
    knots
        How finely a smooth can bend at most. By default 17 through a cycle, such as the day, and otherwise
        10.
    interaction
        A column of classes, such as sex or season. The effect of each transition covariate may then differ
        between the classes.
    per_track
        Fit each track on its own, with states matched across tracks, instead of one model for all.
    model
        Apply the model.json of an earlier run instead of fitting a new one.
    seed
        The same input, options and seed always give the same result.
    home
        Where the tracks end, such as the loft. What follows arrival is set aside. Found from the tracks if
        not given.
    trim
        Whether to set aside the fixes that follow arrival at a shared destination.
    progress
        Called with the name of a stage and the share of it that is done. It may raise Cancelled.

    Returns
    -------
    BehaviourFit

    Examples
    --------
    >>> import geoengine
    >>> geoengine.sample("sample")
    >>> fit = geoengine.fit_behaviour("sample/flights.csv.gz", states=3)
    >>> budgets = fit.time_budgets
    """

def associate(
    analysis: _Path | BehaviourFit,
    landscape: _Layer | Mapping[str, _Layer] | Iterable[_Layer | Mapping[str, _Layer]] | None = (),
    *,
    class_field: str | Iterable[str] | None = (),
    categorical: str | Iterable[str] | None = (),
    class_names: _Path | dict | Iterable[_Path | dict] | None = (),
    continuous: str | Iterable[str] | None = (),
    elevation: str | Iterable[str] | None = (),
    complete_layers: bool | None = False,
    near: float | None = None,
    permutations: int | None = 999,
    corridor_tracks: int | None = None,
    seed: int | None = 0,
    progress: Progress = ...,
) -> Overlay:
    r"""Test whether the states of a fit go with landscape features, and find corridors.

    Layers are paths, GeoDataFrames or open rasters, alone, in a list or in a dict by name. The result
    has the `table` of tests, and `to_geodataframe()`, `plot()` and `save()`. Its `warnings` say what to
    weigh.

    Parameters
    ----------
    analysis
        The results folder of analyse, or the GeoPackage from states. Or a raster such as states.tif, for
        plain statistics in each polygon.
    landscape
        A raster, a vector file with all its layers, or file.gpkg:layer, in any CRS. Repeat it for more.
        NetCDF, dated bands and a folder of dated rasters are layers that change in time.
    class_field
        Also test each class of this field, such as each type of road. Write LAYER:FIELD for one layer only.
    categorical
        Rasters or columns whose numbers are classes, such as land cover. Judged from the values if not
        given.
    class_names
        A CSV file or workbook with the columns value and name, and layer if several rasters hold classes.
        By default the names are those in a raster's QGIS style or attribute table.
    continuous
        Rasters that hold a quantity, although they have only a few whole numbers.
    elevation
        Rasters that hold heights, and so have a slope. Found by name (elevation, DEM, SRTM...) if not
        given.
    complete_layers
        Trust vector layers beyond their own extent, as for the turbines of one wind farm. Otherwise fixes
        out there get missing values.
    near
        How close to a feature a fix must be to count as near it. By default about half the length of path
        that one fix's state rests on.
    permutations
        How many times the landscape is shifted and turned at random, to see what chance can do.
    corridor_tracks
        How many tracks must cross a cell in the direct state. By default 2% of the tracks, at least 3, and
        more than the animals in the largest group or herd.
    seed
        The same input, options and seed always give the same result.
    progress
        Called with the name of a stage and the share of it that is done. It may raise Cancelled.

    Returns
    -------
    Overlay

    Examples
    --------
    >>> import geoengine
    >>> geoengine.sample("sample")
    >>> fit = geoengine.fit_behaviour("sample/flights.csv.gz", states=3)
    >>> tests = geoengine.associate(fit, {"woods": "sample/landscape.gpkg:woods"}).table
    """

def find_drivers(
    tracks: _Path | DataFrame | Any | Tracks | Iterable[_Path | DataFrame | Any | Tracks],
    landscape: _Layer | Mapping[str, _Layer] | Iterable[_Layer | Mapping[str, _Layer]] | None = (),
    *,
    observe: str | Iterable[str] | None = ('auto',),
    states: int | Literal['auto'] | None = 'auto',
    state_names: str | Iterable[str] | None = (),
    transition_covariate: str | Iterable[str] | None = (),
    target: str | None = 'entropy',
    track: str | int | Iterable[str | int] | None = (),
    animal: str | int | None = None,
    group: str | int | None = None,
    time: str | int | Iterable[str | int] | None = (),
    x: str | int | None = None,
    y: str | int | None = None,
    altitude: str | int | None = None,
    date_order: Literal['auto', 'dmy', 'mdy', 'ymd'] | None = 'auto',
    time_unit: Literal['auto', 's', 'ms', 'min', 'h', 'd', 'hhmm', 'excel'] | None = 'auto',
    timezone: str | None = None,
    input_crs: str | int | CRS | None = None,
    crs: str | int | CRS | None = None,
    interval: float | str | timedelta | None = None,
    max_dop: float | None = None,
    colony: Sequence[float] | str | Iterable[Sequence[float] | str] | None = (),
    colony_radius: float | None = None,
    find_colony: bool | None = True,
    deployments: _Path | None = None,
    find_undeployed: bool | None = True,
    max_speed: float | None = None,
    max_gap: float | str | timedelta | None = None,
    rest_radius: float | None = None,
    window: int | None = 30,
    dimension: int | None = 5,
    lag: int | None = 1,
    scaling: Literal['isotropic', 'per-column'] | None = 'isotropic',
    use_altitude: bool | None = False,
    categorical: str | Iterable[str] | None = (),
    class_names: _Path | dict | Iterable[_Path | dict] | None = (),
    continuous: str | Iterable[str] | None = (),
    elevation: str | Iterable[str] | None = (),
    complete_layers: bool | None = False,
    radius: float | None = None,
    map_time: str | None = None,
    weather: _Path | None = None,
    neighbours: int | None = None,
    species: str | int | None = None,
    neighbour_radius: float | None = None,
    known: str | int | None = None,
    random_effects: Literal['auto', 'animal', 'none'] | None = 'auto',
    effect_shape: Literal['auto', 'linear', 'smooth'] | None = 'auto',
    knots: int | None = None,
    interaction: str | int | None = None,
    per_track: bool | None = False,
    model: _Path | BehaviourFit | None = None,
    focal: str | None = None,
    covariate: str | Iterable[str] | None = (),
    exclude: str | Iterable[str] | None = (),
    max_terms: int | None = 40,
    seed: int | None = 0,
    home: Sequence[float] | str | None = None,
    trim: bool | None = True,
    progress: Progress = ...,
) -> DriverFit:
    r"""Find what in the landscape, and which other animals, go with a behaviour.

    Takes tracks or a fit, and layers as `associate` does. The result has the `table` of importance and
    the `curves`, and `to_geodataframe()`, `plot()` and `save()`. Its `warnings` say what to weigh.

    Parameters
    ----------
    tracks
        GPS fixes: files, folders or patterns.
    landscape
        A raster, a vector file with all its layers, or file.gpkg:layer, in any CRS. Repeat it for more.
        NetCDF, dated bands and a folder of dated rasters are layers that change in time.
    observe
        What tells the states apart: any of entropy, step, speed, turn, turning, heading, straightness,
        root_speed, residence_time and your own columns. By default it is entropy where most fixes are
        seconds apart, and otherwise step lengths and turning angles. A distribution may follow a colon:
        gaussian, gamma, log-normal, von-mises or wrapped-cauchy.
    states
        How many behavioural states to fit. With 'auto' the evidence decides.
    state_names
        Names for layers, bands and legends, such as resting,travelling: from the lowest entropy or shortest
        step up. They also set the number of states.
    transition_covariate
        What the transition probabilities, the chances of changing state, depend on: solar_time, columns,
        landscape layers, or any other covariate that the covariates tool measures.
    target
        entropy, speed, turning, a state by its name or as p_state2, or any numeric column; approach, how
        fast the gap to the nearest neighbour closes, or speed_toward, the animal's own part in that. With
        `species`, also approach_NAME and speed_toward_NAME. Where the states are not of entropy, as for
        collars, the default is the fastest state.
    track
        The column, or columns, that tell one track from another. Found by name if not given.
    animal
        The column that names the animal, or 'file' or 'folder' for their names. Found by name if not given;
        failing that, each track is an animal.
    group
        The column that names animals tracked together.
    time
        The column with the time of each fix, or a date column and a time column, or the parts from year to
        second. Found if not given. 'none' ignores the times, and takes the rows to be one interval apart.
    x
        The column of longitudes or eastings, by name or by number from 1. Found by name if not given.
    y
        The column of latitudes or northings, by name or by number from 1. Found by name if not given.
    altitude
        The column of altitudes. Found by name if not given.
    date_order
        How to read a date such as 03/04/2021. 'auto' settles it from the whole column, or says that it
        cannot.
    time_unit
        What a time that is a plain number counts. 'excel' is a spreadsheet's day number.
    timezone
        The zone of times that do not state their own, such as Europe/London or +02:00. They are converted
        to UTC. Without it they stay as written.
    input_crs
        The coordinate system of the input, such as EPSG:32630, or 'local' for plain metres.
    crs
        The projected coordinate system of the results, in metres. By default the national grid.
    interval
        Thin the tracks to about this interval (seconds, or 15min, 6h, 1d), by choosing real fixes: none is
        moved. Chosen from the data if not given. For a file without times, the time between its rows.
    max_dop
        Set aside fixes whose dilution of precision (the column HDOP, else DOP, else PDOP) is above this.
    colony
        The central place that the animals make trips from, such as a colony, nest or den. Fixes there get
        no state. Found from the tracks if not given.
    colony_radius
        A fix within this distance of its colony is at the colony. By default a twentieth of the distance at
        which the animals travel, and enough for all nests.
    find_colony
        Whether to look for a central place, if none is given.
    deployments
        A CSV file or workbook with the columns animal, start and end. An animal's fixes outside its periods
        are set aside, and those within them are taken as deployed. Judged from the tracks if not given.
    find_undeployed
        Whether to find and set aside fixes before deployment, in transport, and after death or loss of the
        tag.
    max_speed
        Faster steps, in metres a second, are position errors. Judged from the data if not given.
    max_gap
        A longer silence of the tag is not taken as a step. By default that is about six of the usual
        intervals, or of those of a slower schedule.
    rest_radius
        An animal is at rest while the fixes of a window spread less than this (root mean square). Judged
        from the position noise if not given.
    window
        The number of fixes over which entropy and rest are judged.
    dimension
        The number of delayed copies of the path that each window compares.
    lag
        The delay between those copies.
    scaling
        'isotropic' gives the same entropy on every heading. 'per-column' reproduces Roberts et al. (2004),
        and is inflated where tracks run along a grid axis.
    use_altitude
        Measure entropy in three dimensions. GPS altitude is much noisier than position.
    categorical
        Rasters or columns whose numbers are classes, such as land cover. Judged from the values if not
        given.
    class_names
        A CSV file or workbook with the columns value and name, and layer if several rasters hold classes.
        By default the names are those in a raster's QGIS style or attribute table.
    continuous
        Rasters that hold a quantity, although they have only a few whole numbers.
    elevation
        Rasters that hold heights, and so have a slope. Found by name (elevation, DEM, SRTM...) if not
        given.
    complete_layers
        Trust vector layers beyond their own extent, as for the turbines of one wind farm. Otherwise fixes
        out there get missing values.
    radius
        The distance around each fix within which lines, polygons and points are added up. By default 300 m,
        or a size that suits a much smaller or larger study.
    map_time
        The date, or time in UTC, at which maps take the layers that change, as in 2014-01-05 18:00. By
        default that of the middle fix.
    weather
        A CSV file with a column of times, whose other columns are matched to the fixes.
    neighbours
        How many of the nearest other animals to measure; 0 for none. By default 1, if the animals were
        tracked together.
    species
        The column with each animal's species, sex or role. The nearest neighbour of each is then measured.
    neighbour_radius
        The distance within which neighbours are counted. By default about three times that to the nearest.
    known
        A column with the behaviour of some fixes, as from dives, video or observers, and empty elsewhere.
        Each label anchors and names a state, and the accuracy on held-out labels is reported.
    random_effects
        With 'animal', each animal has a random intercept in every transition. 'auto' does that where there
        are transition covariates and at least five animals.
    effect_shape
        'smooth' lets each transition covariate curve as far as the data support (penalised splines), and
        'linear' lets none. 'auto' makes only the time of day smooth.
    knots
        How finely a smooth can bend at most. By default 17 through a cycle, such as the day, and otherwise
        10.
    interaction
        A column of classes, such as sex or season. The effect of each transition covariate may then differ
        between the classes.
    per_track
        Fit each track on its own, with states matched across tracks, instead of one model for all.
    model
        Apply the model.json of an earlier run instead of fitting a new one.
    focal
        Explain the behaviour of this value of the species column only. The others still count as
        neighbours.
    covariate
        Columns of the tracks to offer as drivers too, or optional covariates such as home_bearing.
    exclude
        Covariates or layers not to offer as drivers. A * stands for any text, as in *_cover.
    max_terms
        The most terms that the driver model may have. The evidence decides how many it keeps.
    seed
        The same input, options and seed always give the same result.
    home
        Where the tracks end, such as the loft. What follows arrival is set aside. Found from the tracks if
        not given.
    trim
        Whether to set aside the fixes that follow arrival at a shared destination.
    progress
        Called with the name of a stage and the share of it that is done. It may raise Cancelled.

    Returns
    -------
    DriverFit

    Examples
    --------
    >>> import geoengine
    >>> geoengine.sample("sample")
    >>> found = geoengine.find_drivers("sample/flights.csv.gz", "sample/landscape.gpkg")
    >>> importance = found.table
    """

def estimate_ranges(
    tracks: _Path | DataFrame | Any | Tracks | Iterable[_Path | DataFrame | Any | Tracks],
    landscape: _Layer | Mapping[str, _Layer] | Iterable[_Layer | Mapping[str, _Layer]] | None = (),
    *,
    observe: str | Iterable[str] | None = ('auto',),
    states: int | Literal['auto'] | None = 'auto',
    state_names: str | Iterable[str] | None = (),
    transition_covariate: str | Iterable[str] | None = (),
    class_field: str | Iterable[str] | None = (),
    core_level: float | None = 50,
    range_level: float | None = 95,
    track: str | int | Iterable[str | int] | None = (),
    animal: str | int | None = None,
    group: str | int | None = None,
    time: str | int | Iterable[str | int] | None = (),
    x: str | int | None = None,
    y: str | int | None = None,
    altitude: str | int | None = None,
    date_order: Literal['auto', 'dmy', 'mdy', 'ymd'] | None = 'auto',
    time_unit: Literal['auto', 's', 'ms', 'min', 'h', 'd', 'hhmm', 'excel'] | None = 'auto',
    timezone: str | None = None,
    input_crs: str | int | CRS | None = None,
    crs: str | int | CRS | None = None,
    interval: float | str | timedelta | None = None,
    max_dop: float | None = None,
    colony: Sequence[float] | str | Iterable[Sequence[float] | str] | None = (),
    colony_radius: float | None = None,
    find_colony: bool | None = True,
    deployments: _Path | None = None,
    find_undeployed: bool | None = True,
    max_speed: float | None = None,
    max_gap: float | str | timedelta | None = None,
    rest_radius: float | None = None,
    window: int | None = 30,
    dimension: int | None = 5,
    lag: int | None = 1,
    scaling: Literal['isotropic', 'per-column'] | None = 'isotropic',
    use_altitude: bool | None = False,
    categorical: str | Iterable[str] | None = (),
    class_names: _Path | dict | Iterable[_Path | dict] | None = (),
    continuous: str | Iterable[str] | None = (),
    elevation: str | Iterable[str] | None = (),
    complete_layers: bool | None = False,
    radius: float | None = None,
    map_time: str | None = None,
    weather: _Path | None = None,
    neighbours: int | None = None,
    species: str | int | None = None,
    neighbour_radius: float | None = None,
    known: str | int | None = None,
    random_effects: Literal['auto', 'animal', 'none'] | None = 'auto',
    effect_shape: Literal['auto', 'linear', 'smooth'] | None = 'auto',
    knots: int | None = None,
    interaction: str | int | None = None,
    per_track: bool | None = False,
    model: _Path | BehaviourFit | None = None,
    seed: int | None = 0,
    home: Sequence[float] | str | None = None,
    trim: bool | None = True,
    progress: Progress = ...,
) -> Ranges:
    r"""Estimate the ranges of each animal and of the population, over all states and in each.

    Takes tracks, or a fit with its states. The result has the tables `table`, `models`,
    `representativeness` and `use_in_polygons`, and `to_geodataframe()`, `plot()` and `save()`. Its
    `warnings` say what to weigh.

    Parameters
    ----------
    tracks
        GPS fixes: files, folders or patterns.
    landscape
        Polygons, such as a wind farm or a reserve, for the share of each state's use inside them. Other
        layers are only drawn under the maps.
    observe
        What tells the states apart: any of entropy, step, speed, turn, turning, heading, straightness,
        root_speed, residence_time and your own columns. By default it is entropy where most fixes are
        seconds apart, and otherwise step lengths and turning angles. A distribution may follow a colon:
        gaussian, gamma, log-normal, von-mises or wrapped-cauchy.
    states
        How many behavioural states to fit. With 'auto' the evidence decides.
    state_names
        Names for layers, bands and legends, such as resting,travelling: from the lowest entropy or shortest
        step up. They also set the number of states.
    transition_covariate
        What the transition probabilities, the chances of changing state, depend on: solar_time, columns,
        landscape layers, or any other covariate that the covariates tool measures.
    class_field
        Also give the use inside the polygons of each value of this field. Write LAYER:FIELD for one layer
        only.
    core_level
        The percentage of the time that the inner polygon holds.
    range_level
        The percentage of the time that the outer polygon holds.
    track
        The column, or columns, that tell one track from another. Found by name if not given.
    animal
        The column that names the animal, or 'file' or 'folder' for their names. Found by name if not given;
        failing that, each track is an animal.
    group
        The column that names animals tracked together.
    time
        The column with the time of each fix, or a date column and a time column, or the parts from year to
        second. Found if not given. 'none' ignores the times, and takes the rows to be one interval apart.
    x
        The column of longitudes or eastings, by name or by number from 1. Found by name if not given.
    y
        The column of latitudes or northings, by name or by number from 1. Found by name if not given.
    altitude
        The column of altitudes. Found by name if not given.
    date_order
        How to read a date such as 03/04/2021. 'auto' settles it from the whole column, or says that it
        cannot.
    time_unit
        What a time that is a plain number counts. 'excel' is a spreadsheet's day number.
    timezone
        The zone of times that do not state their own, such as Europe/London or +02:00. They are converted
        to UTC. Without it they stay as written.
    input_crs
        The coordinate system of the input, such as EPSG:32630, or 'local' for plain metres.
    crs
        The projected coordinate system of the results, in metres. By default the national grid.
    interval
        Thin the tracks to about this interval (seconds, or 15min, 6h, 1d), by choosing real fixes: none is
        moved. Chosen from the data if not given. For a file without times, the time between its rows.
    max_dop
        Set aside fixes whose dilution of precision (the column HDOP, else DOP, else PDOP) is above this.
    colony
        The central place that the animals make trips from, such as a colony, nest or den. Fixes there get
        no state. Found from the tracks if not given.
    colony_radius
        A fix within this distance of its colony is at the colony. By default a twentieth of the distance at
        which the animals travel, and enough for all nests.
    find_colony
        Whether to look for a central place, if none is given.
    deployments
        A CSV file or workbook with the columns animal, start and end. An animal's fixes outside its periods
        are set aside, and those within them are taken as deployed. Judged from the tracks if not given.
    find_undeployed
        Whether to find and set aside fixes before deployment, in transport, and after death or loss of the
        tag.
    max_speed
        Faster steps, in metres a second, are position errors. Judged from the data if not given.
    max_gap
        A longer silence of the tag is not taken as a step. By default that is about six of the usual
        intervals, or of those of a slower schedule.
    rest_radius
        An animal is at rest while the fixes of a window spread less than this (root mean square). Judged
        from the position noise if not given.
    window
        The number of fixes over which entropy and rest are judged.
    dimension
        The number of delayed copies of the path that each window compares.
    lag
        The delay between those copies.
    scaling
        'isotropic' gives the same entropy on every heading. 'per-column' reproduces Roberts et al. (2004),
        and is inflated where tracks run along a grid axis.
    use_altitude
        Measure entropy in three dimensions. GPS altitude is much noisier than position.
    categorical
        Rasters or columns whose numbers are classes, such as land cover. Judged from the values if not
        given.
    class_names
        A CSV file or workbook with the columns value and name, and layer if several rasters hold classes.
        By default the names are those in a raster's QGIS style or attribute table.
    continuous
        Rasters that hold a quantity, although they have only a few whole numbers.
    elevation
        Rasters that hold heights, and so have a slope. Found by name (elevation, DEM, SRTM...) if not
        given.
    complete_layers
        Trust vector layers beyond their own extent, as for the turbines of one wind farm. Otherwise fixes
        out there get missing values.
    radius
        The distance around each fix within which lines, polygons and points are added up. By default 300 m,
        or a size that suits a much smaller or larger study.
    map_time
        The date, or time in UTC, at which maps take the layers that change, as in 2014-01-05 18:00. By
        default that of the middle fix.
    weather
        A CSV file with a column of times, whose other columns are matched to the fixes.
    neighbours
        How many of the nearest other animals to measure; 0 for none. By default 1, if the animals were
        tracked together.
    species
        The column with each animal's species, sex or role. The nearest neighbour of each is then measured.
    neighbour_radius
        The distance within which neighbours are counted. By default about three times that to the nearest.
    known
        A column with the behaviour of some fixes, as from dives, video or observers, and empty elsewhere.
        Each label anchors and names a state, and the accuracy on held-out labels is reported.
    random_effects
        With 'animal', each animal has a random intercept in every transition. 'auto' does that where there
        are transition covariates and at least five animals.
    effect_shape
        'smooth' lets each transition covariate curve as far as the data support (penalised splines), and
        'linear' lets none. 'auto' makes only the time of day smooth.
    knots
        How finely a smooth can bend at most. By default 17 through a cycle, such as the day, and otherwise
        10.
    interaction
        A column of classes, such as sex or season. The effect of each transition covariate may then differ
        between the classes.
    per_track
        Fit each track on its own, with states matched across tracks, instead of one model for all.
    model
        Apply the model.json of an earlier run instead of fitting a new one.
    seed
        The same input, options and seed always give the same result.
    home
        Where the tracks end, such as the loft. What follows arrival is set aside. Found from the tracks if
        not given.
    trim
        Whether to set aside the fixes that follow arrival at a shared destination.
    progress
        Called with the name of a stage and the share of it that is done. It may raise Cancelled.

    Returns
    -------
    Ranges

    Examples
    --------
    >>> import geoengine
    >>> geoengine.sample("sample")
    >>> ranges = geoengine.estimate_ranges("sample/flights.csv.gz", states=2)
    >>> areas = ranges.table
    """

def fit_selection(
    tracks: _Path | DataFrame | Any | Tracks | Iterable[_Path | DataFrame | Any | Tracks],
    landscape: _Layer | Mapping[str, _Layer] | Iterable[_Layer | Mapping[str, _Layer]],
    *,
    observe: str | Iterable[str] | None = ('auto',),
    states: int | Literal['auto'] | None = 'auto',
    state_names: str | Iterable[str] | None = (),
    transition_covariate: str | Iterable[str] | None = (),
    effects: Literal['linear', 'curved'] | None = 'linear',
    covariate: str | Iterable[str] | None = (),
    exclude: str | Iterable[str] | None = (),
    alternatives: int | None = None,
    track: str | int | Iterable[str | int] | None = (),
    animal: str | int | None = None,
    group: str | int | None = None,
    time: str | int | Iterable[str | int] | None = (),
    x: str | int | None = None,
    y: str | int | None = None,
    altitude: str | int | None = None,
    date_order: Literal['auto', 'dmy', 'mdy', 'ymd'] | None = 'auto',
    time_unit: Literal['auto', 's', 'ms', 'min', 'h', 'd', 'hhmm', 'excel'] | None = 'auto',
    timezone: str | None = None,
    input_crs: str | int | CRS | None = None,
    crs: str | int | CRS | None = None,
    interval: float | str | timedelta | None = None,
    max_dop: float | None = None,
    colony: Sequence[float] | str | Iterable[Sequence[float] | str] | None = (),
    colony_radius: float | None = None,
    find_colony: bool | None = True,
    deployments: _Path | None = None,
    find_undeployed: bool | None = True,
    max_speed: float | None = None,
    max_gap: float | str | timedelta | None = None,
    rest_radius: float | None = None,
    window: int | None = 30,
    dimension: int | None = 5,
    lag: int | None = 1,
    scaling: Literal['isotropic', 'per-column'] | None = 'isotropic',
    use_altitude: bool | None = False,
    categorical: str | Iterable[str] | None = (),
    class_names: _Path | dict | Iterable[_Path | dict] | None = (),
    continuous: str | Iterable[str] | None = (),
    elevation: str | Iterable[str] | None = (),
    complete_layers: bool | None = False,
    radius: float | None = None,
    map_time: str | None = None,
    weather: _Path | None = None,
    neighbours: int | None = None,
    species: str | int | None = None,
    neighbour_radius: float | None = None,
    known: str | int | None = None,
    random_effects: Literal['auto', 'animal', 'none'] | None = 'auto',
    effect_shape: Literal['auto', 'linear', 'smooth'] | None = 'auto',
    knots: int | None = None,
    interaction: str | int | None = None,
    per_track: bool | None = False,
    model: _Path | BehaviourFit | None = None,
    seed: int | None = 0,
    home: Sequence[float] | str | None = None,
    trim: bool | None = True,
    progress: Progress = ...,
) -> SelectionFit:
    r"""Fit step selection functions, for each animal and for the population.

    Given a fit, an analysis or a number of states, it also does so within each state. The result has
    the tables `table`, `curves`, `skill` and `movement`, and `to_geodataframe()`, `plot()` and
    `save()`. Its `warnings` say what to weigh.

    Parameters
    ----------
    tracks
        GPS fixes: files, folders or patterns.
    landscape
        What the animals may select. Of a raster its value is used, of polygons being inside, and of lines
        and points the distance. Repeat it for more.
    observe
        What tells the states apart: any of entropy, step, speed, turn, turning, heading, straightness,
        root_speed, residence_time and your own columns. By default it is entropy where most fixes are
        seconds apart, and otherwise step lengths and turning angles. A distribution may follow a colon:
        gaussian, gamma, log-normal, von-mises or wrapped-cauchy.
    states
        How many behavioural states to fit. With 'auto' the evidence decides.
    state_names
        Names for layers, bands and legends, such as resting,travelling: from the lowest entropy or shortest
        step up. They also set the number of states.
    transition_covariate
        What the transition probabilities, the chances of changing state, depend on: solar_time, columns,
        landscape layers, or any other covariate that the covariates tool measures.
    effects
        With 'curved', radial basis functions bend an effect wherever the steps call for it, as for a best
        height.
    covariate
        Other covariates of the layers, such as elevation_slope, woods_distance or wind_support.
    exclude
        Covariates or layers not to model. A * stands for any text, as in *_inside.
    alternatives
        How many random steps each real one is compared with. By default from 100 in a small study to 10.
    track
        The column, or columns, that tell one track from another. Found by name if not given.
    animal
        The column that names the animal, or 'file' or 'folder' for their names. Found by name if not given;
        failing that, each track is an animal.
    group
        The column that names animals tracked together.
    time
        The column with the time of each fix, or a date column and a time column, or the parts from year to
        second. Found if not given. 'none' ignores the times, and takes the rows to be one interval apart.
    x
        The column of longitudes or eastings, by name or by number from 1. Found by name if not given.
    y
        The column of latitudes or northings, by name or by number from 1. Found by name if not given.
    altitude
        The column of altitudes. Found by name if not given.
    date_order
        How to read a date such as 03/04/2021. 'auto' settles it from the whole column, or says that it
        cannot.
    time_unit
        What a time that is a plain number counts. 'excel' is a spreadsheet's day number.
    timezone
        The zone of times that do not state their own, such as Europe/London or +02:00. They are converted
        to UTC. Without it they stay as written.
    input_crs
        The coordinate system of the input, such as EPSG:32630, or 'local' for plain metres.
    crs
        The projected coordinate system of the results, in metres. By default the national grid.
    interval
        Thin the tracks to about this interval (seconds, or 15min, 6h, 1d), by choosing real fixes: none is
        moved. Chosen from the data if not given. For a file without times, the time between its rows.
    max_dop
        Set aside fixes whose dilution of precision (the column HDOP, else DOP, else PDOP) is above this.
    colony
        The central place that the animals make trips from, such as a colony, nest or den. Fixes there get
        no state. Found from the tracks if not given.
    colony_radius
        A fix within this distance of its colony is at the colony. By default a twentieth of the distance at
        which the animals travel, and enough for all nests.
    find_colony
        Whether to look for a central place, if none is given.
    deployments
        A CSV file or workbook with the columns animal, start and end. An animal's fixes outside its periods
        are set aside, and those within them are taken as deployed. Judged from the tracks if not given.
    find_undeployed
        Whether to find and set aside fixes before deployment, in transport, and after death or loss of the
        tag.
    max_speed
        Faster steps, in metres a second, are position errors. Judged from the data if not given.
    max_gap
        A longer silence of the tag is not taken as a step. By default that is about six of the usual
        intervals, or of those of a slower schedule.
    rest_radius
        An animal is at rest while the fixes of a window spread less than this (root mean square). Judged
        from the position noise if not given.
    window
        The number of fixes over which entropy and rest are judged.
    dimension
        The number of delayed copies of the path that each window compares.
    lag
        The delay between those copies.
    scaling
        'isotropic' gives the same entropy on every heading. 'per-column' reproduces Roberts et al. (2004),
        and is inflated where tracks run along a grid axis.
    use_altitude
        Measure entropy in three dimensions. GPS altitude is much noisier than position.
    categorical
        Rasters or columns whose numbers are classes, such as land cover. Judged from the values if not
        given.
    class_names
        A CSV file or workbook with the columns value and name, and layer if several rasters hold classes.
        By default the names are those in a raster's QGIS style or attribute table.
    continuous
        Rasters that hold a quantity, although they have only a few whole numbers.
    elevation
        Rasters that hold heights, and so have a slope. Found by name (elevation, DEM, SRTM...) if not
        given.
    complete_layers
        Trust vector layers beyond their own extent, as for the turbines of one wind farm. Otherwise fixes
        out there get missing values.
    radius
        The distance around each fix within which lines, polygons and points are added up. By default 300 m,
        or a size that suits a much smaller or larger study.
    map_time
        The date, or time in UTC, at which maps take the layers that change, as in 2014-01-05 18:00. By
        default that of the middle fix.
    weather
        A CSV file with a column of times, whose other columns are matched to the fixes.
    neighbours
        How many of the nearest other animals to measure; 0 for none. By default 1, if the animals were
        tracked together.
    species
        The column with each animal's species, sex or role. The nearest neighbour of each is then measured.
    neighbour_radius
        The distance within which neighbours are counted. By default about three times that to the nearest.
    known
        A column with the behaviour of some fixes, as from dives, video or observers, and empty elsewhere.
        Each label anchors and names a state, and the accuracy on held-out labels is reported.
    random_effects
        With 'animal', each animal has a random intercept in every transition. 'auto' does that where there
        are transition covariates and at least five animals.
    effect_shape
        'smooth' lets each transition covariate curve as far as the data support (penalised splines), and
        'linear' lets none. 'auto' makes only the time of day smooth.
    knots
        How finely a smooth can bend at most. By default 17 through a cycle, such as the day, and otherwise
        10.
    interaction
        A column of classes, such as sex or season. The effect of each transition covariate may then differ
        between the classes.
    per_track
        Fit each track on its own, with states matched across tracks, instead of one model for all.
    model
        Apply the model.json of an earlier run instead of fitting a new one.
    seed
        The same input, options and seed always give the same result.
    home
        Where the tracks end, such as the loft. What follows arrival is set aside. Found from the tracks if
        not given.
    trim
        Whether to set aside the fixes that follow arrival at a shared destination.
    progress
        Called with the name of a stage and the share of it that is done. It may raise Cancelled.

    Returns
    -------
    SelectionFit

    Examples
    --------
    >>> import geoengine
    >>> geoengine.sample("sample")
    >>> fit = geoengine.fit_selection("sample/collars.csv.gz", "sample/landscape.gpkg:woods")
    >>> coefficients = fit.table
    """
