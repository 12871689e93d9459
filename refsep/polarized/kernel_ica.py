"""Kernel ICA for two sources (Bach and Jordan, JMLR 3, 2002).

Whitened sources differ from the truth by one rotation. Its angle minimises a contrast made from
the regularised canonical correlations of the two outputs in a Gaussian kernel's feature space.
"""

import numpy as np
from scipy import optimize

from refsep.utils.kernels import compile_kernel
from refsep.utils.parallel import limit_blas_threads

GRID_ANGLE_COUNT = 14
REFINED_MINIMUM_COUNT = 2
# The Gram matrices' low-rank error, as a fraction of the regulariser that hides it.
PRECISION = 0.01


# On matrices this small, BLAS's threads cost far more in waiting than they save.
@limit_blas_threads()
def fit_kernel_ica(samples: np.ndarray, contrast: str) -> np.ndarray:
    """The `(channels, 2)` mixing matrix of `(channels, n)` samples, up to order and scale.

    `contrast` is "kcca", the first kernel correlation, or "kgv", the generalised variance.
    """
    centred = samples - samples.mean(axis=1, keepdims=True, dtype=float)
    axes, lengths, white = np.linalg.svd(centred, full_matrices=False)
    white = white[:2] * np.sqrt(samples.shape[1])
    # Bach and Jordan's wide kernel for few samples finds the basin; their narrow one is more exact.
    narrow = 0.5, max(0.002, 2 / samples.shape[1])
    searching = (1.0, 0.02) if samples.shape[1] <= 1000 else narrow

    def compute_cost(angle: float, width: float, ridge: float) -> float:
        return compute_contrast(
            compute_kernel_correlations(_make_rotation(angle) @ white, width, ridge), contrast
        )

    # A quarter turn only swaps the outputs, so a grid over it sees every basin.
    step = np.pi / 2 / GRID_ANGLE_COUNT
    costs = np.array([compute_cost(step * index, *searching) for index in range(GRID_ANGLE_COUNT)])
    minima = np.flatnonzero((costs <= np.roll(costs, 1)) & (costs <= np.roll(costs, -1)))
    refined = [
        optimize.minimize_scalar(
            compute_cost,
            bounds=(step * (index - 1), step * (index + 1)),
            args=narrow,
            options={"xatol": 2e-3},
        )
        for index in minima[np.argsort(costs[minima])[:REFINED_MINIMUM_COUNT]]
    ]
    angle = min(refined, key=lambda result: result.fun).x
    return axes[:, :2] * lengths[:2] @ _make_rotation(angle).T


def compute_contrast(correlations: np.ndarray, contrast: str) -> float:
    """The contrast for canonical correlations in falling order; zero means independent."""
    if contrast == "kcca":
        return -0.5 * np.log1p(-correlations[0])
    return -0.5 * np.log1p(-(correlations**2)).sum()


def compute_kernel_correlations(outputs: np.ndarray, width: float, ridge: float) -> np.ndarray:
    """The canonical correlations of `(2, n)` outputs, largest first.

    They are the singular values of R₁R₂, where R = K (K + n·ridge/2)⁻¹ for each output's centred
    Gram matrix K. With K ≈ GᵀG they follow from matrices as small as G's rank.
    """
    sample_count = outputs.shape[1]
    factors, shrinkers = [], []
    for output in outputs:
        factor = compute_incomplete_cholesky(output, width, PRECISION * sample_count * ridge)
        factor -= factor.mean(axis=1, keepdims=True)
        values, vectors = np.linalg.eigh((factor @ factor.T).astype(float))
        values = np.maximum(values, 0)
        factors.append(factor)
        shrinkers.append(vectors * np.sqrt(values) / (values + sample_count * ridge / 2))
    return np.linalg.svdvals(shrinkers[0].T @ (factors[0] @ factors[1].T) @ shrinkers[1])


@compile_kernel(fastmath=True)
def compute_incomplete_cholesky(values: np.ndarray, width: float, tolerance: float) -> np.ndarray:
    """G, `(rank, n)`, with trace(K − GᵀG) ≤ `tolerance` for the Gaussian Gram matrix K."""
    sample_count = len(values)
    scaled = (values / (np.sqrt(2) * width)).astype(np.float32)
    factor = np.empty((48, sample_count), np.float32)
    remainder = np.ones(sample_count, np.float32)
    row = np.empty(
        sample_count, np.float32
    )  # apart from the factor, or the loops are not vectorised
    rank, trace = 0, float(sample_count)
    while rank < sample_count and trace > tolerance:
        if rank == len(factor):
            factor = np.concatenate((factor, np.empty_like(factor)))
        pivot = remainder.argmax()
        for index in range(sample_count):
            # The cap keeps out denormal numbers, which are slow.
            row[index] = np.exp(-min((scaled[index] - scaled[pivot]) ** 2, np.float32(30)))
        for earlier in range(rank):
            overlap = factor[earlier, pivot]
            for index in range(sample_count):
                row[index] -= overlap * factor[earlier, index]
        scale, trace = np.float32(1 / np.sqrt(remainder[pivot])), 0.0
        for index in range(sample_count):
            factor[rank, index] = row[index] * scale
            remainder[index] -= (row[index] * scale) ** 2
            trace += remainder[index]
        rank += 1
    return factor[:rank]


def _make_rotation(angle: float) -> np.ndarray:
    return np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
