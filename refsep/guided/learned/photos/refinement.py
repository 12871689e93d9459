"""The full-size reflection: the coarse one, upsampled and refined one octave at a time.

Octaves pass on the *difference*, `sqrt(photo) - sqrt(transmission)`. Upsampled in linear light, a
bright reflection would blacken the dark pixels beside it.

Each octave has a fixed grid of tiles, so a window of the result equals that part of the whole.
"""

import itertools
import math

import numpy as np

from refsep.guided.adaptation.detail import apply_pick
from refsep.guided.annotations import Pick
from refsep.guided.annotations.footprint import compute_footprint
from refsep.guided.annotations.grid import Grid
from refsep.guided.annotations.rasteriser import REFLECTION, rasterise_strokes
from refsep.guided.learned.photos.pyramid import from_network_output, get_pyramid, to_network_input
from refsep.guided.learned.photos.refinement_windows import (
    MARGIN,
    cover_blocks,
    find_detailed_blocks,
    find_marked_blocks,
)
from refsep.guided.learned.photos.semantic import NETWORK_PIXELS
from refsep.guided.learned.session import load_session
from refsep.guided.task import SeparationTask
from refsep.numerics.resampling import Window, make_row_slices, upsample_image
from refsep.numerics.windows import (
    expand_window,
    get_relative_window,
    join_windows,
    list_tiles,
    scale_window,
    shift_window,
)
from refsep.prior.patches import PATCH_SIZE
from refsep.utils.arrays import compute_luminance
from refsep.utils.parallel import get_thread_count, thread_map
from refsep.utils.paths import PRETRAINED_DIRECTORY
from refsep.utils.progress import Progress

TILE_SIZE, SIDE_MULTIPLE = 400, 8


def refine_reflection(
    task: SeparationTask, difference: np.ndarray, window: Window, progress: Progress
) -> np.ndarray:
    """Return `window` of the full-size reflection, given the `coarse_image`'s difference."""
    pyramid, is_grey = get_pyramid(task.photo), task.photo.image.ndim == 2
    # The conversion at the end is in place, and the caller caches `difference`.
    difference = compute_luminance(difference)[..., None] if is_grey else difference.copy()
    tiles_by_level, needed = [], window
    for level in pyramid.levels[:-1]:
        tiles = list_tiles(expand_window(needed, MARGIN, level.shape), TILE_SIZE, level.shape)
        tiles_by_level.append(tiles)
        needed = scale_window(expand_window(join_windows(tiles), MARGIN, level.shape), 2)

    done_count, total_count = 0, sum(map(len, tiles_by_level))
    for index, image in reversed(list(enumerate(pyramid.levels[:-1]))):
        grid = Grid.from_factor(task.photo.image.shape, 2**index)
        octave = _Octave(task, grid, image, difference)
        for batch in itertools.batched(tiles_by_level[index], 4 * get_thread_count(), strict=False):
            thread_map(octave.fill_tile, batch)
            done_count += len(batch)
            progress(done_count / total_count)
        octave.impose_picks(pyramid.white_level)
        difference = octave.difference

    image, result = pyramid.levels[0][window], difference[window]

    def convert_rows(rows: slice) -> None:
        result[rows] = pyramid.white_level * compute_reflection(image[rows], result[rows])

    thread_map(convert_rows, make_row_slices(*result.shape[:2]))
    return result[..., 0] if is_grey else result


def refine_coarse_strokes(task: SeparationTask, difference: np.ndarray) -> None:
    """Refine the difference in place around reflection strokes, if there is no octave to refine.

    That is for a photo which was reduced for the networks, but not to reach the working size.
    """
    pyramid = get_pyramid(task.photo)
    if len(pyramid.levels) > 1 or math.prod(pyramid.coarse_grid.shape) <= NETWORK_PIXELS:
        return
    mask = rasterise_strokes(task.annotations, pyramid.coarse_grid) == REFLECTION
    windows = cover_blocks(find_marked_blocks(mask), mask.shape)
    _refine_windows(pyramid.coarse_image, difference, mask, windows)


