"""Stage: fit Levin and Weiss's penalty to the derivative filters' responses on BSDS300 train."""

import numpy as np
from pydantic import NonNegativeInt, PositiveInt

from refsep.evaluation.bsds import load_photos
from refsep.evaluation.config import Config, load_config
from refsep.evaluation.project import write_metrics
from refsep.guided.baselines.filters import apply_filters
from refsep.guided.baselines.penalty import Penalty


class PenaltyConfig(Config):
    responses_per_photo: PositiveInt
    seed: NonNegativeInt


def main() -> None:
    config = load_config("penalty", PenaltyConfig)
    rng = np.random.default_rng(config.seed)
    interiors = (apply_filters(photo)[:, 1:-1, 1:-1].ravel() for photo in load_photos("train"))
    sample = np.concatenate([rng.choice(each, config.responses_per_photo) for each in interiors])
    # Rounding to 8 bits makes many responses exactly zero, on which a Laplacian would collapse.
    sample += rng.uniform(-0.5, 0.5, len(sample)) / 255
    write_metrics("penalty", Penalty.fit(sample)._asdict())
