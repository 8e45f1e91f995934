"""The policy component: the loop of acting and learning, as far as the pacer allows."""

import contextlib
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import Any

from rlhp.core.checkpoint import Checkpoint
from rlhp.core.episodes import RecordedSegments
from rlhp.core.errors import StorageError
from rlhp.core.segments import Capture, Recording
from rlhp.core.transitions import Transitions
from rlhp.policy.acting.actor import Acting, Actor
from rlhp.policy.acting.scouts import GROUP, Scouts
from rlhp.policy.evaluation.best_policy import BestInTraining, BestPolicy
from rlhp.policy.evaluation.final import FinalEvaluation
from rlhp.policy.evaluation.gain import GainWatch
from rlhp.policy.evaluation.stages import StagePlayer
from rlhp.policy.learners.interface import Behaviour
from rlhp.policy.memory.recall import slots_of
from rlhp.policy.memory.relabelling import without_memory
from rlhp.policy.pacing import Pacer
from rlhp.policy.reporting import Reporter
from rlhp.policy.starts.cloning import Cloning
from rlhp.policy.training import PolicyTraining
from rlhp.runtime.machine import release_memory
from rlhp.runtime.messages import Episode, Event, Experience, Message, NewEnd, Notice, Restart, Role, Status, Weights
from rlhp.storage.experience import ExperienceFolder
from rlhp.storage.saver import Saver

_DEALT_AT_ONCE = 64


@dataclass(frozen=True)
class Start:
    """What there is before any training.

    behaviour: acts in the policy's place for the first segments. recorded: are those segments instead.
    cloning: gives the first weights, for a run of `total_steps`. experience: for an off-policy learner.
    actor: plays for the cloning, in this process, where the run's own actors are in others.
    first_step: the one at which `behaviour` acts. New instructions need varied clips again.
    """

    behaviour: Behaviour | None = None
    recorded: RecordedSegments | None = None
    cloning: Cloning | None = None
    total_steps: int = 0
    experience: Transitions | None = None
    actor: Actor | None = None
    first_step: int = 0


