import pytest

from rlhp.terms.formula import acted, observed
from rlhp.terms.parsing import parse
from rlhp.terms.phrases import Phrases

NAMES = {observed(i): name for i, name in enumerate(["x", "y", "vx", "vy", "green_x", "green_y"])}
SIGNALS = {name: signal for signal, name in NAMES.items()} | {f"action[{i}]": acted(i) for i in range(2)}


@pytest.mark.parametrize(
    ("text", "weight", "words"),
    [
        ("x", -1, "pays when x is low"),
        ("1 - 2 * x", -1, "pays when x is high"),
        ("-abs(hypot(x - green_x, y - green_y) - 0.35)", 1, "pays when distance to green is near 0.35"),
        ("(2 * x + 1) ** 2", 1, "pays when x is far from −0.5"),
        ("abs(vx - vy)", -1, "pays when vx is near vy"),
        ("near(x, 0.5, 0.1)", -1, "costs when x is near 0.5"),
        ("0.5 < x", 1, "pays when x is above 0.5"),
        ("min(-x, 2)", 1, "pays when x is low, down to −2"),
        ("max(x, 0.3)", -1, "costs when x is above 0.3"),
        ("clip((0.2 - x) / 0.1, 0, 1)", -1, "costs when x is low"),
        ("tanh(abs(vx) / 2)", 1, "pays when vx is large either way"),
        ("x - prev(x)", -1, "pays when x falls"),
        ("ever(x > 0.8) * -x", 1, "pays when x is low, once x has been above 0.8"),
        ("(1 - ever(x > 0.8)) * x", 1, "pays when x is high, while x has not yet been above 0.8"),
        ("swing(y, 1.5)", 1, "pays when the swing of y every 1.5 s is high"),
        ("since(x < 0)", -1, "pays when the time since x was below 0 is low"),
        ("action[0] ** 2 + action[1] ** 2", -1, "pays when effort is low"),
        ("ended", -1, "costs when the episode ends"),
        ("1", 2, "pays the same in every step"),
        ("sin(x) + exp(y)", 1, "pays when sin(x) + exp(y) is high"),
    ],
)
def test_a_term_is_put_into_words_that_follow_its_weights_sign(text, weight, words):
    assert Phrases(NAMES).of_term(parse(text, SIGNALS), weight) == words
