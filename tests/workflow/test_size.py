"""`size` on the simulated cluster, where a call takes what these curves say."""

import pytest

import scalewatch
from scalewatch.model.records import Measurement
from scalewatch.results.renames import Renames
from scalewatch.store.schemas import to_table
from support.rows import measurement

CLIFF = {1: 100, 2: 52, 3: 36, 4: 28, 6: 22, 8: 21.5, 16: 30}


def curve(call):
    return CLIFF[call.placement.nodes]


@pytest.fixture
def measured(simulated):
    simulated.study["matrix"] = {"nodes": [1, 2, 4, 8], "ranks_per_node": 4}
    simulated.cluster.figures = {"energy": lambda call: 3600 + 10 * abs(call.placement.nodes - 2)}
    simulated.commit(solve=curve)
    simulated.run()
    return simulated


def size(simulated, *options):
    (case,) = simulated.command("size", "--json", *options).json
    return case


def launched(simulated):
    return [row.nodes for row in simulated.stored(Measurement, metric="time")]


def test_the_largest_measured_size_that_keeps_the_efficiency_is_recommended(measured):
    case = size(measured, "--calls", "1e3")
    best = case["recommended"]
    assert (best["nodes"], best["time"], best["efficiency"]) == (4, 28, pytest.approx(100 / 112))
    costs = [best[name] for name in ("node_hours", "core_hours", "kwh")]
    assert costs == pytest.approx([4 * 28 / 3.6, 16 * 28 / 3.6, 3620 / 3600])
    assert case["least_energy"]["nodes"] == 2
    assert [(each["nodes"], each["measured"]) for each in case["placements"]][-2:] == [
        (8, True),
        (16, False),
    ]
    assert size(measured, "--efficiency", "10%")["recommended"]["nodes"] == 8
    assert "Ask for 4 nodes" in measured.scalewatch("size", "lib").out


def test_a_deadline_takes_the_cheapest_that_meets_it_and_never_a_prediction(measured):
    assert size(measured, "--calls", "60", "--within", "1h")["recommended"]["nodes"] == 2
    case = size(measured, "--within", "21s")
    assert (case["recommended"], "21.5 s on 8 nodes" in case["reason"]) == (None, True)


def test_a_size_that_fails_today_is_not_recommended(measured):
    measured.commit(solve=lambda call: "broken" if call.placement.nodes == 4 else curve(call))
    measured.run()
    case = size(measured)
    assert (case["recommended"]["nodes"], case["placements"][2]["error"]) == (2, "solve is broken")


def test_a_narrowed_run_does_not_hide_the_curve(measured):
    measured.commit(solve=curve)
    measured.run("--nodes", "1")
    assert size(measured)["recommended"]["nodes"] == 4


def test_the_knee_is_measured_and_stands_until_the_figures_move(simulated):
    simulated.commit(solve=curve)
    assert size(simulated, "--measure-up-to", "64")["recommended"]["nodes"] == 6
    assert launched(simulated) == [nodes for nodes in (1, 2, 4, 8, 6) for _ in range(5)]
    simulated.commit(solve=curve)
    assert (simulated.run().code, size(simulated)["recommended"]["nodes"]) == (0, 6)
    simulated.commit(solve=50)
    simulated.run()
    assert size(simulated)["recommended"] is None


def test_the_search_ends_at_the_limit_or_the_budget(simulated):
    simulated.commit()
    assert size(simulated, "--measure-up-to", "3")["recommended"]["nodes"] == 3
    simulated.study["budget"] = {"per_run": 150 / 3600}
    simulated.commit()
    done = simulated.command("size", "--measure-up-to", "64")
    assert (done.code, "stopped at the budget" in done.out) == (3, True)
    assert max(launched(simulated)) == 3


