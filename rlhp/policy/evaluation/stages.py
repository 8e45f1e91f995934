"""Keeping a few episodes from each stage of training, by which progress is judged."""

import contextlib
import math
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from rlhp.config.policy import ActingSettings
from rlhp.core.errors import StorageError
from rlhp.core.improvement import LATE_FROM
from rlhp.core.segments import Capture, Segment
from rlhp.core.signals import by_key
from rlhp.core.spec import EnvSpec
from rlhp.envs.acting import advance, begin
from rlhp.envs.batch import EnvBatch
from rlhp.envs.make import make_batch, most_instances
from rlhp.envs.recorder import STAGE_SECONDS
from rlhp.envs.track import Taken
from rlhp.policy.evaluation.scoring import film, longest_episode, player
from rlhp.policy.learners.interface import Policy
from rlhp.runtime.logger import Logger
from rlhp.runtime.messages import Episode, Message, Notice, StageKept, StageShown
from rlhp.storage.kept_policies import KeptPolicies, Weights
from rlhp.storage.stages import KeptEpisode, StageFolder

_ENOUGH_STAGES, _MOST_STAGES = 6, 12  # after the first
_SPACING = 2  # they are denser at the start, where most changes
_SHARE_OF_STEPS = 0.1
_MOST_STEPS, _MOST_BYTES = 1000, 8_000_000  # that are kept of an episode, and of a stage


@dataclass(frozen=True)
class StagePlan:
    """horizon: the steps that are kept of an episode. played: the most that it is played for."""

    stages: int
    episodes: int
    horizon: int
    played: int

    @classmethod
    def of(
        cls, spec: EnvSpec, total_steps: int, episodes: int, folder: StageFolder, whole: bool = False, workers: int = 0
    ) -> "StagePlan":
        """whole: episodes are played to their end. workers: beside many, so few episodes are slow."""
        budget = _SHARE_OF_STEPS * total_steps * min(1, 4 / max(1, workers))
        step_bytes = spec.segment_bytes(2) - spec.segment_bytes(1)
        limits = spec.episode_steps or math.inf, _MOST_STEPS, _MOST_BYTES / (2 * step_bytes), budget
        horizon = folder.horizon() or max(1, int(min(limits)))
        played = longest_episode(spec) if whole else horizon
        affordable = budget / (_ENOUGH_STAGES * played), _MOST_BYTES / (horizon * step_bytes)
        episodes = min(episodes, max(1, round(min(affordable))))
        return cls(int(np.clip(budget / (max(1, episodes) * played), 1, _MOST_STAGES)), episodes, horizon, played)

    def is_due(self, last: int | None, steps: int, total_steps: int) -> bool:
        shares = [(k / self.stages) ** _SPACING for k in range(self.stages + 1)]
        if self.stages > 1 and shares[-2] < LATE_FROM:  # the audit measures the last third's progress from it
            shares[-2] = 2 / 3
        return self.episodes > 0 and (last is None or any(last < total_steps * share <= steps for share in shares))


def _kept(folder: StageFolder, steps: int, episodes: Sequence[KeptEpisode], horizon: int) -> Message:
    try:
        folder.write(steps, episodes, horizon)
    except StorageError:
        return Notice(f"Cannot write in {folder.path}, so the curve of progress has a gap.")
    return StageKept(steps)


