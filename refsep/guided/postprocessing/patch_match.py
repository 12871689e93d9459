"""Finding a source for each pixel of a hole, by patch-based completion from coarse to fine.

This is Wexler et al. 2007 with the search of Barnes et al. 2009 (PatchMatch) and the texture
feature of Newson et al. 2014.
"""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from refsep.guided.postprocessing.compositing import interpolate_into_mask
from refsep.numerics.gradients import compute_forward_differences
from refsep.numerics.resampling import Window, downsample_image
from refsep.numerics.windows import expand_window, get_relative_window
from refsep.utils.kernels import compile_kernel

PATCH_RADIUS = 3
PATCH_SIDE = 2 * PATCH_RADIUS + 1
TEXTURE_SIGMA = 1.5
TEXTURE_WEIGHT = 2.5  # Without a texture feature, least squares prefers smooth sources.
GRADIENT_WEIGHT = 3.0  # Lines matter more than brightness, which compositing corrects.
COARSEST_DEPTH = 3.0  # The greatest distance to the hole's border, at the coarsest level.
MIN_SOURCE_RATIO = 2
MAX_ITERATIONS, MIN_ITERATIONS = 12, 3
# A random offset must be this much better than the current one. Coherent regions keep the grain.
COHERENCE_FACTOR = 1.2
MAX_SHIFT, MAX_SHIFT_SAMPLES = 20, 128
INTERPOLATED_WEIGHT = 0.5  # Rejects a shift to an object that the hole's border does not show.
ROW_SHIFT_PENALTY, COL_SHIFT_PENALTY = 0.15, 0.02
MAX_TEXTURE_RATIO = 1.6


