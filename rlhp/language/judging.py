"""A model as the judge of two clips. It is asked twice, with the sides swapped, since models favour a side."""

import io
import re
import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from rlhp.core.labels import Choice, opposite
from rlhp.core.segments import Recording
from rlhp.core.spec import EnvSpec
from rlhp.envs.pictures import captioned, fitted
from rlhp.language.scene import Scene
from rlhp.language.server import ModelError, Server, in_background

_FRAMES, _FRAME_SIDE, _SIGNALS, _ANSWER_TOKENS = 4, 192, 20, 1500
_CHOICES: dict[str, Choice] = {"a": "left", "b": "right", "equal": "equal", "neither": "neither", "unsure": "skip"}
_SURENESS = {"low": 0.3, "medium": 0.6, "high": 1.0}
_SCHEMA = {
    **{name: {"type": "string"} for name in ("clip_a", "clip_b")},
    "better": {"type": "string", "enum": ["A", "B", "equal", "neither", "unsure"]},
    "confidence": {"type": "string", "enum": [*_SURENESS]},
}
_BETTER = re.compile(rf'"better"\s*:\s*"(?:clip )?({"|".join(_CHOICES)})"', re.IGNORECASE)
_CONFIDENCE = re.compile(rf'"confidence"\s*:\s*"({"|".join(_SURENESS)})"', re.IGNORECASE)
_TASK = """\
First say in a sentence what happens in each clip, and then judge. Answer with one JSON object:
{"clip_a": "...", "clip_b": "...", "better": "...", "confidence": "..."}
better is A or B, if that clip is nearer to what is wanted, however bad both are. It is equal if they are as good, \
neither if both are equally far from it, and unsure if you cannot tell. confidence is low, medium or high."""


class BabbleError(ModelError):
    """The server works, and the answer says nothing."""


class Judgement(NamedTuple):
    """sureness: from 0 to 1."""

    choice: Choice
    sureness: float


def read(answer: str) -> Judgement:
    """Its last word counts, since it may think aloud."""
    if not (choices := _BETTER.findall(answer)):
        raise BabbleError(f"The model's answer picks no clip: {answer!r:.80}.")
    confidence = ["medium", *_CONFIDENCE.findall(answer)][-1]
    return Judgement(_CHOICES[choices[-1].lower()], _SURENESS[confidence.lower()])


def combined(first: Judgement, swapped: Judgement) -> Judgement:
    choices, sureness = {first.choice, opposite(swapped.choice)}, min(first.sureness, swapped.sureness)
    if "skip" in choices or choices == {"left", "right"}:
        return Judgement("skip", 0.0)
    choice = min(choices, key=("left", "right", "equal", "neither").index)
    return Judgement(choice, sureness if len(choices) == 1 else sureness / 4)


def _png(rows: Sequence[np.ndarray]) -> bytes:
    """One picture, since some models take no more. rows: [frame, height, width, 3] of each clip."""
    strips = [
        np.hstack([captioned(fitted(frame, _FRAME_SIDE), f"{name} {i + 1}") for i, frame in enumerate(frames)])
        for name, frames in zip("AB", rows, strict=True)
    ]
    Image.fromarray(np.vstack(strips)).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


class ModelJudge:
    """Safe to call from any thread. draw: gives a clip's frames. It becomes None if the server takes no picture."""

    def __init__(
        self, server: Server, spec: EnvSpec, draw: Callable[[Recording], np.ndarray] | None, at_once: int
    ) -> None:
        self._server, self._spec, self.draw = server, spec, draw
        self._turns = threading.Semaphore(at_once)

    def judge(self, wish: str, pair: Sequence[Recording]) -> Judgement:
        segments, draw = [recording.segment for recording in pair], self.draw
        texts = [] if self._spec.is_image else Scene.seen_in(self._spec, segments).summaries(segments, _SIGNALS, wish)
        moments = [np.linspace(0, one.steps - 1, _FRAMES).round().astype(int) for one in segments]
        rows = [draw(one)[own] for one, own in zip(pair, moments, strict=True)] if draw else []
        if not (texts or rows):
            raise ModelError("These clips cannot be drawn, so there is nothing to show the model.")
        asked = [in_background(self._ask, wish, texts[::order], rows[::order]) for order in (1, -1)]
        for answer in asked:  # so that none is still on its way when the pair is asked again
            answer.exception()
        return combined(*(answer.result() for answer in asked))

    def _ask(self, wish: str, texts: Sequence[str], rows: Sequence[np.ndarray]) -> Judgement:
        parts = [f"Judge two clips of an agent, A and B. The person who teaches it wants this:\n{wish}"]
        parts += [
            f"The picture's top row has {_FRAMES} frames of clip A in order, and its bottom row clip B's."
        ] * bool(rows)
        parts += [f"Clip {name}, as signals over time:\n{text}" for name, text in zip("AB", texts, strict=False)]
        try:
            with self._turns:
                png = _png(rows) if rows else None
                return read(self._server.ask(["\n\n".join([*parts, _TASK])], _SCHEMA, _ANSWER_TOKENS, png))
        except ModelError as error:
            if not (error.is_refusal and rows and texts):
                raise
        judgement, self.draw = self._ask(wish, texts, ()), None
        return judgement
