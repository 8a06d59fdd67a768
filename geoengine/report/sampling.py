"""Says where the report of a study in partitions rests on its sample of tracks."""

from geoengine.report.page import Page
from geoengine.report.schema import Summary
from geoengine.tracks.tracks import Tracks
from geoengine.wording import counted

_NOTES = {
    "Maps": "The maps rest on all tracks. They are framed around {}.",
    "Landscape": "Everything in this section, and the times and visits in overlay.gpkg, are those of {}.",
    "Drivers": "The driver model was fitted to {}.",
    "States": "Shares of time and the states' means rest on all tracks. The rest of this section, with its counts of "
    "bouts and changes, describes {}. The layers of analysis.gpkg have every bout and change.",
    "Tracks": "Shown are {}. The layer tracks of analysis.gpkg has the time budget of every one.",
    "The model": "The estimates rest on all tracks. Their intervals are those of {}, and so are wider than need be.",
    "Diagnostics": "These checks were made on {}.",
}


def mark_sample(page: Page, summary: Summary, shown: Tracks) -> None:
    """Add a note to each section that needs one, and a sentence to the methods."""
    sampled = summary.get("sampled_tracks", 0)
    if not 0 < sampled < summary.get("tracks", 0):
        return
    sample = f"a random sample of {sampled:,} of the {counted(summary['tracks'], 'track')}"
    parts = ["Cleaning thresholds", "the number of states", "the intervals of parameters"]
    sections = {section["title"]: section["blocks"] for section in page.sections}
    if len(shown.identities.track_names) == sampled:  # else a later step has read all the fixes back
        for title in _NOTES.keys() & sections.keys():
            sections[title].insert(0, {"kind": "paragraph", "text": _NOTES[title].format(sample)})
        parts += ["associations with the landscape"] * ("overlay" in summary)
    parts += ["the driver model"] * ("drivers" in summary)
    sections["Methods"][1]["text"] += (
        f" {', '.join(parts[:-1])} and {parts[-1]} were estimated from {sample}."
    )
