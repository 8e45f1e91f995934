"""The label schedule that a run begins with, in each mode."""

from rlhp.config.modes import Mode
from rlhp.config.settings import Settings
from rlhp.preferences.schedule import Plan


def first_plan(mode: Mode, settings: Settings, loaded: int = 0, exploration: int = 0) -> Plan:
    """loaded: labels from other runs. exploration: steps before the first label, if a policy is to learn from them."""
    steps, exploration = settings.training.total_steps, exploration if mode is Mode.PREFERENCES else 0
    return Plan.initial(settings.labels, settings.schedule, steps, loaded, exploration, mode is Mode.GATHER)
