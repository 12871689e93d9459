"""The inputs of the network for sums: rasterised guidance, and each 8×8 pick on its own."""

import functools
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from refsep.guided.annotations.footprint import compute_footprint
from refsep.guided.annotations.rasteriser import Guidance
from refsep.guided.annotations.transforms import (
    rotate_guidance,
    rotate_planes,
    swap_guidance_layers,
)
from refsep.guided.annotations.types import Pick
from refsep.prior.mixture import Prior
from refsep.prior.patches import BASIS, PATCH_SIZE
from refsep.prior.storage import load_prior

# A pick's planes: a mask, both layers, and two deviation maps for each layer's component.
PICK_SHAPE = 7, PATCH_SIZE, PATCH_SIZE
SWAPPED_PICK_PLANES = [0, 2, 1, 5, 6, 3, 4]


class SumInputs(NamedTuple):
    """One sum, or a tile of one."""

    image: np.ndarray  # (1, rows, cols)
    guidance: np.ndarray  # (12, rows, cols)
    picks: np.ndarray  # (pick_count, *PICK_SHAPE)
    corners: np.ndarray  # (pick_count, 2): each pick's first row and column

    @classmethod
    def from_guidance(cls, grey: np.ndarray, guidance: Guidance, scale: float) -> Self:
        """Return the inputs for `grey / scale`."""
        planes = guidance._replace(
            gradients=guidance.gradients / scale, contrasts=guidance.contrasts / scale
        ).stack_planes()
        grid = guidance.grid
        picks = [p for p in guidance.picks if grid.pixel_size == (p.size / PATCH_SIZE,) * 2]
        pick_planes = np.zeros((len(picks), *PICK_SHAPE), np.float32)
        corners = np.empty((len(picks), 2), np.int64)
        for pick, values, corner in zip(picks, pick_planes, corners, strict=True):
            footprint = compute_footprint(pick, grid)
            corner[:] = footprint.rows.start, footprint.cols.start
            # A pick whose cells straddle the grid's pixels acts through the guidance alone.
            values[0] = len(footprint.row_matrix) == len(footprint.col_matrix) == PATCH_SIZE
            values[1:3] = pick.transmission, pick.reflection
            values[3:] = _get_component_maps(pick)
        pick_planes[:, 1:] /= scale
        inputs = cls((grey[None] / scale).astype(np.float32), planes, pick_planes, corners)
        return inputs.crop(slice(0, grey.shape[0]), slice(0, grey.shape[1]))

    def rotate_and_swap(self) -> Self:
        """Rotate by 90° anticlockwise and exchange the layers."""
        tops, lefts = self.corners.T
        return type(self)(
            rotate_planes(self.image),
            swap_guidance_layers(rotate_guidance(self.guidance)),
            rotate_planes(self.picks[:, SWAPPED_PICK_PLANES]),
            np.column_stack([self.image.shape[2] - PATCH_SIZE - lefts, tops]),
        )

    def crop(self, rows: slice, cols: slice) -> Self:
        """Return a window, with the picks that lie wholly inside it."""
        image, corners = self.image[:, rows, cols], self.corners - (rows.start, cols.start)
        is_inside = ((corners >= 0) & (corners + PATCH_SIZE <= image.shape[1:])).all(axis=1)
        guidance = self.guidance[:, rows, cols]
        return type(self)(image, guidance, self.picks[is_inside], corners[is_inside])


def stack_inputs(batch: Sequence[SumInputs]) -> dict[str, np.ndarray]:
    """Return the network's inputs for images of one shape, padded to an equal number of picks."""
    pick_count = max(1, *(len(inputs.picks) for inputs in batch))
    picks = np.zeros((len(batch), pick_count, *PICK_SHAPE), np.float32)
    indices = np.zeros((len(batch), pick_count, PATCH_SIZE, PATCH_SIZE), np.int64)
    strides = np.array([batch[0].image.shape[2], 1])
    offsets = np.add.outer(*np.outer(strides, np.arange(PATCH_SIZE)))
    for index, inputs in enumerate(batch):
        picks[index, : len(inputs.picks)] = inputs.picks
        indices[index, : len(inputs.picks)] = np.add.outer(inputs.corners @ strides, offsets)
    return {
        "image": np.stack([inputs.image for inputs in batch]),
        "guidance": np.stack([inputs.guidance for inputs in batch]),
        "picks": picks,
        "pick_indices": indices,
    }


@functools.lru_cache(maxsize=2)
def compute_deviation_maps(prior: Prior) -> np.ndarray:
    """Summarise each component's covariance as two 8×8 maps of standard deviations.

    They are those of a pixel's value and of its differences to its 4-neighbours. Unlike a
    component's index, they rotate with the image and keep their meaning if the prior is retrained.
    """
    covariances = BASIS.T @ prior.covariances @ BASIS
    variances = np.diagonal(covariances, axis1=1, axis2=2)
    pixels = np.indices((PATCH_SIZE, PATCH_SIZE)).reshape(2, -1, 1)
    is_neighbour = np.abs(pixels - pixels.mT).sum(axis=0) == 1
    differences = variances[:, :, None] + variances[:, None] - 2 * covariances
    maps = np.stack([variances, differences.mean(axis=2, where=is_neighbour)], axis=1)
    return np.sqrt(maps, dtype=np.float32).reshape(-1, 2, PATCH_SIZE, PATCH_SIZE)


def _get_component_maps(pick: Pick) -> np.ndarray | float:
    """Return both components' deviation maps, or 0 unless they belong to the default prior."""
    if pick.components is None:
        return 0
    prior = load_prior()
    if pick.prior_hash != prior.hash or max(pick.components) >= len(prior):
        return 0
    return np.concatenate(compute_deviation_maps(prior)[list(pick.components)])
