"""The real server over real clips, with the test in the place of the training processes."""

import dataclasses
import itertools
import json

from rlhp.core.improvement import Improvement, StageScore
from rlhp.envs.make import capture_for_clips
from rlhp.preferences.progress import Progress
from rlhp.preferences.query_queue import QueryQueue
from rlhp.runs.wiring.web import web_server
from rlhp.runtime.messages import Episode
from rlhp.storage.database import Database
from rlhp.storage.kept_policies import KeptPolicies
from rlhp.storage.stages import KeptEpisode
from rlhp.video.episodes import EpisodeClips
from rlhp.web.site import open_site
from tests.support.parts import record
from tests.support.runs import wait_for

GATHERING = Progress("gathering", steps=0, total_steps=10_000, n_prefs=40, allowed=20, waiting_for="labels")


def film(spec, renderer, count, length):
    """(recording, clip) for segments of random play."""
    recordings = record(spec, count, length, capture=capture_for_clips(spec), n_envs=count)
    return [(each, renderer.submit(each.footage, each.segment).result()) for each in recordings]


class ServedRun:
    def __init__(self, job, renderer, footage):
        self.job = job
        self.link = job.site.link
        self.database = Database(job.folder.database)
        self.episodes = EpisodeClips(renderer, job.folder)
        self._renderer = renderer
        self._footage = footage
        with self.database.transaction():
            segments = [self.database.add_segment(recording, clip) for recording, clip in footage]
        self._queries = {size: itertools.cycle(itertools.combinations(segments, size)) for size in range(2, 7)}
        self.queue = QueryQueue(self.database, GATHERING, 600)
        self._server = web_server(job, self.queue, renderer, self.episodes)

    def stop(self):
        if self._server:
            self._server.close()
        self._server = None

    def restart(self, read_only=False, **settings):
        """At the same link, as after `resume`."""
        self.stop()
        site = open_site("127.0.0.1", None, self.job.folder.web, print)
        assert site.link == self.link
        self.job = dataclasses.replace(self.job, site=site, settings=self.job.settings.with_flat(**settings))
        self.queue = QueryQueue(self.database, self.queue.progress, 600)
        self._server = web_server(self.job, self.queue, self._renderer, self.episodes, read_only)

    def post(self, **changes):
        self.queue.progress = dataclasses.replace(self.queue.progress, **changes)

    def offer(self, count, size=2):
        with self.database.transaction():
            queries = [self.database.add_query(*next(self._queries[size])) for _ in range(count)]
        for query in queries:
            self.queue.put(query)
        return queries

    def label(self, choices, labeller="North", seconds=2.0, size=2):
        """Stores answers to new queries, and returns the labels' ids."""
        with self.database.transaction():
            answered = zip(self.offer(len(choices), size), choices, strict=True)
            return [self.queue.answer(query.id, choice, labeller, "human", seconds)[0] for query, choice in answered]

    def add_episode(self, steps, which=0):
        self.episodes.add(Episode(steps, self._footage[which][0].footage))

    def keep_stages(self, gains, foresight=5.0):
        stages = self.job.folder.stages
        for steps, (recording, _) in zip(gains, self._footage, strict=False):
            stages.write(steps, [KeptEpisode(recording.segment, recording.footage.seed, 1.0)], 25)
            KeptPolicies(self.job.folder.policy_checkpoints, {}, "shown").write(steps, {})
        stages.write_scores(Improvement(tuple(StageScore(*stage, 0.1) for stage in gains.items()), 20, foresight))

    def log(self, name, points):
        with self.job.folder.metrics.open("a") as file:
            for step, value in points:
                print(json.dumps({"name": name, "step": step, "value": value, "time": 0}), file=file)

    def answers(self):
        return [(label.query, label.answer) for label in self.database.labels()]

    def next_requests(self):
        return wait_for(self.queue.take_requests, "a request from the page", 60)
