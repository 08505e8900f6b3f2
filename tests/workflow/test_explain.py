"""Explanations through the commands, on the simulated cluster."""

import pytest

import scalewatch
from scalewatch.model.records import Explanation, JobRecord, LaunchRecord, Measurement


@pytest.fixture
def lib(simulated):
    del simulated.study["explain"]
    return simulated


def profiled_jobs(lib):
    return lib.stored(JobRecord, purpose="explain")


def test_explaining_counts_against_the_budget_and_enters_no_history(lib):
    old, new = lib.commit(), lib.commit(solve=1.5)
    done = lib.command("explain", old, new, "--json")

    (row,) = done.json
    assert (done.code, row["benchmark"], row["metric"], row["ratio"]) == (0, "solve", "time", 1.5)
    first = row["causes"][0]
    assert [first[key] for key in ("kind", "function", "seconds", "share")] == [
        *("compute", "solve", 0.5, 1)
    ]
    assert sum(job.node_hours for job in profiled_jobs(lib)) == pytest.approx(140 / 3600)
    assert lib.stored(Measurement) == lib.stored(LaunchRecord) == lib.findings() == []

    causes, stacks = scalewatch.read("explanations"), scalewatch.read("profiles")
    assert list(causes.kind) == ["compute", "unexplained"]
    own = stacks[stacks.activity == "computing"]
    assert dict(zip(own.side, own.seconds, strict=True)) == pytest.approx({"old": 1, "new": 1.5})
    assert set(own["stack"]) == {"step (costs.sh);solve (costs.sh)"}


def test_a_change_of_over_two_times_takes_eight_launches(lib):
    (row,) = lib.command("explain", lib.commit(), lib.commit(solve=2.1), "--json").json
    assert (row["causes"][0]["function"], lib.cluster.launches) == ("solve", 8)


@pytest.mark.parametrize(
    ("after", "ending"),
    [
        (
            {"gemm": [6, 2.4]},
            "1.60 s more, above all in `gemm`, which runs 6 times in place of twice.",
        ),
        ({"gemm": [2, 2.4]}, "1.60 s more, above all in `gemm`, which runs as often as before."),
        ({"void at::add<at::Half>()": [1, 2.8]}, "above all in `add<Half>()`, which is new."),
        ({"gemm": [3, 1.2]}, "2.00 s more in `solve` (costs.sh:1)."),
        ({}, "2.00 s more in `solve` (costs.sh:1)."),
    ],
)
def test_a_kernel_is_named_where_the_gpu_has_most_of_the_change(lib, after, ending):
    old, new = lib.commit(), lib.commit(solve=3)
    lib.study["matrix"] = {"device": "cuda", "ranks_per_node": 1}
    lib.study["benchmarks"] = [{"name": "solve", "python": "suite.py:solve"}]
    lib.file.with_name("suite.py").write_text("def solve(benchmark): ...")
    lib.cluster.kernels = lambda call: after if call.commit == new else {"gemm": [2, 0.8]}
    (row,) = lib.command("explain", old, new, "--json").json
    assert row["summary"].endswith(ending)
    assert {each["name"] for each in row["kernels"]} == ({"gemm", *after} if after else set())


def test_two_thread_counts_explain_the_lost_efficiency(lib):
    lib.study["matrix"] = {"threads": [1, 2, 4]}
    lib.commit(solve=lambda call: 1.0)
    done = lib.command("explain", "HEAD", "--threads", 1, "--threads", 4)
    assert "has 25% efficiency on 1 rank of 4 threads, against 1 thread:" in done.out
    refused = lib.command("explain", "HEAD", "--threads", 1, "--threads", 3)
    assert "no case that runs on both 1 and 3 threads" in refused.err


def test_commits_that_do_not_differ_get_no_cause(lib):
    (row,) = lib.command("explain", lib.commit(), lib.commit(), "--json").json
    assert row["causes"] == []
    assert "no difference" in row["summary"]


@pytest.mark.parametrize(("budget", "jobs", "named"), [(9, 4, ["solve"]), (120 / 3600, 2, [])])
def test_a_cause_in_doubt_gets_a_second_round_if_the_budget_allows(lib, budget, jobs, named):
    lib.study["budget"] = {"per_run": budget}
    lib.cluster.descheduled = lambda call: call.number // 2 % 3
    (row,) = lib.command("explain", lib.commit(), lib.commit(solve=1.5), "--json").json
    assert [cause["function"] for cause in row["causes"] if cause["function"]] == named
    assert len(profiled_jobs(lib)) == jobs


def test_a_case_that_fails_is_told_as_such_and_not_as_unchanged(lib):
    done = lib.command("explain", lib.commit(), lib.commit(solve="broken"), "--json")
    assert (done.code, done.json[0]["ratio"]) == (3, None)
    assert "solve is broken" in done.json[0]["summary"]


