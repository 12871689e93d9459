"""How long a user of the annotator waits, measured inside the browser."""

import shutil
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import Browser, expect, sync_playwright

from benchmarks.browser import LAPTOP_VIEWPORT, AnnotatorPage, launch_chromium, run_annotate
from benchmarks.timing import Measurement
from refsep.images import encode_for_display
from refsep.workflows.demo_photo import make_demo_photo

SHAPES = {"0.24 MP": (400, 600), "24 MP": (4000, 6000)}
DIRECTORY_SIZE = 200
# Along the rocket and a mast, as fractions of the height and width. The first is not counted.
CROSSINGS = [(0.35, 0.5), (0.5, 0.5), (0.65, 0.5), (0.8, 0.5), (0.45, 0.71), (0.6, 0.71)]
CANDIDATES_SHOWN = ".rs-picker:not([hidden]) .rs-choice"
PREVIEW_SHOWN = ".rs-stage[aria-busy=false]"
REFINED_SHOWN = ".rs-stage[data-refined=true]"

# From the user's next click or key press until a frame in which `selector` matches is painted.
_TIME_RESPONSE = """(selector) => {
  const input = new Promise((resolve) => {
    addEventListener("pointerup", resolve, { once: true });
    addEventListener("keydown", resolve, { once: true });
  });
  window.seconds = null;
  input.then(async ({ timeStamp }) => {
    do await new Promise(requestAnimationFrame); while (!document.querySelector(selector));
    await new Promise((resolve) => setTimeout(resolve));
    window.seconds = (performance.now() - timeStamp) / 1000;
  });
}"""
# The mean interval between frames while a slider moves by one step in each.
_TIME_SLIDER = """async (slider) => {
  const frameCount = 30;
  slider.dispatchEvent(new PointerEvent("pointerdown"));
  const start = await new Promise(requestAnimationFrame);
  let end;
  for (let frame = 0; frame < frameCount; frame++) {
    slider.stepUp(frame ? 1 : 4);
    slider.dispatchEvent(new Event("input"));
    end = await new Promise(requestAnimationFrame);
  }
  dispatchEvent(new PointerEvent("pointerup"));
  return (end - start) / frameCount / 1000;
}"""

type Timing = tuple[str, float, float | None]


def run() -> Iterator[Measurement]:
    demo = Image.fromarray(encode_for_display(make_demo_photo().image))
    with tempfile.TemporaryDirectory() as directory, sync_playwright() as playwright:
        browser = launch_chromium(playwright)
        for label, shape in SHAPES.items():
            path = Path(directory, f"{shape[0]}.jpg")
            demo.resize(shape[::-1]).save(path, quality=95)
            for feature, seconds, target in _time_photo(browser, path, shape):
                yield Measurement(f"Annotator: {feature}", "widget", label, seconds, target)
        label = f"{DIRECTORY_SIZE} photos of {label}"
        for feature, seconds, target in _time_directory(browser, path, shape):
            yield Measurement(f"Annotator: {feature}", "widget", label, seconds, target)


def _time_photo(browser: Browser, path: Path, shape: tuple[int, int]) -> Iterator[Timing]:
    points = np.array(CROSSINGS) * shape
    with browser.new_page(viewport=LAPTOP_VIEWPORT) as page:
        annotator = AnnotatorPage(page, shape)
        start = time.perf_counter()
        with run_annotate(path) as server:
            page.goto(server.url)
            page.wait_for_function("document.querySelector('.rs-stage:not(.rs-locked)')")
            yield "start to photo shown", time.perf_counter() - start, None
            annotator.press_keys("p")
            _time_response(annotator, partial(annotator.click_at, points[0]), CANDIDATES_SHOWN)
            yield "start to first candidates", time.perf_counter() - start, 2.0
            page.wait_for_function(
                "selector => document.querySelector(selector)", arg=PREVIEW_SHOWN
            )
            yield "start to separated photo", time.perf_counter() - start, None
            yield from _time_edits(annotator, points)


def _time_edits(annotator: AnnotatorPage, points: np.ndarray) -> Iterator[Timing]:
    def time_action(action: Callable[[], None], selector: str) -> float:
        annotator.wait_for_refinement()
        return _time_response(annotator, action, selector)

    clicks, picks, suggestions, strokes = [], [], [], []
    for point in points:
        annotator.press_keys("Escape", "p")
        clicks.append(time_action(partial(annotator.click_at, point), CANDIDATES_SHOWN))
        picks.append(
            time_action(annotator.picker.locator(".rs-choice").nth(4).click, PREVIEW_SHOWN)
        )
        suggestions.append(time_action(partial(annotator.press_keys, "n"), CANDIDATES_SHOWN))
        annotator.press_keys("Escape", "r")
        strokes.append(
            time_action(partial(annotator.drag_through, point, 0.8 * point), PREVIEW_SHOWN)
        )
    yield "click to visible candidates", statistics.median(clicks[1:]), 0.15
    yield "key to suggested candidates", statistics.median(suggestions[1:]), None
    yield "pick to first preview", statistics.median(picks[1:]), None
    yield "stroke to first preview", statistics.median(strokes[1:]), 0.12
    for name in "Amount", "Exposure", "Haze":
        annotator.wait_for_refinement()
        yield f"frame of the {name} slider", annotator.get_slider(name).evaluate(_TIME_SLIDER), 0.02
    yield (
        "zoom to 100%, exact",
        time_action(partial(annotator.press_keys, "9"), REFINED_SHOWN),
        None,
    )


def _time_directory(browser: Browser, path: Path, shape: tuple[int, int]) -> Iterator[Timing]:
    directory = path.with_name("photos")
    directory.mkdir()
    for index in range(DIRECTORY_SIZE):
        shutil.copy(path, directory / f"{index}.jpg")
    with browser.new_page(viewport=LAPTOP_VIEWPORT) as page:
        annotator = AnnotatorPage(page, shape)
        start = time.perf_counter()
        with run_annotate(directory) as server:
            page.goto(server.url)
            expect(page.locator(".rs-thumbnail canvas[width]").nth(11)).to_be_visible()
            yield "start to 12 thumbnails", time.perf_counter() - start, None
            annotator.wait_for_refinement()
            seconds = _time_response(
                annotator, partial(annotator.press_keys, "PageDown"), PREVIEW_SHOWN
            )
            yield "next photo, separated", seconds, None


def _time_response(annotator: AnnotatorPage, action: Callable[[], None], selector: str) -> float:
    annotator.page.evaluate(_TIME_RESPONSE, selector)
    action()
    return annotator.page.wait_for_function("seconds", polling=100).json_value()
