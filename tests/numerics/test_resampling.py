import numpy as np
import pytest
from PIL import Image

from refsep.numerics import resampling
from refsep.numerics.resampling import downsample_image, upsample_image

IMAGE = np.random.default_rng(0).random((11, 13, 3), np.float32)


@pytest.mark.parametrize("factor", [1, 2, 3, 4])
def test_downsample_image_averages_blocks_up_to_the_border(factor, monkeypatch):
    monkeypatch.setattr(resampling, "CHUNK_PIXELS", 50)
    expected = np.array(
        [
            [IMAGE[row:, col:][:factor, :factor].mean(axis=(0, 1)) for col in range(0, 13, factor)]
            for row in range(0, 11, factor)
        ]
    )
    np.testing.assert_allclose(downsample_image(IMAGE, factor), expected, atol=1e-6)
    actual = downsample_image(IMAGE[..., 0], factor, partial_blocks=False)
    np.testing.assert_allclose(actual, expected[: 11 // factor, : 13 // factor, 0], atol=1e-6)


@pytest.mark.parametrize("factor", [1, 2])
def test_nan_and_saturation_affect_only_their_block_and_channel(factor):
    image = IMAGE.copy()
    image[4, 6, 1], image[8, 2, 0] = np.nan, 2
    actual = np.argwhere(np.isnan(downsample_image(image, factor, saturation_level=2)))
    assert actual.tolist() == [[4 // factor, 6 // factor, 1], [8 // factor, 2 // factor, 0]]


@pytest.mark.parametrize("shape", [(22, 26), (30, 41)])
def test_upsample_image_matches_pillow_inside_the_border(shape):
    actual = upsample_image(IMAGE, shape, (shape[0] / 11, shape[1] / 13))[..., 1]
    expected = np.asarray(Image.fromarray(IMAGE[..., 1]).resize(shape[::-1], Image.BICUBIC))
    np.testing.assert_allclose(actual[6:-6, 6:-6], expected[6:-6, 6:-6], atol=1e-5)


def test_a_factor_below_one_is_antialiased_like_pillow():
    image = np.random.default_rng(0).random((70, 90), np.float32)
    actual = upsample_image(image, (20, 33), (20 / 70, 33 / 90))
    expected = np.asarray(Image.fromarray(image).resize((33, 20), Image.BICUBIC))
    np.testing.assert_allclose(actual[2:-2, 2:-2], expected[2:-2, 2:-2], atol=1e-5)


def test_upsample_image_preserves_a_constant_at_the_border():
    np.testing.assert_allclose(upsample_image(np.ones((3, 2)), (9, 7), 4), 1, atol=1e-6)


@pytest.mark.parametrize("window", [np.s_[5:9, :], np.s_[:1, 48:], np.s_[17:41, 9:30]])
def test_a_window_equals_the_crop_of_the_whole_result(window):
    expected = upsample_image(IMAGE, (41, 50), 4)[window]
    np.testing.assert_array_equal(upsample_image(IMAGE, (41, 50), 4, window), expected)
