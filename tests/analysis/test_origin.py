"""Which edit is named, for profiles with known stacks and a real diff."""

import subprocess
from dataclasses import replace
from types import SimpleNamespace

import pytest

from scalewatch.analysis.attribution import sentences
from scalewatch.analysis.attribution.account import attribute, attribute_memory
from scalewatch.analysis.attribution.renames import as_named_now
from scalewatch.analysis.attribution.sides import Side
from scalewatch.history.edits import edits_between
from scalewatch.history.git import git
from scalewatch.probe.profiles import CODE, COMPUTING, HOLDING, Call, Frame, Profile, Site, Stack

SOLVER = """\
def gather(part):
    scale(part)
    return shift(part)

def reduce_all(parts):
    log("reducing")
    parts = [join(parts)]
    for part in parts:
        gather(part)

def scale(part):
    return part * 2

def shift(part):
    return part + 1
"""
LOOP = """\
void row(double *x) { x[0] = 1; }
void sweep(double *x, int n) {
    /* Rows are independent. */
    #pragma omp parallel for
    for (int i = 0; i < n; i++) row(x + i);
}
"""


@pytest.fixture
def edited(tmp_path):
    def between(name, text, *replacements):
        def run(*words):
            identity = ["-c", "user.name=T", "-c", "user.email=t@example.org"]
            subprocess.run(["git", *identity, *words], cwd=tmp_path, check=True)

        run("init", "-q")
        (tmp_path / "src").mkdir()
        for old, new in [("", ""), *replacements]:
            text = text.replace(old, new)
            (tmp_path / "src" / name).write_text(text)
            run("add", "-A")
            run("commit", "-qm", "Edit")
        clone = SimpleNamespace(git=lambda *words: git(tmp_path / ".git", *words))
        return edits_between(clone, f"HEAD~{len(replacements)}", "HEAD")

    return between


def side(amounts, calls=None, file="solver.py", activity=COMPUTING, work=None):
    """Each stack is written as `function:line function:line`."""

    def frame(word):
        function, _, line = word.partition(":")
        return Frame(function, file, int(line), CODE) if line else Frame("", function)

    stacks, sites = {}, {}
    for words, amount in amounts.items():
        frames = tuple(map(frame, words.split()))
        site = Site(activity, frames[-1].function, file)
        stacks[Stack(site, frames[-1].line, "", frames)] = amount
        sites[site] = [sites.get(site, [0])[0] + amount]
    work = {site: work or seconds for site, (seconds,) in sites.items()}
    profile = Profile(1, sum(amounts.values()), sites, stacks, {}, [], work)
    counts = {Call(to, file, by, file): count for (by, to), count in (calls or {}).items()}
    return Side([profile] * 3, replace(profile, calls=counts) if calls else None)


def told(old, new, edits):
    old = Side([as_named_now(each, edits) for each in old.profiles], old.counted)
    account = attribute(old, new, edits, same_setting=True)
    return account, sentences.of_change(account, "step", "on 1 rank", "by this commit")


def gathering(line, times, seconds):
    stacks = {
        f"reduce_all:{line} gather:2 scale:{line + 3}": seconds,
        f"reduce_all:{line} gather:3 shift:{line + 6}": seconds,
    }
    pairs = [("reduce_all", "gather"), ("gather", "scale"), ("gather", "shift")]
    return side(stacks, dict.fromkeys(pairs, times) | {("step", "reduce_all"): 1})


def test_a_lost_line_is_the_origin_of_more_calls_although_their_callee_was_edited_too(edited):
    edits = edited(
        "solver.py",
        SOLVER,
        ("    parts = [join(parts)]\n", ""),
        ("scale(part)\n ", "scale(+part)\n "),
    )
    account, sentence = told(gathering(9, 2, 0.001), gathering(8, 60, 0.03), edits)
    assert sentence == (
        "`step` is 30.0 times as slow on 1 rank: `reduce_all` (solver.py:7 of the old commit, "
        "removed by this commit) now calls `gather` 60 times in place of twice, which takes "
        "58.0 ms more."
    )
    assert account.origin.text == "parts = [join(parts)]"
    assert [(each.function, each.calls) for each in account.named] == [("gather", (2, 60))]


