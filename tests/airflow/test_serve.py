"""Studies on `scalewatch serve`: a real API server, scheduler and triggerer."""

import hmac
import io
import json
import os
import shutil
import signal
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import unquote

import httpx
import pandas as pd
import psutil
import pytest

from scalewatch.airflow.job_log import describe
from scalewatch.model.folders import RunFolder
from scalewatch.model.records import TuneAnswer
from scalewatch.results.findings import current_findings
from scalewatch.store.store import Store
from support.airflow_server import wait_for
from support.airflow_studies import SECRET
from support.browser import chromium
from support.served import rows

pytestmark = pytest.mark.slow


def push(airflow, commit, secret=SECRET):
    return deliver(airflow, "push", {"ref": "refs/heads/main", "after": commit}, secret)


def deliver(airflow, event, payload, secret=SECRET, study="library"):
    body = json.dumps(payload).encode()
    signature = hmac.digest(secret.encode(), body, "sha256").hex()
    headers = {"X-GitHub-Event": event, "X-Hub-Signature-256": f"sha256={signature}"}
    url = f"{airflow.url}/scalewatch/hooks/{study}"
    return httpx.post(url, content=body, headers=headers, timeout=120, trust_env=False)


@pytest.fixture(scope="module")
def merged(served, airflow):
    """The answers to one push that arrives eight times at once, when its run has ended."""
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda _: push(airflow, served.commits[2]), range(8)))
    airflow.succeed("library", answers[0].json()["run_id"])
    return answers


def test_each_study_has_its_dags_and_a_broken_one_shows_its_line(airflow):
    sides = {
        "scalewatch_accept",
        "library_backfill",
        "library_bisect",
        "library_tune",
        "scalewatch_housekeeping",
    }
    sides |= {
        "library_explain",
        "library_size",
        "hooked_size",
        "hooked",
        "hooked_backfill",
        "hooked_bisect",
    }
    sides |= {"judged", "judged_backfill", "judged_bisect"}
    sides |= {"stepped", "stepped_backfill", "stepped_bisect"}
    sides |= {f"scalewatch_{each}" for each in ("discard", "note", "rename", "hide")}
    sides |= {f"{each}_size" for each in ("judged", "stepped", "gated", "on-slurm", "over-ssh")}
    airflow.wait_for_dags(*sides)
    assert airflow.dag_ids() == {"library", "gated", "on-slurm", "over-ssh", *sides}
    [error] = wait_for(airflow.import_errors, "the broken study to show")
    assert "broken.yaml:3" in error
    assert "matrix" in error


def test_it_listens_on_loopback_only_and_keeps_its_secrets_private(served, airflow):
    family = psutil.Process(served.process.pid).children(recursive=True)
    sockets = [each for process in family if process.is_running() for each in _sockets(process)]
    listening = {f"http://{s.laddr.ip}:{s.laddr.port}" for s in sockets if s.status == "LISTEN"}
    assert listening == {airflow.url}
    for file in [airflow.home.airflow / "secrets.env", *airflow.home.airflow.glob("*passwords*")]:
        assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert airflow.password not in served.output
    assert not (served.folder / "own.db").exists()


def _sockets(process):
    try:
        return process.net_connections()
    except psutil.Error:  # It has ended meanwhile.
        return []


def test_a_signed_push_becomes_one_run_and_rows_in_parquet(served, airflow, merged):
    assert sorted(answer.status_code for answer in merged) == [200] * 7 + [202]
    assert push(airflow, served.commits[1], secret="wrong").status_code == 401
    [run] = airflow.runs("library")
    stored = pd.read_parquet(list(airflow.home.store.glob("measurement/**/*.parquet")))
    stored = stored[(stored.run_id == run["dag_run_id"]) & (stored.purpose == "history")]
    stored = stored.set_index("metric")
    assert set(zip(stored.benchmark, stored.commit, strict=True)) == {("always", served.commits[2])}
    assert (stored.value["version"], stored.value["secrets"]) == (3, 0)


def test_a_pushed_commit_that_is_not_on_the_branch_fails_before_any_job(served, airflow, merged):
    served.repository.switch("other", "main")
    stray = served.repository.commit("Not merged")
    served.repository.switch("main")
    jobs_before, run_id = airflow.jobs("library"), push(airflow, stray).json()["run_id"]
    assert airflow.finish("library", run_id) == "failed"
    resolve = airflow.task("library", run_id, "resolve")
    assert (resolve["try_number"], airflow.jobs("library")) == (1, jobs_before)
    assert "not reachable from branch main" in airflow.log(resolve)


