"""Upsampling a reflection from the working size to the photo's, one octave at a time."""

import numpy as np
from scipy import ndimage

from refsep.guided.annotations import Pick
from refsep.guided.annotations.footprint import (
    compute_footprint,
    compute_reflection_energy_fraction,
)
from refsep.guided.annotations.grid import Grid
from refsep.guided.task import SeparationTask
from refsep.numerics.resampling import Window, downsample_image, make_row_slices, upsample_image
from refsep.prior.patches import PATCH_SIZE
from refsep.utils.parallel import thread_map
from refsep.utils.progress import Progress

# A thin line has twice the energy in each finer octave, and an edge half. Detail beyond this
# ratio is the transmission's texture.
MAX_ENERGY_RATIO = 2.5
MARGIN = 4  # Rows around a chunk that its filters read. Even, to keep 2×2 blocks aligned.


def add_detail(
    task: SeparationTask, reflection: np.ndarray, window: Window, progress: Progress
) -> np.ndarray:
    """Return `window` of the full-size reflection.

    A pick finer than the working grid is applied at its own octave.
    """
    photo = task.photo
    octave_count = photo.factor.bit_length() - 1
    pyramid = [photo.image]
    for _ in range(octave_count):
        pyramid.append(downsample_image(pyramid[-1], 2))
    for octave in reversed(range(octave_count)):
        coarse = pyramid.pop()
        reflection = _upsample_octave(reflection, coarse, pyramid[-1])
        grid = Grid.from_factor(photo.image.shape, 2**octave)
        for pick in task.annotations:
            if isinstance(pick, Pick) and pick.size == PATCH_SIZE << octave:
                apply_pick(pick, np.atleast_3d(reflection), np.atleast_3d(pyramid[-1]), grid)
        progress(4.0**-octave)
    return reflection[window].copy() if octave_count == 0 else reflection[window]


def _upsample_octave(reflection: np.ndarray, coarse: np.ndarray, fine: np.ndarray) -> np.ndarray:
    """The reflection gets the fraction of the new detail that it has of the previous octave's."""
    result = np.empty(fine.shape, np.float32)

    def fill_rows(chunk: slice) -> None:
        top, bottom = max(2 * chunk.start - MARGIN, 0), min(2 * chunk.stop + MARGIN, len(coarse))
        rows = slice(2 * top, min(2 * bottom, len(fine)))
        detail = fine[rows] - upsample_image(coarse, fine.shape, window=np.s_[rows, :])
        reflection_band = _apply_high_pass(reflection[top:bottom])
        image_band = _apply_high_pass(coarse[top:bottom])
        detail_energy = downsample_image(_dot_channels(detail, detail), 2)
        fraction = np.minimum(
            _sum_neighbourhood(_dot_channels(reflection_band, image_band))
            / (_sum_neighbourhood(_dot_channels(image_band, image_band)) + 1e-12),
            MAX_ENERGY_RATIO
            * _sum_neighbourhood(_dot_channels(reflection_band, reflection_band))
            / (_sum_neighbourhood(detail_energy) + 1e-12),
        )
        fraction = upsample_image(fraction.clip(0, 1), detail.shape).clip(0, 1)
        np.atleast_3d(detail)[:] *= fraction[..., None]
        output_rows = slice(4 * chunk.start, min(4 * chunk.stop, len(fine)))
        upsampled = upsample_image(reflection, fine.shape, window=np.s_[output_rows, :])
        inner_detail = detail[output_rows.start - rows.start : output_rows.stop - rows.start]
        np.add(upsampled, inner_detail, out=result[output_rows])

    # Chunks are counted in pairs of coarse rows.
    thread_map(fill_rows, make_row_slices((len(coarse) + 1) // 2, fine.shape[1]))
    return result


def _apply_high_pass(image: np.ndarray) -> np.ndarray:
    return image - upsample_image(downsample_image(image, 2), image.shape)


def _dot_channels(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    product = np.atleast_3d(first * second)
    return product @ np.ones(product.shape[2], product.dtype)


def _sum_neighbourhood(values: np.ndarray) -> np.ndarray:
    """Return sums over 3×3 pixels. A running sum would leave rounding errors after an edge."""
    return ndimage.correlate(values, np.ones((3, 3)), mode="nearest")


def apply_pick(pick: Pick, reflection: np.ndarray, image: np.ndarray, grid: Grid) -> None:
    """Make `reflection` agree with `pick`, and taper the change around its footprint.

    Both arrays are `(rows, cols, channels)` on `grid`, which contains the whole footprint.
    """
    footprint = compute_footprint(pick, grid)
    window = footprint.rows, footprint.cols
    layers = footprint.resample(np.array([pick.transmission, pick.reflection]))[..., None]
    # A pick gives only luminance, so chroma is divided in proportion to the layers' energies.
    residual = image[window] - layers.sum(axis=0)
    change = layers[1] + compute_reflection_energy_fraction(pick) * residual - reflection[window]
    change -= change.mean(axis=(0, 1))
    margins = [
        (min(PATCH_SIZE, span.start), min(PATCH_SIZE, length - span.stop))
        for span, length in zip(window, grid.shape, strict=True)
    ]
    tapered = np.pad(change, [*margins, (0, 0)], mode="linear_ramp")
    top, left = window[0].start - margins[0][0], window[1].start - margins[1][0]
    reflection[top : top + len(tapered), left : left + tapered.shape[1]] += tapered
