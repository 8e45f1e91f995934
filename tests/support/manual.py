"""The code that the manual shows, read from its pages."""

import re
import shlex
from dataclasses import dataclass

from tests.support.runs import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
_FENCE = r"^[ \t]*(?:```|~~~)[ \t]*(\w*)[^\n]*\n(.*?)^[ \t]*(?:```|~~~)[ \t]*$"


@dataclass(frozen=True)
class Section:
    """What stands under one heading. blocks: (language, text). spans: the code within its sentences and tables."""

    name: str
    blocks: list[tuple[str, str]]
    spans: list[str]

    def lines(self):
        return [line for language, text in self.blocks if language == "sh" for line in lines_of(text)]


def _sections(page):
    found, prose = [Section(page.stem, [], [])], re.split(_FENCE, page.read_text(encoding="utf-8"), flags=re.M | re.S)
    for text, block in zip(prose[::3], [*zip(prose[1::3], prose[2::3], strict=True), None], strict=True):
        for heading, span in re.findall(r"^#{2,} (.*)$|`([^`]+)`", text, re.MULTILINE):
            if heading:
                found.append(Section(f"{page.stem}: {heading}", [], []))
            else:
                found[-1].spans.append(" ".join(span.split()))
        found[-1].blocks.extend([block] if block else [])
    return found


def lines_of(block):
    """Without comments and prompts."""
    lines = (re.sub(r"^\w*\$ |(^|\s)#.*", "", line).strip() for line in block.replace("\\\n", " ").splitlines())
    return list(filter(None, lines))


def words_of(line):
    """The arguments of an rlhp command. None for any other program."""
    found = re.fullmatch(r"(?:(?:\.venv/bin/)?rlhp|(?:python|.*uv run(?: --extra \w+)?) run\.py) (.*)", line)
    return shlex.split(found[1]) if found else None


SECTIONS = {section.name: section for page in PAGES for section in _sections(page)}
