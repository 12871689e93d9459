"""Sets of mixtures with their simulated annotations, stored once for all methods."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from refsep.evaluation.project import BUILD, read_arrays
from refsep.guided.annotations import LAYERS, Pick, Stroke, get_patch_slices
from refsep.prior.patches import PATCH_SIZE, to_patches
from refsep.utils.paths import PRETRAINED_DIRECTORY

ANNOTATION_FIELDS = ("locations", "labels", "means", "pairs")


class Mixture(NamedTuple):
    """Two ground-truth layers and `n` annotated locations. A lower density takes a prefix."""

    layers: np.ndarray  # (2, rows, cols): transmission, reflection
    locations: np.ndarray  # (n, 2)
    labels: np.ndarray  # (n,), the index of the layer with the larger gradient
    means: np.ndarray  # (n, 63), the picked candidate's transmission
    pairs: np.ndarray  # (n, 2), the picked candidate's components
    prior_hash: str

    @property
    def image(self) -> np.ndarray:
        return self.layers[0] + self.layers[1]

    def make_strokes(self) -> list[Stroke]:
        """Return Levin and Weiss's filter annotations."""
        labelled = zip(self.locations.tolist(), self.labels, strict=True)
        return [Stroke([location], LAYERS[label]) for location, label in labelled]

    def make_picks(self) -> list[Pick]:
        """Return Springer and Weiss's component annotations."""
        image = self.image.astype(np.float64)
        transmissions = to_patches(self.means.astype(np.float64))
        picks = []
        for (row, col), transmission, (i, j) in zip(
            self.locations.tolist(), transmissions, self.pairs.tolist(), strict=True
        ):
            patch = image[get_patch_slices(image.shape, row, col, PATCH_SIZE)]
            layers = transmission, patch - patch.mean() - transmission
            picks.append(Pick(row, col, PATCH_SIZE, *layers, 1.0, (i, j), self.prior_hash))
        return picks


def get_layers_path(set_name: str) -> Path:
    return BUILD / "mixtures" / set_name / "layers.npz"


def get_annotations_path(set_name: str) -> Path:
    return BUILD / "annotations" / set_name / "annotations.npz"


def get_prior_path(component_count: int) -> Path:
    return PRETRAINED_DIRECTORY / f"gmm{component_count}.npz"


def load_layers(set_name: str) -> np.ndarray:
    """Return a set's `(count, 2, rows, cols)` layers. A mixture is the sum of its two."""
    return read_arrays(get_layers_path(set_name))["layers"] / np.float32(255)


def load_mixtures(set_name: str) -> tuple[list[Mixture], list[int]]:
    """Return a set's annotated mixtures, and the annotation count at each of its densities."""
    annotations = read_arrays(get_annotations_path(set_name))
    return make_mixtures(load_layers(set_name), annotations), annotations["counts"].tolist()


def make_mixtures(layers: np.ndarray, annotations: Mapping[str, np.ndarray]) -> list[Mixture]:
    rows = zip(layers, *(annotations[field] for field in ANNOTATION_FIELDS), strict=True)
    return [Mixture._make((*row, str(annotations["prior_hash"]))) for row in rows]


def compute_squared_error(transmission: np.ndarray, ground_truth: np.ndarray) -> np.ndarray:
    """Return the mean squared error over the last two axes, with the true mean restored.

    This is the error of the authors' `refsep.m`. It is equal for both layers.
    """
    return np.var(transmission - ground_truth, axis=(-2, -1), dtype=np.float64)
