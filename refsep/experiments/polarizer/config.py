"""The sections of `params.yaml` under `polarizer`."""

from typing import Literal, Self

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from refsep.evaluation.config import Config
from refsep.evaluation.polarizer_camera import CameraConfig
from refsep.evaluation.polarizer_consumer_camera import ConsumerCameraConfig

type Matrix = tuple[tuple[float, float], tuple[float, float]]
type Split = Literal["train", "test"]
type MethodName = Literal["gradient", "ica", "kica", "kica-kcca"]


class ConditionConfig(Config):
    mixing: str  # a key of `PairsConfig.matrices`
    camera: CameraConfig
    count: str  # a key of `PairsConfig.counts`
    methods: tuple[MethodName, ...] = ("gradient", "ica", "kica")


class PairsConfig(Config):
    split: Split
    seed: NonNegativeInt
    shard: PositiveInt
    counts: dict[str, PositiveInt]
    matrices: dict[str, Matrix]
    conditions: dict[str, ConditionConfig]
    example: str

    @model_validator(mode="after")
    def _check_references(self) -> Self:
        for name, condition in self.conditions.items():
            if condition.mixing not in self.matrices or condition.count not in self.counts:
                raise ValueError(f"conditions.{name} refers to an undefined mixing or count")
        if self.example not in self.conditions:
            raise ValueError(f"example must be a key of conditions, got {self.example!r}")
        return self


class DensityConfig(Config):
    density: Literal["standard_t", "laplace", "uniform", "exponential", "gamma", "normal"]
    arguments: tuple[float, ...] = ()
    centres: tuple[float, ...] = ()
    weights: tuple[PositiveFloat, ...] = ()


class SyntheticSourcesConfig(Config):
    trials: PositiveInt
    samples: PositiveInt
    largest_condition: PositiveFloat
    seed: NonNegativeInt
    shard: PositiveInt
    shapes: tuple[DensityConfig, ...]


class HandHeldConfig(Config):
    split: Split
    count: PositiveInt
    seed: NonNegativeInt
    mixing: Matrix
    camera: CameraConfig
    degrees: NonNegativeFloat
    shift: NonNegativeFloat
    tilt: NonNegativeFloat


class ConsumerSplitConfig(Config):
    photos: Split
    count: PositiveInt
    seed: NonNegativeInt


class ConsumerPairsConfig(Config):
    shard_size: PositiveInt
    splits: dict[Literal["validation", "test"], ConsumerSplitConfig]
    camera: ConsumerCameraConfig


class SceneConfig(Config):
    shots: tuple[str, ...]
    linear: bool = False
    mosaic: bool = False
    truth: str | None = None
