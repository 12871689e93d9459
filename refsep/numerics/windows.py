"""Rectangles of an image, as `(row slice, column slice)` with explicit bounds."""

import itertools
from collections.abc import Sequence

from refsep.numerics.resampling import Window


def get_full_window(shape: tuple[int, ...]) -> Window:
    return slice(0, shape[0]), slice(0, shape[1])


def expand_window(window: Sequence[slice], margin: int, shape: tuple[int, ...]) -> Window:
    """Return `window` with `margin` pixels on each side, limited to an image of `shape`."""
    rows, cols = (
        slice(max(span.start - margin, 0), min(span.stop + margin, length))
        for span, length in zip(window, shape[:2], strict=True)
    )
    return rows, cols


def scale_window(window: Window, factor: int) -> Window:
    """Return the pixels that cover `window` after downsampling by `factor`."""
    rows, cols = (slice(span.start // factor, -(-span.stop // factor)) for span in window)
    return rows, cols


def shift_window(window: Window, row_offset: int, col_offset: int) -> Window:
    rows, cols = window
    return (
        slice(rows.start + row_offset, rows.stop + row_offset),
        slice(cols.start + col_offset, cols.stop + col_offset),
    )


def get_relative_window(window: Window, outer: Window) -> Window:
    """Return the slices of `array[outer]` that select `array[window]`."""
    return shift_window(window, -outer[0].start, -outer[1].start)


def join_windows(windows: Sequence[Window]) -> Window:
    """Return the smallest window that contains all `windows`."""
    rows, cols = (
        slice(min(span.start for span in spans), max(span.stop for span in spans))
        for spans in zip(*windows, strict=True)
    )
    return rows, cols


def windows_overlap(first: Window, second: Window) -> bool:
    return all(a.start < b.stop and b.start < a.stop for a, b in zip(first, second, strict=True))


def list_tiles(window: Window, tile_size: int, shape: tuple[int, ...]) -> list[Window]:
    """Return the tiles that overlap `window`, of an even grid with sides up to `tile_size`."""
    spans = []
    for length in shape[:2]:
        count = -(-length // tile_size)
        edges = [length * index // count for index in range(count + 1)]
        spans.append([slice(*pair) for pair in itertools.pairwise(edges)])
    return [tile for tile in itertools.product(spans[0], spans[1]) if windows_overlap(tile, window)]
