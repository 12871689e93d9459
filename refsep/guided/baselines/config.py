"""The constants of the published methods. The defaults are those that the results use."""

from dataclasses import dataclass

from refsep.guided.baselines.penalty import Penalty


@dataclass(frozen=True)
class LevinWeissConfig:
    penalty: Penalty = Penalty()
    label_weight: float = 64.0  # λ of the filter annotation term
    irls_epsilon: float = 0.003  # the lower bound of a response's magnitude in the IRLS weights
    convex_iterations: int = 6  # with one Laplacian
    outer_iterations: int = 6  # with the mixture, after those
    cg_iterations: int = 2  # in each of both kinds


@dataclass(frozen=True)
class GmmFConfig:
    penalty: Penalty = Penalty()
    label_weight: float = 3000.0
    irls_epsilon: float = 0.003
    outer_iterations: int = 6
    cg_iterations: int = 7  # in each outer iteration
    shortlist_length: int = 6  # components that are scored exactly for each patch


@dataclass(frozen=True)
class GmmCConfig(GmmFConfig):
    """Picks use the paper's term, and strokes use GMM-F's."""

    pick_weight: float = 1000.0  # λ_C, as in the authors' code
    cg_iterations: int = 5
    shortlist_length: int = 4
