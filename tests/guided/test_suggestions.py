import numpy as np
import pytest
from scipy import ndimage

import refsep
from refsep.guided.annotations import get_patch_slices
from refsep.guided.candidates import get_rejection_reason, make_single_layer_pick

ROWS, COLS = np.indices((72, 96))
LAMP = ndimage.gaussian_filter(0.2 * (np.hypot(ROWS - 36, COLS - 28) < 12), 1)
IMAGE = np.dstack([np.where(COLS > 70, 0.5, 0.1) + LAMP] * 3).astype(np.float32)


def test_suggestions_lie_on_edges_and_avoid_earlier_picks():
    first = refsep.suggest(IMAGE, [], n=3)
    picks = [make_single_layer_pick(IMAGE, *location, "reflection") for location in first]
    second = refsep.suggest(IMAGE, picks, n=3)
    assert len(set(first + second)) == 6
    for location in first + second:
        assert get_rejection_reason(IMAGE, *location) is None
        assert IMAGE[get_patch_slices(IMAGE.shape, *location)].std() > 0.02


def test_a_blank_image_gets_no_suggestion():
    assert refsep.suggest(np.ones((30, 30)), []) == []


@pytest.mark.parametrize("reflection_share", [None, 0.5])
def test_an_undecided_location_is_not_suggested_again(reflection_share):
    answers = []
    for _ in range(5):
        ((row, col, size),) = refsep.suggest(IMAGE, answers, reflection_share=reflection_share)
        assert all(max(abs(row - a.row), abs(col - a.col)) >= 2 for a in answers)
        answers.append(refsep.Undecided(row, col, size))


def test_no_suggestion_overlaps_a_dark_border():
    framed = IMAGE.copy()
    framed[:, -2:] = 0.01
    locations = refsep.suggest(framed, [], n=12)
    assert locations
    assert all(get_patch_slices(framed.shape, *location)[1].stop <= 94 for location in locations)


@pytest.mark.parametrize(("reflection_share", "size"), [(None, 64), (0.5, 8)])
def test_patch_size_is_large_for_a_photo_and_8_for_a_sum(reflection_share, size):
    image = np.kron(IMAGE, np.ones((6, 6, 1), np.float32))
    assert refsep.suggest(image, [], reflection_share=reflection_share)[0][2] == size
