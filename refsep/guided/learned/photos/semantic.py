"""The automatic separation, by a small network on frozen pretrained features."""

import math
from typing import NamedTuple

import numpy as np

from refsep.guided.annotations.grid import Grid
from refsep.guided.learned.photos.backbones import FEATURE_NAMES, extract_features
from refsep.guided.learned.photos.pyramid import (
    Pyramid,
    from_network_output,
    resize_image,
    to_network_input,
)
from refsep.guided.learned.session import load_session
from refsep.numerics.srgb import decode_srgb, encode_srgb
from refsep.utils.paths import PRETRAINED_DIRECTORY

NETWORK_PIXELS, MAX_MAGNIFICATION, SIDE_MULTIPLE = 150_000, 2.0, 16


class Analysis(NamedTuple):
    """What depends on the photo alone. `image` and `reflection` are linear RGB on `grid`."""

    grid: Grid
    image: np.ndarray
    reflection: np.ndarray
    descriptors: np.ndarray  # A unit vector for each 16×16 cell, from DINOv2's features.


def analyse_pyramid(pyramid: Pyramid) -> Analysis:
    """Run the semantic network on the pyramid's `coarse_image`, resized for the networks."""
    coarse_grid, shape = pyramid.coarse_grid, choose_network_shape(pyramid.coarse_grid.shape)
    row_size, col_size = (
        pyramid.factor * a / b for a, b in zip(coarse_grid.shape, shape, strict=True)
    )
    grid = Grid(coarse_grid.image_shape, (row_size, col_size), shape)
    return analyse_image(resize_image(pyramid.coarse_image, shape).clip(0, 1), grid)


def analyse_image(image: np.ndarray, grid: Grid) -> Analysis:
    """`image` is linear RGB between 0 and 1, with sides that are multiples of 16."""
    encoded = encode_srgb(image)
    inputs = {"image": to_network_input(encoded)}
    features = extract_features(inputs["image"])
    inputs |= zip(FEATURE_NAMES, features, strict=True)
    (output,) = load_session(PRETRAINED_DIRECTORY / "photo_semantic.onnx").run(None, inputs)
    transmission = decode_srgb((encoded - from_network_output(output).clip(0)).clip(0))
    descriptors = features[-1][0] - features[-1][0].mean(axis=(0, 1))
    descriptors /= np.linalg.vector_norm(descriptors, axis=2, keepdims=True) + 1e-6
    return Analysis(grid, image, np.maximum(image - transmission, 0), descriptors)


def choose_network_shape(shape: tuple[int, ...]) -> tuple[int, int]:
    """Return the size at which the networks see an image of `shape`."""
    scale = min(math.sqrt(NETWORK_PIXELS / (shape[0] * shape[1])), MAX_MAGNIFICATION)
    # The upper limit bounds the area of a narrow strip, whose short side cannot shrink further.
    max_count = NETWORK_PIXELS // SIDE_MULTIPLE**2
    rows, cols = (
        SIDE_MULTIPLE * min(max(round(side * scale / SIDE_MULTIPLE), 1), max_count)
        for side in shape[:2]
    )
    return rows, cols
