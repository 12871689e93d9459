import numpy as np
import pytest
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal
from skimage import data

import refsep
from refsep.prior.mixture import Gaussians
from refsep.prior.patches import get_patch_view, to_coordinates, to_patches
from refsep.prior.training import compute_expected_moments

PHOTO = data.camera().astype(np.float32) / 255
PATCHES = get_patch_view(PHOTO, 12).reshape(-1, 8, 8)


@pytest.fixture(scope="module")
def small_prior():
    return refsep.train_prior([PHOTO], 4, batches=6, batch_size=2000)


def test_coordinates_keep_everything_but_the_mean():
    centred = PATCHES - PATCHES.mean(axis=(1, 2), keepdims=True)
    np.testing.assert_allclose(to_patches(to_coordinates(PATCHES)), centred, atol=1e-5)


def test_log_likelihood_is_the_mixture_density():
    prior, patches = refsep.load_prior(50), PATCHES[::40]
    densities = [
        multivariate_normal.logpdf(to_coordinates(patches.astype(float)), cov=covariance)
        for covariance in prior.covariances
    ]
    expected = logsumexp(densities, b=prior.weights[:, None], axis=0)
    np.testing.assert_allclose(prior.log_likelihood(patches), expected, atol=0.01)


def test_one_em_step_matches_the_dense_formulas(small_prior):
    points = to_coordinates(PATCHES).astype(float)
    log_densities = [multivariate_normal.logpdf(points, cov=c) for c in small_prior.covariances]
    responsibilities = softmax(np.log(small_prior.weights)[:, None] + log_densities, axis=0)

    weights, covariances = compute_expected_moments(small_prior, points).compute_parameters(1e-6)
    np.testing.assert_allclose(weights, responsibilities.mean(axis=1), rtol=1e-3)
    for actual, responsibility in zip(covariances, responsibilities, strict=True):
        expected = points.T * responsibility @ points / responsibility.sum() + 1e-6 * np.eye(63)
        np.testing.assert_allclose(actual, expected, atol=1e-3 * expected.max())


def test_em_never_lowers_the_likelihood(small_prior):
    points, mixture, nats = to_coordinates(PATCHES), small_prior, []
    for _ in range(4):
        nats.append(mixture.compute_responsibilities(points)[0].mean())
        mixture = Gaussians(
            *compute_expected_moments(mixture, points).compute_parameters(ridge=1e-8)
        )
    assert np.all(np.diff(nats) > 0)


def test_training_depends_on_the_seed_alone(small_prior):
    again, other = (
        refsep.train_prior([PHOTO], 4, batches=6, batch_size=2000, seed=seed) for seed in (0, 1)
    )
    assert again.hash == small_prior.hash != other.hash


def test_training_survives_a_blank_image():
    prior = refsep.train_prior([np.zeros((16, 16))], 3, batches=3, batch_size=100)
    assert np.isfinite(prior.log_likelihood(PATCHES[:3])).all()
