"""Commands that look at a stored run: `evaluate`, `export_policy` and `export_reward`."""

import argparse
import importlib.util
import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from rlhp.cli.stored import first_seed, opened, write_chosen
from rlhp.core.errors import UsageError
from rlhp.envs.metrics import with_metrics
from rlhp.envs.suites.base import install_extra
from rlhp.exchange import python_file
from rlhp.policy.evaluation import scoring
from rlhp.runs.output.terminal import Terminal, say
from rlhp.runs.setup.env_problems import choose_workers
from rlhp.runs.setup.settings import validate
from rlhp.runtime import machine
from rlhp.runtime.component import finish
from rlhp.storage.files import empty_folder

if TYPE_CHECKING:
    from rlhp.exchange.onnx_model import Model

_MEMORY = ", where memory is float64 [batch, {}], and 0 as an episode begins"


def evaluate(arguments: argparse.Namespace) -> int:
    run, terminal = opened(arguments), Terminal(to_stderr=True)
    settings, spec = validate(arguments.given, run.settings.flat()), run.spec
    if settings.env.metrics and "metric" in arguments.given:
        spec = with_metrics(spec, settings.env.metrics)
    seed, episodes = first_seed(arguments, settings), arguments.episodes or settings.training.eval_episodes
    act = run.player(seed, arguments.deterministic, arguments.random)
    workers = choose_workers(settings, spec)
    with terminal.progress():
        work = scoring.evaluate(spec, act, episodes, seed, settings.acting.max_n_noops, workers)
        result = finish(work, lambda share: terminal.show_share(share, f"{episodes:,} episodes"))
    if arguments.json:
        say(json.dumps({"env": spec.id, "seed": seed, **asdict(result)}))
        return 0
    say(
        f"{spec.id}, {result.episodes} episodes: true return {result.mean:.2f} (deviation {result.std:.2f}, "
        f"from {result.min:.2f} to {result.max:.2f}), {result.mean_length:.0f} steps on average"
    )
    for line in result.other_scores():
        say(line)
    tables = result.action_counts or []
    for name, counts in (
        [("Actions", tables)] if isinstance(tables, dict) else [(f"Actions[{i}]", t) for i, t in enumerate(tables)]
    ):
        say(f"{name} taken: {', '.join(f'{action} × {count:,}' for action, count in counts.items())}")
    return 0


def export_policy(arguments: argparse.Namespace) -> int:
    as_onnx = _wants_onnx(arguments.target)
    run = opened(arguments)
    policy = run.policy
    with machine.muted_stderr():
        if as_onnx:
            from rlhp.exchange import onnx_model

            return _write_onnx(onnx_model.of_policy(policy), arguments.target)
        from rlhp.exchange import graphs, saved_model

        memory = graphs.exportable(policy).memory.size
        saved_model.export(policy, empty_folder(arguments.target, unless="saved_model.pb"))
    sampling = f"To sample, add noise=, standard normal float32 [batch, {run.spec.action_size}]."
    call = "actions = tf.saved_model.load(folder)(observations)"
    if memory:
        call = f"actions, memory = tf.saved_model.load(folder)(observations, memory){_MEMORY.format(memory)}"
    say(f"Wrote {arguments.target}. With TensorFlow alone: {call}. {sampling}")
    return 0


def export_reward(arguments: argparse.Namespace) -> int:
    as_onnx = _wants_onnx(arguments.target)
    run = opened(arguments)
    ensemble, gamma = run.ensemble, run.settings.learner.gamma
    if arguments.target.suffix.lower() == ".py":
        write_chosen(arguments.target, python_file.of_reward(ensemble, gamma))
        call = "reward(observation, action, next_observation, info, terminated)"
        say(f"Wrote {arguments.target}. With NumPy alone: reward = Reward(), reward.reset(), and at each step {call}")
        return 0
    with machine.muted_stderr():
        if as_onnx:
            from rlhp.exchange import onnx_model

            return _write_onnx(onnx_model.of_reward(ensemble, gamma, run.reward_moments()), arguments.target)
        from rlhp.exchange import graphs, saved_model

        graphs.weights_of(ensemble)  # a reward that is refused leaves the folder as it was
        saved_model.export_reward(ensemble, gamma, empty_folder(arguments.target, unless="saved_model.pb"))
    model = "tf.saved_model.load(folder)(observations, actions, next_observations"
    call = f"rewards = {model}, terminated)"
    if width := graphs.carried_by(ensemble):
        call = f"rewards, memory = {model}, memory, terminated){_MEMORY.format(width)}"
    say(f"Wrote {arguments.target}. With TensorFlow alone: {call}")
    return 0


def _wants_onnx(target: Path) -> bool:
    """A missing extra is named before TensorFlow is loaded."""
    if not target.name.lower().endswith(".onnx"):
        return False
    if not all(map(importlib.util.find_spec, ("onnx", "tf2onnx"))):
        raise UsageError(f"Writing {target} needs {install_extra('onnx')}")
    return True


def _write_onnx(model: "Model", target: Path) -> int:
    write_chosen(target, model.data)
    say(f"Wrote {target}, for onnxruntime. {model.description}")
    return 0
