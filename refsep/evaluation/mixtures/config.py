"""The `mixtures`, `protocol` and `users` sections of `params.yaml`."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from refsep.evaluation.config import Config

type Fraction = Annotated[float, Field(ge=0, le=1)]
type ComponentCount = Literal[50, 200]
"""The sizes of the pretrained priors."""


class MixtureSetConfig(Config):
    split: Literal["train", "test"]
    count: PositiveInt
    shape: tuple[Annotated[int, Field(ge=8)], Annotated[int, Field(ge=8)]]
    seed: NonNegativeInt


class CannyConfig(Config):
    sigma: PositiveFloat
    quantiles: tuple[Fraction, Fraction]


class ProtocolConfig(Config):
    component_count: ComponentCount
    candidate_count: PositiveInt
    canny: CannyConfig
    seed: NonNegativeInt
    shard_location_count: PositiveInt


class UserConfig(Config):
    spacings: Annotated[list[Annotated[float, Field(ge=1)]], Field(min_length=1)]
    spacing_exponent: Literal[1, 2] = 2
    closest_count: PositiveInt
    swap_rate: Fraction
    seed: NonNegativeInt

    def get_annotation_counts(self, shape: Sequence[int]) -> list[int]:
        return [count_annotations(shape, s**self.spacing_exponent) for s in self.spacings]


def count_annotations(shape: Sequence[int], pixels_per_annotation: float) -> int:
    return max(round(shape[0] * shape[1] / pixels_per_annotation), 1)
