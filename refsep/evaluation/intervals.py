"""Statistics with bootstrap confidence intervals."""

from collections.abc import Callable
from typing import Annotated, TypedDict

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, NonNegativeInt

from refsep.evaluation.config import Config, load_config

RESAMPLE_BATCH_SIZE = 100


class IntervalsConfig(Config):
    confidence: Annotated[float, Field(gt=0, lt=1)]
    resample_count: Annotated[int, Field(ge=2)]
    seed: NonNegativeInt


class Estimate(TypedDict):
    value: float
    low: float
    high: float


def compute_bootstrap_interval(
    samples: ArrayLike, statistic: Callable[[np.ndarray], float] = np.mean
) -> Estimate:
    """Return `statistic(samples)` and its percentile interval, resampling the first axis."""
    from scipy import stats  # Its import takes longer than drawing a figure of `Estimate`s.

    config = load_config("intervals", IntervalsConfig)
    values = np.asarray(samples, dtype=np.float64)
    value = float(statistic(values))
    if len(values) < 2:
        return Estimate(value=value, low=value, high=value)
    # Resampling indices lets `statistic` take rows of any shape.
    low, high = stats.bootstrap(
        (np.arange(len(values)),),
        lambda indices: statistic(np.asarray(values.take(indices, axis=0))),
        n_resamples=config.resample_count,
        batch=RESAMPLE_BATCH_SIZE,
        vectorized=False,
        confidence_level=config.confidence,
        method="percentile",
        rng=np.random.default_rng(config.seed),
    ).confidence_interval
    return Estimate(value=value, low=float(low), high=float(high))
