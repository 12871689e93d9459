import numpy as np
import pytest
from skimage import data

import refsep
from refsep.prior.mixture import Prior

torch = pytest.importorskip("torch", reason="training needs the `train` extra")


@pytest.fixture(autouse=True)
def seed_torch():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def photos():
    samples = data.chelsea(), data.astronaut(), data.coffee(), data.rocket()
    return torch.from_numpy(np.stack([sample[80:200, 150:300] for sample in samples]))


@pytest.fixture(scope="session")
def small_prior():
    """Enough components for 100 candidates, and few enough to tabulate quickly."""
    prior = refsep.load_prior(50)
    return Prior(prior.weights[::3] / prior.weights[::3].sum(), prior.covariances[::3])


@pytest.fixture(scope="session")
def factory(photos, small_prior):
    from refsep.training.sums.batches import BatchFactory
    from refsep.training.sums.pick_simulator import PickSimulator

    return BatchFactory(photos, PickSimulator(small_prior, torch.device("cpu")))
