import json
import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import vague_wishes
from rlhp.config.model import ModelSettings
from rlhp.envs.signal_ranges import SignalRange, signal_ranges
from rlhp.language import proposals
from rlhp.language.judging import BabbleError, Judgement, combined, read
from rlhp.language.prompts import Remark, for_terms
from rlhp.language.scene import Scene
from rlhp.language.server import Server
from rlhp.storage.database import Database
from rlhp.terms.given import GivenTerm, Weighed
from rlhp.terms.parsing import parse
from rlhp.terms.room import Room
from tests.support.model_server import ModelServer, terms, text_of
from tests.support.parts import record, spec_of
from tests.support.runs import here

SPEC = spec_of("Pendulum-v1")
SCENE = Scene(SPEC, [SignalRange(name, -1, 1, 0) for name in ("cos_angle", "sin_angle", "angular_velocity", "torque")])


def formula(text):
    return parse(text, SCENE.signals.by_name)


def texts(found):
    return [term.formula.text(SCENE.signals.names) for term in found]


def test_the_last_list_is_read_whatever_lies_around_it():
    final = '{"why": "see above",\n"terms"\xa0: [{"formula": "cos_angle", "reason": "up"},'
    final += ' {"formula": "torque", "weight": 0}]}'
    found = proposals.read(
        f"<think>{terms('sin_angle')}</think> Here:\n```json\n{final}\n```\nGood luck {{}}", SCENE, Room()
    )
    assert texts(found.terms) == ["cos_angle"] and found.terms[0].weight == 1 and not found.problems


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("cos_angel", "Did you mean cos_angle"),
        ("__import__('os').system('true')", "only numbers, signals"),
        ("cos_angle - cos_angle", "same value"),
        ("near(cos_angle, 500, 0.1)", "same value"),
        ("log(-1 - abs(torque))", "same value"),
        ("info.reward", "no signal info.reward"),
        ("swing(cos_angle, 1) + swing(cos_angle, 2)", "remembers more"),
    ],
)
def test_a_bad_term_is_left_out_with_its_cause(text, problem):
    found = proposals.read(terms(text, "angular_velocity > 3", "ever(cos_angle == 1)"), SCENE, Room(4))
    assert texts(found.terms) == ["angular_velocity > 3", "ever(cos_angle == 1)"]
    assert len(found.problems) == 1 and problem in found.problems[0]


JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text() | st.just("torque"),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["formula", "weight", "name"]), inner),
)


@given(st.text() | JSON.map(lambda value: json.dumps({"terms": value})))
def test_any_answer_gives_terms_or_says_why_not(answer):
    found = proposals.read(answer, SCENE, Room())
    assert found.terms or found.problems


@pytest.mark.parametrize(
    ("second", "taken"),
    [(terms("cos_angle", "torque"), ["cos_angle", "torque"]), ("Sorry!", ["cos_angle"]), ((500, b""), ["cos_angle"])],
)
def test_what_cannot_be_used_is_sent_back_once(second, taken):
    replies = iter([terms("cos_angle", "tork"), second])
    with ModelServer(lambda body: next(replies)) as stand_in, Database(None, create=True) as database:
        server = Server(ModelSettings.from_flat({"model": stand_in.url}), database)
        assert texts(proposals.ask(server, "Write.", SCENE, Room()).terms) == taken
    assert len(stand_in.bodies) == 2 and "Did you mean torque?" in text_of(stand_in.bodies[1])


def test_a_revision_replaces_the_models_guesses_and_never_a_persons():
    earlier = [
        GivenTerm(formula("torque"), -3.0, origin="file"),
        GivenTerm(formula("cos_angle"), 1.0, origin="model"),
        GivenTerm(formula("sin_angle"), 1.0, origin="model"),
        GivenTerm(formula("abs(torque)"), 1.0, fixed=0.0, origin="model"),
    ]
    kept = proposals.staying(
        earlier, [Weighed(formula("cos_angle"), 2, True), Weighed(formula("sin_angle"), 0.1, False)]
    )
    new = proposals.read(terms("torque", "abs(torque)", "angular_velocity"), SCENE, Room()).terms
    now = proposals.adopted(kept, new, Room())
    assert texts(now) == ["torque", "cos_angle", "abs(torque)", "angular_velocity"]
    assert [(term.weight, term.fixed) for term in now] == [(-3, None), (None, None), (1, 0), (1, None)]


