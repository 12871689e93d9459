import json
import os
from pathlib import Path

import numpy as np
import pytest

from refsep import (
    Clear,
    Exposure,
    Haze,
    Inpaint,
    InputError,
    Pick,
    RemovalStrength,
    Stroke,
    Undecided,
    load_annotations,
    save_annotations,
)
from refsep.guided.annotations.file import MAX_FILE_SIZE
from refsep.guided.annotations.types import MAX_ANNOTATION_COUNT, MAX_POINT_COUNT

VERSION_1 = Path(__file__).parent / "fixtures" / "version1.refsep.json"
VERSION_2 = VERSION_1.with_name("version2.refsep.json")
IMAGE = np.zeros((40, 60))
TEXTURED_IMAGE = np.add.outer(np.arange(40) % 13, np.arange(60) % 17) / 32


@pytest.fixture
def path(tmp_path):
    return tmp_path / "photo.refsep.json"


def test_version_1_file_loads_completely():
    ramp = np.tile(np.arange(8) - 3.5, (8, 1)) / 64
    annotations = load_annotations(VERSION_1, IMAGE)
    assert annotations == [
        Pick(10, 20, 8, ramp, ramp.T / 2, components=(3, 141), prior_hash="0123456789abcdef"),
        Pick(30, 31, 16, -ramp, 0 * ramp),
        Stroke([(4, 5), (6.5, 40.25)], "reflection", 6),
        Stroke([(20, 2)], "transmission"),
        Clear([(35, 50), (38, 58)], 2.5),
        Haze(-0.02),
    ]
    assert annotations[0].weight == 0.125


def test_version_2_file_loads_on_its_image_and_not_on_a_mirrored_one():
    ramp = np.tile(np.arange(8) - 3.5, (8, 1)) / 64
    assert load_annotations(VERSION_2, TEXTURED_IMAGE) == [
        Pick(3, 3, 8, 2 * ramp, 2 * ramp.T, components=(3, 141), prior_hash="0123456789abcdef"),
        Stroke([(4, 5), (6.5, 40.25)], "reflection", 6),
        Clear([(35, 50)], 2.5),
        Inpaint([(20, 30)], 4),
        Undecided(30, 31, 16),
        Haze(-0.02),
        RemovalStrength(1.25),
        Exposure(0.5),
    ]
    with pytest.raises(InputError, match="mirrored left to right"):
        load_annotations(VERSION_2, TEXTURED_IMAGE[:, ::-1])


def test_version_1_file_is_saved_as_version_2_without_loss(path):
    path.write_bytes(VERSION_1.read_bytes())
    save_annotations(path, load_annotations(path), TEXTURED_IMAGE)
    assert json.loads(path.read_text())["version"] == 2
    assert load_annotations(path, TEXTURED_IMAGE) == load_annotations(VERSION_1)


@pytest.mark.parametrize("count", [0, 1, 20])
def test_save_and_load_round_trip_exactly(path, count):
    rng = np.random.default_rng(count)
    annotations = []
    for _ in range(count):
        patches = rng.normal(size=(2, 8, 8)) * 10 ** rng.uniform(-9, 2)
        annotations += [
            Pick(*rng.integers(40, size=2), 32, *patches, rng.random(), (0, 199), 'a "hash"'),
            Stroke(rng.uniform(0, 39, (5, 2)), "reflection", rng.random()),
            Clear(rng.uniform(0, 39, (1, 2)), rng.random()),
            Haze(rng.normal(0, 0.01)),
        ]
    save_annotations(path, annotations, IMAGE)
    loaded = load_annotations(path, IMAGE)
    assert loaded == annotations
    assert [pick.weight for pick in loaded[::4]] == [pick.weight for pick in annotations[::4]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_load_accepts_other_encodings_and_layouts(path, encoding):
    text = json.dumps(json.loads(VERSION_1.read_text()), indent="\t", sort_keys=True)
    path.write_text(text + "\n\n", encoding, newline="\r\n")
    assert load_annotations(path) == load_annotations(VERSION_1)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"version": 1', '"version": 3', "newer refsep"),
        ('"version": 1', '"version": "one"', "version must be"),
        ('"version": 1,', '"version": 1', "invalid JSON at line 4"),
        ("refsep-annotations", "geojson", "not an annotation file"),
        ('"rows": 40, ', "", '"rows" must be'),
        ('"annotations": [', '"marks": [', "must be a list"),
        ('"haze"', '"flare"', "annotation 6: .* got 'flare'"),
        ('"radius": 6.0', '"raduis": 6.0', "annotation 3: a stroke has no field 'raduis'"),
        ('"radius": 6.0', '"radius": 6.0, "radius": 1', "'radius' appears twice"),
        ('"layer": "reflection",', "", "needs the field 'layer'"),
        ("-0.02\n", "NaN\n", "finite"),
        ("[20.0, 2.0]", "[200, 2]", "annotation 4: .* outside the image"),
        ("-0.02\n", "5\n", "annotation 6: haze level must be between -1 and 1"),
        ("[3, 141]", "[-3, 141]", "annotation 1: components must be"),
        ("[3, 141]", "[3]", "annotation 1: a field of this pick"),
        ("-0.0546875, ", "", "annotation 1: a field of this pick"),
    ],
)
def test_damaged_file_error_names_the_cause_in_one_line(path, old, new, cause):
    path.write_text(VERSION_1.read_text().replace(old, new, 1))
    with pytest.raises(InputError, match=f"photo.refsep.json: .*{cause}") as caught:
        load_annotations(path)
    assert "\n" not in str(caught.value)


