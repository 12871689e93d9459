"""Fitting a prior by mini-batch expectation-maximisation."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from refsep.prior.mixture import CHUNK_PATCHES, Gaussians, Prior, check_component_count
from refsep.prior.patches import DIMENSIONS, PATCH_SIZE, get_patch_view, to_coordinates
from refsep.utils.arrays import as_image, check_finite, compute_luminance
from refsep.utils.errors import InputError
from refsep.utils.parallel import make_chunk_slices, thread_map
from refsep.utils.progress import Progress, ignore_progress

MIN_RESPONSIBILITY = 1e-4  # A smaller one is left out of the moments.
MIN_RELATIVE_WEIGHT = 0.04  # A component with a weight below this multiple of 1 / K is replaced.


class Moments(NamedTuple):
    """Each component's mean responsibility `(K,)` and weighted second moment `(K, 63, 63)`."""

    mass: np.ndarray
    scatter: np.ndarray

    def compute_parameters(self, ridge: float) -> tuple[np.ndarray, np.ndarray]:
        """The M-step: the weights and covariances that these moments imply."""
        covariances = self.scatter / self.mass[:, None, None] + ridge * np.eye(DIMENSIONS)
        return self.mass / self.mass.sum(), covariances

    def split_component(self, parent: int, child: int) -> None:
        """Replace `child` by half of `parent`; one gets less contrast and the other more."""
        mass, scatter = self.mass[parent] / 2, self.scatter[parent] / 2
        self.mass[[parent, child]] = mass
        self.scatter[[parent, child]] = 0.8 * scatter, 1.2 * scatter


def train_prior(
    images: Iterable[np.ndarray],
    components: int = 200,
    *,
    seed: int = 0,
    batches: int = 250,
    batch_size: int = 30_000,
    ridge: float = 1e-6,
    progress: Progress = ignore_progress,
) -> Prior:
    """Fit a prior to the 8×8 patches of `images`, grey or colour, with values in [0, 1].

    Each batch is sampled anew. Its moments are blended into the running ones with a step size that
    decays over the last third of the run.
    """
    check_component_count(components)
    patch_views = [_get_luminance_patches(image) for image in images]
    if not patch_views:
        raise InputError("a prior needs at least one image to train on")
    rng = np.random.default_rng(seed)
    moments = _initialise_moments(
        _sample_coordinates(patch_views, batch_size, rng), components, rng
    )
    for batch in range(batches):
        coordinates = _sample_coordinates(patch_views, batch_size, rng)
        batch_moments = compute_expected_moments(
            Gaussians(*moments.compute_parameters(ridge)), coordinates
        )
        decay_batch_count = batch - 2 * batches // 3
        step_size = 0.5 / (1 + max(decay_batch_count, 0) / 4)
        for running, new in zip(moments, batch_moments, strict=True):
            running += step_size * (new - running)
        for collapsed in np.flatnonzero(moments.mass < MIN_RELATIVE_WEIGHT / components).tolist():
            moments.split_component(
                rng.choice(components, p=moments.mass / moments.mass.sum()), collapsed
            )
        progress((batch + 1) / batches)
    return Prior(*moments.compute_parameters(ridge))


def compute_expected_moments(mixture: Gaussians, coordinates: np.ndarray) -> Moments:
    """The E-step over `(n, 63)` patch coordinates."""
    chunks = make_chunk_slices(len(coordinates), CHUNK_PATCHES)
    responsibilities = np.hstack(
        thread_map(lambda chunk: mixture.compute_responsibilities(coordinates[chunk])[1].T, chunks)
    )

    def compute_moments(responsibility: np.ndarray) -> tuple[float, np.ndarray]:
        members = np.flatnonzero(responsibility > MIN_RESPONSIBILITY)
        weights = responsibility[members].astype(np.float64) / len(coordinates)
        weighted = coordinates[members] * np.sqrt(weights)[:, None]
        return weights.sum(), weighted.T @ weighted

    mass, scatter = zip(*thread_map(compute_moments, responsibilities), strict=True)
    return Moments(np.array(mass), np.array(scatter))


def _get_luminance_patches(image: np.ndarray) -> np.ndarray:
    grey = compute_luminance(as_image(image)).astype(np.float32, copy=False)
    check_finite(grey)
    return get_patch_view(grey)


def _sample_coordinates(
    patch_views: list[np.ndarray], count: int, rng: np.random.Generator
) -> np.ndarray:
    patch_counts = np.array([view.shape[0] * view.shape[1] for view in patch_views])
    patches = [
        view[rng.integers(view.shape[0], size=n), rng.integers(view.shape[1], size=n)]
        for view, n in zip(
            patch_views, rng.multinomial(count, patch_counts / patch_counts.sum()), strict=True
        )
    ]
    return to_coordinates(np.concatenate(patches))


def _initialise_moments(
    coordinates: np.ndarray, components: int, rng: np.random.Generator
) -> Moments:
    """Fit each component to the nearest neighbours of a random patch."""
    # Log magnitudes compare contrast and orientation, whatever the sign.
    features = np.log(np.abs(coordinates) + 0.01)
    squared_norms = np.square(features).sum(axis=1)
    neighbour_count = min(3 * PATCH_SIZE * PATCH_SIZE, len(coordinates))
    scatter = []
    for centre in features[rng.integers(len(coordinates), size=components)]:
        nearest = np.argpartition(squared_norms - 2 * features @ centre, neighbour_count - 1)[
            :neighbour_count
        ]
        members = coordinates[nearest].astype(np.float64)
        scatter.append(members.T @ members / neighbour_count)
    return Moments(np.full(components, 1 / components), np.array(scatter) / components)
