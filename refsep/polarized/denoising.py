"""The maximum a posteriori estimate of both layers under the patch prior.

Inverting the mixing matrix amplifies noise, and gives it opposite signs in the two layers. In each
8×8 patch, each layer takes the DCT variances of its most probable prior component, and a 2×2
Wiener filter per frequency uses that correlation: noise is removed from one layer wherever the
other is smooth enough to reveal it.
"""

import functools
from typing import NamedTuple

import numpy as np

from refsep.numerics.resampling import downsample_image, upsample_image
from refsep.polarized.noise import NoiseModel, PatchStatistics, fit_noise_model
from refsep.prior.patches import BASIS, PATCH_SIZE
from refsep.prior.storage import load_prior
from refsep.utils.kernels import compile_kernel
from refsep.utils.parallel import make_chunk_slices, thread_map
from refsep.utils.progress import Progress, ignore_progress

COMPONENT_COUNT = 50
PRIOR_MEAN_LEVEL = 0.45  # of the photos that the prior was trained on
SCALE_FACTOR = 4
MIN_IMAGE_SIZE = 32
# The stride grows with the image, so that about this many patches are filtered.
TARGET_PATCH_COUNT = 40_000
STRIDE_RANGE = (2, 7)
CHUNK_PATCH_COUNT = 1_000
SAMPLE_PATCH_COUNT = 2_000
CHUNK_BATCH_SIZE = 64

WINDOW = np.kaiser(PATCH_SIZE, 2).astype(np.float32)
# The 63 DCT functions of the prior, then the patch mean.
ANALYSIS = np.vstack([BASIS, np.full(PATCH_SIZE**2, PATCH_SIZE**-2)]).T.astype(np.float32)
SYNTHESIS = np.vstack([BASIS, 0 * BASIS[0]]).astype(np.float32) * np.outer(WINDOW, WINDOW).ravel()
# Luminance and two colour differences, whose noise is nearly uncorrelated.
OPPONENT_COLOURS = np.array([[2, 2, 2], [3, 0, -3], [1.5, -3, 1.5]], np.float32) / 6


class _ComponentTable(NamedTuple):
    """The log posterior of each component as `coefficients**2 @ weights + offsets`."""

    weights: np.ndarray  # (channels, 2, 64, components)
    offsets: np.ndarray  # (channels, 2, components)
    noise_levels: np.ndarray  # (channels, 2): the noise variance that the table assumes


def denoise_layers(
    layers: np.ndarray,
    mixing: np.ndarray,
    unmixing: np.ndarray,
    max_value: float,
    progress: Progress = ignore_progress,
) -> np.ndarray:
    """Return `(2, rows, cols, channels)` float32 `layers` without their anticorrelated noise.

    `mixing` `(captures, 2)` gives the captures from the layers, and `unmixing` `(2, captures)` gave
    the layers. Values beyond `max_value` are read as `max_value`.
    """
    shape = layers.shape[1:]
    if min(shape[:2]) < MIN_IMAGE_SIZE:
        return layers
    denoised = _PatchFilter(layers, mixing, unmixing, max_value).apply(progress)
    if min(shape[:2]) < SCALE_FACTOR * MIN_IMAGE_SIZE:
        return denoised

    # The filter keeps patch means, so the lowest frequencies are filtered at a coarser scale.
    coarse = np.array([downsample_image(layer, SCALE_FACTOR) for layer in denoised])
    corrections = denoise_layers(coarse, mixing, unmixing, max_value) - coarse

    def add_correction(row_slice: slice) -> None:
        window = row_slice, slice(0, shape[1])
        for layer, correction in zip(denoised, corrections, strict=True):
            layer[row_slice] += upsample_image(correction, shape, SCALE_FACTOR, window)

    thread_map(add_correction, make_chunk_slices(shape[0], 128))
    return denoised


@functools.cache
def _load_prior_variances() -> tuple[np.ndarray, np.ndarray]:
    """Return each component's log weight, and its 64 variances; the last one is unused."""
    prior = load_prior(COMPONENT_COUNT)
    variances = np.diagonal(prior.covariances, axis1=1, axis2=2)
    return np.log(prior.weights), np.pad(variances, ((0, 0), (0, 1)), constant_values=1)


