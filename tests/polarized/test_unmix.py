import itertools

import numpy as np
import pytest
from scipy import ndimage

from refsep import InputError, unmix
from refsep.evaluation import polarizer_camera
from refsep.evaluation.polarizer_camera import CameraConfig
from refsep.polarized.methods import METHODS
from tests.polarized.helpers import (
    FOUR_ANGLES,
    PAPER,
    PHYSICAL,
    compute_error,
    normalise_columns,
    quantise,
    simulate_captures,
)


@pytest.mark.parametrize("mixing", [PAPER, PHYSICAL, FOUR_ANGLES])
@pytest.mark.parametrize("exponent", [0.35, 0.45, 1.0, 1.5])
def test_unmix_estimates_mixing_and_gamma(layers, mixing, exponent):
    result = unmix(simulate_captures(mixing, layers, exponent))
    assert result.note is None
    assert result.gamma == pytest.approx(1 / exponent, rel=0.05)
    np.testing.assert_allclose(
        normalise_columns(result.mixing), normalise_columns(mixing), atol=0.015
    )
    assert compute_error(result.transmission, layers[0]) < 0.012
    assert compute_error(result.reflection, layers[1]) < 0.02
    assert not result.model.mixing_polynomials[..., 1:].any()
    assert (result.model.homographies == np.eye(3)).all()


@pytest.mark.parametrize("method", METHODS)
def test_layers_reconstruct_the_captures(colour_layers, method):
    captures = simulate_captures(PHYSICAL, colour_layers, 0.45)
    result = unmix(captures, method=method)
    rebuilt = np.tensordot(result.mixing, [result.transmission, result.reflection], 1)
    assert np.abs(rebuilt - captures**result.gamma).mean() < 1e-3
    assert method == "gradient" or result.gamma == 1


def test_explicit_gamma_is_not_estimated(layers):
    assert unmix(simulate_captures(PAPER, layers, 0.5), gamma=2).gamma == 2


@pytest.mark.parametrize("method", METHODS)
def test_result_is_invariant_to_capture_order(layers, method):
    captures = simulate_captures(FOUR_ANGLES[:3], layers)
    captures[1] = ndimage.shift(captures[1], (1.5, -2.2))
    expected = unmix(captures, method=method)
    for order in ([2, 0, 1], [1, 2, 0]):
        result = unmix(captures[order], method=method)
        np.testing.assert_allclose(result.transmission, expected.transmission, atol=1e-4)
        np.testing.assert_allclose(result.mixing, expected.mixing[order], atol=1e-5)


@pytest.mark.parametrize("method", ["ica", "kica"])
def test_published_methods_separate_independent_pixels(method):
    rng = np.random.default_rng(0)
    sources = np.array([rng.exponential(size=(40, 50)), rng.uniform(-2, 2, size=(40, 50))])
    result = unmix(np.tensordot(PHYSICAL, sources, 1), method=method)
    for layer, source in zip((result.transmission, result.reflection), sources, strict=True):
        assert np.corrcoef(layer.ravel(), source.ravel())[0, 1] > 0.995


def test_transmission_preserves_colour_balance_and_mean(colour_layers):
    captures = simulate_captures(
        PAPER, colour_layers * np.reshape([1, 1, 1, 0.4, 0.6, 1], (2, 1, 1, 3)), 0.45
    )
    result = unmix(captures)
    gains = result.transmission.mean(axis=(0, 1)) / colour_layers[0].mean(axis=(0, 1))
    assert np.ptp(gains) < 0.01
    saved, _ = result.in_shot_units()
    assert saved.mean() == pytest.approx(captures[0].mean(), rel=0.1)
    assert saved.min() >= 0 and np.percentile(saved, 99.5) <= 1


def test_negative_channels_are_preserved(colour_layers):
    vivid = colour_layers.copy()
    vivid[:, :10, :10, 2] = [[[-0.05]], [[0]]]
    assert unmix(np.tensordot(PHYSICAL, vivid, 1)).transmission[:10, :10, 2].max() < -0.02


def test_clipped_highlights_and_black_borders_are_ignored(layers):
    captures = simulate_captures(2 * PHYSICAL, layers)
    assert (captures[1] == 1).mean() > 0.1
    captures[0, :9], captures[1, :, -12:] = 0, 0
    result = unmix(captures)
    np.testing.assert_allclose(
        normalise_columns(result.mixing), normalise_columns(PHYSICAL), atol=0.015
    )


