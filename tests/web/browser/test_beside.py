"""The page of a run that goes on beside the user's own program: a learner, or a notebook."""

import re
import sys
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer
from queue import Queue
from threading import Thread

import nbformat
from nbclient import NotebookClient
from playwright.sync_api import expect

from tests.support.runs import DEADLINE, ROOT, labels, summary

LEARNER = """
import gymnasium as gym, rlhp, stable_baselines3 as sb3
env = rlhp.PreferenceReward(gym.make("Pendulum-v1"), 1024, n_prefs=6, n_rounds=2, ui="web", log_dir="run")
sb3.PPO("MlpPolicy", env, n_steps=256, n_epochs=1, seed=0).learn(1024)
print("the last step was paid by version", env.version)
env.close()
"""


def answer(page, count):
    ready = page.locator("#pair:not([data-query='']):has(video) ~ .answers [aria-disabled=false]")
    for number in range(count):
        expect(ready.first).to_be_visible(timeout=1000 * DEADLINE)
        side = ("left", "right")[number % 2]
        page.locator(f".answers [data-choice={side}]").click()
        expect(page.locator("#receipt")).to_have_text(f"Saved: {side} is better")


def test_stable_baselines_waits_for_labels_from_the_page(tmp_path, start, visit):
    (script := tmp_path / "learner.py").write_text(LEARNER)
    run = start(script=script, cwd=tmp_path)
    page = visit(run.link)
    run.says(r"your learner waits at step [\d,]+, for labels\. 0 of 6 are in\. Label here: http")
    answer(page, 6)
    assert re.search("paid by version [1-9]", run.ends())
    assert [(label.choice, label.source) for label in labels(tmp_path / "run")] == [
        ("left", "human"),
        ("right", "human"),
    ] * 3
    assert summary(tmp_path / "run")["status"] == "finished"


def served(html):
    """From another origin, as a notebook's own page is."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(html.encode())

    server = HTTPServer(("127.0.0.1", 0), Handler)
    Thread(target=server.serve_forever, daemon=True).start()
    return server


def test_the_example_notebook_is_labelled_in_its_cell(tmp_path, browser, monkeypatch):
    notebook, shown = nbformat.read(ROOT / "examples/notebook.ipynb", 4), Queue()
    notebook.cells[1].source = notebook.cells[1].source.replace("n_prefs=30,", "n_prefs=4, test_mode=True,")
    monkeypatch.setenv("PATH", f"{sys.prefix}/bin", prepend=":")

    def hand_over(cell, **_):
        for output in cell.outputs:
            if "<iframe" in (html := output.get("data", {}).get("text/html", "")):
                shown.put(html)

    resources = {"metadata": {"path": tmp_path}}
    client = NotebookClient(notebook, timeout=DEADLINE, resources=resources, on_cell_executed=hand_over)
    with ThreadPoolExecutor(1) as thread, browser.new_context() as context:
        executing = thread.submit(client.execute)
        with served(shown.get(timeout=DEADLINE)) as server:
            page = context.new_page()
            page.goto(f"http://localhost:{server.server_port}")
            frame = page.frame_locator("iframe")
            expect(frame.get_by_text("Pick the clip in which the pendulum is more upright.")).to_be_visible()
            answer(frame, 4)
            server.shutdown()
        executing.result()
    (folder,) = (tmp_path / "runs").iterdir()
    assert len(labels(folder)) == 4
    assert "<video" in notebook.cells[6].outputs[0].data["text/html"]
    printed = "".join(output.text for output in notebook.cells[-1].outputs)  # a kernel may send it in pieces
    assert len(printed.splitlines()) == 9
