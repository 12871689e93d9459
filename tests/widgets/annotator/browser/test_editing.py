"""Marks, sliders and the viewport on the stand-alone page."""

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from refsep import (
    Clear,
    Exposure,
    Haze,
    Inpaint,
    Pick,
    RemovalStrength,
    Stroke,
    Undecided,
    read_image,
    write_image,
)


def read_pixels(path):
    return np.asarray(Image.open(path)).astype(int)


def drag_slider(tab, name, fraction):
    """Return the page's draft before the release, and Python's rendering after it."""
    box = tab.get_slider(name).bounding_box()
    tab.page.mouse.move(box["x"] + fraction * box["width"], box["y"] + box["height"] / 2)
    tab.page.mouse.down()
    draft = tab.read_canvas()
    tab.page.mouse.up()
    tab.wait_for_refinement()
    return draft, tab.read_canvas()


def test_core_flow_ends_with_the_exported_pixels_on_screen(tab, photo_path, read_saved):
    box = tab.stage.bounding_box()
    assert box["width"] > 900 and box["height"] > 600
    tab.drag_through((40, 30), (60, 60), (44, 90))
    tab.press_keys("i")
    tab.click_at((80, 100))
    tab.press_keys("p")
    tab.click_at((70, 40))
    tab.picker.locator(".rs-candidates .rs-choice").first.click()
    tab.get_slider("Exposure").fill("1")
    tab.press_keys("9", "e")
    expect(tab.hint).to_contain_text("Exported window.transmission.png")
    stroke, dab, pick, exposure = read_saved(photo_path)
    np.testing.assert_allclose(stroke.points, [(40, 30), (60, 60), (44, 90)], atol=0.3)
    np.testing.assert_allclose(dab.points, [(80, 100)], atol=0.3)
    assert (stroke.layer, type(dab), exposure) == ("reflection", Inpaint, Exposure(1))
    assert (pick.row, pick.col) == (70, 40)
    tab.wait_for_refinement()
    for key, layer in ("2", "transmission"), ("3", "reflection"):
        tab.press_keys(key)
        expected = read_pixels(photo_path.parent / "separated" / f"window.{layer}.png")
        np.testing.assert_allclose(tab.read_canvas(), expected, atol=1)
    tab.press_keys("1")
    np.testing.assert_array_equal(tab.read_canvas(), read_pixels(photo_path))


@pytest.mark.parametrize("is_grey_and_linear", [False, True])
def test_a_dragged_slider_shows_what_python_then_renders(
    open_tab, start_site, photo_path, read_saved, is_grey_and_linear
):
    if is_grey_and_linear:
        write_image(photo_path, read_image(photo_path)[..., 1])
    tab = open_tab(start_site(photo_path, linear=is_grey_and_linear))
    tab.drag_through((40, 30), (60, 60), (44, 90))
    tab.press_keys("c")
    tab.click_at((80, 20))
    tab.press_keys("9")
    for name, fraction in ("Haze", 0.8), ("Exposure", 0.7), ("Amount", 0.3), ("Haze", 0.2):
        tab.wait_for_refinement()
        before = tab.read_canvas()
        draft, after = drag_slider(tab, name, fraction)
        assert np.abs(after - before).max() > 5
        assert np.abs(after - draft).mean() < 0.7
    assert [type(mark) for mark in read_saved(photo_path)] == [
        Stroke,
        Clear,
        Exposure,
        RemovalStrength,
        Haze,
    ]
    tab.get_slider("Amount").dblclick()
    tab.wait_for_preview()
    assert RemovalStrength not in map(type, read_saved(photo_path))


def test_a_panned_large_photo_shows_the_export_and_an_aligned_draft(
    open_tab, start_site, tmp_path, write_photo
):
    path = write_photo(tmp_path / "large.png", shape=(750, 1101))
    tab = open_tab(start_site(path), shape=(750, 1101))
    tab.click_at((500, 800))
    tab.press_keys("v", "9", "e")
    tab.drag_through((700, 1000), (10, 10))  # Pans to the bottom right corner.
    expect(tab.hint).to_contain_text("Exported")
    tab.wait_for_refinement()
    before = tab.read_canvas()
    expected = read_pixels(tmp_path / "separated" / "large.transmission.png")
    np.testing.assert_allclose(before, expected[-before.shape[0] :, -before.shape[1] :], atol=1)

    draft, after = drag_slider(tab, "Haze", 0.9)
    assert np.abs(after - draft).mean() < 0.15 * np.abs(after - before).mean()


def test_the_split_shows_the_photo_left_of_the_divider(tab, photo_path):
    tab.get_slider("Exposure").fill("2")
    tab.press_keys("9")
    tab.wait_for_refinement()
    scene = tab.read_canvas()
    tab.press_keys("b")
    expected = np.hstack([read_pixels(photo_path)[:, :64], scene[:, 64:]])
    np.testing.assert_array_equal(tab.read_canvas(), expected)