def test_two_node_counts_explain_the_lost_efficiency(lib):
    lib.study["matrix"] = {"nodes": [1, 2, 8]}
    lib.commit(solve=lambda call: 0.125 + 0.875 / call.ranks)
    done = lib.command("explain", "HEAD", "--nodes", 1, "--nodes", 8)
    assert "has 53% efficiency on 8 nodes, against 1 node:" in done.out
    assert "47% of its time to work that did not shrink (`solve`)" in done.out
    assert sorted(job.nodes for job in profiled_jobs(lib)) == [1, 8]


def test_two_variants_take_turns_in_the_same_jobs(lib):
    lib.study["variants"] = {"gcc": {"env": {"CC": "gcc"}}, "clang": {"env": {"CC": "clang"}}}
    lib.commit(solve=lambda call: 0.8 if call.placement.variant == "clang" else 1)
    done = lib.command("explain", "--variants", "gcc", "clang")
    assert "is 20% faster on 1 rank with clang against gcc" in done.out
    assert len(profiled_jobs(lib)) == 3  # Three pairs, three more, and one to count calls.


def test_two_commits_are_explained_under_the_chosen_variant_alone(lib):
    lib.study["variants"] = {"gcc": {"env": {"CC": "gcc"}}, "clang": {"env": {"CC": "clang"}}}
    lib.commit(solve=1)
    lib.commit(solve=1.5)
    done = lib.command("explain", "HEAD~1", "HEAD", "--variant", "clang")
    assert "is 50% slower on 1 rank with clang" in done.out
    assert len(profiled_jobs(lib)) == 3  # Three pairs, three more, and one to count calls.


@pytest.mark.parametrize("arguments", [[], ["HEAD"], ["HEAD", "--nodes", 1]])
def test_one_thing_alone_cannot_be_explained(lib, arguments):
    lib.commit()
    done = lib.command("explain", *arguments)
    assert (done.code, lib.cluster.jobs) == (2, 0)
    assert "say what to compare" in done.err


def test_a_culprit_is_explained_once_on_its_cheapest_placement_after_its_alert(lib, monkeypatch):
    lib.study["matrix"] = {"nodes": [1, 4]}
    lib.study["notify"] = {"slack": {"url_env": "HOOK"}}
    sent = []
    monkeypatch.setattr(
        "scalewatch.notify.slack.post", lambda _, text: sent.append((text, len(profiled_jobs(lib))))
    )
    lib.with_history()
    lib.commit(solve=1.5)
    done = lib.run()
    lib.run()

    (finding,) = lib.findings()
    assert done.code == 1
    assert "computes 500 ms more in `solve`" in finding.explanation in done.err
    assert {job.nodes for job in profiled_jobs(lib)} == {1}
    assert [("500 ms more" in text, jobs) for text, jobs in sent] == [(False, 0), (True, 2)]


def test_a_bisection_explains_its_culprit_against_the_commit_before(lib):
    commits = [lib.commit(), lib.commit(), lib.commit(solve=2), lib.commit(solve=2)]
    done = lib.command("bisect", commits[0], commits[-1])
    (explanation,) = lib.stored(Explanation)
    assert [explanation.base, explanation.commit] == commits[1:3]
    assert explanation.summary in done.out


@pytest.mark.parametrize("obstacle", ["--no-explain", "no profile", "budget"])
def test_a_finding_stands_without_its_explanation(lib, obstacle):
    lib.with_history()
    lib.commit(solve=1.5)
    lib.cluster.can_profile = obstacle != "no profile"
    if obstacle == "budget":
        lib.study["budget"] = {"per_run": 1}
        is_profiled = lambda call: "-explain-" in call.job  # noqa: E731
        lib.cluster.launch_seconds = lambda call: 3600 if is_profiled(call) else 1
    done = lib.run(*[obstacle] * obstacle.startswith("--"))

    (finding,) = lib.findings()
    assert (done.code, finding.state, finding.explanation) == (1, "open", "")
    assert len(profiled_jobs(lib)) == (obstacle != "--no-explain")


def test_a_memory_regression_is_bisected_and_explained_in_bytes(lib):
    lib.cluster.figures = {"memory": 1e9}
    lib.with_history()
    commits = [lib.commit(), lib.commit(memory=3e9), lib.commit(memory=3e9)]
    lib.run()
    lib.command("bisect", commits[0], commits[-1])
    (finding,), (explanation,) = lib.findings(), lib.stored(Explanation)
    assert finding.culprits == (commits[1],)
    assert (explanation.metric, explanation.new_bytes) == ("memory", 3e9)
    assert "more that was allocated in `solve`" in finding.explanation

    (row,) = lib.command("explain", *commits[:2], "--metric", "memory", "--json").json
    assert row["causes"][0]["bytes"] == row["new_bytes"] - row["old_bytes"]
    assert "seconds" not in row["causes"][0]
