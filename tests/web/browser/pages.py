"""Looking at the page."""

import re

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support.runs import wait_for

SECONDS = 60
DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 390, "height": 664}

# Keeps each clip's bytes, which the page's own policy forbids fetching back from a blob: address.
KEEP_BLOBS = """
    window.blobs = {};
    const create = URL.createObjectURL;
    URL.createObjectURL = (blob) => { const url = create(blob); blobs[url] = blob; return url; };
"""

# Polls more often than the page's own ticker, so that tests spend less time waiting for news.
HURRY = """
    window.Worker = class extends Worker {
        constructor(url) { super(url); setInterval(() => this.onmessage?.(), 400); }
    };
"""


def until(page, script, argument=None):
    """`wait_for_function` needs eval, which the page's policy forbids."""
    return wait_for(lambda: page.evaluate(script, argument), script, SECONDS)


def shows(page, query=None):
    """Waits until this pair, or any, can be answered."""
    expect(page.locator("#pair")).to_have_attribute("data-query", str(query.id) if query else re.compile(r"\d"))
    expect(page.locator(".answers button").first).to_have_attribute("aria-disabled", "false")
    return int(page.locator("#pair").get_attribute("data-query"))


def clips_in(page, selector):
    """The bytes of the videos inside, in reading order."""
    script = """(videos) => Promise.all(videos
        .map((video) => [video, video.getBoundingClientRect()])
        .sort(([, a], [, b]) => Math.round(a.y - b.y) || a.x - b.x)
        .map(async ([video]) => [...new Uint8Array(await blobs[video.src].arrayBuffer())]))"""
    return [bytes(clip) for clip in page.locator(f"{selector} video").evaluate_all(script)]


def times(page, selector="#pair"):
    return page.locator(f"{selector} video").evaluate_all("(videos) => videos.map((video) => video.currentTime)")


def plays_in_step(page, selector="#pair", count=2):
    """Waits until all clips have been seen to advance together, and to start over together."""
    seen = []

    def looped():
        now = times(page, selector)
        if len(now) == count and max(now) - min(now) < 0.05 and now[0] not in seen[-1:]:
            seen.append(now[0])
        return any(0 < a < b > c for a, b, c in zip(seen, seen[1:], seen[2:], strict=False))

    wait_for(looped, "the clips to play in step and loop", SECONDS)


def go_to(page, view):
    page.get_by_role("link", name=view, exact=True).click()


def rename(page, name):
    page.get_by_label("Your name").fill(name)
    page.keyboard.press("Enter")


def record(page, label_id):
    return page.locator(f".record[data-id='{label_id}']")


def watched(page, label_id):
    """A record whose clips have been brought into view, as a correction needs."""
    found = record(page, label_id)
    found.evaluate("(record) => record.scrollIntoView({ block: 'center' })")
    expect(found.locator("[data-choice=equal]")).to_have_attribute("aria-disabled", "false")
    return found


def listed(page):
    return page.locator(".record").evaluate_all("(records) => records.map((record) => Number(record.dataset.id))")


def assert_accessible(page):
    """Light on a desktop, and dark on the narrowest phone, where nothing may stick out either."""
    for scheme, size in (("dark", {"width": 320, "height": 568}), ("light", DESKTOP)):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size(size)
        until(page, "() => document.documentElement.scrollWidth <= innerWidth")
        found = Axe().run(page).response["violations"]
        assert [(v["id"], v["nodes"][0]["html"]) for v in found if v["impact"] in ("serious", "critical")] == []
