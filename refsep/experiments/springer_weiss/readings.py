"""Stage: the paper's gains under each reading of its density, with each variant of LW."""

from refsep.evaluation.project import SCORES, read_arrays, write_metrics
from refsep.experiments.springer_weiss.comparison import compare_published_methods, load_errors


def main() -> None:
    readings = []
    for set_name in ("paper", "literal"):
        errors = {}
        for method in ("lw", "gmm-f", "gmm-c"):
            errors[method], counts = load_errors(set_name, method)
        variants = {"tuned": errors["lw"]} | read_arrays(SCORES / f"{set_name}_lw-variants.npz")
        for variant, lw_errors in variants.items():
            paired = {method: each[: len(lw_errors)] for method, each in errors.items()}
            gains = compare_published_methods(paired | {"lw": lw_errors}, counts)
            readings.append({"set": set_name, "lw": variant, "mixtures": len(lw_errors), **gains})
    write_metrics("readings", {"readings": readings})
