"""A headless Firefox, driven by WebDriver BiDi. Playwright drives only its own build."""

import contextlib
import itertools
import json
import os
import re
import shutil
import signal
import subprocess
import time

import websocket

PROGRAM = shutil.which("firefox-esr") or shutil.which("firefox")
# WebGPU on a software driver, and no way to look up any host.
_PREFERENCES = {"dom.webgpu.enabled": True, "gfx.webgpu.ignore-blocklist": True, "network.dns.disabled": True}
_SHIFT, _ENTER = "\ue008", "\ue006"


class Tab:
    def __init__(self, address):
        self._socket = websocket.create_connection(
            f"{address}/session", timeout=120, suppress_origin=True, http_no_proxy=["*"]
        )
        self._numbers = itertools.count()
        self.call("session.new", capabilities={})
        self.context = self.call("browsingContext.create", type="tab")["context"]

    def call(self, method, **params):
        self._socket.send(json.dumps({"id": (number := next(self._numbers)), "method": method, "params": params}))
        while (reply := json.loads(self._socket.recv())).get("id") != number:
            pass
        assert reply["type"] == "success", reply
        return reply["result"]

    def goto(self, url):
        self.call("browsingContext.navigate", context=self.context, url=url, wait="complete")

    def evaluate(self, script):
        found = self.call("script.evaluate", expression=script, target={"context": self.context}, awaitPromise=True)
        return found.get("result", {}).get("value")

    def text(self, selector, pattern, seconds=120):
        """Wait until the text of these elements matches, and give it."""
        script = f"[...document.querySelectorAll({json.dumps(selector)})].map((each) => each.textContent).join()"
        deadline = time.monotonic() + seconds
        while not re.search(pattern, text := self.evaluate(script) or ""):
            assert time.monotonic() < deadline, text
            time.sleep(0.3)
        return text

    def press_shift_enter(self):
        keys = [("keyDown", _SHIFT), ("keyDown", _ENTER), ("keyUp", _ENTER), ("keyUp", _SHIFT)]
        actions = [{"type": "key", "id": "keys", "actions": [{"type": kind, "value": key} for kind, key in keys]}]
        self.call("input.performActions", context=self.context, actions=actions)


@contextlib.contextmanager
def firefox_tab(folder):
    (profile := folder / "firefox").mkdir()
    (profile / "user.js").write_text("".join(f'user_pref("{k}", {json.dumps(x)});\n' for k, x in _PREFERENCES.items()))
    log, command = (
        profile / "log",
        [PROGRAM, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port=0"],
    )
    with log.open("w") as output:
        environment = {**os.environ, "HOME": str(profile), "TMPDIR": str(profile)}
        process = subprocess.Popen(command, stdout=output, stderr=output, env=environment, start_new_session=True)
    try:
        deadline = time.monotonic() + 120
        while not (address := re.search(r"ws://[\d.:]+(?=\n)", log.read_text())):
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        yield Tab(address[0])
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
