"""The interface and the registry of the guided methods. Importing this does not load NumPy."""

import pkgutil
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from refsep.utils.errors import InputError
from refsep.utils.progress import Progress

if TYPE_CHECKING:
    import numpy as np

    from refsep.guided.task import SeparationTask
    from refsep.numerics.resampling import Window


class Method(NamedTuple):
    """The steps of a separation that differ between methods. None of them modifies its input."""

    # Returns the unclipped reflection at the method's own resolution. The result is cached.
    estimate_reflection: Callable[[SeparationTask, Progress], np.ndarray]
    # Takes that estimate and returns the reflection of `task.photo.image[window]`.
    refine_reflection: Callable[[SeparationTask, np.ndarray, Window, Progress], np.ndarray]
    # The first step's fraction of the run time on a large photo, for progress reports.
    estimation_time_fraction: float
    # Takes that estimate and returns the reflection of `task.photo.working`.
    resample_to_working_size: Callable[[SeparationTask, np.ndarray], np.ndarray] = (
        lambda task, estimate: estimate
    )
    # Whether the method gives a result without annotations.
    is_automatic: bool = False
    # Returns a quick approximation of the first step's result, or None if it has none.
    draft_reflection: Callable[[SeparationTask], np.ndarray | None] = lambda task: None


class _Entry(NamedTuple):
    import_path: str
    is_published: bool
    uses_prior: bool
    # The method for the paper's symmetric model, if it is a different one.
    symmetric_import_path: str = ""


_REGISTRY = {
    "lw": _Entry("refsep.guided.adaptation.published:LW", True, False),
    "gmm-f": _Entry("refsep.guided.adaptation.published:GMM_F", True, True),
    "gmm-c": _Entry("refsep.guided.adaptation.published:GMM_C", True, True),
    "learned": _Entry(
        "refsep.guided.learned.photos.method:PHOTO_MODEL",
        False,
        False,
        "refsep.guided.learned.sums_method:SUMS_MODEL",
    ),
}
METHODS = tuple(_REGISTRY)
PUBLISHED_METHODS = tuple(name for name, entry in _REGISTRY.items() if entry.is_published)
METHODS_WITH_PRIOR = tuple(name for name, entry in _REGISTRY.items() if entry.uses_prior)
DEFAULT_METHOD = "learned"


def load_method(name: str, *, is_symmetric: bool = False) -> Method:
    """Import and return the method called `name`."""
    validate_method(name)
    entry = _REGISTRY[name]
    return pkgutil.resolve_name((is_symmetric and entry.symmetric_import_path) or entry.import_path)


def validate_method(name: str, *, has_prior: bool = False) -> None:
    """Raise `InputError` if there is no such method, or if it would ignore the given prior."""
    if name not in METHODS:
        raise InputError(f"method must be one of {', '.join(METHODS)}, got {name!r}")
    if has_prior and name not in METHODS_WITH_PRIOR:
        raise InputError(
            f"the method {name} does not use a prior: "
            f"choose {' or '.join(METHODS_WITH_PRIOR)}, or leave the prior out"
        )


def validate_reflection_share(reflection_share: float | None) -> None:
    if reflection_share is not None and not 0 < reflection_share < 1:
        raise InputError(
            f"reflection_share must be between 0 and 1 (exclusive), got {reflection_share}"
        )
