"""The reward component, with the test in the place of the preference process."""

import contextlib

import numpy as np
import pytest

from rlhp.runs import wiring
from rlhp.runtime.messages import Alarm, Clearance, LabelNotice, Role, Scalars
from tests.support.parts import job_in, record
from tests.support.toys import LINE


class Rig:
    def __init__(self, job, segments=200):
        self.job, self.component, self.sent = job, wiring.make(Role.REWARD, job), []
        self.database, self.rng = job.folder.open_database(), np.random.default_rng(0)
        self.recordings = record(job.spec, segments, job.settings.labels.segment_length, n_envs=min(segments, 40))

    def label(self, count, judge=lambda recording: recording.true_return, labeller="a"):
        with self.database.transaction():
            for _ in range(count):
                pair = [self.recordings[i] for i in self.rng.choice(len(self.recordings), 2, replace=False)]
                gap = judge(pair[0]) - judge(pair[1])
                query = self.database.add_query(*map(self.database.add_segment, pair))
                self.database.add_label(
                    query.id, "left" if gap > 0 else "right" if gap else "equal", labeller, "synthetic", 0
                )

    def tell(self, caught_up=True):
        """Waits until it has done all that follows."""
        counts = self.database.counts()
        self.sent += self.component.step(
            [LabelNotice(counts.revision, caught_up, Clearance(max(counts.labels, 1), 999, False))]
        )
        while self.component.status().busy:
            self.sent += self.component.step([])

    def logged(self, name):
        return [s.value for m in self.sent if isinstance(m, Scalars) for s in m.items if s.name == f"reward/{name}"]

    def correlations(self, judge=lambda recording: recording.true_return):
        returns = self.component.training.ensemble.returns([recording.segment for recording in self.recordings])
        truth = list(map(judge, self.recordings))
        return np.array([np.corrcoef(member, truth)[0, 1] if np.ptp(member) else 0 for member in returns])

    @property
    def warnings(self):
        return [message.text for message in self.sent if isinstance(message, Alarm)]


@pytest.fixture
def rig(tmp_path):
    with contextlib.ExitStack() as stack:

        def make(name="run", env=LINE, segments=200, round_size=10, **values):
            values |= {"n_initial_prefs": 10, "n_prefs": 10 + round_size, "n_rounds": 1}
            rig = Rig(stack.enter_context(job_in(tmp_path / name, env=env, synthetic_prefs=True, **values)), segments)
            stack.callback(rig.component.close)
            stack.callback(rig.database.close)
            return rig

        yield make
