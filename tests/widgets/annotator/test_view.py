import io
import threading

import numpy as np
import pytest
from PIL import Image

from refsep import Inpaint, Stroke, Undecided, read_image, separate
from refsep.guided.photo import Photo
from refsep.guided.separation import preview
from refsep.images import encode_for_display
from refsep.widgets.annotator import exporter, renderer, windows
from refsep.widgets.annotator.loaded_photos import SeparationParameters
from refsep.widgets.messages import Box


def test_an_edit_goes_to_the_photo_that_it_names(
    open_fake_page, photo_path, write_photo, read_saved
):
    other_path = write_photo(photo_path.with_name("zoo.png"), offset=9)
    page = open_fake_page(photo_path.parent)
    page.open_photo(1)
    assert page.paint(photo=0) is None
    assert (len(read_saved(photo_path)), read_saved(other_path)) == (1, [])


def test_a_refused_edit_is_acknowledged_with_its_cause(open_fake_page, photo_path, read_saved):
    assert "outside the image" in open_fake_page(photo_path).paint(points=[(500, 1)])
    assert read_saved(photo_path) == []


def test_an_unreadable_photo_does_not_stop_the_others(open_fake_page, photo_path):
    photo_path.with_name("zoo.png").write_bytes(photo_path.read_bytes()[:200])
    page = open_fake_page(photo_path.parent)
    page.send("open", photo=1, session=-1)
    assert "zoo.png" in page.wait_for("open_failed", session=-1)["error"]
    page.send("get_thumbnails", photos=[1])
    assert "zoo.png" in page.wait_for("photo_status", photo=1)["error"]
    assert page.open_photo(0)["rows"] == 96


@pytest.mark.parametrize(("col", "reason"), [(9, "flat"), (29, "clipped")])
def test_some_patches_have_no_candidates(open_fake_page, photo_path, col, reason):
    page = open_fake_page(photo_path)
    page.send("find_candidates", request=1, location={"row": 9, "col": col, "size": 8})
    assert page.wait_for("candidates")["rejectionReason"] == reason


def test_a_choice_from_earlier_candidates_is_refused(open_fake_page, photo_path):
    page = open_fake_page(photo_path)
    for request in 1, 2:
        page.send(
            "find_candidates", request=request, location={"row": 50, "col": 30 * request, "size": 8}
        )
        page.wait_for("candidates", request=request)
    assert "out of date" in page.send("choose", request=1, index=0)


def test_an_undecided_patch_is_not_suggested_after_reopening(
    open_fake_page, photo_path, read_saved
):
    locations = []
    for _ in range(3):
        page = open_fake_page(photo_path)
        page.wait_for("preview")
        page.send("suggest", request=1)
        locations.append(Undecided(**(location := page.wait_for("candidates")["location"])))
        page.send("mark_undecided", location=location)
    assert read_saved(photo_path) == locations
    assert len(set(locations)) == 3


def test_a_newer_edit_cancels_the_running_preview(open_fake_page, photo_path, monkeypatch):
    started, resumed = threading.Event(), threading.Event()
    completed = []

    def block_preview(photo, annotations, progress, **options):
        if len(annotations) == 1:
            started.set()
            resumed.wait(60)
        progress(0.5)
        completed.append(len(annotations))
        return preview(photo, annotations, **options)

    monkeypatch.setattr(renderer, "preview", block_preview)
    # A draft has the same revision as its preview, and would end the wait before it.
    monkeypatch.setattr(renderer, "preview_draft", lambda *_, **__: None)
    page = open_fake_page(photo_path)
    page.wait_for("preview", revision=1)
    page.paint()
    assert started.wait(60)
    page.paint("clear"), page.paint("transmission")
    resumed.set()
    page.wait_for("preview", revision=4)
    assert completed == [0, 3]


def test_a_failed_separation_removes_the_layers_and_says_why(open_fake_page, photo_path):
    page = open_fake_page(photo_path)
    assert page.wait_for("preview", revision=1)["buffers"]
    page.send("set_method", method="lw")
    assert not page.wait_for("preview", revision=2)["buffers"]
    assert "annotations" in page.wait_for("notice", isError=True)["text"]


