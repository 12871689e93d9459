import struct
import sys
import zlib

import numpy as np
import pytest
import tifffile
from PIL import Image

from refsep import InputError, read_image, write_image
from refsep.images import get_output_suffix, write_images

NOISE = Image.fromarray(np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8))
GREY = np.full((8, 8), 0.5)


def get_error_message(path):
    with pytest.raises(InputError) as caught:
        read_image(path)
    message = str(caught.value)
    assert message.startswith(f"{path}: ") and "\n" not in message
    return message


def test_non_image_files_are_refused(tmp_path):
    photo = tmp_path / "photo.jpg"
    assert "no such file" in get_error_message(photo)
    assert "directory" in get_error_message(tmp_path)
    photo.touch()
    assert "empty" in get_error_message(photo)
    photo.write_text("<html>Not found</html>")
    assert "not an image" in get_error_message(photo)


@pytest.mark.filterwarnings("ignore:.*(EXIF|Truncated)")
@pytest.mark.parametrize("kept", [0.002, 0.01, 0.5, 0.97])
@pytest.mark.parametrize(
    ("suffix", "options"),
    [
        (".jpg", {"quality": 95}),
        (".jpg", {"progressive": True}),
        (".png", {}),
        (".tif", {}),
        (".tif", {"compression": "tiff_lzw"}),
        (".webp", {"quality": 95}),
        (".avif", {"quality": 95}),
        (".bmp", {}),
    ],
)
def test_truncated_files(tmp_path, suffix, options, kept):
    NOISE.save(photo := tmp_path / f"photo{suffix}", **options)
    data = photo.read_bytes()
    photo.write_bytes(data[: max(20, int(kept * len(data)))])
    assert "truncated" in get_error_message(photo)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
def test_the_size_limit_is_applied_to_the_header(tmp_path, suffix):
    NOISE.save(photo := tmp_path / f"photo{suffix}")
    data = bytearray(photo.read_bytes())
    if suffix == ".jpg":
        struct.pack_into(">HH", data, data.index(b"\xff\xc0") + 5, 20_000, 20_000)
    elif suffix == ".png":
        struct.pack_into(">II", data, 16, 20_000, 20_000)
        struct.pack_into(">I", data, 29, zlib.crc32(data[12:29]))
    else:
        for value in (18, 30):
            struct.pack_into("<I", data, value, 20_000)
    photo.write_bytes(data)
    assert "too large: 20000×20000 pixels, and the limit is 250 megapixels" in get_error_message(
        photo
    )


@pytest.mark.parametrize(
    ("pixels", "options", "cause"),
    [
        (np.float32([[0, np.nan]]), {}, "NaN"),
        (np.int32([[0, 1]]), {}, "int32 pixels have no white level"),
        (np.zeros((2, 2, 3), np.uint8), {"photometric": "cielab"}, "CIELAB"),
        (np.zeros((2, 2), np.uint8), {"subfiletype": 1}, "thumbnail"),
    ],
)
def test_unsupported_tiffs_are_refused(tmp_path, pixels, options, cause):
    tifffile.imwrite(photo := tmp_path / "photo.tif", pixels, **options)
    assert cause in get_error_message(photo)


@pytest.mark.parametrize(("name", "module"), [("a.heic", "pi_heif"), ("a.raw", "rawpy")])
def test_a_missing_extra_is_named(tmp_path, monkeypatch, name, module):
    monkeypatch.setitem(sys.modules, module, None)
    (photo := tmp_path / name).write_bytes(b"\0\0\0\x18ftypheic" if "heic" in name else b"FUJIFILM")
    assert f"refsep[{photo.suffix[1:]}]" in get_error_message(photo)


@pytest.mark.parametrize(
    ("name", "suffix"), [("a.JPEG", ".JPEG"), ("a.png", ".jpg"), ("a", ".jpg")]
)
def test_format_is_identified_by_signature(tmp_path, name, suffix):
    NOISE.save(photo := tmp_path / name, "JPEG")
    assert read_image(photo).shape == (64, 64, 3)
    assert get_output_suffix(photo) == suffix


@pytest.mark.parametrize(
    ("name", "image", "cause"),
    [
        ("b.heic", GREY, "cannot write this kind of file"),
        ("b.png", GREY * np.nan, "NaN"),
        ("b.png", np.zeros((8, 8), np.uint8), "floats"),
        ("b.png", np.zeros((8, 8, 4)), "shape"),
        ("b.webp", np.zeros((1, 20_000)), "cannot hold"),
        ("missing/b.png", GREY, "no such directory"),
    ],
)
def test_write_images_writes_nothing_if_one_image_is_invalid(tmp_path, name, image, cause):
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        write_images({tmp_path / "a.png": GREY, tmp_path / name: image})
    assert not list(tmp_path.iterdir())


def test_the_original_is_never_overwritten(tmp_path):
    NOISE.save(photo := tmp_path / "photo.png")
    before = photo.read_bytes()
    with pytest.raises(InputError, match="original photo"):
        write_image(photo, GREY, like=photo)
    assert photo.read_bytes() == before
