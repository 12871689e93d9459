"""The posterior of a patch that is the sum of two from the prior (sections 4 and 5).

It is a mixture with one Gaussian for each ordered pair `(i, j)` of components. The weight is
`πᵢ πⱼ N(y; 0, Σᵢ + Σⱼ)` and the first layer's mean is `Σᵢ (Σᵢ + Σⱼ)⁻¹ y`. The pair `(j, i)` has the
same weight and swapped layers, so only `i ≤ j` is computed.
"""

import functools
import threading
from typing import NamedTuple

import numpy as np

from refsep.numerics.simd import make_aligned_copy, make_aligned_zeros
from refsep.prior.mixture import Prior
from refsep.prior.pair_kernels import (
    TILE_COUNT,
    fill_table,
    get_tile_start,
    score_pairs,
    solve_pairs,
)
from refsep.prior.patches import DIMENSIONS
from refsep.utils.errors import InputError
from refsep.utils.parallel import make_chunk_slices, thread_map

SPARE_MODE_COUNT = 8  # In case single precision ranked the last ones wrongly.
# A pair this many nats below the best adds nothing to the normaliser, and is not scored in full.
MAX_SCORE_GAP = 16.0
CHUNK_PAIRS, CHUNK_PATCHES = 10_240, 256


class Modes(NamedTuple):
    """The heaviest posterior components of `m` patches, heaviest first."""

    means: np.ndarray  # (m, n, 63), the first layer's coordinates
    pairs: np.ndarray  # (m, n, 2), the first and the second layer's component
    weights: np.ndarray  # (m, n), posterior probabilities


class PairPosterior:
    """A table of the factorised covariances of all pairs of a prior's components."""

    def __init__(self, prior: Prior) -> None:
        self.prior = prior
        self._pairs = np.column_stack(np.triu_indices(len(prior)))
        self._multiplicities = np.where(self._pairs[:, 0] == self._pairs[:, 1], 1, 2)
        self._covariances = make_aligned_copy(np.pad(prior.covariances, ((0, 0), (0, 1), (0, 1))))
        self._log_peaks = np.log(prior.weights)[self._pairs].sum(axis=1)
        self._table = make_aligned_zeros((get_tile_start(TILE_COUNT, 0, len(self._pairs)),))

        def fill_chunk(chunk: slice) -> None:
            outputs = self._table, self._log_peaks
            fill_table(self._covariances, self._pairs, chunk.start, chunk.stop, *outputs)

        thread_map(fill_chunk, make_chunk_slices(len(self._pairs), 1024))

    def find_modes(self, coordinates: np.ndarray, n: int) -> Modes:
        """Return the `n` heaviest components for each row of `(m, 63)` coordinates."""
        n = min(n, len(self.prior) ** 2)
        patches = np.zeros((len(coordinates), DIMENSIONS + 1))
        patches[:, :DIMENSIONS] = coordinates
        chunks = make_chunk_slices(len(patches), CHUNK_PATCHES)
        results = thread_map(lambda chunk: self._find_chunk_modes(patches[chunk], n), chunks)
        return Modes(*map(np.concatenate, zip(*results, strict=True)))

    def _find_chunk_modes(self, patches: np.ndarray, n: int) -> Modes:
        scores = self._score_pairs(patches, min(n + SPARE_MODE_COUNT, len(self.prior) ** 2))
        modes = [self._rank_modes(*arguments, n) for arguments in zip(patches, scores, strict=True)]
        return Modes(*map(np.array, zip(*modes, strict=True)))

    def _score_pairs(
        self, patches: np.ndarray, mode_count: int, max_gap: float = MAX_SCORE_GAP
    ) -> np.ndarray:
        """Return unnormalised log weights, which may be -inf outside the `mode_count` best."""
        scores = np.full((len(patches), len(self._pairs)), -np.inf, np.float32)
        inputs = self._table, self._log_peaks, patches.astype(np.float32)
        thread_map(
            lambda chunk: score_pairs(*inputs, chunk.start, chunk.stop, max_gap, scores),
            make_chunk_slices(len(self._pairs), CHUNK_PAIRS),
        )
        best = scores.max(axis=1, keepdims=True)
        if not np.isfinite(best).all():
            raise InputError("the patch's values are too large: white must be about 1")
        counts = np.array(
            [
                self._multiplicities[row].sum()
                for row in map(np.flatnonzero, scores >= best - max_gap)
            ]
        )
        if (incomplete := counts < mode_count).any():
            scores[incomplete] = self._score_pairs(patches[incomplete], mode_count, 8 * max_gap)
        return scores

    def _rank_modes(self, patch: np.ndarray, scores: np.ndarray, n: int) -> tuple[np.ndarray, ...]:
        """Return one patch's row of `Modes`, with the best pairs rescored in double precision."""
        ranking = np.flatnonzero(scores > -np.inf)
        ranking = ranking[np.argsort(-scores[ranking])]
        multiplicities, log_weights = self._multiplicities[ranking], scores[ranking].astype(float)
        count = np.searchsorted(multiplicities.cumsum(), n + SPARE_MODE_COUNT) + 1
        shortlist = ranking[:count]
        means, distances = np.empty((len(shortlist), DIMENSIONS)), np.empty(len(shortlist))
        solve_pairs(self._table, self._covariances, self._pairs, shortlist, patch, means, distances)
        log_weights[:count] = self._log_peaks[shortlist] - distances / 2
        weights = np.exp(log_weights - log_weights.max())
        order = np.argsort(-log_weights[:count], kind="stable")
        slots = order.repeat(multiplicities[order])[:n]
        means, pairs = means[slots], self._pairs[shortlist[slots]]
        mirrors = np.flatnonzero(slots[1:] == slots[:-1]) + 1
        means[mirrors], pairs[mirrors] = patch[:DIMENSIONS] - means[mirrors], pairs[mirrors, ::-1]
        return means, pairs, weights[slots] / (weights @ multiplicities)


_cache_lock = threading.Lock()
_get_cached_posterior = functools.lru_cache(maxsize=2)(PairPosterior)


def get_pair_posterior(prior: Prior) -> PairPosterior:
    """Return the posterior of `prior`, which is built once even under concurrent calls."""
    with _cache_lock:
        return _get_cached_posterior(prior)
