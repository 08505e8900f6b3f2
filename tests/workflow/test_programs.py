"""Programs with input decks and result files, through the commands and real launches."""

import shutil
import sys
from pathlib import Path

import pytest
import yaml

import scalewatch as package
from scalewatch.model.records import Measurement
from scalewatch.probe.capped_output import CUT_NOTE, END_BYTES, copy_capped
from scalewatch.results.history import read_history
from scalewatch.results.study import StudyResults
from scalewatch.store.store import Store
from support.needs import program
from support.repository import Repository

pytestmark = pytest.mark.slow

EXAMPLE = Path(__file__).parents[2] / "benchmarks/examples/c_mpi"
FIGURE = {"figure": {"pattern": r"figure (\S+)", "better": "higher"}}


def script(library, lines, **keys):
    library.study["metrics"] = FIGURE
    benchmark = {"name": "b", "command": ["sh", "-ec", lines], "rounds": 1}
    library.study["benchmarks"] = [benchmark | keys]


def figures(library, **equal):
    return library.stored(Measurement, metric="figure", **equal)


def test_a_commit_that_writes_no_result_is_not_credited_with_an_earlier_one(library):
    library.file.with_name("result_0.txt").write_text("figure 99, left by a run by hand")
    script(library, ". {checkout}/costs.sh", output="result_*.txt")
    good, silent = library.commit("echo figure 5 > result_1.txt"), library.commit("true")
    assert library.command("backfill", "..HEAD").code == 3
    assert [(row.commit, row.value) for row in figures(library)] == [(good, 5)]
    rows = library.stored(Measurement, commit=silent)  # A failure is launched again.
    assert {(row.status, row.cause) for row in rows} == {("failed", "benchmark")}
    assert all('wrote no file "result_*.txt"' in row.error for row in rows)


def test_rounds_get_only_the_warm_ups_files_and_launches_share_none(library, home):
    library.commit()
    library.file.with_name("count").write_text("shipped\n")
    lines = "test ! -e out; echo >> count; echo figure $(wc -l < count) > out"
    script(library, lines, output="out", rounds=2, warmup=1, params={"case": [1, 2]})
    assert library.run().code == 0
    assert [row.samples for row in figures(library)] == [(3, 3), (3, 3)]
    assert len(next(home.path.rglob("written/count")).read_text().splitlines()) == 3


def test_each_copy_has_its_own_output(library):
    library.commit()
    script(library, "echo figure $SCALEWATCH_COPY > out", output="out", matrix={"copies": 2})
    assert library.run().code == 0
    assert figures(library)[0].samples == (0, 1)


def test_a_format_is_read_from_the_output_file_alone(library):
    library.commit()
    lines = "echo Starting; printf 'benchmark,time (s)\\nsolve,2.5\\n' > out.csv"
    script(library, lines, output="out.csv", format="csv")
    library.study["metrics"] = {}
    assert library.run().code == 0
    assert [row.value for row in library.stored(Measurement, benchmark="b::solve")] == [2.5]


def test_placeholders_reach_the_command_its_variables_its_deck_and_its_expectations(library):
    library.study["source"]["build"] = 'install -D costs.sh "$SCALEWATCH_PREFIX/bin/built"'
    library.commit("#!/bin/sh\necho built")
    deck = b"caf\xe9 {n} {n * ranks} {other}\r\n{checkout}/costs.sh\n"
    library.file.with_name("deck").write_bytes(deck)
    library.study["files"] = ["program.sh"]
    lines = """
        printf 'caf\\351 3 6 {{other}}\\r\\n' | cmp -n 18 - deck
        cmp "$(tail -n 1 deck)" {prefix}/bin/built
        echo $(built) $A $B ${PATH%%:*} figure {n / 2}
    """
    script(
        library,
        lines,
        per_rank={"n": 3},
        params={"sum": "1+1"},
        templates="deck",
        env={"A": "{device}-{sum}", "B": True, "PATH": "{prefix}/first"},
        expect="^built cpu-{sum} true {prefix}/first ",
        matrix={"ranks_per_node": 2},
    )
    done = library.run()
    assert done.code == 0, done
    assert [(row.value, row.scaling) for row in figures(library)] == [(1.5, "weak")]
    assert library.file.with_name("deck").read_bytes() == deck


