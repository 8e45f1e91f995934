"""The settings of the preference process; the teachers and the ways to choose queries, with those that they own."""

import math
from typing import TYPE_CHECKING, Any, Literal

from rlhp.config.kinds import Kind, KindSettings
from rlhp.config.section import DataSet, Group, Paths, Section, setting

if TYPE_CHECKING:
    from rlhp.core.spec import EnvSpec

PERSON, MODEL = "person", "model"
TEACHERS: dict[str, Kind] = {}
QUERIES: dict[str, Kind] = {}


class LoadingSettings(Section):
    """Labels from elsewhere."""

    group = Group.LOADING

    prefs_dirs: Paths | None = setting(
        None, "copy in the labels of these runs, or of the original implementation's folders", flat="load_prefs_dir"
    )


class TeacherSettings(KindSettings):
    """Who answers in place of a person."""

    group, flag, kinds, code_name = Group.LABELS, "teacher", TEACHERS, "module:function"

    synthetic_prefs: bool = setting(False, "label by the true reward, with no person")
    chosen: str | None = setting(None, "who labels", flat="teacher")
    source: Literal["synthetic", "model"] = setting(
        "synthetic",
        "what a teacher of your own is, for its labels' record: a script, or a model",
        flat="teacher_source",
    )
    spot_checks: int = setting(
        0, "a person too answers so many of the model's queries, where it is least sure", ge=0, le=10**5
    )
    marks: bool = setting(
        False, "a synthetic teacher also marks moments, as faultily as a person", flat="synthetic_marks"
    )
    accept_return: float | None = setting(
        None, "a synthetic teacher accepts the agent, which ends the run, once its episodes return so much"
    )

    def idle(self, spec: "EnvSpec") -> dict[str, str | bool]:
        not_synthetic = not self.is_built_in and "the teacher is not one of the synthetic ones"
        return {
            "teacher_source": not self.is_users_own and "--teacher is not one of your own",
            "spot_checks": self.name != MODEL and "--teacher is not model",
            **dict.fromkeys(("synthetic_marks", "accept_return"), not_synthetic),
        }

    @property
    def name(self) -> str | None:
        """None where a person labels."""
        return None if self.chosen == PERSON else self.chosen or ("oracle" if self.synthetic_prefs else None)

    @property
    def is_users_own(self) -> bool:
        return self.name is not None and self.name not in TEACHERS

    @property
    def is_built_in(self) -> bool:
        """Whether it is one of the synthetic ones, which go by the true reward."""
        return self.name in TEACHERS.keys() - {MODEL}

    @property
    def checks(self) -> int:
        """The labels that a person gives beside a model's."""
        return self.spot_checks if self.name == MODEL else 0


class CrowdSettings(TeacherSettings):
    skill_gap: float | None = setting(
        None,
        "what a skilled step earns over a random one, which fixes the crowd's noise; by default the widest gap seen",
        gt=0,
        flat="crowd_skill_gap",
    )


class MistakeSettings(TeacherSettings):
    mistake_rate: float = setting(0.1, "how often the mistake teacher errs", ge=0, le=1)


class StochasticSettings(TeacherSettings):
    stochastic_beta: float = setting(1.0, "how sharply the stochastic teacher tells returns apart", ge=0)


class MyopicSettings(TeacherSettings):
    myopic_gamma: float = setting(0.9, "the myopic teacher's discount, back from a clip's end", ge=0, le=1)


class SkipSettings(TeacherSettings):
    skip_share: float = setting(
        0.25, "the skip teacher skips pairs within this lowest share of recent returns", ge=0, le=1
    )


class EqualSettings(TeacherSettings):
    equal_margin: float = setting(0.1, "the equal teacher's margin, in deviations of recent returns", ge=0)


TEACHERS |= {
    PERSON: Kind(None, TeacherSettings),
    MODEL: Kind(None, TeacherSettings),
    "oracle": Kind("rlhp.preferences.teachers.synthetic:oracle", TeacherSettings),
    "crowd": Kind("rlhp.preferences.teachers.crowd:crowd", CrowdSettings, whole_queries=True),
    "inverted": Kind("rlhp.preferences.teachers.synthetic:inverted", TeacherSettings),
    "stochastic": Kind("rlhp.preferences.teachers.synthetic:stochastic", StochasticSettings),
    "mistake": Kind("rlhp.preferences.teachers.synthetic:mistake", MistakeSettings),
    "myopic": Kind("rlhp.preferences.teachers.synthetic:myopic", MyopicSettings),
    "skip": Kind("rlhp.preferences.teachers.synthetic:skip", SkipSettings),
    "equal": Kind("rlhp.preferences.teachers.synthetic:equal", EqualSettings),
}


