import subprocess
from pathlib import Path

import pytest
import yaml

from scalewatch.study.file import load_study
from support.needs import program
from support.repository import Repository

pytestmark = pytest.mark.slow


@pytest.fixture
def project(tmp_path):
    project = Repository(tmp_path / "project", branch="trunk")
    project.git("remote", "add", "origin", "git@forge.invalid:team/lib.git")
    return project.path


def test_the_github_workflow_and_the_action_pass_actionlint(scalewatch, project):
    assert scalewatch("init", project / "my bench: 1", "--ci", "github").code == 0
    study = load_study(project / "my bench: 1").study
    assert study.source.repository == str(project)
    assert study.store.git.repository == "https://forge.invalid/team/lib.git"
    file = project / ".github/workflows/scalewatch.yml"
    workflow = yaml.safe_load(file.read_text())
    assert workflow[True]["push"] == {"branches": ["trunk"]}
    assert workflow["jobs"]["pull-request"]["permissions"]["contents"] == "read"
    assert workflow["jobs"]["branch"]["steps"][1]["run"] == "scalewatch ci 'my bench: 1/study.yaml'"

    (project / "action.yml").write_text((Path(__file__).parents[2] / "action.yml").read_text())
    steps = [{"uses": "./", "with": {"study": "bench", "explain": "false"}}]
    using = {"on": "push", "jobs": {"a": {"runs-on": "self-hosted", "steps": steps}}}
    file.with_name("using.yml").write_text(yaml.safe_dump(using))
    subprocess.run([program("actionlint")], cwd=project, check=True)


def test_a_study_and_a_pipeline_that_exist_are_left_as_they_are(scalewatch, project):
    scalewatch("init", project)
    before = (project / "study.yaml").read_text()
    (project / ".gitlab-ci.yml").write_text("test: {script: make}")
    done = scalewatch("init", project, "--ci", "gitlab")
    assert "include: .gitlab/scalewatch.yml" in done.out
    assert "Give the study `store" in done.out
    assert (project / "study.yaml").read_text() == before
    assert (project / ".gitlab-ci.yml").read_text() == "test: {script: make}"
    job = yaml.safe_load((project / ".gitlab/scalewatch.yml").read_text())["scalewatch"]
    assert job["rules"][0]["when"] == "manual"
    assert "exists already" in scalewatch("init", project, "--ci", "gitlab").err


def test_the_scrontab_line_has_the_studys_schedule_and_whole_paths(scalewatch, project):
    scalewatch("init", project)
    with (project / "study.yaml").open("a") as study:
        study.write('schedule: "5 4 * * 0"\n')
    assert scalewatch("init", project, "--ci", "scrontab").code == 0
    line = (project / "scrontab").read_text().splitlines()[-1]
    assert line == f"5 4 * * 0 {program('scalewatch')} ci {project}/study.yaml"
