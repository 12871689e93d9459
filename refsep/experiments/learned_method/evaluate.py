"""Stage: evaluate the learned method on a set of mixtures, with the picks that GMM-C gets."""

from collections.abc import Sequence

import numpy as np

from refsep.evaluation.mixtures.sets import Mixture, get_prior_path
from refsep.experiments.springer_weiss.scoring import Solver, evaluate_on_set
from refsep.guided.annotations import Pick
from refsep.guided.learned.sums import WEIGHTS_PATH, separate_sums

MODEL_PATHS = (WEIGHTS_PATH, get_prior_path(200))


def main(set_name: str) -> None:
    evaluate_on_set(set_name, "learned", make_solver())


def make_solver() -> Solver:
    return Solver(solve_mixtures, __name__, MODEL_PATHS)


def solve_mixtures(mixtures: Sequence[Mixture], counts: list[int]) -> np.ndarray:
    images = np.array([mixture.image for mixture in mixtures])
    picks = [mixture.make_picks() for mixture in mixtures]
    results = [estimate_transmissions(images, [each[:n] for each in picks]) for n in counts]
    return np.stack(results, axis=1)


def estimate_transmissions(images: np.ndarray, picks: Sequence[Sequence[Pick]]) -> np.ndarray:
    """Separate `(m, rows, cols)` images, each with its own picks."""
    return images - separate_sums(images, picks).reflection
