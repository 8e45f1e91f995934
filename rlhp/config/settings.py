"""All the settings, nested by owner, and the flat names that flags, files and `rlhp.train` know them by."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic.fields import FieldInfo

from rlhp.config.kinds import ENCODERS, LEARNERS, REWARD_NETWORKS, Kind
from rlhp.config.modes import Group, Mode, groups_of_mode
from rlhp.config.policy import ActingSettings, LearnerSettings, TrainingSettings
from rlhp.config.preferences import (
    PERSON,
    LabelSettings,
    LoadingSettings,
    PersonSettings,
    ScheduleSettings,
    SelectionSettings,
    TeacherSettings,
)
from rlhp.config.reward import RewardSettings
from rlhp.config.run import EnvSettings, RunSettings, WebSettings, WindowSettings
from rlhp.config.section import Section
from rlhp.core.labels import Instructions

RESUME_SETTINGS = (
    "million_timesteps",
    "n_prefs",
    "teacher",
    "teacher_source",
    "instructions",
    "ui",
    "host",
    "port",
    "n_workers",
    "n_actors",
    "ray",
    "device",
    "profile",
    "tensorboard",
    "hang_timeout",
    "debug",
)


class Settings(Section):
    """The settings file, `runs` and the packages above it hold the whole. Every other part gets its own sections."""

    env: EnvSettings = EnvSettings()
    run: RunSettings = RunSettings()
    acting: ActingSettings = ActingSettings()
    learner: LearnerSettings = LearnerSettings()
    training: TrainingSettings = TrainingSettings()
    loading: LoadingSettings = LoadingSettings()
    teacher: TeacherSettings = TeacherSettings()
    labels: LabelSettings = LabelSettings()
    schedule: ScheduleSettings = ScheduleSettings()
    selection: SelectionSettings = SelectionSettings()
    person: PersonSettings = PersonSettings()
    window: WindowSettings = WindowSettings()
    web: WebSettings = WebSettings()
    reward: RewardSettings = RewardSettings()

    @classmethod
    def from_flat(cls, values: Mapping[str, Any]) -> "Settings":
        nested: dict[str, Any] = {}
        for name, value in values.items():
            section = nested
            for owner in FLAT[name].owners:
                section = section.setdefault(owner, {})
            section[name] = value
        return cls.model_validate(nested)

    def with_flat(self, **changes: Any) -> "Settings":
        return self.from_flat(self.flat() | changes)

    @property
    def instructions(self) -> Instructions:
        return Instructions(self.person.instructions, self.teacher.name or PERSON)

    @property
    def learner_kind(self) -> Kind:
        return LEARNERS[self.learner.algo]

    @property
    def replay_steps(self) -> int:
        return self.learner.sac.replay_steps if self.learner_kind.off_policy else 0

    @property
    def exploration_steps(self) -> int:
        return self.learner.sac.exploration_steps if self.learner_kind.off_policy else 0

    def task_reward_weight(self, mode: Mode) -> float:
        return self.learner.task_reward_weight if mode is Mode.PREFERENCES else 0.0

    @property
    def policy_kind(self) -> Kind:
        return ENCODERS[self.learner.network.encoder]

    @property
    def reward_kind(self) -> Kind:
        return REWARD_NETWORKS[self.reward.network.kind]


@dataclass(frozen=True)
class FlatSetting:
    """owners: the attributes that lead from `Settings` to its section."""

    owners: tuple[str, ...]
    field: FieldInfo
    group: Group

    def applies_to(self, mode: Mode) -> bool:
        return self.group in groups_of_mode(mode)


def _flattened(section: type[Section], owners: tuple[str, ...] = ()) -> Iterator[tuple[str, FlatSetting]]:
    for name, field in section.model_fields.items():
        if isinstance(field.default, Section):
            yield from _flattened(type(field.default), (*owners, name))
        else:
            yield field.alias or name, FlatSetting(owners, field, section.group)


FLAT = dict(_flattened(Settings))
