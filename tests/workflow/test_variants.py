"""Variants have their own builds and series, share findings, and can be judged against another."""

import re
from collections import defaultdict

import pyarrow.parquet as pq
import pytest

import scalewatch
from scalewatch.model.records import BuildRecord, JobRecord, Measurement
from support.simulated_cluster import gaussian

SECONDS = {"gcc": 1.0, "clang": 0.8, "icc": 1.3}


def declared(*names):
    return {name: {"env": {"CC": name}} for name in names}


def slower_with(*variants):
    return lambda call: (1.5 if call.placement.variant in variants else 1.0) / call.ranks


@pytest.fixture
def compilers(simulated):
    simulated.cluster.noise = gaussian(0.003)
    simulated.cluster.machine = lambda call: SECONDS.get(call.placement.variant, 1.0)
    simulated.study["source"]["build"] = "make"
    simulated.study["variants"] = declared("gcc", "clang")
    return simulated


def measured(library):
    rows = scalewatch.read(home=library.home.path)
    return set(zip(rows["benchmark"], rows["nodes"], rows["variant"], strict=True))


def test_each_variant_has_its_own_build_and_stands_beside_the_reference(compilers):
    compilers.cluster.noise = 1.0
    compilers.commit()
    done = compilers.command("run")
    assert done.code == 0, done
    assert {each.variant for each in compilers.stored(BuildRecord)} == {"gcc", "clang"}
    assert len(list(compilers.home.path.glob("builds/**/.complete"))) == 2
    lines = [" ".join(line.split()) for line in done.out.splitlines()]
    assert "Case Placement gcc (reference) clang" in lines
    assert "solve (strong) 1 node, 1 rank, cpu 1.00 s 800 ms (-20%)" in lines


def test_a_benchmark_and_exclude_and_a_command_can_each_narrow_the_variants(compilers):
    compilers.study["matrix"] = {"nodes": [1, 2], "exclude": [{"variant": "clang", "nodes": 2}]}
    compilers.study["benchmarks"].append(compilers.benchmark("sort", variants="gcc"))
    compilers.commit()
    assert compilers.run("--variant", "clang").code == 0
    assert measured(compilers) == {("solve", 1, "clang")}
    assert compilers.cluster.builds == 1
    assert "none of the chosen cases" in compilers.run("--variant", "clang", "-b", "sort").err
    assert 'no variant "icc"; it has gcc, clang' in compilers.run("--variant", "icc").err
    compilers.command("backfill", "..HEAD", "--variant", "gcc")
    of_gcc = {(name, nodes, "gcc") for name in ("solve", "sort") for nodes in (1, 2)}
    assert measured(compilers) == {("solve", 1, "clang"), *of_gcc}


def test_adding_variants_keeps_the_history_under_the_first_even_once_reordered(compilers):
    del compilers.study["variants"]
    commits = compilers.with_history()
    assert measured(compilers) == {("solve", 1, "")}
    compilers.study["variants"] = declared("gcc", "clang")
    planned = compilers.scalewatch("backfill", compilers.save(), "..HEAD", "--variant", "gcc")
    assert "5 commits, of which 5 measured already" in planned.out
    compilers.study["variants"] = declared("clang", "gcc")
    compilers.commit()
    assert compilers.run().code == 0
    assert compilers.findings() == []
    rows = scalewatch.read(home=compilers.home.path)
    assert set(rows[rows["commit"] == commits[0]]["variant"]) == {"gcc"}


@pytest.mark.parametrize(
    ("variants", "heir"),
    [
        ({"clang": {"env": {"CC": "clang"}}, "gcc": {}}, "gcc"),
        ({"image": {"wrapper": "apptainer exec it.sif"}, "gcc": {"env": {"CC": "gcc"}}}, ""),
        (declared("clang", "gcc"), ""),
        (declared("gcc", "clang"), "gcc"),
    ],
)
def test_the_history_goes_to_no_variant_that_differs_from_it(compilers, variants, heir):
    def owners():
        rows = scalewatch.read(home=compilers.home.path)
        return set(rows[rows["commit"] == first]["variant"])

    compilers.cluster.environment = lambda call: {"compiler": call.placement.variant or "gcc"}
    del compilers.study["variants"]
    first = compilers.with_history()[0]
    compilers.study["variants"] = variants
    compilers.commit()
    assert compilers.scalewatch("run", compilers.save()).code == 0
    assert (owners(), compilers.findings()) == ({heir}, [])
    if not heir:
        variants["gcc"] = {}
        compilers.run()
        assert owners() == {"gcc"}


def test_a_slowdown_under_one_variant_says_so_and_recovers(compilers):
    compilers.with_history()
    compilers.commit(solve=slower_with("clang"))
    done = compilers.command("run")
    assert done.code == 1
    assert re.search(r"Regression in solve: time \+\d\d%, only with clang", done.out)
    assert "It shows with clang, and not with gcc." in done.out
    compilers.commit()
    compilers.run("--variant", "gcc")
    assert [each.state for each in compilers.findings()] == ["open"]
    compilers.run()
    assert [each.state for each in compilers.findings()] == ["recovered"]


def test_a_variant_that_was_not_measured_is_not_called_clear(compilers):
    compilers.with_history()
    compilers.commit(solve=1.5)
    done = compilers.command("run", "--variant", "clang")
    assert "It shows with clang. This run does not tell for gcc." in done.out
    assert "only with" not in done.out