def test_a_term_whose_number_the_labels_have_mended_stays_with_that_number():
    earlier = [GivenTerm(formula("abs(torque - 1)"), -1.0, "steady", origin="model")]
    in_use = [Weighed(formula("abs(torque - 1.5)"), -2, True), Weighed(earlier[0].formula, 0, False)]
    assert proposals.staying(earlier, in_use) == [GivenTerm(in_use[0].formula, None, "steady", origin="model")]


def test_the_longest_prompt_suits_a_small_context_and_names_no_environment():
    spec = spec_of("Humanoid-v5")
    clips = [(f"Clip {i}", one.segment) for i, one in enumerate(record(spec, 4, 10))]
    scene = Scene.seen_in(spec, [clip for _, clip in clips])
    prompt = for_terms(scene, "Dance.", (), [Remark("Higher.", clips[:2]), Remark("Lower.", clips[2:])])
    assert len(prompt) < 11_000 and "Humanoid" not in prompt
    assert "more are not listed" in prompt and "right_hip_x_motor" in prompt and prompt.count("(mean ") == 40


@pytest.mark.parametrize("name", vague_wishes.WISHES)
def test_the_stored_answers_are_still_read_whole(name):
    spec = spec_of(f"benchmarks.vague_wishes:{name}-v0")
    found = proposals.read(
        (Path(vague_wishes.__file__).with_name("answers") / f"{name.lower()}.txt").read_text(),
        Scene(spec, signal_ranges(spec)),
        Room(),
    )
    assert found.terms and not found.problems


def test_suggest_prints_a_prompt_or_asks_and_writes_a_file(tmp_path):
    words, out = ("suggest", "Pendulum-v1", "--instructions", "Spin fast."), tmp_path / "terms.toml"
    prompt = here(*words)
    assert "Spin fast." in prompt and "angular_velocity: -8 to" in prompt
    with ModelServer(lambda body: f"Sure. {terms('abs(angular_velocity)')}") as stand_in:
        assert f"Sent to {stand_in.url}" in here(*words, "--model", stand_in.url, "--out", out)
        assert "exists" in here(*words, "--model", stand_in.url, "--out", out, status=2)
        stand_in.reply = lambda body: "As a model, I cannot."
        assert "wrote no term" in here(*words, "--model", stand_in.url, status=2)
    assert prompt.startswith(text_of(stand_in.bodies[0])) and len(stand_in.bodies) == 3
    assert tomllib.loads(out.read_text()) == {
        "term": [{"formula": "abs(angular_velocity)", "weight": 1, "name": "term 0"}]
    }


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["suggest", "MovingDotNoFrameskip-v0"], "pictures"),
        (["suggest", "Pendulum-v1", "--out", "new.toml"], "Give --model"),
        (["train", "Pendulum-v1", "--teacher", "model"], "needs --model"),
        (["train", "--model", "127.0.0.1:11434"], "an address such as"),
        (["train", "--model", "http://me:hunter2@127.0.0.1/v1"], "RLHP_MODEL_KEY"),
    ],
)
def test_bad_flags_are_refused_before_anything_is_sent_or_made(words, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    said = here(*words, status=2)
    assert cause in said and "hunter2" not in said and not [*tmp_path.iterdir()]


@pytest.mark.parametrize(
    ("first", "swapped", "choice", "sureness"),
    [
        ("A", "B", "left", 1),
        ("b", "Clip A", "right", 1),
        ("A", "A", "skip", 0),
        ("equal", "B", "left", 0.25),
        ("unsure", "A", "skip", 0),
    ],
)
def test_a_judgement_must_survive_a_swap_of_sides(first, swapped, choice, sureness):
    answers = (
        read(f'"better": "neither"? No: {{"better": "{one}", "confidence": "high"}}') for one in (first, swapped)
    )
    assert combined(*answers) == Judgement(choice, sureness)
    with pytest.raises(BabbleError):
        read("A is better than B, or B than A.")