def test_unclipped_captures_replace_clipped_values(layers):
    captures = simulate_captures(np.array([[0.6, 0.1], [0.6, 0.35], [0.6, 1.0]]), layers)
    clipped = captures[2] == 1
    assert clipped.mean() > 0.1
    assert compute_error(unmix(captures).reflection[clipped], layers[1][clipped]) < 0.02


def test_layers_are_aligned_to_the_least_reflective_capture(layers):
    captures = np.tensordot(PHYSICAL, ndimage.gaussian_filter(layers, (0, 0.7, 0.7)), 1)
    ground_truth = 0.4 * captures[0] - 0.1 * captures[1]
    captures[1] = ndimage.shift(ndimage.rotate(captures[1], 2, reshape=False), (6.4, -9.7))
    result = unmix(quantise(captures[::-1]))
    inside = np.s_[20:-20, 20:-20]
    assert compute_error(result.transmission[inside], ground_truth[inside] / 0.15) < 0.01
    assert np.isfinite(result.transmission).all() and np.isfinite(result.reflection).all()


def test_spatially_varying_mixing_beats_uniform_mixing(layers):
    crosstalk = np.linspace(0.03, 0.25, layers.shape[2])
    captures = quantise(0.5 * layers[0] + np.array([crosstalk * layers[1], 0.45 * layers[1]]))
    result = unmix(captures)
    assert result.model.mixing_polynomials[..., 1:].any()
    best_uniform_error = min(
        compute_error(captures[0] - k * captures[1], layers[0]) for k in np.linspace(0, 0.6, 61)
    )
    assert compute_error(result.transmission, layers[0]) < best_uniform_error / 3


def test_a_defocused_reflection_is_removed(layers):
    soft = np.array([layers[0], ndimage.gaussian_filter(layers[1], 6)])
    captures = simulate_captures(PHYSICAL, soft, 0.45)
    assert (
        compute_error(unmix(captures).transmission, soft[0])
        < compute_error(captures[0] ** (1 / 0.45), soft[0]) / 4
    )


def test_reflection_free_capture_is_returned_unchanged(layers):
    captures = simulate_captures(np.array([[0.5, 0.4], [0.55, 0]]), layers, 0.45)
    result = unmix(captures)
    np.testing.assert_allclose(result.in_shot_units()[0], captures[1], atol=0.004)
    assert compute_error(result.reflection, layers[1]) < 0.02


def test_model_mismatch_returns_a_capture_with_a_note(layers):
    # The reflected room has changed between the captures.
    captures = quantise(0.5 * layers[0] + np.array([0.3 * layers[1, ::-1], 0.4 * layers[1]]))
    result = unmix(captures)
    assert "least reflective shot" in result.note
    np.testing.assert_allclose(result.in_shot_units()[0], captures[0], atol=1e-5)


def test_progress_is_monotonic_and_ends_at_one(layers):
    fractions = []
    unmix(simulate_captures(PAPER, layers), progress=fractions.append)
    assert fractions == sorted(fractions) and fractions[-1] == 1


@pytest.mark.parametrize("method", METHODS)
def test_invalid_captures_raise_input_error(layers, colour_layers, method):
    a, b = simulate_captures(PAPER, layers)
    cases = [
        ([a], "two or more"),
        (a, "two or more"),
        (colour_layers[0], "two or more"),
        ([a] * 65, "limit"),
        ([a, a], "identical"),
        ([a, quantise(0.6 * a)], "identical"),
        ([a, np.roll(a, 5, axis=1)], "identical"),
        (list(layers), "same scene"),
        ([a, b, layers[0].T[:200, :200].repeat(2, axis=1)[:, :256]], "same scene"),
        ([a, b[:-1]], "differ in size"),
        ([a, colour_layers[0]], "grey"),
        ([a, np.where(b > 0.5, np.nan, b)], "NaN"),
        ([a, 0 * b], "blank"),
        ([a, (255 * b).astype(np.uint8)], "floats"),
    ]
    for captures, cause in cases:
        with pytest.raises(InputError, match=cause):
            unmix(captures, method=method)


@pytest.mark.parametrize(
    "options", [{"method": "pca"}, {"contrast": "x"}, {"gamma": 0}, {"gamma": np.nan}]
)
def test_invalid_options_raise_input_error(layers, options):
    with pytest.raises(InputError, match=next(iter(options))):
        unmix(simulate_captures(PAPER, layers), **options)


