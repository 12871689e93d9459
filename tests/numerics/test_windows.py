import numpy as np
import pytest

from refsep.numerics.windows import get_full_window, list_tiles


@pytest.mark.parametrize("seed", range(5))
def test_tiles_cover_a_window_once_and_do_not_depend_on_it(seed):
    rng = np.random.default_rng(seed)
    shape = tuple(rng.integers(8, 200, 2).tolist())
    window = tuple(slice(*sorted(rng.choice(n + 1, 2, replace=False).tolist())) for n in shape)
    tiles, counts = list_tiles(window, 30, shape), np.zeros(shape, int)
    for tile in tiles:
        counts[tile] += 1
        assert max(counts[tile].shape) <= 30
        assert tile in list_tiles(get_full_window(shape), 30, shape)
    assert (counts[window] == 1).all()
