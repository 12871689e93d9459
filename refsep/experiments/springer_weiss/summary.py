"""Stage: the numbers of Figure 6, from the three methods' errors on each mixture."""

from refsep.evaluation.mixtures.sets import compute_squared_error, load_layers
from refsep.evaluation.project import write_metrics
from refsep.experiments.springer_weiss.comparison import (
    compare_published_methods,
    compute_accuracy,
    load_errors,
)


def main() -> None:
    errors = {}
    for method in ("lw", "gmm-f", "gmm-c"):
        errors[method], counts = load_errors("paper", method)
    layers = load_layers("paper")
    halved_errors = compute_squared_error(layers.mean(axis=1, keepdims=True), layers[:, :1])
    curves = {method: compute_accuracy(errors[method], counts) for method in errors}
    gains = compare_published_methods(errors, counts)
    halved = compute_accuracy(halved_errors, [0])
    write_metrics("accuracy", {"mixtures": len(layers), "halved": halved, **curves, **gains})
