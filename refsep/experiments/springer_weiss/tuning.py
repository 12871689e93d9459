"""Stage: a grid search over the constants of LW or GMM-F, on mixtures from BSDS300 train.

The evaluations use the library's defaults, which a test compares with this search's result.
"""

import itertools

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from refsep.evaluation.config import Config, load_config
from refsep.evaluation.metrics import compute_psnr
from refsep.evaluation.mixtures.sets import load_mixtures
from refsep.evaluation.project import write_metrics
from refsep.experiments.springer_weiss.baselines import (
    FilterOverrides,
    load_solver_config,
    make_solver,
)
from refsep.experiments.springer_weiss.scoring import score_solvers


class GridConfig(Config):
    label_weight: list[PositiveFloat] = []
    irls_epsilon: list[PositiveFloat] = Field([], alias="floor")
    outer_iterations: list[NonNegativeInt] = Field([], alias="rounds")
    cg_iterations: list[PositiveInt] = []


def main(method: str) -> None:
    grid_config = load_config(f"{method}.grid", GridConfig)
    grid = grid_config.model_dump(by_alias=True, exclude_defaults=True)
    trials = [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]
    config = load_solver_config(method)
    solvers = [make_solver(FilterOverrides(**trial).apply_to(config)) for trial in trials]
    errors = score_solvers(f"tune-{method}", solvers, *load_mixtures("tuning"))
    psnr = compute_psnr(errors).mean(axis=1)
    write_metrics(
        f"tuning_{method}",
        {
            "best": trials[int(psnr.mean(axis=1).argmax())],
            "trials": [{**trial, "psnr": row} for trial, row in zip(trials, psnr, strict=True)],
        },
    )