def test_an_edited_callee_is_no_origin_of_its_own_calls_though_it_drew_no_sample_before(edited):
    lost, inner = ("    parts = [join(parts)]\n", ""), ("scale(part)\n ", "scale(+part)\n ")
    old = side({"reduce_all:7": 0.001}, {("step", "reduce_all"): 1, ("reduce_all", "gather"): 1})
    account, _ = told(old, gathering(8, 60, 0.03), edited("solver.py", SOLVER, lost, inner))
    assert account.origin.function == "reduce_all"


@pytest.mark.parametrize(
    "edit",
    [('"reducing"', '"summing"'), ("part * 2", "part * 2  # Twice."), ("def shift", "def  shift")],
)
def test_an_edit_that_has_no_bearing_on_the_change_is_no_origin(edited, edit):
    old = gathering(9, 2, 0.001)
    account, sentence = told(old, gathering(9, 2, 0.03), edited("solver.py", SOLVER, edit))
    assert account.origin is None
    assert "with as many calls as before" in sentence


def test_a_slower_function_and_more_calls_beneath_it_are_told_apart(edited):
    edits = edited("solver.py", SOLVER, ("[join(parts)]", "split(parts)"))
    old, new = (
        side(
            {"reduce_all:7": own, "reduce_all:9 gather:2": times * 0.002},
            {("step", "reduce_all"): 1, ("reduce_all", "gather"): times},
        )
        for own, times in ((0.001, 2), (0.046, 20))
    )
    account, sentence = told(old, new, edits)
    assert [(each.function, each.calls) for each in account.named] == [
        ("reduce_all", (1, 1)),
        ("gather", (2, 20)),
    ]
    assert "`gather` called 20 times in place of twice" in sentence


def test_a_renamed_function_is_one_cause_under_its_new_name(edited):
    edits = edited("solver.py", SOLVER, ("scale", "stretch"), ("* 2", "** 2"))
    old, new = side({"gather:2 scale:12": 0.01}), side({"gather:2 stretch:12": 0.03})
    account, _ = told(old, new, edits)
    assert [(each.function, each.share) for each in account.named] == [("stretch", 1)]
    assert (account.origin.function, account.origin.line) == ("stretch", 12)


def test_a_loop_that_no_longer_runs_in_parallel_is_named_with_its_lost_directive(edited):
    edits = edited("loop.c", LOOP, ("    #pragma omp parallel for\n", ""))
    old = side({"sweep:4 libgomp.so.1 sweep:5 row:1": 0.01}, file="loop.c", work=0.02)
    account, sentence = told(old, side({"sweep:4 row:1": 0.02}, file="loop.c"), edits)
    assert (account.named[0].kind, account.named[0].function) == ("threads", "sweep")
    assert (account.origin.removed, account.origin.text) == (True, "#pragma omp parallel for")
    assert "has one thread in place of 2.0" in sentence


def test_more_work_on_as_many_threads_is_computing(edited):
    stack = "sweep:4 libgomp.so.1 sweep:5 row:1"
    old, new = (side({stack: each}, file="loop.c", work=2 * each) for each in (0.01, 0.03))
    account, _ = told(old, new, edited("loop.c", LOOP, ("= 1", "= sin(1)")))
    assert (account.named[0].kind, account.origin.function) == ("compute", "row")


def test_memory_is_told_in_bytes_with_its_origin(edited):
    edits = edited("solver.py", SOLVER, ("part * 2", "part.copy() * 2"))
    old, new = (side({"gather:2 scale:12": size}, activity=HOLDING) for size in (2**24, 2**25))
    account = attribute_memory(old, new, edits)
    assert (account.named[0].bytes, account.named[0].seconds) == (2**24, None)
    assert sentences.of_memory(account, "step", "on 1 rank", "by this commit") == (
        "`step` has a peak memory of 32.0 MiB in place of 16.0 MiB on 1 rank: because of `scale` "
        "(solver.py:12, changed by this commit), it holds 16.0 MiB more that was allocated there."
    )
