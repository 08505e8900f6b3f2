from dataclasses import replace

import numpy as np
import pytest

from scalewatch.analysis.attribution import sentences
from scalewatch.analysis.attribution.account import Account, attribute, rank_splits
from scalewatch.analysis.attribution.sides import Side
from scalewatch.model.contributions import Contribution, rank_ranges
from scalewatch.model.edits import Edits, Hunk, new_line
from scalewatch.probe.profiles import COMPUTING, DESCHEDULED, IDLE, Profile, Site, Stack, Traffic
from scalewatch.probe.profiling.summary import Summary
from scalewatch.probe.profiling.symbols import readable
from support.profiles import WAITING, profile

SITES = {
    "smooth": Site(COMPUTING, "smooth", "solver.py"),
    "refine": Site(COMPUTING, "refine", "solver.py"),
    "renamed": Site(COMPUTING, "renamed", "solver.py"),
    "save": Site(IDLE, "save", "solver.py"),
    "residual": WAITING,
    "descheduled": Site(DESCHEDULED),
}


def side(seed, ranks=4, traffic=None, noise=0.02, **milliseconds):
    random = np.random.default_rng(seed)
    given = {"smooth": 10, "refine": 10, "residual": 1} | milliseconds

    def noisy(values):
        return (np.broadcast_to(values, ranks) * random.normal(1e-3, noise * 1e-3, ranks)).tolist()

    return Side(
        [profile({SITES[name]: noisy(ms) for name, ms in given.items()}, traffic) for _ in range(6)]
    )


def named(old, new):
    account = attribute(old, new, same_setting=True)
    if account.contributions:
        whole = account.new_seconds - account.old_seconds
        assert sum(each.seconds for each in account.contributions) == pytest.approx(whole)
    found = (each for each in account.contributions if each.kind != "unexplained")
    return [(each.kind, each.function, each.ranks, round(each.seconds * 1e3)) for each in found]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"smooth": 15}, ("compute", "smooth", (), 5)),
        ({"smooth": 5}, ("compute", "smooth", (), -5)),
        ({"save": 4}, ("idle", "save", (), 4)),
        ({"refine": [10, 16, 16, 10]}, ("imbalance", "refine", (1, 2), 6)),
        ({"save": [7, 0, 0, 0]}, ("imbalance", "save", (0,), 7)),
        ({"refine": [16, 8, 8, 8]}, ("imbalance", "refine", (0,), 6)),
        ({"residual": 6, "traffic": Traffic(1, 9e6)}, ("communication", "residual", (), 5)),
        ({"residual": 6}, ("communication", "residual", (), 5)),
        ({"refine": 12, "residual": 7}, ("imbalance", "refine", (0, 1, 2, 3), 8)),
    ],
)
def test_a_change_is_laid_on_its_function_and_ranks_and_never_on_those_that_wait(change, cause):
    assert named(side(1), side(2, **change)) == [cause]


def test_a_rank_that_stops_being_late_is_a_gain():
    assert named(side(1, refine=[16, 8, 8, 8]), side(2)) == [("imbalance", "refine", (0,), -6)]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({}, {"refine": 0, "renamed": 10}),
        ({"smooth": [20, 10, 10, 10]}, {"smooth": [20, 10, 10, 10], "refine": [10, 15, 10, 10]}),
        ({}, {"descheduled": [9, 0, 3, 0]}),
    ],
    ids=["a function is renamed", "a rank uses its slack", "the machine is busy"],
)
def test_what_costs_the_code_no_time_is_no_cause(old, new):
    assert named(side(1, **old), side(2, **new)) == []


@pytest.mark.parametrize(("ranks", "tries"), [(1, 100), (2, 100), (512, 10)])
def test_heavy_noise_alone_is_no_cause(ranks, tries):
    pairs = [[side(seed + at, ranks, noise=0.1) for at in (0, 1000)] for seed in range(tries)]
    assert not any(named(*pair) for pair in pairs)


