"""The ways to train, and the groups of settings that each of them uses."""

from enum import StrEnum


class Mode(StrEnum):
    """The four ways to train, under their commands' names."""

    PREFERENCES = "train_policy_with_preferences"
    ORIGINAL_REWARDS = "train_policy_with_original_rewards"
    GATHER = "gather_initial_prefs"
    PRETRAIN = "pretrain_reward_predictor"

    @property
    def trains_policy(self) -> bool:
        return self in (Mode.PREFERENCES, Mode.ORIGINAL_REWARDS)

    @property
    def asks_labels(self) -> bool:
        return self in (Mode.PREFERENCES, Mode.GATHER)

    @property
    def trains_reward(self) -> bool:
        return self in (Mode.PREFERENCES, Mode.PRETRAIN)


class Group(StrEnum):
    """Settings that take effect under the same conditions. The values are headings."""

    RUN = "The run"
    ACTING = "Acting"
    POLICY = "Policy training"
    PPO = "PPO"
    SAC = "SAC"
    LOADING = "Earlier labels"
    LABELS = "Labels"
    SCHEDULE = "Label schedule"
    PERSON = "Labelling by a person"
    WINDOW = "Windows"
    WEB = "The web page"
    REWARD = "The reward ensemble"


def groups_of_mode(mode: Mode) -> set[Group]:
    """The groups that can matter in a mode, whatever the other settings."""
    groups = {Group.RUN, Group.WEB}
    if mode is not Mode.PRETRAIN:
        groups |= {Group.ACTING, Group.WINDOW}
    if mode is not Mode.ORIGINAL_REWARDS:
        groups.add(Group.LOADING)
    if mode.trains_policy:
        groups |= {Group.POLICY, Group.PPO, Group.SAC}
    if mode.asks_labels:
        groups |= {Group.LABELS, Group.PERSON}
    if mode.trains_reward:
        groups.add(Group.REWARD)
    if mode is Mode.PREFERENCES:
        groups.add(Group.SCHEDULE)
    return groups
