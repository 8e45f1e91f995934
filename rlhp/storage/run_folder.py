"""Where things are in a run folder, and who may write there."""

import contextlib
import secrets
import shutil
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import filelock

from rlhp.config.modes import Mode
from rlhp.core.checkpoint import Checkpoint
from rlhp.core.errors import FalseStartError, StorageError, UsageError
from rlhp.core.model_files import KEPT
from rlhp.storage import checkpoints
from rlhp.storage.checkpoints import CheckpointFolder
from rlhp.storage.database import Database
from rlhp.storage.files import NO_LOCKS, read_json, write_atomically, write_json
from rlhp.storage.formats import Format
from rlhp.storage.migrations import record_1_to_2, record_2_to_3
from rlhp.storage.recorded import RecordedFolder
from rlhp.storage.stages import StageFolder
from rlhp.terms.room import Room

POLICY_CHECKPOINTS = "policy_checkpoints"
REWARD_CHECKPOINTS = "reward_predictor_checkpoints"
_RECORD_FORMAT = Format((record_1_to_2, record_2_to_3))
_UNFINISHED = ".creating"
_FRUITLESS = ".fruitless"  # the run ended early with nothing to lose, and nobody has added to it since
_DATABASE_LOCK = "preferences.db.lock"  # on a disk with no locks
_PATIENCE_SECONDS = 0.5  # a page holds the lock for a moment, to look at it or to change a label
_CONTENTS = (
    *("preferences.db-journal", "experience", "recorded", "stages", KEPT),
    *("run.json", "config.toml", "preferences.db", "metrics.jsonl", "events.jsonl", "summary.json", "web.json"),
    *("curves.png", "policy.mp4", "first_episode.mp4", "tensorboard", POLICY_CHECKPOINTS, REWARD_CHECKPOINTS),
)
_Opened = TypeVar("_Opened")


class BusyError(UsageError):
    pass


@dataclass(frozen=True)
class _Entry(Generic[_Opened]):
    """An attribute for the file or folder `name` of a run, which `kind` makes from its path."""

    name: str
    kind: Callable[[Path], _Opened]

    def __get__(self, run: "RunFolder", owner: type) -> _Opened:
        return self.kind(run.path / self.name)


