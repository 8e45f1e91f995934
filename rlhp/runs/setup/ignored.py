"""Names the settings that were given, and that a run will ignore."""

import difflib
from collections.abc import Mapping

from rlhp.config.presets import preset
from rlhp.config.section import Group
from rlhp.config.settings import FLAT, SEAMS, Settings, known_settings
from rlhp.core.spec import EnvSpec
from rlhp.storage.settings_file import Given

_NO_PERSON = "no person will be asked for labels"


def ignored(given: Mapping[str, Given], settings: Settings, spec: EnvSpec, ui: str | None) -> list[str]:
    """A warning for each. A file's values that equal the preset's are passed over: a run's config.toml lists all."""
    chosen = preset(spec, settings, settings.learner.algo, settings.reward.network.kind)
    values, usual = settings.flat(), Settings.from_flat(chosen).flat()
    known, used = known_settings(settings.plugins), settings.in_use()
    idle_groups = {
        Group.PERSON: ui is None and _NO_PERSON,
        Group.WEB: "web" not in (ui, settings.web.ui) and "no page is served",
        Group.WINDOW: ui != "window" and not settings.acting.render_episodes and "no window is shown",
    }
    reasons: dict[str, str | bool] = {name: idle_groups.get(one.group, False) for name, one in known.items()}
    reasons |= {name: reason for one in settings.sections() for name, reason in one.idle(spec).items() if reason}
    reasons |= {name: _other_kind(name, values) for name in settings.unused if name in FLAT and FLAT[name].flag}
    reasons |= {"ui": not ui and settings.web.ui != "web" and _NO_PERSON}
    reasons["task_reward_weight"] = "task_reward_weight" in settings.unused and "that is all that this run trains on"
    if settings.model.url and not settings.asks_a_model:
        reasons["model"] = "this run's reward has no terms, and --teacher is not model"
    reasons["verdict_timeout"] = reasons["port"]
    reasons["run_name"] = settings.run.log_dir is not None and "--log_dir is given"
    warnings = []
    for name, setting in given.items():
        if not setting.origin.startswith("--") and values[name] == usual.get(name, known[name].field.default):
            continue
        if name == "instructions":
            continue
        if name not in used:
            near = difflib.get_close_matches(name, used, n=1)
            hint = f" The nearest setting that it uses is {near[0]}." if near else ""
            warnings.append(f"{name} is ignored by {settings.mode}.{hint}")
        elif reasons[name]:
            warnings.append(f"{name} is ignored, because {reasons[name]}.")
    return warnings


def _other_kind(name: str, values: Mapping[str, object]) -> str:
    flag = str(FLAT[name].flag)
    owners = [key for key, kind in SEAMS[flag].kinds.items() if name in kind.Settings.fields()]
    return f"--{flag} is not {owners[0]}" if len(owners) == 1 else f"--{flag} is {values[flag]}"
