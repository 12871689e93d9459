"""The small images that the picker shows: candidates, and the patch in its surroundings."""

from collections.abc import Sequence

import numpy as np

from refsep.guided.annotations import Pick, get_patch_slices
from refsep.guided.annotations.footprint import compute_reflection_energy_fraction
from refsep.guided.photo import Photo
from refsep.guided.separation import Layers
from refsep.images import encode_for_display
from refsep.numerics.resampling import downsample_image
from refsep.prior.patches import PATCH_SIZE
from refsep.utils.arrays import compute_luminance
from refsep.widgets.annotator.windows import make_window
from refsep.widgets.messages import Box, Message, encode_image

CONTEXT_SPAN = 4  # The context crop's side, in patches.
CONTEXT_PIXELS = 256
MAX_CONTEXT_GAIN = 8


def make_normalised_tiles(picks: Sequence[Pick]) -> np.ndarray:
    """Return `(n, 2, 8, 8)` bytes: both layers of each pick about mid-grey, on one scale."""
    pairs = np.array([(pick.transmission, pick.reflection) for pick in picks])
    # A few extreme pixels may clip, or they would leave every other tile faint.
    limit = np.quantile(np.abs(pairs), 0.99) or 1.0
    return np.rint(127.5 + 127.5 * np.clip(pairs / limit, -1, 1)).astype(np.uint8)


def make_preview_tiles(
    picks: Sequence[Pick], photo: Photo, layers: Layers | None, *, linear: bool
) -> np.ndarray:
    """Return `(n, 2, 8, 8, 3)` bytes: how each layer's square would look with each pick."""
    row, col, size = picks[0].row, picks[0].col, picks[0].size
    slices = get_patch_slices(photo.image.shape, row, col, size)
    patch = np.atleast_3d(downsample_image(photo.image[slices], size // PATCH_SIZE))
    patch = np.broadcast_to(patch, (PATCH_SIZE, PATCH_SIZE, 3))
    level = np.zeros(3)
    if layers:
        window = make_window(photo.image.shape, Box.from_slices(*slices), photo.factor)
        level = layers.reflection[window.get_block_slices()].mean(axis=(0, 1))

    # A pick splits luminance only; chroma is divided in the same proportion.
    detail = patch - patch.mean(axis=(0, 1))
    chroma = detail - compute_luminance(detail)[..., None]
    edges = np.array(
        [
            pick.reflection[..., None] + compute_reflection_energy_fraction(pick) * chroma
            for pick in picks
        ]
    )
    reflections = edges + np.maximum(level, -edges.min(axis=(1, 2), keepdims=True))
    pairs = np.stack([patch - reflections, reflections], axis=1)
    return encode_for_display(pairs.reshape(-1, PATCH_SIZE, 3), linear=linear).reshape(pairs.shape)


def encode_sprite_sheet(tiles: np.ndarray) -> bytes:
    """Return a PNG with a row for each pair of tiles, each padded by one repeated pixel."""
    padding = [(0, 0), (0, 0), (1, 1), (1, 1), (0, 0)][: tiles.ndim]
    cells = np.pad(tiles, padding, mode="edge")
    rows = np.concatenate([cells[:, 0], cells[:, 1]], axis=2)
    return encode_image(np.concatenate(list(rows)), lossless=True)


def encode_context_crop(photo: Photo, patch: Box, *, linear: bool) -> tuple[Message, bytes]:
    """Return the boxes and the image of the photo around `patch`, brightened if it is dark."""
    size = patch.bottom - patch.top
    margin = size * (CONTEXT_SPAN - 1) // 2
    box = Box(patch.top - margin, patch.left - margin, patch.bottom + margin, patch.right + margin)
    window = make_window(photo.image.shape, box, size * CONTEXT_SPAN // CONTEXT_PIXELS)
    pixels = window.crop_image(photo.image)
    white = np.clip(pixels.max(), 1 / MAX_CONTEXT_GAIN, 1)
    image_file = encode_image(encode_for_display(pixels / white, linear=linear), lossless=False)
    return {"contextBox": box._asdict(), "contextImageBox": window.box._asdict()}, image_file
