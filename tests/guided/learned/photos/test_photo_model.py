"""The pretrained photo model, on scikit-image's samples with simulated reflections."""

import hashlib

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage
from skimage import data

import refsep
from refsep.evaluation.photos.metrics import compute_scores
from refsep.guided import preview, preview_draft
from refsep.guided.annotations import rasteriser
from refsep.guided.learned.photos import backbones, refinement
from refsep.guided.learned.photos.presence import estimate_presence
from refsep.guided.learned.photos.propagation import compute_similarity
from refsep.guided.learned.photos.pyramid import Pyramid
from refsep.guided.learned.photos.semantic import NETWORK_PIXELS, choose_network_shape
from refsep.guided.photo import WORKING_PIXELS, Photo
from refsep.numerics.resampling import downsample_image, upsample_image
from refsep.numerics.srgb import decode_srgb

SCENE = 0.8 * downsample_image(decode_srgb(data.coffee() / 255), 2)
ROOM = downsample_image(decode_srgb(data.astronaut()[:400] / 255), 2)
REFLECTION = 0.15 * ndimage.gaussian_filter(
    np.pad(ROOM, [(0, 0), (22, 22), (0, 0)], "edge"), (3, 3, 0)
)


def test_the_automatic_result_is_nearer_the_scene_than_the_photo():
    image = SCENE + REFLECTION
    before, after = (compute_scores(x, SCENE) for x in (image, refsep.separate(image).transmission))
    assert after.psnr > before.psnr + 2
    assert after.edge > before.edge


def test_a_photo_without_glass_is_nearly_unchanged():
    assert compute_scores(refsep.separate(SCENE).transmission, SCENE).psnr > 35


@pytest.mark.parametrize("factor", [1, 2])
def test_a_strong_veil_counts_as_absent_and_a_small_lamp_as_present(factor):
    reflection = np.full(SCENE.shape, 0.1)

    def estimate_with_size():
        image, layer = (downsample_image(x, factor) for x in (SCENE + reflection, reflection))
        return estimate_presence(image, refinement.compute_difference(image, layer))

    assert estimate_with_size() == 0
    reflection[20:32, 20:32] = 0.3
    assert estimate_with_size() == 1


def test_a_raised_black_level_is_not_a_reflection():
    assert not refsep.separate(0.03 + SCENE).reflection.any()


def test_a_stroke_removes_a_coloured_reflection():
    rows, cols = np.indices((72, 96))
    scene = np.where((cols > 70)[..., None], [0.5, 0.45, 0.3], [0.1, 0.12, 0.15])
    lamp = np.hypot(rows - 36, cols - 28) < 12
    image = scene + ndimage.gaussian_filter(lamp[..., None] * [0.25, 0.1, 0.02], (1, 1, 0))
    annotations = [
        refsep.Stroke([(36, 28)], "reflection", 18),
        refsep.Stroke([(5, 70), (66, 70)], "transmission", 4),
        refsep.Clear([(8, 55)], 5),
    ]
    error = refsep.separate(image, annotations).transmission - scene
    assert np.abs(error[lamp].mean(axis=0)).max() < 0.04
    assert np.abs(error[:, 60:]).mean() < 0.02


@pytest.mark.parametrize("has_scene_stroke", [False, True])
def test_a_painted_lampshade_goes_even_with_a_thin_scene_stroke_beside_it(has_scene_stroke):
    scene = 0.01 + 0.5 * downsample_image(decode_srgb(data.hubble_deep_field()[:600] / 255), 2)
    lamp = np.zeros_like(scene)
    lamp[140:165, 200:245] = np.linspace(0.6, 1.2, 45)[:, None] * [0.5, 0.3, 0.1]
    image = (scene + ndimage.gaussian_filter(lamp, (0.7, 0.7, 0))).clip(0, 1)
    strokes = [refsep.Stroke([(152, 208), (152, 237)], "reflection", 22)]
    strokes += [refsep.Stroke([(167, 195), (167, 250)], "transmission", 1.5)] * has_scene_stroke
    remaining = refsep.separate(image, strokes).transmission - scene
    assert np.abs(remaining[140:165, 200:245]).sum() < 0.1 * lamp.sum()


