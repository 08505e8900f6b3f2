"""The forms that correct a history, and those for a trial and a repeat, on `scalewatch serve`."""

import re

import pytest

import scalewatch
from scalewatch.report.folder import SiteFolder
from scalewatch.results.notes import current_notes
from scalewatch.store.store import Store
from support.airflow_studies import serving

pytestmark = pytest.mark.slow


def test_a_history_is_tried_repeated_and_corrected_by_forms(tmp_path):
    with serving(tmp_path) as served:
        airflow, home = served.airflow, served.airflow.home
        airflow.wait_for_dags("gated", "scalewatch_discard")

        def log_of(dag, task, ending="success", **form):
            run = airflow.trigger(dag, **form)
            if ending == "success":
                airflow.succeed(dag, run)
            assert airflow.finish(dag, run) == ending
            return airflow.log(airflow.task(dag, run, task))

        def correct(action, ending="success", **form):
            return log_of(f"scalewatch_{action}", action, ending, **form)

        (tmp_path / "gate" / "go").write_text("fail")
        assert "told to fail" in log_of("gated", "finish", "failed")
        stored = len(scalewatch.read(home=home.path))

        (tmp_path / "gate" / "go").write_text("")
        tried = log_of("gated", "finish", failed=True, trial=True)
        assert re.search(r"gated .* time .*This was a trial", tried, re.DOTALL)
        assert len(scalewatch.read(home=home.path)) == stored

        assert "choose" in correct("discard", "failed", study="gatd", benchmarks="gated")
        choice = {"study": "gated", "benchmarks": "gated", "reason": "test"}
        dry_run = airflow.trigger("scalewatch_discard", **choice, dry_run=True)
        assert airflow.finish("scalewatch_discard", dry_run) == "success"
        assert "dry run" in airflow.log(airflow.task("scalewatch_discard", dry_run, "discard"))
        assert scalewatch.read(home=home.path).discarded.isna().all()
        discarded = re.search(r"Discarded as (\w+)", correct("discard", **choice))[1]
        correct("note", study="gated", text="New MPI")
        correct("rename", study="judged", old="gated")
        rows = scalewatch.read(home=home.path)
        assert (set(rows.study), set(rows.discarded)) == ({"judged"}, {"test"})
        assert [note.text for note in current_notes(Store(home), "judged")] == ["New MPI"]
        assert [part.study for part in SiteFolder(home.report).manifest().parts] == ["judged"]

        correct("discard", study="judged", undo=discarded)
        assert scalewatch.read(home=home.path).discarded.isna().all()

        correct("hide", study="judged")
        assert not SiteFolder(home.report).manifest().parts
