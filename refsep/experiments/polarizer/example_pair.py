"""Stage: the paper's figure 2, on the pair of Kernel ICA's median error, so that it is typical."""

import numpy as np

from refsep.evaluation import bsds
from refsep.evaluation.config import load_config
from refsep.evaluation.polarizer_camera import sample_photo_pairs
from refsep.evaluation.polarizer_metrics import normalise_mixing_pair
from refsep.evaluation.project import SCORES, read_arrays, write_arrays
from refsep.experiments.polarizer.config import PairsConfig
from refsep.experiments.polarizer.pairs import simulate_pair, unmix_and_match
from refsep.experiments.polarizer.paths import EXAMPLE_PAIR_PATH
from refsep.polarized.methods import METHODS


def main() -> None:
    config = load_config("polarizer.pairs", PairsConfig)
    errors = read_arrays(SCORES / "polarizer_pairs.npz")[f"{config.example}/kica/matrix"]
    index = int(np.argsort(errors)[len(errors) // 2])
    *_, sources = sample_photo_pairs(bsds.load_photos(config.split), index + 1, config.seed)
    captures, mixing = simulate_pair(sources, config, config.example, index)
    example = {"sources": sources, "captures": captures}
    for method, matched in unmix_and_match(captures, sources, mixing, METHODS).items():
        example[f"{method}/mixing"] = normalise_mixing_pair(matched.mixing, mixing)[0]
        example[f"{method}/layers"] = matched.layers.astype(np.float32)
    write_arrays(EXAMPLE_PAIR_PATH, example)
