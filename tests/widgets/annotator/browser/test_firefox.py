"""The core flow in Firefox, through WebDriver BiDi. Playwright needs a newer Firefox than ESR."""

import json
import re
import shutil
import subprocess
import time
from contextlib import closing

import numpy as np
import pytest
import websocket
from PIL import Image

from benchmarks.browser import CANVAS_URL_EXPRESSION, decode_canvas
from refsep import Exposure, Inpaint

FIREFOX_PATH = shutil.which("firefox") or shutil.which("firefox-esr")
TIMEOUT_SECONDS = 120


class FirefoxTab:
    def __init__(self, socket):
        self._socket = socket
        self.send_command("session.new", capabilities={})
        self.context = self.send_command("browsingContext.create", type="tab")["context"]

    def send_command(self, method, **parameters):
        self._socket.send(json.dumps({"id": 0, "method": method, "params": parameters}))
        reply = json.loads(self._socket.recv())
        assert reply["type"] == "success", reply
        return reply["result"]

    def evaluate(self, expression):
        target = {"context": self.context}
        outcome = self.send_command(
            "script.evaluate", expression=expression, target=target, awaitPromise=True
        )
        assert outcome["type"] == "success", outcome
        return outcome["result"].get("value")

    def wait_until(self, expression):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not self.evaluate(f"Boolean({expression})"):
            assert time.monotonic() < deadline, expression
            time.sleep(0.05)

    def wait_for_selector(self, selector):
        self.wait_until(f"document.querySelector({selector!r})")

    def drag_across(self, selector, *offsets):
        """Drag through `(x, y)` offsets from the centre of an element."""
        box = json.loads(
            self.evaluate(
                f"JSON.stringify(document.querySelector({selector!r}).getBoundingClientRect())"
            )
        )
        x, y = round(box["x"] + box["width"] / 2), round(box["y"] + box["height"] / 2)
        first, *others = ({"type": "pointerMove", "x": x + dx, "y": y + dy} for dx, dy in offsets)
        down, up = ({"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp"))
        self._perform_actions("pointer", [first, down, *others, up])

    def press_keys(self, keys):
        self._perform_actions(
            "key", [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")]
        )

    def _perform_actions(self, kind, actions):
        source = {"type": kind, "id": kind, "actions": actions}
        self.send_command("input.performActions", context=self.context, actions=[source])


@pytest.fixture
def firefox(require, tmp_path_factory):
    require(FIREFOX_PATH, "firefox on the PATH")
    profile_directory = tmp_path_factory.mktemp("profile")
    command = [
        FIREFOX_PATH,
        "--headless",
        "--remote-debugging-port=0",
        "--profile",
        profile_directory,
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = next(
                match[0]
                for line in process.stderr
                if (match := re.search(r"ws://127\.0\.0\.1:\d+", line))
            )
            socket = websocket.create_connection(
                f"{url}/session", TIMEOUT_SECONDS, suppress_origin=True
            )
            with closing(socket):
                yield FirefoxTab(socket)
        finally:
            process.terminate()


def test_core_flow_ends_with_the_exported_pixels_on_screen(
    start_site, firefox, photo_path, read_saved
):
    firefox.send_command(
        "browsingContext.navigate",
        context=firefox.context,
        url=start_site(photo_path),
        wait="complete",
    )
    firefox.wait_for_selector("[data-refined=true]")
    firefox.drag_across(".rs-stage", (-100, 0), (0, 60), (100, 0))
    firefox.press_keys("i")
    firefox.drag_across(".rs-stage", (150, 150))
    firefox.press_keys("n")
    firefox.wait_for_selector(".rs-picker:not([hidden])")
    firefox.drag_across(".rs-candidates .rs-choice", (0, 0))
    firefox.wait_until("!document.querySelector('.rs-shield')")
    firefox.drag_across("[aria-label=Exposure]", (0, 0), (20, 0))
    firefox.press_keys("9e")
    firefox.wait_until("document.querySelector('.rs-hint').textContent.startsWith('Exported')")
    stroke, dab, pick, exposure = read_saved(photo_path)
    assert (len(stroke.points), type(dab), len(dab.points), type(exposure)) == (
        3,
        Inpaint,
        1,
        Exposure,
    )
    assert pick.components is not None and exposure.stops > 1

    firefox.wait_for_selector("[data-refined=true]")
    actual = decode_canvas(firefox.evaluate(CANVAS_URL_EXPRESSION))
    expected = np.asarray(Image.open(photo_path.parent / "separated" / "window.transmission.png"))
    np.testing.assert_allclose(actual, expected, atol=1)
