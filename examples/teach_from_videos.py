"""Teaches MovingDot a goal that rlhp knows nothing of, over HTTP, from the videos alone.

Start a run, and give this script the link that it prints:

    rlhp train_policy_with_preferences --ui web
    python examples/teach_from_videos.py 'http://127.0.0.1:PORT/?token=TOKEN' --goal top-left

It judges as a person would, by where the dot is, and it is sometimes wrong. With --crowd it errs as people were
measured to: mostly on close clips, and in favour of one that ends better than it began.
"""

import argparse
import http.client
import json
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlencode, urlsplit

import imageio_ffmpeg
import numpy as np

# Each dot's distance from the goal, in pixels, from its x and y on the 160×210 screen.
Goal = Callable[[np.ndarray, np.ndarray], np.ndarray]
GOALS: dict[str, Goal] = {
    "centre": lambda x, y: np.hypot(x - 80, y - 105),
    "top-left": lambda x, y: np.hypot(x, y),
    "right-edge": lambda x, y: 160 - x,
}


def goal_at(text: str) -> Goal:
    """A name, or X,Y."""
    if text in GOALS:
        return GOALS[text]
    goal_x, goal_y = map(float, text.split(","))
    return lambda x, y: np.hypot(x - goal_x, y - goal_y)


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

    def answer(self, query: int, choice: str | tuple[int, int], labeller: str) -> int:
        """choice: a word, or the best clip and the worst. The source says that no person gave it. Returns its id."""
        given = {"choice": choice} if isinstance(choice, str) else {"best": choice[0], "worst": choice[1]}
        body = {"query": query, **given, "labeller": labeller, "source": "synthetic"}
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


def judge(distances: list[np.ndarray], mistakes: float, rng: np.random.Generator) -> str | tuple[int, int]:
    """distances: each clip's, frame by frame."""
    seen = np.array([each.mean() for each in distances])
    if rng.random() < mistakes:
        seen = -seen
    return "equal" if np.ptp(seen) < 0.5 else (int(seen.argmin()), int(seen.argmax()))


def crowd_judge(distances: list[np.ndarray], goal: Goal, rng: np.random.Generator) -> str | tuple[int, int]:
    """As `--teacher crowd`. Its noise is a fifth of a random dot's distance."""
    noise = 0.2 * goal(*np.mgrid[:160, :210]).mean()
    fifths = [np.array_split(each, 5) for each in distances]
    seen = np.array([each.mean() for each in distances]) + [0.5 * (f[-1].mean() - f[0].mean()) for f in fifths]
    seen = (seen - noise * rng.gumbel(size=len(seen))) * (-1 if rng.random() < 0.03 else 1)
    return "equal" if np.ptp(seen) < 0.65 * noise else (int(seen.argmin()), int(seen.argmax()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("link", help="the link that the run printed")
    parser.add_argument("--goal", type=goal_at, default="centre", help=f"{', '.join(GOALS)}, or X,Y in pixels")
    parser.add_argument("--crowd", action="store_true", help="err as people do, in place of --mistakes")
    parser.add_argument("--mistakes", type=float, default=0.1, help="the share of answers that are wrong")
    parser.add_argument("--seconds", type=float, default=0, help="how long to look at each pair")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    client, rng = Client(options.link), np.random.default_rng(options.seed)
    for count, query in enumerate(client.queries("video script"), 1):
        began = time.monotonic()
        seen = [options.goal(*dot_positions(client.send("GET", clip)[1])) for clip in query["clips"]]
        choice = crowd_judge(seen, options.goal, rng) if options.crowd else judge(seen, options.mistakes, rng)
        time.sleep(max(0, began + options.seconds - time.monotonic()))
        client.answer(query["id"], choice, "video script")
        print(f"{count}: {choice}", flush=True)


if __name__ == "__main__":
    main()
