"""Operations on encoded samples that are independent of the colour space."""

from collections.abc import Callable

import numpy as np

from refsep.utils.parallel import make_chunk_slices, thread_map

# Small enough that a chunk's temporary arrays stay in the CPU cache.
CHUNK_PIXEL_COUNT = 1 << 16


def fill_in_chunks(result: np.ndarray, compute: Callable[[slice], np.ndarray]) -> np.ndarray:
    """Set `result[rows] = compute(rows)` for chunks of rows, in parallel, and return `result`."""

    def fill_chunk(rows: slice) -> None:
        result[rows] = compute(rows)

    row_count = max(1, CHUNK_PIXEL_COUNT // result.shape[1])
    thread_map(fill_chunk, make_chunk_slices(len(result), row_count))
    return result


def get_white_level(dtype: np.dtype) -> int:
    """Return the sample value of white in `dtype`."""
    return 1 if dtype.kind == "f" else int(np.iinfo(dtype).max)


def normalise_samples(samples: np.ndarray) -> np.ndarray:
    """Return `samples` as float32 with white = 1."""
    return np.divide(samples, get_white_level(samples.dtype), dtype=np.float32)


def quantise_samples(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Round `values`, with white = 1, to samples of `dtype`. Only integers are clipped."""
    if dtype.kind == "f":
        return values.astype(dtype)
    return np.rint(values.clip(0, 1) * get_white_level(dtype)).astype(dtype)


def expand_bit_depth(samples: np.ndarray, bit_depth: int, dtype: np.dtype) -> np.ndarray:
    """Rescale integer `samples` of `bit_depth` bits to the full range of `dtype`."""
    if dtype.kind == "f" or bit_depth == 8 * dtype.itemsize:
        return samples
    table = quantise_samples(np.linspace(0, 1, 2**bit_depth), dtype)
    return table[samples.astype(dtype, copy=False)]


def unpremultiply_alpha(samples: np.ndarray) -> np.ndarray:
    """Divide the colour channels by the last channel, where that is positive."""

    def unpremultiply_chunk(rows: slice) -> np.ndarray:
        values = normalise_samples(samples[rows])
        colours, alpha = values[..., :-1], values[..., -1:]
        np.divide(colours, alpha, out=colours, where=alpha > 0)
        return quantise_samples(values, samples.dtype)

    return fill_in_chunks(np.empty_like(samples), unpremultiply_chunk)
