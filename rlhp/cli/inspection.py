"""Commands that look at a stored run: `evaluate`, `export_policy`, `export_reward`, `audit` and `show_prefs`."""

import argparse
import contextlib
import importlib.util
import json
import time
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from rlhp.cli.flags import first_seed
from rlhp.core.errors import StorageError, UsageError
from rlhp.runs.terminal import Terminal, say
from rlhp.runtime import machine

if TYPE_CHECKING:
    from rlhp.exchange.onnx_model import Model


def evaluate(arguments: argparse.Namespace) -> int:
    from rlhp.policy import evaluation
    from rlhp.runs.problems import choose_workers
    from rlhp.runs.settings import validate
    from rlhp.runs.stored import StoredRun

    terminal = Terminal(to_stderr=True)
    run = StoredRun(arguments.run, terminal.warn, arguments.supplied)
    settings, spec = validate(arguments.given, run.settings.flat()), run.spec
    seed, episodes = first_seed(arguments, settings), arguments.episodes or settings.training.eval_episodes
    act = run.player(seed, arguments.deterministic, arguments.random)
    workers = choose_workers(settings, spec)
    with terminal.progress():
        work = evaluation.evaluate(spec, act, episodes, seed, settings.acting.max_n_noops, machine.cores(), workers)
        result = evaluation.finish(work, lambda share: terminal.show_share(share, f"{episodes:,} episodes"))
    if arguments.json:
        say(json.dumps({"env": spec.id, "seed": seed, **asdict(result)}))
        return 0
    say(
        f"{spec.id}, {result.episodes} episodes: true return {result.mean:.2f} (deviation {result.std:.2f}, "
        f"from {result.min:.2f} to {result.max:.2f}), {result.mean_length:.0f} steps on average"
    )
    if result.success_rate is not None:
        say(f"Success rate: {result.success_rate:.0%}")
    tables = result.action_counts or []
    for name, counts in (
        [("Actions", tables)] if isinstance(tables, dict) else [(f"Actions[{i}]", t) for i, t in enumerate(tables)]
    ):
        say(f"{name} taken: {', '.join(f'{action} × {count:,}' for action, count in counts.items())}")
    return 0


def export_policy(arguments: argparse.Namespace) -> int:
    from rlhp.runs.stored import StoredRun
    from rlhp.storage.files import empty_folder

    as_onnx = _wants_onnx(arguments.target)
    policy = StoredRun(arguments.run, Terminal().warn, arguments.supplied).policy
    with machine.muted_stderr():
        if as_onnx:
            from rlhp.exchange import onnx_model

            return _write_onnx(onnx_model.of_policy(policy), arguments.target)
        from rlhp.exchange import saved_model

        saved_model.export(policy, empty_folder(arguments.target, unless="saved_model.pb"))
    say(f"Wrote {arguments.target}. With TensorFlow alone: actions = tf.saved_model.load(folder)(observations)")
    return 0


def export_reward(arguments: argparse.Namespace) -> int:
    from rlhp.runs.stored import StoredRun
    from rlhp.storage.files import empty_folder

    as_onnx = _wants_onnx(arguments.target)
    ensemble = StoredRun(arguments.run, Terminal().warn, arguments.supplied).ensemble
    with machine.muted_stderr():
        if as_onnx:
            from rlhp.exchange import onnx_model

            return _write_onnx(onnx_model.of_reward(ensemble), arguments.target)
        from rlhp.exchange import saved_model

        saved_model.export_reward(ensemble, empty_folder(arguments.target, unless="saved_model.pb"))
    call = "tf.saved_model.load(folder)(observations, actions, next_observations)"
    say(f"Wrote {arguments.target}. With TensorFlow alone: rewards = {call}")
    return 0


def _wants_onnx(target: Path) -> bool:
    """A missing extra is named before the slow imports."""
    from rlhp.envs.suites.base import install_extra

    if not target.name.lower().endswith(".onnx"):
        return False
    if not all(map(importlib.util.find_spec, ("onnx", "tf2onnx"))):
        raise UsageError(f"Writing {target} needs {install_extra('onnx')}")
    return True


def _write_onnx(model: "Model", target: Path) -> int:
    from rlhp.storage.files import write_atomically

    try:
        write_atomically(target.expanduser(), model.data)
    except StorageError as error:
        raise UsageError(f"{error} Choose another file.") from None
    say(f"Wrote {target}, for onnxruntime. {model.description}")
    return 0


def show_prefs(arguments: argparse.Namespace) -> int:
    from rlhp.preferences.progress import Progress
    from rlhp.preferences.query_queue import QueryQueue
    from rlhp.runs.console import offer_link
    from rlhp.runs.job import Job
    from rlhp.runs.resume import stored_settings
    from rlhp.runs.settings import validate
    from rlhp.runs.wiring.web import web_server
    from rlhp.runtime import signals
    from rlhp.runtime.spawning import exit_status
    from rlhp.storage.run_folder import BusyError, RunFolder
    from rlhp.video.episodes import EpisodeClips
    from rlhp.video.renderer import Renderer
    from rlhp.web.site import open_site

    warn = Terminal().warn
    folder = RunFolder.find(arguments.run)
    settings, spec = stored_settings(folder, supplied=arguments.supplied)
    address = validate(arguments.given)  # not the run's own: its host may be open to others, its port in use
    with contextlib.ExitStack() as stack:
        database = stack.enter_context(folder.open_database())
        read_only = False
        try:
            stack.enter_context(folder.writing())
        except BusyError as error:
            read_only = True
            warn(f"{str(error).removesuffix(' Stop it first.')} The labels are shown, but cannot be changed here.")
        site = open_site(address.web.host, address.web.port, None, warn)
        heard = stack.enter_context(signals.listening())
        renderer = stack.enter_context(contextlib.closing(Renderer(spec)))
        queue = QueryQueue(database, Progress("stored"), settings.web.user_response_timeout)
        job = Job(folder.mode, settings, spec, folder, "web", site)
        server = stack.enter_context(
            contextlib.closing(web_server(job, queue, renderer, EpisodeClips(renderer), read_only))
        )
        offer_link(f"{queue.counts.labels:,} labels", site.link)
        say("Ctrl-C ends this. Changes are saved as they are made; `resume` trains on them.")
        while not heard.signal:
            server.step([])
            time.sleep(0.1)
    return exit_status(heard.signal)


def audit(arguments: argparse.Namespace) -> int:
    from rlhp.runs.stored import StoredRun
    from rlhp.storage.files import write_atomically
    from rlhp.storage.run_folder import REWARD_CHECKPOINTS

    run = StoredRun(arguments.run, Terminal().warn, arguments.supplied)
    run.checkpoint(REWARD_CHECKPOINTS)  # its absence is named before the slow imports
    with run.folder.open_database() as database:
        run.load_tensorflow()
        from rlhp.analysis.audit import findings, page, verdict

        found, truth, ranked = findings.examine(run, database)
        judged = verdict.judge(found)
        if arguments.json:
            say(json.dumps({**asdict(judged), **asdict(found), "true_reward": truth and asdict(truth)}))
            return 0
        say(f"{judged.verdict}\n{judged.advice}\n")
        for name, value in page.figures(found, truth):
            say(f"  {name:<46}{value}")
        write_atomically(run.folder.audit, page.write(run, database, judged, found, truth, ranked))
    say(f"\nPlots, clips and the most disputed labels: {run.folder.audit}")
    return 0
