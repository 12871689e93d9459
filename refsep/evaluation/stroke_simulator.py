"""A simulated photographer, who sees the true scene and marks a linear-light photo imprecisely."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import ndimage

from refsep.guided.annotations import LAYERS, Clear, Point, Stroke
from refsep.guided.annotations.grid import Grid
from refsep.guided.annotations.rasteriser import UNMARKED, rasterise_strokes
from refsep.numerics.gradients import compute_gradient_magnitude
from refsep.numerics.resampling import downsample_image

CELLS_PER_SIDE = 135  # The user judges a grid with this many cells along the longer side.
KINDS = ("reflection", "transmission", "reflection", "clear", "reflection", "transmission")
MIN_VISIBLE_VEIL = 4 / 255
MIN_EDGE_MARGIN = 0.002  # A layer's edges must exceed the other's by this much to get a stroke.
DIRECTION_COUNT = 6


def simulate_marks(
    image: np.ndarray,
    transmission: np.ndarray,
    rng: np.random.Generator,
    *,
    kinds: Sequence[str] = KINDS,
    radii: tuple[float, float] = (2, 5),
    lengths: tuple[float, float] = (6, 20),
    label_noise_rate: float = 0.0,
) -> Iterator[Stroke | Clear]:
    """Yield strokes and clear marks, cycling through `kinds`, until nothing is left to mark.

    Each goes to an unmarked location where its layer's edges dominate, or where no reflection
    shows, and misses by about a cell. `radii` and `lengths` are in cells. With probability
    `label_noise_rate` a stroke names the other layer, and a clear mark lands anywhere.
    """
    cell_size = max(round(max(image.shape[:2]) / CELLS_PER_SIDE), 1)
    score_maps = _compute_score_maps(image, transmission, cell_size)
    grid = Grid.from_factor(image.shape, cell_size)
    is_unmarked = np.ones(grid.shape, bool)
    kinds = list(kinds)
    while kinds:
        kind = kinds.pop(0)
        radius, length = rng.uniform(*radii), rng.uniform(*lengths)
        # A stroke is scored over all that it would cover, and gains nothing where it repeats one.
        remaining = np.where(is_unmarked, score_maps[kind], np.minimum(score_maps[kind], 0))
        scores = ndimage.uniform_filter(remaining, 2 * round(radius) + 1, mode="nearest")
        if scores.max() <= 0:
            kinds = [other for other in kinds if other != kind]
            continue
        kinds.append(kind)
        line = find_best_line(scores, length, rng)
        is_wrong = rng.random() < label_noise_rate
        if is_wrong and kind == "clear":
            line += rng.uniform(0, grid.shape) - line[1]
        points = convert_to_points(line, cell_size, image.shape, rng)
        mark: Stroke | Clear = Clear(points, radius * cell_size)
        if kind != "clear":
            mark = Stroke(points, LAYERS[(kind == "reflection") != is_wrong], radius * cell_size)
        is_unmarked &= rasterise_strokes([mark], grid) == UNMARKED
        yield mark


def find_best_line(scores: np.ndarray, length: float, rng: np.random.Generator) -> np.ndarray:
    """Return three cells of a line through a high score, ending where the score turns negative."""
    noisy_scores = scores * rng.uniform(0.4, 1, scores.shape)
    centre = np.array(np.unravel_index(noisy_scores.argmax(), scores.shape))
    angles = rng.uniform(0, np.pi) + np.arange(2 * DIRECTION_COUNT) * np.pi / DIRECTION_COUNT
    steps = np.linspace(0, length / 2, 6)[:, None, None]
    rays = centre + steps * np.column_stack([np.sin(angles), np.cos(angles)])
    rays = np.clip(rays, 0, np.array(scores.shape) - 1)
    sums = scores[tuple(np.moveaxis(rays.round().astype(int), 2, 0))].cumsum(axis=0)
    best = sums.max(axis=0).reshape(2, DIRECTION_COUNT).sum(axis=0).argmax()
    ends = [rays[sums[:, ray].argmax(), ray] for ray in (best, best + DIRECTION_COUNT)]
    return np.array([ends[0], centre, ends[1]], float)


def convert_to_points(
    line: np.ndarray, cell_size: int, shape: tuple[int, ...], rng: np.random.Generator
) -> list[Point]:
    """Return the cells of `line` as pixel positions, with the error of a hand."""
    points = (line + rng.normal(0, 0.7, line.shape) + 0.5) * cell_size - 0.5
    return np.clip(points, 0, np.array(shape[:2]) - 1).round(1).tolist()


def _compute_score_maps(
    image: np.ndarray, transmission: np.ndarray, cell_size: int
) -> dict[str, np.ndarray]:
    """Return how true each kind of mark would be at each cell; negative means false."""
    subdivision = 2 if cell_size % 2 == 0 else 1
    photo, scene = (
        np.atleast_3d(downsample_image(layer, cell_size // subdivision))
        for layer in (image, transmission)
    )
    display_values = np.maximum(photo, 0.003) ** 0.45
    slope = 0.45 * display_values / np.maximum(photo, 0.003)
    scene_edges, reflection_edges = (
        downsample_image(_compute_edge_strength(layer, slope), subdivision)
        for layer in (scene, photo - scene)
    )
    veil = downsample_image(
        (display_values - np.maximum(scene, 0.003) ** 0.45).max(axis=2), subdivision
    )
    return {
        "reflection": reflection_edges - scene_edges - MIN_EDGE_MARGIN,
        "transmission": np.minimum(scene_edges - 2 * reflection_edges, 0.03) - MIN_EDGE_MARGIN,
        "clear": MIN_VISIBLE_VEIL - np.maximum(veil, 0) - reflection_edges,
    }


def _compute_edge_strength(layer: np.ndarray, slope: np.ndarray) -> np.ndarray:
    magnitudes = compute_gradient_magnitude(np.moveaxis(layer, 2, 0)) * np.moveaxis(slope, 2, 0)
    return np.sqrt(np.square(magnitudes).mean(axis=0))
