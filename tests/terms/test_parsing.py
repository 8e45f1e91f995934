import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rlhp.terms.formula import acted, call, observed, total
from rlhp.terms.parsing import MOST_CHARACTERS, MOST_DEPTH, FormulaError, parse, parse_stored
from tests.support.formulas import formulas

NAMES = {observed(0): "x", observed(1): "green_x", observed(2): "größe", acted(0): "min"}
SIGNALS = {name: signal for signal, name in NAMES.items()} | {signal.text(): signal for signal in NAMES}
PIECES = [*SIGNALS, *"()[],.+-*/<>=!'#\\ \n\0é", "**", "info", "abs(", "smooth(", "1", "1e999", "0x", "\ud800", " if "]


@settings(max_examples=200)
@given(formulas(numbers=(0, -1, 1e-320, 0.1 + 0.2, -3e299, 1e16)))
def test_a_formula_is_read_back_from_its_text_and_from_a_pickle(formula):
    assert parse_stored(formula.text()) == formula
    assert parse(formula.text(NAMES), SIGNALS) == formula
    assert pickle.loads(pickle.dumps(formula)) == formula


@pytest.mark.parametrize(
    ("text", "stored"),
    [
        ("-x ** 2", "-obs[0] ** 2"),
        ("(-2) ** +x", "(-2) ** obs[0]"),
        ("x - (green_x - 1)", "obs[0] - (obs[1] - 1)"),
        ("0 < x <= 1", "(0 < obs[0]) * (obs[0] <= 1)"),
        (" min(min,\n\tobs[ 2 ]) ", "min(action[0], obs[2])"),
        ("info.size_µm.a", "info.size_µm.a"),  # Python would make another letter of this µ
    ],
)
def test_it_is_read_as_in_mathematics(text, stored):
    assert parse(text, SIGNALS).text() == stored
    assert parse_stored(stored) == parse(text, SIGNALS)


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("1 + gren_x", r"character 5: there is no signal gren_x\. Did you mean green_x\?"),
        ("größe + X", r"character 9: .* Did you mean x\?"),
        ("obs[7]", r"character 1: there is no signal obs\[7\]"),
        ("2 * tan(x)", "character 5: there is no function tan. There are abs"),
        ("x + clip(x, 1)", "character 5: clip takes 3 arguments"),
        ("max(x)", "max takes two or more"),
        ("smooth(x, x)", "number of seconds"),
        ("swing(x, -1)", "above 0"),
        ("abs(x", "character 4: .*never closed"),
        ("x + 1e999", "character 5: this number is too large"),
        ("x  # near\n+ green_x", "character 3: a formula has no comments"),
        ("", "character 1"),
        ("x ^ 2", "only numbers, signals"),
        ("x and 1", "only numbers, signals"),
        ("abs(x=1)", "only numbers, signals"),
        ("'text'", "only numbers, signals"),
        ("x.conjugate()", "only numbers, signals"),
        ("print(1)", "there is no function print"),
        ("x" + " " * MOST_CHARACTERS, "may have 2,000 characters"),
        ("abs(" * MOST_DEPTH + "x" + ")" * MOST_DEPTH, "60 operations deep"),
        ("-" * 1999 + "x", "operations deep|not a formula"),
        ("(" * 999 + "x" + ")" * 999, "too many nested"),
        ("(0 < " * 40 + "x" + " < 1)" * 40, "counts twice"),
    ],
    ids=lambda text: text[:20],
)
def test_a_mistake_is_named_with_its_place(text, error):
    with pytest.raises(FormulaError, match=error):
        parse(text, SIGNALS)


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
def test_any_text_gives_a_formula_or_an_error_that_can_be_shown(text):
    try:
        formula = parse(text, SIGNALS)
    except FormulaError as error:
        assert "at character" in str(error) and str(error).encode()
    else:
        assert parse_stored(formula.text()) == formula


def test_the_deepest_formula_can_be_stored_as_part_of_a_long_sum():
    deepest = parse("abs(" * (MOST_DEPTH - 1) + "x" + ")" * (MOST_DEPTH - 1), SIGNALS)
    whole = total([call("clip", deepest, 0, 1) * 2, *(observed(i) for i in range(3000))])
    assert parse_stored(whole.text()) == whole
