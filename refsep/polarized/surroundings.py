"""Predicting the reflection from its surroundings, where the captures do not determine it."""

import functools

import numpy as np
from scipy import ndimage

from refsep.utils.kernels import compile_kernel

# (size, weight) of triangular kernels, whose sum has tails that reach far into unknown regions.
MARGIN_KERNELS = ((3, 1.0), (9, 0.03), (27, 0.001))
CLIPPING_KERNELS = ((9, 1.0), (27, 1.0), (81, 0.3))
BRIGHTNESS_EXPONENT = 8

# The planes of `estimate_surroundings`. All but the first describe the pixels close to clipping.
REFLECTION, TRANSMISSION_MEAN, REFLECTION_MEAN, TRANSMISSION_VARIANCE, REFLECTION_VARIANCE = range(
    5
)
PLANE_COUNT = 5


def estimate_surroundings(layers: np.ndarray, mixing: np.ndarray) -> np.ndarray:
    """Return `PLANE_COUNT` local statistics of small `layers`, continued into NaN regions."""
    known = np.isfinite(layers).all(axis=(0, 3))[..., None]
    values = np.where(known, layers, 0).astype(float)
    # The pixels closest to clipping show best which layer causes it.
    brightness = np.tensordot(mixing, np.abs(values), 1).max(axis=(0, 3))[..., None]
    weights = (brightness / (brightness.max() + 1e-30)) ** BRIGHTNESS_EXPONENT
    means, squares = np.split(
        _average_locally(np.concatenate([values, values**2]), weights, CLIPPING_KERNELS), 2
    )
    # One variance for all channels, so that they split a highlight alike.
    variances = np.maximum(squares - means**2, 0).mean(axis=3, keepdims=True)
    planes = [
        _average_locally(values[1:], known, MARGIN_KERNELS),
        means,
        np.broadcast_to(variances, means.shape),
    ]
    return np.concatenate(planes).astype(np.float32)


def _average_locally(
    planes: np.ndarray, weights: np.ndarray, kernels: tuple[tuple[int, float], ...]
) -> np.ndarray:
    """The normalised convolution of `(n, rows, cols, channels)` planes."""

    def blur(values: np.ndarray) -> np.ndarray:
        total = 1e-6 * values.mean(axis=(-3, -2), keepdims=True)
        for size, weight in kernels:
            box = functools.partial(ndimage.uniform_filter, size=size, axes=(-3, -2))
            total = total + weight * box(box(values))
        return total

    return blur(planes * weights) / (blur(weights.astype(float)) + 1e-30)


@compile_kernel(inline="always")
def predict_clipped_reflection(
    surroundings: np.ndarray, y: float, x: float, channel: int, value: float, crosstalk: float
) -> float:
    """Return the likely reflection where only `value = transmission + crosstalk * it` is known.

    The excess over the surroundings goes to the layer that varies more there. The variances are
    squared, since a highlight seldom belongs to both layers.
    """
    mean = interpolate_plane(surroundings, REFLECTION_MEAN, y, x, channel)
    excess = (
        value - interpolate_plane(surroundings, TRANSMISSION_MEAN, y, x, channel) - crosstalk * mean
    )
    variance = interpolate_plane(surroundings, REFLECTION_VARIANCE, y, x, channel)
    ratio = variance / (
        interpolate_plane(surroundings, TRANSMISSION_VARIANCE, y, x, channel) + 1e-30
    )
    return mean + excess * crosstalk**3 * ratio**2 / (1 + crosstalk**4 * ratio**2)


@compile_kernel(inline="always")
def interpolate_plane(planes: np.ndarray, index: int, y: float, x: float, channel: int) -> float:
    """Bilinear interpolation at fractions `y` and `x` of the frame."""
    rows, cols = planes.shape[1:3]
    y, x = max(y * rows - 0.5, 0.0), max(x * cols - 0.5, 0.0)
    top, left = int(y), int(x)
    bottom, right = min(top + 1, rows - 1), min(left + 1, cols - 1)
    dy, dx = y - top, x - left
    upper = (1 - dx) * planes[index, top, left, channel] + dx * planes[index, top, right, channel]
    lower = (1 - dx) * planes[index, bottom, left, channel]
    lower += dx * planes[index, bottom, right, channel]
    return (1 - dy) * upper + dy * lower
