"""A folder as `export_queries` writes it."""

from rlhp.analysis.queries import page
from rlhp.config.preferences import PersonSettings
from rlhp.video import gif, mp4

MARKUP = """</script><i title="'">$title \\1 <body>"""
PAIRS = ("left_clip", "right_clip", "choice")


def export(folder, footage, head=PAIRS, instructions=MARKUP, kind="mp4"):
    """Four queries. Returns the page's address."""
    names = [f"{recording.segment.id}.{kind}" for recording, _ in footage]
    for name, (_, clip) in zip(names, footage, strict=True):
        (folder / name).write_bytes(clip if kind == "mp4" else gif.encode(mp4.decode(clip), 15))
    columns = [column for column in head if "clip" in column]
    rows = [dict(zip(columns, (names * 2)[i:], strict=False)) for i in range(4)]
    (folder / "index.html").write_bytes(page(MARKUP, PersonSettings(instructions=instructions), 15, head, rows))
    return (folder / "index.html").as_uri()
