"""Stage: sample a set of mixtures, as pairs of crops from BSDS300 (section 7)."""

import numpy as np

from refsep.evaluation.bsds import load_photos
from refsep.evaluation.config import load_config
from refsep.evaluation.mixtures.config import MixtureSetConfig
from refsep.evaluation.mixtures.crops import sample_crop_pairs
from refsep.evaluation.mixtures.sets import get_layers_path
from refsep.evaluation.project import write_arrays


def main(set_name: str) -> None:
    config = load_config(f"mixtures.{set_name}", MixtureSetConfig)
    layers = sample_crop_pairs(load_photos(config.split), config.count, config.shape, config.seed)
    write_arrays(get_layers_path(set_name), {"layers": np.rint(layers * 255).astype(np.uint8)})
