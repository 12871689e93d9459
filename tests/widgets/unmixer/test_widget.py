import gc
import weakref

import numpy as np
import pytest
import skimage.data

from refsep import InputError, Unmixer, read_image, unmix, write_image
from refsep.widgets.unmixer import widget as widget_module


@pytest.fixture
def captures():
    photos = skimage.data.coffee()[:400:2, :400:2], skimage.data.astronaut()[:400:2, :400:2]
    return np.tensordot([[0.5, 0.1], [0.5, 0.4]], np.array(photos) / 255, 1)


@pytest.fixture
def paths(captures, tmp_path):
    paths = [tmp_path / "a & <b.png", tmp_path / "b.png"]
    for path, shot in zip(paths, captures, strict=True):
        write_image(path, shot)
    return paths


def compute_correlation(first, second):
    return np.corrcoef(first.ravel(), second.ravel())[0, 1]


def test_starts_at_the_library_result_and_swaps(captures):
    widget, expected = Unmixer(captures), unmix(captures)
    np.testing.assert_array_equal(widget.result.transmission, expected.transmission)
    widget.swap_button.value = True
    assert compute_correlation(widget.result.transmission, expected.reflection) > 0.999


def test_sliders_take_one_layer_out_of_the_other(captures):
    widget = Unmixer(captures, method="ica")
    before, image_file = widget.result, bytes(widget.pictures[0].value)
    transmission = before.transmission * before.mixing[before.model.min_reflection_index, 0]
    widget.scene_slider.value, widget.reflection_slider.value = 0.1, -0.2
    assert bytes(widget.pictures[0].value) != image_file
    assert (
        compute_correlation(widget.result.transmission, transmission - 0.1 * before.reflection)
        > 0.99999
    )
    assert (
        compute_correlation(widget.result.reflection, before.reflection + 0.2 * transmission)
        > 0.99999
    )
    widget.reset_button.click()
    assert bytes(widget.pictures[0].value) == image_file


def test_published_methods_read_stored_values(paths):
    widget = Unmixer(paths)
    widget.method_buttons.value = "kica"
    expected = unmix([read_image(path, linear=True) for path in paths], method="kica")
    np.testing.assert_array_equal(widget.result.mixing, expected.mixing)


def test_save_writes_what_is_shown_and_names_it_as_text(paths, tmp_path):
    widget = Unmixer(paths)
    widget.scene_slider.value = 0.05
    widget.save_button.click()
    saved = read_image(tmp_path / "a & <b.transmission.png")
    np.testing.assert_allclose(saved, np.minimum(widget.result.in_shot_units()[0], 1), atol=0.01)
    assert "a &amp; &lt;b.transmission.png" in widget.status.value


def test_save_never_overwrites_a_capture(paths, tmp_path):
    paths[1] = paths[1].rename(tmp_path / "a & <b.reflection.png")
    original = paths[1].read_bytes()
    widget = Unmixer(paths)
    widget.save_button.click()
    assert "will not overwrite" in widget.status.value
    assert paths[1].read_bytes() == original


def test_one_photo_is_refused(paths):
    with pytest.raises(InputError, match="two or more"):
        Unmixer(paths[0])


def test_a_failed_method_is_not_shown_as_selected(captures, monkeypatch):
    def refuse_fit(*arguments, **options):
        raise InputError("no fit")

    widget = Unmixer(captures, method="ica")
    monkeypatch.setattr(widget_module, "fit_model", refuse_fit)
    widget.method_buttons.value = "kica"
    assert (widget.method_buttons.value, widget.status.value) == ("ica", "Error: no fit")


def test_the_home_directory_is_expanded(paths, tmp_path, monkeypatch):
    for name in "HOME", "USERPROFILE":
        monkeypatch.setenv(name, str(tmp_path))
    widget = Unmixer([f"~/{path.name}" for path in paths], method="ica", folder="~/layers")
    assert [path.parent for path in widget.save()] == [tmp_path / "layers"] * 2


@pytest.mark.parametrize("source", ["paths", "captures"])
def test_finish_by_hand_opens_the_scene_as_shown(source, request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    widget = Unmixer(request.getfixturevalue(source))
    widget.annotate_button.click()
    widget.scene_slider.value = 0.05
    widget.annotate_button.click()
    assert [type(child) for child in widget.children].count(type(widget.annotator)) == 1
    expected = np.clip(widget.result.in_shot_units()[0], 0, 1)
    np.testing.assert_allclose(np.clip(sum(widget.annotator.layers), 0, 1), expected, atol=1e-3)


def test_close_frees_the_widget_and_its_captures(captures):
    arrays = [capture.copy() for capture in captures]
    widget = Unmixer(arrays, method="ica")
    widget_reference, array_reference = weakref.ref(widget), weakref.ref(arrays[0])
    widget.close()
    del arrays
    gc.collect()
    assert array_reference() is None
    del widget
    gc.collect()
    assert widget_reference() is None