def test_a_labelled_pull_request_is_measured_against_its_merge_base(served, airflow, merged):
    served.repository.switch("proposal", served.commits[1])
    head = served.repository.commit("Proposed", {"library.py": "VERSION = 9"})
    served.repository.switch("main")
    served.repository.open_pull_request(7, head)
    pull = {"number": 7, "state": "open", "head": {"sha": head}, "base": {"ref": "main"}}
    payload = {"action": "labeled", "label": {"name": "benchmark"}, "pull_request": pull}
    sender = {"sender": {"login": "maintainer", "type": "User"}}
    run_id = deliver(airflow, "pull_request", payload | sender).json()["run_id"]
    airflow.succeed("library", run_id)
    assert set(rows(airflow, "library", run_id, "version", "pull_request").value) == {2, 9}
    assert rows(airflow, "library", run_id).empty


def test_the_report_and_the_export_are_behind_the_login(airflow, merged):
    for path in ("report/", "report/index.html", "report/badge.svg", "export"):
        url = f"{airflow.url}/scalewatch/{path}"
        assert httpx.get(url, trust_env=False).status_code == 401
        assert airflow.http.get(url).status_code == 200
    for path in ("docs", "openapi.json", "report/..%2Fid", "report/%2Fid", "report/%00"):
        assert airflow.http.get(f"/scalewatch/{path}").status_code == 404
    export = airflow.http.get("/scalewatch/export?study=library&format=parquet")
    assert "always" in set(pd.read_parquet(io.BytesIO(export.content)).benchmark)
    refused = airflow.http.get("/scalewatch/export?table=nonsense")
    assert (refused.status_code, "measurements" in refused.json()["detail"]) == (400, True)


def test_the_export_refuses_a_mistyped_filter_and_takes_a_branch(served, airflow, merged):
    for query, choice in {
        "benchmarks=always": "benchmark, machine, commits",
        "benchmark=alwys": "always",
        "study=libary": "library",
        "study=library&commits=mian": "main",
    }.items():
        refused = airflow.http.get(f"/scalewatch/export?{query}")
        assert (refused.status_code, choice in refused.json()["detail"]) == (400, True)
    for commits in ("main", "main~1..main"):
        export = airflow.http.get(f"/scalewatch/export?study=library&commits={commits}")
        assert set(pd.read_csv(io.BytesIO(export.content)).commit) == {served.commits[2]}


def sign_in(browser, airflow, path):
    page = browser.new_page()
    page.set_default_timeout(120_000)
    page.goto(airflow.url + path)
    page.fill("input[name=username]", "admin")
    page.fill("input[name=password]", airflow.password)
    page.click("button[type=submit]")
    page.wait_for_url(f"{airflow.url}/scalewatch/report/**")
    return page


def test_a_browser_follows_a_tasks_link_opens_the_report_and_fills_in_a_form(airflow, merged):
    run_id = merged[0].json()["run_id"]
    link = airflow.links(airflow.task("library", run_id, "measure"))["Report"]
    for task in ("publish", "finish"):
        assert airflow.links(airflow.task("library", run_id, task))["Report"] == link
    with chromium() as browser:
        page = sign_in(browser, airflow, link)
        page.get_by_text(run_id, exact=True).wait_for()
        assert page.url == airflow.url + link
        page.goto(airflow.url)
        page.get_by_role("link", name="Report").click()
        page.frame_locator("iframe").get_by_text("Download the tables").first.wait_for()
        page.frame_locator("iframe").get_by_role("link", name="Runs", exact=True).click()
        page.wait_for_url("**page=runs")
        page.reload()
        page.frame_locator("iframe").get_by_role("heading", name="Runs", exact=True).wait_for()

        page.goto(f"{airflow.url}/dags/library/runs/{run_id}/tasks/finish")
        page.get_by_text(f"scalewatch run `{run_id}`").wait_for()  # The result's last line.

        page.goto(f"{airflow.url}/dags/library_backfill")
        page.get_by_role("button", name="Trigger").first.click()
        page.fill("#element_since", "2024-03-02")
        page.fill("#element_benchmarks", "nightly")
        page.locator("label:has([name=element_dry_run])").last.click()
        page.get_by_role("dialog").get_by_role("button", name="Trigger").click()
        [dry_run] = wait_for(lambda: airflow.runs("library_backfill"), "the form to be sent")

        page.goto(f"{airflow.url}/dags/hooked")
        page.get_by_role("button", name="Trigger").first.click()
        page.fill("#element_benchmarks", "slove")
        page.get_by_role("dialog").get_by_role("button", name="Trigger").click()
        [mistyped] = wait_for(lambda: airflow.runs("hooked"), "the second form to be sent")
    assert airflow.finish("hooked", mistyped["dag_run_id"]) == "failed"
    finish = airflow.log(airflow.task("hooked", mistyped["dag_run_id"], "finish"))
    assert 'no benchmark "slove"; it has gated' in finish
    assert run_id in unquote(link)
    airflow.succeed("library_backfill", dry_run["dag_run_id"])
    resolve = airflow.task("library_backfill", dry_run["dag_run_id"], "resolve")
    assert (resolve["state"], dry_run["conf"]["benchmarks"]) == ("skipped", "nightly")
    assert "2 commits, of which 0 measured already.\n1 job" in airflow.log(resolve)
    finish = airflow.task("library_backfill", dry_run["dag_run_id"], "finish")
    assert "This was a dry run" in airflow.log(finish)
    assert "This was a dry run" in unquote(airflow.links(finish)["Report"])


