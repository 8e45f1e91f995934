"""Normalised scores, and their statistics over seeds."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any

import numpy as np
from scipy import stats

from rlhp.analysis.benchmark.folder import Result
from rlhp.analysis.benchmark.plan import Run, text_of

_RESAMPLES = 2000
_NO_CONTROL = {"status": "finished", "true_return": math.nan}


def iqm(values: Any, axis: int = -1) -> Any:
    """The interquartile mean: a quarter of the values, rounded down, is dropped at each end."""
    return stats.trim_mean(values, 0.25, axis=axis)


def _normalised(returns: Any, true: np.ndarray, random: np.ndarray, axis: int = -1) -> Any:
    floor = iqm(random, axis)
    with np.errstate(divide="ignore", invalid="ignore"):
        return (returns - floor) / (iqm(true, axis) - floor)


def _score(returns: np.ndarray, true: np.ndarray, random: np.ndarray, axis: int = -1) -> Any:
    return _normalised(iqm(returns, axis), true, random, axis)


@dataclass(frozen=True)
class Trial:
    """One seed's finished run, with its finished controls."""

    run: Run
    result: Result
    true: Result
    random: Result


@dataclass(frozen=True)
class Group:
    """Runs that differ only in their seed. `planned` counts those without a trial too."""

    env: str
    shown: dict[str, Any]
    planned: int
    trials: list[Trial]
    published: str = ""

    def label(self, without: Sequence[str] = ()) -> str:
        words = {"teacher": "{}", "n_prefs": "{} labels"}
        shown = {name: text_of(value) for name, value in self.shown.items() if name not in without}
        return ", ".join(words.get(name, f"{name}={{}}").format(text) for name, text in shown.items())

    @cached_property
    def returns(self) -> np.ndarray:
        """[3, trial]: of the runs, the true-reward controls and the random ones."""
        return np.array([[r["true_return"] for r in (t.result, t.true, t.random)] for t in self.trials]).T

    @property
    def scores(self) -> np.ndarray:
        """[trial]: 0 is the random policy's IQM return, and 1 that of training on the true reward."""
        return np.asarray(_normalised(*self.returns))

    @property
    def score(self) -> float:
        return float(_score(*self.returns))

    @property
    def has_a_scale(self) -> bool:
        """Whether training on the true reward beat the random policy, by more than that one's seeds differ."""
        _, true, random = self.returns
        return bool(iqm(true) - iqm(random) > np.ptp(random))

    @cached_property
    def interval(self) -> tuple[float, float]:
        """95%, by a percentile bootstrap over seeds, which draws the controls anew too.

        NaN for one seed, or where the scores have no scale.
        """
        if len(self.trials) < 2 or not self.has_a_scale:
            return math.nan, math.nan
        options = {"paired": True, "n_resamples": _RESAMPLES, "method": "percentile", "rng": np.random.default_rng(0)}
        low, high = stats.bootstrap(tuple(self.returns), _score, **options).confidence_interval
        return float(low), float(high)

    def each(self, name: str) -> list[float]:
        """One of `measures`, for the trials that have it."""
        return [value for trial in self.trials if (value := measures(trial.result).get(name)) is not None]

    def mean(self, name: str) -> float:
        return fmean(values) if (values := self.each(name)) else math.nan


def measures(result: Result) -> dict[str, Any]:
    rates = result.get("answer_rates") or {}
    return {
        **{name: result.get(name) for name in ("true_return", "labels", "steps", "seconds")},
        "success_rate": (result.get("evaluation") or {}).get("success_rate"),
        "reward_accuracy": fmean(result["accuracy"]) if result.get("accuracy") else None,
        **{f"teacher_{name}_rate": rates.get(name) for name in ("error", "equal", "skip")},
        **{f"metric {name}": mean for name, mean in (result.get("evaluation") or {}).get("metrics", {}).items()},
    }


def groups(runs: Sequence[Run], results: Mapping[str, Result]) -> list[Group]:
    """By environment, and within one in the file's order."""
    alike: dict[str, list[Run]] = {}
    for run in runs:
        if run.kind == "preferences":
            alike.setdefault(json.dumps(run.settings | {"seed": 0}, sort_keys=True), []).append(run)

    def control(run: Run, kind: str) -> Result:
        return results[run.controls[kind]] if run.controls else _NO_CONTROL

    found = []
    for members in alike.values():
        trials = [Trial(run, results[run.name], control(run, "true_reward"), control(run, "random")) for run in members]
        whole = [t for t in trials if all(r["status"] == "finished" for r in (t.result, t.true, t.random))]
        found.append(Group(members[0].env, members[0].shown, len(members), whole, members[0].published))
    envs = list(dict.fromkeys(group.env for group in found))
    return sorted(found, key=lambda group: envs.index(group.env))
