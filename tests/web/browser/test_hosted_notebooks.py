"""The page in a cell whose kernel the browser reaches only through a proxy."""

import contextlib
import json
import sys
import types
from urllib.parse import urlsplit

import pytest
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from playwright.sync_api import expect

from rlhp.runs.output.console import offer_link
from tests.web.browser.pages import SECONDS, go_to, shows
from tests.web.browser.proxy import Proxy

BASE = "/user/runs/"
JUPYTER = f'<script id="jupyter-config-data" type="application/json">{json.dumps({"baseUrl": BASE})}</script>'
VARIABLES = ("RLHP_PROXY_URL", "TENSORBOARD_PROXY_URL", "JUPYTERHUB_SERVICE_PREFIX")


@pytest.fixture
def cell(served, browser, monkeypatch):
    """Opens a notebook on the proxy, with the cell's output below `head`, and returns its page."""
    for name in VARIABLES:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("rlhp.runtime.machine.is_notebook", lambda: True)
    InteractiveShell.instance()

    def cell(proxy, head=""):
        with capture_output() as shown:
            offer_link("Label here", served.link, served.job.site.framed_link)
        proxy.notebook = f"<!doctype html>{head}<body>{shown.outputs[0].data['text/html']}"
        page = context.new_page()
        page.goto(f"{proxy.origin}/notebook")
        return page

    with contextlib.closing(browser.new_context(viewport={"width": 1000, "height": 800})) as context:
        context.set_default_timeout(1000 * SECONDS)
        yield cell
    InteractiveShell.clear_instance()


def labels_and_undoes(served, page, proxy):
    first, second = served.offer(2)
    expect(page.locator("iframe")).to_have_js_property(
        "src", proxy.origin + proxy.prefix + urlsplit(served.job.site.framed_link).path
    )
    frame = page.frame_locator("iframe")
    for query, button in ((first, "Left is better"), (second, "Undo"), (first, "Right is better")):
        shows(frame, query)
        frame.get_by_role("button", name=button).click()
    shows(frame, second)
    assert served.answers() == [(first.id, "right")]
    expect(frame.get_by_role("link", name="All runs")).to_be_hidden()
    go_to(frame, "History")
    expect(frame.locator(".record video")).to_have_count(2)


@pytest.mark.parametrize("known_by", [*VARIABLES, "the notebook's page"])
def test_hosted_jupyter(served, cell, monkeypatch, known_by):
    port = urlsplit(served.link).port
    if known_by in VARIABLES:
        monkeypatch.setenv(known_by, BASE if known_by.startswith("JUPYTERHUB") else f"{BASE}proxy/%PORT%/")
    with Proxy(port, f"{BASE}proxy/{port}") as proxy:
        labels_and_undoes(served, cell(proxy, "" if known_by in VARIABLES else JUPYTER), proxy)


def test_colab(served, cell, monkeypatch):
    monkeypatch.setitem(sys.modules, "google.colab", types.ModuleType("google.colab"))
    port = urlsplit(served.link).port
    with Proxy(port, None) as notebook, Proxy(port, "") as proxy:
        kernel = f"{{ proxyPort: async (port) => port === {port} && '{proxy.origin}/' }}"
        page = cell(notebook, f"<script>google = {{ colab: {{ kernel: {kernel} }} }}</script>")
        labels_and_undoes(served, page, proxy)


def test_jupyter_with_no_proxy_keeps_the_link_and_a_cell_that_is_scrolled_away_takes_no_answer(served, cell):
    [query] = served.offer(1)
    with Proxy(urlsplit(served.link).port, None) as notebook:
        page = cell(notebook, f"{JUPYTER}<style>body {{ height: 4000px }}</style>")
        frame = page.frame_locator("iframe")
        shows(frame, query)
        frame.locator("#instructions").click()
        page.evaluate("scrollTo(0, 2000)")
        expect(frame.locator(".answers button").first).to_have_attribute("aria-disabled", "true")
        page.keyboard.press("l")
        page.evaluate("scrollTo(0, 0)")
        shows(frame, query)
        page.keyboard.press("r")
        expect(frame.locator("#receipt")).to_have_text("Saved: right is better")


def test_a_proxys_page_for_signing_in_does_not_pass_for_a_saved_answer(served, browser):
    [query], link = served.offer(1), urlsplit(served.job.site.framed_link)
    with Proxy(link.port, "/proxy") as proxy, contextlib.closing(browser.new_page()) as page:
        page.goto(f"{proxy.origin}/proxy{link.path}")
        shows(page, query)
        proxy.is_signed_out = True
        page.keyboard.press("l")
        expect(page.locator("#receipt")).to_contain_text("aved")
        assert "Not saved yet" in page.locator("#receipt").text_content()
        proxy.is_signed_out = False
        expect(page.locator("#receipt")).to_have_text("Saved: left is better")
        assert served.answers() == [(query.id, "left")]
