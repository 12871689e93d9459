"""Separating one photo: check the input, estimate the reflection, refine it, and adjust it."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from refsep.guided.annotations import (
    Annotation,
    Clear,
    Haze,
    Inpaint,
    Pick,
    Stroke,
    fit_annotations,
)
from refsep.guided.annotations.grid import Grid
from refsep.guided.methods import (
    DEFAULT_METHOD,
    load_method,
    validate_method,
    validate_reflection_share,
)
from refsep.guided.photo import Photo, as_photo
from refsep.guided.postprocessing.adjustments import Adjuster, AdjustmentTerms
from refsep.guided.postprocessing.inpainting import Hole, fill_holes, find_holes
from refsep.guided.task import SYMMETRIC, SeparationTask
from refsep.numerics.resampling import Window
from refsep.numerics.windows import (
    get_relative_window,
    join_windows,
    windows_overlap,
)
from refsep.prior.mixture import Prior
from refsep.utils.errors import InputError
from refsep.utils.progress import Progress, ignore_progress

SYMMETRIC_PIXELS = 2**21  # The paper's model is solved at full resolution up to this size.


class Layers(NamedTuple):
    """The scene behind the glass and the reflection on it, which sum to the photo."""

    transmission: np.ndarray
    reflection: np.ndarray


def separate(
    image: ArrayLike | Photo,
    annotations: Iterable[Annotation] = (),
    *,
    method: str = DEFAULT_METHOD,
    reflection_share: float | None = None,
    prior: Prior | None = None,
    progress: Progress = ignore_progress,
) -> Layers:
    """Split a `(rows, cols)` or `(rows, cols, 3)` image, in units that add, into its two layers.

    `method` is `"learned"`, which needs no annotations, or `"lw"`, `"gmm-f"` or `"gmm-c"` of
    Springer and Weiss; only the last two take a `prior`. `reflection_share` is the reflection's
    expected fraction of the contrast. At 0.5 it selects the paper's model, which splits the mean
    equally and never clips. Otherwise both layers are non-negative, except under `Inpaint`.
    """
    return separate_region(
        image,
        annotations,
        np.s_[:, :],
        method=method,
        reflection_share=reflection_share,
        prior=prior,
        progress=progress,
    )


def separate_region(
    image: ArrayLike | Photo,
    annotations: Iterable[Annotation],
    window: Window,
    *,
    method: str = DEFAULT_METHOD,
    reflection_share: float | None = None,
    prior: Prior | None = None,
    progress: Progress = ignore_progress,
) -> Layers:
    """Return `window`, a row slice and a column slice, of the layers that `separate` returns."""
    photo = as_photo(image)
    if reflection_share == SYMMETRIC:
        pixels = photo.image
        photo = photo.cache.get_or_compute(
            "symmetric", None, lambda: Photo(pixels, SYMMETRIC_PIXELS)
        )
    separation = _Separation(photo, annotations, method, reflection_share, prior)
    split = separation.method.estimation_time_fraction
    separation.estimate(lambda done: progress(split * done))
    return separation.build_full_size_layers(
        window, lambda done: progress(split + (1 - split) * done)
    )


def preview(
    image: ArrayLike | Photo,
    annotations: Iterable[Annotation] = (),
    *,
    method: str = DEFAULT_METHOD,
    reflection_share: float | None = None,
    prior: Prior | None = None,
    progress: Progress = ignore_progress,
) -> Layers:
    """Return what `separate` does, at the size of the photo's working copy."""
    separation = _Separation(as_photo(image), annotations, method, reflection_share, prior)
    separation.estimate(progress)
    return separation.build_working_layers()


def preview_draft(
    photo: Photo,
    annotations: Iterable[Annotation],
    *,
    method: str = DEFAULT_METHOD,
    reflection_share: float | None = None,
) -> Layers | None:
    """Return a quick approximation of `preview`, or `None` if it is cached or has no draft."""
    separation = _Separation(photo, annotations, method, reflection_share, None)
    return separation.build_working_layers() if separation.draft() else None


def preview_terms(
    image: ArrayLike | Photo,
    annotations: Iterable[Annotation] = (),
    *,
    method: str = DEFAULT_METHOD,
    reflection_share: float | None = None,
    prior: Prior | None = None,
    progress: Progress = ignore_progress,
) -> AdjustmentTerms:
    """Return the maps from which `preview` follows for any `RemovalStrength` and `Haze`."""
    photo = as_photo(image)
    separation = _Separation(photo, annotations, method, reflection_share, prior)
    separation.estimate(progress)
    return separation.adjuster.compute_terms(
        photo.working, separation.working_estimate, photo.working_grid
    )


