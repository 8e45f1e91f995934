"""--profile: where a process's time goes, found by sampling its stack, so that no other code knows of it."""

import sys
import threading
import time
from collections import defaultdict
from types import FrameType

import psutil

from rlhp.runtime.messages import Profile

_SAMPLE_SECONDS = 0.005
_SWITCH_SECONDS = 1e-5  # or samples would fall only where the watched thread lets go of the interpreter
# A sample counts for the first of these that its stack passes through: (module, function or None, name).
_PARTS = (
    ("rlhp.runs.wiring", "make", "starting"),
    ("rlhp.runtime.child", "receive", "waiting"),
    ("rlhp.runtime.child", "send", "messages"),
    ("rlhp.policy.evaluation.final", None, "final scoring"),
    ("rlhp.storage.saver", None, "checkpoints"),
    ("rlhp.storage.database", None, "database"),
    ("rlhp.policy.training", None, "policy updates"),
    ("rlhp.policy.networks.network_policy", None, "acting"),
    ("rlhp.envs.recorder", None, "cutting segments"),
    ("rlhp.envs.gym_batch", None, "environments"),
    ("rlhp.envs.workers", None, "environments"),
    ("rlhp.envs.atari", None, "environments"),
    ("rlhp.reward.gradients.network_fitter", "fit", "reward training"),
    ("rlhp.reward.posterior.term_fitter", "fit", "reward training"),
    ("rlhp.reward.model.term_reward", None, "predicting rewards"),
    ("rlhp.reward.model.ensemble", None, "predicting rewards"),
    ("rlhp.preferences.teachers.script", None, "the teacher"),
    ("rlhp.preferences.pairs", None, "choosing pairs"),
)


def part_of(frame: FrameType | None) -> str:
    passed: set[tuple[str | None, str | None]] = set()
    while frame:
        module = frame.f_globals.get("__name__")
        passed |= {(module, None), (module, frame.f_code.co_name)}
        frame = frame.f_back
    return next((name for module, function, name in _PARTS if (module, function) in passed), "other")


class Profiler:
    """Watches the thread that makes it."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._seconds: defaultdict[str, float] = defaultdict(float)
        self._process, self._peak = psutil.Process(), 0
        self._stopping = threading.Event()
        self._sampler = threading.Thread(target=self._sample, args=(threading.get_ident(),), daemon=True)
        self._switch_seconds = sys.getswitchinterval()
        sys.setswitchinterval(_SWITCH_SECONDS)
        self._sampler.start()

    def _sample(self, watched: int) -> None:
        last = time.monotonic()
        while not self._stopping.wait(_SAMPLE_SECONDS):
            now = time.monotonic()
            self._seconds[part_of(sys._current_frames().get(watched))] += now - last
            last, self._peak = now, max(self._peak, self._process.memory_info().rss)

    def stop(self) -> Profile:
        self._stopping.set()
        self._sampler.join()
        sys.setswitchinterval(self._switch_seconds)
        memory = self._process.memory_full_info()
        shared = memory.rss - getattr(memory, "pss", memory.rss)  # only Linux shares out shared pages
        megabytes = round((max(self._peak, memory.rss) - shared) / 1e6)
        seconds = {name: round(s, 2) for name, s in sorted(self._seconds.items(), key=lambda item: -item[1])}
        return Profile(self._name, seconds, round(time.process_time(), 2), megabytes)
