"""The decompositions that a user can choose from at one location in a photo."""

import numpy as np
from numpy.typing import ArrayLike

from refsep.guided.annotations import (
    LAYERS,
    Layer,
    Pick,
    check_location,
    validate_integer,
    validate_pick_size,
)
from refsep.guided.annotations.patches import compute_patch_luminance
from refsep.prior.mixture import Prior
from refsep.prior.patches import PATCH_SIZE, to_coordinates, to_patches
from refsep.prior.posterior import get_pair_posterior
from refsep.prior.storage import load_prior
from refsep.utils.arrays import as_image, check_finite
from refsep.utils.errors import InputError

CLIPPED = 0.98  # A value this close to white may have been brighter.
MIN_CONTRAST = 1.5 / 255  # A lower standard deviation of the sRGB values is noise.


def candidates(
    image: ArrayLike,
    row: int,
    col: int,
    *,
    size: int = PATCH_SIZE,
    n: int = 100,
    prior: Prior | None = None,
    brighten: bool = False,
) -> list[Pick]:
    """Return the `n` most probable decompositions of the square at `(row, col)`, in that order.

    They are the means of the heaviest components of the pair posterior (Springer and Weiss,
    section 5). The square has `size` pixels, 8 times a power of two, and is area-averaged to 8×8.
    With `brighten`, a dark patch of a linear-light photo is scored at the contrast of its sRGB
    values, on which the prior was trained.
    """
    if validate_integer(n, "n") < 1:
        raise InputError(f"n must be at least 1, got {n}")
    prior = prior or load_prior()
    patch = extract_patch(image, row, col, size)
    gain = compute_srgb_slope(patch.mean()) if brighten else 1.0
    modes = get_pair_posterior(prior).find_modes(to_coordinates(gain * patch), int(n))
    transmissions = to_patches(modes.means[0]) / gain
    reflections = patch - patch.mean() - transmissions
    return [
        Pick(row, col, size, transmission, reflection, weight, (pair[0], pair[1]), prior.hash)
        for transmission, reflection, weight, pair in zip(
            transmissions, reflections, modes.weights[0], modes.pairs[0].tolist(), strict=True
        )
    ]


def make_single_layer_pick(image: ArrayLike, row: int, col: int, size: int, layer: Layer) -> Pick:
    """Return the pick that assigns the whole square to `layer`."""
    patch = extract_patch(image, row, col, size)
    pick = Pick(row, col, size, patch - patch.mean(), np.zeros_like(patch))
    return (pick, pick.swapped())[LAYERS.index(layer)]


def get_rejection_reason(image: ArrayLike, row: int, col: int, size: int) -> str | None:
    """Return `"flat"` or `"clipped"` if a pick here would carry no information, else `None`."""
    patch = extract_patch(image, row, col, size)
    if np.mean(np.abs(patch - 1) <= 1 - CLIPPED) > 0.5:
        return "clipped"
    return "flat" if patch.std() * compute_srgb_slope(patch.mean()) < MIN_CONTRAST else None


def extract_patch(image: ArrayLike, row: int, col: int, size: int) -> np.ndarray:
    """Return the luminance of a pick's square, area-averaged to 8×8."""
    image = as_image(image)
    row, col = validate_integer(row, "row"), validate_integer(col, "col")
    size = validate_pick_size(size)
    check_location(image.shape, row, col, size)
    patch = compute_patch_luminance(image, row, col, size)
    check_finite(patch)
    return patch


def compute_srgb_slope(linear_values: ArrayLike) -> np.ndarray:
    """Return the slope of the sRGB encoding at `linear_values`, and at least 1."""
    return np.maximum(0.44 * np.maximum(linear_values, 0.01) ** -0.583, 1)
