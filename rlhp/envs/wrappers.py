"""The wrappers behind --action_repeat, --frame_stack and --observe."""

import copy
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from PIL import Image

from rlhp.core.actions import Actions
from rlhp.core.signals import Signal
from rlhp.core.spaces import Encoding, Observations, Path, at, nested, replaced
from rlhp.core.spec import Recipe
from rlhp.core.words import Words, hashed_words
from rlhp.envs.masks import MASK_KEY, MaskReader, in_observation
from rlhp.envs.pictures import Camera

LEFT_OUT_REPEATS, REPEATED_METRICS = "left_out_repeats", "repeated_metrics"  # keys of `info`
_SEEN_SIDE = 64


def success_of(info: dict[str, Any]) -> bool | None:
    """At this step. None where `success` is missing, or is more than one flag."""
    flag = info.get("success")
    return bool(np.asarray(flag).item()) if np.isscalar(flag) or getattr(flag, "size", 0) == 1 else None


def stacked(env: gym.Env[Any, Any], count: int) -> gym.Env[Any, Any]:
    """Of copies, since an environment may reuse one buffer. Text cannot be stacked: the newest is kept, hashed."""
    layout = Observations(env.observation_space, encoding=Encoding(words=True))
    space = layout.space

    def copied(observation: Any) -> Any:
        def copied_part(path: Path, part: gym.Space[Any]) -> Any:
            value = at(observation, path)
            return hashed_words(value) if isinstance(value, str) else copy.copy(value)

        return nested(space, copied_part)

    stack: gym.Env[Any, Any] = gym.wrappers.FrameStackObservation(
        gym.wrappers.TransformObservation(env, copied, space), count
    )
    if not (words := {part.path for part in layout.numbers if isinstance(part.space, Words)}):
        return stack

    def with_newest_words(observation: Any) -> Any:
        return nested(space, lambda path, _: at(observation, path)[-1 if path in words else ...])

    seen = replaced(stack.observation_space, lambda path, part: Words() if path in words else part)
    return gym.wrappers.TransformObservation(stack, with_newest_words, seen)


class ActionRepeat(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Sums the rewards, and the metrics that are entries of `info`.

    It stops early at an episode's end, and where the action has become illegal.
    """

    def __init__(self, env: gym.Env[Any, Any], times: int, metrics: Mapping[str, Signal]) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, times=times, metrics=metrics)
        super().__init__(env)
        self._times = times
        self._metrics = {name: signal for name, signal in metrics.items() if signal.source == "info"}
        self._actions = Actions(env.action_space)
        self._masks = MaskReader(env, self._actions)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        total, merged = 0.0, dict[str, Any]()
        for left in reversed(range(self._times)):
            observation, reward, terminated, truncated, info = self.env.step(copy.copy(action))
            total += np.asarray(reward).item()
            for name, signal in self._metrics.items():
                merged.setdefault(REPEATED_METRICS, defaultdict(float))[name] += signal.read(observation, action, info)
            if success_of(info):
                merged["success"] = info["success"]
            mask = self._masks.read(observation, info)
            if terminated or truncated or (mask is not None and not self._actions.allow(mask, action)):
                merged[LEFT_OUT_REPEATS] = left
                break
        return observation, total, terminated, truncated, info | merged


def seen_space(state: gym.Space[Any], recipe: Recipe) -> gym.Space[Any]:
    pixels = gym.spaces.Box(0, 255, (_SEEN_SIDE, _SEEN_SIDE, 3 * recipe.frames_seen), np.uint8)
    if recipe.observe == "both":
        return gym.spaces.Dict(state=state, pixels=pixels)
    return pixels if recipe.observe == "render" else state


class Seen(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Observes the latest pictures, small and stacked along the channels, instead of or beside the state."""

    def __init__(self, env: gym.Env[Any, Any], recipe: Recipe) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, recipe=recipe)
        super().__init__(env)
        self.observation_space = seen_space(env.observation_space, recipe)
        self._with_state = recipe.observe == "both"
        self._count = recipe.frames_seen
        self._camera = Camera(env)
        self._actions = Actions(env.action_space)
        self._frames: list[np.ndarray] = []

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        state, info = self.env.reset(seed=seed, options=options)
        self._frames = []
        return self._observation(state), self._with_mask(info, state)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        state, reward, terminated, truncated, info = self.env.step(action)
        return self._observation(state), reward, terminated, truncated, self._with_mask(info, state)

    def _with_mask(self, info: dict[str, Any], state: Any) -> dict[str, Any]:
        mask = in_observation(state, self._actions)
        return info if mask is None else {MASK_KEY: mask} | info

    def _observation(self, state: Any) -> Any:
        frame = np.asarray(Image.fromarray(self._camera.draw()).resize((_SEEN_SIDE, _SEEN_SIDE), Image.Resampling.BOX))
        self._frames = [*self._frames[1:], frame] if self._frames else [frame] * self._count
        pixels = np.concatenate(self._frames, 2)
        return {"pixels": pixels, "state": state} if self._with_state else pixels