def test_odd_shapes_and_scales_give_finite_layers(layers):
    shapes = [(8, 8), (9, 256), (200, 8), (49, 50), (65, 130)]
    for (rows, cols), scale, method in itertools.product(shapes, (1e-3, 4e3), METHODS):
        picked = layers[:, :: 200 // rows, :: 256 // cols][:, :rows, :cols]
        result = unmix(scale * simulate_captures(PHYSICAL, picked), method=method)
        assert result.transmission.shape == (rows, cols)
        assert np.isfinite([result.transmission, result.reflection]).all()


def test_capture_limit_is_checked_before_an_iterator_is_exhausted(layers):
    with pytest.raises(InputError, match="limit"):
        unmix(itertools.repeat(layers[0]))


@pytest.mark.parametrize("exposures", [[1], [1, 0], [1, np.nan], [1, None], "ab"])
def test_invalid_exposures_raise_input_error(layers, exposures):
    with pytest.raises(InputError, match="exposures"):
        unmix(simulate_captures(PAPER, layers), exposures=exposures)


@pytest.mark.parametrize("method", METHODS)
def test_inputs_are_not_modified(layers, method):
    captures = simulate_captures(2 * PHYSICAL, layers).astype(np.float32)
    captures[0, :9] = 0
    expected = captures.copy()
    unmix(captures, method=method)
    np.testing.assert_array_equal(captures, expected)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("highlights", [(1e3, 1e3), (0, 1e5)])
def test_extreme_highlight_leaves_distant_pixels_unchanged(colour_layers, method, highlights):
    captures = simulate_captures(PHYSICAL, colour_layers)
    expected = unmix(captures, method=method)
    captures[:, 20:23, 30:33] += np.reshape(highlights, (2, 1, 1, 1))
    actual = unmix(captures, method=method)
    for layers in zip(actual.in_shot_units(), expected.in_shot_units(), strict=True):
        assert np.abs(np.subtract(*layers))[60:].max() < 0.01


@pytest.mark.parametrize("method", ["gradient", "kica"])
@pytest.mark.parametrize(("turn_count", "col_step"), [(1, 1), (2, 1), (3, 1), (0, -1), (1, -1)])
def test_rotated_or_mirrored_capture_gives_the_same_layers(layers, method, turn_count, col_step):
    first, second = simulate_captures(PHYSICAL, layers)
    expected = unmix([first, second], method=method)
    actual = unmix([first, np.rot90(second[:, ::col_step], turn_count)], method=method)
    np.testing.assert_array_equal(actual.transmission, expected.transmission)


def test_white_balance_change_is_undone(colour_layers):
    gains = np.reshape([1, 1, 1, 1.15, 1, 0.85, 0.9, 1, 1.1], (3, 1, 1, 3))
    mixing = np.vstack([PHYSICAL, [0.5, 0.25]])
    result = unmix(quantise(gains * np.tensordot(mixing, colour_layers, 1)))
    np.testing.assert_allclose(result.model.channel_gains, gains.squeeze(), atol=0.02)
    assert compute_error(result.transmission, colour_layers[0]) < 0.015


def test_constant_white_balance_gives_unit_gains(colour_layers):
    assert (unmix(simulate_captures(PHYSICAL, colour_layers)).model.channel_gains == 1).all()


def test_weakly_polarized_jpeg_pair_is_improved_with_a_note(layers):
    linear_values = np.tensordot([[0.70, 0.30], [0.74, 0.26]], layers, 1)
    camera = CameraConfig(exponent=0.45, jpeg_quality=92)
    captures = polarizer_camera.simulate_captures(linear_values, camera, np.random.default_rng(0))
    result = unmix(captures)
    assert "weakly polarized" in result.note and not result.is_fallback
    assert compute_error(result.transmission, layers[0]) < 0.7 * compute_error(
        linear_values[1], layers[0]
    )


@pytest.mark.parametrize("layer_index", [0, 1])
def test_clipped_highlight_goes_to_the_layer_that_causes_it(layers, layer_index):
    y, x = np.ogrid[:200, :256]
    sources = 0.25 * layers
    sources[layer_index] += (1.15, 2.6)[layer_index] * np.exp(
        -((y - 100) ** 2 + (x - 128) ** 2) / 1500
    )
    mixing = np.array([[0.7, 0.2], [0.8, 0.6]])
    captures = simulate_captures(mixing, sources)
    is_clipped = captures[1] == 1
    assert is_clipped.sum() > 200
    result = unmix(captures, exposures=[1, 1])
    actual = result.mixing[0, 0] * result.transmission
    inverse = 0.7 * np.tensordot(np.linalg.inv(mixing)[0], captures, 1)
    errors = np.abs([actual, inverse] - 0.7 * sources[0])[:, is_clipped].mean(axis=1)
    assert errors[0] < 0.8 * errors[1]
