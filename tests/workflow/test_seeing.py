"""Status, findings, logs, progress and slow nodes."""

import itertools
import re
import shutil
from datetime import UTC, datetime, timedelta

import pytest

from scalewatch.analysis.nodes import Sample, slow_node
from scalewatch.clusters.submission import Job, JobStatus
from scalewatch.model.folders import RunFolder
from scalewatch.results.environments import shown_kind
from scalewatch.workflow.see.progress import Estimator
from support.gated import start_run


def test_findings_lists_what_is_open_with_its_id_and_culprit(simulated):
    simulated.with_history()
    slow = simulated.commit("Unroll less", solve=1.5)
    simulated.run()
    (found,) = simulated.scalewatch("findings", simulated.file, "--json").json
    expected = {"kind": "regression", "state": "open", "benchmark": "solve", "culprits": [slow]}
    assert found.items() >= expected.items()
    printed = simulated.scalewatch("findings", simulated.file).out
    assert f"{found['id']}  Regression in solve: time +50%" in printed
    assert "Unroll less" in printed

    simulated.study["budget"] = {"per_week": 5}
    spent = simulated.cluster.node_seconds / 3600
    assert simulated.scalewatch("status", simulated.save()).out.splitlines() == [
        "No run is under way.",
        f"lib: {spent:.3g} of 5 node-hours in the last 7 days, 1 open finding",
    ]
    simulated.command("accept", found["id"], "--reason", "fine")
    assert simulated.scalewatch("findings", simulated.file, "--json").json == []
    assert "Accepted" in simulated.scalewatch("findings", simulated.file, "--all").out


def test_trials_and_working_trees_count_for_the_weeks_budget(simulated):
    simulated.commit()
    simulated.study["budget"] = {"per_week": 5}
    assert simulated.run("--trial").code == 0
    (simulated.repository.path / "costs.sh").write_text("edited")
    assert simulated.command("compare", "HEAD", ".").code == 0
    (study,) = simulated.scalewatch("status", "--json").json["studies"]
    assert study["node_hours_this_week"] == pytest.approx(simulated.cluster.node_seconds / 3600)
    assert {table.name for table in simulated.home.store.glob("[!.]*/")} == {"job", "locks"}
    assert simulated.scalewatch("report").code == 0


def test_status_shows_the_job_of_another_process_and_how_far_it_has_got(gated):
    process = start_run(gated)
    (run,) = gated.scalewatch("status", "--json").json["runs"]
    (job,) = run["jobs"]
    assert (job["state"], job["progress"]["done"], job["progress"]["total"]) == ("running", 1, 2)
    assert "running, 1 of 2 done" in gated.scalewatch("status").out
    gated.gate.touch()
    assert process.wait() == 0
    assert gated.scalewatch("status", "--json").json["runs"] == []


def test_log_finds_a_case_and_a_build_also_when_the_job_folders_are_gone(library):
    library.study["source"]["build"] = (
        'echo compiling; sh costs.sh; cp costs.sh "$SCALEWATCH_PREFIX"'
    )
    library.study["benchmarks"].append(library.benchmark("sort"))
    first, second = library.commit("sort=7"), library.commit("echo no compiler; exit 1")
    library.command("backfill", "..HEAD")

    def log(*arguments):
        return library.scalewatch("log", library.file, *arguments)

    for _ in range(2):
        printed = log("--benchmark", "sort", "--commit", first[:8]).out
        assert "seconds 7" in printed
        assert "seconds 1" not in printed
        assert "compiling" in log("--build", "--commit", first).out
        (build,) = log("--commit", second, "--json").json
        assert (build["status"], "no compiler" in build["text"]) == ("failed", True)
        shutil.rmtree(library.home.jobs, ignore_errors=True)
    assert "it has launched solve, sort" in log("--benchmark", "slove").err


def test_a_failures_summary_has_the_users_frame_above_a_deep_library(library):
    deep = "\n".join(f"def f{n}():\n    f{n + 1}()" for n in range(8)) + "\ndef f8():\n    1 / 0\n"
    library.repository.commit("Add", {"deep.py": deep})
    suite = "import deep\n\ndef mine(benchmark):\n    benchmark(lambda: deep.f0())\n"
    library.file.with_name("suite.py").write_text(suite)
    library.study |= {"metrics": {}, "benchmarks": [{"name": "mine", "python": "suite.py:mine"}]}
    done = library.command("run", "--trial")
    assert done.code == 3
    assert re.search(r'File "suite.py", line 4.*\n.*deep.f0\(\)', done.out), done.out
    assert "ZeroDivisionError" in done.out
    assert 'File "deep.py", line 18, in f8' in done.out


