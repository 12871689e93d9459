import numpy as np
from PIL import Image

from refsep import Stroke, load_annotations, read_image, save_annotations, write_image
from refsep.images import encode_for_display


def compute_edge_error(image, ground_truth):
    error = encode_for_display(image).astype(float) - encode_for_display(ground_truth)
    return np.square(np.gradient(error, axis=(0, 1))).mean()


def test_demo_reduces_the_edge_error_and_reports_simulated_annotations(run_command, demo_photo):
    status, output, errors = run_command("demo")
    assert (status, errors) == (0, []) and "A simulated user" in output
    actual = read_image("refsep-demo/launch.transmission.png")
    initial_error = compute_edge_error(demo_photo.image, demo_photo.transmission)
    assert compute_edge_error(actual, demo_photo.transmission) < 0.8 * initial_error
    with Image.open("refsep-demo/launch.before-after.png") as comparison:
        assert comparison.width > 2 * actual.shape[1] and comparison.height > 2 * actual.shape[0]


def test_demo_rerun_uses_saved_annotations_and_none(run_command, demo_photo, separation_calls):
    expected = [Stroke([(150, 380)], "reflection", 40)]
    run_command("demo", "-o", ".")
    assert "A simulated user" in run_command("demo", "-o", ".").output
    save_annotations("launch.refsep.json", expected, demo_photo.image)
    status, output, _ = run_command("demo", "-o", ".")
    assert status == 0 and "already saved" in output
    assert load_annotations("launch.refsep.json") == expected
    assert separation_calls[-2:] == [[], expected]


def test_demo_does_not_overwrite_another_photo(run_failing, demo_photo):
    write_image("launch.png", demo_photo.transmission)
    assert "will not overwrite" in run_failing("demo", "-o", ".")
