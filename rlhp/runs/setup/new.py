"""Starting a run."""

import contextlib
import itertools
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

from rlhp.config.modes import Mode
from rlhp.config.reward import REWARD_NETWORKS, RewardNetworkSettings, SparseSettings
from rlhp.config.settings import Settings
from rlhp.core.checkpoint import Checkpoint, part, prefixed
from rlhp.core.errors import UsageError
from rlhp.core.imports import NOTHING, Supplied
from rlhp.core.model_files import is_model_file
from rlhp.core.spec import EnvSpec
from rlhp.core.view import View
from rlhp.envs import charts, scores
from rlhp.envs.makers import robot_of
from rlhp.envs.metrics import with_info_keys, with_scene
from rlhp.envs.running_statistics import refuse_running_statistics
from rlhp.exchange import original
from rlhp.preferences.advisor import Told
from rlhp.preferences.words import wish_in
from rlhp.reward.feedback.label_record import labels_known
from rlhp.reward.model.fit import formulas_in
from rlhp.runs.job import Job
from rlhp.runs.output.terminal import say
from rlhp.runs.setup import checks, plugins
from rlhp.runs.setup.clips import lengthened
from rlhp.runs.setup.encoding import check_spaces, fitted_to
from rlhp.runs.setup.ignored import ignored
from rlhp.runs.setup.memory import first_room
from rlhp.runs.setup.preparing import Survey, Warn, prepare, surveyed
from rlhp.runs.setup.recorded import check_clips, with_recorded
from rlhp.runs.setup.recorded_env import with_recorded_env
from rlhp.runs.setup.settings import fitted_to_a_person, resolve, validate
from rlhp.runs.setup.terms import asked_terms, warn_of_missing_info
from rlhp.runs.setup.words import first_terms, rests_on_words, what_is_sent
from rlhp.runs.wiring.checkpoint_header import checkpoint_header
from rlhp.runs.wiring.plan import check_plan, first_plan, labels_of
from rlhp.storage import settings_file
from rlhp.storage.checkpoints import CheckpointFolder
from rlhp.storage.database import Database
from rlhp.storage.files import write_atomically
from rlhp.storage.run_folder import POLICY_CHECKPOINTS, REWARD_CHECKPOINTS, RunFolder, find_checkpoint
from rlhp.storage.settings_file import Given
from rlhp.storage.terms import store_terms
from rlhp.terms.given import has_guesses
from rlhp.terms.info import info_keys, reading_only
from rlhp.web.site import remember


@contextlib.contextmanager
def new_run(
    mode: Mode,
    given: Mapping[str, Given],
    command: list[str],
    warn: Warn,
    supplied: Supplied = NOTHING,
    trial: Survey | None = None,
) -> Iterator[Job]:
    """A run of rlhp's own learner. trial: for `check`. It stands for the usual survey, and no folder is made."""
    given = with_recorded_env(plugins.loaded(given))
    settings, spec = resolve(given, supplied, loaded_algo=lambda: _loaded_algo(validate(given).for_mode(mode)))
    settings = settings.for_mode(mode)
    refuse_running_statistics(spec)
    survey, exploration = trial or surveyed, settings.exploration_steps
    with created(settings, spec, given, command, warn, supplied, survey, exploration, makes_folder=not trial) as job:
        yield job


