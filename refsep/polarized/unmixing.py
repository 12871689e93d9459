"""From captures through a polarizer to the scene and the reflection."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from refsep.polarized.captures import sort_by_brightness, validate_captures, validate_exposures
from refsep.polarized.gradient import estimate_mixing
from refsep.polarized.layers import solve_layers
from refsep.polarized.methods import CONTRASTS, DEFAULT_CONTRAST, DEFAULT_METHOD, METHODS
from refsep.polarized.model import CaptureModel
from refsep.polarized.model_selection import select_model
from refsep.polarized.polynomials import make_constant_polynomials
from refsep.polarized.published import estimate_published_mixing
from refsep.polarized.warping import apply_signed_power
from refsep.polarized.white_balance import estimate_channel_gains
from refsep.polarized.working_set import (
    WorkingSet,
    build_working_set,
    check_same_scene,
    find_most_different_pair,
)
from refsep.utils.errors import InputError
from refsep.utils.parallel import limit_blas_threads, thread_map
from refsep.utils.progress import Progress, ignore_progress

GAMMA_LIMITS = (0.1, 10.0)
# Smaller arrays given to ICA are lists of samples, not images with edges to compare.
MIN_IMAGE_PIXELS = 64 * 64


@dataclass(frozen=True, eq=False)
class Unmixing:
    """`images[m] ** gamma ≈ mixing[m, 0] * transmission + mixing[m, 1] * reflection`.

    The layers have the framing and white balance of the least reflective capture, and the
    orientation of the first. `note` is None, or says why the result may be unsatisfactory.
    """

    transmission: np.ndarray = field(repr=False)
    reflection: np.ndarray = field(repr=False)
    mixing: np.ndarray
    gamma: float
    note: str | None
    model: CaptureModel = field(repr=False)

    @property
    def is_fallback(self) -> bool:
        """Whether the transmission is the least reflective capture, unchanged."""
        return self.model.is_fallback

    def in_shot_units(self) -> tuple[np.ndarray, np.ndarray]:
        """Return both layers with the captures' own tone curve, ready to show or save."""
        transmission, reflection = thread_map(
            lambda layer: apply_signed_power(layer, 1 / self.gamma),
            (self.transmission, self.reflection),
        )
        return transmission, reflection


class AlignedCaptures(NamedTuple):
    order: list[int]  # The index of the capture that each image of `working` was made from.
    working: WorkingSet
    most_different_pair: tuple[int, int]  # Indices into `working.images`.


def unmix(
    images: Iterable[ArrayLike],
    *,
    method: str = DEFAULT_METHOD,
    gamma: float | None = None,
    contrast: str = DEFAULT_CONTRAST,
    exposures: ArrayLike | None = None,
    progress: Progress = ignore_progress,
) -> Unmixing:
    """Separate two or more captures of one view, taken at different unknown polarizer angles.

    The images are floats of one size, `(rows, cols)` or `(rows, cols, 3)`, in any order, and may
    be hand-held. `"gradient"` finds the mixing from edges, and also the exponent `gamma` that
    makes the values additive unless it is given. It uses `exposures`, one for each image and
    proportional to time × ISO / f-number², to tell which layer is the transmission.

    `"ica"` and `"kica"` are those of Yamazaki, Chen and Xu (2006), which read pixel values and
    take `gamma` as 1 unless it is given. `contrast` is Kernel ICA's: `"kgv"` (generalised
    variance) or the paper's `"kcca"` (kernel correlation).

    Raises `InputError` for a single capture, identical captures, or different scenes or sizes.
    """
    _check_options(method, gamma, contrast)
    captures = validate_captures(images)
    progress(0.05)
    model = fit_model(captures, method=method, gamma=gamma, contrast=contrast, exposures=exposures)
    progress(0.3)
    return apply_model(model, captures, lambda fraction: progress(1 - 0.7 * (1 - fraction)))


def fit_model(
    captures: list[np.ndarray],
    *,
    method: str = DEFAULT_METHOD,
    gamma: float | None = None,
    contrast: str = DEFAULT_CONTRAST,
    exposures: ArrayLike | None = None,
) -> CaptureModel:
    """The first half of `unmix`: estimate the model of the result of `validate_captures`."""
    _check_options(method, gamma, contrast)
    exposures = validate_exposures(exposures, len(captures))
    return fit_aligned_model(align_captures(captures), method, gamma, contrast, exposures)


