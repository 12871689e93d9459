"""The `real_photos` section of `params.yaml`."""

from pydantic import NonNegativeInt, PositiveInt

from refsep.evaluation.config import Config


class UserConfig(Config):
    """Makes up to `max_mark_count` marks, then picks, and sees the result at each of `counts`."""

    max_mark_count: NonNegativeInt
    counts: list[PositiveInt]
    uses_clear: bool = True
    uses_picks: bool = True
    label_noise_rate: float = 0.0


class SplitConfig(Config):
    users: list[str]
    baseline_interval: NonNegativeInt  # Every so many photos get the published methods; 0 is none.


class RealPhotosConfig(Config):
    training_scenes: dict[str, list[int]]
    max_photo_count: PositiveInt
    clean_photo_count: PositiveInt
    fine_pattern_count: NonNegativeInt
    seed: NonNegativeInt
    radii: tuple[float, float]
    lengths: tuple[float, float]
    closest: PositiveInt
    users: dict[str, UserConfig]
    correction_counts: list[PositiveInt]
    darkening_factors: list[float]
    splits: dict[str, SplitConfig]
