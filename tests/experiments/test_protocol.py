"""The stages of Springer and Weiss's protocol, against the public API."""

import functools
import json
from pathlib import Path

import numpy as np
import pytest
import skimage.data

from refsep import candidates, load_prior, separate
from refsep.evaluation.config import load_config, read_params
from refsep.evaluation.mixtures import sets
from refsep.evaluation.mixtures.config import ProtocolConfig
from refsep.evaluation.mixtures.crops import sample_crop_pairs
from refsep.evaluation.project import read_arrays, read_metrics, write_arrays
from refsep.experiments.learned_method import evaluate as learned
from refsep.experiments.learned_method.suggested import follow_suggestions
from refsep.experiments.sources import PACKAGE_DIRECTORY
from refsep.experiments.springer_weiss import annotate, baselines, priors, scoring, tuning
from refsep.experiments.springer_weiss.best_of_n import compute_best_errors
from refsep.experiments.springer_weiss.comparison import compute_accuracy, compute_psnr_gain
from refsep.experiments.springer_weiss.sparsity import FILTERS, find_strong_gradients
from refsep.guided.annotations import get_patch_slices

PHOTOS = [image() / np.float32(255) for image in (skimage.data.camera, skimage.data.gravel)]
PARAMS = read_params(PACKAGE_DIRECTORY.parent / "params.yaml")


@pytest.fixture
def annotate_mixtures(write_params):
    """Return a function that runs the annotation stage on three mixtures and loads its output."""

    def run_stage(set_name="paper", shard_location_count=50, sections=(), **user):
        protocol = {"component_count": 50, "shard_location_count": shard_location_count}
        user = {"spacings": [22, 8], "closest_count": 2, "swap_rate": 0, "seed": 0, **user}
        overrides = {"protocol": PARAMS["protocol"] | protocol, "users": {set_name: user}}
        write_params(**PARAMS | overrides | dict(sections))
        layers = np.rint(sample_crop_pairs(PHOTOS, 3, (40, 40), 0) * 255).astype(np.uint8)
        write_arrays(sets.get_layers_path(set_name), {"layers": layers})
        annotate.main(set_name)
        return sets.load_mixtures(set_name)

    return run_stage


def test_stored_picks_are_among_the_two_closest_candidates(annotate_mixtures):
    mixtures, counts = annotate_mixtures()
    assert counts == [3, 25]
    ranks = []
    for mixture in mixtures:
        for pick in mixture.make_picks():
            ground_truth = mixture.layers[0][get_patch_slices((40, 40), pick.row, pick.col, 8)]
            options = candidates(mixture.image, pick.row, pick.col, prior=load_prior(50))
            options.sort(key=lambda option: np.var(option.transmission - ground_truth))
            ranks.append([option.components for option in options].index(pick.components))
            expected = options[ranks[-1]]
            np.testing.assert_allclose(pick.transmission, expected.transmission, atol=5e-4)
            np.testing.assert_allclose(pick.reflection, expected.reflection, atol=5e-4)
            assert pick.prior_hash == expected.prior_hash
    assert set(ranks) == {0, 1}


def test_labels_are_at_the_picks_and_name_the_larger_gradient(annotate_mixtures):
    for mixture in annotate_mixtures()[0]:
        magnitudes = np.hypot(*np.gradient(mixture.layers, axis=(1, 2)))
        for stroke, pick in zip(mixture.make_strokes(), mixture.make_picks(), strict=True):
            assert stroke.points == ((pick.row, pick.col),)
            transmission, reflection = magnitudes[:, pick.row, pick.col]
            assert stroke.layer == ("reflection" if reflection > transmission else "transmission")


def test_locations_do_not_depend_on_the_user_or_the_shard_size(annotate_mixtures):
    exact = annotate_mixtures()[0]
    noisy = annotate_mixtures(shard_location_count=25, closest_count=20, swap_rate=0.5, seed=1)[0]
    np.testing.assert_array_equal([m.locations for m in exact], [m.locations for m in noisy])
    assert not np.array_equal(exact[0].pairs, noisy[0].pairs)


@pytest.mark.parametrize("method", ["lw", "gmm-f", "gmm-c", "learned"])
def test_a_stage_scores_what_separate_returns(annotate_mixtures, monkeypatch, method):
    mixtures, counts = annotate_mixtures()
    monkeypatch.setattr(scoring, "SHARD_PIXEL_COUNT", 3200)
    (learned.main if method == "learned" else functools.partial(baselines.main, method))("paper")
    actual = read_arrays(Path(f"results/scores/paper_{method}.npz"))["errors"]

    prior = load_prior(50) if method.startswith("gmm") else None
    options = {"method": method, "reflection_share": 0.5, "prior": prior}
    for mixture, errors in zip(mixtures, actual, strict=True):
        annotations = mixture.make_strokes() if method in ("lw", "gmm-f") else mixture.make_picks()
        results = [separate(mixture.image, annotations[:n], **options) for n in counts]
        expected = [np.var(layers.transmission - mixture.layers[0]) for layers in results]
        np.testing.assert_allclose(errors, expected, rtol=1e-3)