class _Separation:
    """The steps that the functions above share. The estimate is cached on the photo."""

    def __init__(
        self,
        photo: Photo,
        annotations: Iterable[Annotation],
        method_name: str,
        reflection_share: float | None,
        prior: Prior | None,
    ) -> None:
        self.photo, self.annotations = photo, fit_annotations(annotations, photo.image)
        validate_method(method_name, has_prior=prior is not None)
        validate_reflection_share(reflection_share)
        self.method = load_method(method_name, is_symmetric=reflection_share == SYMMETRIC)
        marks = [item for item in self.annotations if isinstance(item, Pick | Stroke | Clear)]
        has_haze = any(isinstance(item, Haze) for item in self.annotations)
        if not (marks or has_haze or self.method.is_automatic):
            cause = (
                f"reflection_share={SYMMETRIC}"
                if reflection_share == SYMMETRIC
                else f"method {method_name}"
            )
            raise InputError(f"there are no annotations, and {cause} needs a stroke or a pick")
        self.task = SeparationTask(photo, marks, reflection_share, prior)
        self._cache_key = marks, method_name, reflection_share, prior and prior.hash

    def estimate(self, progress: Progress) -> None:
        progress(0.0)
        self._estimate = self.photo.cache.get_or_compute(
            "estimate",
            self._cache_key,
            lambda: self.method.estimate_reflection(self.task, progress),
        )
        progress(1.0)

    def draft(self) -> bool:
        """Use the method's draft as the estimate, and return whether there is one."""
        if self.photo.cache.has_value("estimate", self._cache_key):
            return False
        draft = self.method.draft_reflection(self.task)
        if draft is not None:
            self._estimate = draft
        return draft is not None

    @cached_property
    def working_estimate(self) -> np.ndarray:
        return self.method.resample_to_working_size(self.task, self._estimate)

    @cached_property
    def adjuster(self) -> Adjuster:
        grid, is_bounded = self.photo.working_grid, not self.task.is_symmetric
        return Adjuster(self.annotations, self.working_estimate, grid, is_bounded=is_bounded)

    @cached_property
    def _holes(self) -> list[Hole]:
        """The sources are sought in the photo, so no other annotation repeats or changes that."""
        photo, marks = self.photo, [x for x in self.annotations if isinstance(x, Inpaint)]
        if not marks:
            return []
        return photo.cache.get_or_compute(
            "holes", marks, lambda: find_holes(photo.working, marks, photo.working_grid)
        )

    def build_working_layers(self) -> Layers:
        photo = self.photo
        return self._build_layers(
            photo.working, self.working_estimate, photo.working_grid, self._holes, 1
        )

    def build_full_size_layers(self, window: Window, progress: Progress) -> Layers:
        image, factor = self.photo.image, self.photo.factor
        full_grid = Grid.from_factor(image.shape)
        rows, cols = (
            slice(*span.indices(n)[:2]) for span, n in zip(window, image.shape, strict=False)
        )
        window = rows, cols
        # A hole depends on its whole border and on its source, which may lie outside `window`.
        windows = [hole.list_windows(factor, image.shape) for hole in self._holes]
        needed = {
            index: both for index, both in enumerate(windows) if windows_overlap(both[0], window)
        }
        outer = join_windows([window, *(item for both in needed.values() for item in both)])
        reflection = self.method.refine_reflection(self.task, self._estimate, outer, progress)
        holes = [self._holes[index] for index in needed]
        layers = self._build_layers(image[outer], reflection, full_grid.crop(outer), holes, factor)
        progress(1.0)
        return Layers(*(layer[get_relative_window(window, outer)] for layer in layers))

    def _build_layers(
        self, image: np.ndarray, estimate: np.ndarray, grid: Grid, holes: list[Hole], scale: int
    ) -> Layers:
        reflection = self.adjuster.adjust_reflection(image, estimate, grid)
        transmission = image - reflection
        if holes:
            fill_holes(transmission, holes, self.annotations, grid, scale)
            np.subtract(image, transmission, out=reflection)
        return Layers(transmission, reflection)
