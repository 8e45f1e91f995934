"""Debian's own Firefox, driven over WebDriver BiDi. Playwright needs a build of its own."""

import contextlib
import itertools
import json
import shutil
import subprocess

from websockets.sync.client import connect

from tests.support.runs import wait_for
from tests.web.browser.pages import DESKTOP, SECONDS

_KEYS = {"Enter": "\ue007", "ArrowUp": "\ue013"}
_PREFERENCES = {
    "network.dns.disabled": True,  # with no proxy either, it reaches only the tests' own servers
    "network.proxy.type": 0,
    "browser.download.folderList": 2,
    "browser.download.alwaysOpenPanel": False,
    "dom.ipc.processPrelaunch.enabled": False,
}


class Firefox:
    """One tab. errors: what its pages have thrown."""

    def __init__(self, socket, downloads):
        self._socket, self._ids, self.downloads, self.errors = socket, itertools.count(), downloads, []
        self._send("session.new", capabilities={})
        self._send("session.subscribe", events=["log.entryAdded"])
        self._tab = self._send("browsingContext.create", type="tab")["context"]
        self.resize(**DESKTOP)

    def _send(self, method, **parameters):
        number = next(self._ids)
        self._socket.send(json.dumps({"id": number, "method": method, "params": parameters}))
        while (message := json.loads(self._socket.recv(SECONDS))).get("id") != number:
            if message["params"].get("type") == "javascript" and message["params"]["level"] == "error":
                self.errors.append(message["params"]["text"])
        assert message["type"] == "success", message
        return message["result"]

    def open(self, address):
        self._send("browsingContext.navigate", context=self._tab, url=address, wait="complete")

    def reload(self):
        """Firefox may take the old page's `replaceState` for the end of the reload, so the new page is waited for."""
        self.value("window.isOld = true")
        self._send("browsingContext.reload", context=self._tab, wait="complete")
        self.until("!window.isOld && document.readyState === 'complete'")

    def resize(self, width, height):
        self._send("browsingContext.setViewport", context=self._tab, viewport={"width": width, "height": height})

    def value(self, expression):
        """`$` and `$$` find one element and all."""
        helpers = "(s) => document.querySelector(s), (s) => [...document.querySelectorAll(s)]"
        script = f"(($, $$) => JSON.stringify(({expression}) ?? null))({helpers})"
        reply = self._send("script.evaluate", expression=script, target={"context": self._tab}, awaitPromise=False)
        assert reply["type"] == "success", reply
        return json.loads(reply["result"]["value"])

    def until(self, expression):
        return wait_for(lambda: self.value(expression), expression, SECONDS)

    def _act(self, kind, actions):
        self._send("input.performActions", context=self._tab, actions=[{"type": kind, "id": kind, "actions": actions}])

    def press(self, *keys):
        self._act("key", [{"type": way, "value": _KEYS.get(key, key)} for key in keys for way in ("keyDown", "keyUp")])

    def click(self, selector):
        box = self.value(f"$({json.dumps(selector)}).getBoundingClientRect()")
        move = {"type": "pointerMove", "x": int(box["x"] + box["width"] / 2), "y": int(box["y"] + box["height"] / 2)}
        self._act("pointer", [move, {"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0}])


@contextlib.contextmanager
def launched(folder):
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    assert program, "These tests need Firefox with H.264. On Debian: apt-get install firefox-esr"
    preferences = _PREFERENCES | {"browser.download.dir": str(folder)}
    (profile := folder / "profile").mkdir()
    (profile / "user.js").write_text("".join(f"user_pref({json.dumps(p)[1:-1]});\n" for p in preferences.items()))
    command = [program, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = next(line.split()[-1] for line in process.stderr if line.startswith("WebDriver BiDi listening"))
            process.stderr.close()
            with connect(f"{address}/session", proxy=None, open_timeout=SECONDS, ping_interval=None) as socket:
                yield Firefox(socket, folder)
        finally:
            process.terminate()
