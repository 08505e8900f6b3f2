"""The study file's `variants`."""

import pytest
import yaml

from scalewatch.clusters.script import keeping
from scalewatch.model.errors import InputError
from scalewatch.study.expansion import expand_study
from scalewatch.study.file import load_study
from scalewatch.study.study import Study
from support.jobs import output_of, run

OPENING = """\
name: lib
cluster: {scheduler: slurm, partition: small, env: {A: 1, CC: cc}, setup: module load base}
"""
BENCHMARK = "benchmarks: [{name: solve, command: solve}]\n"


@pytest.fixture
def load(tmp_path):
    def load(text, benchmarks=BENCHMARK):
        (tmp_path / "study.yaml").write_text(OPENING + benchmarks + text)
        return load_study(tmp_path).study

    return load


def test_a_variant_adds_to_the_cluster_or_overrides_its_keys_or_replaces_it(load, tmp_path):
    (tmp_path / "far.yaml").write_text("name: far\n")
    study = load("""\
variants:
  plain:
  clang: {env: {CC: clang}, setup: module load llvm}
  large: {cluster: {partition: large}}
  far: {cluster: far.yaml, env: {B: true}}
""")
    for read in (study, Study.model_validate_json(study.model_dump_json())):
        plain, clang, large, far = map(read.cluster_of, read.variant_names)
        assert plain == read.cluster
        assert clang.env == {"A": "1", "CC": "clang"}
        (kept,) = keeping({"CC": "clang"})
        assert clang.setup == ("module load base", kept, "module load llvm", kept)
        assert (large.partition, large.env) == ("large", plain.env)
        assert (far.name, far.scheduler, far.env, far.setup) == ("far", "local", {"B": "true"}, ())


@pytest.mark.usefixtures("quick_pace")
@pytest.mark.parametrize(
    ("variant", "printed"),
    [
        ("{env: {CC: cc, FLAGS: -O1, LIBS: /own}}", "cc -O1 /module:/own"),
        ("{cluster: {env: {CC: cc}}}", "cc -O2 /module:"),
        ("{env: {CC: cc}, setup: load}", "cc -O2 /module:/module:"),
        ("{env: {FLAGS: -O1}, setup: 'FLAGS=-g$FLAGS'}", "gcc -g-O1 /module:"),
        ("{env: {CC: cc}, setup: 'false'}", "in entry 3 of cluster.setup"),
    ],
)
def test_a_module_may_add_to_a_variants_variable_but_not_replace_it(make_job, variant, printed):
    setup = ["load() { export CC=gcc FLAGS=-O2 LIBS=/module:$LIBS; }", "load"]
    keys = {"name": "lib", "cluster": {"setup": setup}, "variants": {"a": yaml.safe_load(variant)}}
    study = Study.model_validate(keys | yaml.safe_load(BENCHMARK))
    run(job := make_job('echo "$CC $FLAGS $LIBS"', study.cluster_of("a")))
    assert output_of(job).strip().removeprefix("set-up failed with exit code 1: false, ") == printed


def test_a_number_can_name_a_variant_and_an_entry_can_be_for_one(load):
    study = load("""\
variants: {12: {}, 13: {}}
matrix: {nodes: [1, 2], exclude: [{variant: 12, nodes: 2}], include: [{variant: 13, nodes: 4}]}
""")
    placed = {(at.variant, at.nodes) for at, _ in expand_study(study)}
    assert placed == {("12", 1), ("13", 1), ("13", 2), ("13", 4)}


def test_without_variants_a_parameter_may_be_named_variant(load):
    benchmark = "benchmarks: [{name: a, command: 'a {variant}', params: {variant: [x, y]}}]\n"
    study = load("matrix: {exclude: [{variant: x}]}", benchmark)
    assert [case.params for _, case in expand_study(study)] == [{"variant": "y"}]
    with pytest.raises(InputError, match='no parameter can be named "variant"'):
        load("variants: {gcc: {}}", benchmark)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("variants: {a b: {}}", '"a b" cannot name a variant'),
        ("variants: [gcc, clang]", "variants should be keys with values"),
        ("variants: {gcc: {wraper: x}}", 'in variants.gcc; did you mean "wrapper"'),
        ("variants: {gcc: {env: {A-B: 1}}}", "variants.gcc.env: .* cannot name a variable"),
        ("variants: {gcc: {cluster: {partiton: x}}}", r':4: .*did you mean "partition"'),
        ("variants: {gcc: {cluster: absent.yaml}}", "variants.gcc.cluster: there is no file"),
        ("variants: {a: {env: {OMP_NUM_THREADS: 2}}}", "OMP_NUM_THREADS: .* vary that axis"),
        ("variants: {gcc: {build: make}}", "variants.gcc.build: needs a source"),
        ("variants: {gcc: {}}\nmatrix: {exclude: [{variant: gc}]}", 'did you mean "gcc"'),
    ],
)
def test_a_mistake_is_named(load, text, complaint):
    with pytest.raises(InputError, match=complaint):
        load(text)
