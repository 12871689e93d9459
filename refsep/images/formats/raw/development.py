"""Demosaicing, white balance and colour conversion with LibRaw."""

from typing import Any, BinaryIO

import numpy as np

from refsep.images.samples import normalise_samples
from refsep.utils.errors import InputError

# The following are fractions of the range from the black level to the white level.
_MIN_CLIPPING_LEVEL = 0.5
_PLATEAU_WIDTH = 0.01  # Read noise spreads the samples of a clipped area.
_MIN_PLATEAU_SAMPLE_COUNT = 4
_HOT_PIXEL_FRACTION = 1e-5


def open_raw(file: BinaryIO) -> Any:
    """Return a `rawpy.RawPy` that has read the header of `file`."""
    try:
        import rawpy
    except ImportError:
        raise InputError("camera raw files need the raw extra: pip install 'refsep[raw]'") from None
    file.seek(0)
    raw = rawpy.RawPy()
    raw.open_buffer(file)
    return raw


def develop_raw(file: BinaryIO, *, detect_clipping: bool = True) -> np.ndarray:
    """Return linear float32 pixels in stored orientation, with the sensor's white level at 1.

    The brightness does not depend on the content, so two captures can be compared.
    """
    with open_raw(file) as raw:
        black_level = min(raw.black_level_per_channel[: raw.num_colors])
        full_range = raw.white_level - black_level
        # Above the clipping level, white balance would lift red and blue over the clipped green.
        clipping_level = _detect_clipping_level(raw, black_level) if detect_clipping else None
        pixels = raw.postprocess(
            gamma=(1, 1),
            output_bps=16,
            # Without a recorded white balance LibRaw would average the image to grey.
            use_camera_wb=raw.camera_whitebalance[0] > 0,
            no_auto_bright=True,
            adjust_maximum_thr=0,
            user_sat=clipping_level,
            user_flip=0,
        )
    image = normalise_samples(np.atleast_3d(pixels))
    if clipping_level is not None:
        image *= clipping_level / full_range
    return image


def _detect_clipping_level(raw: Any, black_level: int) -> int | None:
    """Return the level above `black_level` at which the sensor clips, if below its white level.

    Clipping shows as a plateau at the top of a colour's histogram. A uniform bright area can too,
    so either two colours must share the plateau, or it must be a single value that cuts off a
    continuous distribution.
    """
    full_range = raw.white_level - black_level
    width = max(1, round(_PLATEAU_WIDTH * full_range))
    plateau_levels, clipping_levels = [], []
    for counts in _compute_histograms(raw):
        counts = counts[black_level:]
        min_count = max(_MIN_PLATEAU_SAMPLE_COUNT, _HOT_PIXEL_FRACTION * counts.sum())
        top = np.count_nonzero(np.cumsum(counts[::-1]) >= min_count) - 1
        if top < max(_MIN_CLIPPING_LEVEL * full_range, 2 * width):
            continue
        plateau, below = counts[top - width : top + 1], counts[top - 2 * width : top - width]
        if plateau[-1] > plateau[:-1].sum() > 0:
            clipping_levels.append(top)
        if plateau.sum() > 4 * below.sum():
            plateau_levels.append(top - width + np.argmax(plateau > 0.01 * plateau.max()))
    highest_level = max(plateau_levels, default=0)
    shared_levels = [level for level in plateau_levels if highest_level - level <= 5 * width]
    if len(shared_levels) > 1:
        clipping_levels = shared_levels
    level = int(min(clipping_levels, default=full_range))
    return level if level < full_range else None


def _compute_histograms(raw: Any) -> np.ndarray:
    """Return the histogram of each colour's samples. A monochrome sensor yields none."""
    samples = raw.raw_image_visible
    histograms = np.zeros((raw.num_colors if raw.num_colors > 1 else 0, 1 << 16), np.int64)
    if samples.ndim == 3:
        planes = [(colour, samples[..., colour]) for colour in range(len(histograms))]
    elif len(histograms):
        period = len(raw.raw_pattern)
        colours = raw.raw_colors_visible[:period, :period]
        planes = [
            # LibRaw numbers the second green 3.
            (1 if colour == raw.num_colors else colour, samples[row::period, col::period])
            for (row, col), colour in np.ndenumerate(colours)
        ]
    else:
        planes = []
    for colour, plane in planes:
        histograms[colour] += np.bincount(plane.ravel(), minlength=1 << 16)
    return histograms
