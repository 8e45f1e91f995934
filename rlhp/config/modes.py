"""The ways to train, and the groups of settings that each of them uses."""

from enum import StrEnum

from rlhp.config.section import Group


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

    @property
    def budget(self) -> str:
        """The setting that says how many labels it asks for."""
        return "n_initial_prefs" if self is Mode.GATHER else "n_prefs"

    @property
    def groups(self) -> frozenset[Group]:
        """Those that can matter, whatever the other settings."""
        return _GROUPS[self]


_ALWAYS = frozenset({Group.RUN, Group.WEB})
_ACTING = _ALWAYS | {Group.ACTING, Group.WINDOW}
_GROUPS = {
    Mode.PREFERENCES: frozenset(Group),
    Mode.ORIGINAL_REWARDS: _ACTING | {Group.POLICY, Group.PPO, Group.SAC},
    Mode.GATHER: _ACTING | {Group.LOADING, Group.LABELS, Group.PERSON, Group.MODEL},
    Mode.PRETRAIN: _ALWAYS | {Group.LOADING, Group.REWARD},
}
