import tracemalloc

import numpy as np
import pytest
from scipy.io import savemat
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

import refsep
from refsep.prior.patches import to_coordinates


@pytest.mark.parametrize("component_count", [50, 200])
def test_pretrained_priors_have_no_collapsed_components(component_count):
    weights = refsep.load_prior(component_count).weights
    assert len(weights) == component_count
    assert weights.min() > 0.04 / component_count


@pytest.mark.parametrize("name", ["mine.prior", "mine.mat"])
def test_a_saved_prior_is_the_same_prior(tmp_path, name):
    refsep.save_prior(tmp_path / name, refsep.load_prior(50))
    assert refsep.load_prior(tmp_path / name).hash == refsep.load_prior(50).hash


def test_errors_name_the_cause(tmp_path):
    path = tmp_path / "prior.npz"
    with pytest.raises(refsep.InputError, match="cannot read"):
        refsep.load_prior(path)
    refsep.save_prior(path, refsep.load_prior(50))
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(refsep.InputError, match="damaged"):
        refsep.load_prior(path)
    np.savez(path, refsep_prior=2)
    with pytest.raises(refsep.InputError, match="upgrade"):
        refsep.load_prior(path)


@pytest.mark.parametrize(("weight_count", "covariance_count"), [(3000, 3000), (1, 5000)])
def test_an_oversized_prior_is_refused_before_it_is_read(tmp_path, weight_count, covariance_count):
    path, weights = tmp_path / "prior.npz", np.full(weight_count, 1 / weight_count)
    covariances = np.broadcast_to(np.eye(63, dtype=np.float32), (covariance_count, 63, 63))
    np.savez_compressed(path, refsep_prior=1, weights=weights, covariances=covariances)
    tracemalloc.start()
    try:
        with pytest.raises(refsep.InputError, match="300 components"):
            refsep.load_prior(path)
        assert tracemalloc.get_traced_memory()[1] < 5e6
    finally:
        tracemalloc.stop()


def test_a_matlab_prior_has_column_major_patches(tmp_path):
    rng = np.random.default_rng(0)
    samples = rng.normal(0, 0.03, (2, 500, 8, 8)).cumsum(axis=2)
    samples[1] *= 2
    covariances = np.dstack([np.cov(each.mT.reshape(-1, 64).T) for each in samples])
    gmm = {"dim": 64, "nmodels": 2, "mixweights": [[0.3], [0.7]], "covs": covariances}
    savemat(tmp_path / "gmm.mat", {"gmm": gmm})

    patches = samples[:, 0]
    log_densities = [
        multivariate_normal.logpdf(to_coordinates(patches), cov=np.cov(to_coordinates(each).T))
        for each in samples
    ]
    expected = logsumexp(log_densities, b=[[0.3], [0.7]], axis=0)
    actual = refsep.load_prior(tmp_path / "gmm.mat").log_likelihood(patches)
    np.testing.assert_allclose(actual, expected, atol=0.01)


@pytest.mark.parametrize(
    "variables", [{"net": 1}, {"gmm": 1}, {"gmm": {"mixweights": 1, "covs": 1}}]
)
def test_another_matlab_file_is_refused(tmp_path, variables):
    savemat(tmp_path / "gmm.mat", variables)
    with pytest.raises(refsep.InputError, match="mixweights"):
        refsep.load_prior(tmp_path / "gmm.mat")
