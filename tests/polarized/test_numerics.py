"""Each fast path against a short, plain version."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from refsep.polarized.alignment import estimate_homography
from refsep.polarized.kernel_ica import (
    compute_contrast,
    compute_incomplete_cholesky,
    compute_kernel_correlations,
    fit_kernel_ica,
)
from refsep.polarized.methods import CONTRASTS
from refsep.polarized.model import CaptureModel
from refsep.polarized.patches import Moments, compute_dependence
from refsep.polarized.pixel_solver import compute_unmixing_matrix, solve_rows
from refsep.polarized.polynomials import make_constant_polynomials
from refsep.polarized.warping import downsample_whole_blocks, warp_image


def compute_gram_matrix(values, width):
    return np.exp(-(np.subtract.outer(values, values) ** 2) / (2 * width**2))


def compute_dense_contrast(outputs, width, ridge, contrast):
    """Bach and Jordan's generalised eigenproblem, on the full Gram matrices."""
    count = outputs.shape[1]
    identity = np.eye(count)
    centred = [
        (identity - 1 / count) @ compute_gram_matrix(y, width) @ (identity - 1 / count)
        for y in outputs
    ]
    first, second = (np.linalg.solve(k + count * ridge / 2 * identity, k) for k in centred)
    values = np.linalg.eigvalsh(np.block([[identity, first @ second], [second @ first, identity]]))
    return -0.5 * np.log(values[0] if contrast == "kcca" else values.prod())


@pytest.mark.parametrize("contrast", CONTRASTS)
@pytest.mark.parametrize(("width", "ridge"), [(1.0, 0.02), (0.5, 0.002)])
@pytest.mark.parametrize("crosstalk", [0.0, 0.5])
def test_low_rank_contrast_matches_the_dense_one(contrast, width, ridge, crosstalk):
    rng = np.random.default_rng(1)
    outputs = [[1, crosstalk], [-crosstalk, 1]] @ np.array(
        [rng.laplace(size=200), rng.uniform(-2, 2, 200)]
    )
    fast = compute_contrast(compute_kernel_correlations(outputs, width, ridge), contrast)
    assert fast == pytest.approx(compute_dense_contrast(outputs, width, ridge, contrast), rel=0.01)


def test_incomplete_cholesky_meets_its_tolerance_at_high_rank():
    values = np.random.default_rng(2).uniform(-30, 30, 300)
    factor = compute_incomplete_cholesky(values, 0.5, 0.05)
    assert 96 < len(factor) < 300
    assert np.linalg.norm(compute_gram_matrix(values, 0.5) - factor.T @ factor, "nuc") < 0.06


@pytest.mark.parametrize("contrast", CONTRASTS)
@pytest.mark.parametrize("angle", np.linspace(0, np.pi / 2, 5))
def test_kernel_ica_escapes_the_local_minima_of_clustered_sources(contrast, angle):
    rng = np.random.default_rng(3)
    sources = rng.choice([-3, -1, 1, 3], (2, 600)) + rng.normal(0, 0.25, (2, 600))
    mixing = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    mixed = np.abs(np.linalg.solve(fit_kernel_ica(mixing @ sources, contrast), mixing))
    assert (mixed.min(axis=1) / mixed.max(axis=1)).max() < 0.08


def test_dependence_is_the_gaussian_divergence():
    rng = np.random.default_rng(4)
    for _ in range(20):
        observed = np.cov(rng.normal(size=(2, 6)))
        noise = rng.uniform() * np.linalg.eigvalsh(observed)[0]
        first, second, stretch = rng.uniform(0.1, 0.9, 3)
        mixing = np.array([[1, second * stretch], [first / stretch, 1]])
        unmixing = np.linalg.inv(mixing)
        variances = np.diag(unmixing @ (observed - noise * np.eye(2)) @ unmixing.T)
        ratio = np.linalg.solve(mixing * variances @ mixing.T + noise * np.eye(2), observed)
        moments = Moments(observed[0, 0], observed[0, 1], observed[1, 1], noise, stretch)
        expected = np.trace(ratio) - np.log(np.linalg.det(ratio)) - 2
        assert compute_dependence(moments, first, second) == pytest.approx(expected)


def test_pixel_solver_is_least_squares():
    rng = np.random.default_rng(5)
    mixing = np.array([[1.0, 0.2], [0.9, 1.0], [0.95, 0.5]])
    captures = rng.uniform(size=(3, 9, 11, 3)).astype(np.float32)
    identities = np.array([np.eye(3)] * 3)
    model = CaptureModel(
        make_constant_polynomials(mixing),
        2.0,
        identities,
        np.ones((3, 3)),
        np.full(3, np.inf),
        2.0,
        uses_priors=False,
    )
    _, (transmission, reflection) = solve_rows(model, list(captures))
    expected = np.tensordot(np.linalg.pinv(mixing), captures**2, 1)[1]
    np.testing.assert_allclose(reflection, expected, atol=1e-5)
    np.testing.assert_allclose(transmission, captures[0] ** 2 - 0.2 * expected, atol=1e-5)
    _, layers = solve_rows(replace(model, uses_priors=True), list(captures))
    expected = np.tensordot(compute_unmixing_matrix(model), captures**2, 1)
    np.testing.assert_allclose(layers, expected, atol=1e-5)


def test_downsampling_averages_blocks_and_masks_clipped_ones():
    image = np.random.default_rng(6).uniform(size=(10, 14, 3))
    blocks = np.where(image < 0.97, image, np.nan)[:9, :12].reshape(3, 3, 4, 3, 3)
    np.testing.assert_allclose(
        downsample_whole_blocks(image, 3, 0.97), blocks.mean(axis=(1, 3)), rtol=1e-5
    )


def test_warp_is_exact_for_quadratics_and_unknown_outside():
    def surface(y, x):
        return (0.01 * y * x - 0.02 * y**2 + 0.3 * x)[..., None].astype(np.float32)

    homography = np.array([[1, 0.02, 3.3], [-0.03, 0.99, 0.6], [1e-4, -2e-4, 1]])
    y, x = np.mgrid[:30, :40] + 0.5
    moved = np.tensordot(homography, [y, x, np.ones_like(y)], 1)
    warped = warp_image(surface(y, x), homography)
    np.testing.assert_allclose(
        warped[:22, 3:-3], surface(*moved[:2] / moved[2])[:22, 3:-3], atol=1e-4
    )
    assert np.isnan(warped[-2:]).all()


@pytest.mark.parametrize("seed", range(5))
def test_alignment_is_within_a_fifth_of_a_pixel(layers, seed):
    rng = np.random.default_rng(seed)
    angle, shift = rng.uniform(-0.08, 0.08), rng.uniform(-15, 15, 2)
    rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    first, second = np.tensordot([[0.7, 0.3], [0.4, 0.6]], layers, 1).astype(np.float32)
    second = ndimage.affine_transform(second, rotation, shift, cval=np.nan)
    homography = estimate_homography(first[..., None], second[..., None])
    corners = np.array([[0, 0, 199, 199], [0, 255, 0, 255]])
    actual = homography @ np.vstack([corners + 0.5, np.ones(4)])
    assert np.abs(rotation @ (actual[:2] / actual[2] - 0.5) + shift[:, None] - corners).max() < 0.2
