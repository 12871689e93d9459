"""Transfer curves between encoded values and linear values, both with white = 1."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from refsep.numerics.srgb import decode_srgb, encode_srgb


class Curve(NamedTuple):
    decode: Callable[[np.ndarray], np.ndarray]
    encode: Callable[[np.ndarray], np.ndarray]


LINEAR = Curve(np.asarray, np.asarray)
SRGB = Curve(decode_srgb, encode_srgb)


def interpolate_curve(encoded_values: np.ndarray, linear_values: np.ndarray) -> Curve:
    """Return the curve through increasing points of [0, 1], or a standard one within 5e-5 of it."""
    for standard in (LINEAR, SRGB):
        if np.allclose(standard.decode(encoded_values), linear_values, rtol=0, atol=5e-5):
            return standard
    # Float files may hold values outside [0, 1], so the curve is extrapolated linearly.
    limit = 1e9
    encoded = np.r_[-limit, encoded_values, limit]
    linear = np.r_[-limit, np.maximum.accumulate(linear_values), limit]
    return Curve(lambda x: np.interp(x, encoded, linear), lambda x: np.interp(x, linear, encoded))
