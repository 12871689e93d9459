import io
import json
from dataclasses import replace

import numpy as np
import pytest
import skimage.data
from PIL import Image

from refsep import Haze, InputError, Pick, Stroke, Undecided, load_annotations, save_annotations
from refsep.guided.annotations import fit_annotations
from refsep.guided.annotations.patches import compute_patch_luminance
from refsep.images.curves import SRGB

PHOTO = Image.fromarray(skimage.data.astronaut()[:240, 80:400])
STROKE = Stroke([(9.5, 19.5), (239, 319)], "reflection", 8)


def read_encoded(photo):
    return np.asarray(photo) / np.float32(255)


def read_decoded(photo):
    return SRGB.decode(read_encoded(photo))


def compress_jpeg(photo):
    photo.save(buffer := io.BytesIO(), "JPEG", quality=60)
    return Image.open(buffer)


def make_pick(image, row, col, size):
    """The variation along the columns is transmission, and the rest is reflection."""
    patch = compute_patch_luminance(image, row, col, size)
    patch -= patch.mean()
    transmission = np.tile(patch.mean(axis=0), (8, 1))
    return Pick(row, col, size, transmission, patch - transmission, 0.5, (1, 2), "hash")


def assert_sums_to_patch(pick, image):
    patch = compute_patch_luminance(image, pick.row, pick.col, pick.size)
    np.testing.assert_allclose(pick.transmission + pick.reflection, patch - patch.mean(), atol=2e-6)


IMAGE = read_decoded(PHOTO)
PICK = make_pick(IMAGE, 111, 95, 32)


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "photo.refsep.json"
    save_annotations(path, [STROKE, PICK, Undecided(111, 95, 32), Haze(0.1)], IMAGE)
    return path


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (IMAGE[::-1, ::-1], "rotated by 180°"),
        (IMAGE[:, ::-1], "mirrored left to right"),
        (np.rot90(IMAGE), "rotated by 90°"),
        (read_decoded(skimage.data.chelsea()[:240, :320]), "another picture"),
        (np.zeros_like(IMAGE), "another picture"),
        (IMAGE[:180, :240], "not a resized copy"),
        (IMAGE[:, :240], "aspect ratio"),
        (read_encoded(PHOTO), "made without --linear"),
    ],
)
def test_another_picture_is_rejected_with_the_cause(path, image, cause):
    with pytest.raises(InputError, match=cause):
        load_annotations(path, image)
    loaded_without_image = load_annotations(path)[:1]
    with pytest.raises(InputError, match=cause):
        fit_annotations([Haze(0), *loaded_without_image], image)


@pytest.mark.parametrize("is_recorded", [False, True])
def test_annotations_made_with_linear_are_rejected_without_it(path, is_recorded):
    save_annotations(path, [STROKE], read_encoded(PHOTO), linear=is_recorded or None)
    with pytest.raises(InputError, match="made with --linear"):
        load_annotations(path, IMAGE, linear=False)


def test_linear_is_ignored_where_it_does_not_change_the_values(path):
    save_annotations(path, [STROKE], IMAGE, linear=True)
    assert load_annotations(path, read_decoded(compress_jpeg(PHOTO)), linear=False) == [STROKE]


@pytest.mark.parametrize(
    "image",
    [read_decoded(compress_jpeg(PHOTO)), 0.4 * IMAGE, np.roll(IMAGE, (4, 5), (0, 1))],
    ids=["re-encoded", "darker", "next frame"],
)
def test_copy_or_frame_keeps_strokes_and_refits_picks(path, image):
    stroke, pick, *_ = fit_annotations(load_annotations(path, image), image)
    assert stroke == STROKE and (pick.row, pick.col, pick.size) == (111, 95, 32)
    assert_sums_to_patch(pick, image)


def test_half_size_copy_gets_the_same_annotations_scaled(path):
    image = IMAGE.reshape(120, 2, 160, 2, 3).mean(axis=(1, 3))
    stroke, pick, undecided, haze = actual = load_annotations(path, image)
    assert stroke == Stroke([(4.5, 9.5), (119.25, 159.25)], "reflection", 4)
    assert (undecided, haze) == (Undecided(55, 47, 16), Haze(0.1))
    assert (pick.row, pick.col, pick.size, pick.components) == (55, 47, 16, (1, 2))
    np.testing.assert_allclose(pick.reflection, PICK.reflection, atol=1e-5)
    assert fit_annotations(load_annotations(path), image) == actual


@pytest.mark.parametrize("scale", [0.17, 0.37, 0.71, 1.5, 3.3])
def test_scaled_annotations_are_valid_at_any_scale(path, scale):
    rng = np.random.default_rng(0)
    locations = [(0, 0, 8), (239, 319, 128), *((*rng.integers(240, size=2), 16) for _ in range(20))]
    picks = [make_pick(IMAGE, *location) for location in locations]
    save_annotations(path, [STROKE, *picks], IMAGE)
    image = read_decoded(PHOTO.resize((round(320 * scale), round(240 * scale))))
    for pick in fit_annotations(load_annotations(path, image), image)[1:]:
        assert_sums_to_patch(pick, image)


def test_version_1_pick_is_refitted_only_to_another_exposure(path):
    root = json.loads(path.read_text()) | {"version": 1, "image": {"rows": 240, "cols": 320}}
    path.write_text(json.dumps(root))
    actual = fit_annotations(load_annotations(path), 3 * IMAGE)[1]
    np.testing.assert_allclose(actual.reflection, 3 * PICK.reflection, atol=1e-5)
    with pytest.raises(InputError, match="must sum to its patch"):
        fit_annotations(load_annotations(path), IMAGE[::-1, ::-1])


def test_explicit_save_assigns_annotations_to_another_picture(path):
    mirrored = IMAGE[:, ::-1]
    save_annotations(path, load_annotations(path)[:1], mirrored)
    assert load_annotations(path, mirrored) == [STROKE]


@pytest.mark.parametrize(
    ("offsets", "cause"),
    [
        ((np.eye(8) - 1 / 8, 0), "must sum to its patch"),
        ((0.5, -0.5), "must have zero mean"),
        ((50 * (np.eye(8) - 1 / 8), -50 * (np.eye(8) - 1 / 8)), "exceed the photo's range"),
    ],
)
def test_impossible_pick_is_rejected(offsets, cause):
    pick = replace(
        PICK, transmission=PICK.transmission + offsets[0], reflection=PICK.reflection + offsets[1]
    )
    with pytest.raises(InputError, match=f"row 111, column 95 {cause}"):
        fit_annotations([PICK, pick], IMAGE)
