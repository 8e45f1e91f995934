import contextlib
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

import rlhp
from rlhp.envs.make import capture_for_clips
from rlhp.video.renderer import Renderer
from tests.support.parts import QUICK_LINE, job_in, settings_for
from tests.support.toys import LINE
from tests.web.browser.pages import DESKTOP, HURRY, KEEP_BLOBS, SECONDS
from tests.web.browser.served import ServedRun, film

ENV = "MovingDotNoFrameskip-v0"


# Playwright keeps an event loop running in this thread, which would break other tests' asyncio.run.
@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "The browser tests need Chromium with H.264. On Debian: apt-get install chromium"
    expect.set_options(timeout=1000 * SECONDS)
    with sync_playwright() as playwright, contextlib.closing(playwright.chromium.launch(executable_path=chromium)) as b:
        yield b


@pytest.fixture
def visit(browser):
    """Opens a link in a browser profile of its own. No page may throw, break its policy or leave its origin."""
    contexts, faults = [], []

    def visit(link, view="", **options):
        origin = link.partition("/?")[0]

        def check_request(request):
            if request.url != link and not request.url.startswith((f"{origin}/", "blob:", "data:")):
                faults.append(f"a request to {request.url}")

        def check_console(message):
            if "Content Security Policy" in message.text:
                faults.append(message.text)

        context = browser.new_context(**{"viewport": DESKTOP, **options})
        contexts.append(context)
        context.set_default_timeout(1000 * SECONDS)
        context.add_init_script(KEEP_BLOBS + HURRY)
        context.on("request", check_request)
        context.on("console", check_console)
        context.on("weberror", lambda error: faults.append(error.error.stack))
        page = context.new_page()
        page.goto(f"{link}#{view}" if view else link)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture(scope="session")
def filmed():
    """(renderer, footage)"""
    settings, spec = settings_for(ENV)
    with contextlib.closing(Renderer(spec)) as renderer:
        yield renderer, film(spec, renderer, 6, settings.labels.segment_length)


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """Gives the folder of a teacher's finished run of 40 labels and 12,000 steps, to be copied."""
    root = tmp_path_factory.mktemp("trained")

    def trained(teacher):
        if not (root / teacher).exists():
            rlhp.train(LINE, teacher=teacher, log_dir=root / teacher, **QUICK_LINE | {"million_timesteps": 0.012})
        return root / teacher

    return trained


@pytest.fixture
def served(filmed, tmp_path, monkeypatch):
    # It would start a process for each test.
    monkeypatch.setattr("rlhp.runs.setup.env_problems.in_pictures", lambda spec: ([], capture_for_clips(spec)))
    with job_in(tmp_path / "run", env=ENV, ui="web") as job:
        served = ServedRun(job, *filmed)
        yield served
        served.stop()
        served.database.close()
