"""A reward that is a sum of terms, as a Python file that needs only NumPy.

Its code is written from the formulas' trees. Text from users and environments enters it only through `repr`.
"""

import inspect
from collections.abc import Iterable, Iterator

import numpy as np

from rlhp.core import words
from rlhp.core.ends import absorbing_value
from rlhp.core.errors import UsageError
from rlhp.core.signals import IN_SCENE, SCENE
from rlhp.core.spaces import Path
from rlhp.core.version import VERSION
from rlhp.reward.model.base import RewardModel
from rlhp.reward.model.fit import Term
from rlhp.reward.model.term_reward import TermReward
from rlhp.terms.formula import COMPARISONS, ENDED, MEMORY_SIZES, Formula
from rlhp.terms.phrases import Phrases
from rlhp.terms.signals import OUT_OF_REACH

_NEGLIGIBLE, _LARGE_REWARD = 2e-7, 10  # on the policy's scale
_OF_NUMPY = "arctan2", "cos", "exp", "log", "sin", "sqrt", "tanh"
# The file has those that it needs.
_FUNCTIONS = {
    "min": "def min(*x):\n    return np.min(x)",
    "max": "def max(*x):\n    return np.max(x)",
    "hypot": "def hypot(*x):\n    return np.sqrt(np.square(x).sum())",
    "clip": "def clip(x, low, high):\n    return np.minimum(np.maximum(x, low), high)",
    "near": "def near(x, target, width):\n    return np.exp(-np.square(np.divide(x - target, width)))",
    "info": '''def from_info(info, *keys):
    """An entry counts as 0 unless it is one finite number."""
    try:
        for key in keys:
            info = info[key]
        value = np.asarray(info)
    except (LookupError, TypeError, ValueError):
        return number(0)
    return number(value.item() if value.size == 1 and value.dtype.kind in "buif" and np.isfinite(value) else 0)''',
}
_MEMORIES = {
    "prev": """def prev(self, slot, x):
        self.new[slot] = x = cut(x)
        return self.old.get(slot, x)""",
    "smooth": """def smooth(self, slot, x, seconds):
        x, kept = cut(x), np.exp(-STEP / seconds)
        mean = self.old.get(slot, x)
        self.new[slot] = mean + (x - mean) * (1 - kept)
        return self.new[slot]""",
    "ever": """def ever(self, slot, condition):
        self.new[slot] = number(cut(condition) != 0 or self.old.get(slot, 0))
        return self.new[slot]""",
    "since": """def since(self, slot, condition):
        self.new[slot] = number(0 if cut(condition) != 0 else self.old.get(slot, -STEP) + STEP)
        return self.new[slot]""",
    "swing": '''def swing(self, slot, x, seconds):
        """The amplitude of a resonator with this period, which is driven by x less its mean."""
        x, kept = cut(x), np.exp(-STEP / seconds)
        mean, wave = self.old.get(slot, (x, 0))
        drive = (x - mean) * (1 - kept)
        turn = kept * np.exp(2j * np.pi * STEP / seconds) if kept else 0
        self.new[slot] = mean + drive, wave * turn + 2 * drive
        return abs(self.new[slot][1])''',
}
_MEMORY = '''class Memory:
    """What the terms keep of an episode, each in its slot: `old` before this step, and `new` after it."""

    def __init__(self, old):
        self.old, self.new = old, {}'''
