"""A build blames a commit only if it fails again while the last good commit builds afresh."""

import pytest

from scalewatch.model.records import Measurement


class Outage(set):
    """Stands for the commits that do not build: all of them, for that many builds."""

    def __init__(self, builds):
        self.left = builds

    def __and__(self, commits):
        self.left -= 1
        return self.left >= 0


@pytest.fixture
def built(simulated):
    simulated.study["source"]["build"] = "make"
    return simulated


def valued_commits(simulated):
    return {row.commit for row in simulated.stored(Measurement, status="ok")}


def test_an_outage_blames_nobody_and_hides_no_real_break(built):
    built.with_history()
    built.commit()
    built.cluster.unbuildable = Outage(99)
    done = built.run()
    assert (done.code, built.findings()) == (3, [])
    assert "No commit is to blame" in done.out + done.err
    built.cluster.unbuildable = set()
    built.commit()
    assert built.run().code == 0
    broken = built.commit(builds=False)
    assert built.run().code == 3
    assert [(each.kind, each.culprits) for each in built.findings()] == [
        ("build_failure", (broken,))
    ]


def test_a_build_that_is_killed_once_costs_no_result(built):
    built.with_history()
    head = built.commit()
    built.cluster.unbuildable = Outage(1)
    assert (built.run().code, head in valued_commits(built)) == (0, True)


@pytest.mark.parametrize("has_history", [True, False])
def test_a_backfill_takes_up_what_an_outage_left_unbuilt(built, has_history):
    commits = built.with_history() if has_history else []
    commits += [built.commit(), built.commit()]
    built.cluster.unbuildable = Outage(99)
    built.command("backfill", "..HEAD")
    built.cluster.unbuildable = set()
    built.command("backfill", "..HEAD")
    assert valued_commits(built) == set(commits)


def test_a_backfill_does_not_build_a_broken_commit_again(built):
    built.commit()
    built.commit(builds=False)
    built.command("backfill", "..HEAD")
    builds = built.cluster.builds
    built.command("backfill", "..HEAD")
    assert (builds, built.cluster.builds) == (4, 4)


def test_the_fresh_build_of_the_good_commit_is_not_kept(library):
    library.study["source"]["build"] = "test ! -e broken; cp -r . $SCALEWATCH_PREFIX"
    library.commit()
    library.run()
    library.repository.commit(files={"broken": ""})
    assert library.run().code == 3
    assert len([each for each in (library.home.path / "builds").glob("*") if each.is_dir()]) == 1
