import numpy as np
import pytest
from skimage import data

import refsep
from refsep.prior.assignment import UNASSIGNED, get_assigner
from refsep.prior.patches import get_patch_view, to_coordinates

LAYERS = np.array([data.camera()[100:150, 200:262], data.coins()[40:90, 20:82]]) / np.float32(255)
LABEL_SHAPE = 2, 43, 55


def compute_losses(prior, labels):
    """Return how many nats each label is below the best component."""
    patches = np.array([get_patch_view(layer) for layer in LAYERS])
    scores = prior.compute_log_joint(to_coordinates(patches))
    return scores.max(axis=1) - scores[np.arange(len(scores)), labels.ravel()]


def test_the_shortlist_loses_little_likelihood():
    prior, labels = refsep.load_prior(), np.full(LABEL_SHAPE, UNASSIGNED, np.int32)
    get_assigner(prior).update_labels(LAYERS, labels, 4)
    assert compute_losses(prior, labels).mean() < 1.5


@pytest.mark.parametrize("component_count", [1, 3, 5])
def test_assignment_is_exact_if_the_shortlist_holds_every_component(component_count):
    covariances = refsep.load_prior(50).covariances[:component_count]
    prior = refsep.Prior(np.full(component_count, 1 / component_count), covariances)
    labels = np.full(LABEL_SHAPE, UNASSIGNED, np.int32)
    get_assigner(prior).update_labels(LAYERS, labels, 4)
    assert compute_losses(prior, labels).max() < 0.05


def test_no_label_is_replaced_by_a_less_probable_one():
    prior = refsep.load_prior()
    labels = np.random.default_rng(0).integers(200, size=LABEL_SHAPE, dtype=np.int32)
    for _ in range(3):
        before = compute_losses(prior, labels)
        get_assigner(prior).update_labels(LAYERS, labels, 4)
        assert np.all(compute_losses(prior, labels) < before + 0.05)


def test_labels_are_valid_when_the_scores_overflow():
    labels = np.full(LABEL_SHAPE, UNASSIGNED, np.int32)
    get_assigner(refsep.load_prior(50)).update_labels(LAYERS * np.float32(1e30), labels, 4)
    assert np.isin(labels, range(50)).all()
