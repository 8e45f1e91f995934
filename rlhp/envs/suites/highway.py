"""highway-env."""

from collections.abc import Callable
from typing import Any

from rlhp.core.spec import Recipe
from rlhp.envs.pictures import captioned
from rlhp.envs.suites.base import Ending, Env, Redrawn, Suite

# What a task asks beyond not crashing, by its class or its nearest base here. The exit and parking say it in `info`.
# Lane keeping has only a return, and so has the roundabout, where a car that waits never crashes.
_GOALS: dict[str, Callable[[Any, Ending], bool]] = {
    **dict.fromkeys(("HighwayEnv", "RacetrackEnv", "TwoWayEnv", "UTurnEnv"), lambda env, ending: env.vehicle.on_road),
    "IntersectionEnv": lambda env, ending: all(map(env.has_arrived, env.controlled_vehicles)),
    "MergeEnv": lambda env, ending: ending.terminated and env.vehicle.on_road,
    "RandomRoadEnv": lambda env, ending: env.vehicle_parked,
}


class Highway(Suite):
    package = "highway_env"
    ids = (
        r"(exit|highway|intersection|lane-keeping|merge|parking|racetrack|random-road|roundabout|two-way|u-turn)(-.+)?"
    )
    modules = ("highway_env",)
    install = "highway-env. Run: pip install highway-env"

    def episode_steps(self, env: Env) -> int | None:
        config = env.get_wrapper_attr("config")
        if "max_timesteps" in config:  # which it counts in seconds, and must pass
            return round(config["max_timesteps"] * config["policy_frequency"]) + 1
        return round(config["duration"] * config["policy_frequency"]) if "duration" in config else None

    def succeeded(self, env: Env, ending: Ending) -> bool | None:
        inner: Any = env.unwrapped
        if not (goal := next((_GOALS[kind.__name__] for kind in type(inner).__mro__ if kind.__name__ in _GOALS), None)):
            return None
        return bool(goal(inner, ending) and not any(car.crashed for car in inner.controlled_vehicles))

    def observation_names(self, env: Env) -> list[str]:
        seen = env.get_wrapper_attr("observation_type")
        cars = ["own car", *(f"car {i}" for i in range(1, getattr(seen, "vehicles_count", 0)))]
        return [f"{car} {feature}" for car in cars for feature in getattr(seen, "features", ())]

    def shown(self, env: Env, recipe: Recipe) -> Env:
        return Redrawn(env, _with_speed)


def _with_speed(env: Any) -> Any:
    """The camera follows the car, so its speed shows only if it is written."""
    inner, frame = env.unwrapped, env.render()
    if not inner.viewer.enabled:  # it switches itself off under SDL's dummy driver
        inner.viewer.enabled = True
        frame = env.render()
    inner.enable_auto_render = False  # or each step would draw frames that nobody sees
    return captioned(frame, "crashed" if inner.vehicle.crashed else f"{3.6 * inner.vehicle.speed:.0f} km/h")