def test_one_slowdown_under_several_variants_is_one_finding_bisected_with_the_cheapest(compilers):
    compilers.study["variants"] = declared("icc", "gcc", "clang")
    good = compilers.with_history()[-1]
    compilers.commit()
    culprit = compilers.commit(solve=slower_with("icc", "gcc"))
    compilers.commit(solve=slower_with("icc", "gcc"))
    assert compilers.run().code == 1
    (finding,) = compilers.findings()
    assert (finding.variants, finding.spares_others) == (("icc", "gcc"), True)
    assert compilers.command("bisect", good, "HEAD", "--json").json["culprits"] == [culprit]
    assert {row.variant for row in compilers.stored(Measurement, purpose="bisect")} == {"gcc"}


def test_a_build_that_fails_under_one_variant_stays_open_until_that_one_builds(compilers):
    compilers.commit()
    compilers.run()
    for _ in range(2):
        compilers.cluster.unbuildable.add((compilers.commit(), "clang"))
        done = compilers.command("run")
        assert done.code == 3
        assert "Build failure, only with clang" in done.out
        assert [each.state for each in compilers.findings()] == ["open"]
    compilers.commit()
    assert compilers.run().code == 0
    assert [each.state for each in compilers.findings()] == ["recovered"]


def test_compare_interleaves_two_variants_in_one_job_at_each_placement(compilers):
    compilers.study["matrix"] = {"nodes": [1, 2]}
    commit = compilers.commit()
    compilers.commit(solve=9.0)
    done = compilers.command("compare", "--variants", "clang", "gcc", "--commit", commit, "--json")
    assert done.code == 1
    assert done.outcomes() == {("solve", 1): "regressed", ("solve", 2): "regressed"}
    for verdict in done.json:
        assert (verdict["variant"], verdict["commit"], verdict["note"]) == ("gcc", commit, "")
        assert 1.23 < verdict["low"] < verdict["ratio"] < verdict["high"] < 1.27
    assert len(compilers.stored(JobRecord, purpose="compare")) == 2
    order = [row.variant for row in compilers.stored(Measurement, nodes=1)]
    assert order == ["clang", "gcc", "gcc", "clang"] * 3
    assert compilers.findings() == []
    assert compilers.command("compare", "--variants", "gcc", "clang").code == 0


def test_compare_across_clusters_says_that_it_cannot_pair(compilers):
    compilers.study["variants"]["clang"]["cluster"] = {"name": "lumi"}
    compilers.commit()
    done = compilers.command("compare", "--variants", "gcc", "clang")
    assert "not paired, as they run on the clusters simulated and lumi" in done.out
    assert "improved" in done.out
    jobs = compilers.stored(JobRecord, purpose="compare")
    assert sorted(job.cluster for job in jobs) == ["lumi"] * 3 + ["simulated"] * 3


def test_across_clusters_the_luck_of_single_jobs_gives_no_verdict(compilers):
    luck = defaultdict(lambda: compilers.cluster.random.gauss(1, 0.1))
    compilers.cluster.machine = lambda call: luck[call.job]
    compilers.study["variants"]["clang"]["cluster"] = {"name": "lumi"}
    compilers.commit()
    (verdict,) = compilers.command("compare", "--variants", "gcc", "clang", "--json").json
    assert verdict["low"] < 1 < verdict["high"]
    assert verdict["high"] - verdict["low"] > 0.05


def test_compare_with_a_variant_that_does_not_build_is_no_pass(compilers):
    compilers.cluster.unbuildable.add((compilers.commit(), "gcc"))
    done = compilers.command("compare", "--variants", "gcc", "clang")
    assert done.code == 3
    assert "gcc gave no value to compare with" in done.out


def test_a_variants_secrets_reach_neither_the_store_nor_the_site(compilers):
    def private(number):
        return {"env": {"TOKEN": f"hunter2-{number}"}, "setup": [f"login hunter2-{number}"]}

    overrides = {"per_device": {"cpu": private(3)}, "for_builds": private(4)}
    compilers.study["cluster"] |= overrides
    compilers.study["variants"]["clang"] = private(1) | {"cluster": private(2) | overrides}
    compilers.commit()
    assert compilers.scalewatch("run", compilers.save()).code == 0
    tables = [pq.read_table(file) for file in compilers.home.store.rglob("*.parquet")]
    assert "clang" in str([table.to_pylist() for table in tables])
    assert "hunter2" not in str([table.to_pylist() for table in tables])
    pages = [file for file in compilers.home.report.rglob("*") if file.is_file()]
    assert pages
    assert not any(b"hunter2" in file.read_bytes() for file in pages)


def test_an_export_keeps_the_variants_and_imports_again(compilers, tmp_path):
    compilers.commit()
    compilers.run()
    file = tmp_path / "all.csv"
    assert compilers.scalewatch("export", "--out", file).code == 0
    assert compilers.scalewatch("import", file, "--study", "copy").code == 0
    assert sorted(scalewatch.read(study="copy")["variant"]) == ["clang", "gcc"]


def test_tuning_takes_the_first_variant_unless_it_names_another(compilers):
    compilers.study["tune"] = {"benchmark": "solve", "params": {"block": [1, 2]}, "repeats": 1}
    compilers.commit()
    assert compilers.command("tune").code == 0
    assert {row.variant for row in compilers.stored(Measurement)} == {"gcc"}
    compilers.study["tune"]["at"] = {"variant": "clang"}
    assert compilers.command("tune").code == 0
    assert {row.variant for row in compilers.stored(Measurement)} == {"gcc", "clang"}
