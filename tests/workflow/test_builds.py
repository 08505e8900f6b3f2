import pytest

from scalewatch.model.records import BuildRecord, JobRecord, Measurement

pytestmark = pytest.mark.slow

RECIPE = '! grep "does not compile" costs.sh && cp costs.sh "$SCALEWATCH_PREFIX"'


def built(library):
    return [(each.commit, each.status) for each in library.stored(BuildRecord)]


def test_a_commit_is_built_once_for_each_recipe_in_a_job_of_its_own(library):
    library.study["source"]["build"] = RECIPE
    commit = library.commit("solve=7")
    for _ in range(2):
        assert library.run().json[0]["value"] == 7
    assert built(library) == [(commit, "ok")]
    assert [job.purpose for job in library.stored(JobRecord)] == ["build", "history", "history"]
    library.study["cluster"] = {"env": {"CFLAGS": "-O3"}}
    library.run()
    assert built(library) == [(commit, "ok")] * 2


def test_a_failed_build_is_stored_with_its_log_and_is_no_pass(library):
    library.study["source"]["build"] = RECIPE
    library.with_history()
    broken = library.commit("# does not compile")
    assert library.run().code == 3
    assert "does not compile" in library.stored(BuildRecord, commit=broken)[0].log
    (row,) = library.stored(Measurement, commit=broken)
    assert (row.status, row.value, row.testbed) == ("failed", None, None)
    assert "does not compile" in row.error
    assert [(each.kind, each.culprits) for each in library.findings()] == [
        ("build_failure", (broken,))
    ]
    library.commit()
    assert library.run().outcomes() == {("solve", 1): "unchanged"}
    assert [each.state for each in library.findings()] == ["recovered"]


def test_a_backfill_builds_its_commits_in_one_job_and_goes_past_a_broken_one(library):
    library.study["source"]["build"] = RECIPE
    commits = [library.commit(costs) for costs in ("", "# does not compile", "")]
    assert library.command("backfill", "..HEAD").code == 3
    assert built(library) == list(zip(commits, ["ok", "failed", "ok"], strict=True))
    assert [row.value for row in library.stored(Measurement, metric="time")] == [1, None, 1]
    assert sorted(each.purpose for each in library.stored(JobRecord)) == [
        "build",
        "build",
        "history",
    ]


def test_a_build_that_was_evicted_is_not_the_commits_fault(library, home):
    library.study["source"]["build"] = RECIPE
    commit = library.commit()
    evict = f"[ ! -e {library.machine}.evict ] || rm -rf {home.path}/builds"
    library.study["cluster"] = {"setup": evict}
    library.machine.with_suffix(".sh.evict").touch()
    assert library.run().code == 3
    (row,) = library.stored(Measurement, commit=commit)
    assert (row.status, row.testbed, "evicted" in row.error) == ("failed", None, True)
    library.machine.with_suffix(".sh.evict").unlink()
    assert library.command("backfill", "..HEAD").code == 0
    assert [row.value for row in library.stored(Measurement, metric="time")] == [None, 1]


def test_a_recipe_that_would_uninstall_the_user_s_own_copy_is_refused(simulated):
    simulated.commit()
    simulated.study["source"]["build"] = (
        'python -m pip install \\\n --prefix "$SCALEWATCH_PREFIX" .'
    )
    done = simulated.run()
    assert (done.code, simulated.cluster.jobs) == (2, 0)
    assert "source.build: pip would remove" in done.err
    simulated.study["source"]["build"] += " --ignore-installed"
    assert simulated.run().code == 0