def test_a_backfill_says_what_is_left_and_ends_with_a_table(simulated):
    commits = [simulated.commit(solve=1 if n < 10 else 1.02) for n in range(12)]
    done = simulated.command("backfill", "..HEAD")
    # Each launch has taken ten seconds.
    assert "backfill: 10 of 12 launches done, about 20 s of jobs left" in done.err
    row = rf"solve.* time +12 +1.00 s at {commits[0][:10]} +1.02 s at {commits[-1][:10]} +\+2"
    assert re.search(row, done.out), done.out


def test_a_running_job_is_estimated_from_earlier_ones_until_it_outlasts_them(simulated):
    simulated.study["benchmarks"].append(simulated.benchmark("sort"))
    simulated.commit()
    for _ in range(2):
        simulated.run("--trial")
    job = Job.load(RunFolder.all_in(simulated.home)[0].jobs()[0].path)
    job.files.ending.unlink()
    shutil.rmtree(job.folder / "results")

    def after(seconds):
        started_at = datetime.now(UTC) - timedelta(seconds=seconds)
        return Estimator(job).progress(JobStatus(state="running", started_at=started_at))

    progress = after(1)
    assert progress.seconds + progress.seconds_left == pytest.approx(20)
    assert after(25).seconds_left is None


def slow_on(simulated, node):
    simulated.cluster.machine = lambda call: 1.4 if node in call.nodes else 1


def test_a_slow_node_is_named_once_and_no_commit_is_blamed(simulated):
    simulated.with_history()
    slow_on(simulated, "n7")
    turns = itertools.cycle([["n7"], ["n2"]])
    simulated.cluster.nodes = lambda _: next(turns)
    printed = ""
    for _ in range(6):
        simulated.commit()
        done = simulated.command("run")
        assert done.code == 0
        printed += done.out
    (finding,) = simulated.findings()
    assert (shown_kind(finding), finding.culprits) == ("node", ())
    assert "Slow node: +40%" in printed

    choice = re.search(r"discard STUDY (.*) --reason", finding.detail)[1].split()
    assert simulated.command("discard", *choice, "--reason", "fan").code == 0


def test_a_change_of_environment_on_one_new_node_names_it_as_a_suspect(simulated):
    simulated.with_history()
    slow_on(simulated, "n7")
    simulated.cluster.nodes = ["n7"]
    simulated.commit()
    assert simulated.run().code == 0
    (finding,) = simulated.findings()
    assert finding.kind == "environment"
    assert re.match("The slow launches share node n7: .* may be the cause", finding.detail)


def test_a_regression_on_a_new_node_is_still_the_commits(simulated):
    simulated.with_history()
    simulated.cluster.nodes = ["n7"]
    slow = simulated.commit(solve=1.5)
    assert simulated.run().code == 1
    (finding,) = simulated.findings()
    assert (finding.culprits, "n7" in finding.detail) == ((slow,), False)


@pytest.mark.parametrize(
    ("jobs", "expected"),
    [
        ("a1 a1 b1 cd2 a1 ce2 b1 cf2", (("c",), True)),
        ("a1 a1 b1 cd2 cd2", (("c", "d"), False)),
        ("a1 a1 b1 c2", None),
        ("a1 a1 b1 c2 c2 a2", None),
        ("a1 a1 b1 c2 c2 c1", None),
        ("a1 a2 b1 a1 a2 b1 c2 c2 c2 a1", None),
    ],
)
def test_a_node_is_slow_only_where_other_nodes_are_not(jobs, expected):
    samples = [
        Sample(str(number), frozenset(job[:-1]), int(job[-1]))
        for number, job in enumerate(jobs.split())
    ]
    found = slow_node(samples, "lower", 0.05)
    assert (found and (found.names, found.is_sure)) == expected


def test_the_version_and_the_shell_completion_are_offered(scalewatch):
    assert re.fullmatch(r"scalewatch \d\S+\n", scalewatch("--version").out)
    assert "--install-completion" in scalewatch("--help").out
