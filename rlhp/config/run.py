"""The settings of the run as a whole."""

import json
import re
from pathlib import Path
from typing import Any, Literal

from pydantic import field_validator

from rlhp.config.section import Group, Names, Section, setting
from rlhp.core.observe import Observe
from rlhp.core.view import MOST_CHARTED

DEFAULT_ENV = "MovingDotNoFrameskip-v0"
ENV_HELP = "a Gymnasium id, module:EnvId, module:function, or a robot's .xml or .urdf file"
_AN_OBJECT = "a JSON object, such as '{\"g\": 9.81}'"


def _from_json(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        raise ValueError(f"it must be {_AN_OBJECT}") from None


def as_json(value: Any) -> str:
    """NumPy's arrays and numbers too."""
    try:
        return json.dumps(value, sort_keys=True, default=lambda array: array.tolist())
    except (AttributeError, TypeError):
        raise ValueError("it may hold only numbers, text, arrays, lists and dicts") from None


class EnvSettings(Section):
    """Which environment, and what is seen of it."""

    group = Group.RUN

    id: str = setting(DEFAULT_ENV, ENV_HELP, min_length=1, flat="env")
    kwargs: dict[str, Any] = setting(
        {}, "a JSON object passed to gymnasium.make, or to the function", flat="env_kwargs"
    )
    entry_point: str | None = setting(
        None, "the module:Class that makes ENV, where no module registers that id", pattern=r"^[\w.]+:[\w.]+$"
    )
    reset_options: str | None = setting(
        None, "a JSON object passed to each reset as its options, or a list from which each episode draws one"
    )
    observe: Observe = setting("state", "the networks see the observations, the rendered picture, or both")
    wrappers: Names | None = setting(
        None, "wrap it in each module:name, the first innermost. module:name=JSON gives arguments", flat="wrapper"
    )
    action_repeat: int = setting(1, "the simulator's steps for each of the agent's", ge=1, le=1000)
    frame_stack: int = setting(1, "the agent sees so many of the latest observations", ge=1, le=64)
    jpeg: bool = setting(False, "observed pictures pass through JPEG, as those of a Minari data set did")
    camera: str | None = setting(
        None, "a MuJoCo model's camera, by name or number, or a side to look from, such as 135,-20", min_length=1
    )
    chart: Names | None = setting(
        None, "clips show these signals over time, under any picture", min_length=1, max_length=MOST_CHARTED
    )
    clip_size: int | None = setting(None, "the longer side of clips, in pixels", ge=16, le=2048)
    metrics: Names | None = setting(
        None, "entries of info, or signals, whose episode totals are logged and scored", flat="metric"
    )

    @field_validator("wrappers")
    @classmethod
    def _name_wrappers(cls, value: Names | None) -> Names | None:
        for wrapper in value or ():
            name, has_arguments, arguments = wrapper.partition("=")
            if not re.fullmatch(r"[\w.]+:[\w.]+", name):
                raise ValueError("write each as module:name, such as gymnasium.wrappers:ClipAction")
            if has_arguments and not isinstance(_from_json(arguments), dict):
                raise ValueError(f"what follows {name}= must be {_AN_OBJECT}")
        return value

    @field_validator("reset_options", mode="before")
    @classmethod
    def _keep_as_json(cls, value: Any) -> str | None:
        if value is None:
            return None
        text = value if isinstance(value, str) else as_json(value)
        choices = parsed if isinstance(parsed := _from_json(text), list) else [parsed]
        if not (choices and all(isinstance(choice, dict) for choice in choices)):
            raise ValueError(f"it must be {_AN_OBJECT}, or a list of them")
        return text

    @field_validator("camera", mode="before")
    @classmethod
    def _read_number(cls, value: Any) -> Any:
        return str(value) if type(value) is int else value

    @field_validator("kwargs", mode="before")
    @classmethod
    def _read_json(cls, value: Any) -> Any:
        return _from_json(value) if isinstance(value, str) else value


class RunSettings(Section):
    """The run folder, the processes and the machine."""

    group = Group.RUN

    preset: Literal["tuned", "general", "paper", "pebble"] = setting(
        "tuned", "general leaves out what was tuned for one task; paper takes the 2017 paper's, and pebble PEBBLE's"
    )
    log_dir: Path | None = setting(None, "the run folder")
    name: str | None = setting(None, "the run folder's name under runs/", min_length=1, flat="run_name")
    seed: int = setting(0, "seeds every random generator", ge=0, lt=2**31)
    lockstep: bool = setting(False, "one process, reproducible")
    device: Literal["auto", "cpu", "gpu"] = setting("auto", "auto gives convolutions a GPU, if there is one")
    backend: Literal["auto", "tensorflow", "jax"] = setting(
        "auto", "what trains the networks; auto takes JAX only where it is installed and has a GPU"
    )
    profile: bool = setting(False, "report where each process's time and memory went")
    tensorboard: bool = setting(False, "start TensorBoard beside the run")
    test_mode: bool = setting(False, "a run of a few seconds")
    debug: bool = setting(False, "verbose logs and tracebacks")
    ckpt_seconds: float = setting(30.0, "the longest time between checkpoints", gt=0)
    max_ckpts: int = setting(3, "numbered checkpoints kept, besides last and best", ge=2)
    hang_timeout: float = setting(
        300.0, "seconds of a process's silence, or of one call into the environment, that end the run", gt=0
    )

    @property
    def is_published(self) -> bool:
        """Whether the preset is another's recipe."""
        return self.preset in ("paper", "pebble")


class WindowSettings(Section):
    """The labelling window and the episode viewer."""

    group = Group.WINDOW

    zoom: float = setting(2.0, "enlarges clips, as far as the screen allows", gt=0, le=32)


class WebSettings(Section):
    """The page's server."""

    group = Group.WEB

    ui: Literal["auto", "window", "web"] = setting(
        "auto",
        "where a person labels; auto is the window where there is a display, else the page. web gives any run a page",
    )
    host: str = setting("127.0.0.1", "the address that the page is served on", min_length=1)
    port: int | None = setting(None, "the page's port; by default a free one", ge=0, le=65535)
    user_response_timeout: float = setting(
        60.0, "seconds before an unanswered pair is offered to another labeller", gt=0
    )
