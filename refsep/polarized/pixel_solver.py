"""Solving the image formation model for both layers, pixel by pixel."""

import numpy as np

from refsep.polarized.model import CaptureModel
from refsep.polarized.polynomials import evaluate_polynomial_basis
from refsep.polarized.surroundings import (
    PLANE_COUNT,
    REFLECTION,
    interpolate_plane,
    predict_clipped_reflection,
)
from refsep.polarized.warping import apply_signed_power, warp_image
from refsep.utils.kernels import compile_kernel

MIN_WEIGHT = 1e-4
# The weight of the other captures in the transmission. They matter where the reference is clipped.
OTHER_CAPTURE_WEIGHT = 0.03


def compute_unmixing_matrix(model: CaptureModel) -> np.ndarray:
    """Return the `(2, captures)` matrix that `solve_rows` applies where nothing is clipped."""
    transmitted, reflected = model.mixing.T
    weights = OTHER_CAPTURE_WEIGHT * transmitted
    weights[model.min_reflection_index] /= OTHER_CAPTURE_WEIGHT
    reflection_row = np.linalg.pinv(model.mixing)[1]
    transmission_row = (weights - weights @ reflected * reflection_row) / (weights @ transmitted)
    return np.array([transmission_row, reflection_row])


def solve_rows(
    model: CaptureModel,
    captures: list[np.ndarray],
    row_slice: slice = slice(None),
    surroundings: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the aligned linear captures and the `(2, rows, cols, channels)` layers in `row_slice`.

    `surroundings`, from `estimate_surroundings`, stands in where too few captures cover a pixel
    or are unclipped. Without it, both layers are NaN where too few cover it.
    """
    rows, cols, channel_count = captures[0].shape
    warped = [
        warp_image(capture, homography, row_slice)
        for capture, homography in zip(captures, model.homographies, strict=True)
    ]
    linear_values = apply_signed_power(np.array(warped), model.gamma)
    y = (2 * np.arange(rows, dtype=np.float32)[row_slice] + 1) / rows - 1
    x = (2 * np.arange(cols, dtype=np.float32) + 1) / cols - 1
    basis = evaluate_polynomial_basis(y[:, None], x)
    mixing = np.tensordot(model.mixing_polynomials.astype(np.float32), basis, 1)
    if model.uses_priors:
        np.maximum(mixing, 0, out=mixing)
    if surroundings is None:
        surroundings = np.full((PLANE_COUNT, 1, 1, channel_count), np.nan, np.float32)
    layers = _solve_pixels(
        linear_values,
        mixing,
        (1 / model.channel_gains).astype(np.float32),
        (model.saturation_levels**model.gamma).astype(np.float32),
        model.min_reflection_index,
        surroundings,
        (y + 1) / 2,
        model.uses_priors and not model.is_fallback,
    )
    return linear_values, layers


@compile_kernel(error_model="numpy")
def _solve_pixels(
    linear_values: np.ndarray,
    mixing: np.ndarray,
    inverse_gains: np.ndarray,
    saturation_levels: np.ndarray,
    reference_index: int,
    surroundings: np.ndarray,
    row_fractions: np.ndarray,
    fills_clipped: bool,
) -> np.ndarray:
    """Solve for the reflection by least squares, and subtract it from the reference capture.

    Starting from that capture keeps the model's errors as small as the reflection in it.
    """
    capture_count, rows, cols, channel_count = linear_values.shape
    layers = np.empty((2, rows, cols, channel_count), np.float32)
    other_weight = OTHER_CAPTURE_WEIGHT if fills_clipped else 1e-60
    fade_rates = 10 / saturation_levels
    for row in range(rows):
        for col in range(cols):
            for channel in range(channel_count):
                # Sums of the normal equations, and (ref_) with the reference capture dominant.
                aa = ab = bb = ay = by = ref_aa = ref_ab = ref_ay = 0.0
                best_weight = second_weight = 0.0
                for capture in range(capture_count):
                    value = linear_values[capture, row, col, channel]
                    if np.isnan(value):
                        continue
                    # A clipped value counts only where the others leave the pixel undetermined.
                    weight = min(1.0, max(MIN_WEIGHT, 10 - value * fade_rates[capture]))
                    value *= inverse_gains[capture, channel]
                    a, b = mixing[capture, 0, row, col], mixing[capture, 1, row, col]
                    second_weight = max(second_weight, min(weight, best_weight))
                    best_weight = max(best_weight, weight)
                    aa, ab, bb = aa + weight * a * a, ab + weight * a * b, bb + weight * b * b
                    ay, by = ay + weight * a * value, by + weight * b * value
                    weight = weight if fills_clipped else 1.0
                    weight *= 1.0 if capture == reference_index else other_weight
                    ref_aa, ref_ab = ref_aa + weight * a * a, ref_ab + weight * a * b
                    ref_ay += weight * a * value
                determinant = aa * bb - ab * ab
                reflected = (aa * by - ab * ay) / determinant
                y, x = row_fractions[row], (col + 0.5) / cols
                if not determinant > 1e-12 * aa * bb:
                    reflected = interpolate_plane(surroundings, REFLECTION, y, x, channel)
                elif fills_clipped and second_weight < 1:
                    crosstalk = ref_ab / ref_aa
                    expected = predict_clipped_reflection(
                        surroundings, y, x, channel, ref_ay / ref_aa, crosstalk
                    )
                    # A clipped value is a lower bound, so the solution bounds the reflection: from
                    # below if the captures that are clipped are the more reflective ones.
                    mean_ratio = mixing[:, 1, row, col].sum() / mixing[:, 0, row, col].sum()
                    if (expected > reflected) != (mean_ratio > ab / aa):
                        expected += best_weight * (reflected - expected)
                    reflected += (1 - second_weight) * (expected - reflected)
                layers[0, row, col, channel] = (ref_ay - ref_ab * reflected) / max(ref_aa, 1e-100)
                layers[1, row, col, channel] = reflected
    return layers
