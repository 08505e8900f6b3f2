import pytest
import yaml

from scalewatch.model.errors import InputError
from scalewatch.study.expansion import arguments_of, expand_study
from scalewatch.study.file import load_study
from scalewatch.study.placeholders import fill, fill_argument, suspects

VALUES = {"n": 16, "nodes": 125, "ranks": 4, "rate": 2.0, "fast": True, "lambda": "x"}
TEXT = [
    "{print $1}",
    "{print n}",
    "{n++}",
    "{n = n + 1}",
    "{s += $n}",
    "${n}",
    "${n:-1}",
    "{n,m}",
    "{1..n}",
    "{}",
    r"\d{3} \d{2,4}",
    '{"n": 1}',
    '{{"n": 1}}',
    "{ n; }",
    "{2 * 3}",
]


@pytest.mark.parametrize(
    ("text", "filled"),
    [
        ("--cells={round(40 * nodes ** (1/3))}", "--cells=200"),
        ("{n / ranks} {n / 32} {n // 3}", "4 0.5 5"),
        ("{rate} {fast} {n > 20} {lambda}", "2.0 true false x"),
        ('{"size": {n}}', '{"size": 16}'),
        ("BEGIN { print {n} * 2 }", "BEGIN { print 16 * 2 }"),
        ("{{n}} {{n * 2}} {{{n}}}", "{n} {n * 2} {{n}}"),
    ],
)
def test_names_and_formulas_are_filled(text, filled):
    assert fill(text, VALUES) == fill_argument(text, VALUES) == filled


@pytest.mark.parametrize("text", TEXT)
def test_other_languages_braces_stay_text_without_a_warning(text):
    assert fill_argument(text, VALUES) == text
    assert not list(suspects(text, VALUES))


def test_only_a_command_undoubles_the_braces_round_an_unknown_name():
    assert fill_argument("{{print}}", VALUES) == "{print}"
    assert fill("{{print}} {print}", VALUES) == "{{print}} {print}"


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("{rank}", 'did you mean "ranks"?'),
        ("{n * rnaks}", 'did you mean "ranks"?'),
        ("{n * width}", '"width" is no parameter'),
        ("{n ^ 2}", "write ** for a power"),
        ("{rund(n)}", "rund is not one of the functions"),
        ("{round(n / 2}", "never closed"),
        ("{ n }", "no spaces"),
    ],
)
def test_a_slip_stays_text_and_is_pointed_out(text, reason):
    assert fill(text, VALUES) == text
    ((braces, said),) = suspects(text, VALUES)
    assert braces == text
    assert reason in said


@pytest.fixture
def write(tmp_path):
    def write(**keys):
        benchmark = {"name": "b", "command": ["x"], "params": {"n": [0, 1]}} | keys
        study = {"name": "s", "matrix": {"ranks_per_node": 4}, "benchmarks": [benchmark]}
        (tmp_path / "study.yaml").write_text(yaml.safe_dump(study))
        return tmp_path / "study.yaml"

    return write


def test_plan_warns_of_slips_in_variables_and_templates(write, scalewatch, tmp_path):
    (tmp_path / "deck").write_text("size = {n * rank}")
    done = scalewatch("plan", write(templates="deck", env={"A": "{thread}"}), "--scripts")
    assert done.code == 0
    assert 'env.A: {thread} stays as it is: "thread" is no parameter; did you mean' in done.err
    assert "templates[0]: {n * rank} stays as it is" in done.err


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"command": ["x", "{8 // n}"]}, "by zero, for b (n=0) on 1 node"),
        ({"command": ["x", "{a}"], "strong": {"a": 1}, "weak": {"b": 1}}, "weak) has no a"),
        ({"command": ["{prefix}/x"]}, "without a build, use {checkout}"),
        ({"env": {"A": "{checkout}"}}, "needs a source section"),
        ({"env": {"A B": "1"}}, "cannot name a variable"),
        ({"templates": "deck"}, 'there is no file "deck"'),
        ({"output": "../result"}, "is not within the folder"),
        ({"weak": {"m": 1}, "per_rank": {"m": 1}}, "both weak and per_rank"),
        ({"primary": "rat", "metrics": {"rate": {"pattern": "(.)"}}}, 'did you mean "rate"?'),
        ({"primary": "r", "metrics": {"r": {"pattern": "(.)", "unit": "MB/s"}}}, "better: higher"),
    ],
)
def test_what_could_not_work_is_refused_on_loading(write, keys, words):
    with pytest.raises(InputError) as caught:
        load_study(write(**keys))
    assert words in str(caught.value)


def test_a_size_per_rank_is_weak_but_not_multiplied(write):
    study = load_study(write(params={}, weak={"total": 10}, per_rank={"own": 10})).study
    ((placement, case),) = expand_study(study)
    assert case.scaling == "weak"
    assert arguments_of(case, study.benchmarks[0], placement) == {"total": 40, "own": 10}