# The matrices are small, so BLAS's threads would only wait for each other.
@limit_blas_threads()
def align_captures(captures: list[np.ndarray]) -> AlignedCaptures:
    """The part of `fit_model` that depends on no option, so several fits can share its result."""
    order = sort_by_brightness(captures)
    working = build_working_set([captures[index] for index in order])
    pair = find_most_different_pair(working.images)
    if pair is None:
        raise InputError(
            "the shots are identical, or differ only in exposure: turn the polarizer between them"
        )
    return AlignedCaptures(order, working, pair)


@limit_blas_threads()
def fit_aligned_model(
    aligned: AlignedCaptures,
    method: str = DEFAULT_METHOD,
    gamma: float | None = None,
    contrast: str = DEFAULT_CONTRAST,
    exposures: np.ndarray | None = None,
) -> CaptureModel:
    """The rest of `fit_model`, for options that are already validated."""
    order, working, pair = aligned
    if method == "gradient" or working.images[0, ..., 0].size >= MIN_IMAGE_PIXELS:
        check_same_scene(working.images)

    if method == "gradient":
        model = _fit_gradient_model(
            working, pair, gamma, None if exposures is None else exposures[order]
        )
    else:
        model = _fit_published_model(working, method, float(gamma or 1), contrast)

    homographies = model.homographies @ np.linalg.inv(
        model.homographies[model.min_reflection_index]
    )
    homographies[model.min_reflection_index] = np.eye(3)
    inverse_order = np.argsort(order)
    return replace(
        model,
        mixing_polynomials=model.mixing_polynomials[inverse_order],
        homographies=homographies[inverse_order],
        channel_gains=model.channel_gains[inverse_order],
        saturation_levels=model.saturation_levels[inverse_order],
    )


@limit_blas_threads()
def apply_model(
    model: CaptureModel, captures: list[np.ndarray], progress: Progress = ignore_progress
) -> Unmixing:
    """The second half of `unmix`: solve for the layers of `captures` under `model`."""
    transmission, reflection, brightening = solve_layers(model, captures, progress)
    if transmission.shape[2] == 1:
        transmission, reflection = transmission[..., 0], reflection[..., 0]
    mixing = model.mixing / [brightening, 1]
    return Unmixing(transmission, reflection, mixing, model.gamma, model.note, model)


def _fit_gradient_model(
    working: WorkingSet, pair: tuple[int, int], gamma: float | None, exposures: np.ndarray | None
) -> CaptureModel:
    """Fit the mixing, and fit it again without any change of white balance that it reveals."""
    estimate = estimate_mixing(working.images, pair, gamma)
    gains = np.ones((len(working.images), working.images.shape[3]))
    if estimate and (change := estimate_channel_gains(working.images, pair, estimate)) is not None:
        gains = change ** (1 / estimate.gamma)
        working = working._replace(images=working.images / gains[:, None, None].astype(np.float32))
        estimate = estimate_mixing(working.images, pair, gamma)
    model = select_model(working, estimate, gamma, exposures)
    return replace(model, channel_gains=(gains / gains[model.min_reflection_index]) ** model.gamma)


def _fit_published_model(
    working: WorkingSet, method: str, gamma: float, contrast: str
) -> CaptureModel:
    """The transmission is the layer that changes by the smaller ratio."""
    mixing = estimate_published_mixing(apply_signed_power(working.images, gamma), method, contrast)
    model = working.build_model(make_constant_polynomials(mixing), gamma, uses_priors=False)
    first, second = mixing.min(axis=0) / mixing.max(axis=0)
    return model.swap_layers() if first < second else model.normalise()


def _check_options(method: str, gamma: float | None, contrast: str) -> None:
    if method not in METHODS:
        raise InputError(f"method must be one of {', '.join(METHODS)}, got {method!r}")
    if contrast not in CONTRASTS:
        raise InputError(f"contrast must be one of {', '.join(CONTRASTS)}, got {contrast!r}")
    low, high = GAMMA_LIMITS
    if gamma is not None and not (isinstance(gamma, Real) and low <= gamma <= high):
        raise InputError(f"gamma must be a number from {low:g} to {high:g}, or None, got {gamma!r}")
