import numpy as np
import pytest

from refsep.evaluation.mixtures.config import UserConfig
from refsep.evaluation.mixtures.crops import sample_crop_pairs
from refsep.utils.errors import InputError


def test_each_pair_comes_from_two_photos_that_are_large_enough():
    photos = [np.full((9, 12), value, np.float32) for value in (1, 2)] + [np.zeros((12, 7))]
    assert (sample_crop_pairs(photos, 20, (9, 8), 0).sum(axis=1) == 3).all()
    with pytest.raises(InputError, match="large enough"):
        sample_crop_pairs(photos, 1, (10, 10), 0)


def test_a_smaller_sample_is_a_prefix_of_a_larger_one():
    photos = list(np.random.default_rng(0).random((3, 20, 20), np.float32))
    expected = sample_crop_pairs(photos, 9, (8, 8), 1)[:3]
    np.testing.assert_array_equal(sample_crop_pairs(photos, 3, (8, 8), 1), expected)


@pytest.mark.parametrize(("exponent", "expected"), [(2, [3, 11, 25]), (1, [73, 133, 200])])
def test_annotation_counts_follow_both_readings_of_the_density(exponent, expected):
    user = UserConfig(
        spacings=[22, 12, 8], spacing_exponent=exponent, closest_count=2, swap_rate=0, seed=0
    )
    assert user.get_annotation_counts((40, 40)) == expected