def test_one_disturbed_launch_does_not_hide_a_cause():
    disturbed = Side([*side(2, smooth=14).profiles[:5], side(3, smooth=40, refine=30).profiles[0]])
    assert named(side(1), disturbed) == [("compute", "smooth", (), 4)]


def hidden_by_noise(seed, **milliseconds):
    """Launches whose whole time varies by far more than any function's."""
    launches = [side(seed + n, **milliseconds, descheduled=6 * (n % 3)) for n in range(6)]
    return [each.profiles[0] for each in launches]


def test_an_untouched_function_that_stands_out_in_noisy_launches_must_do_so_again():
    old, lucky = hidden_by_noise(10), hidden_by_noise(20, refine=[10, 13, 10, 10])
    first = attribute(Side(old), Side(lucky), same_setting=True)
    assert (first.contributions, first.is_in_doubt) == ([], True)

    before = Side(old + hidden_by_noise(30))
    assert named(before, Side(lucky + hidden_by_noise(40))) == []
    again = Side(lucky + hidden_by_noise(40, refine=[10, 13, 10, 10]))
    assert named(before, again) == [("imbalance", "refine", (1,), 3)]


def test_an_edited_function_that_stands_out_in_noisy_launches_needs_no_second_round():
    old, new = Side(hidden_by_noise(10)), Side(hidden_by_noise(20, refine=13))
    account = attribute(
        old, new, Edits(lambda _: [Hunk(range(1, 2), range(1, 2))]), same_setting=True
    )
    assert (account.contributions[0].function, account.is_in_doubt) == ("refine", False)


def test_the_sentence_names_the_late_rank_the_edited_line_and_where_the_others_wait():
    old, new = side(1, noise=0), side(2, noise=0, refine=[16.1, 10, 10, 10])
    account = attribute(
        old, new, Edits(lambda _: [Hunk(range(1, 2), range(1, 2))]), same_setting=True
    )
    assert sentences.of_change(account, "step", "on 4 nodes", "by this commit") == (
        "`step` is 29% slower on 4 nodes: rank 0 spends 6.10 ms more in `refine` (solver.py:1, "
        "changed by this commit), and the other ranks wait for it in `MPI_Allreduce`."
    )
    assert rank_splits(new)["waiting"] == [0, 0.0061, 0.0061, 0.0061]


@pytest.mark.parametrize(
    ("traffic", "words"),
    [
        (Traffic(1, 2**20), "which moves 1.00 MiB a rank instead of 8"),
        (Traffic(5000, 40_000), "which is called 5,000 times instead of once"),
    ],
)
def test_the_sentence_tells_how_the_messages_changed(traffic, words):
    account = attribute(side(1), side(2, residual=9, traffic=traffic), same_setting=True)
    sentence = sentences.of_change(account, "step", "on 4 nodes", "by this commit")
    assert f"in `residual` (solver.py:1), inside `MPI_Allreduce`, {words}" in sentence


def test_the_sentence_says_when_its_cause_is_the_lesser_part_of_the_difference():
    account = attribute(side(1), side(2, smooth=14, descheduled=9), same_setting=True)
    sentence = sentences.of_change(account, "step", "on 4 nodes", "by this commit")
    assert sentence.endswith("in `smooth` (solver.py:1); most of the difference is unexplained.")


def test_more_messages_are_told_even_if_they_cost_nothing_that_shows():
    account = attribute(side(1), side(2, traffic=Traffic(3, 8)), same_setting=True)
    assert sentences.of_change(account, "step", "on 4 nodes", "by this commit").endswith(
        "noise of its launches, although `MPI_Allreduce` is called 3 times instead of once."
    )


def test_lost_efficiency_splits_into_imbalance_communication_and_work_that_did_not_shrink():
    one = side(1, ranks=1, noise=0, smooth=80, refine=8, residual=0, save=0, renamed=4)
    four = side(2, noise=0, smooth=20, refine=[8, 0, 0, 0], residual=2, renamed=4)
    account = attribute(one.scaled_ideally(1 / 4, 4), four, same_setting=False)
    assert sentences.of_scaling(account, "step", "on 4 nodes", "1 rank") == (
        "`step` has 68% efficiency on 4 nodes, against 1 rank: it loses 18% of its time to "
        "imbalance (`refine` on rank 0), 9% of its time to work that did not shrink (`renamed`) "
        "and 6% of its time to communication (`MPI_Allreduce` in `residual`)."
    )


