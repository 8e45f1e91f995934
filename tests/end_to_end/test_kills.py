"""Kills a run at random and resumes it, again and again, while a script labels over HTTP.

The long form: scripts/test tests/end_to_end/test_kills.py --kills 100 -s
"""

import collections
import random
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from examples.teach_from_videos import Client
from rlhp.video import mp4
from tests.support.runs import DEADLINE, TRAIN, assert_no_doubled_step, labels, metrics, summary
from tests.support.toys import LINE

LABELS_A_LIFE, STEPS_A_LIFE = 5, 4000


def label_from_videos(client, acknowledged, permits):
    """Prefers the longer bar. `permits` spreads the labels over all the run's lives."""
    for query in client.queries("script"):
        permits.acquire()
        left, right = (mp4.decode(client.send("GET", query[side])[1])[..., 0].mean() for side in ("left", "right"))
        choice = "left" if left > right else "right"
        label_id = client.answer(query["id"], choice, "script")
        assert label_id not in acknowledged
        acknowledged[label_id] = (query["id"], query["left"], query["right"], choice)


@pytest.mark.timeout(0)  # every wait below has its own deadline
def test_no_label_is_lost_or_doubled_and_the_run_still_learns(start, tmp_path, request):
    kills, rng = request.config.getoption("--kills"), random.Random(request.config.getoption("--kill-seed"))
    n_prefs = LABELS_A_LIFE * kills + 10
    options = ["--n_prefs", n_prefs, "--n_initial_prefs", 6, "--n_rounds", kills + 1, "--segment_length", 10]
    options += ["--million_timesteps", STEPS_A_LIFE * (kills + 1) / 1e6, "--steps_per_update", 50, "--ppo_epochs", 4]
    options += ["--policy_ckpt_interval", 2, "--min_segments_to_test", 40]
    run = start(TRAIN, LINE, *options, "--log_dir", tmp_path)
    link, acknowledged, permits, tally = run.link, {}, threading.Semaphore(0), collections.Counter()

    pool = ThreadPoolExecutor(1)
    labeller = pool.submit(label_from_videos, Client(link, patience=DEADLINE), acknowledged, permits)
    request.addfinalizer(lambda: permits.release(n_prefs))
    for life in range(kills):
        assert run.link == link
        goal = len(acknowledged) + rng.randint(1, LABELS_A_LIFE)
        if rng.random() < 0.25:
            moment = "while starting"
            time.sleep(rng.uniform(0, 3))
        else:
            moment = "while working"
            permits.release(LABELS_A_LIFE)
            run.until(lambda goal=goal: len(acknowledged) >= goal or labeller.done(), "some labels")
            time.sleep(rng.uniform(0, 1) ** 2)
        assert not labeller.done(), labeller.exception()
        victim = rng.choice(["all", "supervisor", "policy", "preferences", "reward", "renderer"])
        children = run.until(lambda run=run: len(run.children()) == 3 and run.children(), "the children")
        renderers = [p for p in children["preferences"].children() if p.cmdline()[-1:] == ["rlhp-renderer"]]
        if victim == "renderer" and not renderers:
            victim = "preferences"
        if victim == "all":
            run.kill()
        elif victim == "supervisor":
            run.process.kill()
        else:
            (renderers[0] if victim == "renderer" else children[victim]).kill()
        output = run.ends(-signal.SIGKILL if victim in ("all", "supervisor") else 1)
        assert "Traceback" not in output and "damaged" not in output, f"life {life}:\n{output}"
        tally.update([victim, moment])
        print(f"kill {life + 1}: {victim}, {moment}, after {len(acknowledged)} labels", flush=True)
        run = start("resume", tmp_path)

    permits.release(n_prefs)
    run.ends()
    labeller.result(60)
    stored = {x.id: (x.query, f"/clips/{x.left}.mp4", f"/clips/{x.right}.mp4", x.choice) for x in labels(tmp_path)}
    assert stored == acknowledged
    assert len({frozenset(label[1:3]) for label in stored.values()}) == n_prefs
    assert_no_doubled_step(tmp_path)
    steps = [step for step, _ in metrics(tmp_path)["policy/entropy"]]
    assert steps == list(range(800, summary(tmp_path)["steps"] + 1, 800))
    assert summary(tmp_path)["true_return"] > 20
    print(f"\n{kills} kills {dict(tally)}: {len(stored)} labels, true return {summary(tmp_path)['true_return']:.1f}")
