"""`python -m benchmarks.accuracy`: the fast GMM-C and GMM-F against their exact paths.

The exact path scores every component and solves each linear system by Cholesky factorisation.
A single result differs by about 1 dB, so the paired comparison needs many mixtures.
"""

from collections.abc import Sequence
from unittest import mock

import numpy as np
from scipy.stats import sem
from threadpoolctl import threadpool_limits

from refsep.evaluation.bsds import load_photos
from refsep.evaluation.config import load_config
from refsep.evaluation.datasets import download_dataset
from refsep.evaluation.mixtures.config import ProtocolConfig, UserConfig
from refsep.evaluation.mixtures.crops import sample_crop_pairs
from refsep.evaluation.mixtures.sets import Mixture, compute_squared_error, make_mixtures
from refsep.experiments.springer_weiss.annotate import annotate_shard
from refsep.guided.baselines import epll
from refsep.guided.baselines.config import GmmCConfig, GmmFConfig
from refsep.guided.baselines.problem import Problem
from refsep.numerics.cholesky import factorise_stencil, solve_factorised
from refsep.numerics.stencil import Stencil
from refsep.prior.mixture import Prior
from refsep.prior.patches import get_patch_view, to_coordinates
from refsep.prior.storage import load_prior

MIXTURE_COUNT, SHAPE, SEED = 1000, (40, 40), 78
MAX_LOSS_DB = 0.05


class ExactAssigner:
    def __init__(self, prior: Prior) -> None:
        self._prior = prior

    def update_labels(self, layers: np.ndarray, labels: np.ndarray, *_: object) -> None:
        coordinates = to_coordinates(np.array([get_patch_view(layer) for layer in layers]))
        labels[:] = self._prior.compute_log_joint(coordinates).argmax(axis=1).reshape(labels.shape)


class ExactSolver:
    def __init__(self, stencil: Stencil) -> None:
        self._stencil, self._factor = stencil, factorise_stencil(stencil)

    def solve(self, rhs: np.ndarray, initial: np.ndarray, *_: object) -> np.ndarray:
        residual = rhs - self._stencil.multiply(initial)
        update = self._stencil.pad(residual - residual.mean())
        solve_factorised(self._factor, self._stencil.col_count, update, update)
        return initial + self._stencil.crop(update)


def make_test_mixtures() -> list[Mixture]:
    """Return mixtures of BSDS300 test crops, in equal numbers at each of the paper's densities."""
    protocol, user = load_config("protocol", ProtocolConfig), load_config("users.paper", UserConfig)
    download_dataset("bsds300")
    layers = sample_crop_pairs(load_photos("test"), MIXTURE_COUNT, SHAPE, SEED)
    counts, mixtures = user.get_annotation_counts(SHAPE), []
    for index, count in enumerate(counts):
        subset = layers[index :: len(counts)]
        annotations = annotate_shard(subset, index * len(subset), count, protocol, user)
        mixtures += make_mixtures(subset, annotations | {"prior_hash": np.array(load_prior().hash)})
    return mixtures


def compute_errors(mixtures: Sequence[Mixture], config: GmmFConfig) -> np.ndarray:
    """Return each mixture's mean squared error."""
    errors = []
    for mixture in mixtures:
        uses_picks = isinstance(config, GmmCConfig)
        annotations = mixture.make_picks() if uses_picks else mixture.make_strokes()
        problem = Problem.from_sum(mixture.image, annotations)
        reflection = epll.maximise_epll(problem, load_prior(), config)
        errors.append(compute_squared_error(reflection, mixture.layers[1]))
    return np.array(errors)


def compute_exact_errors(mixtures: Sequence[Mixture], config: GmmFConfig) -> np.ndarray:
    with mock.patch.multiple(epll, get_assigner=ExactAssigner, Solver=ExactSolver):
        return compute_errors(mixtures, config)


def main() -> None:
    mixtures = make_test_mixtures()
    for name, config in (("GMM-C", GmmCConfig()), ("GMM-F", GmmFConfig())):
        with threadpool_limits(1):
            fast, exact = compute_errors(mixtures, config), compute_exact_errors(mixtures, config)
        gains = 10 * np.log10(exact / fast)
        verdict = "meets" if gains.mean() >= -MAX_LOSS_DB else "misses"
        print(
            f"{name}: {gains.mean():+.2f} dB (standard error {sem(gains):.3f}), "
            f"pooled {10 * np.log10(exact.mean() / fast.mean()):+.2f} dB, "
            f"on {len(mixtures)} mixtures; {verdict} the bound of -{MAX_LOSS_DB} dB",
            flush=True,
        )


if __name__ == "__main__":
    main()
