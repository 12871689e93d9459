"""Finding the most probable component of every patch of an image without scoring them all."""

import functools

import numpy as np
from numba.extending import register_jitable

from refsep.numerics.simd import (
    load_vector,
    make_aligned_zeros,
    make_zero_vector,
    prefetch_vector,
    store_vector,
    sum_lanes,
)
from refsep.prior.mixture import MAX_COMPONENTS, Gaussians, Prior
from refsep.prior.patches import DCT_MATRIX, FREQUENCY_ORDER, PATCH_SIZE, PIXEL_COUNT
from refsep.prior.tiles import TILE_COLS, TILE_ROWS, get_tile_rows, multiply_tile, split_columns
from refsep.utils.kernels import compile_kernel
from refsep.utils.parallel import make_chunk_slices, thread_map

# The gate keeps the correlations among this many lowest frequencies.
CORRELATED_COUNT = 5
# It pools the energies of the others in bins, which start at these frequencies along each axis.
FREQUENCY_BIN_EDGES = 1, 3, 5  # At most `TILE_COLS` bins result.
FIRST_SHORTLIST_LENGTH = 8  # An unassigned patch has no good component to start from.
CHUNK_PATCHES = 2500  # Enough to amortise reading the whiteners, and few enough for the cache.
UNASSIGNED = -1

_INDEX_MASK = 2 ** MAX_COMPONENTS.bit_length() - 1
_PRODUCT_COUNT = CORRELATED_COUNT * (CORRELATED_COUNT + 1) // 2
_BLOCK_SIZE = TILE_COLS**2
_TRANSPOSED_DCT = np.ascontiguousarray(DCT_MATRIX.T, np.float32)


