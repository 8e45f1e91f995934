"""What a stored run gives through the public interface.

As a script, it records that for the runs that it is given, with whichever checkout is on PYTHONPATH.
"""

import hashlib
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import gymnasium as gym
import numpy as np

import rlhp

STORED = Path(__file__).parents[1] / "stored_runs"
RECORDED = STORED / "recorded"
SEED, EPISODES, STEPS = 7, 5, 30
# The runs under PreferenceReward, with the environments that it wrapped.
WRAPPED = {
    "format_5_own_learner": lambda: gym.make("Pendulum-v1"),
    "format_5_own_game": lambda: gym.make("ale_py:ALE/Pong-v5", obs_type="grayscale", max_episode_steps=100),
}
NO_ID = "format_5_own_game"  # no id makes its environment, so it has no .npz export without a factory


def load(folder):
    return rlhp.load(folder, env=WRAPPED[NO_ID] if folder.name == NO_ID else None)


def play(run, moves):
    """Along the starts of episodes. `moves` steer them, so that one rounding does not change all that follows it."""
    wrapped = WRAPPED.get(run.path.name)
    env = rlhp.LearnedReward((wrapped or run.make_env)(), run, show_memory=False)
    played = {"actions": [], "rewards": [], "true_rewards": []}
    for step, move in enumerate(moves):
        if step % STEPS == 0:
            observation, _ = env.reset(seed=SEED + step)
            agent = None if wrapped else run.agent()
        if agent:
            played["actions"].append(np.asarray(agent(observation, deterministic=True)).tolist())
        observation, reward, _, _, info = env.step(np.asarray(move, env.action_space.dtype)[()])
        played["rewards"].append(float(reward))
        played["true_rewards"].append(float(info["true_reward"]))
    env.close()
    return {key: values for key, values in played.items() if values}


def digests(npz):
    def describe(array):
        is_text = array.dtype.kind == "U"  # its width is of no account
        data = json.dumps(array.tolist()).encode() if is_text else array.tobytes()
        return f"{'text' if is_text else array.dtype} {list(array.shape)} {hashlib.sha256(data).hexdigest()[:16]}"

    with np.load(npz, allow_pickle=False) as arrays:
        return {name: describe(arrays[name]) for name in arrays}


def record(name, scratch):
    def command(*words):
        script = Path(rlhp.__file__).parents[1] / "run.py"
        return subprocess.run([sys.executable, script, *words], check=True, stdout=subprocess.PIPE).stdout

    folder = shutil.copytree(STORED / name, scratch / name)
    command("export_prefs", folder, RECORDED / f"{name}.csv")
    if name != NO_ID:
        command("export_prefs", folder, scratch / f"{name}.npz")
    run = load(folder)
    space = run.make_env().action_space
    space.seed(SEED)
    moves = [space.sample().tolist() for _ in range(EPISODES * STEPS)]
    given = {
        "evaluation": None if name in WRAPPED else json.loads(command("evaluate", folder, "--json")),
        "npz": None if name == NO_ID else digests(scratch / f"{name}.npz"),
        "moves": moves,
        **play(run, moves),
    }
    lines = ",\n".join(f'  "{key}": {json.dumps(value)}' for key, value in given.items())
    (RECORDED / f"{name}.json").write_text(f"{{\n{lines}\n}}\n")


if __name__ == "__main__":
    RECORDED.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        for name in sys.argv[1:]:
            record(name, Path(scratch))
