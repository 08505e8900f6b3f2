"""`scalewatch ci`, on runners that keep nothing from one job to the next."""

import subprocess
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from scalewatch.cli.ci.events import CiJob, NothingToDo, OnBranch, read_job
from scalewatch.cli.ci.forge_access import lend_token_to_git, request_pages_build
from scalewatch.model.records import CommitRecord, HeadRecord, JobRecord, Measurement, RunRecord
from scalewatch.results.ancestry import Ancestry
from scalewatch.store.store import Store
from scalewatch.study.file import load_study
from scalewatch.workflow.runs import due
from support.services import TOKEN, Answer, GitLab
from support.simulated_cluster import Fault

pytestmark = pytest.mark.slow


def branch(library):
    return list(Ancestry.load(Store(library.home), "lib").commits)


def open_pull_request(library, start, kind="pull", files=None, **costs):
    library.repository.switch("feature", start)
    head = library.repository.commit("Propose", files or {"new": "file"})
    library.cluster.costs[head] = costs
    library.repository.switch("main")
    library.repository.open_pull_request(7, head, kind)
    library.repository.git("branch", "-D", "feature")
    return head


def pull_request_job(runners, head, github):
    pull = {"number": 7, "head": {"sha": head}, "base": {"ref": "main"}}
    payload = {"action": "opened", "pull_request": pull}
    return runners.github(
        "pull_request", head, ref="refs/pull/7/merge", payload=payload, **github.variables
    )


def test_a_push_is_judged_bisected_told_and_published_and_the_next_runner_knows(
    runners, measured, github
):
    library = runners.library
    pushed = [library.commit(solve=cost) for cost in (1, 1.5, 1.5, 1.5)]
    github.merged[pushed[1]] = 3
    done = runners.github("push", pushed[-1], **github.variables)
    assert done.code == 1, done
    assert "1 regression" in runners.summary.read_text()
    assert pushed[1][:10] in runners.summary.read_text()
    assert github.status(pushed[1])["state"] == "failure"
    assert [comment["number"] for comment in github.comments] == [3]
    assert "50% slower" in runners.forge.git("show", "gh-pages:index.html")

    mended = library.commit()
    assert runners.github("push", mended, **github.variables).code == 0
    [finding] = library.findings()
    assert (finding.culprits, finding.state) == ((pushed[1],), "recovered")
    assert branch(library) == [*measured, *pushed, mended]
    assert len(github.comments) == 1


def test_a_pull_request_is_compared_and_writes_neither_store_nor_site(runners, measured, github):
    head = open_pull_request(runners.library, measured[2], solve=1.5)
    before = runners.tips()
    for _ in range(2):
        done = pull_request_job(runners, head, github)
        assert done.code == 1, done
    assert runners.tips() == before
    assert not list(runners.library.home.path.iterdir())
    [comment] = github.comments
    assert measured[2][:10] in comment["body"]
    assert runners.summary.read_text().strip() in comment["body"]
    assert github.status(head)["state"] == "failure"


def test_a_pull_request_keeps_to_the_weeks_budget_and_counts_for_it(runners, measured, github):
    library = runners.library
    head, before = open_pull_request(library, measured[2], solve=1.5), runners.tips()
    spent, library.cluster.node_seconds = library.cluster.node_seconds, 0
    library.study |= {"budget": {"per_week": (spent + 110) / 3600}, "explain": True}
    done = pull_request_job(runners, head, github)
    assert (done.code, runners.tips()) == (1, before), done
    jobs = library.stored(JobRecord)
    assert {job.purpose for job in jobs} == {"pull_request"}
    assert sum(job.node_hours for job in jobs) == pytest.approx(library.cluster.node_seconds / 3600)
    assert not library.stored(Measurement)


def test_a_runner_that_keeps_nothing_and_may_not_push_measures_nothing(runners, measured, tmp_path):
    before, url = runners.library.cluster.jobs, runners.forge.path.as_uri()
    settings = tmp_path / "gitconfig"
    settings.write_text(f'[url "{tmp_path}/closed"]\npushInsteadOf = {url}\n')
    commit = runners.library.commit()
    done = runners.github("push", commit, CI="true", GIT_CONFIG_GLOBAL=settings)
    assert (done.code, runners.library.cluster.jobs) == (2, before)
    assert "the right to write" in done.err
    branches = runners.forge.git("branch")
    assert runners.github("push", commit, CI="true").code == 0
    assert runners.forge.git("branch") == branches


def test_a_token_that_may_not_comment_costs_only_a_warning(runners, github):
    head = open_pull_request(runners.library, runners.library.commit())
    github.down = Answer(403, {"message": "Resource not accessible by integration"})
    done = pull_request_job(runners, head, github)
    assert (done.code, "warning: notify.github" in done.err) == (0, True)
    assert "no regression found" in runners.summary.read_text()


