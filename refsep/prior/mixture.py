"""A mixture of zero-mean Gaussians over patch coordinates (Springer and Weiss, section 3)."""

import hashlib
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from refsep.prior.patches import BASIS, DIMENSIONS, PATCH_SIZE, to_coordinates
from refsep.utils.errors import InputError
from refsep.utils.parallel import make_chunk_slices, thread_map

MAX_COMPONENTS = 300  # The pair posterior's table grows with the square of this: 0.4 GB.
CHUNK_PATCHES = 1024  # Their outer products stay in the cache.


class Gaussians:
    """Weighted zero-mean Gaussians. Scoring them all is one matrix product."""

    def __init__(self, weights: np.ndarray, covariances: np.ndarray) -> None:
        self.weights = weights
        self.covariances = covariances
        self._factors = np.linalg.cholesky(covariances)
        diagonals = np.diagonal(self._factors, axis1=1, axis2=2)
        # The log of each weighted density at 0.
        self.log_peaks = np.log(weights) - np.log(diagonals * np.sqrt(2 * np.pi)).sum(axis=1)

    def __len__(self) -> int:
        return len(self.weights)

    @cached_property
    def whiteners(self) -> np.ndarray:
        """The inverses of the covariances' lower Cholesky factors."""
        return np.tril(np.linalg.inv(self._factors))

    @cached_property
    def precisions(self) -> np.ndarray:
        return self.whiteners.mT @ self.whiteners

    @cached_property
    def quadratic_forms(self) -> np.ndarray:
        """The coefficients of `−xᵀ Σ⁻¹ x / 2` on the lower triangle of `x xᵀ`, row by row."""
        rows, cols = np.tril_indices(self.covariances.shape[1])
        return (self.precisions[:, rows, cols] * np.where(rows == cols, -0.5, -1)).astype(
            np.float32
        )

    def compute_log_joint(self, coordinates: np.ndarray) -> np.ndarray:
        """Return `log πₖ N(x; 0, Σₖ)` for each row `x` and component `k`, as `(n, K)` float32."""
        columns = np.ascontiguousarray(coordinates.T, np.float32)
        products = np.empty((self.quadratic_forms.shape[1], len(coordinates)), np.float32)
        for row, values in enumerate(columns):
            start = row * (row + 1) // 2
            np.multiply(values, columns[: row + 1], out=products[start : start + row + 1])
        scores = products.T @ self.quadratic_forms.T
        scores += self.log_peaks.astype(np.float32)
        return scores

    def compute_responsibilities(self, coordinates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's log-likelihood `(n,)` and responsibilities `(n, K)`."""
        scores = self.compute_log_joint(coordinates)
        max_scores = scores.max(axis=1, keepdims=True)
        # The lower bound avoids subnormal numbers, which are very slow.
        odds = np.exp(np.maximum(scores - max_scores, -50))
        totals = odds.sum(axis=1, keepdims=True)
        return (max_scores + np.log(totals))[:, 0], odds / totals


class Prior(Gaussians):
    """A patch prior: `weights` `(K,)` and `covariances` `(K, 63, 63)` in DCT coordinates."""

    def __init__(self, weights: ArrayLike, covariances: ArrayLike) -> None:
        check_component_count(int(np.size(weights)))
        # Rounded as in a file, so that a saved prior is the same prior.
        weights = np.asarray(weights, np.float32).astype(np.float64)
        covariances = np.asarray(covariances, np.float32).astype(np.float64)
        if weights.ndim != 1 or covariances.shape != (len(weights), DIMENSIONS, DIMENSIONS):
            raise InputError(
                "weights and covariances must have shapes (K,) and (K, 63, 63), "
                f"got {weights.shape} and {covariances.shape}"
            )
        if not (np.all(weights > 0) and abs(weights.sum() - 1) < 1e-4):
            raise InputError("a prior's weights must be positive and sum to 1")
        if not np.isfinite(covariances).all():
            raise InputError("a prior's covariances must be finite")
        try:
            super().__init__(weights, covariances)
        except np.linalg.LinAlgError:
            raise InputError("a prior's covariances must be positive definite") from None

    @cached_property
    def pixel_precisions(self) -> np.ndarray:
        """`(K, 64, 64)` precisions over a patch's pixels, with the mean in their null space."""
        return BASIS.T @ self.precisions @ BASIS

    @cached_property
    def hash(self) -> str:
        """A fingerprint that identifies the prior whose components a pick indexes."""
        numbers = np.concatenate([self.weights, self.covariances.ravel()]).astype("<f4")
        return hashlib.sha256(numbers.tobytes()).hexdigest()[:16]

    def log_likelihood(self, patches: ArrayLike) -> np.ndarray:
        """Return nats for each of `(n, 8, 8)` patches, over the 63 dimensions but the mean."""
        patches = np.asarray(patches)
        if patches.shape[1:] != (PATCH_SIZE, PATCH_SIZE):
            raise InputError(f"patches must have shape (n, 8, 8), got {patches.shape}")
        nats = np.empty(len(patches))

        def score_chunk(chunk: slice) -> None:
            coordinates = to_coordinates(patches[chunk].astype(np.float64))
            nats[chunk] = self.compute_responsibilities(coordinates)[0]

        thread_map(score_chunk, make_chunk_slices(len(patches), CHUNK_PATCHES))
        return nats


def check_component_count(count: int) -> None:
    if not 1 <= count <= MAX_COMPONENTS:
        raise InputError(f"a prior must have 1 to {MAX_COMPONENTS} components, got {count}")
