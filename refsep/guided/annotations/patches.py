"""A pick's decomposition against the pixels that it covers."""

from dataclasses import replace

import numpy as np

from refsep.guided.annotations.types import Pick, get_patch_slices
from refsep.prior.patches import PATCH_SIZE
from refsep.utils.arrays import compute_luminance
from refsep.utils.errors import InputError

# The RMS by which a pick may miss its patch: JPEG re-encoding stays below the sum of the two.
ABSOLUTE_TOLERANCE = 0.02
RELATIVE_TOLERANCE = 0.25  # Of the patch's standard deviation.
MAX_AMPLITUDE = 2.0  # Of a layer, in units of white or of the patch's peak if that is higher.
MIN_PROPORTIONAL_COSINE = 0.9
MAX_REFIT_GAIN = 4.0  # Two stops.


def compute_patch_luminance(image: np.ndarray, row: int, col: int, size: int) -> np.ndarray:
    """The luminance of a pick's square, area-averaged to 8×8. The location is not validated."""
    pixels = compute_luminance(image[get_patch_slices(image.shape, row, col, size)])
    cells = pixels.reshape(PATCH_SIZE, size // PATCH_SIZE, PATCH_SIZE, -1)
    return cells.sum(axis=(1, 3), dtype=np.float64) / (size // PATCH_SIZE) ** 2


def check_picks(picks: list[Pick], image: np.ndarray) -> None:
    """Raise `InputError` unless each pick is a zero-mean decomposition of its patch in `image`."""
    if not picks:
        return
    patches = np.array([compute_patch_luminance(image, p.row, p.col, p.size) for p in picks])
    layers = np.array([(pick.transmission, pick.reflection) for pick in picks])
    white_levels = np.maximum(np.abs(patches).max(axis=(1, 2)), 1)
    tolerances = ABSOLUTE_TOLERANCE * white_levels + RELATIVE_TOLERANCE * patches.std(axis=(1, 2))
    residuals = (layers.sum(axis=1) - patches).std(axis=(1, 2))
    violations = {
        "must sum to its patch in this photo": residuals > tolerances,
        "must have zero mean": np.abs(layers.mean(axis=(2, 3))).max(axis=1) > tolerances,
        "exceed the photo's range": (
            np.abs(layers).max(axis=(1, 2, 3)) > MAX_AMPLITUDE * white_levels
        ),
    }
    for requirement, is_violated in violations.items():
        if is_violated.any():
            pick = picks[is_violated.argmax()]
            raise InputError(
                f"the transmission and reflection of the pick at row {pick.row}, "
                f"column {pick.col} {requirement}"
            )


def is_proportional_to_patch(pick: Pick, image: np.ndarray) -> bool:
    """Whether the sum of the pick's layers is its patch in `image` at another exposure."""
    patch = compute_patch_luminance(image, pick.row, pick.col, pick.size)
    patch -= patch.mean()
    total = pick.transmission + pick.reflection
    norm_product = np.linalg.norm(total) * np.linalg.norm(patch)
    return bool(np.vdot(total, patch) > MIN_PROPORTIONAL_COSINE * norm_product)


def refit_pick(pick: Pick, image: np.ndarray) -> Pick:
    """Adjust a pick from a copy or another frame of `image` so that it sums to its patch.

    The decomposition is scaled to explain as much of the patch as it can, and the residual is
    divided in proportion to the layers' energies. A pick that no photo could give is returned
    unchanged, for `check_picks` to reject.
    """
    patch = compute_patch_luminance(image, pick.row, pick.col, pick.size)
    layers = np.array([pick.transmission, pick.reflection])
    if np.abs(layers).max() > MAX_AMPLITUDE * max(np.abs(patch).max(), 1):
        return pick
    patch -= patch.mean()
    layers -= layers.mean(axis=(1, 2), keepdims=True)
    total, energies = layers.sum(axis=0), np.square(layers).sum(axis=(1, 2))
    if np.abs(total - patch).max() < 1e-6:
        return pick
    gain = np.clip(np.vdot(total, patch) / max(np.vdot(total, total), 1e-30), 0, MAX_REFIT_GAIN)
    fraction = energies[1] / max(energies.sum(), 1e-30)
    reflection = gain * layers[1] + fraction * (patch - gain * total)
    return replace(pick, transmission=patch - reflection, reflection=reflection)
