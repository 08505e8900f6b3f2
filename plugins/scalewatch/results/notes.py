"""A study's notes, and where each stands in its history."""

import pyarrow as pa
import pyarrow.compute as pc

from scalewatch.model.records import Note, RunRecord
from scalewatch.results.timeline import Timeline
from scalewatch.store.store import Store


def current_notes(store: Store, study: str) -> list[Note]:
    latest = {each.id: each for each in store.records(Note, study)}
    return [each for each in latest.values() if not each.undone]


def placed_notes(timeline: Timeline) -> list[tuple[int, Note]]:
    """Gives each note the position of its commit, or else of the first run after its time.

    Until there is such a run, it stands at the newest point.
    """
    store, study = timeline.store, timeline.name
    notes = current_notes(store, study)
    if not notes:
        return []
    rows = timeline.measurements(["run_id", "measured_at"]).filter(pc.field("position").is_valid())
    newest = pc.max(rows["position"]).as_py()
    # A backfill measures old commits at any time.
    backfills = [run.run_id for run in store.records(RunRecord, study, kind="backfill")]
    rows = rows.filter(~pc.field("run_id").isin(pa.array(backfills, pa.string())))
    rows = rows.sort_by("measured_at")

    def position(note: Note) -> int | None:
        if commit := timeline.ancestry.commits.get(note.commit or ""):
            return commit.position
        later = rows.filter(pc.field("measured_at") >= note.happened_at)["position"]
        return later[0].as_py() if len(later) else newest  # type: ignore[no-any-return]

    return [(at, note) for note in notes if (at := position(note)) is not None]
