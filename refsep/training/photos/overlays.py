"""Procedural images that photo collections lack: lettering, blinds, window panes and lamps."""

import string
from collections.abc import Callable, Sequence
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

FONT_PATHS = sorted(
    (Path(matplotlib.get_data_path()) / "fonts/ttf").glob("DejaVuS[ae][nr]*[!y].ttf")
)
UNIT_SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])


def sample_colour(rng: np.random.Generator) -> tuple[int, ...]:
    colour = 1 - rng.choice([0.05, 0.3, 0.9], p=[0.4, 0.35, 0.25]) * rng.random(3)
    return tuple(int(value) for value in 255 * colour / colour.max())


def sample_log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def draw_text(draw: ImageDraw.ImageDraw, size: int, rng: np.random.Generator) -> None:
    for _ in range(rng.integers(2, 7)):
        height = max(int(size * sample_log_uniform(rng, 0.015, 0.12)), 4)
        font = ImageFont.truetype(FONT_PATHS[rng.integers(len(FONT_PATHS))], height)
        letters = (string.ascii_uppercase + string.digits, string.ascii_lowercase)[rng.integers(2)]
        lines = [
            "".join(rng.choice([*letters, *"     "], rng.integers(4, 24)))
            for _ in range(rng.integers(1, 6))
        ]
        x, y = rng.uniform(0, 0.75 * size, 2)
        draw.multiline_text((x, y), "\n".join(lines), sample_colour(rng), font)


def draw_panes(draw: ImageDraw.ImageDraw, size: int, rng: np.random.Generator) -> None:
    """A grid of bright rectangles: blinds, a window or ceiling lights, depending on its pitch."""
    for _ in range(rng.integers(1, 3)):
        origin, extent = rng.uniform(0, 0.6 * size, 2), rng.uniform(0.15, 0.7, 2) * size
        pitch = extent / rng.permutation([rng.integers(1, 4), rng.choice([1, 2, 3, 5, 12, 25, 40])])
        fill, colour, shear = rng.uniform(0.25, 0.95, 2), sample_colour(rng), rng.normal(0, 0.15)
        for x in np.arange(0, extent[0], pitch[0]):
            for y in np.arange(0, extent[1], pitch[1]):
                corners = UNIT_SQUARE * pitch * fill + [x, y]
                corners[:, 1] += shear * corners[:, 0]
                draw.polygon([tuple(corner) for corner in corners + origin], colour)


def draw_point_lights(draw: ImageDraw.ImageDraw, size: int, rng: np.random.Generator) -> None:
    colour, radius = sample_colour(rng), size * sample_log_uniform(rng, 0.002, 0.04)
    for _ in range(rng.integers(1, 3 + int(0.2 * size / radius))):
        centre, axes = rng.uniform(0, size, 2), radius * rng.uniform(0.5, 1.5, 2)
        colour = sample_colour(rng) if rng.random() < 0.2 else colour
        draw.ellipse([*(centre - axes), *(centre + axes)], colour)


def draw_lamps(draw: ImageDraw.ImageDraw, size: int, rng: np.random.Generator) -> None:
    """Lampshades, globes and tubes."""
    for _ in range(rng.integers(1, 4)):
        centre, colour = rng.uniform(0.15, 0.85, 2) * size, sample_colour(rng)
        axes = size * sample_log_uniform(rng, 0.025, 0.13) * rng.uniform(0.6, 1.4, 2)
        kind = rng.integers(3)
        if kind == 0:
            corners = (2 * UNIT_SQUARE - 1) * axes
            corners[:2, 0] *= rng.uniform(0.5, 1)
            draw.polygon([tuple(corner) for corner in corners + centre], colour)
        elif kind == 1:
            draw.ellipse([*(centre - axes), *(centre + axes)], colour)
        else:
            offset, width = rng.normal(0, 2 * axes), size * sample_log_uniform(rng, 0.003, 0.03)
            draw.line([*(centre - offset), *(centre + offset)], colour, max(int(width), 1))


def draw_thin_lines(draw: ImageDraw.ImageDraw, size: int, rng: np.random.Generator) -> None:
    colour = sample_colour(rng)
    for _ in range(rng.integers(2, 16)):
        draw.line(rng.uniform(0, size, 4).tolist(), colour, int(rng.integers(2, 8)))


type Painter = Callable[[ImageDraw.ImageDraw, int, np.random.Generator], None]

LIGHT_PAINTERS = (
    *(draw_panes, draw_point_lights, draw_lamps, draw_lamps, draw_thin_lines) * 2,
    draw_text,
)


def render_overlay(painters: Sequence[Painter], size: int, seed: int) -> np.ndarray:
    """Return an RGB overlay on black, drawn by `painters[seed % len(painters)]`."""
    image = Image.new("RGB", (2 * size, 2 * size))
    painters[seed % len(painters)](ImageDraw.Draw(image), 2 * size, np.random.default_rng(seed))
    return np.asarray(image.reduce(2))