class _PatchFilter:
    """The Wiener filter at one scale, with its noise model fitted to a sample of patches."""

    def __init__(
        self, layers: np.ndarray, mixing: np.ndarray, unmixing: np.ndarray, max_value: float
    ) -> None:
        self.layers, self.max_value = layers, np.float32(max_value)
        self.mixing, self.unmixing = mixing.astype(np.float32), unmixing.astype(np.float32)
        self.colours = OPPONENT_COLOURS if layers.shape[3] == 3 else np.ones((1, 1), np.float32)
        limits = np.array(layers.shape[1:3]) - PATCH_SIZE + 1
        corners = np.random.default_rng(0).integers(limits, size=(SAMPLE_PATCH_COUNT, 2))
        sample = self._compute_coefficients(corners)
        statistics = PatchStatistics.from_coefficients(sample, self.mixing)
        # Overlapping patches repeat the same noise, so a small image has fewer independent ones.
        redundancy = max(1.0, SAMPLE_PATCH_COUNT * PATCH_SIZE**2 / limits.prod())
        self.noise: NoiseModel = fit_noise_model(sample, statistics, self.unmixing, redundancy)
        log_weights, variances = _load_prior_variances()
        self.variances = variances.astype(np.float32)

        # The table serves all patches, whose coefficients are rescaled to its noise level.
        covariances = self.noise.compute_covariances(statistics, self.unmixing)
        typical_noise = np.median(covariances[:, ::2], axis=2)
        means = np.abs(sample[0, :, :, -1]).mean(axis=1) + 1e-20
        noise_levels = typical_noise * (PRIOR_MEAN_LEVEL / means) ** 2
        totals = variances.T + noise_levels[..., None, None] * self.noise.spectra[:, None, :, None]
        weights = -0.5 / totals
        weights[:, :, -1] = 0
        self.table = _ComponentTable(
            weights.astype(np.float32),
            (log_weights - 0.5 * np.log(totals).sum(axis=2)).astype(np.float32),
            noise_levels.astype(np.float32),
        )

    def apply(self, progress: Progress) -> np.ndarray:
        """Return the filtered layers."""
        if not self.noise.spectra.any():
            return self.layers
        rows, cols = self.layers.shape[1:3]
        stride = int(np.clip(np.sqrt(rows * cols / TARGET_PATCH_COUNT), *STRIDE_RANGE))
        (tops, row_weights), (lefts, col_weights) = (
            _make_patch_grid(size, stride) for size in (rows, cols)
        )
        output = self.layers.copy()
        inverse_colours = np.linalg.inv(self.colours)

        def filter_chunk(chunk: slice) -> None:
            grid = np.stack(np.meshgrid(tops[chunk], lefts, indexing="ij"), axis=2).reshape(-1, 2)
            for part in make_chunk_slices(len(grid), CHUNK_PATCH_COUNT):
                noise = self._estimate_noise(grid[part])
                _subtract_patches(
                    output, noise, grid[part], inverse_colours, row_weights, col_weights
                )

        # Only adjacent chunks overlap, so all even chunks run in parallel, then all odd ones.
        chunk_size = max(CHUNK_PATCH_COUNT // len(lefts), PATCH_SIZE // stride + 1)
        chunks = make_chunk_slices(len(tops), chunk_size)
        done_count = 0
        for phase in (chunks[::2], chunks[1::2]):
            for batch in make_chunk_slices(len(phase), CHUNK_BATCH_SIZE):
                done_count += len(thread_map(filter_chunk, phase[batch]))
                progress(done_count / len(chunks))
        return output

    def _compute_coefficients(self, corners: np.ndarray) -> np.ndarray:
        """Return `(channels, 2, patches, 64)` DCT coefficients in opponent colours."""
        return _gather_patches(self.layers, corners, self.colours, self.max_value) @ ANALYSIS

    def _estimate_noise(self, corners: np.ndarray) -> np.ndarray:
        """Return the posterior mean of the noise in the patches at `corners`, times `WINDOW`."""
        coefficients = self._compute_coefficients(corners)
        statistics = PatchStatistics.from_coefficients(coefficients, self.mixing)
        covariances = self.noise.compute_covariances(statistics, self.unmixing)
        scales = covariances[:, ::2] / self.table.noise_levels[..., None]
        scores = np.square(coefficients) @ self.table.weights
        _replace_with_noise(
            coefficients, scores, self.table.offsets, scales, self.variances, covariances,
            self.noise.spectra,
        )  # fmt: skip
        return coefficients @ SYNTHESIS


def _make_patch_grid(size: int, stride: int) -> tuple[np.ndarray, np.ndarray]:
    """Return patch starts that cover `range(size)`, and the inverse of their summed windows."""
    starts = np.append(np.arange(0, size - PATCH_SIZE, stride), size - PATCH_SIZE)
    coverage = np.convolve(np.bincount(starts), WINDOW)
    return starts, (1 / coverage).astype(np.float32)


@compile_kernel(fastmath=True)
def _gather_patches(
    layers: np.ndarray, corners: np.ndarray, colours: np.ndarray, max_value: float
) -> np.ndarray:
    channel_count = len(colours)
    patches = np.empty((channel_count, 2, len(corners), PATCH_SIZE**2), np.float32)
    lines = layers.reshape(2, layers.shape[1], -1)
    values = np.empty(PATCH_SIZE**2 * channel_count, np.float32)
    width = PATCH_SIZE * channel_count
    for layer in range(2):
        for index in range(len(corners)):
            for row in range(PATCH_SIZE):
                line = lines[layer, corners[index, 0] + row, corners[index, 1] * channel_count :]
                target = values[row * width :]
                for col in range(width):
                    target[col] = min(max(line[col], -max_value), max_value)
            for channel in range(channel_count):
                patch = patches[channel, layer, index]
                if channel_count == 1:
                    for pixel in range(PATCH_SIZE**2):
                        patch[pixel] = values[pixel]
                    continue
                red, green, blue = colours[channel, 0], colours[channel, 1], colours[channel, 2]
                for pixel in range(PATCH_SIZE**2):
                    patch[pixel] = (
                        red * values[3 * pixel]
                        + green * values[3 * pixel + 1]
                        + blue * values[3 * pixel + 2]
                    )
    return patches


@compile_kernel(fastmath=True, error_model="numpy")
def _replace_with_noise(
    coefficients: np.ndarray,
    scores: np.ndarray,
    offsets: np.ndarray,
    scales: np.ndarray,
    variances: np.ndarray,
    covariances: np.ndarray,
    spectra: np.ndarray,
) -> None:
    """Overwrite each pair of coefficients x with N (V + N)⁻¹ x, its expected noise."""
    components = np.zeros(2, np.int64)
    for channel in range(len(coefficients)):
        spectrum = spectra[channel]
        for index in range(coefficients.shape[2]):
            for layer in range(2):
                scale, best = scales[channel, layer, index], np.float32(-3e38)
                for component in range(len(variances)):
                    score = scores[channel, layer, index, component]
                    score += scale * offsets[channel, layer, component]
                    if score > best:
                        best, components[layer] = score, component
            # Dividing by the first scale keeps the determinant within the range of float32.
            unit = np.float32(1) / scales[channel, 0, index]
            second_scale = scales[channel, 1, index] * unit
            first_noise = covariances[channel, 0, index] * unit
            cross_noise = covariances[channel, 1, index] * unit
            second_noise = covariances[channel, 2, index] * unit
            first_variances, second_variances = variances[components[0]], variances[components[1]]
            first, second = coefficients[channel, 0, index], coefficients[channel, 1, index]
            for frequency in range(PATCH_SIZE**2):
                power = spectrum[frequency]
                a = first_variances[frequency] + power * first_noise
                b = power * cross_noise
                c = second_scale * second_variances[frequency] + power * second_noise
                gain = power / (a * c - b * b)
                p = gain * (c * first[frequency] - b * second[frequency])
                q = gain * (a * second[frequency] - b * first[frequency])
                first[frequency] = first_noise * p + cross_noise * q
                second[frequency] = cross_noise * p + second_noise * q


@compile_kernel(fastmath=True)
def _subtract_patches(
    layers: np.ndarray,
    patches: np.ndarray,
    corners: np.ndarray,
    inverse_colours: np.ndarray,
    row_weights: np.ndarray,
    col_weights: np.ndarray,
) -> None:
    channel_count = len(inverse_colours)
    values = np.empty(PATCH_SIZE**2, np.float32)
    for layer in range(2):
        for index in range(len(corners)):
            top, left = corners[index, 0], corners[index, 1]
            for channel in range(channel_count):
                values[:] = 0
                for source in range(channel_count):
                    weight, patch = inverse_colours[channel, source], patches[source, layer, index]
                    for pixel in range(PATCH_SIZE**2):
                        values[pixel] += weight * patch[pixel]
                weights = col_weights[left:]
                for row in range(PATCH_SIZE):
                    line, weight = layers[layer, top + row, left:], row_weights[top + row]
                    for col in range(PATCH_SIZE):
                        line[col, channel] -= weight * weights[col] * values[row * PATCH_SIZE + col]
