"""What the policy may do now, by the latest clearance and orders."""

from rlhp.runtime.messages import Clearance, Message, Orders, Weights


class Pacer:
    WORKING_STATE = ("segments_sent",)

    def __init__(self, clearance: Clearance, orders: Orders, exploration: int = 0) -> None:
        """A policy that only collects segments has a clearance of no steps in all, which is never final.

        exploration: the first steps, which need no clearance.
        """
        self._exploration = exploration
        self.clearance = clearance
        self.orders = orders
        self.segments_sent = 0
        self._has_ensemble = False

    def receive(self, message: Message) -> None:
        if isinstance(message, Orders):
            self.orders = message
        elif isinstance(message, Weights):
            self.clearance, self._has_ensemble = message.clearance, True

    def end_at(self, steps: int) -> None:
        """With no labels, it clears itself. Otherwise the preference process keeps the plan."""
        if self.clearance.final and not self._has_ensemble:
            self.clearance = Clearance(steps, steps, final=True)

    @property
    def total_steps(self) -> int:
        return self.clearance.total_steps

    @property
    def owes_segments(self) -> bool:
        return self.segments_sent < self.orders.segments

    def may_learn(self, steps: int) -> bool:
        if self.orders.accepted and steps:
            return False
        return steps < min(max(self.clearance.steps, self._exploration), self.total_steps) and not self.orders.paused

    def is_finished(self, steps: int) -> bool:
        return self.clearance.final and self.orders.may_finish and steps >= self.total_steps

    @property
    def reason_to_wait(self) -> str:
        if self.orders.paused:
            return "paused"
        if self.orders.awaits_verdict:
            return "waits for a verdict"
        if not self.total_steps:
            return "has collected enough segments"
        return "waits for labels and the ensemble" if self._has_ensemble else "waits for the first ensemble"
