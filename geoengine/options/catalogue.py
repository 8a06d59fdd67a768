"""The operations that users can run."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .analyses import AssociationOptions, CovariateOptions, DriverOptions, ModellingOptions
from .measures import MEASURES
from .outputs import (
    FolderOptions,
    GeoPackageOptions,
    GroupingOptions,
    MappingOptions,
    ReportOptions,
    ScaleOptions,
    WritingOptions,
)
from .ranges import ESTIMATE_RANGES, RANGES
from .schema import Kind, Operation, Output, Pick, function, option
from .selection import FIT_SELECTION, SELECTION
from .tracks import CleaningOptions, MeasuringOptions
from .trips import FIND_TRIPS, TRIPS


@dataclass(frozen=True)
class FindingOptions(DriverOptions, ModellingOptions):
    pass


@dataclass(frozen=True)
class ExplainingOptions(ReportOptions, FolderOptions, MappingOptions, FindingOptions):
    pass


@dataclass(frozen=True)
class AnalyseOptions(ScaleOptions, GroupingOptions, ExplainingOptions, AssociationOptions):
    pass


@dataclass(frozen=True)
class DriversOptions(ExplainingOptions):
    model: Any = option(
        Kind.FILE,
        "Saved driver model",
        "Apply the drivers.json of an earlier run to these tracks and layers, instead of fitting a new model.",
        suffixes=(".json",),
        advanced=True,
        accepts=("DriverFit", "SavedDrivers"),
    )


@dataclass(frozen=True)
class CovariatesOptions(GeoPackageOptions, CovariateOptions, CleaningOptions):
    pass


@dataclass(frozen=True)
class InspectOptions(CleaningOptions):
    json: bool = option(
        Kind.SWITCH, "As JSON", "Print the findings as JSON, for scripts.", default=False, advanced=True
    )


@dataclass(frozen=True)
class PrepareOptions(GeoPackageOptions, CleaningOptions):
    pass


@dataclass(frozen=True)
class EntropyOptions(GeoPackageOptions, MeasuringOptions):
    pass


@dataclass(frozen=True)
class StatesOptions(ReportOptions, GeoPackageOptions, ModellingOptions):
    pass


@dataclass(frozen=True)
class RasteriseOptions(WritingOptions, MappingOptions, CleaningOptions):
    column: str = option(
        Kind.COLUMN,
        "Column to map",
        "A numeric column, or a measure such as speed.",
        required=True,
        names=tuple(MEASURES),
    )
    out: Path = option(
        Kind.OUTPUT_FILE, "Raster", "The GeoTIFF to write.", required=True, suffixes=(".tif", ".tiff")
    )


@dataclass(frozen=True)
class SimulateOptions(WritingOptions):
    out: Path = option(
        Kind.OUTPUT_FILE,
        "Simulated tracks",
        "The file to write.",
        required=True,
        suffixes=(".gpkg", ".csv", ".csv.gz"),
    )
    model: Any = option(
        Kind.FILE,
        "Saved model",
        "Draw tracks from the model.json of an earlier run, instead of the built-in flight behaviours.",
        suffixes=(".json",),
        accepts=("BehaviourFit",),
    )
    count: int = option(
        Kind.INTEGER, "Number of tracks", "How many tracks to draw.", default=48, minimum=1, maximum=1_000_000
    )
    length: int = option(
        Kind.INTEGER, "Fixes in each track", "The length of each track.", default=1000, minimum=2
    )
    behaviours: int = option(
        Kind.INTEGER,
        "Number of behaviours",
        "How many of the built-in behaviours (direct, meandering, circling) the animals switch between.",
        default=3,
        minimum=1,
        maximum=3,
    )
    seed: int = option(
        Kind.INTEGER, "Random seed", "The same seed gives the same tracks.", default=0, minimum=0
    )


@dataclass(frozen=True)
class SampleOptions(WritingOptions):
    out: Path = option(Kind.OUTPUT_FOLDER, "Sample folder", "The folder for the sample study.", required=True)


@dataclass(frozen=True)
class AssociateOptions(AssociationOptions):
    analysis: Any = option(
        Kind.FOLDER,
        "Analysis",
        "The results folder of analyse, or the GeoPackage from states. Or a raster such as states.tif, for "
        "plain statistics in each polygon.",
        required=True,
        suffixes=(".gpkg", ".tif"),
        accepts=("BehaviourFit",),
    )


@dataclass(frozen=True)
class OverlayOptions(ReportOptions, FolderOptions, AssociateOptions):
    pass


@dataclass(frozen=True)
class BatchOptions(WritingOptions):
    study: Path = option(
        Kind.FILE, "Study file", "The TOML file that lists the analyses.", required=True, suffixes=(".toml",)
    )
    out: Path | None = option(
        Kind.OUTPUT_FOLDER,
        "Results folder",
        "The folder for the results, instead of the one that the file names.",
    )
    dry_run: bool = option(
        Kind.SWITCH,
        "Only list the jobs",
        "Check the file and list its jobs, without running them.",
        default=False,
    )
    workers: int | None = option(
        Kind.INTEGER,
        "Processes",
        "How many jobs or partitions to work on at once. By default one for each core; fewer need less memory.",
        minimum=1,
        maximum=1024,
        advanced=True,
    )
    scheduler: str | None = option(
        Kind.TEXT,
        "Dask scheduler",
        "The address of a Dask scheduler to run on, such as tcp://127.0.0.1:8786.",
        advanced=True,
    )


@dataclass(frozen=True)
class RenameOptions(WritingOptions):
    analysis: Path = option(
        Kind.FOLDER,
        "Analysis",
        "The results folder of analyse, or its analysis.gpkg, or the GeoPackage from states.",
        required=True,
        suffixes=(".gpkg",),
    )
    state_names: tuple[str, ...] = option(
        Kind.TEXT,
        "Names of the states",
        "A name for each state, from state 1 up, such as resting,foraging,travelling.",
        many=True,
    )
    colours: tuple[str, ...] = option(
        Kind.TEXT,
        "Colours of the states",
        "A colour for each state, such as navy or #1b9e77. A state that is given none keeps its own.",
        many=True,
        picks=(Pick.COLOURS,),
    )
    report: bool = option(
        Kind.SWITCH,
        "Draw the report again",
        "Whether to draw the report again. If not, it is removed, since it shows the old names.",
        default=True,
        advanced=True,
    )


_WHOLE = "Whole analysis"
_STEPS = "Step by step"
_OF_READING = ("animal", "track", "time", "timezone", "interval", "deployments")
_OF_STATES = ("interval", "observe", "states", "state_names", "landscape", "transition_covariate")

REPORT = Output("report_page", "Report", "report.html", show=True)
_OVERLAY_OUTPUTS = (
    Output("overlay_tests", "Tests against the landscape", "overlay.csv"),
    Output("corridors", "Corridors", "overlay.gpkg", "corridors", show=True),
)
_DRIVER_OUTPUTS = (
    Output("prediction", "Predicted behaviour", "prediction.tif", show=True),
    Output("fitted", "Fitted values and residuals", "drivers.gpkg", "fixes"),
    Output("importance", "Importance of each driver", "importance.csv"),
    Output("curves", "Response curves", "curves.csv"),
    Output("driver_model", "Driver model", "drivers.json"),
)
_ANALYSE = Operation(
    "analyse",
    "Analyse tracks",
    _WHOLE,
    "Turn GPS tracks into maps of behavioural states.",
    "Cleans the tracks, finds the behavioural states that the data support with a hidden Markov model, and maps "
    "them. Where fixes are seconds apart, states differ in how winding the path is (its entropy), and state 1 is "
    "the most direct. Otherwise they differ in step length and turning angle, and state 1 has the shortest steps.",
    AnalyseOptions,
    (
        Output("fixes", "Fixes", "analysis.gpkg", "fixes", show=True),
        Output("transitions", "Changes of state", "analysis.gpkg", "transitions"),
        Output("stops", "Stops", "analysis.gpkg", "stops"),
        Output("rest_sites", "Rest sites", "analysis.gpkg", "rest_sites"),
        Output("trip_lines", "Trips", "analysis.gpkg", "trips"),
        Output("colonies", "Colonies", "analysis.gpkg", "colonies", show=True),
        Output("bouts", "Bouts", "analysis.gpkg", "bouts", show=True),
        Output("track_lines", "Tracks", "analysis.gpkg", "tracks"),
        Output("dominant_state", "Dominant state", "dominant_state.tif", show=True),
        Output("state_probability", "State probabilities", "states.tif", show=True),
        Output("entropy", "Entropy", "entropy.tif", show=True),
        Output("uncertainty", "Uncertainty of the maps", "uncertainty.tif"),
        Output("time_in_state", "Time in each state", "time_in_state.tif"),
        Output("use", "Use by state", "use.tif"),
        Output("support", "Tracks behind each cell", "support.tif"),
        Output("long_run_states", "Long-run states", "long_run_states.tif", show=True),
        Output("fitted_model", "Fitted model", "model.json"),
        Output("state_parameters", "Parameters and intervals", "parameters.csv"),
        Output("time_budgets", "Time budgets", "time_budgets.csv"),
        Output("activity", "Activity by hour and daylight", "activity.csv"),
        Output("rest_site_table", "Table of rest sites", "rest_sites.csv"),
        Output("trip_table", "Table of trips", "trips.csv"),
        Output("long_run_curves", "Long-run states by covariate", "long_run_states.csv"),
        Output("summary", "Summary", "summary.json"),
        *_DRIVER_OUTPUTS,
        *_OVERLAY_OUTPUTS,
        REPORT,
    ),
    main=_OF_STATES,
    example='geoengine.analyse("sample/flights.csv.gz", "results", state_names=["direct", "winding"])',
)
_RENAME = Operation(
    "rename",
    "Rename and recolour states",
    _WHOLE,
    "Give the states of a finished analysis other names and colours, without fitting again.",
    "Layers, bands, styles, tables, the model, the summary and the report all follow. The numbers of the states, and "
    "every result, stay as they are.",
    RenameOptions,
    positional=("analysis", "state_names"),
    example='geoengine.states("sample/flights.csv.gz", "states.gpkg", states=2, report=False)\n'
    'geoengine.rename("states.gpkg", ["commuting", "searching"], colours=["navy", "#e69f00"])',
)
_INSPECT = Operation(
    "inspect",
    "Inspect tracks",
    _STEPS,
    "Show how the files are read and what cleaning would do, without writing anything.",
    "Lists the columns that were taken and why, the tracks with their intervals and extent, and what would be "
    "set aside. Run it first on files that are new to you.",
    InspectOptions,
    main=_OF_READING,
    example='geoengine.inspect("sample/flights.csv.gz")',
)
_PREPARE = Operation(
    "prepare",
    "Clean and project tracks",
    _STEPS,
    "Clean and project tracks, keeping every input row with its status.",
    "Projects the fixes to the national grid and marks duplicates, position spikes, rest, and what follows "
    "arrival at a shared destination. Nothing is deleted: the column fix_status says what became of each row.",
    PrepareOptions,
    (Output("fixes", "Prepared fixes", layer="fixes", show=True),),
    main=_OF_READING,
    example='geoengine.prepare("sample/flights.csv.gz", "prepared.gpkg", max_speed=40)',
)
_ENTROPY = Operation(
    "entropy",
    "Track entropy",
    _STEPS,
    "Measure the entropy of the path around each fix.",
    "Entropy, in bits, is near zero on a straight path and rises as the path winds. It is left empty where "
    "the animal rests, and within half a window of the end of a track or a gap.",
    EntropyOptions,
    (Output("fixes", "Fixes with entropy", layer="fixes", show=True),),
    main=("interval", "window"),
    example='geoengine.entropy("sample/flights.csv.gz", "entropy.gpkg", window=40)',
)
_STATES = Operation(
    "states",
    "Behavioural states",
    _STEPS,
    "Find behavioural states with a hidden Markov model, or apply a saved model.",
    "Gives each fix its likeliest state and the probability of every state. The model is saved beside the "
    "output, as NAME.model.json, and can be applied to other tracks. NAME.parameters.csv has its parameters with "
    "intervals. The observed variables are entropy, or step length and turning angle, as suits the interval between "
    "fixes, unless you choose others. Landscape layers act on the transition probabilities.",
    StatesOptions,
    (
        Output("fixes", "Fixes with states", layer="fixes", show=True),
        Output("fitted_model", "Fitted model", ".model.json"),
        Output("state_parameters", "Parameters and intervals", ".parameters.csv"),
        Output("summary", "Summary", ".summary.json"),
        Output("report_page", "Report", ".report.html"),
    ),
    main=_OF_STATES,
    example='geoengine.states("sample/flights.csv.gz", "steps.gpkg", observe=["step", "turn"], states=2)',
)
_RASTERISE = Operation(
    "rasterise",
    "Map a column",
    _STEPS,
    "Map any numeric column of the fixes as a smoothed raster.",
    "The smoothing is chosen by cross-validation. Each visit to a cell counts once, so one circling animal "
    "does not outweigh ten that pass. Cells that no track came near stay empty.",
    RasteriseOptions,
    (Output("raster", "Mapped column", show=True),),
    example='geoengine.entropy("sample/flights.csv.gz", "measured.gpkg")\n'
    'geoengine.rasterise("measured.gpkg", out="entropy.tif", column="entropy")',
)
_COVARIATES = Operation(
    "covariates",
    "Landscape and neighbour covariates",
    "Landscape",
    "Measure the landscape, the weather and the other animals at each fix.",
    "Adds raster values and slope, the distance to each kind of feature and how much of it lies nearby, the "
    "distance from release and to home, and the nearest neighbours of animals tracked together. A fix that a "
    "layer does not cover gets no value.",
    CovariatesOptions,
    (Output("fixes", "Fixes with covariates", layer="fixes", show=True),),
    example='geoengine.covariates("sample/flights.csv.gz", "covariates.gpkg", landscape="sample/elevation.tif")',
)
_DRIVERS = Operation(
    "drivers",
    "Drivers of behaviour",
    "Landscape",
    "Find what in the landscape, and which other animals, go with a behaviour.",
    "Fits a small radial basis model that keeps only the effects that the evidence supports, tests it on animals "
    "that it has not seen, and draws a response curve for each driver and a map of the prediction. If nothing "
    "predicts the behaviour, it says so.",
    DriversOptions,
    (*_DRIVER_OUTPUTS, REPORT),
    main=("interval", "target", "landscape", "covariate"),
    example='geoengine.drivers("sample/flights.csv.gz", "drivers", landscape="sample/landscape.gpkg", report=False)',
)
_OVERLAY = Operation(
    "overlay",
    "States over the landscape",
    _STEPS,
    "Test whether states go with landscape features, and find corridors.",
    "Gives the time in each state on, near and away from each kind of feature. Tests whether states, changes of "
    "state and headings go with features more than they do when the landscape is shifted and turned at random. "
    "ANALYSIS is the results folder of analyse or the GeoPackage from states; given a raster such as states.tif, "
    "it writes plain statistics for each polygon.",
    OverlayOptions,
    (*_OVERLAY_OUTPUTS, Output("zonal", "Statistics in each polygon", "zonal.csv"), REPORT),
    example='geoengine.states("sample/flights.csv.gz", "states.gpkg", states=2, report=False)\n'
    'geoengine.overlay("states.gpkg", "overlay", landscape="sample/landscape.gpkg:roads", permutations=99)',
)
_SIMULATE = Operation(
    "simulate",
    "Simulate tracks",
    "Tools",
    "Simulate tracks whose true states are known.",
    "Use them to try the tool, or to see whether a study of a given size can tell its states apart. "
    "The column true_state holds the answer.",
    SimulateOptions,
    (Output("fixes", "Simulated tracks", layer="fixes", show=True),),
    example='geoengine.simulate("simulated.csv", count=6, length=500)',
)
_SAMPLE = Operation(
    "sample",
    "Get the sample study",
    "Tools",
    "Write the simulated sample study that the manual's examples use.",
    "Twelve birds fly home, and eight collared animals roam by night, among roads, woods, ponds and hills. All of it "
    "is simulated, so the true behaviours and their causes are known: README.md lists them. The project sample.qgz "
    "opens it in QGIS.",
    SampleOptions,
    (
        Output("flights", "Simulated flights", "flights.csv.gz"),
        Output("collars", "Simulated collars", "collars.csv.gz"),
        Output("seabirds", "Simulated seabirds", "seabirds.csv.gz"),
        Output("roads", "Simulated roads", "landscape.gpkg", "roads"),
        Output("woods", "Simulated woods", "landscape.gpkg", "woods"),
        Output("ponds", "Simulated ponds", "landscape.gpkg", "ponds"),
        Output("elevation", "Simulated elevation", "elevation.tif"),
        Output("project", "QGIS project", "sample.qgz"),
    ),
    example='geoengine.sample("sample")',
)
_BATCH = Operation(
    "batch",
    "Run a batch of analyses",
    "Tools",
    "Run all the analyses that a study file lists.",
    "The file, in TOML, lists studies, how to split them and which options to vary. Jobs run side by side. "
    "One that fails does not stop the others, and running the file again skips those that are finished.",
    BatchOptions,
    (Output("index", "Index of jobs", "index.csv"),),
    example="from pathlib import Path\n"
    """Path("study.toml").write_text('tracks = "sample/flights.csv.gz"\\nsweep.window = [20, 40]')\n"""
    'geoengine.batch("study.toml", dry_run=True)',
)

OPERATIONS = {
    operation.name: operation
    for operation in (
        _ANALYSE,
        _RENAME,
        RANGES,
        TRIPS,
        SELECTION,
        _INSPECT,
        _PREPARE,
        _ENTROPY,
        _STATES,
        _RASTERISE,
        _COVARIATES,
        _DRIVERS,
        _OVERLAY,
        _SAMPLE,
        _SIMULATE,
        _BATCH,
    )
}

# The functions of the library: each is a `function(...)` of the schema, and returns an object.
FUNCTIONS = {
    declared.name: declared
    for declared in (
        function(
            "read_tracks",
            "Read, project and clean tracks.",
            "Takes files, folders, patterns, a DataFrame or a GeoDataFrame. Every other function takes the result in "
            "their place. Its `warnings` say what to weigh.",
            MeasuringOptions,
            runs="prepare.read_tracks",
            returns="Tracks",
            example='tracks = geoengine.read_tracks("sample/flights.csv.gz")\nfixes = tracks.to_geodataframe()',
        ),
        FIND_TRIPS,
        function(
            "fit_behaviour",
            "Find behavioural states with a hidden Markov model, or apply a saved one.",
            "The result has the tables `parameters`, `time_budgets`, `activity` and `rest_sites`, and "
            " `to_geodataframe()`, `plot()` and "
            "`save()`. Its `warnings` say what to weigh.",
            ModellingOptions,
            runs="states.fit_behaviour",
            returns="BehaviourFit",
            example='fit = geoengine.fit_behaviour("sample/flights.csv.gz", states=3)\nbudgets = fit.time_budgets',
        ),
        function(
            "associate",
            "Test whether the states of a fit go with landscape features, and find corridors.",
            "Layers are paths, GeoDataFrames or open rasters, alone, in a list or in a dict by name. The result has "
            "the `table` of tests, and `to_geodataframe()`, `plot()` and `save()`. Its `warnings` say what to weigh.",
            AssociateOptions,
            runs="overlay.associate",
            returns="Overlay",
            positional=("analysis", "landscape"),
            example='fit = geoengine.fit_behaviour("sample/flights.csv.gz", states=3)\n'
            'tests = geoengine.associate(fit, {"woods": "sample/landscape.gpkg:woods"}).table',
        ),
        function(
            "find_drivers",
            "Find what in the landscape, and which other animals, go with a behaviour.",
            "Takes tracks or a fit, and layers as `associate` does. The result has the `table` of importance and the "
            "`curves`, and `to_geodataframe()`, `plot()` and `save()`. Its `warnings` say what to weigh.",
            FindingOptions,
            runs="drivers.find_drivers",
            returns="DriverFit",
            positional=("tracks", "landscape"),
            example='found = geoengine.find_drivers("sample/flights.csv.gz", "sample/landscape.gpkg")\n'
            "importance = found.table",
        ),
        ESTIMATE_RANGES,
        FIT_SELECTION,
    )
}
