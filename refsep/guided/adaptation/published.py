"""LW, GMM-F and GMM-C as methods of `separate`."""

from collections.abc import Callable
from functools import partial

import numpy as np

from refsep.guided.adaptation.colouring import colour_weak_reflection
from refsep.guided.adaptation.detail import add_detail
from refsep.guided.adaptation.highlights import protect_highlights
from refsep.guided.adaptation.models import estimate_reflection_fraction, estimate_with_models
from refsep.guided.baselines.config import GmmCConfig, GmmFConfig
from refsep.guided.baselines.epll import maximise_epll
from refsep.guided.baselines.levin_weiss import solve_levin_weiss
from refsep.guided.baselines.problem import Problem
from refsep.guided.candidates import compute_srgb_slope
from refsep.guided.methods import Method
from refsep.guided.task import SeparationTask
from refsep.numerics.resampling import Window
from refsep.prior.mixture import Prior
from refsep.prior.storage import load_prior
from refsep.utils.arrays import compute_luminance
from refsep.utils.progress import Progress

# Below this range the scaled prior is too stiff; above it, half of the transmission is removed.
ESTIMATED_FRACTION_RANGE = 0.1, 0.35

_Solver = Callable[[Problem, Prior | None, Progress], np.ndarray]


def _estimate_symmetric(solver: _Solver, task: SeparationTask, progress: Progress) -> np.ndarray:
    grey = compute_luminance(task.photo.working)
    return solver(Problem(grey, task.guidance, (1.0, 1.0), grey / 2), task.prior, progress)


def _estimate_weak(solver: _Solver, task: SeparationTask, progress: Progress) -> np.ndarray:
    image, guidance = task.photo.working, task.guidance
    grey = compute_luminance(image)
    fraction = task.reflection_share or float(
        np.clip(estimate_reflection_fraction(grey, guidance), *ESTIMATED_FRACTION_RANGE)
    )
    # Each layer is scaled to the contrast of the sRGB images that the priors were fitted to.
    gain = float(compute_srgb_slope(grey.mean()))
    scales = gain, gain * (1 - fraction) / fraction
    problem = Problem(grey, guidance, scales, grey * np.float32(fraction))
    return colour_weak_reflection(image, solver(problem, task.prior, progress), guidance, fraction)


def _refine(
    task: SeparationTask, estimate: np.ndarray, window: Window, progress: Progress
) -> np.ndarray:
    reflection = add_detail(task, estimate, np.s_[:, :], progress)
    return protect_highlights(task, reflection, task.photo.image)[window]


def _finish_preview(task: SeparationTask, estimate: np.ndarray) -> np.ndarray:
    return protect_highlights(task, estimate.copy(), task.photo.working)


def _solve_lw(problem: Problem, prior: Prior | None, progress: Progress) -> np.ndarray:
    return solve_levin_weiss(problem, progress=progress)


def _solve_gmm(
    config: GmmFConfig, problem: Problem, prior: Prior | None, progress: Progress
) -> np.ndarray:
    return maximise_epll(problem, prior or load_prior(), config, progress=progress)


def _make_method(solver: _Solver) -> Method:
    estimators = partial(_estimate_symmetric, solver), partial(_estimate_weak, solver)
    return Method(partial(estimate_with_models, *estimators), _refine, 0.9, _finish_preview)


LW = _make_method(_solve_lw)
GMM_F = _make_method(partial(_solve_gmm, GmmFConfig()))
GMM_C = _make_method(partial(_solve_gmm, GmmCConfig()))
