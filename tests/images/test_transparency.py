import imagecodecs
import numpy as np
import pytest
import tifffile

from refsep import read_image
from refsep.images.transparency import fill_transparent_pixels


@pytest.mark.parametrize("seed", range(5))
def test_fill_keeps_visible_pixels_and_stays_in_their_range(seed):
    rng = np.random.default_rng(seed)
    image = rng.random((*rng.integers(1, 30, 2), 3), np.float32)
    is_visible = rng.random(image.shape[:2]) < 0.1
    is_visible[0, 0] = True
    visible = image[is_visible]
    fill_transparent_pixels(image, is_visible)
    np.testing.assert_array_equal(image[is_visible], visible)
    np.testing.assert_allclose(image.clip(visible.min(0), visible.max(0)), image, atol=1e-6)


def test_fill_has_no_edge():
    image, is_visible = np.zeros((64, 64, 1), np.float32), np.ones((64, 64), bool)
    image[:, 32:], is_visible[:, 16:48] = 1, False
    fill_transparent_pixels(image, is_visible)
    assert np.abs(np.diff(image, axis=1)).max() < 0.1


@pytest.mark.parametrize("hidden_value", [0, 1e6, np.nan])
def test_colour_under_alpha_0_is_ignored(tmp_path, hidden_value):
    pixels = np.full((16, 16, 4), 0.25, np.float32)
    pixels[3:11, 5:] = (hidden_value, hidden_value, hidden_value, 0)
    tifffile.imwrite(
        photo := tmp_path / "photo.tif", pixels, photometric="rgb", extrasamples=["unassalpha"]
    )
    np.testing.assert_array_equal(read_image(photo), 0.25)


def test_private_output_omits_colour_under_alpha_0(tmp_path, write_copy):
    pixels = np.zeros((8, 8, 4), np.uint8)
    pixels[:4, :, 3], pixels[4:, :, :3] = 255, 200
    (photo := tmp_path / "photo.png").write_bytes(imagecodecs.png_encode(pixels))
    assert not imagecodecs.imread(write_copy(photo, private=True))[..., :3].any()