class Assigner:
    """Shortlists components with a cheap gate, and scores only those exactly.

    The gate is the prior with diagonal, pooled variances at the higher frequencies. It needs no
    training, so it applies to any prior.
    """

    def __init__(self, prior: Prior) -> None:
        self._costs = (prior.log_peaks.max() - prior.log_peaks).astype(np.float32)
        # The kernels keep a spectrum in row-major order, in which the whiteners must be triangular.
        order = np.argsort(FREQUENCY_ORDER)
        whiteners = Gaussians(prior.weights, prior.covariances[:, order][:, :, order]).whiteners
        self._whiteners = split_columns(np.pad(0.5**0.5 * whiteners.mT, ((0, 0), (1, 0), (1, 0))))
        self._gate, self._pooling = _make_gate(prior)

    def update_labels(self, layers: np.ndarray, labels: np.ndarray, shortlist_length: int) -> None:
        """Replace the `labels` of all patches by components that are at least as probable.

        `layers` is `(count, rows, cols)` and `labels` is `(count, rows - 7, cols - 7)`. Labels may
        be `UNASSIGNED`. `shortlist_length` components are scored exactly for each patch.
        """
        if UNASSIGNED in labels:
            shortlist_length = max(shortlist_length, FIRST_SHORTLIST_LENGTH)
        shortlist_length = min(shortlist_length, len(self._costs))

        def update_chunk(rows: slice) -> None:
            chunk_labels = labels[:, rows].flatten()
            pixels = layers[:, rows.start : rows.stop + PATCH_SIZE - 1]
            spectra = make_aligned_zeros((len(chunk_labels), PIXEL_COUNT))
            shortlists = np.empty((len(chunk_labels), shortlist_length), np.int32)
            _transform_patches(np.ascontiguousarray(pixels, np.float32), _TRANSPOSED_DCT, spectra)
            _fill_shortlists(spectra, self._pooling, self._gate, chunk_labels, shortlists)
            _select_best(spectra, shortlists, self._whiteners, self._costs, chunk_labels)
            labels[:, rows] = chunk_labels.reshape(len(layers), -1, labels.shape[2])

        chunk_rows = max(CHUNK_PATCHES // labels[:, 0].size, 1)
        thread_map(update_chunk, make_chunk_slices(labels.shape[1], chunk_rows))


get_assigner = functools.lru_cache(maxsize=2)(Assigner)


def _make_gate(prior: Prior) -> tuple[np.ndarray, np.ndarray]:
    """Return the matrices from features to costs, and from a squared spectrum to bin energies."""
    weights, covariances = prior.weights, prior.covariances
    low, high = np.s_[:CORRELATED_COUNT], np.s_[CORRELATED_COUNT:]
    vertical, horizontal = np.digitize(
        np.divmod(FREQUENCY_ORDER[high], PATCH_SIZE), FREQUENCY_BIN_EDGES
    )
    bins = np.unique(vertical * PATCH_SIZE + horizontal, return_inverse=True)[1]
    membership = np.eye(bins.max() + 1)[bins]
    variances = np.diagonal(covariances, axis1=1, axis2=2)[:, high]
    bin_weights = np.exp(-np.log(variances).mean(axis=0))
    bin_variances = (variances * bin_weights) @ membership / membership.sum(axis=0)
    correlated = Gaussians(weights, covariances[:, low, low])
    constants = np.log(bin_variances) @ membership.sum(axis=0) / 2 - correlated.log_peaks
    gate = np.column_stack(
        [constants - constants.min(), -correlated.quadratic_forms, 0.5 / bin_variances]
    )
    padding = np.zeros((-len(gate) % TILE_COLS, gate.shape[1]))
    padding[:, 0] = np.finfo(np.float32).max
    pooling = np.zeros((PIXEL_COUNT, TILE_COLS))
    pooling[FREQUENCY_ORDER[high], bins] = bin_weights
    return split_columns(np.vstack([gate, padding]).T), split_columns(pooling)


@compile_kernel
def _transform_patches(layers: np.ndarray, dct: np.ndarray, spectra: np.ndarray) -> None:
    """Write the DCT of all patches. Vertical neighbours share the transforms of their rows."""
    layer_count, row_count, col_count = layers.shape
    top_count, left_count = row_count - PATCH_SIZE + 1, col_count - PATCH_SIZE + 1
    row_spectra = np.empty((row_count, PATCH_SIZE), np.float32)
    for layer in range(layer_count):
        for left in range(left_count):
            for row in range(row_count):
                total = make_zero_vector(PATCH_SIZE)
                for col in range(PATCH_SIZE):
                    values = load_vector(dct, col * PATCH_SIZE, PATCH_SIZE)
                    total += values * layers[layer, row, left + col]
                store_vector(row_spectra, row * PATCH_SIZE, total)
            for top in range(top_count):
                start = ((layer * top_count + top) * left_count + left) * PIXEL_COUNT
                for frequency in range(PATCH_SIZE):
                    total = make_zero_vector(PATCH_SIZE)
                    for row in range(PATCH_SIZE):
                        values = load_vector(row_spectra, (top + row) * PATCH_SIZE, PATCH_SIZE)
                        total += values * dct[row, frequency]
                    store_vector(spectra, start + frequency * PATCH_SIZE, total)


@register_jitable(forceinline=True)
def _compute_features(
    spectra: np.ndarray, first: int, pooling: np.ndarray, squares: np.ndarray, features: np.ndarray
) -> None:
    """Write the low frequencies' products and the bins' energies of a tile of patches.

    They follow column 0 of `features`. `squares` is a workspace.
    """
    for row in range(TILE_ROWS):
        patch = np.uint64(min(first + row, len(spectra) - 1))
        spectrum = load_vector(spectra, patch * PIXEL_COUNT, PIXEL_COUNT)
        store_vector(squares, row * PIXEL_COUNT, spectrum * spectrum)
        for i in range(CORRELATED_COUNT):
            for j in range(i + 1):
                features[row, 1 + i * (i + 1) // 2 + j] = (
                    spectra[patch, FREQUENCY_ORDER[i]] * spectra[patch, FREQUENCY_ORDER[j]]
                )
    energies = multiply_tile(squares, (0, 1, 2, 3), pooling, 0, PIXEL_COUNT)
    for row in range(TILE_ROWS):
        store_vector(features, row * features.shape[1] + 1 + _PRODUCT_COUNT, energies[row])


@compile_kernel
def _fill_shortlists(
    spectra: np.ndarray,
    pooling: np.ndarray,
    gate: np.ndarray,
    labels: np.ndarray,
    shortlists: np.ndarray,
) -> None:
    """List each patch's current label, so that its cost never rises, and the gate's best others."""
    tile_count, depth = gate.shape[:2]
    width = tile_count * TILE_COLS
    squares = np.empty((TILE_ROWS, PIXEL_COUNT), np.float32)
    features = np.ones((TILE_ROWS, 1 + _PRODUCT_COUNT + TILE_COLS), np.float32)
    costs = np.empty((TILE_ROWS, width), np.float32)
    # A non-negative float sorts like its bits. With the component's index in the lowest bits, an
    # integer minimum finds the index and vectorises, which a floating-point argmin does not.
    keys, max_key, mask = costs.view(np.int32), np.int32(2**31 - 1), np.int32(_INDEX_MASK)
    components = range(np.uint64(width))
    for first in range(0, len(labels), TILE_ROWS):
        _compute_features(spectra, first, pooling, squares, features)
        for tile in range(tile_count):
            sums = multiply_tile(features, (0, 1, 2, 3), gate, tile * depth * TILE_COLS, depth)
            for row in range(TILE_ROWS):
                store_vector(costs, row * width + tile * TILE_COLS, sums[row])
        for row in range(min(TILE_ROWS, len(labels) - first)):
            patch = first + row
            shortlists[patch, 0] = label = labels[patch]
            if label != UNASSIGNED:
                keys[row, label] = max_key
            threshold = np.uint32(2**31)
            for slot in range(0 if label == UNASSIGNED else 1, shortlists.shape[1]):
                gap = np.uint32(2**32 - 1)  # Keys below `threshold` wrap around to large gaps.
                for component in components:
                    key = np.int32(np.int32(keys[row, component] & ~mask) | np.int32(component))
                    gap = min(gap, np.uint32(key - threshold))
                shortlists[patch, slot] = (threshold + gap) & _INDEX_MASK
                threshold = np.uint32(threshold + gap + 1)


@compile_kernel
def _select_best(
    spectra: np.ndarray,
    shortlists: np.ndarray,
    whiteners: np.ndarray,
    costs: np.ndarray,
    labels: np.ndarray,
) -> None:
    """Set `labels` to the shortlisted components with the lowest exact cost."""
    members = np.empty((len(costs), len(labels)), np.int32)
    member_counts = np.zeros(len(costs), np.int64)
    best_costs = np.empty(len(labels), np.float32)
    for patch in range(len(labels)):
        best_costs[patch], labels[patch] = np.inf, 0
        for slot in range(shortlists.shape[1]):
            component = shortlists[patch, slot]
            # A cost that overflowed in the gate can list a padding column, or one twice.
            if component < len(costs) and member_counts[component] < len(labels):
                members[component, member_counts[component]] = patch
                member_counts[component] += 1
    tile_count = whiteners.shape[1]
    for component in range(len(costs)):
        member_count = member_counts[component]
        for first in range(0, member_count, TILE_ROWS):
            rows = get_tile_rows(members[component], first, member_count)
            a = b = c = d = make_zero_vector(TILE_COLS)
            # Prefetch the next spectra, and one row of blocks of the next component's whitener.
            for index in range(first + TILE_ROWS, min(first + 2 * TILE_ROWS, member_count)):
                prefetch_vector(spectra, members[component, index] * PIXEL_COUNT, PIXEL_COUNT)
            block = first // TILE_ROWS
            for tile in range(tile_count):
                start = (component * tile_count + tile) * PIXEL_COUNT * TILE_COLS
                if block <= tile:
                    next_start = start + (tile_count * PIXEL_COUNT + block * TILE_COLS) * TILE_COLS
                    prefetch_vector(whiteners, next_start, _BLOCK_SIZE)
                # The whitener is triangular, so this tile is zero below its last column.
                e, f, g, h = multiply_tile(spectra, rows, whiteners, start, (tile + 1) * TILE_COLS)
                a, b, c, d = a + e * e, b + f * f, c + g * g, d + h * h
            distances = sum_lanes(a), sum_lanes(b), sum_lanes(c), sum_lanes(d)
            for row in range(TILE_ROWS):
                cost, patch = costs[component] + distances[row], rows[row]
                labels[patch] = component if cost < best_costs[patch] else labels[patch]
                best_costs[patch] = min(best_costs[patch], cost)
