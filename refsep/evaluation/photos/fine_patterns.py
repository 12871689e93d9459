"""Reflections finer than the working size, laid over a 12-megapixel scene."""

import collections
import itertools
from collections.abc import Callable, Sequence

import numpy as np

from refsep.guided.annotations import Stroke
from refsep.guided.separation import separate_region
from refsep.numerics.resampling import upsample_image

SHAPE, CENTRE, PATTERN_RADIUS, SCORED_RADIUS = (3000, 4000), (1500, 2000), 300, 200
AMPLITUDE, SCENE_MAGNIFICATION = 0.08, 4

PATTERNS: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "blinds": lambda rows, cols: rows % 6 < 3,
    "lines": lambda rows, cols: (0.8 * rows + 0.6 * cols) % 41 < 2,
    "points": lambda rows, cols: np.hypot(rows % 37 - 18, cols % 29 - 14) < 2,
}


def measure_remaining_fractions(photos: Sequence[np.ndarray]) -> dict[str, float]:
    """Return the mean fraction of each pattern's contrast that a stroke over all of it leaves.

    The patterns alternate over `photos`, each magnified and mirrored to `SHAPE`.
    """
    covered, scored = (
        tuple(slice(centre - radius, centre + radius) for centre in CENTRE)
        for radius in (PATTERN_RADIUS, SCORED_RADIUS)
    )
    stroke = Stroke([CENTRE], "reflection", 1.5 * PATTERN_RADIUS)
    fractions = collections.defaultdict(list)
    for (name, draw), photo in zip(itertools.cycle(PATTERNS.items()), photos, strict=False):
        padding = [(0, length // SCENE_MAGNIFICATION) for length in SHAPE]
        image = upsample_image(
            np.pad(photo, [*padding, (0, 0)], "symmetric"), SHAPE, SCENE_MAGNIFICATION
        )
        image = (1 - AMPLITUDE) * image.clip(0, 1)
        scene = image[scored].copy()
        image[covered] += AMPLITUDE * draw(*np.mgrid[covered])[..., None]
        error = separate_region(image, [stroke], (scored[0], scored[1])).transmission - scene
        pattern = image[scored] - scene
        pattern -= pattern.mean()
        fractions[name].append(np.vdot(error, pattern) / np.vdot(pattern, pattern))
    return {name: float(np.mean(values)) for name, values in fractions.items()}