def test_a_face_under_a_scene_stroke_keeps_its_light():
    scene, face = 0.8 * ROOM, np.s_[45:78, 98:126]
    strokes = [
        refsep.Stroke([(50, 112), (70, 112)], "transmission", 18),
        refsep.Stroke([(170, 60), (180, 200)], "reflection", 20),
    ]
    image = scene + 0.2 * ndimage.gaussian_filter(SCENE[:, :256], (3, 3, 0))
    result = refsep.separate(image, strokes).transmission
    assert result[face].mean() == pytest.approx(scene[face].mean(), rel=0.12)


def test_a_stroke_across_lettering_removes_the_streak_and_keeps_the_letters():
    canvas = Image.new("L", (300, 200))
    ImageDraw.Draw(canvas).text((40, 60), "HARBOUR\nOFFICE 12", 255, ImageFont.load_default(26))
    letters = np.asarray(canvas)[..., None] / 255
    scene = SCENE.copy()
    scene[50:135, 25:200] = 0.02
    scene += 0.4 * letters
    rows, cols = np.indices(scene.shape[:2])
    streak = np.exp(-(((cols - rows) / 18) ** 2))[..., None] * [0.1, 0.08, 0.01]
    stroke = refsep.Stroke([(50, 50), (135, 135)], "reflection", 25)
    result = refsep.separate(scene + streak, [stroke]).transmission
    is_crossed, is_letter = np.abs(cols - rows) < 25, letters[..., 0] > 0.9
    assert result[is_crossed & is_letter].mean() > 0.9 * scene[is_crossed & is_letter].mean()
    assert np.abs(result - scene)[124:134, 124:134].mean() < 0.02


@pytest.mark.parametrize(("pixels", "factor"), [(10_000, 8), (600 * 900, 1)])
def test_a_stroke_removes_blinds_that_are_three_pixels_wide(pixels, factor):
    scene = upsample_image(SCENE, (600, 900), 3).clip(0, 1)
    blinds = 0.06 * (np.arange(600) % 6 < 3)[:, None, None]
    photo = Photo(scene + blinds.astype(np.float32), pixels=pixels)
    assert photo.factor == factor
    result = refsep.separate(photo, [refsep.Stroke([(300, 450)], "reflection", 200)]).transmission
    remaining = (result - scene)[204:396, 350:550].reshape(32, 6, -1).mean(axis=(0, 2))
    assert np.ptp(remaining) < 0.25 * 0.06


def test_a_draft_is_nearer_the_next_preview_than_the_previous_one_is():
    photo = Photo(SCENE + REFLECTION)
    strokes = [
        refsep.Stroke([(100, 100), (150, 60)], "reflection", 25),
        refsep.Clear([(60, 200)], 40),
    ]
    previous, draft = preview(photo, strokes[:1]), preview_draft(photo, strokes)
    expected = preview(photo, strokes).reflection
    assert np.std(draft.reflection - expected) < 0.7 * np.std(previous.reflection - expected)


def test_a_cached_estimate_has_no_draft():
    photo, strokes = Photo(SCENE[:64, :64]), [refsep.Stroke([(30, 30)], "reflection", 9)]
    preview(photo, strokes)
    assert preview_draft(photo, [*strokes, refsep.RemovalStrength(0.5)]) is None


def test_similarity_is_highest_on_cells_like_the_marked_ones():
    descriptors = np.eye(3, dtype=np.float32)[[[0, 1, 2], [2, 1, 0]]]
    label_map = np.zeros((10, 15), np.uint8)
    label_map[1:3, :5], label_map[:5, 5:10] = rasteriser.REFLECTION, rasteriser.TRANSMISSION
    cell_centres = compute_similarity(descriptors, label_map)[:, 2::5, 2::5]
    np.testing.assert_allclose(
        cell_centres, np.moveaxis(descriptors, 2, 0)[[0, 0, 1, 1]], atol=1e-6
    )
    assert not compute_similarity(descriptors, 0 * label_map).any()