class StagePlayer:
    """Plays from the same starts at every stage. No learner gets these steps.

    Actions are sampled, as in the clips that are labelled. An untrained policy's likeliest ones can be good by chance.

    logger: given where training's own episodes are cut short, so that only these have a return.
    policies: keeps each stage's, where someone may accept one. shows: a synthetic teacher watches the episodes.
    """

    def __init__(
        self,
        spec: EnvSpec,
        acting: ActingSettings,
        plan: StagePlan,
        folder: StageFolder,
        seed: int,
        workers: int,
        logger: Logger | None,
        policies: KeptPolicies | None = None,
        shows: bool = False,
    ) -> None:
        self._policies, self._shows = policies, shows
        self._spec, self._noops, self._plan, self._folder = spec, acting.max_n_noops, plan, folder
        self._seed, self._workers, self._logger = seed, workers, logger
        self._envs: EnvBatch | None = None
        self._last: int | None = None
        self.plays_alone = spec.traits.instances == "one"

    def go_on_from(self, steps: int) -> None:
        self._folder.drop_after(steps)
        self._last = max(self._folder.steps(), default=None)

    def is_due(self, steps: int, total_steps: int) -> bool:
        return self._plan.is_due(self._last, steps, total_steps)

    def policy_of(self, stage: int | None) -> tuple[int, Weights] | None:
        return next((kept for kept in self._policies.read() if kept[0] == stage), None) if self._policies else None

    def play(self, policy: Policy, steps: int, capture: Capture) -> Generator[None, None, list[Message]]:
        """Footage other than a replay is sent to be made into a clip, since it is too large to keep."""
        spec, self._last = self._spec, steps
        episodes, rewards = yield from self._episodes(policy)
        returns = [episode.true_return or 0.0 for episode in episodes]
        if self._logger and any(returns):
            self._logger.log_list("true_return", returns, steps)
        messages: list[Message] = []
        if self._policies:
            with contextlib.suppress(StorageError):  # a verdict is then taken to be about the last policy
                self._policies.write(steps, policy.arrays())
        if self._shows:
            whole = [episode.true_return for episode in episodes if episode.true_return is not None]
            shown = tuple(episode.shown(own) for episode, own in zip(episodes, rewards, strict=True))
            messages.append(StageShown(steps, shown, fmean(whole) if len(whole) == len(shown) else None))
        if self.plays_alone:
            self.close()
        if capture is not Capture.REPLAY:
            filmed = yield from film(
                spec, player(policy, spec, self._seed, False), self._seed, self._noops, capture, STAGE_SECONDS
            )
            messages += [Episode(steps, filmed.footage, is_stage=True)] if filmed.footage else []
        return [*messages, _kept(self._folder, steps, episodes, self._plan.horizon)]

    def _episodes(self, policy: Policy) -> Generator[None, None, tuple[list[KeptEpisode], list[list[float]]]]:
        """And their true rewards."""
        spec, plan, n = self._spec, self._plan, most_instances(self._spec, self._plan.episodes)
        envs = self._envs = self._envs or make_batch(spec, n, self._noops, workers=min(n, self._workers))
        act = player(policy, spec, self._seed, False)
        observations = begin(act, envs, range(self._seed, self._seed + n))
        seeds = [envs.episode_seeds[i] if envs.episode_seeds else None for i in range(n)]
        seen = [list(first.copy()) if spec.stack else [first.copy()] for first in observations]
        taken: list[list[np.ndarray]] = [[] for _ in range(n)]
        named: list[list[dict[str, float]]] = [[] for _ in range(n)]
        paid: list[list[float]] = [[] for _ in range(n)]
        returns, running, absorbed = np.zeros(n), np.ones(n, bool), np.zeros(n, bool)
        for t in range(plan.played):
            actions, step = advance(act, envs, observations)
            if t < plan.horizon:
                for i in np.flatnonzero(running).tolist():
                    seen[i].append((step.outcomes[i, -1] if spec.stack else step.outcomes[i]).copy())
                    taken[i].append(actions[i])
                    paid[i].append(step.true_rewards[i])
                    named[i] += step.named[i : i + 1]
                absorbed |= running & step.terminated & (not spec.hides_ends)
            returns += step.true_rewards * running
            running, observations = running & ~step.ended, step.observations
            if not running.any():
                break
            yield
        is_whole = ~running | (plan.played == longest_episode(spec))
        lengths = [plan.horizon if absorbed[i] else len(taken[i]) for i in range(n)]
        return [
            KeptEpisode(
                Segment(np.stack(seen[i]), np.stack(taken[i]), lengths[i], info=by_key(named[i], spec.info_keys)),
                seeds[i],
                float(returns[i]) if is_whole[i] else None,
            )
            for i in range(n)
        ], paid

    def close(self) -> None:
        envs, self._envs = self._envs, None
        if envs:
            envs.close()


class PassingEpisodes:
    """Takes a stage from the episodes of a user's own learner, which rlhp cannot ask for more."""

    def __init__(self, plan: StagePlan, folder: StageFolder, n_envs: int) -> None:
        self._plan, self._folder = plan, folder
        self._last = max(folder.steps(), default=None)
        self._lead = plan.horizon * (max(n_envs, plan.episodes) + n_envs)  # so that the last stage is finished
        self._running: dict[int, tuple[int | None, list[Taken]]] = {}
        self._finished: list[KeptEpisode] = []

    def begin(self, env: int, seed: int | None, steps: int, total_steps: int) -> None:
        """Before an episode's first step."""
        self._running.pop(env, None)
        begun = len(self._running) + len(self._finished)
        if begun < self._plan.episodes and self._plan.is_due(self._last, steps, total_steps - self._lead):
            self._running[env] = seed, []

    def add(self, env: int, step: Taken, terminated: bool, ended: bool, steps: int) -> list[Message]:
        if env not in self._running:
            return []
        seed, taken = self._running[env]
        taken.append(step)
        if not ended and len(taken) < self._plan.horizon:
            return []
        del self._running[env]
        observations = np.array([taken[0].before, *(one.outcome for one in taken)])
        length = self._plan.horizon if terminated else len(taken)
        true_return = sum(one.true_reward for one in taken) if ended else None
        info = by_key((one.named or {} for one in taken), step.named or ())
        opening = Segment(observations, np.array([one.action for one in taken]), length, info=info)
        self._finished.append(KeptEpisode(opening, seed, true_return))
        if len(self._finished) < self._plan.episodes:
            return []
        finished, self._finished, self._last = self._finished, [], steps
        return [_kept(self._folder, steps, finished, self._plan.horizon)]
