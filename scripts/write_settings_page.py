"""Writes the tables of docs/settings.md from `Settings` and the presets."""

import json
from pathlib import Path

from rlhp.cli.parser import meaning, metavar
from rlhp.config.run import DEFAULT_ENV
from rlhp.config.section import Group
from rlhp.config.settings import FLAT
from rlhp.runs.setup.settings import resolve
from rlhp.storage.settings_file import Given

PAGE = Path(__file__).parents[1] / "docs" / "settings.md"
MARK = "<!-- Written by scripts/write_settings_page.py from here on. -->\n"
COLUMNS = {"MovingDot": DEFAULT_ENV, "Pendulum": "Pendulum-v1", "CartPole": "CartPole-v1", "Pong": "PongNoFrameskip-v4"}


def page() -> str:
    presets = [resolve({"env": Given(env, "ENV")})[0].flat() for env in COLUMNS.values()]
    lines = []
    for group in Group:
        lines += [f"\n## {group}\n", "| Setting | Meaning | Default |", "|---|---|---|"]
        for name, flat in FLAT.items():
            field = flat.field
            if FLAT[name].group is not group:
                continue
            values = ["" if preset[name] is None else json.dumps(preset[name]).strip('"') for preset in presets]
            default = values[0] if len(set(values)) == 1 or name == "env" else " / ".join(v or "none" for v in values)
            choices = metavar(field.annotation).split("|")
            text = f"{field.description}: {', '.join(choices)}" if len(choices) > 1 else meaning(name, field)
            lines.append(f"| `{name}` | {text} | {'by preset' if name == 'instructions' else default} |")
    return PAGE.read_text(encoding="utf-8").partition(MARK)[0] + MARK + "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
