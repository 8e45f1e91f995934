"""Commands that look at a stored run: `evaluate` and `show_prefs`."""

import argparse
import contextlib
import json
import time
from dataclasses import asdict

from rlhp import machine
from rlhp.cli.terminal import Terminal, say
from rlhp.errors import UsageError


def evaluate(arguments: argparse.Namespace) -> int:
    from rlhp.launch.resume import stored_settings
    from rlhp.policy import evaluation
    from rlhp.seeding import evaluation_seed, generator
    from rlhp.storage.checkpoints import part
    from rlhp.storage.run_folder import POLICY_CHECKPOINTS, RunFolder, find_checkpoint

    if arguments.episodes is not None and arguments.episodes < 1:
        raise UsageError(f"--episodes cannot be {arguments.episodes}: it should be at least 1.")
    if arguments.first_seed is not None and not 0 <= arguments.first_seed < 2**32:
        raise UsageError(f"--seed cannot be {arguments.first_seed}: it should be from 0 to {2**32 - 1}.")
    folder = RunFolder.find(arguments.run)
    settings, spec = stored_settings(folder)
    seed = evaluation_seed(settings.seed) if arguments.first_seed is None else arguments.first_seed
    if arguments.random:
        act = evaluation.random_policy(spec, generator(seed, "evaluation"))
    else:
        is_reward = folder.reward_checkpoints.path in arguments.run.absolute().parents
        checkpoint = find_checkpoint(folder.path if is_reward else arguments.run, POLICY_CHECKPOINTS, Terminal().warn)
        from rlhp.policy.agent import Agent

        agent = Agent(spec, settings)
        agent.load(part("model", checkpoint.arrays))
        act = agent.player(seed, arguments.deterministic)
    episodes = arguments.episodes or settings.eval_episodes
    result = evaluation.finish(evaluation.evaluate(spec, act, episodes, seed, settings.max_n_noops, machine.cores()))
    if arguments.json:
        say(json.dumps({"env": spec.id, "seed": seed, **asdict(result)}))
    else:
        say(
            f"{spec.id}, {result.episodes} episodes: true return {result.mean:.2f} (deviation {result.std:.2f}, "
            f"from {result.min:.2f} to {result.max:.2f}), {result.mean_length:.0f} steps on average"
        )
    return 0


def show_prefs(arguments: argparse.Namespace) -> int:
    from rlhp.cli.running import offer_link
    from rlhp.job import Job
    from rlhp.launch.resume import stored_settings
    from rlhp.launch.settings import validate
    from rlhp.launch.site import open_site
    from rlhp.preferences.desk import Board, Desk
    from rlhp.preferences.web.server import WebServer
    from rlhp.runtime import signals
    from rlhp.spawning import exit_status
    from rlhp.storage.run_folder import BusyError, RunFolder
    from rlhp.video.episodes import EpisodeClips
    from rlhp.video.renderer import Renderer

    warn = Terminal().warn
    folder = RunFolder.find(arguments.run)
    settings, spec = stored_settings(folder)
    address = validate(arguments.given)  # not the run's own: its host may be open to others, its port in use
    with contextlib.ExitStack() as stack:
        database = stack.enter_context(folder.open_database())
        read_only = False
        try:
            stack.enter_context(folder.writing())
        except BusyError as error:
            read_only = True
            warn(f"{str(error).removesuffix(' Stop it first.')} The labels are shown, but cannot be changed here.")
        site = open_site(address.host, address.port, None, warn)
        heard = stack.enter_context(signals.listening())
        renderer = stack.enter_context(contextlib.closing(Renderer(spec)))
        desk = Desk(database, Board("stored"), settings.user_response_timeout)
        job = Job(folder.mode, settings, spec, folder, "web", site)
        server = stack.enter_context(
            contextlib.closing(WebServer(job, desk, renderer, EpisodeClips(renderer), read_only))
        )
        offer_link(f"{desk.counts.labels:,} labels", site.link)
        say("Ctrl-C ends this. Changes are saved as they are made; `resume` trains on them.")
        while not heard.signal:
            server.tick()
            time.sleep(0.1)
    return exit_status(heard.signal)