def test_airflows_own_backfill_measures_the_head_as_of_each_date(served, airflow, merged):
    dates = {"from_date": "2024-03-02T00:00:00Z", "to_date": "2024-03-02T23:00:00Z"}
    airflow.call("POST", "backfills", json={"dag_id": "library", **dates})
    [run] = [run for run in airflow.runs("library") if run["run_type"] == "backfill"]
    airflow.succeed("library", run["dag_run_id"])
    finish = airflow.log(airflow.task("library", run["dag_run_id"], "finish"))
    assert f" at {served.commits[0][:10]}" in finish
    measured = rows(airflow, "library", run["dag_run_id"], "version")
    assert sorted(zip(measured.benchmark, measured.commit, measured.value, strict=True)) == [
        ("always", served.commits[0], 1),
        ("nightly", served.commits[0], 1),
    ]


def test_a_form_explains_one_commit_against_another(served, airflow):
    first, second, _ = served.commits
    run_id = airflow.trigger("library_explain", base=first, commit=second, benchmarks=["always"])
    airflow.succeed("library_explain", run_id)
    assert "`always (size=10)`" in airflow.log(airflow.task("library_explain", run_id, "finish"))


def test_the_forms_start_a_backfill_a_bisection_and_a_search(served, airflow, merged):
    first, second, _ = served.commits
    backfill = airflow.trigger("library_backfill", range=f"{first}..", benchmarks=["always"])
    bisection = airflow.trigger("library_bisect", good="no-such-ref", bad=second)
    search = airflow.trigger("library_tune")
    airflow.succeed("library_backfill", backfill)
    # The head was measured when it was merged.
    assert list(rows(airflow, "library", f"backfill-{backfill}", "version").value) == [2]
    assert airflow.finish("library_bisect", bisection) == "failed"
    for name in ("resolve", "finish"):
        task = airflow.task("library_bisect", bisection, name)
        log = airflow.log(task)
        assert 'no commit "no-such-ref"; give a hash, a tag or a branch such as main' in log
        assert (task["try_number"], "exc_type" in log) == (1, False)
    airflow.succeed("library_tune", search)
    answers = {each.answer: each for each in Store(airflow.home).records(TuneAnswer, "library")}
    assert json.loads(answers["race_to_idle"].params) == {"size": 10}


def test_a_bisection_by_form_logs_all_jobs_and_names_the_culprit(served, airflow, merged, gate):
    def waiting_job():
        return next((job for job in airflow.jobs("stepped") if not job.ending()), None)

    first, _, third = served.commits
    airflow.wait_for_dags("stepped_bisect")
    run_id = airflow.trigger("stepped_bisect", good=first, bad=third)
    airflow.wait_for_task("stepped_bisect", run_id, "bisect", "deferred")
    earlier = waiting_job()
    (gate / earlier.name).touch()
    wait_for(lambda: earlier.ending() and waiting_job(), "the second job")
    airflow.wait_for_task("stepped_bisect", run_id, "bisect", "deferred")
    (gate / "go").touch()
    airflow.succeed("stepped_bisect", run_id)

    log = airflow.log(airflow.task("stepped_bisect", run_id, "bisect"))
    for job in airflow.jobs("stepped"):
        assert log.count(describe(job, job.ending())) == 1
        assert all(line in log for line in job.files.output.read_text().splitlines())
    finish = airflow.task("stepped_bisect", run_id, "finish")
    assert f"Culprit: {third[:10]} Day 3" in airflow.log(finish)
    assert "time 2.0x" in airflow.log(finish)

    study = served.folder / "my studies" / "stepped"
    environment = os.environ | {"SCALEWATCH_HOME": str(airflow.home.path)}
    with chromium() as browser:
        page = sign_in(browser, airflow, airflow.links(finish)["Report"])
        notice = page.locator("#view section", has_text="Caused by")
        assert all(
            text in notice.inner_text()
            for text in (third[:10], "Day 3", "2.0\N{MULTIPLICATION SIGN}")
        )

        for arguments in (["backfill", study, "..main~1", "--no-report"], ["run", study]):
            subprocess.run(["scalewatch", *arguments], env=environment, check=False)
        page.goto(f"{airflow.url}/scalewatch/report/")
        shown = page.locator("[data-study=stepped] .mention:has-text('Finding') code").inner_text()
        with page.expect_download() as download:
            page.locator("#downloads").get_by_role("link", name="CSV").first.click()
        assert {"library", "stepped"} <= set(pd.read_csv(download.value.path()).study)

        page.goto(f"{airflow.url}/plugin/scalewatch")
        report = page.frame_locator("iframe")
        card = report.locator("[data-study=stepped] .notice", has_text=shown)
        card.get_by_text("Accept as intended").click()
        card.get_by_label("Reason").fill("Exact <sums>")
        card.get_by_role("button", name="Accept").click()
        report.locator("[data-study=stepped] .accept").wait_for(state="detached")
        assert [each.reason for each in current_findings(Store(airflow.home), "stepped")] == [
            "Exact <sums>"
        ]

        report.locator("[data-study=stepped]").get_by_role("link", name="solve").first.click()
        for _ in range(3):
            report.get_by_role("heading", name="solve", exact=True).wait_for()
            page.reload()
    airflow.succeed("stepped_bisect", airflow.trigger("stepped_bisect", finding=shown))