@dataclass(frozen=True)
class RunFolder:
    path: Path

    config = _Entry("config.toml", Path)
    database = _Entry("preferences.db", Path)
    metrics = _Entry("metrics.jsonl", Path)
    events = _Entry("events.jsonl", Path)
    tensorboard = _Entry("tensorboard", Path)
    summary = _Entry("summary.json", Path)
    web = _Entry("web.json", Path)
    curves = _Entry("curves.png", Path)
    audit = _Entry("audit.html", Path)
    explanation = _Entry("explanation.png", Path)
    video = _Entry("policy.mp4", Path)
    first_video = _Entry("first_episode.mp4", Path)
    robot = _Entry(KEPT, Path)
    experience = _Entry("experience", Path)
    recorded = _Entry("recorded", RecordedFolder)
    stages = _Entry("stages", StageFolder)
    policy_checkpoints = _Entry(POLICY_CHECKPOINTS, CheckpointFolder)
    reward_checkpoints = _Entry(REWARD_CHECKPOINTS, CheckpointFolder)

    @classmethod
    def find(cls, path: Path) -> "RunFolder":
        """The run at `path`, or the one that a checkpoint folder is in."""
        path = path.expanduser().absolute()
        if not path.exists():
            raise UsageError(f"There is no folder {path}. Give the folder of a run.")
        inside_checkpoints = [p.parent for p in (path, path.parent) if p.name.endswith("_checkpoints")]
        for folder in [path, *inside_checkpoints]:
            if (folder / "run.json").is_file():
                run = cls(folder)
                run.record()
                return run
        raise UsageError(f"{path} holds no run: it has no run.json. Give the folder of a run.")

    @classmethod
    def named(cls, name: str) -> "RunFolder":
        if Path(name).is_absolute() or ".." in Path(name).parts:
            raise UsageError(f"--run_name {name!r} leaves runs/. Use --log_dir for a path.")
        return cls(Path("runs", name).absolute())

    def record(self) -> dict[str, Any]:
        """`run.json`: the mode, the command, the spaces, the environment's traits, and the seconds spent so far."""
        return read_json(self.path / "run.json", _RECORD_FORMAT)

    def update_record(self, **values: Any) -> None:
        before = self.record() if (self.path / "run.json").exists() else {}
        write_json(self.path / "run.json", before | values | {"format_version": _RECORD_FORMAT.version})

    @property
    def id(self) -> str:
        """Tells this run from another that had its folder or its port before."""
        return str(self.record()["id"])

    @property
    def memory_room(self) -> Room:
        return Room(**self.record()["memory"])

    @property
    def mode(self) -> Mode:
        return Mode(self.record()["mode"])

    @property
    def has_own_learner(self) -> bool:
        """Whether `PreferenceReward` made it. Its policy's checkpoints then hold only a count of steps."""
        return bool(self.record().get("own_learner"))

    def open_database(self) -> Database:
        if not self.database.exists():
            raise UsageError(f"{self.path} has no labels: there is no preferences.db. Give a run that asked for some.")
        return Database(self.database)

    @property
    def holds_run(self) -> bool:
        """One that a new run must not replace."""
        return (self.path / "run.json").exists() and not (self.path / _FRUITLESS).exists()

    @property
    def is_finished(self) -> bool:
        return self.summary.exists() and read_json(self.summary)["status"] == "finished"

    def _has_gained(self) -> bool:
        """Whether it has finished, or holds a label of its own or any training."""
        if self.is_finished:
            return True
        if self.database.exists():
            with self.open_database() as database:
                if database.counts().new or database.labels(limit=1, standing="withdrawn"):
                    return True
        could_learn = self.reward_checkpoints.newest() is not None or not self.database.exists()
        steps = could_learn and self.policy_checkpoints.progress().get("steps")
        return bool(steps or self.reward_checkpoints.progress().get("batches"))

    def check_unused(self) -> None:
        if self.holds_run:
            raise UsageError(
                f"{self.path} already holds a run. Choose another --log_dir, or continue it with `resume`."
            )
        if self.path.exists() and not self.path.is_dir():
            raise UsageError(f"{self.path} is a file. Give --log_dir a folder.")
        if self._is_left_over:
            return
        if taken := [name for name in _CONTENTS if (self.path / name).exists()]:
            raise UsageError(f"A run in {self.path} would overwrite its {taken[0]}. Choose another --log_dir.")

    @property
    def _is_left_over(self) -> bool:
        """Whether all that is here was left by a start that failed or was killed."""
        return any((self.path / mark).exists() for mark in (_UNFINISHED, _FRUITLESS))

    @contextlib.contextmanager
    def creating(self) -> Iterator[None]:
        """Holds the lock on a new folder. If the run never starts, what was made is removed again.

        If it starts, and ends before it has gained anything, it can be resumed, and a new run may also replace it.
        """
        made = [folder for folder in (self.path, *self.path.parents) if not folder.exists()]
        try:
            self.path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UsageError(f"Cannot make {self.path}: {error.strerror}. Choose another --log_dir.") from None
        with self._locked():
            self.check_unused()
            try:
                if self._is_left_over:
                    self._clear(_CONTENTS)
                write_atomically(self.path / _UNFINISHED, b"")
                self._clear([_FRUITLESS])
                yield
            except FalseStartError:
                self._remove(made)
                raise
            finally:
                if not (self.path / "run.json").exists():
                    self._remove(made)
                else:
                    with contextlib.suppress(UsageError, StorageError):  # what cannot be read may be worth keeping
                        if not self._has_gained():
                            write_atomically(self.path / _FRUITLESS, b"")

    def complete(self, **record: Any) -> None:
        """Ends `creating`'s work: a folder is a run once it has `run.json`."""
        self.update_record(id=secrets.token_hex(16), **record)
        self._clear([_UNFINISHED])

    def _clear(self, names: Iterable[str]) -> None:
        for path in (self.path / name for name in names):
            shutil.rmtree(path, ignore_errors=True)
            with contextlib.suppress(OSError):
                path.unlink()

    def _remove(self, made: list[Path]) -> None:
        self._clear([*_CONTENTS, _UNFINISHED, ".lock"])
        with contextlib.suppress(OSError):
            for folder in made:
                folder.rmdir()

    def _lock(self, patience: float) -> filelock.BaseFileLock:
        return filelock.FileLock(self.path / ".lock", patience, fallback_to_soft=False, thread_local=False)

    def is_locked(self) -> bool:
        """Whether a process is writing here."""
        if not (self.path / ".lock").exists():
            return False
        try:
            with self._lock(0):
                return False
        except OSError as error:
            return isinstance(error, filelock.Timeout)

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        """Admits one writer."""
        with self._locked():
            self._clear([_FRUITLESS])
            yield

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        """The system drops the lock with its holder, so a dead job blocks nothing."""
        lock = self._lock(_PATIENCE_SECONDS)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise BusyError(f"Another rlhp is writing to {self.path}. Stop it first.") from None
        except OSError as error:
            # Some network disks have no locks. Running unguarded is better than not running.
            if error.errno not in NO_LOCKS:
                raise BusyError(f"Cannot write to {self.path}: {error.strerror}.") from None
        self._clear([_DATABASE_LOCK])  # one that a killed writer left
        try:
            yield
        finally:
            lock.release()


def find_checkpoint(path: Path, kind: str, warn: Callable[[str], None]) -> Checkpoint:
    """The checkpoint at `path`, or the newest of `kind` in a run or in a folder of checkpoints."""
    path = path.expanduser().absolute()
    what = kind.removesuffix("_checkpoints").replace("_", " ")
    found: Checkpoint | None
    if (path / checkpoints.FILE_NAME).is_file():
        found = checkpoints.read(path)
    else:
        found = CheckpointFolder(RunFolder.find(path).path / kind).newest(warn)
    if found is None:
        raise UsageError(f"{path} has no {what} checkpoint. Give a run that trained one.")
    if found.values.get("own_learner"):
        raise UsageError(f"{path} has no policy, since its learner was your own. It has the labels and the reward.")
    if found.values["kind"] != kind:
        raise UsageError(f"{path} is not a {what} checkpoint. Give the run folder, or one in its {kind}.")
    return found