def test_of_a_result_file_past_the_limit_only_whole_last_lines_are_kept(tmp_path):
    (tmp_path / "out").write_text("1234567\n" * END_BYTES + "figure 2\n")
    copy_capped(tmp_path / "out", tmp_path / "kept", END_BYTES)
    kept = (tmp_path / "kept").read_bytes()
    assert kept.startswith(CUT_NOTE + b"1234567\n")
    assert kept.endswith(b"figure 2\n")
    assert len(kept) < END_BYTES + len(CUT_NOTE)


def test_of_a_huge_output_only_the_end_is_kept_and_searched(library, home):
    library.commit()
    flood = "yes $(printf %01000d 0) | head -n 101000"
    lines = f"echo figure 1; {flood}; [ {{last}} = false ] || echo figure 2"
    script(library, lines, params={"last": [True, False]})
    assert library.run().code == 3
    assert [row.value for row in figures(library)] == [2]
    assert "over the limit of 100 MB" in library.stored(Measurement, status="failed")[0].error
    assert max(file.stat().st_size for file in home.path.rglob("round-*")) < 1.1 * END_BYTES


def test_the_terminal_the_tables_and_the_history_scale_by_the_primary_metric(library, home):
    library.commit()
    lines = "[ {ranks} != 3 ]; echo figure {4 + 6 * ranks}"
    script(library, lines, per_rank={"n": 1}, primary="figure")
    library.study["matrix"] = {"ranks_per_node": [1, 2, 3]}
    printed = [line.split() for line in library.command("run").out.splitlines()]
    assert ["Case", "Placement", "figure", "Speed-up", "Efficiency"] in printed
    assert ["16.0", "1.60", "0.80"] in [line[-3:] for line in printed]
    table = package.read("scaling").sort_values("ranks")
    assert table["efficiency"].tolist()[:2] == pytest.approx([1, 0.8])
    assert table[["metric", "status"]].to_numpy()[2].tolist() == ["figure", "failed"]
    history = read_history(StudyResults(Store(home), "lib"))
    assert {line.series.metric for line in history.lines if line.is_primary} == {"figure"}


@pytest.mark.parametrize("launcher", ["srun", shutil.which("mpiexec")], ids=["srun", "mpiexec"])
def test_ranks_that_do_not_divide_use_every_node_over_ssh(library, ssh, slurm, launcher):
    library.commit()
    library.file.with_name("deck").write_text("{ranks}")
    lines = 'echo "figure $(cat deck) $RANK/$WORLD_SIZE" > out.$RANK; test -e {checkout}/costs.sh'
    script(library, lines, templates="deck", output="out.*", expect=["0/4", "3/4"])
    library.study["matrix"] = {"include": {"nodes": 3, "ranks": 4}}
    library.study["cluster"] = slurm.cluster(
        launcher=launcher, ssh=ssh.settings(), python=sys.executable
    )
    done = library.run()
    assert done.code == 0, done
    assert [(row.nodes, row.ranks, row.value) for row in figures(library)] == [(3, 4, 4)]
    assert "3 nodes, 4 ranks" in figures(library)[0].placement.label


@pytest.mark.usefixtures("quick_pace", "nothing_left_behind")
def test_decks_and_result_files_travel_between_pods(library, kubernetes):
    library.commit()
    library.file.with_name("deck").write_text("{n}")
    lines = "[ $RANK != 2 ] || (test ! -e out; echo figure $(cat deck) of $GROUP_RANK > out)"
    script(library, lines, templates="deck", output="out", params={"n": [5, 6]}, expect="of 1")
    library.study["benchmarks"][0]["rounds"] = 2
    library.study["matrix"] = {"include": {"nodes": 2, "ranks": 3}}
    library.study["cluster"] = kubernetes.cluster(launcher="torchrun")
    done = library.run()
    assert done.code == 0, done
    assert [row.samples for row in figures(library)] == [(5, 5), (6, 6)]


def test_the_c_example_runs_as_its_comment_says(scalewatch, tmp_path):
    for name in ("make", "cc", "mpicc"):
        program(name)
    file = shutil.copytree(EXAMPLE, tmp_path / "c_mpi") / "study.yaml"
    study = yaml.safe_load(file.read_text())
    for benchmark in study["benchmarks"]:
        benchmark |= {"rounds": 1, "params": {"steps": 2}}
    file.write_text(yaml.safe_dump(study))
    Repository(file.parent).commit()
    assert scalewatch("run", file, "--no-report").code == 0
    table = package.read("scaling")
    assert sorted(table["metric"]) == ["rate"] * 2 + ["solve"] * 4
    assert (table["efficiency"] > 0).all()
