"""Estimating the captures' noise from the two layers.

The layers are independent, so the expected product of their DCT coefficients is the covariance of
their noise alone. That measures sensor noise, quantisation and JPEG error without telling them
apart, and without any flat region.
"""

import itertools
from typing import NamedTuple, Self

import numpy as np

from refsep.prior.patches import BASIS, PATCH_SIZE

# Variance is proportional to brightness**0 for read noise, and about **1 for shot noise and for
# the quantisation of encoded values. JPEG error also grows with a patch's detail.
LEVEL_EXPONENTS = (0.0, 0.5, 1.0)
DETAIL_EXPONENTS = (0.0, 0.25, 0.5)
FIRST_DETAIL_FREQUENCY = 10
# Each frequency's estimate is lowered by this many standard errors, so that chance removes nothing.
STANDARD_ERROR_MARGIN = 1.0
# The weights favour small products, which biases the estimate low.
VARIANCE_GAIN = 1.5
# Colour noise is more visible than lost colour detail.
CHROMA_GAIN = 2.0


def _make_smoothing_matrix(coordinates: np.ndarray, sigma: float) -> np.ndarray:
    distances = np.linalg.norm(coordinates[:, None] - coordinates, axis=2)
    return np.exp(-0.5 * (distances / sigma) ** 2).astype(np.float32)


# A DCT function's (row, col) frequency is its number of sign changes along each axis.
_SIGNS = np.sign(BASIS).reshape(-1, PATCH_SIZE, PATCH_SIZE)
_FREQUENCIES = np.stack(
    [np.count_nonzero(np.diff(line), axis=1) for line in (_SIGNS[:, :, 0], _SIGNS[:, 0])], axis=1
)
ENERGY_SMOOTHING = _make_smoothing_matrix(_FREQUENCIES, 2.5)
SPECTRUM_SMOOTHING = _make_smoothing_matrix(np.hypot(*_FREQUENCIES.T)[:, None], 0.6)


class PatchStatistics(NamedTuple):
    levels: np.ndarray  # (captures, patches): mean luminance
    details: np.ndarray  # (channels, patches): high-frequency energy of the mean capture

    @classmethod
    def from_coefficients(cls, coefficients: np.ndarray, mixing: np.ndarray) -> Self:
        """`coefficients` is `(channels, 2, patches, 64)`, with each patch's mean last."""
        weights = mixing.mean(axis=0)
        merged = (weights @ coefficients.reshape(len(coefficients), 2, -1)).reshape(
            len(coefficients), -1, PATCH_SIZE**2
        )[..., FIRST_DETAIL_FREQUENCY:-1]
        levels = np.abs(mixing @ coefficients[0, ..., -1])
        return cls(levels, np.einsum("cpf,cpf->cp", merged, merged))


class NoiseModel(NamedTuple):
    """A capture's noise variance is its patch's gain times `spectra` at each frequency."""

    spectra: np.ndarray  # (channels, 64)
    exponents: np.ndarray  # (channels, 2): of a patch's level and of its detail
    mean_level: float
    median_details: np.ndarray  # (channels,)

    def compute_covariances(self, statistics: PatchStatistics, unmixing: np.ndarray) -> np.ndarray:
        """Return `(channels, 3, patches)` noise factors: transmission, cross term, reflection."""
        levels = np.log(statistics.levels / self.mean_level + np.float32(0.02))
        details = np.log(statistics.details / self.median_details[:, None] + np.float32(0.02))
        level_exponents, detail_exponents = self.exponents.T[..., None, None]
        gains = np.exp(level_exponents * levels + detail_exponents * details[:, None])
        first, second = unmixing
        return np.array([first * first, first * second, second * second]) @ gains


def fit_noise_model(
    coefficients: np.ndarray, statistics: PatchStatistics, unmixing: np.ndarray, redundancy: float
) -> NoiseModel:
    """Regress the products of the layers' coefficients, by weighted least squares.

    `redundancy` is the number of sampled patches for each independent one.
    """
    channel_count = len(coefficients)
    mean_level = float(statistics.levels.mean()) + 1e-20
    model = NoiseModel(
        np.zeros((channel_count, PATCH_SIZE**2), np.float32),
        np.zeros((channel_count, 2), np.float32),
        mean_level,
        np.median(statistics.details, axis=1) + np.float32(1e-10 * mean_level**2 + 1e-30),
    )
    first, second = np.moveaxis(coefficients[..., :-1].astype(float) / mean_level, 1, 0)
    smoothing = ENERGY_SMOOTHING / ENERGY_SMOOTHING.sum(axis=0)
    weights = 1 / ((first**2 @ smoothing + 1e-9) * (second**2 @ smoothing + 1e-9))
    # Clipped and black patches are constant: they would show that there is no noise.
    weights *= (statistics.details > 1e-8 * mean_level**2)[..., None]
    weighted_products = weights * first * second

    best_scores = np.zeros(channel_count)
    for exponents in itertools.product(LEVEL_EXPONENTS, DETAIL_EXPONENTS):
        candidate = model._replace(
            exponents=np.tile(np.array(exponents, np.float32), (channel_count, 1))
        )
        gains = candidate.compute_covariances(statistics, unmixing)[:, 1:2]
        numerators = (gains @ weighted_products)[:, 0] @ SPECTRUM_SMOOTHING
        information = (gains**2 @ weights)[:, 0] + 1e-30
        denominators = information @ SPECTRUM_SMOOTHING
        errors = np.sqrt(redundancy * information @ SPECTRUM_SMOOTHING**2)
        spectra = np.maximum(numerators - STANDARD_ERROR_MARGIN * errors, 0) / denominators
        scores = (spectra**2 * information).sum(axis=1)
        is_better = scores > best_scores
        best_scores[is_better] = scores[is_better]
        model.exponents[is_better] = exponents
        model.spectra[is_better, :-1] = VARIANCE_GAIN * mean_level**2 * spectra[is_better]
    model.spectra[1:] *= CHROMA_GAIN
    return model
