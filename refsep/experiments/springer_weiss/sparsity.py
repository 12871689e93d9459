"""Stage: how sparse the gradients of BSDS300 are, overall and per photo (section 2)."""

from collections.abc import Callable
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, PositiveFloat
from scipy import ndimage

from refsep.evaluation.bsds import list_photo_paths, read_photo
from refsep.evaluation.config import Config, load_config
from refsep.evaluation.intervals import compute_bootstrap_interval
from refsep.evaluation.project import write_metrics

# The paper does not name its derivative filter, and the percentages depend on it.
FILTERS: dict[str, Callable[[np.ndarray, int], np.ndarray]] = {
    "central": lambda photo, axis: np.gradient(photo, axis=axis),
    "forward": lambda photo, axis: ndimage.correlate1d(photo, [0, -1, 1], axis),
    "two_pixel": lambda photo, axis: 2 * np.gradient(photo, axis=axis),
    "sobel": lambda photo, axis: ndimage.sobel(photo, axis) / 8,
}


class SparsityConfig(Config):
    threshold: PositiveFloat
    textured_fraction: Annotated[float, Field(gt=0, lt=1)]
    filter: Literal["central", "forward", "two_pixel", "sobel"]


def main() -> None:
    config, photos = load_config("sparsity", SparsityConfig), load_all_photos().values()

    def average_most_textured(fractions: np.ndarray) -> float:
        return fractions[fractions >= np.quantile(fractions, 1 - config.textured_fraction)].mean()

    metrics = {}
    for name in FILTERS:
        masks = (find_strong_gradients(photo, name, config.threshold) for photo in photos)
        fractions = np.array([mask.mean() for mask in masks])
        metrics[name] = {
            "strong_pixels": compute_bootstrap_interval(fractions),
            "textured_photos": compute_bootstrap_interval(fractions >= config.textured_fraction),
            "strong_pixels_in_most_textured": compute_bootstrap_interval(
                fractions, average_most_textured
            ),
        }
    write_metrics("sparsity", metrics)


def load_all_photos() -> dict[int, np.ndarray]:
    """Return both splits of BSDS300, by photo ID."""
    paths = list_photo_paths("train") + list_photo_paths("test")
    return {int(path.stem): read_photo(path) for path in paths}


def find_strong_gradients(photo: np.ndarray, filter_name: str, threshold: float) -> np.ndarray:
    """Return a mask of the pixels whose gradient magnitude exceeds `threshold`."""
    return np.hypot(*(FILTERS[filter_name](photo, axis) for axis in (0, 1))) > threshold