@contextlib.contextmanager
def created(
    settings: Settings,
    spec: EnvSpec,
    given: Mapping[str, Given],
    command: list[str],
    warn: Warn,
    supplied: Supplied,
    survey: Survey,
    exploration: int,
    makes_folder: bool = True,
) -> Iterator[Job]:
    """Checks all that can be checked, and only then makes the folder. Holds its lock until the end."""
    checks.check_settings(settings, spec)
    folder = RunFolder(_choose_path(settings))
    folder.check_unused()
    sources = {
        POLICY_CHECKPOINTS: settings.acting.load_policy_ckpt_dir,
        REWARD_CHECKPOINTS: settings.reward.load_ckpt_dir,
    }
    loaded = {kind: find_checkpoint(path, kind, warn) for kind, path in sources.items() if path}
    built_on = [(sources[kind], found.values["spaces"]) for kind, found in loaded.items()]
    paths = settings.loading.prefs_dirs or ()
    built_on += [(path, RunFolder.find(path).record()["spaces"]) for path in paths if not original.files_at(path)]
    spec = fitted_to(spec, built_on[0][1]) if built_on else spec
    for source, spaces in built_on:
        check_spaces(spaces, spec, source)
    if earlier := loaded.get(REWARD_CHECKPOINTS):  # a reward goes on with the frames that it was trained on
        spec = scores.as_recorded(spec, earlier.values)
    settings = _fitted_to_networks(settings, given, loaded)
    terms = asked_terms(settings, spec, given)
    spec = with_info_keys(spec, info_keys([*(term.formula for term in terms), *formulas_in(earlier)]), warn)
    if spec.has_physics and _may_need_scene(settings):
        spec = with_scene(spec)
    requests = Database(None, create=True)
    if asks_now := makes_folder and rests_on_words(settings, terms):
        say(what_is_sent(settings, spec))
        terms = first_terms(settings, spec, requests, terms, warn)
    settings = lengthened(settings, spec, (term.formula for term in terms), given)
    if spec.is_charted and terms and not spec.recipe.chart:
        chart = charts.shown(
            spec, (one for term in terms for one in term.formula.parts() if one in term.formula.signals)
        )
        settings, spec = settings.with_flat(chart=chart), spec.seen_in(View(spec.recipe.camera, chart))
    if settings.asks_a_person and "min_segments_to_test" not in given:
        settings = fitted_to_a_person(settings, spec)
    check_plan(settings, has_guesses(terms) or rests_on_words(settings, terms))
    settings, spec, recorded = with_recorded(settings, spec, warn)
    with contextlib.ExitStack() as stack:
        labels = stack.enter_context(_merged_labels(paths, spec)) if paths else None
        if labels:
            warn_of_missing_info(labels, reading_only(spec, (term.formula for term in terms)).info_keys, warn)
        plan = first_plan(settings, labels.counts().labels if labels else 0, exploration)
        job = prepare(Job(settings, spec, folder, has_asked_model=asks_now), plan.n_prefs > 0, warn, supplied, survey)
        room = first_room(job, terms, loaded)
        if job.ui and "dataset" in recorded and plan.first_labels:
            check_clips(job, recorded["dataset"])
        for text in ignored(given, settings, spec, job.ui):
            warn(text)
        if not makes_folder:
            yield job
            return

        stack.enter_context(folder.creating())
        settings_file.write(folder.config, settings)
        if robot := robot_of(spec.recipe):
            write_atomically(folder.robot, robot.archive)
        # Earlier work is copied in, so that the run never needs it again.
        for name, episodes in recorded.items():
            folder.recorded.write(name, episodes)
        for kind, checkpoint in loaded.items():
            CheckpointFolder(folder.path / kind).write(
                0, _inherited(checkpoint, settings, spec), best=True, keep=settings.run.max_ckpts
            )
        with labels_of(folder, settings, create=True) as database:
            if labels:
                database.copy_labels_from(labels)
                labels.close()
            database.instruct(settings.instructions)
            plan.store(database)
            store_terms(database, terms)
            if requests.usage().requests:
                database.copy_requests_from(requests)
                Told(wish_in(database, settings.person.instructions)).store(database)
            requests.close()
        if job.site:
            remember(job.site, folder.web)
        environment = {"spaces": spec.spaces(), "traits": asdict(spec.traits), "suite_views": True}
        environment |= {"info_keys": spec.info_keys} if spec.info_keys else {}
        environment |= {"encoding": spec.observations.encoding._asdict(), "memory": room._asdict()}
        environment |= {"own_learner": True} if job.has_own_learner else {}
        folder.complete(mode=settings.mode, command=command, **environment, **scores.record(spec), seconds=0.0)
        yield job


