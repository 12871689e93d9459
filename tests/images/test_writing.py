"""Export options, provenance and permissions."""

import os
import stat

import numpy as np
import pytest
from PIL import Image

from refsep import InputError, read_image, write_image
from refsep.images import (
    OUTPUT_FORMATS,
    WriteOptions,
    get_output_suffix,
    read_image_info,
    write_images,
)

IMAGE = np.random.default_rng(0).random((32, 32, 3), np.float32)
requires_posix = pytest.mark.skipif(os.name != "posix", reason="needs permission bits")


@pytest.fixture
def photo(tmp_path):
    write_image(path := tmp_path / "photo.png", IMAGE)
    return path


@pytest.fixture
def umask():
    previous = os.umask(0o022)
    yield
    os.umask(previous)


@pytest.mark.parametrize(
    ("suffix", "options", "expected"),
    [
        (".jpeg", {}, ".jpeg"),
        (".jpeg", {"format": "jpeg"}, ".jpeg"),
        (".jpeg", {"format": "webp"}, ".webp"),
        (".jpeg", {"bit_depth": 16}, ".tif"),
        (".png", {"bit_depth": 16}, ".png"),
        (".png", {"quality": 80}, ".jpg"),
        (".webp", {"quality": 80}, ".webp"),
        (".bmp", {}, ".png"),
        (None, {}, ".tif"),
        (None, {"quality": 80}, ".jpg"),
    ],
)
def test_output_suffix(tmp_path, suffix, options, expected):
    if photo := suffix and tmp_path / f"photo{suffix}":
        Image.new("RGB", (8, 8)).save(photo)
    assert get_output_suffix(photo, WriteOptions(**options)) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"format": "gif"}, "format must be one of"),
        ({"quality": 0}, "quality must be"),
        ({"quality": 80.5}, "quality must be"),
        ({"bit_depth": 12}, "bit_depth must be"),
        ({"format": "jpeg", "bit_depth": 16}, "JPEG cannot store a bit depth of 16"),
        ({"format": "png", "quality": 80}, "quality does not apply to PNG"),
    ],
)
def test_invalid_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        WriteOptions(**options)


def test_format_size_limit_is_checked_from_the_header(tmp_path):
    Image.new("L", (70_000, 8)).save(photo := tmp_path / "photo.png")
    with pytest.raises(InputError, match="JPEG cannot hold 70000×8"):
        get_output_suffix(photo, WriteOptions("jpeg"))


@pytest.mark.parametrize("suffix", [".jpg", ".webp", ".avif", ".jxl"])
def test_quality_sets_the_file_size(photo, write_copy, suffix):
    low, high = (write_copy(photo, suffix, quality=each).stat().st_size for each in (30, 90))
    assert low < 0.9 * high


def test_bit_depth_overrides_that_of_the_photo(photo):
    path = photo.with_name("copy.png")
    write_images({path: IMAGE}, like=photo, options=WriteOptions(bit_depth=16))
    np.testing.assert_allclose(read_image(path), IMAGE, atol=1e-4)


def test_colour_image_can_inherit_from_a_grey_photo(tmp_path):
    write_image(photo := tmp_path / "grey.png", IMAGE[..., 0], dtype=np.uint16)
    write_image(path := tmp_path / "colour.png", IMAGE, like=photo)
    np.testing.assert_allclose(read_image(path), IMAGE, atol=1e-4)


@pytest.mark.parametrize("name", OUTPUT_FORMATS)
def test_provenance_is_stored_and_not_inherited(photo, write_copy, name):
    suffix = get_output_suffix(photo, WriteOptions(name))
    paths = [photo.with_name(f"{stem}{suffix}") for stem in ("public", "private")]
    write_images(dict.fromkeys(paths, IMAGE), like=photo, private=paths[1:], provenance='a"<é')
    assert [read_image_info(path).provenance for path in paths] == ['a"<é'] * 2
    assert read_image_info(write_copy(paths[0])).provenance is None


@requires_posix
@pytest.mark.parametrize(("mode", "expected"), [(0o600, 0o600), (0o640, 0o640), (0o777, 0o644)])
def test_output_is_no_more_accessible_than_any_input(photo, write_copy, umask, mode, expected):
    existing = write_copy(photo)
    photo.chmod(mode)
    assert stat.S_IMODE(write_copy(photo).stat().st_mode) == expected
    existing.chmod(0o666)
    write_images({(path := photo.with_name("new.png")): IMAGE}, like=existing, sources=[photo])
    assert stat.S_IMODE(path.stat().st_mode) == expected


@requires_posix
def test_another_group_gains_no_access(photo, write_copy, umask):
    photo.chmod(0o640)
    other_groups = set(os.getgroups() if os.geteuid() else [1, 2]) - {photo.stat().st_gid}
    if not other_groups:
        pytest.skip("the user belongs to one group only")
    os.chown(photo, -1, other_groups.pop())
    assert stat.S_IMODE(write_copy(photo).stat().st_mode) == 0o600
