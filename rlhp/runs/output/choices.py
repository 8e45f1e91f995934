"""A line that says what was chosen for an environment."""

from rlhp.config.presets import learner_for
from rlhp.config.settings import Settings
from rlhp.core.spec import EnvSpec


def choices(settings: Settings, spec: EnvSpec, has_own_learner: bool = False) -> str:
    layout, actions = spec.observations, spec.actions
    seen = [f"pictures of {'×'.join(map(str, picture.shape))}" for picture in layout.pictures]
    seen += [f"{layout.n_numbers:,} number{'s' * (layout.n_numbers != 1)}"] * bool(layout.numbers)
    acts = f"{'×'.join(map(str, actions.groups))} actions"
    if actions.amounts or len(acts) > 30:
        counts = {"discrete": len(actions.groups), "continuous": actions.amounts}
        kinds = " and ".join(f"{count} {kind}" for kind, count in counts.items() if count)
        acts = f"{kinds} action{'s' * (sum(counts.values()) != 1)}"
    acts += " with masks" * spec.traits.masked
    acts += f", each repeated {repeat} times" if (repeat := spec.recipe.action_repeat) > 1 else ""
    parts = [f"sees {' and '.join(seen)}, has {acts}"]
    if has_own_learner:
        parts.append(f"{settings.training.total_steps:,} steps of your learner, γ {settings.learner.gamma:g}")
    elif settings.uses("algo"):
        cut = (
            f", episodes cut at {settings.acting.train_episode_steps:,}" if settings.acting.train_episode_steps else ""
        )
        learner = settings.learner
        algo = f"{learner.algo.upper()}{_reason(settings, spec)}"
        steps, most = settings.training.total_steps, settings.training.most_steps
        grows = f", up to {most:,} while it gains" if most and most > steps else ""
        parts.append(f"{steps:,} steps of {algo}{grows}, γ {learner.gamma:g}{cut}")
    if (labels := settings.label_budget) is not None:
        length = settings.labels.segment_length
        parts.append(f"{labels:,} labels on clips of {length} steps ({length / spec.fps:.1f} s)")
    if spec.robot and spec.robot.added:
        parts.append(f"the model was given {spec.robot.added}")
    return f"Settings: {'; '.join(parts)}"


def _reason(settings: Settings, spec: EnvSpec) -> str:
    """Why it is the default, if it is."""

    algo, reason = learner_for(spec)
    is_default = not settings.run.is_published and settings.learner.algo == (algo or "ppo")
    return f" (because {reason})" if is_default and reason else ""
