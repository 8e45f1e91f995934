"""MiniGrid and BabyAI."""

from typing import Any

from rlhp.core.spec import Recipe
from rlhp.envs.pictures import captioned
from rlhp.envs.suites.base import Ending, Env, Redrawn, Suite

_SIDE = 320


class MiniGrid(Suite):
    package = "minigrid"
    ids = "(MiniGrid|BabyAI)-.+"
    modules = ("minigrid",)
    install = "MiniGrid. Run: pip install minigrid"

    def episode_steps(self, env: Env) -> int | None:
        """BabyAI's changes with the mission."""
        return None if hasattr(env.unwrapped, "fixed_max_steps") else int(env.get_wrapper_attr("max_steps"))

    def succeeded(self, env: Env, ending: Ending) -> bool | None:
        has_goal = type(env.unwrapped).__name__ != "PlaygroundEnv"
        return ending.terminated and ending.reward > 0 if has_goal else None

    def shown(self, env: Env, recipe: Recipe) -> Env:
        if "tile_size" not in recipe.kwargs:
            tiles = max(env.get_wrapper_attr("width"), env.get_wrapper_attr("height"))
            env.set_wrapper_attr("tile_size", min(max((recipe.clip_size or _SIDE) // tiles, 16), 64))
        return Redrawn(env, _with_mission)


def _with_mission(env: Any) -> Any:
    return captioned(env.render(), env.get_wrapper_attr("mission"), lines=2)
