import numpy as np
import pytest
import skimage.data


@pytest.fixture(scope="session")
def colour_layers():
    """A transmission and a reflection, `(2, 200, 256, 3)`."""
    photos = skimage.data.astronaut()[:400], skimage.data.coffee()[:, 40:552]
    return 0.03 + 0.94 * np.array(photos).reshape(2, 200, 2, 256, 2, 3).mean(axis=(2, 4)) / 255


@pytest.fixture(scope="session")
def layers(colour_layers):
    return colour_layers.mean(axis=3)
