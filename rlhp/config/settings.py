"""All the settings, nested by owner, and the flat names that flags, files and `rlhp.train` know them by."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

from pydantic import PrivateAttr, create_model
from pydantic.fields import FieldInfo

from rlhp.config.kinds import ENCODERS, Kind, KindSettings, Plugins
from rlhp.config.learners import LearnerSettings, OffPolicySettings
from rlhp.config.model import ModelSettings
from rlhp.config.modes import Mode
from rlhp.config.policy import ActingSettings, TrainingSettings
from rlhp.config.preferences import (
    MODEL,
    PERSON,
    LabelSettings,
    LoadingSettings,
    PersonSettings,
    ScheduleSettings,
    SelectionSettings,
    TeacherSettings,
)
from rlhp.config.reward import RewardSettings, SparseSettings
from rlhp.config.run import EnvSettings, RunSettings, WebSettings, WindowSettings
from rlhp.config.section import Group, Section
from rlhp.core.labels import Instructions

RESUME_SETTINGS = (
    "million_timesteps",
    "max_million_timesteps",
    "n_prefs",
    "teacher",
    "teacher_source",
    "instructions",
    "terms",
    "term",
    "only_terms",
    "no_memory",
    "camera",
    "chart",
    *ModelSettings.fields(),
    "spot_checks",
    "verdict_timeout",
    "ui",
    "host",
    "port",
    "n_workers",
    "n_actors",
    "ray",
    "device",
    "backend",
    "profile",
    "tensorboard",
    "hang_timeout",
    "debug",
)
# Each of these adds a part to a run, and by default adds none.
_SWITCHES = (
    *("load_policy_ckpt_dir", "start_policy", "demonstrations", "render_episodes", "n_actors", "ray"),
    *("load_prefs_dir", "dataset", "teacher", "synthetic_prefs", "load_reward_predictor_ckpt_dir", "model"),
)


class Settings(Section):
    """The settings file, `runs` and the packages above it hold the whole. Every other part gets its own sections.

    Settings that are `for_mode` have every switch off that the mode has no use for, so nobody who reads a switch
    need ask for the mode. `flat` still gives what the user asked for.
    """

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
    model: ModelSettings = ModelSettings()
    window: WindowSettings = WindowSettings()
    web: WebSettings = WebSettings()
    reward: RewardSettings = RewardSettings()
    _unused: dict[str, Any] = PrivateAttr({})
    _mode: Mode = PrivateAttr(Mode.PREFERENCES)

    @classmethod
    def from_flat(
        cls, values: Mapping[str, Any], plugins: Plugins | None = None, mode: Mode = Mode.PREFERENCES
    ) -> Self:
        idle = [name for name in _SWITCHES if FLAT[name].group not in mode.groups]
        idle += [] if mode is Mode.PREFERENCES else ["task_reward_weight"]  # it is added to a learned reward
        settings = super().from_flat({name: value for name, value in values.items() if name not in idle}, plugins)
        used = settings.flat().keys() - idle
        others = {name: value for name, value in values.items() if name not in used}
        others |= _OfEveryKind.from_flat(others).flat()
        settings._unused = {name: value for name, value in others.items() if name not in used}
        settings._mode = mode
        return settings

    def flat(self) -> dict[str, Any]:
        return super().flat() | self._unused

    def with_flat(self, **changes: Any) -> "Settings":
        return self.from_flat(self.flat() | changes, self.plugins, self._mode)

    def for_mode(self, mode: Mode) -> "Settings":
        return self if mode is self._mode else self.from_flat(self.flat(), self.plugins, mode)

    @property
    def mode(self) -> Mode:
        return self._mode

    @property
    def unused(self) -> Mapping[str, Any]:
        """Idle switches, and the settings of other kinds and of plug-ins that are not loaded. `resume` may pick one."""
        return self._unused

    @property
    def plugins(self) -> Plugins:
        return {one.flag: one.plugin for one in self.sections() if isinstance(one, KindSettings) and one.plugin}

    def uses(self, name: str) -> bool:
        """Whether this built-in setting can matter to the run."""
        return FLAT[name].group in self._mode.groups

    def in_use(self) -> dict[str, Any]:
        """By flat name, without those that cannot matter to the run."""
        known, groups = known_settings(self.plugins), self._mode.groups
        return {name: value for name, value in self.flat().items() if name not in known or known[name].group in groups}

    @property
    def label_budget(self) -> int | None:
        """The labels that the run is to ask for; None if it has no teacher."""
        budgets = {"n_prefs": self.labels.n_prefs, "n_initial_prefs": self.labels.initial}
        return budgets[self._mode.budget] if self._mode.asks_labels else None

    @property
    def asks_a_person(self) -> bool:
        return self.label_budget is not None and (self.teacher.name is None or self.teacher.checks > 0)

    @property
    def instructions(self) -> Instructions:
        """A run that only loads labels has a teacher too: the one whose labels count in full."""
        return Instructions(self.person.instructions, TeacherSettings.from_flat(self.flat()).name or PERSON)

    @property
    def replay_steps(self) -> int:
        return self.learner.replay_steps if isinstance(self.learner, OffPolicySettings) else 0

    @property
    def exploration_steps(self) -> int:
        return self.learner.exploration_steps if isinstance(self.learner, OffPolicySettings) else 0

    @property
    def policy_kind(self) -> Kind:
        return ENCODERS[self.learner.network.encoder]

    @property
    def has_term_reward(self) -> bool:
        return isinstance(self.reward.network, SparseSettings)

    @property
    def takes_words(self) -> bool:
        """Whether words can become terms of its reward."""
        return self._mode is Mode.PREFERENCES and self.has_term_reward

    @property
    def asks_a_model(self) -> bool:
        return bool(self.model.url) and (self.takes_words or self.teacher.name == MODEL)

    @property
    def reward_kind(self) -> Kind:
        return self.reward.network.chosen_kind()


@dataclass(frozen=True)
class FlatSetting:
    """flag: the setting that chooses the kinds which have it; None if every run does."""

    field: FieldInfo
    group: Group
    flag: str | None = None


def _declared(section: type[Section], flag: str | None = None) -> Iterator[tuple[str, FlatSetting]]:
    for name, field in section.model_fields.items():
        if isinstance(field.default, Section):
            yield from _declared(type(field.default), flag)
        else:
            yield field.alias or name, FlatSetting(field, section.group, flag)


def _with_kinds(known: Mapping[str, FlatSetting], kinds: Iterable[tuple[str, Kind]]) -> dict[str, FlatSetting]:
    """kinds: each with its flag. A setting that several of them inherit is listed under the first."""
    known = dict(known)
    for flag, kind in kinds:
        known |= {name: setting for name, setting in _declared(kind.Settings, flag) if name not in known}
    return known


def known_settings(plugins: Plugins) -> dict[str, FlatSetting]:
    return _with_kinds(FLAT, plugins.items())


SEAMS = {one.flag: type(one) for one in Settings().sections() if isinstance(one, KindSettings)}
_BUILT_IN = [(flag, kind) for flag, section in SEAMS.items() for kind in section.kinds.values()]
FLAT = _with_kinds(dict(_declared(Settings)), _BUILT_IN)
_OWNED: dict[str, Any] = {name: (one.field.annotation, one.field) for name, one in FLAT.items() if one.flag}
_OfEveryKind = create_model("_OfEveryKind", __base__=Section, **_OWNED)
