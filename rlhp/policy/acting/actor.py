"""Acting in the environments, a rollout at a time."""

from collections import deque
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np

from rlhp.config.policy import ActingSettings
from rlhp.core.seeding import draw_seed
from rlhp.core.segments import Capture, Footage, Recording
from rlhp.core.signals import info_table
from rlhp.core.spec import EnvSpec
from rlhp.core.transitions import Transitions
from rlhp.core.working_state import take_up, working_state
from rlhp.envs.batch import EnvBatch, Past, Resumable
from rlhp.envs.masks import stacked
from rlhp.envs.recorder import Recorder
from rlhp.policy.learners.interface import Behaviour
from rlhp.policy.memory.recall import slots_of
from rlhp.policy.memory.running import RunningRecall
from rlhp.runtime.messages import Message

_STEPS_BETWEEN_PAUSES = 25


@dataclass(frozen=True)
class Rollout:
    """A learner gets the transitions alone. The rest is for the logs and the teachers.

    true_rewards: [time, env]. envs: [env], which one each column is of. elapsed: [env], its episode's earlier steps.
    successes: of the episodes that ended and told it. metrics: the totals of each episode that ended.
    recordings: the segments that were finished. episode: the first environment's, if one ended.
    left_out_repeats: the simulator's steps that --action_repeat did not make. figures: to log.
    """

    transitions: Transitions
    true_rewards: np.ndarray
    envs: np.ndarray
    elapsed: np.ndarray
    successes: tuple[bool, ...] = ()
    recordings: tuple[Recording, ...] = ()
    episode: Footage | None = None
    left_out_repeats: int = 0
    metrics: tuple[dict[str, float], ...] = ()
    figures: dict[str, float] = field(default_factory=dict)

    def split(self, columns: int) -> tuple["Rollout", "Rollout"]:
        """What belongs to no one column goes with the first part."""
        first, rest = (
            Rollout(self.transitions.columns(some), self.true_rewards[:, some], self.envs[some], self.elapsed[some])
            for some in (slice(columns), slice(columns, None))
        )
        first = replace(first, successes=self.successes, recordings=self.recordings, episode=self.episode)
        return replace(first, metrics=self.metrics, left_out_repeats=self.left_out_repeats if columns else 0), rest

    @classmethod
    def joined(cls, parts: Sequence["Rollout"], transitions: Transitions, figures: dict[str, float]) -> "Rollout":
        return cls(
            transitions,
            np.concatenate([part.true_rewards for part in parts], 1),
            np.concatenate([part.envs for part in parts]),
            np.concatenate([part.elapsed for part in parts]),
            tuple(success for part in parts for success in part.successes),
            tuple(recording for part in parts for recording in part.recordings),
            next((part.episode for part in reversed(parts) if part.episode), None),
            sum(part.left_out_repeats for part in parts),
            tuple(totals for part in parts for totals in part.metrics),
            figures,
        )


class Acting(Protocol):
    """An `Actor`, or a pool of them. capture: None while it is closed. news: for the run's other parts."""

    capture: Capture | None
    news: deque[Message]

    def start(self, capture: Capture) -> None: ...

    def reset(self) -> None: ...

    def collect(self, policy: Behaviour, enough_segments: int | None = None) -> Generator[None, None, Rollout]: ...

    def close(self) -> None: ...


