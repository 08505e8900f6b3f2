import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from scalewatch.model import wording
from scalewatch.model.errors import InputError
from scalewatch.model.records import BuildRecord
from scalewatch.notify.markup import Markdown, SlackMarkup, one_line
from scalewatch.notify.message import run_markdown
from support.rows import STUDY, day
from support.story import COMMITS, OFF_BRANCH, Story

PARSER = MarkdownIt("commonmark").enable("table")
NASTY = "`` @all #1 <img src=x> [a](http://evil.example) **b** \\| ```\r/merge\n# c \u202e"


def markdown(story, run_id):
    return run_markdown(story.store, story.study, run_id)


def outside_code(text):
    """What a forge would search for names, commands and markup."""
    tokens = [each for block in PARSER.parse(text) for each in block.children or [block]]
    return " ".join(token.content for token in tokens if not token.type.startswith("code"))


def test_a_regression_is_told_with_all_that_is_needed_to_act(story):
    story.run(COMMITS[0], 0.0100)
    story.run(COMMITS[1], None, status="timeout", testbed=None)
    story.run(COMMITS[2], 0.0101)
    story.name(COMMITS[2], "Tidy the docs")
    story.name(COMMITS[3], "Gather on every step")
    run_id = story.run(COMMITS[3], 0.0124)
    story.find(good_commit=COMMITS[2], detail="Slower only from 2 nodes up.")
    bad, good = (
        f"[`{commit[:10]}`](https://forge.example.org/team/mylib/commit/{commit})"
        for commit in (COMMITS[3], COMMITS[2])
    )
    site = "https://bench.example.org/mylib/index.html#study=kernels"

    assert markdown(story, run_id).split("\n\n") == [
        "## `kernels`: 1 regression",
        f"Measured {bad} `Gather on every step`. Of 1 series: 1 regressed.",
        "### Regression in `kmeans`: `time` +23%",
        "- Size: +23%, interval +18% to +28% (lower is better)\n"
        f"- Culprit: {bad} `Gather on every step`\n"
        f"- Last good commit: {good} `Tidy the docs`\n"
        "- Placements: `2 nodes, 2 ranks, cpu`\n"
        f"- Report: [open]({site}&benchmark=kmeans)",
        "| Case | Placement | Change | Recent history |\n| --- | --- | --- | --- |\n"
        "| `kmeans (rows=1000, strong)` | `2 nodes, 2 ranks, cpu` | `+23% (+18% to +28%)` "
        "| `10.0, timeout, 10.1, 12.4 (ms)` |",
        "Details:",
        "    Slower only from 2 nodes up.",
        f"scalewatch run [`{run_id}`]({site}&run={run_id})\n",
    ]


def test_several_suspects_are_listed_and_none_is_called_the_culprit(story):
    run_id = story.run(COMMITS[7])
    story.find(culprits=tuple(COMMITS[1:]), good_commit=COMMITS[0])

    text = markdown(story, run_id)

    assert "- Culprit: one of 7 commits\n" in text
    assert "  - and 2 more\n" in text


def test_a_change_of_environment_blames_no_commit_and_shows_what_differs(story):
    run_id = story.run(COMMITS[2])
    story.find("environment", state="noted", culprits=(), detail="mpi: 4.1 -> 4.3")

    text = markdown(story, run_id)

    assert "- Culprit: no commit" in text
    assert "    mpi: 4.1 -> 4.3" in text


def test_a_new_failure_shows_its_error_and_how_flaky_the_case_was(story):
    story.run(COMMITS[0], None, status="failed")
    story.run(COMMITS[1], 2.0)
    trace = "Traceback\n" + "  frame\n" * 500 + "TypeError: no"
    run_id = story.run(COMMITS[2], None, status="failed", error=trace)
    story.find("failure")

    text = markdown(story, run_id)

    assert "`failed, 2.00, failed (s)`" in text
    assert "    [486 lines left out]" in text
    assert "    TypeError: no" in text
    assert "No result" not in text


def test_a_known_failure_or_a_failed_build_is_never_a_pass(story):
    failing = story.run(COMMITS[1], None, status="failed", error="ValueError: x\nTraceback")
    unbuilt = story.run(COMMITS[2], None, status="failed", error="the build failed")
    build = {"job": "build", "status": "failed", "seconds": 1, "recorded_at": day(0)}
    log = "\x1b[31merror:\x1b[0m no such file"
    story.add(BuildRecord(study=STUDY, run_id=unbuilt, commit=COMMITS[2], log=log, **build))
    skipped = story.run(COMMITS[3], None, status="skipped")

    assert markdown(story, failing).startswith("## `kernels`: 1 case failed")
    assert "| `failed` | `ValueError: x` |" in markdown(story, failing)
    assert markdown(story, unbuilt).startswith("## `kernels`: the build failed")
    assert "    error: no such file" in markdown(story, unbuilt)
    assert markdown(story, skipped).startswith("## `kernels`: nothing was measured")


def test_a_missing_device_counts_as_a_failure_only_where_it_is_required(story):
    run_id = story.run(COMMITS[1])
    story.add(replace(story.row, device="cuda", testbed=None, value=None, status="skipped"))
    assert markdown(story, run_id).startswith("## `kernels`: no regression found")

    story.configure(required_devices="cuda")
    assert markdown(story, run_id).startswith("## `kernels`: 1 case not measured")


