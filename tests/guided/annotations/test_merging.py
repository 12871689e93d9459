import numpy as np
import pytest

from refsep import Clear, Exposure, Haze
from refsep.guided.annotations import merge_annotations

A, B, C, D = (Clear([(index, 0)], 1) for index in range(4))


@pytest.mark.parametrize(
    ("base", "edited", "current", "expected"),
    [
        ([A], [A, B], [A, C], [A, C, B]),
        ([A, B], [B], [A, B, C], [B, C]),
        ([A, B], [A, B, C], [B], [B, C]),
        ([A, B], [D, B], [A, B, C], [D, B, C]),
        ([A], [A, B], [A, B], [A, B]),
        ([A, A], [A], [A], [A]),
        ([Haze(0.1)], [Haze(0.2)], [Haze(0.3), Exposure(1)], [Exposure(1), Haze(0.2)]),
        ([Haze(0.1)], [Haze(0.1), A], [Haze(0.3)], [Haze(0.3), A]),
    ],
)
def test_merge_keeps_both_sides_changes(base, edited, current, expected):
    assert merge_annotations(base, edited, current) == expected


def test_merge_without_a_concurrent_change_returns_the_edit():
    rng = np.random.default_rng(0)
    pool = [A, B, C, Haze(0.1)]
    for _ in range(100):
        base, edited = ([pool[i] for i in rng.integers(4, size=rng.integers(6))] for _ in range(2))
        assert merge_annotations(base, edited, base) == edited
