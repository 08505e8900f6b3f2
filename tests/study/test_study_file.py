import codecs
import json
from pathlib import Path

import jsonschema
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from scalewatch.model.errors import InputError
from scalewatch.study.file import load_study
from scalewatch.study.schema import study_schema
from scalewatch.study.study import Study

ROOT = Path(__file__).parents[2]
CLEAN = """\
name: kernels
cluster:
  scheduler: slurm
matrix:
  nodes: [1, 2, 4]
  device: [cpu, cuda]
benchmarks:
  - name: kmeans
    python: suite.py:kmeans
    strong: {rows: 1000000}
    timeout: 10m
"""


@pytest.fixture
def load(tmp_path):
    folder = tmp_path / "études de cas"
    folder.mkdir()
    (folder / "suite.py").write_text("def kmeans(benchmark, rows): ...\n")

    def load(content):
        file = folder / "study.yaml"
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_study(file).study

    load.folder = folder
    return load


@pytest.mark.parametrize(
    "typed",
    [
        codecs.BOM_UTF8 + CLEAN.encode(),
        CLEAN.encode("utf-16"),
        f"# Größe\n{CLEAN}".encode("cp1252"),
        CLEAN.replace("\n", "\r\n"),
        f"---\n{CLEAN}---\n",
        CLEAN.replace("name: kernels", "name:\tkernels\t# a comment"),
        CLEAN.replace("cuda", "CUDA").replace("slurm", "Slurm"),
        CLEAN.replace("cuda", "gpu"),
        CLEAN.replace("1000000", "1e6"),
        CLEAN.replace("1000000", "1_000_000"),
        CLEAN.replace("[1, 2, 4]", "1,2,4"),
        CLEAN.replace("[cpu, cuda]", "cpu, cuda"),
        CLEAN.replace("10m", "00:10:00"),
        CLEAN.replace("10m", "600"),
        CLEAN.replace("10m", "10 min"),
        CLEAN + "    params:\n      # clusters: 4\n",
        CLEAN.replace("timeout: 10m", "<<: {timeout: 10m, name: overridden}"),
    ],
)
def test_a_file_as_people_type_it_reads_like_the_clean_one(load, typed):
    assert load(typed).model_dump_json() == load(CLEAN).model_dump_json()


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("  nodes:", "  node:", 5, 'unknown key "node" in matrix; did you mean "nodes"?'),
        ("benchmarks:", "benchmark:", 7, 'did you mean "benchmarks"?'),
        ("cluster:", "partition: main\ncluster:", 2, 'it belongs under "cluster"'),
        ("[1, 2, 4]", "[1, two]", 5, "matrix.nodes[1] should be a whole number, not 'two'"),
        ("[1, 2, 4]", "0", 5, "matrix.nodes should be greater than or equal to 1, not 0"),
        ("[1, 2, 4]", "true", 5, "expected a whole number, not true"),
        ("[1, 2, 4]", "[]", 5, "matrix.nodes is empty"),
        ("cuda]", "tpu]", 6, '"tpu" is not a device'),
        ("slurm", "pbs", 3, "'slurm', 'allocation' or 'kubernetes', not 'pbs'"),
        ("suite.py", "suit.py", 9, 'does not exist; did you mean "suite.py"?'),
        (":kmeans", ":kmean", 9, 'has no function "kmean"; did you mean "kmeans"?'),
        (":kmeans", "", 9, "not of the form suite.py:function"),
        ("python: suite.py:kmeans", "command: [a, '{row}']", 9, 'did you mean "rows"?'),
        ("    python: suite.py:kmeans\n", "", 8, "exactly one of python, pytest"),
        ("1000000", "many", 10, "strong.rows should be a number, not 'many'"),
        ("10m", "10:00", 11, "could be minutes or hours"),
        ("10m", "soon", 11, '"soon" is not a duration'),
        ("10m", "10m\n    timeout: 5m", 12, '"timeout" is given twice, first on line 11'),
        ("timeout: 10m", "metrics: {time: {tolerance: 5}}", 11, "write 5% or 0.05"),
        ("timeout: 10m", "operations: rows ^ 2", 11, "write ** for a power"),
        ("timeout: 10m", "expect: done", 11, "this benchmark has no command"),
        ("timeout: 10m", "params: {v: [1.1, 1.10]}", 8, "v has a value twice"),
        ("python: suite.py:kmeans", "command: a\n    share_launch: true", 8, "only python"),
        ("  device: [cpu, cuda]", "  exclude: {scaling: week}", 6, "'strong' or 'weak'"),
        ("  device", "\tdevice", 6, "indented with a tab"),
        ("  device", "\xa0\xa0device", 6, "no-break space"),
        ("name: kernels", "name:\xa0kernels", 1, "no-break space"),
        ("name: kernels", "```yaml\nname: kernels", 1, "Markdown fence"),
        ("  device: [cpu, cuda]", "  exclude: {node: 4}", 6, 'did you mean "nodes"?'),
        ("  device: [cpu, cuda]", "  include: {nodes: 4, ranks: 3}", 6, "nodes empty"),
        ("  device: [cpu, cuda]", "  exclude: {nodes: [1, 2, 4]}", 6, "nothing to measure"),
        ("name: kernels", "name: my kernels", 1, "cannot name a DAG"),
        ("name: kernels\n", "", 1, 'lacks the key "name"'),
        ("cluster:", "schedule: nightly\ncluster:", 2, "not a cron expression"),
        ("cluster:", "webhook: {secret_env: X}\ncluster:", 2, "needs a source section"),
        ("cluster:\n  scheduler: slurm", "cluster: slurm", 2, 'there is no file "slurm"'),
    ],
)
def test_a_mistake_gets_its_line_and_cause(load, old, new, line, words):
    with pytest.raises(InputError) as caught:
        load(CLEAN.replace(old, new))
    first = str(caught.value).splitlines()[0]
    assert f"study.yaml:{line}: " in first
    assert words in first


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "a study needs the keys"),
        (CLEAN + "#" * 1_000_000, "larger than the limit"),
        ("a: " + "[" * 100, "nested more than"),
        (
            "a0: &a0 [x, x]\n"
            + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60)),
            "more than 100,000 values",
        ),
        ("a: &a [*a]", "refers to no anchor"),
        (
            CLEAN + "    params:\n" + "".join(f"      p{n}: [1, 2, 3, 4]\n" for n in range(40)),
            "the limit is 20,000",
        ),
        (CLEAN.replace("[1, 2, 4]", str(list(range(1, 600)))), "1,198 jobs"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_input_past_a_limit_is_refused(load, content, words):
    with pytest.raises(InputError, match=words):
        load(content)


def test_text_that_looks_like_a_number_stays_as_typed(load):
    study = load(
        "name: n\nsource: {repository: ., branch: 1.10}\n"
        "cluster: {scheduler: slurm, account: 007, env: {A: true}}\n"
        "benchmarks: {name: b, version: 2.0, command: [x, 1e-6], params: {name: [1.10, no]}}\n"
    )
    (benchmark,) = study.benchmarks
    assert (study.source.branch, study.cluster.account) == ("1.10", "007")
    assert study.cluster.env == {"A": "true"}
    assert (benchmark.version, benchmark.command) == ("2.0", ("x", "1e-6"))
    assert benchmark.params == {"name": (1.1, "no")}


def test_studies_share_a_cluster_file_whose_mistakes_name_it(load):
    shared = CLEAN.replace("cluster:\n  scheduler: slurm", "cluster: site.yaml")
    (load.folder / "site.yaml").write_text("scheduler: slurm\n")
    assert load(shared) == load(CLEAN)
    (load.folder / "site.yaml").write_text("scheduler: slurm\npartiton: main\n")
    with pytest.raises(InputError, match=r'site.yaml:2: .*did you mean "partition"'):
        load(shared)


def test_a_study_survives_being_saved_with_its_run(load):
    study = load(
        CLEAN + "    matrix: {include: {nodes: 8, rows: 5}}\n    metrics: {a: {tolerance: 150%}}"
    )
    assert Study.model_validate_json(study.model_dump_json()) == study


@given(
    st.integers(0, len(CLEAN)), st.integers(0, 5), st.text("\t\n :-[]{}&*!|>'\"%@1e,", max_size=4)
)
def test_no_slip_of_the_hand_gives_a_traceback(tmp_path_factory, at, removed, typed):
    folder = tmp_path_factory.mktemp("slip")
    (folder / "suite.py").write_text("def kmeans(): ...")
    (folder / "study.yaml").write_text(CLEAN[:at] + typed + CLEAN[at + removed :])
    try:
        assert load_study(folder).study.benchmarks
    except InputError as error:
        assert "study.yaml" in str(error)


def test_the_published_schema_is_current():
    assert json.loads((ROOT / "docs/study.schema.json").read_text()) == study_schema(), (
        "run: scalewatch schema > docs/study.schema.json"
    )


@pytest.mark.parametrize(
    "file",
    sorted([*ROOT.glob("benchmarks/**/study.yaml"), *ROOT.glob("plugins/**/starter/study.yaml")]),
    ids=lambda file: file.parent.name,
)
def test_the_bundled_studies_load_and_fit_the_schema(file):
    load_study(file)
    jsonschema.validate(yaml.safe_load(file.read_text()), study_schema())


def test_the_schema_refuses_an_unknown_key():
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(yaml.safe_load(CLEAN.replace("nodes", "node")), study_schema())