class PolicyComponent:
    """It only puts its parts to work in turn, and carries their messages."""

    WORKING_STATE = ("_actor", "_scouts", "training", "_pacer", "_reporter", "_must_restart", "_peak")

    def __init__(
        self,
        actor: Acting,
        training: PolicyTraining,
        pacer: Pacer,
        reporter: Reporter,
        saver: Saver,
        experience: ExperienceFolder,
        final_evaluation: FinalEvaluation,
        stages: StagePlayer,
        sends_episodes: bool,
        start: Start = Start(),
        hand_over: BestPolicy | None = None,
        scouts: Scouts | None = None,
        gain: GainWatch | None = None,
    ) -> None:
        """hand_over: None where the last policy is handed over in any case. gain: None where the length is fixed."""
        self._gain = gain
        self._start, self._has_stood_in, self._first_capture = start, False, pacer.orders.capture
        self._must_restart = self._is_training = self.is_settled = False
        self._hand_over, self._peak = hand_over, BestInTraining([], 0, {})
        self._actor, self._scouts = actor, scouts
        self.training = training
        self._pacer = pacer
        self._reporter = reporter
        self._saver = saver
        self._experience = experience
        self._final_evaluation = final_evaluation
        self._stages = stages
        self._sends_episodes = sends_episodes
        self._outbox: list[Message] = []
        if checkpoint := saver.newest():
            self.restore(checkpoint)
        training.observe_earlier(self._earlier_experience())
        self._cloning = None if checkpoint else start.cloning
        stages.go_on_from(training.steps)
        actor.start(pacer.orders.capture)
        self._outbox.append(Experience(training.steps))
        self._activity, self._busy, self._done = "starting", True, False
        self._work = self._run()

    def step(self, inbox: Sequence[Message]) -> list[Message]:
        for message in inbox:
            self._pacer.receive(message)
            if isinstance(message, Weights):
                self.training.reward.receive(message)
                self.training.confidence = message.confidence
            self._must_restart = self._must_restart or isinstance(message, Restart)
        next(self._work, None)
        if self._saver.overdue:
            self._checkpoint()
        while self._actor.news:
            self._outbox.append(self._actor.news.popleft())
        outbox, self._outbox = self._outbox, []
        return outbox + self._reporter.logger.drain(inbox)

    def _run(self) -> Generator[Any, None, None]:
        """The whole job, pausing often so that `step` returns soon."""
        pacer, training = self._pacer, self.training
        if self._cloning:
            yield from self._clone(self._cloning)
        self._outbox += self._reporter.phase("training")
        self._is_training = True
        while not pacer.is_finished(training.steps):
            self.is_settled = False
            if self._must_restart:  # between rollouts, so that none is learned from by another policy than its own
                self._restart()
            if training.steps < pacer.total_steps:  # or it would be handed over with inputs that it never learned
                training.follow_reward(self._earlier_experience)
            learning = pacer.may_learn(training.steps)
            self._busy = learning or pacer.owes_segments
            if self._busy:
                self._activity = "training" if learning else "collecting segments"
                if learning:
                    if self._hand_over and self._hand_over.is_due(training.steps, pacer.total_steps):
                        self._keep_policy()
                    yield from self._keep_stage()
                if learning or not self._deal_recorded():
                    yield from self._roll_out(learning)
            else:
                self._activity = pacer.reason_to_wait
                if pacer.orders.awaits_verdict:
                    yield from self._keep_stage()
            self.is_settled = training.steps > 0 and not self._has_stood_in
            yield
        self._activity, self._busy, self._is_training = "evaluating", True, False
        self._outbox += self._reporter.phase("evaluating")
        self._checkpoint()
        self._close_actors()  # an environment may allow only one instance
        if self._hand_over:
            yield from self._choose_policy(self._hand_over)
        yield from self._keep_stage()
        self._stages.close()
        release_memory()  # the run's peak is next, with the renderer beside the scoring
        results = yield from self._final_evaluation.run(training.policy, pacer.orders.capture)
        self._outbox += [*results, *self._reporter.phase("finished")]
        self._activity, self._busy, self._done = "finished", False, True

    @property
    def will_settle(self) -> bool:
        return self._is_training and self._pacer.total_steps > 0

    def _keep_policy(self) -> None:
        if self._hand_over:
            self._outbox += self._hand_over.keep(self.training.policy, self.training.steps)

    def _choose_policy(self, hand_over: BestPolicy) -> Generator[None, None, None]:
        """The chosen one goes into the last checkpoint, which is where everything else finds a run's policy."""
        training = self.training
        training.await_update()
        if training.memory:
            training.memory.settle_reward()
        policy, reward = training.policy, training.reward.source
        if verdict := self._pacer.orders.accepted:
            chosen, weights = self._stages.policy_of(verdict.stage) or (training.steps, {})
            text = f"The policy of step {chosen:,} was accepted, so that one is kept."
        else:
            chosen, weights = yield from hand_over.choose(policy, training.steps, reward, self._peak)
            text = f"The final reward clearly prefers the policy of step {chosen:,} to the last, so that one is kept."
        if chosen != training.steps:
            self._keep_policy()
            policy.load(weights)
            self._saver.outdate()
            self._checkpoint()
            self._stages.go_on_from(training.steps - 1)  # the last stage is the chosen one's
            self._outbox += [Notice(text), Event("earlier_policy", {"steps": chosen})]

    def _keep_stage(self) -> Generator[None, None, None]:
        stages, capture = self._stages, self._pacer.orders.capture
        if not stages.is_due(self.training.steps, self._pacer.total_steps):
            return
        if makes_room := stages.plays_alone and self._actor.capture is not None:
            self._actor.close()
        filmed = capture if self._sends_episodes else Capture.REPLAY
        messages = yield from stages.play(self.training.policy, self.training.steps, filmed)
        self._outbox += messages
        if makes_room:
            self._actor.start(capture)

    def _clone(self, cloning: Cloning) -> Generator[None, None, None]:
        self._activity = "clones the start"
        with contextlib.ExitStack() as stack:
            if own := self._start.actor:
                stack.enter_context(contextlib.closing(own)).start(Capture.REPLAY)
            yield from cloning.run(self.training.policy, own or self._actor, self._start.total_steps)
        self._outbox += [*self._saver.save_first(self.state), Event("cloned", {"steps": cloning.steps})]

    def _deal_recorded(self) -> bool:
        """Until training begins, segments are the data set's. Another capture means that its clips have failed."""
        pacer, recorded = self._pacer, self._start.recorded
        if recorded is None or self.training.steps or pacer.orders.capture is not self._first_capture:
            return False
        recordings = recorded.deal(min(pacer.orders.segments - pacer.segments_sent, _DEALT_AT_ONCE))
        self._outbox.append(Experience(0, recordings, pacer.orders.capture))
        pacer.segments_sent += len(recordings)
        return True

    def _restart(self) -> None:
        self._must_restart = False
        self._keep_policy()
        self.training.restart()
        self._saver.outdate()
        self._actor.reset()
        text = "The labels rate the policy below random play, so it starts afresh. No label is lost."
        self._outbox += [Notice(text), Event("policy_restart", {"steps": self.training.steps})]

    def _roll_out(self, learning: bool) -> Generator[None, None, None]:
        pacer, training, capture = self._pacer, self.training, self._pacer.orders.capture
        stand_in = None if learning or training.steps != self._start.first_step else self._start.behaviour
        if self._actor.capture is not capture:
            self._actor.start(capture)
        elif self._has_stood_in and not stand_in:
            self._actor.reset()
        if stand_in and not self._has_stood_in and isinstance(self._actor, Actor):
            self._actor.reset(alike=GROUP // 2)
        self._has_stood_in, began = stand_in is not None, training.steps
        is_awaited = self._sends_episodes and not learning  # a person waits for these segments
        enough = pacer.orders.segments - pacer.segments_sent if is_awaited else None
        rollout = yield from self._actor.collect(stand_in or training.policy, enough)
        paid = [] if stand_in else self._reporter.episodes.add(rollout, training.reward.source)
        if learning:
            training.awaits_labels = not pacer.clearance.final
            figures = training.learn(rollout.transitions, rollout.left_out_repeats, pacer.total_steps) | rollout.figures
            self._experience.add(without_memory(rollout.transitions, slots_of(training.policy).size))
            self._watch_gain(paid, rollout.transitions, began)
            is_last = training.steps >= pacer.total_steps
            self._outbox += self._reporter.update(figures, training.updates, training.steps, is_last)
            if training.checkpoint_due:
                self._checkpoint()
                if self._hand_over and self._rank > self._peak.rank:  # not `best`, which the clock has a part in
                    self._peak = BestInTraining(self._rank, training.steps, training.policy.arrays())
        scouted: tuple[Recording, ...] = ()
        if self._scouts and not pacer.clearance.final and any(began < s <= training.steps for s in pacer.orders.rounds):
            learned = training.reward.source.learned
            scouted = yield from self._scouts.play(training.policy, learned, capture, pacer.orders.widens)
        self._outbox.append(Experience(training.steps, rollout.recordings, capture, scouted=scouted))
        pacer.segments_sent += len(rollout.recordings)
        if rollout.episode is not None and self._sends_episodes:
            self._outbox.append(Episode(training.steps, rollout.episode))

    def _watch_gain(self, paid: Sequence[tuple[float, float]], transitions: Transitions, began: int) -> None:
        pacer, steps, total = self._pacer, self.training.steps, self._pacer.total_steps
        if self._gain and not pacer.clearance.final:
            self._gain.forget()
        elif self._gain:
            rewards = self.training.reward.source(transitions)
            if wanted := self._gain.add(paid, rewards, began, steps, total):
                pacer.end_at(wanted)
                self._outbox += [NewEnd(total, wanted), Event("new_end", {"steps": steps, "total_steps": wanted})]

    def status(self) -> Status:
        total, rate = self._pacer.total_steps, self._reporter.steps_per_second
        done = self._done or not total
        counts = self.training.steps, total, rate, self.training.env_steps
        return Status(Role.POLICY, self._activity, self._busy, False, done, *counts)

    @property
    def _rank(self) -> list[float]:
        """Returns under different ensembles cannot be compared, so each new one opens the contest again."""
        score = self._reporter.episodes.score
        return [] if score is None else [self.training.reward.source.version, score]

    def _checkpoint(self) -> None:
        self._outbox += self._save_experience() + self._saver.save(self.training.steps, self.state, self._rank)

    def save(self) -> list[Message]:
        steps = self.training.steps
        notices = self._save_experience()
        return notices + self._saver.save_last(steps, self.state, self._rank, f"The policy of step {steps:,}")

    def _earlier_experience(self) -> list[Transitions]:
        saved = self._experience.read(self.training.steps, lambda text: self._outbox.append(Notice(text)))
        return [*filter(None, [self._start.experience]), *saved, *self._experience.unsaved]

    def _save_experience(self) -> list[Message]:
        try:
            self._experience.save(self.training.steps)
        except StorageError:
            return [Notice(f"Cannot write in {self._experience.path}, so a resumed run would have less experience.")]
        return []

    def state(self) -> Checkpoint:
        checkpoint = self.training.state()
        checkpoint.values["progress"] |= self._reporter.state() | ({"gain": self._gain.state()} if self._gain else {})
        return checkpoint

    def restore(self, checkpoint: Checkpoint) -> None:
        self.training.restore(checkpoint)
        if progress := checkpoint.values.get("progress"):
            self._reporter.restore(progress)
            if self._gain and "gain" in progress:  # its length may have been fixed until now
                self._gain.restore(progress["gain"])
        self._saver.go_on_from(checkpoint, self.training.steps)

    def close(self) -> None:
        self._work.close()
        self._stages.close()
        self._close_actors()

    def _close_actors(self) -> None:
        self._actor.close()
        if self._scouts:
            self._scouts.actor.close()
