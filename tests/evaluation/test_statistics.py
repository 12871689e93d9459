from pathlib import Path

import numpy as np
import pytest

from refsep.evaluation.intervals import compute_bootstrap_interval
from refsep.evaluation.metrics import compute_pooled_psnr, compute_psnr
from refsep.evaluation.project import read_metrics, write_metrics


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("params.yaml").write_text("intervals: {confidence: 0.95, resample_count: 250, seed: 0}")


def test_pooled_psnr_is_dominated_by_the_largest_error():
    errors = np.array([1e-2, 1e-4])
    assert compute_psnr(errors).tolist() == pytest.approx([20, 40])
    assert compute_pooled_psnr(errors) == pytest.approx(22.967, abs=1e-3)
    assert compute_psnr(0) == 80


def test_bootstrap_interval_matches_a_plain_loop():
    samples = np.random.default_rng(1).normal(5, 2, (41, 2))
    rng = np.random.default_rng(0)
    means = [samples[rng.integers(41, size=41)].mean() for _ in range(250)]
    low, high = np.quantile(means, [0.025, 0.975])
    expected = {"value": samples.mean(), "low": low, "high": high}
    assert compute_bootstrap_interval(samples) == pytest.approx(expected)


def test_bootstrap_interval_of_one_sample_has_zero_width():
    assert compute_bootstrap_interval([3]) == {"value": 3, "low": 3, "high": 3}


def test_write_metrics_rounds_and_rejects_nan():
    write_metrics("m", {"a": np.float32(1 / 3), "b": np.array([123456789])})
    with pytest.raises(ValueError, match="JSON"):
        write_metrics("m", {"a": np.nan})
    assert read_metrics("m") == {"a": 0.33333, "b": [123456789]}
