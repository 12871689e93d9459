"""Stage: evaluate LW, GMM-F or GMM-C on a set of mixtures."""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from refsep.evaluation.config import Config, load_config
from refsep.evaluation.mixtures.config import ProtocolConfig
from refsep.evaluation.mixtures.sets import Mixture, get_prior_path
from refsep.experiments.springer_weiss.scoring import Solver, evaluate_on_set
from refsep.guided.annotations import Annotation
from refsep.guided.baselines.config import GmmCConfig, GmmFConfig, LevinWeissConfig
from refsep.guided.baselines.epll import maximise_epll
from refsep.guided.baselines.levin_weiss import solve_levin_weiss
from refsep.guided.baselines.penalty import Penalty
from refsep.guided.baselines.problem import Problem
from refsep.prior.storage import load_prior

type SolverConfig = LevinWeissConfig | GmmFConfig


class Overrides(Config):
    """Constants that replace the library's defaults."""

    outer_iterations: NonNegativeInt | None = Field(None, alias="rounds")
    cg_iterations: PositiveInt | None = None

    def apply_to(self, config: SolverConfig) -> SolverConfig:
        return dataclasses.replace(config, **{k: v for k, v in self if v is not None})


class FilterOverrides(Overrides):
    penalty: Penalty | None = None
    label_weight: PositiveFloat | None = None
    irls_epsilon: PositiveFloat | None = Field(None, alias="floor")


class LevinWeissOverrides(FilterOverrides):
    convex_iterations: NonNegativeInt | None = None


class GmmCOverrides(Overrides):
    pick_weight: PositiveFloat | None = None


# For each method: the library's defaults, and the key and type of its overrides in params.yaml.
METHODS: dict[str, tuple[SolverConfig, str, type[Overrides]]] = {
    "lw": (LevinWeissConfig(), "lw.fixed", LevinWeissOverrides),
    "gmm-f": (GmmFConfig(), "gmm-f.fixed", FilterOverrides),
    "gmm-c": (GmmCConfig(), "gmm-c", GmmCOverrides),
}


def main(method: str, set_name: str) -> None:
    evaluate_on_set(set_name, method, make_solver(load_solver_config(method)))


def load_solver_config(method: str) -> SolverConfig:
    """Return the library's defaults for `method`, with any overrides from `params.yaml`."""
    defaults, key, overrides_type = METHODS[method]
    return load_config(key, overrides_type).apply_to(defaults)


def make_solver(config: SolverConfig) -> Solver:
    component_count = load_config("protocol", ProtocolConfig).component_count
    solve = functools.partial(solve_mixtures, config=config, component_count=component_count)
    return Solver(solve, __name__, [get_prior_path(component_count)])


def solve_mixtures(
    mixtures: Sequence[Mixture], counts: list[int], *, config: SolverConfig, component_count: int
) -> np.ndarray:
    """GMM-C gets each mixture's picks; LW and GMM-F get its filter labels."""
    transmissions = []
    for mixture in mixtures:
        image = mixture.image
        annotations: Sequence[Annotation] = (
            mixture.make_picks() if isinstance(config, GmmCConfig) else mixture.make_strokes()
        )
        transmissions.append(
            [estimate_transmission(image, annotations[:n], config, component_count) for n in counts]
        )
    return np.array(transmissions)


def estimate_transmission(
    image: np.ndarray, annotations: Sequence[Annotation], config: SolverConfig, component_count: int
) -> np.ndarray:
    problem = Problem.from_sum(image, annotations)
    if isinstance(config, LevinWeissConfig):
        return image - solve_levin_weiss(problem, config)
    return image - maximise_epll(problem, load_prior(component_count), config)