class Actor:
    WORKING_STATE = ("_recall", "_running")

    def __init__(
        self,
        spec: EnvSpec,
        make_envs: Callable[[Capture], EnvBatch],
        settings: ActingSettings,
        segment_length: int,
        rng: np.random.Generator,
        shares_task_reward: bool = False,
        pauses_often: bool = False,
        alike: int = 1,
    ) -> None:
        """pauses_often: after each step, for slow ones. alike: so many environments in a row share starts and luck."""
        self._spec, self._alike = spec, alike
        self._steps_between_pauses = 1 if pauses_often else _STEPS_BETWEEN_PAUSES
        self._make_envs = make_envs
        self._settings = settings
        self._segment_length = segment_length
        self._rng = rng
        self._shares_task_reward = shares_task_reward
        self._recall = RunningRecall(spec)
        self.capture: Capture | None = None
        self.news: deque[Message] = deque()

    def start(self, capture: Capture) -> None:
        """Begins new episodes, as `reset` does, in new environments that keep this footage."""
        self.close()
        self._envs, self.capture = self._make_envs(capture), capture
        self.reset()

    def reset(self, alike: int = 1) -> None:
        """Begins new episodes. alike: for now, if that is more than usual."""
        alike = max(alike, self._alike)
        seeds = [draw_seed(self._rng) for _ in range(0, self._settings.n_envs, alike)]
        self._seeds = [seeds[i // alike] for i in range(self._settings.n_envs)]
        self._observations, self._ended = self._envs.reset(self._seeds), np.zeros(len(self._seeds), int)
        self._recorder = Recorder(self._spec, self._envs, self._observations, self._segment_length)
        self._recall.begin(self._observations)

    @property
    def _running(self) -> tuple[list[Past], np.ndarray, dict[str, Any]]:
        """The episodes in mid-course."""
        pasts = list(map(Past, self._seeds, self._ended.tolist(), self._recorder.actions))
        return pasts, self._observations, working_state(self._recorder)

    @_running.setter
    def _running(self, running: tuple[list[Past], np.ndarray, dict[str, Any]]) -> None:
        """New episodes take the place of any that cannot be played again. A lone instance may be a real machine."""
        pasts, observations, recorded = running
        if not isinstance(self._envs, Resumable) or self._spec.traits.instances == "one":
            self._recall.begin(self._observations)
            return
        if not np.array_equal(self._envs.resume(pasts), observations):
            self.reset()
            return
        self._seeds, self._ended = [past.seed for past in pasts], np.array([past.episodes for past in pasts])
        self._observations = observations
        take_up(self._recorder, recorded)

    def collect(self, policy: Behaviour, enough_segments: int | None = None) -> Generator[None, None, Rollout]:
        """Pauses now and then, so that a slow environment cannot keep the process from its messages.

        A policy that has `slots` is given its memory in them, beside each observation. So are the transitions.
        """
        rows, masks, named, recorder, recall = [], [], [], self._recorder, self._recall
        recall.show(slots_of(policy), self._observations)
        successes: list[bool] = []
        metrics: list[dict[str, float]] = []
        elapsed, left_out = recorder.elapsed, 0
        for t in range(self._settings.steps_per_update):
            if t and enough_segments is not None and len(recorder.recordings) >= enough_segments:
                break
            if t and t % self._steps_between_pauses == 0:
                yield
            masks.append(self._envs.masks)
            decision = policy.act(seen := recall.inputs(self._observations), self._rng, masks[-1])
            step = self._envs.step(decision.actions)
            recorder.add(decision.actions, step)
            outcome = recall.follow(self._observations, decision.actions, step)
            rows.append((seen, *decision, outcome, step.terminated, step.truncated, step.true_rewards))
            named.append(step.named)
            successes += step.successes.values()
            metrics += [totals for i, totals in enumerate(step.metrics) if step.ended[i]]
            left_out += step.left_out_repeats
            self._observations = step.observations
        observations, actions, samples, log_probs, outcomes, terminated, truncated, true_rewards = map(
            np.stack, zip(*rows, strict=True)
        )
        transitions = Transitions(
            *(observations, actions, samples, log_probs.astype(np.float32), outcomes, terminated, truncated),
            following=recall.inputs(self._observations),
            masks=stacked(masks, (len(self._observations), self._spec.n_actions)),
            task_rewards=true_rewards if self._shares_task_reward else None,
            places=self._places(terminated | truncated, elapsed) if recall.slots.size else None,
            info=info_table(named),
        )
        self._ended += transitions.ended.sum(0)
        recorded = tuple(recorder.recordings), recorder.latest_episode, left_out, tuple(metrics)
        rollout = Rollout(transitions, true_rewards, np.arange(len(elapsed)), elapsed, tuple(successes), *recorded)
        recorder.recordings, recorder.latest_episode = [], None
        return rollout

    def _places(self, ended: np.ndarray, elapsed: np.ndarray) -> np.ndarray:
        """As in `Transitions`. Episodes are numbered on from their environment's seed and its place among the alike."""
        earlier, time = ended.cumsum(0) - ended, np.arange(len(ended))[:, None]
        began = np.maximum.accumulate(np.vstack([-elapsed, np.where(ended, time + 1, -elapsed)[:-1]]))
        firsts = (np.array(self._seeds, np.int64) << 32) + (np.arange(len(elapsed)) % self._alike << 28)
        return np.stack([firsts + self._ended + earlier, time - began], -1)

    def close(self) -> None:
        """Frees the environments too: a closed simulator keeps its memory, which the next ones need."""
        if self.capture is not None:
            self.capture = None
            self._envs.close()
            del self._envs
            vars(self).pop("_recorder", None)  # there is none if the first reset failed
