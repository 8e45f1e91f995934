"""Tasks whose suite is not installed. Some suites cannot share a virtual environment, but can share a benchmark."""

import contextlib
from collections.abc import Callable, Sequence

from rlhp.analysis.benchmark.definition import Combination
from rlhp.analysis.benchmark.folder import BenchmarkFolder
from rlhp.analysis.benchmark.plan import Run
from rlhp.analysis.benchmark.provenance import Provenance
from rlhp.core.errors import UsageError
from rlhp.envs import suites


def absent_envs(combinations: Sequence[Combination], warn: Callable[[str], None]) -> list[str]:
    """None where all are absent, so that planning refuses the file."""
    envs = list(dict.fromkeys(str(combination.given["env"].value) for combination in combinations))
    absent = [env for env in envs if not suites.is_installed(suites.of_id(env))]
    if absent == envs:
        return []
    for suite in dict.fromkeys(map(suites.of_id, absent)):
        names = ", ".join(env for env in absent if suites.of_id(env) is suite)
        warn(f"Left out, until this is run where it is installed: {names}. That needs {suite.install}")
    return absent


def planned_elsewhere(folder: BenchmarkFolder, title: str, envs: Sequence[str]) -> list[Run]:
    """The runs on those environments that the same benchmark has put in this folder, with the same code."""
    with contextlib.suppress(UsageError):
        stored_title, runs = folder.stored_plan()
        theirs, now = [run for run in runs if run.env in envs and stored_title == title], Provenance()
        return [run for run in theirs if not now.changed_code(run.made_from)]
    return []