def test_invalid_field_values_raise_only_input_error(path):
    text, error_count = VERSION_2.read_text(), 0
    root = json.loads(text)
    for entry in (root["image"], root["image"]["fingerprint"], *root["annotations"]):
        for field, original in entry.items():
            for value in (None, True, "", "ab", -1, 10**400, [], {}, [[]], [["a", "b"]]):
                entry[field] = value
                path.write_text(json.dumps(root))
                try:
                    assert len(set(load_annotations(path, TEXTURED_IMAGE))) == 8
                except InputError:
                    error_count += 1
            entry[field] = original
    assert error_count > 340  # Of 360 cases; the others are valid.


def test_version_1_file_is_rejected_for_another_size():
    with pytest.raises(InputError, match="another size: 60×40 pixels, and this one is 40×60"):
        load_annotations(VERSION_1, IMAGE.T)


@pytest.mark.parametrize(
    "content",
    [
        b"\xff\xd8\xff\xe0 a photo",
        b'{"name": "some other program"}',
        b"[" * 100_000,
        VERSION_1.read_bytes()[:500],
        VERSION_1.read_bytes().replace(b'"version": 1', b'"version": 3'),
    ],
    ids=["photo", "foreign", "nested", "truncated", "newer"],
)
def test_save_replaces_only_annotation_files(path, content):
    path.write_bytes(content)
    with pytest.raises(InputError, match="will not overwrite"):
        save_annotations(path, [], IMAGE)
    assert path.read_bytes() == content


def test_rejected_save_leaves_the_file_unchanged(path):
    save_annotations(path, [Haze(0.1)], IMAGE)
    save_annotations(path, [Haze(0.2)], IMAGE)
    with pytest.raises(InputError, match="outside the image"):
        save_annotations(path, [Clear([(50, 5)], 1)], IMAGE)
    assert load_annotations(path) == [Haze(0.2)]
    assert list(path.parent.iterdir()) == [path]


def test_save_preserves_unknown_fields(path):
    root = json.loads(VERSION_1.read_text())
    root["notes"], root["image"]["lens"] = {"client": "Zoë", "id": 10**30}, "50 mm"
    path.write_text(json.dumps(root))
    for level in (0.1, 0.2):  # The second save finds the fields in the cache.
        save_annotations(path, [Haze(level)], IMAGE)
        actual = json.loads(path.read_text())
        assert (actual["notes"], actual["image"]["lens"]) == (root["notes"], "50 mm")
    save_annotations(other_path := path.with_name("other.json"), [], IMAGE)
    assert "notes" not in json.loads(other_path.read_text())


def test_save_rejects_a_read_only_file(path):
    save_annotations(path, [Haze(0.1)], IMAGE)
    path.chmod(0o444)
    with pytest.raises(InputError, match="read-only"):
        save_annotations(path, [], IMAGE)
    assert load_annotations(path) == [Haze(0.1)]


def test_save_writes_through_a_symbolic_link(path):
    save_annotations(target := path.with_name("target.json"), [], IMAGE)
    path.symlink_to(target)
    save_annotations(path, [Haze(0.1)], IMAGE)
    assert path.is_symlink() and load_annotations(target) == [Haze(0.1)]


def test_save_does_not_create_a_missing_directory(tmp_path):
    with pytest.raises(InputError, match="no such file or directory"):
        save_annotations(tmp_path / "missing" / "a.json", [], IMAGE)
    assert not list(tmp_path.iterdir())


def test_oversized_file_is_rejected(path):
    path.touch()
    os.truncate(path, MAX_FILE_SIZE + 1)
    with pytest.raises(InputError, match="the limit is 100 MB"):
        load_annotations(path)


def test_annotation_and_point_counts_are_limited(path):
    with pytest.raises(InputError, match="20,001 annotations; the limit is 20,000"):
        save_annotations(path, [Haze(0)] * (MAX_ANNOTATION_COUNT + 1), IMAGE)
    with pytest.raises(InputError, match="points; the limit is 500,000"):
        save_annotations(path, [Clear([(1, 1)] * 100, 1)] * (MAX_POINT_COUNT // 100 + 1), IMAGE)


def test_a_pick_that_differs_only_in_weight_or_was_modified_is_saved_as_it_is(path):
    ramp = np.tile(np.arange(8) - 3.5, (8, 1)) / 64
    picks = [Pick(10, 20, 8, ramp, ramp.T, weight) for weight in (0.25, 0.5)]
    save_annotations(path, picks, IMAGE)
    picks[0].reflection[0, 0] = 1
    save_annotations(path, picks, IMAGE)
    actual = load_annotations(path, IMAGE)
    assert actual == picks
    assert [pick.weight for pick in actual] == [0.25, 0.5]
