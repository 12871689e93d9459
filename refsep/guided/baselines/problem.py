"""The input of the published methods."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from refsep.guided.annotations import Annotation
from refsep.guided.annotations.grid import Grid
from refsep.guided.annotations.rasteriser import Guidance, rasterise_annotations


class Problem(NamedTuple):
    """A float32 grey image and its guidance.

    The prior applies to the transmission and the reflection multiplied by `scales`.
    """

    grey: np.ndarray
    guidance: Guidance
    scales: tuple[float, float]
    initial_reflection: np.ndarray

    @classmethod
    def from_sum(cls, image: np.ndarray, annotations: Sequence[Annotation]) -> Self:
        """Return the paper's problem: identically distributed layers, starting from `image / 2`."""
        grey = np.ascontiguousarray(image, np.float32)
        guidance = rasterise_annotations(annotations, Grid.from_factor(grey.shape))
        return cls(grey, guidance, (1.0, 1.0), grey / 2)

    def restore_mean(self, reflection: np.ndarray) -> np.ndarray:
        """Shift `reflection` to the initial mean, which no term of the cost constrains."""
        offset = self.initial_reflection.mean(dtype=float) - reflection.mean(dtype=float)
        return reflection + np.float32(offset)