def test_a_marked_cell_does_not_resemble_the_other_layers_strokes():
    label_map = np.zeros((16, 80), np.uint8)
    label_map[:, :32], label_map[:, 48:] = rasteriser.REFLECTION, rasteriser.TRANSMISSION
    similarity = compute_similarity(np.ones((1, 5, 1), np.float32), label_map)
    expected = [[1, 1, 0, 0], [1, 1, 1, 1], [0, 0, 1, 1]]
    np.testing.assert_allclose(similarity[:, 8, [0, 40, 79]].T, expected, atol=0.05)


def test_a_thin_scene_stroke_inside_a_reflection_stroke_claims_no_cell():
    label_map = np.full((16, 32), rasteriser.REFLECTION, np.uint8)
    label_map[7:9] = rasteriser.TRANSMISSION
    similarity = compute_similarity(np.eye(2, dtype=np.float32)[None], label_map)
    assert similarity[:2].min() > 0.4
    assert not similarity[2:].any()


def test_a_difference_converts_back_to_its_reflection():
    image, fraction = np.random.default_rng(0).random((2, 100))
    difference = refinement.compute_difference(image, fraction * image)
    np.testing.assert_allclose(refinement.compute_reflection(image, difference), fraction * image)


@pytest.mark.parametrize("pixels", [WORKING_PIXELS, 20_000])
def test_a_highlight_far_above_white_acts_as_a_white_one(pixels):
    results = []
    for value in (1, 1e5):
        image = (SCENE + REFLECTION).astype(np.float32)
        image[50:53, 60:63] = value
        stroke = refsep.Stroke([(100, 150)], "reflection", 20)
        results.append(refsep.separate(Photo(image, pixels), [stroke]).reflection)
        results[-1][50:53, 60:63] = 0
    np.testing.assert_allclose(*results, atol=1e-5)


@pytest.mark.parametrize("shape", [(15, 200_000), (300_000, 8)])
def test_a_narrow_strip_has_a_bounded_coarse_size(shape):
    coarse_shape = Pyramid(Photo(np.zeros(shape, np.float32))).coarse_image.shape
    assert np.prod(coarse_shape[:2]) <= WORKING_PIXELS
    assert np.prod(choose_network_shape(coarse_shape)) <= NETWORK_PIXELS


@pytest.fixture
def model_directory(tmp_path, monkeypatch):
    """A directory for one small backbone, which no server provides."""
    backbone = backbones.Backbone("unsupported://small", hashlib.sha256(b"weights").hexdigest())
    monkeypatch.setattr(backbones, "BACKBONES", {"small.safetensors": backbone})
    monkeypatch.setenv("REFSEP_MODELS", str(tmp_path))
    return tmp_path


def test_a_backbone_in_the_named_directory_needs_no_download(model_directory):
    (model_directory / "small.safetensors").write_bytes(b"weights")
    assert backbones.fetch_backbones() == model_directory


@pytest.mark.parametrize("content", [None, b"other weights"])
def test_an_unavailable_backbone_gives_one_line_with_the_remedy(model_directory, content):
    if content:
        (model_directory / "small.safetensors").write_bytes(content)
    with pytest.raises(refsep.InputError, match=r"^[^\n]*small.safetensors.*REFSEP_MODELS[^\n]*$"):
        backbones.fetch_backbones()


def test_a_read_only_model_directory_is_replaced_by_a_temporary_one(model_directory, monkeypatch):
    monkeypatch.setattr(backbones.os, "access", lambda path, mode: False)
    monkeypatch.setattr(
        "pooch.retrieve", lambda url, sha256, name, path, **_: (path / name).touch()
    )
    assert (backbones.fetch_backbones() / "small.safetensors").exists()
    assert not any(model_directory.iterdir())
