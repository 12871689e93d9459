"""The widgets in JupyterLab. The tests share one server and one notebook."""

import json
import os
from pathlib import Path

import pytest
from playwright.sync_api import expect

from benchmarks.browser import LAPTOP_VIEWPORT, AnnotatorPage, run_server

NOTEBOOK_PATH = Path(__file__).parents[4] / "notebooks" / "annotate.ipynb"
LAB_OPTIONS = [
    "--no-browser",
    "--allow-root",
    "--ip=127.0.0.1",
    "--port=0",
    "--LabApp.news_url=None",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
    "--LabApp.expose_app_in_browser=True",
    "--ServerApp.log_level=INFO",
]
PANEL = "jupyterapp.shell.currentWidget"
KERNEL_IS_IDLE = f"window.{PANEL}?.sessionContext?.session?.kernel?.status === 'idle'"


@pytest.fixture(scope="module")
def photo_path(tmp_path_factory, write_photo):
    return write_photo(tmp_path_factory.mktemp("notebook") / "window.png")


@pytest.fixture(scope="module")
def notebook(browser, photo_path):
    """The project's notebook, with `photo_path` in place of the demo photo."""
    directory = photo_path.parent
    content = json.loads(NOTEBOOK_PATH.read_text(encoding="utf-8"))
    first_code_cell = next(cell for cell in content["cells"] if cell["cell_type"] == "code")
    first_code_cell["source"] = f"photo = {str(photo_path)!r}"
    content["cells"].append({"cell_type": "raw", "id": "tall", "metadata": {}, "source": "\n" * 60})
    (directory / NOTEBOOK_PATH.name).write_text(json.dumps(content))
    names = "JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"
    environment = os.environ | {name: str(directory / ".home" / name) for name in names}
    with (
        run_server("-m", "jupyterlab", *LAB_OPTIONS, cwd=directory, env=environment) as server,
        browser.new_page(viewport=LAPTOP_VIEWPORT) as page,
    ):
        tab = AnnotatorPage(page, (96, 128))
        page.goto(server.url.replace("/lab?", f"/lab/tree/{NOTEBOOK_PATH.name}?"))
        page.wait_for_function(KERNEL_IS_IDLE)
        page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
        yield tab


@pytest.fixture
def tab(notebook):
    notebook.page.mouse.move(0, 0)
    notebook.wait_for_preview()
    notebook.page.locator(".rs-annotator").evaluate(
        "node => node.scrollIntoView({block: 'center'})"
    )
    return notebook


def count_cells(tab):
    return tab.page.evaluate(f"{PANEL}.content.widgets.length")


def test_keys_go_to_the_annotator_under_the_pointer(tab, photo_path, read_saved):
    cell_count = count_cells(tab)
    tab.page.evaluate(f"{PANEL}.content.activeCell.node.focus({{preventScroll: true}})")
    tab.stage.hover()
    tab.press_keys("s", "x", "a", "d", "d", "b", "b")
    expect(tab.page.locator("[data-command=transmission]")).to_have_attribute(
        "aria-pressed", "true"
    )
    tab.click_at((50, 50))
    tab.wait_for_preview()
    assert read_saved(photo_path)[-1].layer == "transmission"
    tab.get_button("Undo").click()
    expect(tab.get_button("Undo")).to_have_attribute("aria-disabled", "true")
    tab.press_keys("x", "y")
    expect(tab.get_button("Undo")).to_have_attribute("aria-disabled", "false")
    assert count_cells(tab) == cell_count


def test_ctrl_s_saves_the_notebook(tab, photo_path):
    tab.page.evaluate(f"{PANEL}.model.setMetadata('marker', 'unsaved')")
    tab.page.locator(".rs-status").click()
    tab.press_keys("Control+s")
    tab.page.wait_for_function(f"!{PANEL}.model.dirty")
    assert "marker" in (photo_path.parent / NOTEBOOK_PATH.name).read_text()


def test_the_wheel_scrolls_the_notebook_and_zooms_with_ctrl(tab):
    zoom = tab.page.locator(".rs-zoom")
    fitted_zoom, top = zoom.inner_text(), tab.stage.bounding_box()["y"]
    tab.stage.hover()
    tab.page.mouse.wheel(0, 100)
    tab.page.wait_for_function(
        f"document.querySelector('.rs-stage').getBoundingClientRect().y < {top}"
    )
    assert zoom.inner_text() == fitted_zoom
    tab.page.keyboard.down("Control")
    tab.page.mouse.wheel(0, -100)
    tab.page.keyboard.up("Control")
    expect(zoom).not_to_have_text(fitted_zoom)
    tab.press_keys("0", "f")
    assert tab.page.locator(".rs-annotator").bounding_box() == {"x": 0, "y": 0, **LAPTOP_VIEWPORT}
    tab.press_keys("f")


def test_after_a_kernel_restart_the_old_output_takes_no_strokes(tab, photo_path, read_saved):
    saved = read_saved(photo_path)
    tab.page.evaluate(f"{PANEL}.sessionContext.restartKernel()")
    expect(tab.stage).to_contain_text("Disconnected")
    tab.drag_through((40, 30), (44, 90))
    expect(tab.save_status).to_contain_text("Disconnected")
    expect(tab.stage).not_to_contain_text("last change")
    assert read_saved(photo_path) == saved
    tab.page.wait_for_function(KERNEL_IS_IDLE)
    tab.page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
    expect(tab.stage).not_to_contain_text("Disconnected")
    tab.wait_for_preview()