def test_a_window_at_full_zoom_has_the_pixels_of_separate(open_fake_page, tmp_path, write_photo):
    path = write_photo(tmp_path / "large.png", shape=(601, 803))
    page = open_fake_page(path)
    box = Box(400, 500, 601, 803)
    page.send("set_window", session=page.session, request={"box": box._asdict(), "step": 1})
    files = page.wait_for("layer_window")["buffers"]
    for file, layer in zip(files, separate(read_image(path)), strict=True):
        expected = encode_for_display(layer[box.get_slices()]).astype(int)
        np.testing.assert_allclose(np.asarray(Image.open(io.BytesIO(file))), expected, atol=1)


@pytest.mark.parametrize("step", [2, 3])
def test_the_approximate_window_is_near_the_exact_one(tmp_path, write_photo, monkeypatch, step):
    image = read_image(write_photo(tmp_path / "large.png", shape=(601, 803)))
    image[300:340:4, 400:440] = 1
    photo, annotations = Photo(image), (Inpaint([(320, 420)], 45),)
    window = windows.make_window(image.shape, Box(101, -7, 900, 803), step)
    parameters = SeparationParameters(annotations, "learned", None)
    arguments = photo, parameters, preview(photo, annotations), window, lambda fraction: None
    expected = windows.compute_window_layers(*arguments).transmission
    monkeypatch.setattr(windows, "MAX_EXACT_PIXELS", 0)
    errors = np.abs(windows.compute_window_layers(*arguments).transmission - expected)
    assert errors.mean() < 0.01
    assert errors[200 // step : 240 // step, 400 // step : 440 // step].mean() < 0.02


def test_an_edit_during_an_export_is_reported(open_fake_page, photo_path, monkeypatch):
    page, export_photo = open_fake_page(photo_path), exporter.export_photo

    def edit_and_export(store, photo, annotations, *arguments, **options):
        page.workspace.entries[0].assign_annotations([Stroke([(50, 50)], "reflection", 9)])
        return export_photo(store, photo, annotations, *arguments, **options)

    monkeypatch.setattr(exporter, "export_photo", edit_and_export)
    page.send("export", photos=[0], options={})
    assert "export again" in page.wait_for("notice", isError=True)["text"]


def test_export_replaces_a_foreign_file_only_on_request(open_fake_page, photo_path, write_photo):
    foreign_path = write_photo(
        photo_path.parent / "separated" / "window.transmission.png", (20, 20)
    )
    page = open_fake_page(photo_path)
    page.send("export", photos=[0], options={})
    assert page.wait_for("notice")["conflictingPhotos"] == [0]
    assert read_image(foreign_path).shape[:2] == (20, 20)
    page.send("export", photos=[0], options={}, overwrite=True)
    assert not page.wait_for("notice")["isError"]
    assert read_image(foreign_path).shape[:2] == (96, 128)


def test_browsing_is_confined_to_the_starting_directory(
    open_fake_page, photo_path, tmp_path, write_photo
):
    outside_path = write_photo(tmp_path / "photos-private" / "secret.png")
    write_photo(photo_path.parent / "day" / "inner.png")
    photo_path.with_name("link").symlink_to(outside_path.parent)
    photo_path.with_name("link.png").symlink_to(outside_path)
    page = open_fake_page(photo_path)
    for path in "..", "../photos-private", str(outside_path), "link", "link/secret.png", "link.png":
        assert "outside the directories" in page.send("browse", path=path)
    assert len(page.workspace.entries) == 1
    page.send("browse", path=".")
    assert [entry["name"] for entry in page.wait_for("directory")["entries"]] == [
        "day",
        "window.png",
    ]
    page.send("browse", path="day/inner.png")
    assert page.wait_for("navigate")["photo"] == 1


def test_the_candidate_tables_are_built_before_the_first_separation(
    open_fake_page, photo_path, monkeypatch
):
    calls = []
    monkeypatch.setattr(renderer, "build_candidate_tables", lambda: calls.append("tables"))
    monkeypatch.setattr(renderer, "preview_draft", lambda *_, **__: calls.append("separation"))
    open_fake_page(photo_path).wait_for("preview")
    assert calls == ["tables", "separation"]
