"""Segments from outside a run, cut as the run would cut them."""

from rlhp.config.settings import Settings
from rlhp.core.segments import Capture, Recording
from rlhp.core.spec import EnvSpec
from rlhp.envs import recorder
from rlhp.envs.acting import Act
from rlhp.envs.make import make_batch, most_instances
from rlhp.runtime.hangs import watched


def play(
    spec: EnvSpec, settings: Settings, act: Act, count: int, seed: int, n_envs: int, capture: Capture
) -> list[Recording]:
    """Where clips are charts, each two environments share their starts and their luck."""
    alike = 1 + spec.is_charted
    acting, n_envs = settings.acting, most_instances(spec, max(n_envs, alike * (count > 1)))
    with watched(spec.id, spec.recipe.hang_timeout):
        envs = make_batch(spec, n_envs, acting.max_n_noops, capture, time_limit=acting.train_episode_steps)
        return recorder.play(
            envs, spec, act, [seed + i // alike for i in range(n_envs)], settings.labels.segment_length, count
        )
