"""Reading returns what a file stores, and writing that back reproduces it."""

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from refsep import read_image, write_image
from refsep.images import encode_for_display


def decode_srgb(encoded_values):
    return np.where(
        encoded_values <= 0.04045, encoded_values / 12.92, ((encoded_values + 0.055) / 1.055) ** 2.4
    )


def make_noise(channels, dtype=np.uint8, size=(24, 20)):
    shape = size if channels == 1 else (*size, channels)
    return np.random.default_rng(0).integers(
        np.iinfo(dtype).max, size=shape, dtype=dtype, endpoint=True
    )


@pytest.mark.parametrize("linear", [False, True])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_integer_files_keep_depth_and_alpha(tmp_path, suffix, channels, dtype, linear, write_copy):
    encoded_values, photo = make_noise(channels, dtype), tmp_path / f"photo{suffix}"
    if suffix == ".png":
        photo.write_bytes(imagecodecs.png_encode(encoded_values))
    else:
        model = "rgb" if channels > 2 else "minisblack"
        alpha = ["unassalpha"] if channels % 2 == 0 else []
        tifffile.imwrite(photo, encoded_values, photometric=model, extrasamples=alpha)

    colours = encoded_values[..., :3] if channels > 2 else np.atleast_3d(encoded_values)[..., 0]
    unit = colours / np.iinfo(dtype).max
    image = read_image(photo, linear=linear)
    assert image.dtype == np.float32
    expected = unit if linear else decode_srgb(unit)
    is_visible = encoded_values[..., -1] > 0 if channels % 2 == 0 else ...
    np.testing.assert_allclose(image[is_visible], expected[is_visible], atol=1e-7)
    written = imagecodecs.imread(write_copy(photo, linear=linear))
    np.testing.assert_array_equal(written, encoded_values, strict=True)


def test_every_16_bit_value_round_trips(tmp_path):
    encoded_values = np.arange(2**16, dtype=np.uint16).reshape(256, 256)
    write_image(tmp_path / "ramp.tif", decode_srgb(encoded_values / 65535).astype(np.float32))
    np.testing.assert_array_equal(
        tifffile.imread(tmp_path / "ramp.tif"), encoded_values, strict=True
    )


def test_encode_for_display_rounds_to_nearest_srgb_code():
    codes = np.random.default_rng(0).uniform(-20, 280, (300, 300, 3))
    display_values = encode_for_display(
        decode_srgb(np.maximum(codes, 0) / 255) + np.minimum(codes, 0)
    )
    assert display_values.dtype == np.uint8
    assert np.abs(display_values - codes.clip(0, 255)).max() < 0.51
    assert encode_for_display(np.array([[0.2, 2.0]]), linear=True).tolist() == [[51, 255]]


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_float_files_are_linear_and_unbounded(tmp_path, dtype, write_copy):
    encoded_values = np.random.default_rng(0).uniform(-0.5, 9, (12, 10, 3)).astype(dtype)
    tifffile.imwrite(photo := tmp_path / "photo.tif", encoded_values, photometric="rgb")
    np.testing.assert_array_equal(read_image(photo), encoded_values.astype(np.float32))
    np.testing.assert_array_equal(tifffile.imread(write_copy(photo)), encoded_values, strict=True)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("mode", ["1", "P"])
def test_palette_and_bilevel_files(tmp_path, mode, suffix):
    pillow_image = Image.fromarray(make_noise(3)).convert(mode)
    pillow_image.save(photo := tmp_path / f"photo{suffix}")
    expected = np.asarray(pillow_image.convert("L" if mode == "1" else "RGB"))
    np.testing.assert_array_equal(encode_for_display(read_image(photo)), expected)


@pytest.mark.parametrize(
    "options",
    [
        {"planarconfig": "separate"},
        {"byteorder": ">"},
        {"bigtiff": True},
        {"tile": (16, 16)},
        {"compression": "lzw", "predictor": True},
    ],
    ids=lambda options: next(iter(options)),
)
def test_tiff_layouts_give_equal_pixels(tmp_path, options, write_copy):
    encoded_values = make_noise(3, np.uint16)
    planes = np.moveaxis(encoded_values, 2, 0) if "planarconfig" in options else encoded_values
    tifffile.imwrite(photo := tmp_path / "photo.tif", planes, photometric="rgb", **options)
    np.testing.assert_array_equal(tifffile.imread(write_copy(photo)), encoded_values)