class LabelSettings(Section):
    """The budget of labels, and the segments that they compare."""

    group = Group.LABELS

    n_prefs: int = setting(3000, "new labels to ask for, the initial ones included", ge=0, le=10**7)
    n_initial_prefs: int | None = setting(
        None, "labels before the policy trains; by default initial_share of n_prefs", ge=0, le=10**7
    )
    initial_share: float = setting(0.1, "see n_initial_prefs", gt=0, le=1)
    dataset: DataSet = setting(
        None, "a Minari data set, by id or path, for the initial labels and the replay buffer", min_length=1
    )
    segment_length: int = setting(25, "steps in a clip", ge=1, le=10_000)
    max_segs: int = setting(1000, "the size of the segment pool", ge=2)
    min_segments_to_test: int = setting(128, "the pool's size before the first pair", ge=2)

    def idle(self, spec: "EnvSpec") -> dict[str, str | bool]:
        return {"initial_share": self.n_initial_prefs is not None and "--n_initial_prefs is given"}

    @property
    def initial(self) -> int:
        if self.n_initial_prefs is not None:
            return self.n_initial_prefs
        return math.ceil(round(self.initial_share * self.n_prefs, 6))


class ScheduleSettings(Section):
    """When labels fall due."""

    group = Group.SCHEDULE

    n_rounds: int = setting(20, "rounds of labels after the initial ones", ge=1, le=10_000)
    label_span: float = setting(0.8, "the share of the run that the rounds cover", gt=0, le=1)
    round_spacing: float = setting(1.5, "1 spaces rounds evenly; more is denser early", gt=0, le=10)
    label_decay_million_timesteps: float | None = setting(
        None, "in place of round_spacing: labels come at a rate ∝ this / (steps + this)", gt=0
    )
    policy_lead: float = setting(0.5, "rounds that the policy may run ahead", gt=0, le=10_000)

    def idle(self, spec: "EnvSpec") -> dict[str, str | bool]:
        return {"round_spacing": bool(self.label_decay_million_timesteps) and "--label_decay_million_timesteps is set"}


class SelectionSettings(KindSettings):
    """Which pairs are asked about."""

    group, flag, kinds, code_name = Group.SCHEDULE, "query", QUERIES, "module:function"

    measure: str = setting("information", "how pairs are chosen", flat="query")
    query_size: int = setting(2, "clips in a query; of more than 2, the best and the worst are picked", ge=2, le=6)
    n_candidates: int = setting(10, "pairs considered for each one asked", ge=1, le=1000)
    pool_sample: int = setting(128, "segments scored for each round", ge=2)

    def idle(self, spec: "EnvSpec") -> dict[str, str | bool]:
        return {"n_candidates": self.measure == "uniform" and "--query is uniform"}

    def arguments(self) -> dict[str, Any]:
        """A plug-in's own settings, which are its function's keyword arguments."""
        return {name: value for name, value in self if name not in SelectionSettings.model_fields}


# A kind with code scores each candidate by itself. `Selector` chooses for the others.
QUERIES |= {
    "information": Kind(None, SelectionSettings),
    "uniform": Kind(None, SelectionSettings),
    "decisive": Kind(None, SelectionSettings),
    "disagreement": Kind("rlhp.preferences.selection:disagreement", SelectionSettings),
    "entropy": Kind("rlhp.preferences.selection:entropy", SelectionSettings),
}


VAGUE_INSTRUCTIONS = "Pick the clip in which the agent does better."


class PersonSettings(Section):
    """What a person is shown."""

    group = Group.PERSON

    instructions: str = setting(VAGUE_INSTRUCTIONS, "what to judge by", max_length=2000)
    n_pause_frames: int = setting(4, "frames that a clip rests before it loops", ge=0, le=1000)
    repeat_fraction: float = setting(0.0, "the share of pairs asked again, sides swapped", ge=0, le=0.5)
    verdict_timeout: float = setting(
        180.0, "seconds that a run whose page is open waits, at its end, to hear whether this is what you meant", ge=0
    )