def compute_difference(image: np.ndarray, reflection: np.ndarray) -> np.ndarray:
    """Return the difference that removes a linear `reflection`, clipped to 0 and `image`."""
    return np.sqrt(image) - np.sqrt(image - np.minimum(np.maximum(reflection, 0), image))


def compute_reflection(image: np.ndarray, difference: np.ndarray) -> np.ndarray:
    """The inverse of `compute_difference`."""
    root = np.sqrt(image)
    difference = np.minimum(difference, root)
    return difference * (2 * root - difference)


class _Octave:
    """Fills tiles of `difference` on `grid` from `coarse`, which has half its resolution."""

    def __init__(
        self, task: SeparationTask, grid: Grid, image: np.ndarray, coarse: np.ndarray
    ) -> None:
        self.task, self.grid, self.image, self.coarse = task, grid, image, coarse
        self.difference = np.zeros(image.shape, np.float32)

    def fill_tile(self, tile: Window) -> None:
        context = expand_window(tile, MARGIN, self.grid.shape)
        difference = upsample_image(self.coarse, self.grid.shape, window=context)
        mask = rasterise_strokes(self.task.annotations, self.grid.crop(context)) == REFLECTION
        inner = get_relative_window(tile, context)
        is_needed = find_detailed_blocks(difference[inner]) | find_marked_blocks(mask[inner])
        windows = cover_blocks(is_needed, mask[inner].shape)
        windows = [shift_window(window, inner[0].start, inner[1].start) for window in windows]
        _refine_windows(self.image[context], difference, mask, windows)
        self.difference[tile] = difference[inner]

    def impose_picks(self, white_level: float) -> None:
        """Impose the picks whose cells are this octave's pixels."""
        size = PATCH_SIZE * self.grid.pixel_size[0]
        for pick in self.task.annotations:
            if not (isinstance(pick, Pick) and pick.size == size):
                continue
            footprint = compute_footprint(pick, self.grid)
            window = expand_window((footprint.rows, footprint.cols), PATCH_SIZE, self.grid.shape)
            image, difference = self.image[window], self.difference[window]
            layers = pick.transmission / white_level, pick.reflection / white_level
            scaled = Pick(pick.row, pick.col, pick.size, *layers)
            reflection = compute_reflection(image, difference)
            apply_pick(scaled, reflection, image, self.grid.crop(window))
            difference[:] = compute_difference(image, reflection)


def _refine_windows(
    image: np.ndarray, difference: np.ndarray, mask: np.ndarray, windows: list[Window]
) -> None:
    contexts = [expand_window(window, MARGIN, mask.shape) for window in windows]
    # All are read before any is written, since a margin may overlap another window.
    results = [_run_refiner(image[x], difference[x], mask[x]) for x in contexts]
    for window, context, refined in zip(windows, contexts, results, strict=True):
        difference[window] = refined[get_relative_window(window, context)]


def _run_refiner(image: np.ndarray, difference: np.ndarray, mask: np.ndarray) -> np.ndarray:
    rows, cols = mask.shape
    padding = (0, -rows % SIDE_MULTIPLE), (0, -cols % SIDE_MULTIPLE), (0, 0)
    layers = {
        "image": np.broadcast_to(np.sqrt(image), (rows, cols, 3)),
        "difference": np.broadcast_to(difference, (rows, cols, 3)),
        "mask": mask[..., None],
    }
    inputs = {name: to_network_input(np.pad(x, padding, "edge")) for name, x in layers.items()}
    (output,) = load_session(PRETRAINED_DIRECTORY / "photo_refiner.onnx").run(None, inputs)
    refined = from_network_output(output)[:rows, :cols]
    return refined if image.shape[2] == 3 else compute_luminance(refined)[..., None]
