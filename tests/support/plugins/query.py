"""A toy way to choose queries, which notes each call in a file."""

from pathlib import Path


def widest(rewards, rng, notes="", power=1.0):
    if notes:
        with Path(notes).open("a") as file:
            print(power, *rewards.shape, file=file)
    return abs(rewards[..., 0] - rewards[..., 1]).mean(0) ** power