def test_a_pull_request_can_be_measured_merged_onto_todays_base(runners, github):
    library = runners.library
    library.study["pull_requests"] = "merged"
    head = open_pull_request(library, library.commit())
    today = library.repository.commit("Meanwhile", {"other": "file"})
    assert pull_request_job(runners, head, github).code == 0
    assert f"merged onto its base, against `{today[:10]}" in github.comments[0]["body"]
    assert [status["commit"] for status in github.statuses] == [head]

    library.repository.commit("Take the same name", {"new": "another file"})
    done = pull_request_job(runners, head, github)
    assert (done.code, "conflicts with its base" in done.err) == (2, True)
    [comment] = github.comments
    assert "merge conflict" in comment["body"]
    assert "in `new`" in comment["body"]
    assert github.status(head)["state"] == "error"


def test_gitlabs_push_and_merge_request_are_read_too(runners, measured):
    library = runners.library
    head, pushed = (
        open_pull_request(library, measured[-1], "merge-requests"),
        library.commit(solve=2),
    )
    with GitLab() as gitlab:
        job = {"GITLAB_CI": "true", "CI_DEFAULT_BRANCH": "main", "CI_PROJECT_PATH": "team/mylib"}
        job |= {"CI_API_V4_URL": gitlab.api_url, "GITLAB_TOKEN": TOKEN}
        runners.start(pushed)
        done = runners.ci(
            **job, CI_PIPELINE_SOURCE="push", CI_COMMIT_BRANCH="main", CI_COMMIT_SHA=pushed
        )
        assert (done.code, gitlab.status(pushed)["state"]) == (1, "failed")
        runners.start(head, "refs/pipelines/1")
        job |= {"CI_MERGE_REQUEST_IID": 7, "CI_MERGE_REQUEST_TARGET_BRANCH_NAME": "main"}
        job |= {"CI_PIPELINE_SOURCE": "merge_request_event", "CI_COMMIT_SHA": head}
        assert runners.ci("--summary", runners.summary, **job).code == 0
        assert [comment["number"] for comment in gitlab.comments] == [7]
    assert measured[-1][:10] in runners.summary.read_text()


@pytest.mark.parametrize(("target", "commented"), [("main", [7]), ("release", [])])
def test_a_gitlab_branchs_pipeline_measures_its_open_merge_request(runners, target, commented):
    head = open_pull_request(runners.library, runners.library.commit(), "merge-requests")
    with GitLab() as gitlab:
        gitlab.faults["GET"] = [Answer(200, {"target_branch": target})]
        job = {"GITLAB_CI": "true", "CI_DEFAULT_BRANCH": "main", "CI_PROJECT_PATH": "team/mylib"}
        job |= {"CI_API_V4_URL": gitlab.api_url, "GITLAB_TOKEN": TOKEN, "CI_COMMIT_SHA": head}
        job |= {"CI_PIPELINE_SOURCE": "push", "CI_COMMIT_BRANCH": "feature"}
        runners.start(head, "refs/pipelines/1")
        done = runners.ci(**job, CI_OPEN_MERGE_REQUESTS="other/mylib!3,team/mylib!7")
        assert (done.code, [comment["number"] for comment in gitlab.comments]) == (0, commented)


def test_github_is_asked_to_build_the_pages_of_the_jobs_repository(simulated, github, monkeypatch):
    monkeypatch.setenv("T", TOKEN)
    simulated.study["publish"] = {"git": {"repository": "https://forge.invalid/Team/mylib.git"}}
    job = CiJob(OnBranch(None), None, "github", "team/mylib", "https://forge.invalid")
    job = replace(job, api_url=github.api_url, token_env="T")
    for project in ("team/other", "team/mylib"):
        request_pages_build(load_study(simulated.save()).study, replace(job, project=project))
    assert github.requests == [("POST", "/api/v3/repos/team/mylib/pages/builds")]


@pytest.mark.parametrize("ref", ["refs/heads/feature", "refs/tags/v1"])
def test_other_branches_and_tags_start_nothing(runners, ref):
    done = runners.github("push", runners.library.commit(), ref=ref)
    assert (done.code, "Nothing was measured" in done.out, runners.tips()) == (0, True, "")


def test_a_late_job_or_a_compared_checkout_is_not_taken_for_a_force_push(runners, measured):
    library = runners.library
    runners.start(measured[1])
    assert library.run().code == 0
    assert branch(library) == measured
    runners.start(open_pull_request(library, measured[0]), "refs/pull/7/head")
    assert library.command("compare", "HEAD~1", "HEAD").code == 0
    assert branch(library) == measured


