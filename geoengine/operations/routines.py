"""`trips` and `find_trips`, and what `analyse` adds on when and where: activity, rest sites and trips."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from geoengine.behaviour.activity import Activity
from geoengine.behaviour.groups import label_groups, without_daylight
from geoengine.behaviour.rest_sites import Stops, site_layer
from geoengine.behaviour.states import States
from geoengine.behaviour.trips import Trips, colony_layer, tracks_by_colony
from geoengine.errors import AnalysisError
from geoengine.operations.pipeline import provenance, write_report
from geoengine.operations.states import lacking_fixes, load_whole, states_of
from geoengine.options import FindTripsOptions, GroupingOptions, TripsOptions
from geoengine.progress import Progress
from geoengine.report.cleaning import cleaning_account
from geoengine.report.routines import describe_activity, describe_rest_sites, describe_trips
from geoengine.result import Result
from geoengine.store.staging import Stage, staged_folder
from geoengine.store.tables import write_columns, write_table
from geoengine.store.vectors import Layer
from geoengine.tracks.colonies import Colony
from geoengine.tracks.sun import why_no_sun
from geoengine.tracks.tracks import Tracks


def run_trips(options: TripsOptions, progress: Progress) -> Result:
    with staged_folder(options.out, options.overwrite, "trips") as stage:
        trips, result = _trips(options, stage, progress)
        trips.write(stage)
        if options.report:
            from geoengine.report.routine_sections import add_trips  # which draws

            write_report(stage, result, progress, title="Trips", sections=lambda page: add_trips(page, trips))
        stage.write_json("trips.json", result.summary | {"warnings": result.warnings})
    return result + Result(files=stage.files)


def find_trips(options: FindTripsOptions, progress: Progress) -> Trips:
    trips, result = _trips(options, None, progress)
    vars(trips)["warnings"] = result.warnings  # in place, to keep what has been worked out
    return trips


def _trips(asked: FindTripsOptions, stage: Stage | None, progress: Progress) -> tuple[Trips, Result]:
    tracks, options = load_whole(asked, stage, progress)
    if tracks.colonies is None:
        raise AnalysisError(
            "There are no trips without a colony: leave out --no-find-colony, or give --colony."
            if not options.find_colony
            else "These tracks have no central place: most do not make round trips from one place, or they are too "
            "short to show it. If you know the colony, nest or den, give it with --colony."
            + " The step that cleaned them found none, or did not look."
            * (tracks.provenance.findings is None)
        )
    bounds = tracks.trip_bounds(options.min_duration, options.return_radius)
    if len(bounds.first) == 0:
        raise AnalysisError(
            "No absence from the colony is long and far enough to be a trip. Check --min-duration and --colony-radius."
        )
    states, options, of_states = states_of(tracks, options, progress)
    trips = Trips(tracks, tracks.colonies, bounds, states)
    found = describe_trips(trips.layer.table, tracks_by_colony(tracks), options.min_duration)
    found += lacking_fixes(tracks, "Each trip then ends a fix early, and short outings are not found.")
    return trips, provenance(options) + found + cleaning_account(tracks) + of_states


@dataclass(frozen=True)
class Routines:
    """When and where some tracks were active, rested and made trips. Those of a study's partitions add up."""

    activity: Activity
    stops: Stops
    trips: pa.Table | None  # without their lines
    colonies: Counter[Colony]  # the tracks of each

    @classmethod
    def of(cls, states: States, options: GroupingOptions) -> Routines:
        tracks = states.tracks
        groups = label_groups(tracks, without_daylight(tracks, options.by), options.period, options.season)
        trips = states.trips.layer.table.drop_columns("geom") if states.trips is not None else None
        return cls(Activity.of(states, *groups), states.stops[0], trips, tracks_by_colony(tracks))

    def __add__(self, other: Routines) -> Routines:
        tables = [each for each in (self.trips, other.trips) if each is not None]
        return Routines(
            self.activity + other.activity,
            Stops(*map(np.concatenate, zip(self.stops, other.stops, strict=True))),
            pa.concat_tables(tables) if tables else None,
            self.colonies + other.colonies,
        )

    def layers(self, tracks: Tracks) -> list[Layer]:
        """Return the rest sites and any colonies. `tracks` are some of the study's."""
        return [
            site_layer(self.stops, tracks),
            *([colony_layer(tracks, self.colonies)] if self.colonies else []),
        ]

    def write(self, states: States, stage: Stage) -> Result:
        """Write activity.csv, and rest_sites.csv and trips.csv where there are any."""
        tracks, rows = states.tracks, list(self.activity.rows(states))
        write_table(stage.path("activity.csv"), self.activity.columns, rows)
        result = describe_activity(rows, self.activity.clock, why_no_sun(tracks), tracks.units.noun)
        if len(sites := site_layer(self.stops, tracks).table):
            write_columns(stage.path("rest_sites.csv"), sites)
            result += describe_rest_sites(sites, (self.stops.end - self.stops.start).sum() / 3600)
        if self.trips is not None:
            write_columns(
                stage.path("trips.csv"), self.trips.sort_by([("track", "ascending"), ("trip", "ascending")])
            )
            result += describe_trips(self.trips, self.colonies)
        return result
