"""What a model is asked, when it is to write terms."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rlhp.core.segments import Segment
from rlhp.language.scene import Scene
from rlhp.terms.given import Weighed

_MOST_PRESENT_TERMS, _LONGEST_FORMULA, _SIGNALS_OF_A_CLIP = 10, 200, 10
_LANGUAGE = """\
A formula may hold only signals, numbers, + - * / **, brackets, and:
  comparisons, such as x > 0.5, which give 1 or 0. For "and", multiply. There is no if, and, or, not or pi
  abs, min, max, sqrt, exp, log, tanh, sin, cos, arctan2, hypot, clip(x, low, high)
  near(x, target, width): 1 at the target, and 0.37 a width away
  ended: 1 in a step that ends the episode before its time limit
These remember the episode so far, and the agent sees what they remember. Use them only for order or rhythm:
  prev(x): x a step ago
  smooth(x, seconds): a moving average
  ever(condition): 1 once it has held
  since(condition): the seconds since it last held
  swing(x, seconds): the amplitude of x at that period"""
_ADVICE = """\
How to write them:
- Write 2 to 6 terms, one for each thing that the person asks for. Add no small extras for effort or smoothness.
- The agent will maximise the sum, and will find any loophole. Bound what could grow without end, with min or tanh.
- It starts by acting at random, so the reward must rise all the way from there to what is wanted. \
-abs(quantity - target) does that, and a narrow near() or a comparison alone does not.
- Where the person leaves a number open, such as a distance, a height, a speed or a period, guess it, and write it \
once, as a plain number. The person will compare clips, and their answers will correct your numbers and weights.
- A positive weight pays, and a negative one charges. Choose weights so that weight times the term's usual variation \
says how much it matters."""
_ANSWER = """\
Think first if you like. End with one JSON object of this form:
{"terms": [{"name": "a few words", "formula": "...", "weight": 1.0}]}"""
_TERM = {"name": {"type": "string"}, "formula": {"type": "string"}, "weight": {"type": "number"}}
TERMS_SCHEMA = {
    "terms": {
        "type": "array",
        "items": {"type": "object", "properties": _TERM, "required": [*_TERM], "additionalProperties": False},
    }
}


class Remark(NamedTuple):
    """Something that the person said or chose. clips: what it was about, by the names that they go by in `text`."""

    text: str
    clips: Sequence[tuple[str, Segment]] = ()


def for_terms(scene: Scene, wish: str, present: Sequence[Weighed] = (), remarks: Sequence[Remark] = ()) -> str:
    spec = scene.spec
    episodes = f", and an episode has up to {spec.episode_steps:,} steps" if spec.episode_steps else ""
    parts = [
        "Write the reward for a reinforcement-learning agent, as a weighted sum of short formulas, or terms.",
        f"The person who teaches it wants this:\n{wish}" if wish else "",
        f"Each term is computed at every step. A step counts as {1 / spec.fps:.3g} s{episodes}. These are the signals, "
        "with their values while the agent is untrained. A trained one may go beyond those.",
        "\n".join(scene.lines(has_more=bool(remarks))),
        _LANGUAGE,
        _ADVICE,
        *(_revision(scene, present, remarks) if remarks else ()),
        _ANSWER,
    ]
    return "\n\n".join(filter(None, parts))


def _revision(scene: Scene, present: Sequence[Weighed], remarks: Sequence[Remark]) -> Iterator[str]:
    lines = [
        f"  {term.weight:.3g} times {text}{' (the answers so far bear this out)' * term.is_sure}"
        for term in present[:_MOST_PRESENT_TERMS]
        if len(text := term.formula.text(scene.signals.names)) <= _LONGEST_FORMULA
    ]
    yield "\n".join(["The reward is now the sum of:", *lines]) if lines else ""
    for text, clips in remarks:
        about = " ".join([text, *lines])
        summaries = scene.summaries([clip for _, clip in clips], _SIGNALS_OF_A_CLIP, about) if clips else []
        yield "\n".join([text, *(f"{name}:\n{own}" for (name, _), own in zip(clips, summaries, strict=True))])
    yield "Revise the reward to suit all this. Give every term that it should have, also those that stay."


def for_mending(problems: Sequence[str]) -> str:
    listed = "\n".join(f"- {problem}" for problem in problems)
    return f"Some of that cannot be used:\n{listed}\n\nMend it, and give all the terms again, as one JSON object."
