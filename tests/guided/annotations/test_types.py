import numpy as np
import pytest

from refsep import Clear, Exposure, Haze, Inpaint, InputError, RemovalStrength, Undecided
from refsep.guided.annotations import (
    check_annotations,
    get_exposure_stops,
    get_haze_level,
    get_removal_strength,
)


@pytest.mark.parametrize(
    ("cls", "arguments", "cause"),
    [
        (Haze, (5,), "between -1 and 1"),
        (RemovalStrength, (-0.1,), "between 0 and 1.5"),
        (RemovalStrength, (1.6,), "between 0 and 1.5"),
        (Exposure, (4.5,), "between -2 and 4"),
        (Exposure, (np.nan,), "finite"),
        (Inpaint, ([], 3), "at least one point"),
        (Inpaint, ([(1, 1)], -1), "radius"),
        (Clear, ([(1, 1)], 1e30), "radius"),
        (Undecided, (1, 1, 12), "power of two"),
    ],
)
def test_impossible_value_is_rejected(cls, arguments, cause):
    with pytest.raises(InputError, match=cause):
        cls(*arguments)


@pytest.mark.parametrize(
    ("annotations", "cause"),
    [
        ([Haze(0.6), Haze(0.6)], "sum of the haze levels"),
        ([Inpaint([(8, 1)], 1)], "outside the image"),
        ([Undecided(1, 1, 16)], "does not fit"),
        (["stroke"], "got str"),
    ],
)
def test_check_annotations_names_the_cause(annotations, cause):
    with pytest.raises(InputError, match=cause):
        check_annotations(annotations, (8, 8))


def test_haze_levels_add_and_the_last_of_other_adjustments_counts():
    annotations = [Haze(0.25), Exposure(1), RemovalStrength(0.5)]
    annotations += [Haze(0.5), Exposure(2), RemovalStrength(0)]
    getters = get_haze_level, get_exposure_stops, get_removal_strength
    assert [getter(annotations) for getter in getters] == [0.75, 2, 0]
    assert [getter([]) for getter in getters] == [0, 0, 1]