_HEAD = '''"""A reward that rlhp {version} learned. Call it once for each step of an episode, in order:

    reward = Reward()
    reward.reset()  # whenever an episode begins
    paid = reward(observation, action, next_observation, info, terminated)
"""

{imports}

ENVIRONMENT = {env!r}
STEP = {step!r}  # seconds
MEAN, SCALE = {mean!r}, {scale!r}  # put the terms' sum on the policy's scale
ENDING_GAIN = {gain!r}  # multiplies a good step's reward if it ends its episode
AFTER_END = {after!r}  # the worth of all the time after an end, at a discount of {gamma!r}
number = np.float64


def terms(now, before, memory):
    """Each with its weight, the most important first. now: the signals after the step. before: as it began."""
    return [{terms}]


def observed(observation):
    return dict({observed})


def others(action, info, terminated):
    return dict({others})


class Reward:
    def __init__(self):
        self.reset()

    def reset(self):
        self.remembered = None

    def __call__(self, observation, action, next_observation, info=None, terminated=False):
        """terminated: the step really ends its episode. A time limit does not."""
        with np.errstate(all="ignore"):
            before, rest = SimpleNamespace(**observed(observation)), others(action, info, terminated)
            now = SimpleNamespace(**observed(next_observation), **rest){summed}
        if terminated:
            paid = paid * (ENDING_GAIN if paid > 0 else 1) + AFTER_END
        return float(paid)


def entry(values, place, precision=number):
    return np.clip(number(precision(np.ravel(values)[place])), -{far}, {far})


def cut(x, least=-1e100, most=1e100):
    """Keeps a wild value from outweighing all else. What is no finite number counts as 0."""
    return np.clip(number(x if abs(x) < 1e100 else 0), least, most)'''
_SUMMED = """
            paid = (sum(terms(now, before, None)) - MEAN) * SCALE"""
_SUMMED_WITH_MEMORY = """
            if self.remembered is None:  # memory begins with the first observation, where nothing has been done
                memory = Memory({})
                terms(SimpleNamespace(**vars(before), **dict.fromkeys(rest, number(0))), before, memory)
                self.remembered = memory.new
            memory = Memory(self.remembered)
            paid = (sum(terms(now, before, memory)) - MEAN) * SCALE
            self.remembered = memory.new"""


def of_reward(model: RewardModel, gamma: float) -> bytes:
    if not isinstance(model, TermReward):
        raise UsageError(
            f"This run's reward is a network, {model.settings.network.kind}, and only a sum of terms can be written as "
            "Python. Give a name that ends in .onnx, or a folder's name for a SavedModel."
        )
    return _File(model).text(gamma).encode()


