"""Releases that were tagged off the main line."""

from scalewatch.model.home import Home
from scalewatch.results.timeline import Timeline
from scalewatch.store.store import Store
from support.repository import Repository

STUDY = """
name: heat
source: {repository: heat, branch: main}
files: []
benchmarks: [{name: idle, command: ["true"], rounds: 1, metrics: {time: {alert: false}}}]
"""


def test_backfilled_releases_stand_in_order_but_judge_no_commit(scalewatch, tmp_path):
    project = Repository(tmp_path / "heat")
    project.commit("First")
    project.git("tag", "v1.0")
    head = project.commit("Second")
    project.git("tag", "v2.0")
    project.switch("stable", "v1.0")
    project.commit("Mend")
    project.git("tag", "v1.1")
    project.merge("main")
    project.git("tag", "v2.1")
    (tmp_path / "study.yaml").write_text(STUDY)
    done = scalewatch("backfill", tmp_path / "study.yaml", "--tags", "--no-report")
    assert done.code == 0, done.out + done.err

    timeline = Timeline(Store(Home.find()), "heat")

    def tags(**limit):
        commits = timeline.history(["commit"], **limit)["commit"].unique()
        return [tag for commit in commits for tag in timeline.ancestry.commits[commit].tags]

    assert tags() == ["v1.0", "v1.1", "v2.0", "v2.1"]
    assert tags(until=head) == ["v1.0", "v2.0"]
