"""Finds where each of ale-py's games keeps and shows its score, and writes rlhp/envs/scores.toml.

    python scripts/measure_scores.py

The emulator reads its reward from the game's memory. So a byte holds the score if writing to it changes the reward,
and a pixel shows the score if writing to such a byte draws digits there.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import ale_py
import gymnasium as gym
import numpy as np
from ale_py import roms
from scipy import ndimage

from rlhp.envs import atari
from rlhp.envs.scores import Score
from rlhp.runtime.machine import muted_stderr

TABLE = Path(__file__).parents[1] / "rlhp" / "envs" / "scores.toml"
_MOMENTS, _FRAMES_BETWEEN, _FRAMES_TO_SHOW = 12, 21, 4
_VALUES = (0x00, 0x01, 0x08, 0x12, 0x20, 0x47, 0x88)  # games write digits in whole bytes, in halves, or in eights
# A number is a low line in a small part of the screen, and looks different for most values. A byte that only sets off
# an event gives one or two other pictures.
_MOST_CHANGED, _MOST_HEIGHT, _LEAST_LOOKS = 0.08, 45, 4
_FIRST_OF_STACK = 124

# These boxes hide the lives too. Stored runs rely on them as they are.
_WITH_LIVES = {
    "beam_rider": [[0, 42, 0, 160], [183, 210, 0, 160]],
    "breakout": [[0, 17, 0, 160]],
    "enduro": [[160, 210, 0, 160]],
    "pong": [[0, 22, 0, 160]],
    "qbert": [[0, 30, 0, 74]],
    "seaquest": [[0, 32, 0, 160]],
    "space_invaders": [[0, 22, 0, 160], [183, 195, 82, 97]],
}
# Read off their screens: these draw a copy of the score, keep it in the cartridge, or pay for a count only at the end.
_NOT_DRAWN_FROM_MEMORY = {
    "entombed": [[191, 203, 36, 126]],
    "et": [[168, 186, 50, 110]],
    "klax": [[15, 28, 54, 106]],
    "miniature_golf": [[4, 22, 0, 160]],
    "superman": [[2, 20, 76, 150]],
    "tennis": [[0, 16, 0, 160]],
    "video_cube": [[177, 189, 50, 110]],
}
_HEADING = """\
# Where each game shows its score (boxes of top, bottom, left and right), and the bytes of memory that hold it.
# scripts/measure_scores.py writes this file.
"""


class Frame(NamedTuple):
    reward: int
    screen: np.ndarray
    memory: np.ndarray


class Game:
    """moments: states from random play."""

    def __init__(self, name: str, seed: int = 0) -> None:
        self.ale = ale = ale_py.ALEInterface()
        ale.setFloat("repeat_action_probability", 0)
        ale.setInt("random_seed", seed)
        ale.loadROM(str(roms.get_rom_path(name)))
        rng, actions, self.moments = np.random.default_rng(seed), ale.getMinimalActionSet(), []
        for _ in range(_MOMENTS):
            for choice in rng.integers(len(actions), size=_FRAMES_BETWEEN).repeat(7):
                ale.act(actions[choice])
            if ale.game_over():
                ale.reset_game()
                ale.act(actions[0])
            self.moments.append(ale.cloneState())

    def after(self, moment: ale_py.ALEState, written: Mapping[int, int], frames: int) -> list[Frame]:
        self.ale.restoreState(moment)
        for address, value in written.items():
            self.ale.setRAM(address, value)
        return [Frame(self.ale.act(0), self.ale.getScreen(), self.ale.getRAM()) for _ in range(frames)]

    def rewards_by(self, address: int) -> int:
        """How many different rewards come of writing to this byte, at most moments. Some games clip them."""

        def count(moment: ale_py.ALEState) -> int:
            return len({self.after(moment, {address: value}, 1)[0].reward for value in (*_VALUES, 0x98, 0x99)})

        return sorted(map(count, self.moments[1::4]))[1]

    def digits(self, moment: ale_py.ALEState, address: int) -> tuple[np.ndarray, np.ndarray] | None:
        """The pixels that show this byte as a number, and the bytes that follow it. None if it is not shown so."""
        trials = [self.after(moment, {address: value}, _FRAMES_TO_SHOW) for value in _VALUES]
        screens = np.array([[frame.screen for frame in trial] for trial in trials])
        memories = np.array([trial[-1].memory for trial in trials])
        changed, shown = (screens != screens[0]).any((0, 1)), np.zeros(screens.shape[2:], bool)
        for top, bottom, left, right in boxes(changed) if changed.mean() < _MOST_CHANGED else ():
            line = np.s_[..., top:bottom, left:right]
            if bottom - top <= _MOST_HEIGHT and len({looks.tobytes() for looks in screens[line]}) >= _LEAST_LOOKS:
                shown[line] = changed[line]
        follows = np.array([len(set(values)) >= _LEAST_LOOKS for values in memories.T.tolist()])
        return (shown, follows) if shown.any() else None


def boxes(pixels: np.ndarray) -> list[list[int]]:
    """[top, bottom, left, right] around each line of digits."""
    joined = ndimage.binary_dilation(pixels, np.ones((2, 25), bool))
    lines = ndimage.find_objects(ndimage.label(joined)[0] * pixels)
    return [[rows.start, rows.stop, columns.start, columns.stop] for rows, columns in lines]


def measure(name: str) -> Score:
    game = Game(name)
    rewards = {address: game.rewards_by(address) for address in range(_FIRST_OF_STACK)}
    paying = [address for address, count in rewards.items() if count > 1 and name not in _NOT_DRAWN_FROM_MEMORY]
    found = {address: [seen for m in game.moments if (seen := game.digits(m, address))] for address in paying}
    found = {address: moments for address, moments in found.items() if moments}
    memory = {address for address, count in rewards.items() if count >= _LEAST_LOOKS}
    height, width = game.ale.getScreenDims()
    if not found:
        return Score(_NOT_DRAWN_FROM_MEMORY.get(name, []), sorted(memory), height)

    # A byte that places something in the game draws here and there, while the digits share their rows.
    votes = np.sum([pixels.any(1) for moments in found.values() for pixels, _ in moments], 0)
    lines = ndimage.label(ndimage.binary_dilation(votes >= votes.max() / 3, iterations=3))[0]
    rows = lines == lines[votes.argmax()]
    shown = np.zeros((height, width), bool)
    for address, moments in found.items():
        if digits := [(pixels, follows) for pixels, follows in moments if pixels[rows].sum() > 0.9 * pixels.sum()]:
            shown |= np.any([pixels for pixels, _ in digits], 0)
            memory |= {address, *np.flatnonzero(np.mean([follows for _, follows in digits], 0) > 0.5).tolist()}
    return Score(_WITH_LIVES.get(name) or boxes(ndimage.binary_dilation(shown)), sorted(memory), height)


def main() -> None:
    names = {made.kwargs["game"] for made in gym.registry.values() if made.entry_point == atari.ENTRY_POINT}
    lines = [_HEADING]
    for name in sorted(names):
        with muted_stderr():  # a game whose memory is written to may run into illegal instructions
            score = measure(name)
        height = f", height = {score.height}" * (score.height != Score.height)
        lines.append(f"{name} = {{ screen = {score.screen}, memory = {score.memory}{height} }}")
        print(lines[-1], flush=True)
    TABLE.write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
