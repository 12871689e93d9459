"""The validated input of one separation, which each of its steps receives."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from refsep.guided.annotations import Annotation
from refsep.guided.annotations.rasteriser import Guidance, rasterise_annotations
from refsep.guided.photo import Photo
from refsep.prior.mixture import Prior

SYMMETRIC = 0.5
"""The `reflection_share` that selects the paper's model of two identically distributed layers."""


@dataclass(frozen=True)
class SeparationTask:
    photo: Photo
    annotations: Sequence[Annotation]
    reflection_share: float | None = None
    prior: Prior | None = None

    @property
    def is_symmetric(self) -> bool:
        return self.reflection_share == SYMMETRIC

    @cached_property
    def guidance(self) -> Guidance:
        """The annotations, rasterised once on the working grid."""
        return rasterise_annotations(self.annotations, self.photo.working_grid)
