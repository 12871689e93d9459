import numpy as np
import pytest

from refsep import read_image, unmix
from refsep.evaluation.polarizer_metrics import compute_rms, fit_gain
from refsep.images import encode_for_display
from refsep.polarized import split_mosaic


@pytest.fixture
def read(outside_data):
    return lambda name, **options: read_image(outside_data / "polarizer" / name, **options)


def test_flower_beats_its_best_capture(read):
    captures = [read(f"flower_{angle}.jpg") for angle in "abcd"]
    ground_truth = read("flower_gt.jpg", linear=True)
    ours, best = (
        encode_for_display(image) for image in (unmix(captures).in_shot_units()[0], captures[0])
    )
    assert compute_rms(fit_gain(ours, ground_truth) - ground_truth) < compute_rms(
        fit_gain(best, ground_truth) - ground_truth
    )


def test_kitchen_is_returned_with_a_reason(read):
    captures = [read(f"kitchen_{angle}.jpg") for angle in "dcab"]
    result = unmix(captures)
    assert "polarized screen" in result.note
    np.testing.assert_array_equal(result.transmission, captures[2])


def test_two_layer_scenes_are_unmixed_without_a_note(read):
    scenes = [
        [read("renoir_1.jpg"), read("renoir_2.jpg")],
        [read(f"painting_{angle}.tif", linear=True) for angle in ("000", "090")],
        [read(f"pipes_{angle}.png", linear=True) for angle in ("045", "135")],
        split_mosaic(read("pipes_mosaic.png", linear=True)),
    ]
    for captures in scenes:
        result = unmix(captures)
        assert result.note is None
        assert 0.05 < result.mixing[:, 1].min() < 0.5


@pytest.mark.parametrize("gain", [2 ** (-2 / 3), 2 ** (2 / 3), 1.93])
def test_renoir_keeps_its_order_after_an_exposure_change(read, gain):
    captures = [read("renoir_1.jpg"), gain * read("renoir_2.jpg")]
    result = unmix(captures)
    assert result.model.min_reflection_index == 1 and not result.is_fallback


def test_flower_without_its_clean_capture_gains_five_decibels(read):
    captures = [read(f"flower_{angle}.jpg") for angle in "bcd"]
    ground_truth = read("flower_gt.jpg", linear=True)
    after, before = (
        compute_rms(fit_gain(encode_for_display(image), ground_truth) - ground_truth)
        for image in (unmix(captures).in_shot_units()[0], captures[1])
    )
    assert 20 * np.log10(before / after) > 5
