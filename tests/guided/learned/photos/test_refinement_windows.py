"""The choice of the windows that the refiner runs on."""

import math

import numpy as np
import pytest

from refsep.guided.learned.photos.refinement_windows import (
    BLOCK_SIZE,
    MARGIN,
    cover_blocks,
    find_detailed_blocks,
    find_marked_blocks,
)
from refsep.numerics.windows import join_windows


def measure_area_with_margins(window):
    return math.prod(span.stop - span.start + 2 * MARGIN for span in window)


def test_only_sharp_detail_is_refined():
    rows, cols = np.indices((100, 128), np.float32)[..., None]
    assert cover_blocks(find_detailed_blocks(0.1 + 0.05 * np.sin(rows / 30)), (100, 128)) == []
    assert cover_blocks(find_detailed_blocks(0.05 * (cols > 54)), (100, 128)) == [
        np.s_[0:100, 48:64]
    ]


def test_near_strokes_share_a_window_and_a_far_one_gets_its_own():
    mask = np.zeros((300, 300), bool)
    mask[20, 5] = mask[20, 40] = mask[299, 200] = True
    windows = cover_blocks(find_marked_blocks(mask), mask.shape)
    assert sorted(windows, key=lambda x: x[0].start) == [
        np.s_[16:32, 0:48],
        np.s_[288:300, 192:208],
    ]


@pytest.mark.parametrize("seed", range(10))
def test_windows_cover_each_needed_block_once_and_cost_no_more_than_their_bounding_box(seed):
    rng = np.random.default_rng(seed)
    is_needed = rng.random((25, 20)) < 0.01 * 1.5**seed
    counts = np.zeros(np.multiply(is_needed.shape, BLOCK_SIZE), int)
    windows = cover_blocks(is_needed, counts.shape)
    for window in windows:
        counts[window] += 1
    assert counts.max() == 1
    assert counts[np.kron(is_needed, np.ones((BLOCK_SIZE, BLOCK_SIZE), bool))].all()
    area = sum(map(measure_area_with_margins, windows))
    assert area <= measure_area_with_margins(join_windows(windows))
