import subprocess
from pathlib import Path

import pytest
import yaml

from scalewatch.cli.ci.schedules import plain_cron
from scalewatch.model.errors import InputError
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
    assert (
        workflow["jobs"]["branch"]["steps"][1]["run"]
        == "exec scalewatch ci 'my bench: 1/study.yaml'"
    )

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
    assert job["stage"] == ".post"
    assert "merge_request_event" not in str(job), "GitLab would check this job's pipeline alone"
    assert "exists already" in scalewatch("init", project, "--ci", "gitlab").err


def test_the_scrontab_line_has_the_studys_schedule_and_whole_paths(scalewatch, project):
    scalewatch("init", project)
    with (project / "study.yaml").open("a") as study:
        study.write('schedule: "5 4 * * 0"\n')
    assert scalewatch("init", project, "--ci", "scrontab").code == 0
    line = (project / "scrontab").read_text().splitlines()[-1]
    assert line == f"5 4 * * 0 {program('scalewatch')} ci {project}/study.yaml"


@pytest.mark.parametrize(
    ("theirs", "has_them"),
    [
        ("test: {only: [merge_requests]}", True),
        ('test:\n  rules:\n  - if: $CI_PIPELINE_SOURCE == "merge_request_event"\n', True),
        (
            't:\n  rules:\n  - if: $CI_PIPELINE_SOURCE == "merge_request_event"\n    when: never',
            False,
        ),
        ("test: {except: [merge_requests]}  # only: [merge_requests]", False),
    ],
)
def test_gitlab_measures_in_the_pipelines_that_the_project_has(
    scalewatch, project, theirs, has_them
):
    (project / ".gitlab-ci.yml").write_text(theirs)
    scalewatch("init", project, "--ci", "gitlab")
    written = yaml.safe_load((project / ".gitlab/scalewatch.yml").read_text())
    assert list(written) == ["scalewatch"]
    assert ("merge_request_event" in str(written)) == has_them


def test_a_new_gitlab_file_brings_later_jobs_into_merge_request_pipelines(scalewatch, project):
    scalewatch("init", project, "--ci", "gitlab")
    written = yaml.safe_load((project / ".gitlab-ci.yml").read_text())
    assert written["workflow"]["rules"][0] == {"if": '$CI_PIPELINE_SOURCE == "merge_request_event"'}
    assert written["scalewatch"]["rules"][0]["when"] == "manual"


@pytest.mark.parametrize(
    ("remote", "service", "store"),
    [
        (
            "ssh://git@forge.invalid:2222/team/lib.git",
            "gitlab",
            "https://forge.invalid/team/lib.git",
        ),
        ("https://me:word@forge.invalid:8443/a.git", "github", "https://forge.invalid:8443/a.git"),
        ("ssh://git@forge.invalid:2222/a.git", "scrontab", "ssh://git@forge.invalid:2222/a.git"),
    ],
)
def test_the_stores_address_suits_the_service(scalewatch, project, remote, service, store):
    subprocess.run(["git", "remote", "set-url", "origin", remote], cwd=project, check=True)
    scalewatch("init", project, "--ci", service)
    assert load_study(project).study.store.git.repository == store


def test_a_schedule_is_spelled_out_or_refused():
    given = ("@daily", "@weekly", "5 4 * jan sun", "5 4 * * 7", "*/5  1-3 * * 1-5")
    plain = ["0 0 * * *", "0 0 * * 0", "5 4 * 1 0", "5 4 * * 0", "*/5 1-3 * * 1-5"]
    assert list(map(plain_cron, given)) == plain
    for schedule in ("0 0 L * *", "0 0 * * 1#2", "0 0 * * * 30"):
        with pytest.raises(InputError, match="five fields"):
            plain_cron(schedule)
