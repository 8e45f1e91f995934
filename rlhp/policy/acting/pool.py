"""The learner's side of its actors: a thread for each, which hands out weights and brings rollouts back."""

import contextlib
import threading
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from rlhp.config.policy import ActingSettings
from rlhp.core.errors import RunError, UsageError
from rlhp.core.seeding import draw_seed
from rlhp.core.segments import Capture
from rlhp.policy.acting.actor import Actor, Rollout
from rlhp.policy.acting.backlog import Backlog
from rlhp.policy.acting.remote import Order, RemoteActor
from rlhp.policy.learners.interface import Behaviour
from rlhp.policy.memory.recall import slots_of
from rlhp.runtime.helper import DeadlineError
from rlhp.runtime.hosts import CLOSE_SECONDS, Hosts, Link, LostError, MakeHosts
from rlhp.runtime.messages import Event, Message, Notice

_PAUSE_SECONDS = 0.05
_START_SECONDS = 120  # at least so long is allowed for an actor's first answer
_MOST_LOSSES_IN_A_ROW = 5


def _end(thread: threading.Thread, link: Link | None) -> None:
    thread.join(CLOSE_SECONDS)
    if thread.is_alive() and link:
        link.close()
        thread.join(CLOSE_SECONDS)


class ActorPool:
    """Stands in for one `Actor`. The environments are shared out, and a batch has as many columns as ever.

    While the learner waits, every actor steps. Otherwise they work one batch ahead of it and no further, so they also
    stop when it stops for labels.
    """

    def __init__(
        self,
        make_actor: Callable[[int, np.random.Generator], Actor],
        make_hosts: MakeHosts,
        settings: ActingSettings,
        stack: int,
        rng: np.random.Generator,
        hang_timeout: float,
    ) -> None:
        """make_actor: from its number of environments. stack: as the spec's."""
        self._make_actor, self._make_hosts, self._settings = make_actor, make_hosts, settings
        self._stack, self._rng, self._hang_timeout = stack, rng, hang_timeout
        self.capture: Capture | None = None
        self.news: deque[Message] = deque()
        self._changed = threading.Condition()  # guards all that follows
        self._backlog = Backlog(settings.max_staleness)
        self._behaviour: Behaviour | None = None
        self._epoch = self._version = self._columns_under_way = 0
        self._is_awaited = False
        self._failure: Exception | None = None
        self._links: dict[threading.Thread, Link | None] = {}

    def start(self, capture: Capture) -> None:
        self.close()
        self._hosts, n_envs = self._make_hosts(), self._settings.n_envs
        self.capture, self._failure = capture, None
        count = min(self._settings.n_actors or max(self._hosts.cpus, 1), n_envs)
        for share in np.array_split(np.arange(n_envs), count):
            job = partial(self._keep_working, self._hosts, capture, share, np.random.default_rng(draw_seed(self._rng)))
            self._links[threading.Thread(target=job, name=f"actor from {share[0]}", daemon=True)] = None
        for thread in list(self._links):
            thread.start()

    def reset(self) -> None:
        with self._changed:
            self._epoch, self._behaviour, self._columns_under_way = self._epoch + 1, None, 0
            self._backlog.clear()
            self._changed.notify_all()

    def collect(self, policy: Behaviour, enough_segments: int | None = None) -> Generator[None, None, Rollout]:
        """A behaviour with no `snapshot` goes as it is, once, and each actor's copy keeps its own state."""
        behaviour = policy.snapshot() if hasattr(policy, "snapshot") else policy
        with self._changed:
            if slots_of(behaviour) != slots_of(self._behaviour):  # steps under way hold another memory
                self._backlog.oldest = self._version + 1
            self._behaviour, self._version, self._is_awaited = behaviour, self._version + 1, True
        while True:
            with self._changed:
                if not self._has_batch():
                    self._changed.notify_all()
                    self._changed.wait_for(self._has_batch, _PAUSE_SECONDS)
                if self._has_batch():
                    self._is_awaited = False
                    self._changed.notify_all()
                    return self._backlog.take(self._settings.n_envs, self._version)
            yield

    def _has_batch(self) -> bool:
        if self._failure:
            raise self._failure
        self._backlog.drop_stale(self._version)
        return self._backlog.columns >= self._settings.n_envs

    def close(self) -> None:
        if self.capture is None:
            return
        with self._changed:
            self.capture, links, self._links = None, self._links, {}
            self.reset()
        with ThreadPoolExecutor(max(1, len(links))) as closers:  # all at once, or a stop would take too long
            list(closers.map(_end, links, links.values()))
        self._hosts.close()

    # On an actor's thread

    @property
    def _is_wanted(self) -> bool:
        return threading.current_thread() in self._links

    def _keep_working(self, hosts: Hosts, capture: Capture, share: np.ndarray, rng: np.random.Generator) -> None:
        losses = 0
        try:
            while self._is_wanted:
                remote = RemoteActor(self._make_actor(len(share), rng.spawn(1)[0]), capture, int(share[0]), self._stack)
                try:
                    with contextlib.closing(hosts.open("actor", remote)) as link:
                        for _ in self._roll_outs(link, len(share)):
                            losses = 0
                except LostError as error:
                    if (losses := losses + 1) > _MOST_LOSSES_IN_A_ROW:
                        raise RunError(f"An actor was lost {losses} times with no rollout between: {error}") from None
                    text = "An actor was lost, with its steps under way. Another takes its place."
                    self.news += [Notice(text), Event("actor_lost", {"cause": str(error)})] * self._is_wanted
        except Exception as error:
            with self._changed:
                self._failure = self._failure or (error if self._is_wanted else None)
                self._changed.notify_all()

    def _roll_outs(self, link: Link, columns: int) -> Generator[None, None, None]:
        """Yields after each."""
        sent = None
        with self._changed:
            if self._is_wanted:
                self._links[threading.current_thread()] = link
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._may_begin() or not self._is_wanted)
                if not self._is_wanted:
                    return
                epoch, version = self._epoch, self._version
                patience = self._hang_timeout if sent else max(self._hang_timeout, _START_SECONDS)
                order, sent = Order(epoch, None if self._behaviour is sent else self._behaviour), self._behaviour
                self._columns_under_way += columns
            rollout = None
            try:
                rollout = self._carried_out(link, order, patience)
            finally:
                with self._changed:
                    if epoch == self._epoch:
                        self._columns_under_way -= columns
                        if rollout:
                            self._backlog.add(version, rollout)
                    self._changed.notify_all()
            yield

    def _may_begin(self) -> bool:
        ahead = self._backlog.columns + (0 if self._is_awaited else self._columns_under_way)
        return self._behaviour is not None and ahead < self._settings.n_envs

    def _carried_out(self, link: Link, order: Order, patience: float) -> Rollout | None:
        """None if it is no longer wanted."""
        try:
            packed = link.call(order, patience)
            while packed is None and order.epoch == self._epoch:
                packed = link.call(None, self._hang_timeout)
        except UsageError as error:  # the input was good enough to start the run, whose folder must stay
            raise RunError(str(error)) from error
        except DeadlineError:
            where = "or the cluster has no node with a CPU" if self._settings.ray else "or is very slow"
            raise RunError(
                f"An actor has been silent for {self._hang_timeout:g} s: its environment hangs, {where}. "
                "--hang_timeout sets that limit."
            ) from None
        return packed.opened() if packed else None
