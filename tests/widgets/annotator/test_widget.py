import gc
import subprocess
import sys
import weakref

import numpy as np
import pytest

import refsep
from refsep import (
    Annotator,
    Exposure,
    Haze,
    InputError,
    Stroke,
    read_image,
    separate,
)
from refsep.cli import main
from refsep.widgets.annotator import loaded_photos
from refsep.widgets.annotator.array_names import compute_array_name
from refsep.workflows import ExportOptions

STROKE = Stroke([(40, 30), (44, 90)], "reflection", 6)
OTHER_STROKE = Stroke([(70, 30), (74, 90)], "transmission", 6)


def get_photo_reference(annotator):
    return weakref.ref(annotator._workspace.current_entry.document.load_photo().photo)


@pytest.mark.parametrize("method", ["learned", "lw"])
def test_layers_are_those_of_separate_and_are_cached(photo_path, method):
    annotator = Annotator(photo_path)
    annotator.annotations, annotator.method = [STROKE], method
    layers = annotator.layers
    expected = separate(read_image(photo_path), [STROKE], method=method)
    np.testing.assert_allclose(layers.transmission, expected.transmission, atol=1e-6)
    assert annotator.layers is layers
    annotator.annotations += [Haze(0.02)]
    assert annotator.layers.reflection.mean() > layers.reflection.mean()


def test_export_writes_what_the_command_does(photo_path, tmp_path, monkeypatch):
    for name in "HOME", "USERPROFILE":
        monkeypatch.setenv(name, str(tmp_path))
    annotator = Annotator("~/photos/window.png")
    annotator.annotations = [STROKE, Exposure(1)]
    paths = annotator.export("~/widget")
    assert [path.parent for path in paths] == [tmp_path / "widget"] * 2
    assert main(["separate", str(photo_path), "-o", str(tmp_path / "command")]) == 0
    for path in paths:
        np.testing.assert_array_equal(
            read_image(path), read_image(tmp_path / "command" / path.name)
        )
    (path,) = annotator.export(options=ExportOptions(scene_only=True, format="jpeg"))
    assert path == photo_path.parent / "separated" / "window.transmission.jpg"


def test_assigning_keeps_another_annotators_unseen_strokes(photo_path, read_saved):
    first, second = Annotator(photo_path), Annotator(photo_path)
    stale_annotations = second.annotations
    first.annotations = [STROKE]
    second.annotations = [*stale_annotations, OTHER_STROKE]
    assert first.annotations == read_saved(photo_path) == [STROKE, OTHER_STROKE]
    first.annotations = []
    assert second.annotations == []


def test_open_photo_keeps_each_photos_annotations(photo_path, write_photo):
    annotator = Annotator(photo_path)
    annotator.annotations = [STROKE]
    with pytest.raises(InputError, match="missing.png"):
        annotator.open_photo(photo_path.with_name("missing.png"))
    assert annotator.annotations == [STROKE]
    annotator.open_photo(write_photo(photo_path.with_name("other.png"), offset=9))
    assert annotator.annotations == []
    annotator.open_photo(photo_path)
    assert annotator.annotations == [STROKE]


def test_an_array_is_saved_resumed_and_exported(photo_path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    image = read_image(photo_path)
    Annotator(image).annotations = [STROKE]
    (annotation_path,) = tmp_path.glob("array-*.refsep.json")
    assert refsep.load_annotations(annotation_path, image) == [STROKE]
    annotator = Annotator(image.copy())
    assert annotator.annotations == [STROKE]
    np.testing.assert_allclose(sum(map(read_image, annotator.export())), image, atol=0.01)


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ((96, 128, 3), "array-405be946"),
        ((701, 803), "array-b77ded4e"),
        ((1203, 1601, 3), "array-7c8a722a"),
    ],
)
def test_array_names_are_those_of_release_0_1(shape, expected):
    assert compute_array_name(np.random.default_rng(0).random(shape)) == expected


@pytest.mark.parametrize(
    ("options", "message"), [({"method": "magic"}, "magic"), ({"reflection_share": 2}, "between")]
)
def test_bad_arguments_are_refused(photo_path, options, message):
    with pytest.raises(InputError, match=message):
        Annotator(photo_path, **options)


def test_unclosed_annotators_hold_a_bounded_number_of_photos(tmp_path, write_photo):
    paths = [write_photo(tmp_path / f"{index}.png") for index in range(6)]
    annotators = [Annotator(path) for path in paths + paths[-1:] * 4]
    gc.collect()
    photos = [item for item in gc.get_objects() if type(item) is loaded_photos.LoadedPhoto]
    assert len(photos) == loaded_photos.MAX_PHOTO_COUNT
    annotators[0].annotations = [STROKE]
    assert annotators[0].annotations == [STROKE]


def test_close_frees_the_photo(photo_path):
    annotator = Annotator(photo_path)
    reference = get_photo_reference(annotator)
    annotator.close()
    gc.collect()
    assert reference() is None


def test_python_exits_silently_during_background_work():
    script = """if True:
        import threading, time
        from concurrent.futures import ThreadPoolExecutor
        from refsep.widgets.annotator.worker import Worker

        def use_thread_pools(progress):
            while True:
                progress(0)
                started.set()
                time.sleep(0.05)
                with ThreadPoolExecutor(1) as pool:
                    pool.submit(int)

        started = threading.Event()
        Worker(print).submit(use_thread_pools)
        started.wait()
    """
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=120)
    assert (process.returncode, process.stdout, process.stderr) == (0, b"", b"")
