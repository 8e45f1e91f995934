"""A run's policy, for one episode after another."""

from typing import TYPE_CHECKING, Any

import numpy as np

from rlhp.core.errors import UsageError
from rlhp.core.signals import by_key, named_in
from rlhp.policy.memory.recall import Recall, slots_of
from rlhp.terms.info import info_keys

if TYPE_CHECKING:
    from rlhp.api.run import Run


class Agent:
    """Acts in one environment, and keeps what its policy remembers of the episode. `Run.agent` gives one."""

    def __init__(self, run: "Run") -> None:
        self._run, self._spec = run, run._stored.spec
        self._recall = Recall(self._spec, slots_of(run._stored.policy))
        self._keys = sorted(info_keys(self._recall.slots.shown))
        self.reset()

    @property
    def remembers(self) -> bool:
        return self._recall.slots.in_use

    def reset(self) -> None:
        """Call as each episode begins."""
        self._latest: tuple[np.ndarray, np.ndarray] | None = None

    def __call__(self, observation: Any, deterministic: bool | None = None, mask: Any = None, info: Any = None) -> Any:
        """As `Run.policy`, for each observation of an episode in turn. It takes it that its last action was taken.

        info: the last step's. It is needed where the policy remembers an entry.
        """
        seen, masks = self._run._encoded("An agent", observation, mask)
        if self._latest is None:
            self._recall.begin(seen)
        elif self._keys and info is None:
            raise UsageError(f"This policy remembers info.{self._keys[0]}, so call agent(observation, info=info).")
        else:
            named = by_key([named_in(info, self._keys)], self._keys)
            self._recall.add(*self._latest, seen, np.zeros(1, bool), named)
        actions = self._run._act("An agent", self._recall.inputs(seen), deterministic, masks)
        self._latest = seen, actions
        return self._spec.actions.decode(actions)[0]