def test_tuning_finds_the_best_trial(annotate_mixtures):
    lw = {"fixed": {}, "grid": {"label_weight": [1e-6, 64, 1e-3]}}
    annotate_mixtures("tuning", sections={"lw": lw})
    tuning.main("lw")
    assert read_metrics("tuning_lw")["best"] == {"label_weight": 64}


@pytest.mark.parametrize("method", ["lw", "gmm-f"])
def test_the_librarys_defaults_match_the_committed_fit_and_grid_search(method):
    metrics_directory = PACKAGE_DIRECTORY.parent / "results/metrics"
    defaults = baselines.METHODS[method][0]
    penalty = json.loads((metrics_directory / "penalty.json").read_bytes())
    assert defaults.penalty._asdict() == pytest.approx(penalty, rel=1e-3)
    psnr_by_config = {}
    for trial in json.loads((metrics_directory / f"tuning_{method}.json").read_bytes())["trials"]:
        psnr = np.mean(trial.pop("psnr"))
        psnr_by_config[baselines.FilterOverrides(**trial).apply_to(defaults)] = psnr
    # The best trials are tied within the solvers' tolerance, so their order can change.
    assert psnr_by_config[defaults] > max(psnr_by_config.values()) - 0.05


def test_following_suggestions_lowers_the_error(annotate_mixtures):
    layers = np.array([mixture.layers for mixture in annotate_mixtures()[0]])
    errors = follow_suggestions(layers, 5, load_config("protocol", ProtocolConfig), 2, [0])
    halved_errors = (layers[:, 0] - layers[:, 1]).var(axis=(1, 2)) / 4
    assert errors[:, -1].mean() < min(errors[:, 0].mean(), halved_errors.mean())


def test_the_best_of_n_error_is_that_of_the_closest_candidate():
    pairs = sample_crop_pairs(PHOTOS, 3, (8, 8), 0)
    for (first, second), actual in zip(pairs, compute_best_errors(pairs, 50, [1, 10]), strict=True):
        options = candidates(first + second, 3, 3, n=10, prior=load_prior(50))
        errors = [np.var(option.transmission - first) for option in options]
        np.testing.assert_allclose(actual, [errors[0], min(errors)], rtol=1e-3)


@pytest.mark.parametrize(("name", "width"), [*zip(FILTERS, [2, 1, 2, 2], strict=True)])
def test_each_filter_detects_a_step(name, width):
    step = np.tile([0, 0, 0, 0.3, 0.3, 0.3], (5, 1))
    assert find_strong_gradients(step, name, 0.1).sum() == 5 * width


@pytest.mark.usefixtures("write_params")
def test_a_gain_is_paired_so_the_variance_between_mixtures_cancels():
    baseline_errors = 10 ** np.random.default_rng(0).uniform(-4, -1, (50, 2))
    actual = compute_psnr_gain(baseline_errors / [10, 100], baseline_errors, [3, 25])
    for score in ("psnr", "pooled"):
        assert list(actual[score][3].values()) == pytest.approx([10] * 3)
        assert list(actual[score]["mean"].values()) == pytest.approx([15] * 3)
    unpaired = compute_accuracy(baseline_errors, [3, 25])["psnr"][3]
    assert unpaired["high"] - unpaired["low"] > 2


def test_a_retrained_prior_is_written_outside_the_package(write_params, monkeypatch):
    write_params(prior={"seed": 0, "batches": 2, "batch_size": 500, "ridge": 1e-6})
    monkeypatch.setattr(priors, "load_photos", lambda split: PHOTOS)
    priors.main("3")
    assert len(load_prior("build/priors/gmm3.npz")) == 3
    assert "nats per patch" in Path("build/priors/gmm3.md").read_text()
    assert not Path("refsep/pretrained").exists()


@pytest.mark.parametrize(
    ("component_count", "expected_hash"),
    [
        (50, "0b4ca28f54183ef2"),
        (200, "99c762906126a5b2"),
    ],
)
def test_the_priors_have_the_hashes_that_stored_picks_name(component_count, expected_hash):
    assert load_prior(component_count).hash == expected_hash
