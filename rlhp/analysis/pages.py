"""Self-contained HTML pages. All text is escaped here, and pictures and clips are held inline."""

import base64
from collections.abc import Iterable, Sequence
from html import escape

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 1200px; margin: 2em auto; padding: 0 1em; color: #191c21 }
h2 { margin-top: 1.8em }
.wide { overflow-x: auto; margin: 1.5em 0 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; font-size: 14px }
th, td { padding: .3em .6em; border-bottom: 1px solid #d8dade; text-align: left }
figure { margin: 1.5em 0 }
figcaption { color: #555a62 }
img { max-width: 100% }
.row { display: flex; flex-wrap: wrap; gap: 0 1.5em }
.row figure { margin: .6em 0; max-width: min(100%, 420px) }
.clip { width: 320px; max-width: 48%; margin-right: 4px; outline: 1px solid #d8dade }
.row .clip { width: 200px } .row .clip:only-of-type { max-width: 100% }
.good, .unsure, .bad { font-size: 1.15em; padding: .8em 1em; border-left: 6px solid #7f7f7f; background: #f3f3f2 }
.good { border-color: #009e73 } .unsure { border-color: #e69f00 } .bad { border-color: #d55e00 }
"""


def _inline(data: bytes, kind: str) -> str:
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"


def heading(text: str) -> str:
    return f"<h2>{escape(text)}</h2>"


def paragraph(text: str, style: str = "") -> str:
    return f'<p class="{style}">{escape(text)}</p>'


def table(rows: Sequence[Sequence[str]]) -> str:
    """The first row is the head."""
    lines = (
        "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row)
        for tag, row in zip(["th"] + ["td"] * (len(rows) - 1), rows, strict=True)
    )
    return f'<div class="wide"><table>{"".join(f"<tr>{line}</tr>" for line in lines)}</table></div>'


def plot(svg: bytes, caption: str) -> str:
    picture = f'<img alt="{escape(caption)}" src="{_inline(svg, "image/svg+xml")}">'
    return f"<figure>{picture}<figcaption>{escape(caption)}</figcaption></figure>"


def clips(mp4s: Sequence[bytes], caption: str) -> str:
    """Side by side."""
    players = (
        f'<video class="clip" src="{_inline(mp4, "video/mp4")}" autoplay loop muted playsinline></video>'
        for mp4 in mp4s
    )
    return f"<figure>{''.join(players)}<figcaption>{escape(caption)}</figcaption></figure>"


def row(figures: Iterable[str]) -> str:
    return f'<div class="row">{"".join(figures)}</div>'


def page(title: str, parts: Iterable[str]) -> bytes:
    head = (
        '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(title)}</title><style>{_STYLE}</style>"
    )
    body = "\n".join([f"<h1>{escape(title)}</h1>", *parts])
    return f'<!doctype html>\n<html lang="en"><head>{head}</head><body>\n{body}\n</body></html>\n'.encode()
