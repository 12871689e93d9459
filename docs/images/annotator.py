"""Makes annotator.png from the demo photo: `python -m docs.images.annotator`."""

import tempfile
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from benchmarks.browser import launch_chromium, open_page, run_annotate
from refsep import write_image
from refsep.workflows.demo_photo import make_demo_photo

STROKE = (70, 400), (55, 450), (80, 490)  # Along the reflected hair.


def main() -> None:
    image = make_demo_photo().image
    with tempfile.TemporaryDirectory() as directory, sync_playwright() as playwright:
        write_image(Path(directory, "launch.png"), image)
        write_image(Path(directory, "mirrored.png"), image[:, ::-1])
        with (
            run_annotate(directory) as server,
            open_page(
                launch_chromium(playwright), server.url, image.shape, color_scheme="dark"
            ) as annotator,
        ):
            annotator.drag_through(*STROKE)
            annotator.press_keys("b")
            annotator.page.mouse.move(0, 0)
            annotator.wait_for_refinement()
            expect(annotator.page.locator(".rs-thumbnail canvas[width]")).to_have_count(2)
            annotator.page.screenshot(path=Path(__file__).with_suffix(".png"))


if __name__ == "__main__":
    main()
