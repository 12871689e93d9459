"""Stage: evaluate LW with other plausible constants, on the first mixtures of a set."""

from pydantic import PositiveInt

from refsep.evaluation.config import load_config
from refsep.evaluation.mixtures.sets import load_mixtures
from refsep.evaluation.project import SCORES, write_arrays
from refsep.experiments.springer_weiss.baselines import LevinWeissOverrides, make_solver
from refsep.experiments.springer_weiss.scoring import score_solvers
from refsep.guided.baselines.config import LevinWeissConfig


def main(set_name: str) -> None:
    variants = load_config("lw.variants", dict[str, LevinWeissOverrides])
    solvers = [make_solver(variant.apply_to(LevinWeissConfig())) for variant in variants.values()]
    mixtures, counts = load_mixtures(set_name)
    mixtures = mixtures[: load_config("lw.variant_mixture_count", PositiveInt)]
    errors = score_solvers(f"{set_name}-lw-variants", solvers, mixtures, counts)
    write_arrays(SCORES / f"{set_name}_lw-variants.npz", dict(zip(variants, errors, strict=True)))