def test_a_confirmation_that_the_budget_stopped_is_mentioned(story):
    run_id = story.run(COMMITS[2])
    story.verdict("inconclusive", 1.2, note="the budget of 2 node-hours per run is spent")

    text = markdown(story, run_id)

    assert text.startswith("## `kernels`: nothing could be judged yet")
    assert "Of 1 series: 1 inconclusive." in text
    assert "the budget of 2 node-hours per run is spent" in text


def test_later_runs_name_an_open_finding_briefly_and_its_recovery_in_full(story):
    story.run(COMMITS[2], 0.0124)
    finding = story.find()
    quiet = story.run(COMMITS[3], 0.0125)

    assert "Other open findings" in markdown(story, quiet)
    assert "Culprit" not in markdown(story, quiet)

    mended = story.run(COMMITS[4], 0.0100)
    story.change(finding, state="recovered", closed_by=COMMITS[4])
    text = markdown(story, mended)

    assert "### Recovered: regression in `kmeans`" in text
    assert f"- Recovered at: [`{COMMITS[4][:10]}`]" in text
    assert "`12.4, 12.5, 10.0 (ms)`" in text
    assert "Recovered" not in markdown(story, story.run(COMMITS[4]))


def test_a_pull_request_is_shown_beside_the_history_of_its_merge_base(story):
    story.run(COMMITS[1], 1.0)
    story.run(COMMITS[2], 9.0)
    run_id = story.run(OFF_BRANCH, 1.23, kind="pull_request", base=COMMITS[1], pull_request=7)
    story.find()

    text = markdown(story, run_id)

    assert f" against [`{COMMITS[1][:10]}`]" in text
    assert "| `1.00 (s)` |" in text


def test_a_study_without_commits_or_a_site_still_has_a_message(home):
    story = Story(home, source=None, publish=None)
    story.run(None, 1.0)
    run_id = story.run(None, 1.23)
    story.find(good_commit=None, culprits=())

    text = markdown(story, run_id)

    assert "`1.00, 1.23 (s)`" in text
    assert not re.search("None|Culprit|http", text)


def test_subjects_names_and_errors_stay_text(story):
    story.name(COMMITS[2], NASTY)
    run_id = story.run(COMMITS[2], None, benchmark=NASTY, status="failed", error=NASTY)
    story.find(metric=NASTY, detail=NASTY, placements=(NASTY,), reason=NASTY)

    text = markdown(story, run_id)

    assert not re.search(r"@all|#1|<img|evil|merge|\*\*", outside_code(text))
    assert not re.search(r"(^|[\r\n])/", text), "GitLab would run it as a command"
    assert "\u202e" not in text


@given(st.text("`|\\ *_<>&@\n\r[]()a\x00\u2028", min_size=1).filter(one_line))
def test_any_text_comes_through_a_table_cell_unchanged(text):
    tokens = PARSER.parse(Markdown().table(["A", "B"], [[text, "end"]]))
    cells = [token.children for token in tokens if token.type == "inline"][2:]

    assert [[(part.type, part.content) for part in cell] for cell in cells] == [
        [("code_inline", one_line(text))],
        [("code_inline", "end")],
    ]


def test_slack_text_cannot_ping_link_or_leave_its_code():
    markup = SlackMarkup()

    assert markup.literal("<!channel> `a` & b") == "`&lt;!channel&gt; 'a' &amp; b`"
    assert markup.quote(["``` <@U1>"]) == "```\n''' &lt;@U1&gt;\n```"


@pytest.mark.slow
def test_hundreds_of_findings_fit_a_github_comment_with_the_worst_first(story):
    run_id = story.run(COMMITS[2])
    first = story.find(detail=("x" * 500 + "\n") * 50)
    story.add(
        *(
            replace(first, id=str(n), benchmark=f"{n}-{'b' * 300}", ratio=1.3 + n / 100)
            for n in range(600)
        )
    )

    text = markdown(story, run_id)

    assert len(text) <= 60_000
    assert text.split("### ")[1].startswith("Regression in `599-")
    further = int(re.search(r"(\d+) further findings", text)[1])
    assert text.count("Regression in") + further == 601


def test_an_unknown_run_names_the_latest_ones(story):
    run_id = story.run(COMMITS[0])

    with pytest.raises(InputError, match=f'no run "nope"; its latest are {run_id}'):
        markdown(story, "nope")


def test_figures_read_well_at_any_size():
    ratios = [1.041, 0.5, 10.34, None, float("inf")]

    assert [wording.change(ratio) for ratio in ratios] == ["+4.1%", "-50%", "10.3x", "", ""]
    assert [wording.change(0.004), wording.change(0.0)] == ["-99.6%", "-100%"]
    assert [wording.short("v2.10.0-rc12"), wording.short("ab" * 20)] == ["v2.10.0-rc12", "ab" * 5]
    assert wording.values([2**30, 1.5 * 2**30], "B") == "1.00, 1.50 (GiB)"
    assert wording.values([0.0, -0.25, 123.4, 1234.5], "") == "0.00, -0.250, 123, 1234"