def find_source_offsets(
    values: np.ndarray, is_marked: np.ndarray, window: Window
) -> np.ndarray | None:
    """Return the `(rows, cols, 2)` offsets from `window`'s marked pixels to unmarked patches.

    `values` is `(rows, cols, channels)`. Returns `None` if there is no unmarked patch nearby.
    """
    depth = round(ndimage.distance_transform_edt(np.pad(is_marked[window], 1)).max())
    # Content and scale change faster down a photo than across it, so the search is wide and low.
    outer = (
        expand_window(window, 2 * depth + 8, is_marked.shape)[0],
        expand_window(window, 4 * depth + 36, is_marked.shape)[1],
    )
    window, is_marked = get_relative_window(window, outer), is_marked[outer]
    is_hole = np.zeros_like(is_marked)
    is_hole[window] = is_marked[window]
    features = _compute_features(values[outer], is_marked, window)
    rng, offsets, iteration_count = np.random.default_rng(0), None, MAX_ITERATIONS
    coarsest_level = max(math.ceil(math.log2(depth / COARSEST_DEPTH)), 0)
    for level in range(coarsest_level, -1, -1):
        level_features = downsample_image(features, 2**level)
        level_hole, level_marks = (
            downsample_image(mask, 2**level) > 0 for mask in (is_hole, is_marked)
        )
        is_source = ~ndimage.maximum_filter(level_marks, PATCH_SIDE, mode="constant", cval=1)
        # A level with few sources would force unsuitable ones on all finer levels.
        min_source_count = MIN_SOURCE_RATIO * level_hole.sum() if level and offsets is None else 1
        if is_source.sum() < min_source_count:
            continue
        interpolated = level_features.copy() if offsets is None else None
        if offsets is None:
            offsets = _find_best_shift(level_features, level_hole, level_marks)
        else:
            row_count, col_count = is_source.shape
            offsets = 2 * offsets.repeat(2, 0).repeat(2, 1)[:row_count, :col_count]
        offsets = _snap_to_sources(offsets, is_source)
        targets = np.argwhere(ndimage.maximum_filter(level_hole, PATCH_SIDE)).copy(order="C")
        _vote_patches(level_features, level_hole, targets, offsets)
        if interpolated is not None:
            # A copied object matches its own source, so the search would never remove it.
            is_object = level_features[..., -1] > MAX_TEXTURE_RATIO * interpolated[..., -1]
            level_features[is_object] = interpolated[is_object]
        for _ in range(iteration_count):
            targets = targets[::-1].copy()  # Offsets propagate only in the order of the scan.
            jumps = rng.uniform(-1, 1, (257, 2))
            _improve_offsets(level_features, is_source, targets, offsets, jumps)
            _vote_patches(level_features, level_hole, targets, offsets)
        iteration_count = max(iteration_count // 2, MIN_ITERATIONS)
    return None if offsets is None else offsets[window]


def _compute_features(values: np.ndarray, is_marked: np.ndarray, window: Window) -> np.ndarray:
    """Return `values`, their gradient and their texture, interpolated over `window`'s marks."""
    planes = np.moveaxis(values, 2, 0)
    differences = compute_forward_differences(planes)
    magnitudes = np.sqrt(np.mean(differences**2, axis=(0, 1)))
    weighted = np.array([magnitudes * ~is_marked, ~is_marked], np.float32)
    sums, counts = ndimage.gaussian_filter(weighted, TEXTURE_SIGMA, axes=(1, 2))
    texture = TEXTURE_WEIGHT * np.sqrt(sums / np.maximum(counts, 1e-6))
    features = np.concatenate([planes, GRADIENT_WEIGHT * differences.mean(axis=1), [texture]])
    features[:, *window] = interpolate_into_mask(features[:, *window], is_marked[window])
    return np.ascontiguousarray(np.moveaxis(features, 0, 2))


def _find_best_shift(
    features: np.ndarray, is_hole: np.ndarray, is_marked: np.ndarray
) -> np.ndarray:
    """Return the one offset that best fits the whole hole and its border.

    From a smooth start the search would find only smooth patches, which match it best.
    """
    border = ndimage.maximum_filter(is_hole, 5) & ~is_hole
    samples = map(np.argwhere, (is_hole, border))
    points = np.concatenate([part[:: len(part) // MAX_SHIFT_SAMPLES + 1] for part in samples])
    is_inside, shape = is_hole[*points.T], (2 * MAX_SHIFT + 1,) * 2
    padded = np.pad(features, [(MAX_SHIFT,), (MAX_SHIFT,), (0,)])
    errors = sliding_window_view(padded, shape, (0, 1))[*points.T]
    errors -= features[*points.T, :, None, None]
    is_valid = sliding_window_view(np.pad(~is_marked, MAX_SHIFT), shape)[*points.T]
    weights = np.where(is_inside, INTERPOLATED_WEIGHT, 1).astype(np.float32)
    costs = np.einsum("p,pyx,pcyx,pcyx->yx", weights, is_valid, errors, errors) + 1e-4
    # Samples that fall on marks or outside give no error, so a shift must have few of them.
    valid_fractions = is_valid[is_inside].mean(axis=0)
    costs /= (is_valid.mean(axis=0) + 1e-3) * (valid_fractions + 1e-3) ** 2
    costs[valid_fractions < valid_fractions.max() / 2] = np.inf
    distances = np.abs(np.arange(-MAX_SHIFT, MAX_SHIFT + 1))
    costs *= 1 + np.hypot(ROW_SHIFT_PENALTY * distances[:, None], COL_SHIFT_PENALTY * distances)
    return np.array(np.unravel_index(costs.argmin(), shape)) - MAX_SHIFT


def _snap_to_sources(offsets: np.ndarray, is_source: np.ndarray) -> np.ndarray:
    """Return, for each pixel, the offset to the source nearest to where `offsets` points."""
    positions = np.moveaxis(np.indices(is_source.shape), 0, 2)
    rows, cols = np.unstack((positions + offsets).clip(0, positions[-1, -1]), axis=2)
    nearest = ndimage.distance_transform_edt(
        ~is_source, return_distances=False, return_indices=True
    )
    return np.ascontiguousarray(np.moveaxis(nearest[:, rows, cols], 0, 2) - positions)


@compile_kernel(fastmath=True)
def _compute_patch_cost(
    features: np.ndarray, row: int, col: int, dy: int, dx: int, limit: float
) -> float:
    """Return the squared difference of two patches, or a partial sum once it exceeds `limit`."""
    row_count, col_count, channel_count = features.shape
    flat, left = features.ravel(), max(col - PATCH_RADIUS, 0)
    length = (min(col + PATCH_RADIUS + 1, col_count) - left) * channel_count
    cost = np.float32(0)
    for y in range(max(row - PATCH_RADIUS, 0), min(row + PATCH_RADIUS + 1, row_count)):
        target = np.uint64((y * col_count + left) * channel_count)
        source = np.uint64(((y + dy) * col_count + left + dx) * channel_count)
        for index in range(np.uint64(length)):
            difference = flat[target + index] - flat[source + index]
            cost += difference * difference
        if cost > limit:
            break
    return float(cost)


@compile_kernel
def _improve_offsets(
    features: np.ndarray,
    is_source: np.ndarray,
    targets: np.ndarray,
    offsets: np.ndarray,
    jumps: np.ndarray,
) -> None:
    """Try, for each target in turn, its neighbours' offsets and `jumps` of decreasing size."""
    row_count, col_count = is_source.shape
    jump_count = int(math.log2(max(row_count, col_count)))
    for index in range(len(targets)):
        row, col = targets[index, 0], targets[index, 1]
        best_dy, best_dx = offsets[row, col, 0], offsets[row, col, 1]
        best_cost = _compute_patch_cost(features, row, col, best_dy, best_dx, 1e30)
        for trial in range(4 + jump_count):
            if trial < 4:
                sign = 2 * (trial % 2) - 1
                y = min(max(row + sign * (trial // 2), 0), row_count - 1)
                x = min(max(col + sign * (1 - trial // 2), 0), col_count - 1)
                dy, dx, limit = offsets[y, x, 0], offsets[y, x, 1], best_cost
            else:
                jump = (index * jump_count + trial) % len(jumps)
                radius = 2 ** (jump_count + 4 - trial)
                dy = best_dy + round(radius * jumps[jump, 0])
                dx = best_dx + round(radius * jumps[jump, 1])
                limit = best_cost / COHERENCE_FACTOR
            is_inside = 0 <= row + dy < row_count and 0 <= col + dx < col_count
            if is_inside and is_source[row + dy, col + dx] and (dy != best_dy or dx != best_dx):
                cost = _compute_patch_cost(features, row, col, dy, dx, limit)
                if cost < limit:
                    best_cost, best_dy, best_dx = cost, dy, dx
        offsets[row, col, 0], offsets[row, col, 1] = best_dy, best_dx


@compile_kernel(error_model="numpy")
def _vote_patches(
    features: np.ndarray,
    is_hole: np.ndarray,
    targets: np.ndarray,
    offsets: np.ndarray,
) -> None:
    """Set each hole pixel to the mean of what the patches over it give."""
    row_count, col_count, channel_count = features.shape
    for index in range(len(targets)):
        row, col = targets[index, 0], targets[index, 1]
        if not is_hole[row, col]:
            continue
        vote_count = 0
        for y in range(max(row - PATCH_RADIUS, 0), min(row + PATCH_RADIUS + 1, row_count)):
            for x in range(max(col - PATCH_RADIUS, 0), min(col + PATCH_RADIUS + 1, col_count)):
                vote_count += 1
                step, dy, dx = 1 / vote_count, offsets[y, x, 0], offsets[y, x, 1]
                for channel in range(channel_count):
                    difference = features[row + dy, col + dx, channel] - features[row, col, channel]
                    features[row, col, channel] += step * difference
