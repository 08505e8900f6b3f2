from scalewatch.model.placement import Placement
from scalewatch.study.expansion import arguments_of, expand
from scalewatch.study.study import Study


def cases(study_matrix, **benchmark):
    study = Study(
        name="s", matrix=study_matrix, benchmarks={"name": "b", "command": "x", **benchmark}
    )
    (declared,) = study.benchmarks
    return [
        (placement, case, arguments_of(case, declared, placement))
        for placement, case in expand(study, declared)
    ]


def sizes(found):
    return [(at.nodes, at.ranks, case.scaling, called["rows"]) for at, case, called in found]


def test_a_weak_size_grows_with_the_ranks_but_keeps_its_declared_value():
    found = cases({"nodes": [1, 2], "ranks_per_node": 2}, strong={"rows": 8}, weak={"rows": 5})
    assert sizes(found) == [
        (1, 2, "strong", 8),
        (2, 4, "strong", 8),
        (1, 2, "weak", 10),
        (2, 4, "weak", 20),
    ]
    assert found[-1][1].params == {"rows": 5}


def test_exclude_matches_axes_and_sizes_together():
    found = cases({"nodes": [1, 2], "exclude": {"nodes": 1, "rows": 9}}, strong={"rows": [3, 9]})
    assert sizes(found) == [(1, 1, "strong", 3), (2, 2, "strong", 3), (2, 2, "strong", 9)]


def test_a_matrix_of_includes_alone_has_just_those_entries():
    entries = [{"nodes": 2, "ranks": 8, "rows": 100}, {"nodes": 4}]
    assert sizes(cases({"include": entries}, strong={"rows": 1})) == [
        (2, 8, "strong", 100),
        (4, 4, "strong", 1),
    ]


def test_an_included_size_is_the_strong_one_unless_it_says_weak():
    both = {"strong": {"rows": 1}, "weak": {"rows": 2}}
    entry = {"nodes": 2, "rows": 50}
    assert sizes(cases({"include": entry}, **both)) == [(2, 2, "strong", 50), (2, 2, "weak", 4)]
    assert sizes(cases({"include": entry | {"scaling": "weak"}}, **both)) == [(2, 2, "weak", 100)]


def test_a_benchmark_overrides_only_the_axes_that_it_names():
    found = cases({"nodes": [1, 2, 4], "threads": 3, "include": {"nodes": 8}}, matrix={"nodes": 2})
    assert [at for at, _, _ in found] == [Placement(nodes=2, threads=3)]


def test_devices_and_clocks_do_not_multiply_the_cpu_cases():
    found = cases({"device": ["cpu", "cuda"], "ranks_per_node": 2, "gpu_clock": [900, 1400]})
    assert [(at.device, at.devices_per_node, case.params) for at, case, _ in found] == [
        ("cpu", 0, {}),
        ("cuda", 2, {"gpu_clock": 900}),
        ("cuda", 2, {"gpu_clock": 1400}),
    ]
    assert all(called == {} for _, _, called in found)


def test_there_is_a_rank_for_each_device_by_default():
    found = cases({"device": "cuda", "devices_per_node": [1, 8]})
    assert [at.ranks for at, _, _ in found] == [1, 8]


def test_an_empty_include_drops_the_studys_entries():
    found = cases({"include": {"nodes": 16}, "nodes": 1}, matrix={"include": []})
    assert [at.nodes for at, _, _ in found] == [1]
