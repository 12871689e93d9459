import io
import struct

import imagecodecs
import numpy as np
import pytest
from PIL import Image

from refsep import InputError, read_image
from refsep.images import read_image_info

NOISE = Image.fromarray(np.random.default_rng(0).integers(256, size=(48, 48, 3), dtype=np.uint8))
END_MARKER = b"\xff\xd9"
parametrize_modes = pytest.mark.parametrize(
    "options",
    [{}, {"progressive": True}, {"restart_marker_blocks": 1}],
    ids=["baseline", "progressive", "restart markers"],
)


def encode_jpeg(image=NOISE, **options):
    file = io.BytesIO()
    image.save(file, "JPEG", **options)
    return file.getvalue()


@parametrize_modes
@pytest.mark.parametrize("trailer", [b"", bytes(500), b"\0\0\x01\x0aSEFH\xff\xda\xff\xff SEFT"])
def test_complete_jpeg_without_end_marker_equals_the_original(tmp_path, options, trailer):
    data = encode_jpeg(**options)
    (original := tmp_path / "original.jpg").write_bytes(data)
    (photo := tmp_path / "photo.jpg").write_bytes(data.removesuffix(END_MARKER) + trailer)
    np.testing.assert_array_equal(read_image(photo), read_image(original))


@parametrize_modes
@pytest.mark.parametrize("padding", [b"", bytes(5000)], ids=["unpadded", "padded"])
def test_jpeg_truncated_at_any_offset_is_refused(tmp_path, options, padding):
    data, photo = encode_jpeg(**options), tmp_path / "photo.jpg"
    end = len(data) - 64  # Zeros can be valid data for the end of the last block.
    marker_offsets = [index for index in range(4, end) if data[index] == 0xFF]
    for size in (*range(4, end, 37), *marker_offsets):
        photo.write_bytes(data[:size] + padding)
        with pytest.raises(InputError, match="truncated"):
            read_image(photo)


@parametrize_modes
def test_truncated_jpeg_with_end_marker_is_refused(tmp_path, options):
    data = encode_jpeg(**options)
    (photo := tmp_path / "photo.jpg").write_bytes(data[: len(data) * 2 // 3] + END_MARKER)
    with pytest.raises(InputError, match="truncated"):
        read_image(photo)


@pytest.mark.parametrize("trailer", [b"", b"an attached video \xff\xd9 and more"])
def test_complete_jpeg_may_end_in_grey(tmp_path, trailer):
    data = encode_jpeg(Image.new("RGB", (64, 64), (128, 128, 128)))
    (photo := tmp_path / "photo.jpg").write_bytes(data + trailer)
    np.testing.assert_allclose(read_image(photo), 0.2159, atol=1e-4)


def test_200_megapixel_header_is_accepted(tmp_path):
    data = bytearray(encode_jpeg())
    struct.pack_into(">HH", data, data.index(b"\xff\xc0") + 5, 12240, 16320)
    (photo := tmp_path / "photo.jpg").write_bytes(data)
    assert read_image_info(photo).shape == (12240, 16320)


def test_12_bit_jpeg_is_scaled_by_its_own_white_level(tmp_path):
    data = imagecodecs.jpeg_encode(np.full((8, 8), 819, np.uint16), 100, bitspersample=12)
    (photo := tmp_path / "photo.jpg").write_bytes(data)
    np.testing.assert_allclose(read_image(photo, linear=True), 0.2, atol=1e-4)
