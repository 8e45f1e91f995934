"""What the rest of rlhp needs to know about an environment."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from rlhp.core.actions import Actions
from rlhp.core.observe import Observe
from rlhp.core.signals import Signal
from rlhp.core.spaces import Observations
from rlhp.core.view import View

HANG_TIMEOUT = 300.0


@dataclass(frozen=True)
class Recipe:
    """How to make the environment in any process: the user's settings, and `maker`.

    maker: its registration or its factory, by cloudpickle. name: its full id, with no module, or the factory's name.
    uses_mujoco: to draw it, OpenGL must be set up before anything of it is imported.
    has_plain_view: it is drawn as `envs/plain_view.py` says.
    hang_timeout: the seconds that one call into it may take. closes: its `close` returns, and so may be called.
    metrics: by name, the signals that are summed over each episode.
    charted: by name, the entries of `info` that charts can show. reads_scene: a MuJoCo scene's signals go into `info`.
    """

    id: str
    name: str
    maker: bytes
    kwargs: dict[str, Any]
    entry_point: str | None = None
    reset_options: str | None = None
    observe: Observe = "state"
    wrappers: tuple[str, ...] = ()
    action_repeat: int = 1
    frame_stack: int = 1
    jpeg: bool = False
    camera: str | None = None
    clip_size: int | None = None
    uses_mujoco: bool = False
    has_plain_view: bool = False
    hang_timeout: float = HANG_TIMEOUT
    closes: bool = True
    metrics: dict[str, Signal] = field(default_factory=dict)
    chart: tuple[str, ...] | None = None
    charted: dict[str, Signal] = field(default_factory=dict)
    reads_scene: bool = False

    @property
    def view(self) -> View:
        return View(self.camera, self.chart)

    @property
    def draws(self) -> bool:
        """Whether each step renders a picture for the networks."""
        return self.observe != "state" or self.wrapper_draws

    @property
    def wrapper_draws(self) -> bool:
        return any(wrapper.partition("=")[0].endswith(":AddRenderObservation") for wrapper in self.wrappers)

    @property
    def frames_seen(self) -> int:
        """The moments that an observed picture holds. Of rendered ones at least two, since one shows no motion."""
        return max(self.frame_stack, 1 if self.observe == "state" else 2)


@dataclass(frozen=True)
class Traits:
    """What random play showed. A run stores these, so that reopening it needs no trial.

    instances: how many work at once: `many`, one in each process (`isolated`), or `one` on the machine.
    own_limit: the step at which it ends episodes by itself. ends: any episode did end.
    unpaid_steps: how many were played, if none gave a reward. masked: it says which actions are legal.
    noise: how many observed numbers change at every step, with no relation to the step before.
    seconds, cpu_seconds: of a step, with its share of the resets. median_seconds: of a usual step alone.
    None of the three counts time in the queue for a core.
    distinct: the places of the first observed signals that vary, and that each tell something new.
    """

    instances: Literal["many", "isolated", "one"] = "many"
    own_limit: int | None = None
    ends: bool = True
    unpaid_steps: int = 0
    masked: bool = False
    noise: int = 0
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    median_seconds: float = 0.0
    distinct: Sequence[int] = ()


class RobotFacts(NamedTuple):
    """travels: nothing ties it to a place. added: what its file lacked, in words."""

    travels: bool
    added: str


class Names(NamedTuple):
    """observations: one for each entry that is no pixel. A discrete entry is one, however many values it has."""

    observations: list[str]
    actions: list[str]


@dataclass(frozen=True)
class EnvSpec:
    """It is sent to every process, and never stored.

    stack: frames along an observation's first axis, newest last; 0 if observations are not stacks.
    fps: agent steps a second, in real time. max_episode_steps: the time limit that it declares, in agent steps.
    skip: the simulator's steps in one of the agent's. known: it is a suite's own task, with nothing of the user's.
    emulator: the options of Atari's native batch, where that steps it. has_physics: MuJoCo's state can be read.
    game: the emulator's name for it, whichever id was given. shows_score: in the observations.
    unfit_mask: why its action mask is not followed. keeps_infos: batches pass on each step's, for a teacher.
    layers: the names of the wrappers' classes around it. names: of what it observes and does, if it was made.
    info_keys: the entries of `info` that the user's terms name. Learners and segments get no others.
    stands_in: its recipe makes only the spaces of a user's own environment. is_filmed: that one has a picture.
    scene: the names of its MuJoCo scene's signals, but for those that it observes. tips: where its limbs' ends start.
    robot: where it was made from a model's file.
    """

    recipe: Recipe
    family: Literal["moving_dot", "atari", "image", "vector"]
    observations: Observations
    actions: Actions
    stack: int
    fps: float
    max_episode_steps: int | None
    skip: int = 1
    known: bool = False
    renders: bool = True
    has_physics: bool = False
    emulator: dict[str, Any] | None = None
    game: str | None = None
    shows_score: bool = False
    unfit_mask: str | None = None
    keeps_infos: bool = False
    info_keys: tuple[str, ...] = ()
    stands_in: bool = False
    is_filmed: bool = False
    layers: tuple[str, ...] = ()
    scene: tuple[str, ...] = ()
    tips: str = ""
    robot: RobotFacts | None = None
    traits: Traits = Traits()
    names: Names | None = field(default=None, compare=False)

    @property
    def id(self) -> str:
        """As the user gave it."""
        return self.recipe.id

    @property
    def episode_steps(self) -> int | None:
        """How long an episode lasts if nothing ends it early. A measured length guides settings, and cuts nothing."""
        return self.traits.own_limit or self.max_episode_steps

    @property
    def is_image(self) -> bool:
        """Whether observations hold any picture."""
        return self.family != "vector"

    @property
    def has_picture(self) -> bool:
        return self.renders or self.is_filmed

    @property
    def has_clips(self) -> bool:
        """Pictures, or else charts of what it observes."""
        return self.renders or not self.is_image

    @property
    def is_charted(self) -> bool:
        return not self.is_image and bool(self.recipe.chart or not self.has_picture)

    @property
    def can_turn(self) -> bool:
        """Whether its camera can, with no change to what the networks see."""
        return self.has_physics and self.renders and not self.recipe.draws

    @property
    def is_bare_robot(self) -> bool:
        """Whether nothing lies between the agent and its model, so that MuJoCo can step a whole batch."""
        recipe = self.recipe
        is_wrapped = recipe.wrappers or recipe.draws or recipe.action_repeat > 1 or recipe.frame_stack > 1
        return self.robot is not None and not is_wrapped

    def seen_in(self, view: View) -> "EnvSpec":
        return replace(self, recipe=replace(self.recipe, camera=view.camera, chart=view.chart))

    @property
    def is_game(self) -> bool:
        """Whether it has Atari's standard preprocessing, under which a baseline learns from the reward's sign."""
        return self.family in ("atari", "moving_dot")

    @property
    def emulated(self) -> bool:
        """Whether it steps in the emulator's own threads, which need no trial or workers and cannot replay."""
        return self.emulator is not None

    @property
    def observation_shape(self) -> tuple[int, ...]:
        return self.observations.shape

    @property
    def observation_dtype(self) -> type[np.generic]:
        """As a network takes them."""
        return np.uint8 if self.is_image else np.float32

    @property
    def hides_ends(self) -> bool:
        """Whether a policy that learns from preferences is never told that an episode ended."""
        return self.family == "atari"

    @property
    def plays_greedily(self) -> bool:
        """Whether evaluation takes the likeliest action. On Atari that gets stuck."""
        return self.family != "atari"

    @property
    def n_actions(self) -> int:
        """The policy's logits; 0 for continuous actions."""
        return sum(self.actions.groups)

    @property
    def action_size(self) -> int:
        return self.actions.size

    def segment_bytes(self, length: int) -> int:
        observation = int(np.prod(self.observation_shape)) * self.observations.dtype.itemsize
        return observation // max(1, self.stack) * (length + max(1, self.stack))

    def unstacked(self, observations: np.ndarray) -> np.ndarray:
        """A segment's observations, [steps + 1, *observation_shape], where it keeps each frame once."""
        if not self.stack:
            return observations
        return observations[np.arange(len(observations) - self.stack + 1)[:, None] + np.arange(self.stack)]

    def spaces(self) -> dict[str, Any]:
        """What must match for labels or weights to carry over from another run, as JSON holds it."""
        return {
            "observation_shape": list(self.observation_shape),
            "stack": self.stack,
            "n_actions": self.n_actions,
            "action_size": self.action_size,
            "observation_parts": self.observations.structure,
            "action_groups": list(self.actions.groups) if self.n_actions and self.actions.shape else None,
        }


@dataclass(frozen=True)
class OwnEnv:
    """One that the user's own learner steps. replays: rlhp can make its episodes again. draws: it renders frames."""

    spec: EnvSpec
    replays: bool
    draws: bool
