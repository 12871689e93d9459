"""AVIF, BMP and JPEG XL, and files that contain several images."""

import io
import struct

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image
from PIL.ExifTags import Base

from refsep import InputError, read_image
from refsep.images import get_output_suffix
from refsep.images.profiles import LINEAR_REC709
from refsep.images.reading import ImageFile

NOISE = np.random.default_rng(0).integers(1, 256, size=(16, 24, 4), dtype=np.uint8)
LOSSLESS_ENCODERS = {
    ".avif": imagecodecs.avif_encode,
    ".bmp": imagecodecs.bmp_encode,
    ".jxl": imagecodecs.jpegxl_encode,
}


@pytest.mark.parametrize("suffix", LOSSLESS_ENCODERS)
@pytest.mark.parametrize("channels", [0, slice(3), slice(4)], ids=["grey", "RGB", "RGBA"])
def test_pixels_and_alpha_are_read_and_written(tmp_path, write_copy, suffix, channels):
    pixels = NOISE[..., channels].copy()
    (photo := tmp_path / f"photo{suffix}").write_bytes(LOSSLESS_ENCODERS[suffix](pixels))
    np.testing.assert_array_equal(imagecodecs.imread(write_copy(photo, ".png")), pixels)
    copy = ImageFile(write_copy(photo, get_output_suffix(photo))).read_pixels()
    tolerance = 3 if suffix == ".avif" else 1e-9
    assert np.abs(copy - np.atleast_3d(pixels).astype(int)).mean() < tolerance


@pytest.mark.parametrize("suffix", [".avif", ".jxl"])
def test_bit_depth_and_colour_code_points_are_used(tmp_path, write_copy, suffix):
    red = np.tile(np.uint16([1023, 0, 0]), (8, 8, 1))
    display_p3 = 12 if suffix == ".avif" else imagecodecs.JPEGXL.PRIMARIES.P3
    data = LOSSLESS_ENCODERS[suffix](red, bitspersample=10, primaries=display_p3, transfer=13)
    (photo := tmp_path / f"photo{suffix}").write_bytes(data)
    copy = write_copy(photo, get_output_suffix(photo))
    assert ImageFile(copy).header.dtype == np.uint16
    for path in (photo, copy):
        np.testing.assert_allclose(read_image(path)[0, 0], [1.2249, -0.0421, -0.0196], atol=1e-3)


@pytest.mark.parametrize("suffix", [".avif", ".jxl"])
def test_hdr_files_are_refused(tmp_path, suffix):
    data = LOSSLESS_ENCODERS[suffix](np.zeros((8, 8, 3), np.uint8), primaries=9, transfer=16)
    (photo := tmp_path / f"photo{suffix}").write_bytes(data)
    with pytest.raises(InputError, match="HDR tone curve PQ"):
        read_image(photo)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
@pytest.mark.parametrize("transfer", [8, 13], ids=["linear", "sRGB"])
def test_lossy_jpeg_xl_is_decoded_in_its_own_colour_space(tmp_path, write_copy, dtype, transfer):
    pixels = np.full((8, 8, 3), 0.2 if dtype == np.float32 else np.iinfo(dtype).max // 5, dtype)
    data = imagecodecs.jpegxl_encode(pixels, 98, transfer=transfer)
    (photo := tmp_path / "photo.jxl").write_bytes(data)
    for path in (photo, write_copy(photo, get_output_suffix(photo))):
        np.testing.assert_allclose(read_image(path), 0.2 if transfer == 8 else 0.0331, rtol=0.05)


def test_recompressed_jpeg_keeps_orientation_and_exif(tmp_path):
    exif, jpeg = Image.Exif(), io.BytesIO()
    exif.update({Base.Orientation: 6, Base.Model: "Z 6"})
    Image.fromarray(NOISE[..., :3]).save(jpeg, "JPEG", exif=exif)
    (photo := tmp_path / "photo.jxl").write_bytes(imagecodecs.jpegxl_encode_jpeg(jpeg.getvalue()))
    assert read_image(photo).shape == (24, 16, 3)
    assert ImageFile(photo).header.metadata.tags[Base.Model] == "Z 6"


def test_bmp_uses_its_embedded_profile(tmp_path):
    pixels, size = bytes([51] * 12), len(LINEAR_REC709)
    header = struct.pack("<IiiHH40x4s52xII4x", 124, 4, 1, 1, 24, b"DEBM", 124 + len(pixels), size)
    data = struct.pack("<2sI4xI", b"BM", 150 + size, 138) + header + pixels + LINEAR_REC709
    (photo := tmp_path / "photo.bmp").write_bytes(data)
    np.testing.assert_allclose(read_image(photo), 0.2, atol=1e-6)


def test_truncated_jpeg_xl_is_refused(tmp_path):
    (photo := tmp_path / "photo.jxl").write_bytes(imagecodecs.jpegxl_encode(NOISE)[:-200])
    with pytest.raises(InputError, match="truncated"):
        read_image(photo)


@pytest.mark.parametrize("suffix", [".tif", ".png", ".webp", ".avif", ".jxl"])
def test_files_with_several_images_are_refused(tmp_path, suffix):
    frames, photo = np.moveaxis(NOISE[..., :3], 2, 0).copy(), tmp_path / f"photo{suffix}"
    if suffix == ".jxl":
        photo.write_bytes(imagecodecs.jpegxl_encode(frames))
    else:
        first, *others = map(Image.fromarray, frames)
        first.save(photo, save_all=True, append_images=others)
    with pytest.raises(InputError, match="has 3 (pages|frames)"):
        read_image(photo)


@pytest.mark.parametrize("options", [{"imagej": True, "truncate": True}, {"volumetric": True}])
def test_tiff_stack_in_one_directory_is_refused(tmp_path, options):
    tifffile.imwrite(photo := tmp_path / "photo.tif", np.zeros((5, 16, 16), np.uint8), **options)
    with pytest.raises(InputError, match="has 5 pages"):
        read_image(photo)


@pytest.mark.parametrize("subfile_type", [0, 1])
def test_tiff_thumbnail_is_not_a_page(tmp_path, subfile_type):
    with tifffile.TiffWriter(photo := tmp_path / "photo.tif") as tiff:
        tiff.write(NOISE[..., :3])
        tiff.write(NOISE[::4, ::4, :3], subfiletype=subfile_type)
    assert read_image(photo).shape == (16, 24, 3)