def test_tiff_value_conventions(tmp_path):
    photo = tmp_path / "photo.tif"
    tifffile.imwrite(photo, np.uint8([[0, 51]]), photometric="miniswhite")
    np.testing.assert_allclose(read_image(photo, linear=True), [[1, 0.8]])
    tifffile.imwrite(photo, np.uint16([[4095, 819]]), bitspersample=12)
    np.testing.assert_allclose(read_image(photo, linear=True), [[1, 0.2]])
    tifffile.imwrite(photo, np.uint8([[[51, 0, 17, 51]]]), photometric="rgb", extrasamples=[1])
    np.testing.assert_allclose(read_image(photo, linear=True), [[[1, 0, 1 / 3]]])


@pytest.mark.parametrize("suffix", [".jpg", ".tif"])
def test_cmyk_stays_cmyk(tmp_path, suffix, write_copy):
    Image.new("CMYK", (16, 16), (0, 255, 102, 51)).save(photo := tmp_path / f"photo{suffix}")
    for path in (photo, write_copy(photo), write_copy(photo, ".png")):
        np.testing.assert_allclose(
            encode_for_display(read_image(path))[8, 8], (204, 0, 122), atol=1
        )
    with Image.open(write_copy(photo)) as copy:
        assert copy.mode == "CMYK"


def test_lossless_cmyk_round_trips(tmp_path, write_copy):
    tifffile.imwrite(photo := tmp_path / "photo.tif", make_noise(4), photometric="separated")
    np.testing.assert_array_equal(tifffile.imread(write_copy(photo)), make_noise(4))


@pytest.mark.parametrize("lossless", [True, False])
def test_webp_stays_lossless_or_lossy(tmp_path, lossless, write_copy):
    Image.fromarray(make_noise(4)).save(
        photo := tmp_path / "photo.webp", lossless=lossless, exact=True
    )
    copy = write_copy(photo)
    assert (b"VP8L" in copy.read_bytes()) == lossless
    kept = slice(0 if lossless else 3, 4)
    np.testing.assert_array_equal(imagecodecs.imread(copy)[..., kept], make_noise(4)[..., kept])


@pytest.mark.parametrize("orientation", range(9))
@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp", ".avif"])
def test_orientation_is_applied_once(tmp_path, suffix, orientation, write_copy):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(make_noise(3)).save(photo := tmp_path / f"photo{suffix}", exif=exif)
    with Image.open(photo) as pillow_image:
        expected = np.asarray(ImageOps.exif_transpose(pillow_image))
    np.testing.assert_array_equal(encode_for_display(read_image(photo)), expected)
    with Image.open(write_copy(photo, ".png")) as copy:
        assert 0x0112 not in copy.getexif()
        np.testing.assert_array_equal(np.asarray(copy), expected)


def test_alpha_is_oriented_and_requantised(tmp_path, write_copy):
    encoded_values, photo = make_noise(4, np.uint16), tmp_path / "photo.tif"
    tifffile.imwrite(photo, encoded_values, photometric="rgb", extratags=[(0x0112, "H", 1, 6)])
    alpha = imagecodecs.imread(write_copy(photo, ".webp"))[..., 3]
    np.testing.assert_array_equal(alpha, np.rint(np.rot90(encoded_values[..., 3], -1) / 257))


@pytest.mark.parametrize("suffix", [".JPG", ".Png", ".TIFF", ".webp", ".avif", ".jxl"])
@pytest.mark.parametrize("shape", [(1, 1), (9, 1, 3), (2, 3), (3, 2, 3)])
def test_tiny_images_and_non_ascii_names(tmp_path, shape, suffix):
    write_image(path := tmp_path / f"fenêtre 1.2{suffix}", np.full(shape, 0.25))
    image = read_image(path)
    assert image.shape[: len(shape)] == shape
    np.testing.assert_allclose(image, 0.25, atol=0.004)


def test_dtype_sets_bit_depth(tmp_path):
    write_image(tmp_path / "deep.png", np.full((2, 2), 0.2), linear=True, dtype=np.uint16)
    assert imagecodecs.imread(tmp_path / "deep.png").tolist() == [[13107] * 2] * 2