def test_a_drag_that_leaves_the_photo_paints_only_inside_it(tab, get_saved):
    box = tab.stage.bounding_box()
    tab.drag_through((20, 100), (20, 133), (70, 133), (70, 100))
    first, second = get_saved()
    np.testing.assert_allclose(first.points, [(20, 100), (20, 127)], atol=0.3)
    np.testing.assert_allclose(second.points, [(70, 127), (70, 100)], atol=0.3)
    assert tab.stage.bounding_box() == box
    tab.press_keys("z")
    assert get_saved() == []


def test_delete_after_undo_removes_nothing_else(tab, get_saved):
    for row in 30, 50, 70:
        tab.click_at((row, 60))
    tab.press_keys("v")
    first, second, third = get_saved()
    tab.click_at((30, 60))
    tab.press_keys("Delete", "k", "z", "Delete")
    assert get_saved() == [first, third]
    tab.click_at((30, 60))
    tab.press_keys("x", "z", "z", "z", "Delete")
    assert get_saved() == [first, second, third][:2]


def test_fast_keys_all_apply_without_a_prior_click(tab, get_saved):
    tab.page.evaluate("""() => {
      for (const key of ["n", "]", "r", "n", "s", "n", "Escape", "k", "x", ".", ".", "."]) {
        document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
      }
    }""")
    expect(tab.get_slider("Haze")).to_have_value("0.03")
    first, second, undecided, haze = get_saved()
    assert (first.size, type(undecided)) == (2 * second.size, Undecided)
    assert not first.reflection.any() and not second.reflection.any()
    assert haze.level == pytest.approx(0.03**2)


def test_a_resized_pick_replaces_itself_and_a_double_click_chooses_once(tab, get_saved):
    tab.press_keys("p")
    tab.click_at((60, 120))
    tab.picker.locator(".rs-candidates .rs-choice").nth(1).dblclick(delay=50)
    (pick,) = get_saved()
    tab.click_at((60, 120))
    expect(tab.picker.locator(".rs-current")).to_have_count(1)
    stage, picker = tab.stage.bounding_box(), tab.picker.bounding_box()
    assert picker["x"] >= stage["x"] + stage["width"]
    tab.press_keys("]", "r")
    expect(tab.picker).to_be_hidden()
    (resized,) = get_saved()
    assert (type(resized), resized.size) == (Pick, 2 * pick.size)


def test_the_wheel_zooms_about_the_pointer(tab, get_saved):
    position = tab.get_window_position((30, 100))
    zoom = tab.page.get_by_label("Zoom", exact=True)
    fitted_zoom = zoom.inner_text()
    tab.page.mouse.move(*position)
    tab.page.mouse.wheel(0, -200)
    expect(zoom).not_to_have_text(fitted_zoom)
    tab.page.mouse.click(*position)
    np.testing.assert_allclose(get_saved()[0].points, [(30, 100)], atol=0.3)


def test_two_fingers_zoom_and_pan_and_one_paints(open_tab, start_site, photo_path, read_saved):
    tab = open_tab(start_site(photo_path), has_touch=True, viewport={"width": 820, "height": 1100})
    session = tab.page.context.new_cdp_session(tab.page)

    def touch(kind, *points):
        positions = map(tab.get_window_position, points)
        touches = [{"id": index, "x": x, "y": y} for index, (x, y) in enumerate(positions)]
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": touches})

    touch("touchStart", (48, 50))
    touch("touchMove", (48, 54))
    touch("touchStart", (48, 54), (48, 74))
    touch("touchMove", (58, 44), (58, 84))
    touch("touchEnd")
    touch("touchStart", (58, 44))
    touch("touchMove", (58, 84))
    touch("touchEnd")
    expect(tab.save_status).to_contain_text("Saved")
    (stroke,) = read_saved(photo_path)
    np.testing.assert_allclose(stroke.points, [(48, 54), (48, 74)], atol=0.5)


def test_a_pen_paints_while_a_palm_rests_on_the_screen(
    open_tab, start_site, photo_path, read_saved
):
    tab = open_tab(start_site(photo_path), has_touch=True)
    session = tab.page.context.new_cdp_session(tab.page)
    x, y = tab.get_window_position((80, 100))
    session.send(
        "Input.dispatchTouchEvent", {"type": "touchStart", "touchPoints": [{"x": x, "y": y}]}
    )
    for kind, col in ("mousePressed", 30), ("mouseMoved", 60), ("mouseReleased", 60):
        x, y = tab.get_window_position((40, col))
        event = {"type": kind, "x": x, "y": y, "button": "left", "pointerType": "pen"}
        session.send("Input.dispatchMouseEvent", event)
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    tab.wait_for_preview()
    (stroke,) = read_saved(photo_path)
    np.testing.assert_allclose(stroke.points, [(40, 30), (40, 60)], atol=0.3)
