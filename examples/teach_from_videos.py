"""Teaches MovingDot a goal that rlhp knows nothing of, over HTTP, from the videos alone.

Start a run, and give this script the link that it prints:

    rlhp train_policy_with_preferences --ui web
    python examples/teach_from_videos.py 'http://127.0.0.1:PORT/?token=TOKEN' --goal top-left

It judges as a person would, by where the dot is, and like a person it is sometimes wrong.
"""

import argparse
import http.client
import json
import random
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlencode, urlsplit

import imageio_ffmpeg
import numpy as np

# Each dot's distance from the goal, in pixels, from its x and y on the 160×210 screen.
GOALS: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "centre": lambda x, y: np.hypot(x - 80, y - 105),
    "top-left": lambda x, y: np.hypot(x, y),
    "right-edge": lambda x, y: 160 - x,
}


class Client:
    """Every route is safe to repeat, so a dropped connection only means: try again."""

    def __init__(self, link: str, patience: float = 60) -> None:
        parts = urlsplit(link)
        self._address = parts.netloc
        self._headers = {"Authorization": f"Bearer {parse_qs(parts.query)['token'][0]}"}
        self._patience = patience

    def send(self, method: str, path: str, body: Any = None) -> tuple[int, bytes]:
        deadline = time.monotonic() + self._patience
        while True:
            connection = http.client.HTTPConnection(self._address, timeout=30)
            try:
                connection.request(method, path, body and json.dumps(body), self._headers)
                response = connection.getresponse()
                return response.status, response.read()
            except (OSError, http.client.HTTPException):
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.2)
            finally:
                connection.close()

    def queries(self, labeller: str) -> Iterator[dict[str, Any]]:
        """Until no more labels are wanted."""
        while True:
            status, reply = self.send("GET", f"/api/query?{urlencode({'labeller': labeller})}")
            if status == 410:
                return
            if status == 200:
                yield json.loads(reply)
            elif status != 204:
                raise SystemExit(f"rlhp answered {status}: {reply.decode()}")

    def answer(self, query: int, choice: str, labeller: str) -> int:
        """The label's id. The source says that no person gave it."""
        body = {"query": query, "choice": choice, "labeller": labeller, "source": "synthetic"}
        status, reply = self.send("POST", "/api/labels", body)
        if status not in (200, 201):
            raise SystemExit(f"rlhp answered {status}: {reply.decode()}")
        return int(json.loads(reply)["id"])


def dot_positions(video: bytes) -> tuple[np.ndarray, np.ndarray]:
    """x and y in each frame."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "clip.mp4").write_bytes(video)
        reader = imageio_ffmpeg.read_frames(str(Path(folder, "clip.mp4")), "gray", bits_per_pixel=8)
        width, height = next(reader)["size"]
        lit = np.array([np.frombuffer(frame, np.uint8).reshape(height, width) > 128 for frame in reader])
    area = lit.sum((1, 2))
    return lit.sum(1) @ (np.arange(width) + 0.5) / area, lit.sum(2) @ (np.arange(height) + 0.5) / area


def judge(client: Client, query: dict[str, Any], goal: str) -> str:
    left, right = (GOALS[goal](*dot_positions(client.send("GET", query[side])[1])).mean() for side in ("left", "right"))
    return "equal" if abs(left - right) < 0.5 else "left" if left < right else "right"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("link", help="the link that the run printed")
    parser.add_argument("--goal", choices=GOALS, default="centre")
    parser.add_argument("--mistakes", type=float, default=0.1, help="the share of answers that are wrong")
    parser.add_argument("--seconds", type=float, default=0, help="how long to look at each pair")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    client, rng = Client(options.link), random.Random(options.seed)
    for count, query in enumerate(client.queries("video script"), 1):
        began = time.monotonic()
        choice = judge(client, query, options.goal)
        if rng.random() < options.mistakes:
            choice = {"left": "right", "right": "left", "equal": rng.choice(["left", "right"])}[choice]
        time.sleep(max(0, began + options.seconds - time.monotonic()))
        client.answer(query["id"], choice, "video script")
        print(f"{count}: {choice}", flush=True)


if __name__ == "__main__":
    main()