def _may_need_scene(settings: Settings) -> bool:
    """Words or a pose may come to name any of its signals. Recorded episodes lack them."""
    is_told = settings.takes_words and (settings.asks_a_person or settings.model.url)
    is_asked = settings.has_term_reward and settings.flat()["scene_signals"]
    return bool(is_asked or (is_told and not (settings.labels.dataset or settings.acting.demonstrations)))


def _fitted_to_networks(settings: Settings, given: Mapping[str, Given], loaded: Mapping[str, Checkpoint]) -> Settings:
    """Loaded networks keep their shapes. Code that only a checkpoint names is never imported."""
    networks = {name: value for found in loaded.values() for name, value in found.values["network"].items()}
    named = networks | (loaded[POLICY_CHECKPOINTS].values if POLICY_CHECKPOINTS in loaded else {})
    for flag in plugins.named_in(named) - settings.plugins.keys():
        raise UsageError(f"The checkpoint to start from was made by the plug-in {named[flag]}. Give that as --{flag}.")
    kind = networks.get("reward_network")
    if kind and kind != settings.reward.network.kind and "reward_network" not in given:
        networks |= REWARD_NETWORKS[kind].defaults
    kept = {*given, *(SparseSettings.fields().keys() - RewardNetworkSettings.fields().keys())}  # terms have no shape
    return settings.with_flat(**{name: value for name, value in networks.items() if name not in kept})


def _loaded_algo(asked: Settings) -> str | None:
    """A learner that can go on from the policy which is loaded, if one is."""
    path = asked.acting.load_policy_ckpt_dir
    return str(find_checkpoint(path, POLICY_CHECKPOINTS, lambda text: None).values["algo"]) if path else None


def _choose_path(settings: Settings) -> Path:
    if settings.run.log_dir:
        return settings.run.log_dir
    runs = Path("runs").absolute()
    if settings.run.name:
        return RunFolder.named(settings.run.name).path
    env = settings.env.id
    env = Path(env).stem if is_model_file(env) else env.rpartition(":")[2].replace("/", "-")
    name = f"{env}_{time.strftime('%Y%m%d-%H%M%S')}_seed{settings.run.seed}"
    candidates = (runs / (f"{name}_{n}" if n > 1 else name) for n in itertools.count(1))
    return next(path for path in candidates if not path.exists())


def _inherited(found: Checkpoint, settings: Settings, spec: EnvSpec) -> Checkpoint:
    """Only the model: counters, optimiser and generator start afresh."""
    values = checkpoint_header(found.values["kind"], settings, found.values["spaces"])
    if found.values["kind"] == REWARD_CHECKPOINTS:
        values |= {"inherited_labels": labels_known(found), **scores.record(spec)}
    return Checkpoint(prefixed("model", part("model", found.arrays)), values)


@contextlib.contextmanager
def _merged_labels(paths: Sequence[Path], spec: EnvSpec) -> Iterator[Database]:
    """All are read, and so checked, before the new run's folder is made."""
    with Database(None, create=True) as merged:
        for path in paths:
            with _open_labels(path, spec) as database:
                merged.copy_labels_from(database)
        if not merged.counts().trainable:
            raise UsageError(f"{', '.join(map(str, paths))} has no labels to train on. Gather some with {Mode.GATHER}.")
        yield merged


@contextlib.contextmanager
def _open_labels(path: Path, spec: EnvSpec) -> Iterator[Database]:
    if files := original.files_at(path):
        with Database(None, create=True) as database:
            for file in files:
                original.copy_labels(file, spec, database)
            yield database
    else:
        with RunFolder.find(path).open_database() as database:
            yield database
