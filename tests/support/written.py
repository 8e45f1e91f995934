"""Pages that are written as files."""

import html
import json
import re


def content_of(path):
    """What the page shows."""
    return json.loads(html.unescape(re.search(r'data-content="(.*?)"', path.read_text(encoding="utf-8"))[1]))


def audit_clips(path):
    """Those that `audit.html` holds: of present behaviour, and then of disputed labels."""
    content = content_of(path)
    rows = content["report"]["highest"], content["report"]["lowest"], *content["clips"].values()
    return [clip["mp4"] for row in rows for clip in row]