def test_history_that_a_shallow_run_of_the_first_release_cut_off_heals(simulated):
    commits = [*simulated.with_history(), simulated.commit(), simulated.commit()]
    store, cut = Store(simulated.home), commits[-1]
    store.append("lib", cut, [CommitRecord(study="lib", commit=cut, parent=None)])
    [head] = simulated.stored(HeadRecord)
    store.append("lib", "shallow run", [replace(head, commit=cut)])
    assert branch(simulated) == [cut]
    commits.append(simulated.commit(solve=1.5))
    assert simulated.run().code == 1
    assert branch(simulated) == commits


def test_a_home_without_the_history_leaves_the_site_alone_unless_told(runners, measured, tmp_path):
    library, call = runners.library, runners.library.scalewatch
    del library.study["store"]
    before = runners.tips()
    runners.start(measured[-1])
    assert call("compare", library.save(), "HEAD~1", "HEAD").code == 0
    done = call("run", library.file)
    assert done.code == 2
    assert "shows 1 run of lib that this home lacks" in done.err
    assert runners.tips() == before
    assert call("report", "--publish", library.file, "--replace").code == 0
    assert runners.tips() != before

    library.study["publish"] = {"folder": str(tmp_path / "www")}
    assert call("report", "--publish", library.save()).code == 0
    runners.start(measured[-1])
    assert call("report", "--out", tmp_path / "www").code == 2


def test_a_refused_push_keeps_the_results_and_says_how_to_send_them(runners, measured):
    library, before = runners.library, runners.tips()
    hook = runners.forge.path / ".git/hooks/pre-receive"
    hook.parent.mkdir()
    hook.write_text("#!/bin/sh\necho not today >&2; exit 1\n")
    hook.chmod(0o755)
    done = runners.github("push", commit := library.commit())
    assert (done.code, runners.tips()) == (2, before)
    assert done.err.count("not today") == 1
    assert f"SCALEWATCH_HOME={library.home.path} scalewatch sync" in done.err
    hook.unlink()
    assert library.scalewatch("sync").code == 0
    runners.start(commit)
    assert commit[:10] in library.scalewatch("message", library.file).out


def test_a_heavy_benchmark_waits_for_its_turn_and_an_outage_does_not_use_it(simulated, monkeypatch):
    simulated.study["benchmarks"].append(simulated.benchmark("heavy", every="7d"))
    simulated.commit()

    def cron(days_later=0.0):
        class Later(datetime):
            @classmethod
            def now(cls, _):
                return datetime.now(UTC) + timedelta(days=days_later)

        monkeypatch.setattr(due, "datetime", Later)
        before = len(simulated.stored(Measurement))
        simulated.scalewatch("ci", simulated.save())
        return {row.benchmark for row in simulated.stored(Measurement)[before:] if row.value}

    simulated.cluster.fault = Fault("refused")
    assert cron() == set()
    simulated.cluster.fault = None
    assert cron() == {"solve", "heavy"}
    assert cron(6) == {"solve"}
    assert cron(6.95) == {"solve", "heavy"}
    del simulated.study["benchmarks"][0]
    assert cron(1) == set()
    assert len(simulated.stored(RunRecord)) == 4


def test_a_forks_code_gets_no_secrets_unasked(tmp_path):
    event = tmp_path / "event.json"
    event.write_text(
        '{"action": "synchronize", "pull_request": {"number": 1, '
        '"head": {"repo": {"full_name": "fork/lib"}}, "base": {"repo": {"full_name": "team/lib"}}}}'
    )
    variables = {"GITHUB_EVENT_NAME": "pull_request_target", "GITHUB_EVENT_PATH": str(event)}
    assert isinstance(read_job({"GITHUB_ACTIONS": "true", **variables}).event, NothingToDo)


def test_forgejos_own_variables_are_enough():
    names = {
        "ACTIONS": "true",
        "EVENT_NAME": "push",
        "REF": "refs/heads/a",
        "SHA": "c",
        "TOKEN": "t",
    }
    job = read_job({f"FORGEJO_{name}": value for name, value in names.items()})
    assert (job.event, job.forge, job.token_env) == (
        OnBranch("merge", "a", "c"),
        "gitea",
        "FORGEJO_TOKEN",
    )


def test_git_gets_the_token_for_the_jobs_own_repository_alone():
    job = CiJob(OnBranch(None), site="https://forge.invalid", project="team/lib", token_env="T")
    variables = {"T": "secret", "GIT_TERMINAL_PROMPT": "0", "GIT_CONFIG_NOSYSTEM": "1"}
    lend_token_to_git(job, variables, ["https://forge.invalid/Team/LIB.git"])

    def credentials(path):
        asked = f"url=https://forge.invalid/{path}\n"
        command = ["git", "credential", "fill"]
        return subprocess.run(
            command, input=asked, env=variables, capture_output=True, text=True
        ).stdout

    assert "password=secret" in credentials("team/lib.git")
    assert "password=secret" in credentials("team/lib")
    assert "password=secret" in credentials("Team/LIB.git")
    assert not credentials("team/library.git")