@pytest.mark.slow
def test_a_proposal_has_its_method_its_table_and_its_plots(measured, tmp_path):
    measured.command("size", "--calls", "1000", "--out", tmp_path / "out")
    text = (tmp_path / "out" / "scaling.md").read_text()
    assert f"at commit {measured.stored(Measurement)[0].commit}" in text
    assert "was measured on simulated (Model A)" in text
    assert "| 4 nodes, 16 ranks | 28.0 s |" in text
    assert "89\\%" in (tmp_path / "out" / "scaling.tex").read_text()
    plots = list((tmp_path / "out").glob("*.svg"))
    assert [">ideal<" in each.read_text() for each in plots] == [True, True]


def test_a_proposal_replaces_only_its_own_files(measured, tmp_path, monkeypatch):
    monkeypatch.setattr("scalewatch.report.proposal._draw", lambda *_: [])
    for _ in range(2):
        assert measured.command("size", "--out", tmp_path / "out").code == 0
    (theirs := tmp_path / "out" / "scaling.tex").write_text("My own section")
    assert measured.command("size", "--out", tmp_path / "out").code == 2
    assert theirs.read_text() == "My own section"


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--calls=0.5", "no number of calls"),
        ("--efficiency=high", "no efficiency"),
        ("--within=soon", "not a duration"),
        ("--within=0s", "leaves no time"),
        ("--variant=fast", "no variant"),
        ("--benchmark=slove", "solve"),
    ],
)
def test_bad_input_is_refused_with_its_cause(measured, option, cause):
    done = measured.command("size", option)
    assert (done.code, cause in done.err) == (2, True)


def test_the_scaling_table_has_energy_and_narrows_by_machine(measured):
    table = scalewatch.read("scaling", machine="simulated")
    assert table.sort_values("nodes").energy.tolist() == [3610, 3600, 3620, 3660]
    with pytest.warns(UserWarning, match='no machine "other"'):
        assert scalewatch.read("scaling", machine="other").empty


def test_a_script_s_functions_are_labelled_one_by_one_in_their_history_too():
    study = '{"benchmarks": [{"name": "s", "scaling": {"grow*": "weak", "fixed": "strong"}}]}'
    rows = [measurement(benchmark=f"s::{name}", scaling=None) for name in ("grow_a", "fixed", "x")]
    table = Renames.of(study, {}).apply(to_table(Measurement, rows))
    assert table["scaling"].to_pylist() == ["weak", "strong", None]


def test_an_imported_curve_that_names_only_nodes_has_no_core_hours(simulated, tmp_path):
    (tmp_path / "a.csv").write_text("benchmark,cluster,nodes,seconds\nb,m,1,3600\nb,m,2,1800\n")
    simulated.scalewatch("import", tmp_path / "a.csv", "--study", "old")
    (case,) = simulated.scalewatch("size", "old", "--json").json
    best = case["recommended"]
    assert (case["cluster"], best["nodes"], best["node_hours"]) == ("m", 2, 1)
    assert best["core_hours"] is None


def test_an_older_and_wider_curve_gives_way_once_the_figures_have_moved(measured):
    new = measured.commit(solve=lambda call: 100)
    for options in (["--measure-up-to", "64"], []):
        case = size(measured, *options)
        assert (case["commit"], case["recommended"]["nodes"]) == (new, 1)


def test_the_search_goes_on_where_the_matrix_s_smallest_size_fails(simulated):
    simulated.study["matrix"] = {"nodes": [1, 2], "ranks_per_node": 4}
    simulated.commit(solve=lambda call: "broken" if call.placement.nodes == 1 else curve(call))
    assert size(simulated, "--measure-up-to", "8")["recommended"]["nodes"] == 6


def test_a_fuller_node_that_is_faster_and_cheaper_is_named(simulated):
    simulated.study["matrix"] = {"nodes": 1, "ranks_per_node": [1, 4]}
    simulated.commit(solve=lambda call: 200 if call.ranks == 1 else 100)
    simulated.run()
    assert "whole nodes are charged, 1 node, 4 ranks" in simulated.command("size").out
