import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from refsep import unmix
from refsep.evaluation import polarizer_camera
from refsep.evaluation.polarizer_camera import CameraConfig
from refsep.polarized import denoising
from refsep.polarized.noise import VARIANCE_GAIN, PatchStatistics
from refsep.prior.patches import BASIS
from refsep.utils.progress import ignore_progress
from tests.polarized.helpers import (
    PAPER,
    compute_error,
    simulate_captures,
)

UNMIXING = np.linalg.inv(PAPER)


def add_unmixed_noise(layers, sigma):
    noise = np.random.default_rng(0).normal(0, sigma, layers.shape)
    return np.float32(layers + np.tensordot(UNMIXING, noise, 1))


@pytest.mark.parametrize("options", [{"noise": 0.01}, {"jpeg_quality": 90}])
def test_unmix_has_less_noise_than_the_exact_inverse(layers, options):
    camera = CameraConfig(exponent=0.45, **options)
    captures = polarizer_camera.simulate_captures(
        np.tensordot(PAPER, layers, 1), camera, np.random.default_rng(0)
    )
    inverse = np.tensordot(UNMIXING, captures ** (1 / 0.45), 1)
    result = unmix(captures, exposures=[1, 1])
    for actual, plain, expected in zip(
        (result.transmission, result.reflection), inverse, layers, strict=True
    ):
        assert compute_error(actual, expected) < 0.8 * compute_error(plain, expected)


def test_noise_variance_is_estimated_from_the_layers(layers):
    noisy = add_unmixed_noise(layers[..., None], 0.01)
    noise = denoising._PatchFilter(noisy, PAPER, UNMIXING, 10).noise
    assert np.median(noise.spectra) / VARIANCE_GAIN == pytest.approx(0.01**2, rel=0.4)


@pytest.mark.parametrize("scale", [1e-3, 65535])
def test_result_is_invariant_to_the_scale_of_the_values(layers, scale):
    captures = simulate_captures(PAPER, layers, 0.45)
    actual, expected = (unmix(factor * captures).in_shot_units()[0] for factor in (scale, 1))
    assert np.abs(actual / scale - expected).mean() < 0.002


def test_noiseless_layers_are_nearly_unchanged(colour_layers):
    actual = denoising.denoise_layers(np.float32(colour_layers), PAPER, UNMIXING, 10)
    assert np.sqrt(np.mean((actual - colour_layers) ** 2)) < 0.001


def test_result_is_independent_of_the_thread_count(colour_layers):
    noisy = add_unmixed_noise(colour_layers, 0.01)
    results = []
    for thread_count in (1, 2):
        with threadpool_limits(thread_count):
            results.append(unmix(np.tensordot(PAPER, noisy, 1)).transmission)
    np.testing.assert_array_equal(*results)


@pytest.mark.parametrize("channels", [slice(0, 1), slice(None)])
def test_patch_filter_matches_a_loop_over_patches(colour_layers, channels):
    noisy = np.ascontiguousarray(add_unmixed_noise(colour_layers, 0.02)[:, 60:93, 80:116, channels])
    patch_filter = denoising._PatchFilter(noisy, PAPER, UNMIXING, 10)
    model, colours = patch_filter.noise, patch_filter.colours
    log_weights, variances = denoising._load_prior_variances()
    window = np.outer(denoising.WINDOW, denoising.WINDOW)[..., None]
    total, coverage = np.zeros(noisy.shape), np.zeros(noisy.shape)
    for top in [*range(0, 25, 2), 25]:
        for left in range(0, 29, 2):
            patch = np.s_[:, top : top + 8, left : left + 8]
            pixels = np.einsum("lyxc,oc->olyx", noisy[patch], colours).reshape(-1, 2, 1, 64)
            statistics = PatchStatistics.from_coefficients(pixels @ denoising.ANALYSIS, PAPER)
            noise = np.zeros((len(colours), 2, 63))
            for channel, (a, b, c) in enumerate(
                model.compute_covariances(statistics, UNMIXING)[..., 0]
            ):
                x = pixels[channel, :, 0] @ BASIS.T
                covariances = model.spectra[channel, :63, None, None] * np.array([[a, b], [b, c]])
                priors = np.zeros((63, 2, 2))
                for layer, factor in enumerate((a, c)):
                    scaled = (
                        variances[:, :63] * factor / patch_filter.table.noise_levels[channel, layer]
                    )
                    totals = scaled + covariances[:, layer, layer]
                    scores = log_weights - 0.5 * (x[layer] ** 2 / totals + np.log(totals)).sum(1)
                    priors[:, layer, layer] = scaled[scores.argmax()]
                solution = np.linalg.solve(priors + covariances, x.T[..., None])
                noise[channel] = (covariances @ solution)[..., 0].T
            noise = np.einsum("co,olp->lpc", np.linalg.inv(colours), noise @ BASIS)
            total[patch] += window * noise.reshape(2, 8, 8, -1)
            coverage[patch] += window
    assert np.abs(total / coverage).mean() > 0.003
    np.testing.assert_allclose(
        patch_filter.apply(ignore_progress), noisy - total / coverage, atol=1e-4
    )
