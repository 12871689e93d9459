import numpy as np
import pytest
import skimage.data

from refsep import unmix
from refsep.evaluation.polarizer_camera import CameraConfig, sample_photo_pairs
from refsep.evaluation.polarizer_consumer_camera import ConsumerCameraConfig
from refsep.evaluation.polarizer_metrics import (
    compute_amari_error,
    compute_matrix_error,
    fit_affine,
)
from refsep.experiments.polarizer import consumer_pairs
from refsep.experiments.polarizer.config import ConditionConfig, PairsConfig
from refsep.experiments.polarizer.pairs import (
    METHOD_OPTIONS,
    SCORE_NAMES,
    score_pairs,
    unmix_and_match,
)

PAPER = np.array([[0.7, 0.3], [0.4, 0.6]])


@pytest.fixture
def photos():
    images = skimage.data.astronaut()[:400], skimage.data.coffee()[:, 40:552]
    return np.array(images).reshape(2, 200, 2, 256, 2, 3).mean(axis=(2, 4)) / 255


@pytest.fixture
def layers(photos):
    return photos.mean(axis=3)


def test_matrix_error_ignores_the_scale_of_columns():
    assert compute_matrix_error(
        np.array([[0.8, 0.2], [0.31, 0.69]]) * [3, -2], PAPER
    ) == pytest.approx(0.1)
    assert compute_matrix_error(np.diag([5.0, 2.0]), np.array([[4, 0], [3, 1]])) == pytest.approx(
        0.6
    )


def test_amari_error_ignores_order_and_scale():
    assert compute_amari_error(PAPER[:, ::-1] * [2, -3], PAPER) == pytest.approx(0, abs=1e-12)
    assert compute_amari_error(np.eye(2), np.array([[1, 0.2], [0, 1]])) == pytest.approx(0.1)


def test_affine_fit_undoes_gain_and_offset(layers):
    np.testing.assert_allclose(fit_affine(3 - 2 * layers[0], layers[0]), layers[0], atol=1e-12)


def test_photo_pairs_are_distinct_and_landscape():
    photos = [np.full((2, 3) if index % 2 else (3, 2), index) for index in range(5)]
    pairs = list(sample_photo_pairs(photos, 10, seed=0))
    assert {pair.shape for pair in pairs} == {(2, 2, 3)}
    assert len({frozenset(pair[:, 0, 0]) for pair in pairs}) == 10
    assert all(pair[0, 0, 0] != pair[1, 0, 0] for pair in pairs)


def test_methods_that_share_an_alignment_give_the_results_of_unmix(layers):
    captures = np.tensordot(PAPER, layers, 1) ** 0.45
    results = unmix_and_match(captures, layers, PAPER, list(METHOD_OPTIONS))
    for method, options in METHOD_OPTIONS.items():
        expected = unmix(captures, **options)
        np.testing.assert_array_equal(results[method].result.transmission, expected.transmission)


def test_rejected_pair_gets_the_worst_score(layers):
    condition = ConditionConfig(
        mixing="paper", camera=CameraConfig(exponent=0.45), count="all", methods=("gradient",)
    )
    config = PairsConfig(
        split="train",
        seed=0,
        shard=2,
        counts={"all": 2},
        matrices={"paper": PAPER.tolist()},
        conditions={"camera": condition},
        example="camera",
    )
    scores = score_pairs([layers, layers[[0, 0]]], config, "camera", first_index=0)
    good, refused = (dict(zip(SCORE_NAMES, row[0], strict=True)) for row in scores)
    assert good["matrix"] < 0.02 and good["named"] and not good["declined"]
    assert refused["matrix"] == 1 and refused["declined"]


def test_consumer_pair_is_improved_and_a_refused_one_scores_nothing(photos):
    rows = consumer_pairs.score_pairs([photos], ConsumerCameraConfig(), seed=0, first_index=0)
    scores = consumer_pairs.PairScores(*rows[0])
    assert scores.psnr_gain > 2 and scores.named_with_exif and not scores.fallback
    black = ConsumerCameraConfig(highlight_level=(1e-9, 1e-9), noise=(0, 0))
    rows = consumer_pairs.score_pairs([photos], black, seed=0, first_index=0)
    assert tuple(rows[0]) == consumer_pairs.PairScores()
