"""Directories, exports, several tabs and servers, and files that cannot be written."""

import os
import re
import resource
import shutil
import signal
import sys
import threading

import numpy as np
import pytest
from playwright.sync_api import expect

from benchmarks.browser import run_annotate
from refsep import Haze, read_image, save_annotations, separate
from refsep.images import read_image_info
from refsep.widgets.annotator import document, exporter
from refsep.workflows import get_annotation_path

MARKUP_NAME = 'x<img src=x onerror="window.isInjected=true"> & é.png'
# The superuser ignores permissions unless it gives up this capability.
UNPRIVILEGED_PREFIX = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []


def block_calls(monkeypatch, module, name):
    """Return an event that is set when the function is called, and one that lets it run."""
    called, released = threading.Event(), threading.Event()
    function = getattr(module, name)

    def wait_and_call(*arguments, **options):
        called.set()
        released.wait(120)
        return function(*arguments, **options)

    monkeypatch.setattr(module, name, wait_and_call)
    return called, released


def test_the_filmstrip_navigates_and_export_all_skips_current_exports(
    open_tab, start_site, photo_path, write_photo, read_saved
):
    other_path = write_photo(photo_path.with_name(MARKUP_NAME), offset=9)
    tab = open_tab(start_site(photo_path.parent))
    first, second = tab.get_button("window.png"), tab.get_button(MARKUP_NAME)
    tab.page.get_by_label("Format").select_option("tiff")
    tab.page.get_by_label("16 bits").check()
    tab.page.get_by_label("Scene only").check()
    tab.get_button("Export all").click()
    expect(tab.hint).to_contain_text("Exported 2 photos")
    paths = sorted(photo_path.parent.glob("separated/*.tif"))
    assert [path.name for path in paths] == [
        f"{path.stem}.transmission.tif" for path in (photo_path, other_path)
    ]
    assert read_image_info(paths[0]).dtype == np.uint16

    tab.press_keys("ArrowRight")
    expect(second).to_have_attribute("aria-current", "true")
    tab.wait_for_preview()
    tab.click_at((50, 50))
    expect(second.get_by_title("Marked")).to_be_visible()
    expect(second.get_by_title("Export is out of date")).to_be_visible()
    expect(first.get_by_title("Exported")).to_be_visible()
    assert (read_saved(photo_path), len(read_saved(other_path))) == ([], 1)
    tab.get_button("Export all").click()
    expect(tab.hint).to_contain_text("1 already up to date")
    expect(second.get_by_title("Exported")).to_be_visible()
    tab.press_keys("o")
    expect(tab.page.get_by_role("dialog")).to_contain_text(MARKUP_NAME)
    assert tab.page.evaluate("window.isInjected") is None


def test_a_stroke_while_a_photo_loads_is_saved_nowhere(
    open_tab, start_site, photo_path, write_photo, read_saved, monkeypatch
):
    other_path = write_photo(photo_path.with_name("zoo.png"), offset=9)
    tab = open_tab(start_site(photo_path.parent))
    _, released = block_calls(monkeypatch, document, "read_image")
    tab.press_keys("PageDown")
    expect(tab.stage).to_contain_text("Opening zoo.png")
    tab.drag_through((40, 30), (44, 90))
    released.set()
    tab.wait_for_preview()
    assert read_saved(photo_path) == read_saved(other_path) == []


def test_exporting_again_after_an_edit_writes_the_edit(tab, photo_path, get_saved, monkeypatch):
    called, released = block_calls(monkeypatch, exporter, "export_photo")
    tab.press_keys("e")
    assert called.wait(120)
    tab.get_slider("Haze").fill("0.3")
    annotations = get_saved()
    tab.press_keys("e", ".", ",")  # The edits are acknowledged after the second export is queued.
    tab.wait_for_preview()
    released.set()
    expect(tab.hint).to_contain_text("Exported")
    actual = read_image(photo_path.parent / "separated" / "window.transmission.png")
    expected = separate(read_image(photo_path), annotations).transmission
    np.testing.assert_allclose(actual, expected, atol=0.01)


def test_two_tabs_share_marks_but_not_tools_or_pickers(
    open_tab, start_site, photo_path, read_saved
):
    url = start_site(photo_path)
    first, second = open_tab(url), open_tab(url)
    first.press_keys("p")
    first.click_at((50, 50))
    expect(first.picker).to_be_visible()
    second.click_at((70, 70))
    second.press_keys("n")
    expect(second.picker).to_be_visible()
    expect(first.get_button("Undo")).to_have_attribute("aria-disabled", "false")
    first.press_keys("s")
    first.wait_for_preview()
    dab, pick = read_saved(photo_path)
    assert (dab.layer, pick.row, pick.col) == ("reflection", 50, 50)
    expect(second.picker).to_be_visible()


def test_an_unanswered_edit_pauses_editing_until_python_answers(tab, get_saved, monkeypatch):
    _, released = block_calls(monkeypatch, document.Document, "edit")
    tab.click_at((50, 50))
    expect(tab.stage).to_contain_text("The last change is not saved")
    expect(tab.save_status).to_contain_text("Saving")
    tab.click_at((70, 70))
    released.set()
    assert len(get_saved()) == 1
    expect(tab.save_status).to_contain_text("Saved")


def test_a_reload_and_an_open_tab_follow_the_file(tab, photo_path):
    for level, follow in (0.01, tab.page.reload), (0.04, lambda: None):
        save_annotations(get_annotation_path(photo_path), [Haze(level)], read_image(photo_path))
        follow()
        expect(tab.get_slider("Haze")).to_have_attribute("aria-valuetext", f"+{level:.1%}")


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_a_second_server_survives_write_failures_and_stops_cleanly(
    tab, open_tab, photo_path, read_saved, require
):
    require(not UNPRIVILEGED_PREFIX or shutil.which("setpriv"), "setpriv when run as root")
    # A shell's background job ignores SIGINT, and the server would inherit that.
    prefix = ["env", "--default-signal=INT", *UNPRIVILEGED_PREFIX]
    with run_annotate(photo_path, prefix=prefix) as (url, process):
        other_tab = open_tab(url)
        for row in range(10, 90, 10):
            tab.click_at((row, 40))
            other_tab.click_at((row, 80))
        tab.wait_for_preview()
        other_tab.wait_for_refinement()
        saved = read_saved(photo_path)
        assert len(saved) == 16

        def check_writes_fail(cause):
            other_tab.click_at((50, 110))
            expect(other_tab.hint).to_contain_text(re.compile(f"Not saved: .*{cause}", re.I))
            expect(other_tab.save_status).to_contain_text("Not saved")
            other_tab.press_keys("e")
            expect(other_tab.hint).to_contain_text("not exported")
            assert read_saved(photo_path) == saved
            assert {path for path in photo_path.parent.rglob("*") if path.is_file()} == files

        files = set(photo_path.parent.iterdir())
        photo_path.parent.chmod(0o555)
        try:
            check_writes_fail("permission")
        finally:
            photo_path.parent.chmod(0o755)
        # As on a full disk, files can be created but a write fails partway.
        limits = resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (100, resource.RLIM_INFINITY))
        check_writes_fail("too large")
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, limits)
        other_tab.click_at((50, 110))
        expect(other_tab.save_status).to_contain_text("· Saved")
        assert len(read_saved(photo_path)) == 17

        other_tab.press_keys("m", "m", "e")
        process.send_signal(signal.SIGINT)
        output, _ = process.communicate(timeout=120)
        assert "Error" not in output and "futures" not in output
        expect(other_tab.stage).to_contain_text("Disconnected")
