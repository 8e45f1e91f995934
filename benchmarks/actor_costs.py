"""What a step costs an actor, the network and the learner, and so how many actors one learner can keep up with.

Each is timed on one core, with the preset's settings.

OPENBLAS_NUM_THREADS=1 python -m benchmarks.actor_costs
"""

import pickle
import time
from dataclasses import replace
from functools import partial
from statistics import median
from typing import Any

import numpy as np

from rlhp.core.segments import Capture
from rlhp.envs.make import make_batch
from rlhp.networks.backends.tensorflow import use_threads
from rlhp.policy.acting.actor import Actor
from rlhp.policy.acting.remote import PackedRollout
from rlhp.policy.learners.interface import make_learner
from rlhp.policy.rewards.sources import EnsembleReward
from rlhp.runs.setup.settings import resolve
from rlhp.runs.stored.reward_function import new_ensemble
from rlhp.runtime import machine
from rlhp.runtime.component import finish
from rlhp.runtime.messages import Clearance, Weights
from rlhp.storage.settings_file import Given

TASKS: dict[str, dict[str, Any]] = {
    "HalfCheetah": {"env": "HalfCheetah-v5"},
    "Breakout": {"env": "BreakoutNoFrameskip-v4"},
    "Pendulum, rendered": {"env": "Pendulum-v1", "observe": "render"},
}
ROLLOUTS = 4  # the first traces the graphs, and is left out


def costs(values: dict[str, Any]) -> str:
    (settings, spec), rng = resolve({n: Given(v, n) for n, v in values.items()}), np.random.default_rng(0)
    acting, learner = settings.acting, make_learner(spec, settings.learner, rng, 0)
    reward = EnsembleReward(ensemble := new_ensemble(spec, settings), spec.hides_ends)
    reward.receive(Weights(1, ensemble.arrays(), Clearance(1, 1, final=True)))
    make_envs = partial(make_batch, spec, acting.n_envs, acting.max_n_noops, may_draw_here=True)
    actor = Actor(spec, make_envs, acting, settings.labels.segment_length, rng)
    actor.start(Capture.REPLAY)
    steps, rows = acting.n_envs * acting.steps_per_update, []
    for _ in range(ROLLOUTS):
        start, order = time.process_time(), pickle.dumps(learner.policy.snapshot())
        ordered = time.process_time()
        parcel = pickle.dumps(PackedRollout.of(finish(actor.collect(pickle.loads(order))), spec.stack))
        acted = time.process_time()
        transitions = pickle.loads(parcel).opened().transitions
        learner.observe(replace(transitions, is_stale=True))
        learner.update(reward, settings.training.lr)
        rows.append((acted - ordered, time.process_time() - acted + ordered - start, len(parcel)))
    actor.close()
    acts, learns, size = (median(column) / steps for column in zip(*rows[1:], strict=True))
    return (
        f"actor {1000 * acts:.2f} ms, learner {1000 * learns:.2f} ms, {size / 1000:.1f} kB a step; weights "
        f"{len(order) / 1000:.0f} kB; at most {1 / learns:,.0f} steps a second, from {acts / learns:.1f} actors"
    )


if __name__ == "__main__":
    machine.prepare_libraries()
    use_threads(1)
    for name, values in TASKS.items():
        print(f"{name}: {costs(values)}", flush=True)
