import numpy as np
import pytest

from refsep.guided.adaptation.detail import add_detail
from refsep.guided.candidates import extract_patch, make_single_layer_pick
from refsep.guided.photo import Photo
from refsep.guided.task import SeparationTask
from refsep.numerics.resampling import downsample_image
from refsep.utils.progress import ignore_progress


def test_fine_detail_goes_to_the_layer_with_the_coarser_detail():
    rows, cols = np.indices((203, 321))
    texture = 0.02 * np.random.default_rng(0).standard_normal(rows.shape) * (cols > 200)
    expected = 0.2 * (np.hypot(rows - 100, cols - 90) < 50)
    task = SeparationTask(Photo(0.3 + texture + expected, 5000), [])
    error = add_detail(task, downsample_image(expected, 4), np.s_[:, :], ignore_progress) - expected
    assert np.abs(error).max() < 0.02
    assert error[:, 200:].std() < 1e-4


@pytest.mark.parametrize(("size", "max_relative_error"), [(8, 1e-4), (16, 0.15)])
def test_a_pick_finer_than_the_working_grid_is_honoured(size, max_relative_error):
    image = np.random.default_rng(0).random((200, 300), np.float32)
    pick = make_single_layer_pick(image, 3 + size // 2, 99, size, "reflection")
    task = SeparationTask(Photo(image, 5000), [pick])
    reflection = add_detail(task, np.zeros_like(task.photo.working), np.s_[:, :], ignore_progress)
    error = extract_patch(reflection, pick.row, 99, size) - pick.reflection
    assert error.std() < max_relative_error * pick.reflection.std()
