"""The `network.sums` section of `params.yaml`."""

from pathlib import Path

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from refsep.evaluation.config import Config


class DeviceConfig(Config):
    """The values that depend on the device's speed."""

    seconds: PositiveFloat
    batch_pixel_count: PositiveInt
    learning_rate: PositiveFloat
    validation_example_count: PositiveInt


class SumsConfig(Config):
    initial_weights: Path | None
    components: PositiveInt
    validation_image_count: int = Field(ge=2)  # A sum needs two different photos.
    checkpoint_count: PositiveInt
    max_grad_norm: PositiveFloat
    seed: NonNegativeInt
    cuda: DeviceConfig
    cpu: DeviceConfig
