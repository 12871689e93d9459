"""The sums network as a method of `separate`, for the paper's model of two like layers."""

from functools import partial

import numpy as np

from refsep.guided.adaptation.detail import add_detail
from refsep.guided.adaptation.models import estimate_symmetric_model
from refsep.guided.learned.sums import propagate_sum
from refsep.guided.methods import Method
from refsep.guided.task import SeparationTask
from refsep.utils.arrays import compute_luminance
from refsep.utils.progress import Progress


def _estimate_luminance(task: SeparationTask, progress: Progress) -> np.ndarray:
    return propagate_sum(compute_luminance(task.photo.working), task.guidance)


SUMS_MODEL = Method(partial(estimate_symmetric_model, _estimate_luminance), add_detail, 0.4)