def test_ranks_that_are_late_in_only_some_launches_are_not_called_late():
    lopsided, even = side(2, refine=[30, 14, 14, 14]), side(3, refine=18)
    (cause,) = named(side(1), Side([*lopsided.profiles[:4], *even.profiles[:2]]))
    assert cause[:3] == ("compute", "refine", ())


def test_the_stacks_of_a_late_rank_show_the_figure_of_the_table():
    old, new = side(1, 2, noise=0), side(2, 2, noise=0, refine=[10, 16])
    ranks = attribute(old, new, same_setting=True).leading_ranks
    before, after = (sum(each.stacks_on(ranks, [SITES["refine"]]).values()) for each in (old, new))
    assert after - before == pytest.approx(0.006)


def test_ten_launches_of_4096_ranks_leave_under_5_mb_and_keep_a_single_late_rank():
    random, summary = np.random.default_rng(0), Summary(4096)
    summary.add_calls(1, 1.0)
    stacks = [Stack(Site(COMPUTING, f"function{number}", "a.c")) for number in range(60)]
    for rank in range(4096):
        for stack, seconds in zip(stacks, random.random(60).tolist(), strict=True):
            summary.add(rank, stack, seconds / 100)
    summary.add(77, Stack(Site(IDLE, "save", "a.c")), 0.1)
    content = summary.profile([]).to_bytes()

    assert 10 * len(content) < 5e6
    assert np.flatnonzero(Profile.from_bytes(content).sites[IDLE, "save", "a.c"]).tolist() == [77]


def test_lines_are_followed_through_edits():
    hunks = [Hunk(range(3, 3), range(3, 5)), Hunk(range(6, 9), range(8, 9))]
    assert [new_line(hunks, line) for line in (2, 3, 6, 8, 9)] == [2, 5, 8, 8, 9]


def test_many_ranks_are_listed_briefly():
    assert rank_ranges([0, 2, 3, 4, 9, 11, 13, 14]) == "0, 2-4, 9, 11 and 2 more"


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("_ZNK4mesh4Mesh6refineEi.constprop.0", "mesh::Mesh::refine"),
        ("_Z4stepIdEvRSt6vectorIT_SaIS1_EE", "step"),
        ("_ZNK4GridclEii", "Grid::operator()"),
        ("__physics_MOD_relax", "physics::relax"),
        ("dgemm_", "dgemm"),
        ("sweep._omp_fn.0", "sweep"),
    ],
)
def test_symbols_get_the_names_that_the_source_has(symbol, name):
    assert readable(symbol) == name


def test_a_small_part_is_explained_where_the_programs_own_timer_shows_that_it_changed():
    old, new = (side(seed, smooth=1000, refine=ms, noise=0.002) for seed, ms in ((1, 20), (2, 10)))
    again = [Side(each.profiles * 2) for each in (old, new)]
    assert not attribute(*again, same_setting=True).contributions
    account = attribute(*again, same_setting=True, timed_part=-0.01)
    assert [each.function for each in account.named] == ["refine"]
    assert not attribute(*again, same_setting=True, timed_part=0.01).contributions


def test_a_kernel_makes_no_sure_figure_of_launches_that_vary_too_much():
    old, new = side(1), side(2, smooth=14)
    for each, seconds in ((old, 0.01), (new, 0.014)):
        each.counted = replace(each.profiles[0], kernels={"gemm": [1, seconds]})
        each.seconds += [0, 0.04, 0.08] * 2
    account = Account(old, new, [Contribution("compute", "smooth", seconds=0.004, share=1)])
    assert sentences.of_change(account, "step", "on 1 rank", "") == (
        "`step` varies too much on 1 rank to give its change, but every rank computes 4.00 ms more "
        "in `smooth`; the GPU works 4.00 ms more, above all in `gemm`, which runs as often as "
        "before."
    )
