"""The simulated user of Springer and Weiss's section 7, which has the ground truth."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from skimage.feature import canny

from refsep.guided.annotations import LAYERS, PatchLocation, Pick, Stroke
from refsep.guided.candidates import compute_srgb_slope, extract_patch
from refsep.prior.mixture import Prior
from refsep.prior.patches import PATCH_SIZE, to_coordinates, to_patches
from refsep.prior.posterior import get_pair_posterior
from refsep.utils.parallel import make_chunk_slices

BATCH_SIZE = 256


def sample_edge_locations(
    image: np.ndarray,
    count: int,
    rng: np.random.Generator,
    *,
    sigma: float = 2**0.5,
    quantiles: tuple[float, float] = (0.4, 0.7),
) -> list[PatchLocation]:
    """Return `count` Canny edge pixels in random order, then other pixels if there are too few.

    The thresholds are `quantiles` of the gradient magnitude, so a faint image has edges too.
    """
    edges = canny(image, sigma, *quantiles, use_quantiles=True, mode="nearest")
    cols = image.shape[1]
    order = np.argsort(rng.random(image.size) - edges.ravel())[:count]
    return [(index // cols, index % cols, PATCH_SIZE) for index in order.tolist()]


def simulate_filter_labels(
    transmission: np.ndarray, reflection: np.ndarray, locations: Sequence[PatchLocation]
) -> list[Stroke]:
    """Label each of `locations` with the layer whose gradient magnitude is larger there."""
    magnitudes = np.hypot(*np.gradient([transmission, reflection], axis=(1, 2)))
    labels = magnitudes.argmax(axis=0)
    return [Stroke([(row, col)], LAYERS[labels[row, col]]) for row, col, _ in locations]


def simulate_picks(
    image: np.ndarray,
    transmission: np.ndarray,
    locations: Sequence[PatchLocation],
    rng: np.random.Generator,
    **options: Any,
) -> list[Pick]:
    """Run `simulate_batch_picks` with `options` on one image."""
    return simulate_batch_picks([image], [transmission], [locations], rng, **options)[0]


def simulate_batch_picks(
    images: Iterable[np.ndarray],
    transmissions: Iterable[np.ndarray],
    locations: Sequence[Sequence[PatchLocation]],
    rng: np.random.Generator,
    *,
    prior: Prior,
    n: int = 100,
    closest: int = 2,
    swap_rate: float = 0.0,
    brighten: bool = False,
) -> list[list[Pick]]:
    """At each image's `locations`, pick one of the `closest` of `n` candidates to the ground truth.

    A pick's layers are swapped with probability `swap_rate`. One call for many locations is
    several times faster than a call for each.
    """
    samples = [
        (location, extract_patch(image, *location), extract_patch(transmission, *location))
        for image, transmission, each in zip(images, transmissions, locations, strict=True)
        for location in each
    ]
    picks = []
    for chunk in make_chunk_slices(len(samples), BATCH_SIZE):
        chunk_locations, *layers = zip(*samples[chunk], strict=True)
        patches, ground_truth = np.array(layers)
        brightness = patches.mean(axis=(1, 2))[:, None]
        gains = compute_srgb_slope(brightness) if brighten else np.ones_like(brightness)
        sums = to_coordinates(patches)
        modes = get_pair_posterior(prior).find_modes(gains * sums, n)
        errors = modes.means - (gains * to_coordinates(ground_truth))[:, None]
        ranking = np.argsort(np.einsum("mnd,mnd->mn", errors, errors), axis=1)[:, :closest]
        rows = np.arange(len(ranking))
        chosen = rows, ranking[rows, rng.integers(ranking.shape[1], size=len(rows))]
        means = modes.means[chosen] / gains
        splits = to_patches(means), to_patches(sums - means)
        picks += [
            Pick(row, col, size, first, second, weight, (pair[0], pair[1]), prior.hash)
            for (row, col, size), first, second, weight, pair in zip(
                chunk_locations, *splits, modes.weights[chosen], modes.pairs[chosen], strict=True
            )
        ]
    remaining = iter([pick.swapped() if rng.random() < swap_rate else pick for pick in picks])
    return [list(itertools.islice(remaining, len(each))) for each in locations]
