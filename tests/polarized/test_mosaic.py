import numpy as np
import pytest
from scipy import ndimage

from refsep import InputError, unmix
from refsep.polarized import split_mosaic
from tests.polarized.helpers import (
    FOUR_ANGLES,
    compute_error,
)


def test_split_mosaic_returns_four_aligned_views(layers):
    smooth = ndimage.zoom(ndimage.gaussian_filter(layers, (0, 1, 1)), (1, 2, 2))
    full = np.tensordot(FOUR_ANGLES, smooth, 1)
    mosaic = np.empty_like(full[0])
    for view, (row, col) in zip(full, [(1, 1), (0, 1), (0, 0), (1, 0)], strict=True):
        mosaic[row::2, col::2] = view[row::2, col::2]
    views = split_mosaic(mosaic)
    centres = full.reshape(4, 200, 2, 256, 2).mean(axis=(2, 4))
    assert np.abs(views - centres).mean() < np.abs(mosaic[1::2, 1::2] - centres[0]).mean() / 5
    assert split_mosaic(mosaic[:-1, :-1])[0].shape == (199, 255)


def test_split_mosaic_rejects_an_ordinary_photo(colour_layers):
    with pytest.raises(InputError, match="not a polarization camera"):
        split_mosaic(colour_layers[0])


def make_colour_mosaic(colour_layers):
    """Return an IMX250MYR frame, `(400, 512)`, of the layers."""
    views = np.tensordot(FOUR_ANGLES, ndimage.zoom(colour_layers, (1, 2, 2, 1), order=1), 1)
    rows, cols = np.indices(views.shape[1:3])
    angles = np.array([[2, 1], [3, 0]])[rows % 2, cols % 2]
    return views[angles, rows, cols, rows // 2 % 2 + cols // 2 % 2]


@pytest.mark.parametrize("col_offset", [0, 2])
@pytest.mark.parametrize("is_rgb", [False, True])
def test_colour_mosaic_gives_colour_layers(colour_layers, col_offset, is_rgb):
    frame = make_colour_mosaic(colour_layers)[:, col_offset:]
    views = split_mosaic(np.dstack([frame] * 3) if is_rgb else frame)
    expected = colour_layers[0, :, col_offset // 2 :]
    assert np.shape(views) == (4, *expected.shape)
    assert compute_error(unmix(views).transmission, expected) < 0.045


def test_noisy_textured_grey_mosaic_stays_grey():
    rng = np.random.default_rng(0)
    frame = rng.uniform(0.2, 0.6, (400, 512)) * np.tile([[1, 0.8], [0.7, 0.5]], (200, 256))
    assert np.shape(split_mosaic(frame)) == (4, 200, 256)