def test_a_webhooks_secret_can_be_an_airflow_connection(airflow):
    connection = {"connection_id": "hook", "conn_type": "generic", "password": "from Airflow"}
    airflow.call("POST", "connections", json=connection)
    answers = [deliver(airflow, "ping", {}, secret, "hooked") for secret in ("from Airflow", "no")]
    assert [answer.status_code for answer in answers] == [200, 401]


def test_a_study_fans_out_over_real_slurm_here_and_over_a_connection(served, airflow, slurm, ssh):
    (served.folder / "slurm.conf").symlink_to(slurm.conf)
    shutil.copyfile(ssh.config, served.folder / "ssh_config")
    connection = {"connection_id": "login", "conn_type": "ssh", "host": "login"}
    airflow.call("POST", "connections", json=connection)
    here, remote = airflow.trigger("on-slurm", nodes=["1", "2", 4]), airflow.trigger("over-ssh")
    airflow.succeed("on-slurm", here)
    airflow.succeed("over-ssh", remote)
    seen = rows(airflow, "on-slurm", here, "ranks_seen")
    assert dict(zip(seen.nodes, seen.value, strict=True)) == {1: 1, 2: 2, 4: 4}
    assert list(rows(airflow, "over-ssh", remote, "ranks_seen").value) == [1]
    measuring = [task for task in airflow.tasks("on-slurm", here) if task["task_id"] == "measure"]
    assert {task["rendered_map_index"] for task in measuring} == {
        "1 node, 1 rank, cpu",
        "2 nodes, 2 ranks, cpu",
        "4 nodes, 4 ranks, cpu",
    }
    assert {task["operator_name"] for task in measuring} == {"SlurmOperator"}
    assert all("allreduce" in airflow.log(task) for task in measuring)
    assert len(slurm.jobs(airflow.home)) == 4


def test_the_housekeeping_form_prunes_runs_and_old_logs(airflow, merged):
    run_id = merged[0].json()["run_id"]
    old = next(airflow.home.airflow_logs.glob("dag_id=library/*/task_id=resolve/*.log"))
    os.utime(old, (0, 0))
    stored = len(rows(airflow, "library", run_id))
    airflow.succeed("scalewatch_housekeeping", airflow.trigger("scalewatch_housekeeping", runs=0))
    assert not RunFolder.of(airflow.home, "library", run_id).path.exists()
    assert (old.exists(), len(rows(airflow, "library", run_id))) == (False, stored)
    airflow.clear(airflow.task("library", run_id, "publish"))
    assert airflow.finish("library", run_id) == "failed"
    assert "has been pruned" in airflow.log(airflow.task("library", run_id, "publish"))


def test_a_service_that_dies_is_restarted_and_ctrl_c_stops_them_all(served):
    serve = psutil.Process(served.process.pid)
    [victim] = [child for child in serve.children() if "triggerer" in " ".join(child.cmdline())]
    victim.kill()
    wait_for(lambda: "started again" in served.output, "the restart")
    family = serve.children(recursive=True)
    served.process.send_signal(signal.SIGINT)
    assert served.process.wait() == 0
    wait_for(lambda: not any(map(_lives, family)), "every process to end", seconds=60)


def _lives(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
