"""The user's own terms, from files as people and chats write them."""

import pytest

from rlhp.core.errors import UsageError
from rlhp.runs.setup.terms import asked_terms
from rlhp.terms.given import with_fixed
from tests.support.parts import settings_for

TOML = '[[term]]\nformula = "-abs(pole_angle)"\nweight = 1.5\nname = "café 👩‍🔬"\n\n[[term]]\nformula = "obs[1]"\n'
JSON = '{"terms": [{"formula": "-abs(pole_angle)", "weight": 1.5, "name": "café 👩‍🔬"}, {"formula": "obs[1]"}]}'


@pytest.fixture(scope="module")
def cart_pole():
    return settings_for("CartPole-v1")


@pytest.fixture
def read(cart_pole, tmp_path):
    def read(text, encoding="utf-8", earlier=(), **values):
        (path := tmp_path / "terms").write_bytes(text.encode(encoding))
        settings, spec = cart_pole
        return asked_terms(settings.with_flat(terms=path, **values), spec, {"terms", *values}, earlier)

    return read


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (TOML, "utf-8"),
        (TOML.replace("\n", "\r\n"), "utf-16"),
        (TOML.replace("-abs", "−abs"), "utf-8-sig"),
        (f"Here they are:\n\n```toml\n{TOML}```\nThen run:\n```\nrlhp train\n```", "utf-8"),
        (JSON, "utf-8"),
        (f"Sure {{!}}\n```json\n{JSON}\n```\nGood luck.", "utf-8"),
        (f'A draft: {{"terms": [1]}}. And so: {{"why": "It is so.", {JSON[1:]}', "utf-8"),
    ],
)
def test_each_form_gives_the_same_terms(read, text, encoding):
    found = [(term.formula.text(), term.weight, term.name) for term in read(text, encoding)]
    assert found == [("-abs(obs[2])", 1.5, "café 👩‍🔬"), ("obs[1]", None, "")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "lists no term"),
        (TOML.replace("obs[1]", "1 + pole_angel"), "line 6, term 2: .* at character 5: .* Did you mean pole_angle"),
        (f"Here:\n```toml\n{TOML.replace('weight', 'wieght')}```", "line 3, term 1: .* Did you mean weight"),
        (TOML.replace("1.5", '"1,5"'), "A weight is a number"),
        (JSON.replace("1.5", "NaN"), "term 1: A weight is a number"),
        (JSON.replace("}]", "},]"), r"line 1, column \d+: this is not JSON"),
        (TOML.replace("obs[1]", "- abs(obs[2])"), "the same formula as .* line 1"),
        (f"n_prefs = 3\n{TOML}", "'n_prefs' does not belong"),
    ],
)
def test_a_mistake_is_named_with_its_place(read, text, message):
    with pytest.raises(UsageError, match=message):
        read(text)


def test_a_new_file_replaces_the_old_one_and_leaves_other_terms_and_fixed_weights(read):
    first = read(TOML, term=["obs[0]"])
    later = read('[[term]]\nformula = "obs[3]"', earlier=with_fixed(first, first[1].formula, 2.0))
    assert [(term.formula.text(), term.fixed) for term in later] == [("obs[1]", 2), ("obs[0]", None), ("obs[3]", None)]
