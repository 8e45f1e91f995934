"""What --help opens with: examples, and the flags that most people need."""

from rlhp.config.modes import Mode

OVERVIEW = """Teach a reinforcement-learning agent by picking the better of two clips.

examples:
  rlhp train --synthetic_prefs        see it work, with a synthetic teacher
  rlhp check my_module:make_env       try an environment of your own
  rlhp train Pendulum-v1 --ui web     label in a browser
  rlhp suggest Pendulum-v1            a prompt that turns a wish into terms
  rlhp resume runs/NAME               carry on where a run stopped
  rlhp watch runs/NAME                see what it learned"""

_EXAMPLES = {
    Mode.PREFERENCES: (
        "--synthetic_prefs",
        "Pendulum-v1 --ui web --n_prefs 50",
        'my_module:MyEnv-v0 --instructions "Pick the smoother landing."',
        "CartPole-v1 --teacher my_module:judge --log_dir runs/judged",
    ),
    Mode.ORIGINAL_REWARDS: ("Pendulum-v1", "CartPole-v1 --million_timesteps 0.1 --seed 1"),
    Mode.GATHER: ("Pendulum-v1 --n_initial_prefs 30 --log_dir runs/labels",),
    Mode.PRETRAIN: ("Pendulum-v1 --load_prefs_dir runs/labels --log_dir runs/reward",),
}


def examples(command: str, mode: Mode) -> str:
    return "\n".join(["examples:", *(f"  rlhp {command} {words}" for words in _EXAMPLES[mode])])


def common_flags(mode: Mode) -> tuple[str, ...]:
    labelling = (
        mode.budget,
        "ui",
        "instructions",
        "model",
        "synthetic_prefs",
        "teacher",
        "load_prefs_dir",
    )
    return (*labelling, "million_timesteps", "env_kwargs", "seed", "log_dir", "test_mode")
