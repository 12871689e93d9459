from pathlib import Path

import numpy as np
import pytest
import skimage.data
from PIL import Image

from refsep import Stroke, load_prior, separate
from refsep.evaluation.config import read_params
from refsep.evaluation.mixtures.sets import load_mixtures
from refsep.experiments import own_method
from refsep.experiments.own_method import score_method
from refsep.experiments.sources import PACKAGE_DIRECTORY
from refsep.experiments.springer_weiss import annotate, mix
from refsep.utils.errors import InputError


@pytest.fixture(autouse=True)
def project(write_params, monkeypatch):
    params = read_params(PACKAGE_DIRECTORY.parent / "params.yaml")
    overrides = {
        "protocol": params["protocol"] | {"component_count": 50},
        "mixtures": {"paper": params["mixtures"]["paper"] | {"count": 12}},
        "users": {"paper": params["users"]["paper"] | {"spacings": [22, 8]}},
    }
    write_params(**params | overrides)
    Path("data/bsds300/test").mkdir(parents=True)
    for name in ("camera", "gravel"):
        Image.fromarray(getattr(skimage.data, name)()).save(f"data/bsds300/test/{name}.jpg")
    monkeypatch.setattr(own_method, "download_dataset", lambda name: None)


def test_a_function_that_wraps_a_baseline_has_zero_gain_over_it():
    def run_gmm_c(image, picks):
        return separate(image, picks, method="gmm-c", reflection_share=0.5, prior=load_prior(50))

    scores = score_method(run_gmm_c, 3, baselines=["gmm-c", "lw"])
    assert scores.counts == [3, 25]
    for gains in (scores.psnr_gain, scores.ssim_gain):
        assert [gain["value"] for gain in gains["gmm-c"]] == pytest.approx([0, 0], abs=1e-3)
        assert gains["lw"][-1]["value"] > 0
    assert "minus gmm-c" in str(scores)
    assert not Path("build/mixtures").exists()


def test_a_function_gets_the_first_mixtures_and_picks_of_the_stages():
    mix.main("paper")
    annotate.main("paper")
    mixtures, _ = load_mixtures("paper")
    calls = []

    def return_ground_truth(image, picks):
        mixture = mixtures[len(calls) // 2]
        calls.append(len(picks))
        np.testing.assert_array_equal(image, mixture.image)
        expected = [pick.components for pick in mixture.make_picks()[: len(picks)]]
        assert [pick.components for pick in picks] == expected
        return mixture.layers[0] + 0.3

    scores = score_method(return_ground_truth, 2, baselines=[])
    assert calls == [3, 25, 3, 25]
    np.testing.assert_allclose(scores.per_mixture["psnr"], 80)
    np.testing.assert_allclose(scores.per_mixture["ssim"], 1, atol=1e-4)


def test_a_function_can_get_strokes_and_runs_in_the_callers_directory(monkeypatch):
    monkeypatch.chdir("data")
    observed = set()

    def halve(image, strokes):
        observed.add((type(strokes[0]), Path.cwd().name))
        return image / 2

    score_method(halve, 1, annotation_type="strokes", baselines=[])
    assert observed == {(Stroke, "data")}


@pytest.mark.parametrize(
    ("function", "n", "expected"),
    [
        (lambda image, picks: image, 13, "n must be an integer from 1 to 12"),
        (lambda image, picks: image[1:], 1, r"got shape \(39, 40\)"),
        (lambda image, picks: image * np.nan, 1, "NaN"),
    ],
)
def test_invalid_input_is_refused(function, n, expected):
    with pytest.raises(InputError, match=expected):
        score_method(function, n)
