import numpy as np
import pytest

from scalewatch.model.errors import InputError
from scalewatch.study.formula import Formula


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2 * n**3 / 1e3", 0.128),
        ("n % (2 * k) == 0 and not n < k", True),
        ("1 < k < n <= 3", False),
        ("k == 2 or 1 / 0", True),
        ("max(n, k, 3) + min(n, k) - sqrt(n) + log2(n) // 1", 6),
        ("mode == 'fast'", True),
    ],
)
def test_a_formula_gives_its_value(text, expected):
    assert Formula(text).evaluate({"n": 4, "k": 2, "mode": "fast"}) == expected


def test_columns_give_what_their_rows_give():
    formula = Formula("n % k == 0 and 1 < max(n, k) < 7 or not n ** -1 > 0.12")
    n, k = np.arange(1, 11), np.array([1, 2, 2, 2, 5, 3, 7, 3, 3, 4])
    rows = [formula.evaluate({"n": int(a), "k": int(b)}) for a, b in zip(n, k, strict=True)]
    assert formula.evaluate({"n": n, "k": k}).tolist() == rows
    assert set(rows) == {True, False}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("open('file')", "open is not one of the functions"),
        ("n.real", "only arithmetic"),
        ("[n for n in k]", "only arithmetic"),
        ("n +", "invalid syntax"),
        ("sqrt(n, n)", "wrong number of arguments"),
        ("m + 1", '"m" is not one of n'),
        ("n / 0", "division by zero"),
        ("9 ** 9 ** 9", "range error"),
        ("'a' * 10 ** 12", "is text, not a number"),
        ("-" * 500 + "n", "nested"),
        ("n + " * 500 + "n", "1000 characters"),
    ],
)
def test_a_bad_formula_names_its_fault(text, words):
    with pytest.raises(InputError, match=words):
        Formula(text).evaluate({"n": 4})