class _File:
    def __init__(self, model: TermReward) -> None:
        self._model, self._signals = model, model.signals
        self._parts = list(dict.fromkeys(part for term in model.fit.terms for part in term.formula.parts()))
        self._names: dict[Formula, str] = {}
        for signal in (part for part in self._parts if not part.arguments and part.op != "number"):
            name = self._signals.names.get(signal) or signal.text().replace("[", "_").replace(".", "_").rstrip("]")
            name = name if name.isascii() else "signal"  # Python takes some different letters for the same
            while name in self._names.values():
                name += "_"
            self._names[signal] = name
        self._slots = {memory: slot for slot, memory in enumerate(model.memory.columns)}
        self._scale, self._has_words = model.normaliser.mean_as_sum()[0].item(), False

    def text(self, gamma: float) -> str:
        model, ops = self._model, {part.op for part in self._parts}
        observed, others = _lines(self._observed()), _lines(self._others())
        imports = [
            "import re",
            "import zlib",
            "from functools import lru_cache",
            "from itertools import pairwise",
        ] * self._has_words
        imports += ["from types import SimpleNamespace", "", "import numpy as np"]
        imports += [f"from numpy import {', '.join(own)}"] if (own := [op for op in _OF_NUMPY if op in ops]) else []
        head = _HEAD.format(
            version=VERSION,
            imports="\n".join(imports),
            env=model.spec.id,
            step=1 / float(model.spec.fps),
            mean=_short(model.normaliser.mean.item(), self._scale),
            scale=_short(self._scale, _LARGE_REWARD / self._scale),
            gain=_short(model.normaliser.ending_gain, _LARGE_REWARD),
            after=_short(gamma * absorbing_value(model.absorbing_reward, gamma), 1),
            gamma=gamma,
            far=OUT_OF_REACH,
            terms=_lines(line for term in model.fit.terms for line in self._term(term)),
            observed=observed,
            others=others,
            summed=_SUMMED_WITH_MEMORY if self._slots else _SUMMED,
        )
        blocks = [head, *(source for op, source in _FUNCTIONS.items() if op in ops)]
        if kinds := dict.fromkeys(memory.op for memory in self._slots):
            blocks.append("\n\n    ".join([_MEMORY, *(_MEMORIES[op] for op in kinds)]))
        if self._has_words:
            blocks += [f"FLAGS = {words.FLAGS}", inspect.getsource(words.flags_of).strip()]
        return "\n\n\n".join(blocks) + "\n"

    def _term(self, term: Term) -> Iterator[str]:
        if term.source != "hidden":
            phrase = Phrases(self._signals.names).of_term(term.formula, term.weight)
            yield f"# {repr(f'{term.name}: {phrase}' if term.name else phrase)[1:-1]}"
        bounds = [term.least, term.most] if min(-term.least, term.most) < 1e100 else []
        arguments = [self._code(term.formula), *(repr(_short(one, term.weight * self._scale)) for one in bounds)]
        yield f"{_short(term.weight, max(-term.least, term.most) * self._scale)!r} * cut({', '.join(arguments)}),"

    def _code(self, formula: Formula, when: str = "now") -> str:
        """As `Formula.text` writes it, but for the parts that Python would read in another way."""
        code: dict[Formula, str] = {}
        for part in formula.parts():
            if part in self._names:
                code[part] = f"{when}.{self._names[part]}"
            elif part in code or part.op == "number":
                continue
            elif part in self._slots:
                arguments = ", ".join(argument.text(code) for argument in part.arguments)
                code[part] = f"memory.{part.op}({self._slots[part]}, {arguments})"
            elif part.op in MEMORY_SIZES:
                code[part] = f"cut({self._code(part.arguments[0], 'before')})"
            elif part.op in COMPARISONS:
                code[part] = f"number({part.text(code)})"
            elif all(argument.op == "number" for argument in part.arguments):
                # Python's own numbers raise errors where NumPy's give infinity or NaN.
                code[part] = f"({part.text({one: f'number({one})' for one in part.arguments})})"
        return formula.text(code)

    def _observed(self) -> Iterator[str]:
        signals, layout = iter(self._signals.observed), self._model.spec.observations
        for part in layout.numbers:
            precision = ", np.float32" if part.is_wide and not layout.encoding.wide else ""  # as rlhp held it
            for place in range(int(np.prod(part.space.shape or ()))):
                if name := self._names.get(next(signals)):
                    values = _indexed("observation", part.path)
                    if isinstance(part.space, words.Words):
                        values, self._has_words = f"flags_of({values})", True
                    yield f"{name}=entry({values}, {place}{precision}),"

    def _others(self) -> Iterator[str]:
        signals = iter(self._signals.acted)
        for part in self._model.spec.actions.parts_as_declared:
            for place in range(part.count):
                if name := self._names.get(next(signals)):
                    value = f"entry({_indexed('action', part.path)}, {place})"
                    if len(part.low):
                        low, high = np.clip([float(part.low[place]), float(part.high[place])], -1e300, 1e300).tolist()
                        value += f".clip({low!r}, {high!r})"
                    yield f"{name}={value},"
        for signal, name in self._names.items():
            if signal.op == "info" and signal.value.startswith(IN_SCENE):
                entry = f"info[{SCENE!r}][{signal.value.removeprefix(IN_SCENE)!r}]"
                yield f"{name}=number({entry}),  # as rlhp.SceneSignals gives it"
            elif signal.op == "info":
                yield f"{name}=from_info(info, {', '.join(map(repr, signal.value.split('.')))}),"
            elif signal is ENDED:
                yield f"{name}=number(terminated),"


def _indexed(name: str, path: Path) -> str:
    return name + "".join(f"[{str(key) if isinstance(key, str) else int(key)!r}]" for key in path)


def _lines(lines: Iterable[str]) -> str:
    """For between brackets."""
    text = "".join(f"\n        {line}" for line in lines)
    return text and text + "\n    "


def _short(value: float, effect: float) -> float:
    """With no more digits than matter. effect: the most that a change of 1 in it changes the reward by."""
    shorter = (float(f"{value:.{digits}e}") for digits in range(17))
    return next(one for one in shorter if abs((one - value) * effect) <= _NEGLIGIBLE)
