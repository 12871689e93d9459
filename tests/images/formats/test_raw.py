import struct

import numpy as np
import pytest
import tifffile
from PIL.ExifTags import Base

from refsep import InputError, read_image
from refsep.images import get_output_suffix, read_image_info, read_thumbnail

pytest.importorskip("rawpy")

SHAPE = (48, 64)
WHITE_LEVEL = 4000
NEUTRAL = np.array([0.5, 1, 0.7])
DAYLIGHT_MATRIX = np.array([[0.65, -0.12, -0.09], [-0.38, 1.16, 0.25], [-0.04, 0.15, 0.6]])
TUNGSTEN_MATRIX = np.array([[0.75, -0.25, 0.02], [-0.3, 1.05, 0.3], [-0.02, 0.08, 0.75]])
BAYER_COLOURS = np.tile([[0, 1], [1, 2]], (SHAPE[0] // 2, SHAPE[1] // 2))
JPEG_XL = {"compression": "jpegxl_dng", "compressionargs": {"lossless": True}}
LINEAR_RAW = tifffile.PHOTOMETRIC.LINEAR_RAW


def make_rational_tag(code, values):
    pairs = [(round(value * 10_000), 10_000) for value in np.ravel(values)]
    return code, "2i", len(pairs), np.ravel(pairs).tolist()


def save_dng(path, samples, *tags, photometric="cfa", neutral=NEUTRAL, preview=None, **options):
    """Write a DNG. With `preview`, the samples are in a subdirectory, as cameras write them."""
    main_tags = [
        (Base.Make, "s", 0, "Maker"),
        (Base.Model, "s", 0, "Camera"),
        (Base.DNGVersion, "B", 4, (1, 7, 0, 0)),
    ]
    sample_tags = []
    if samples.dtype.kind == "u":
        channel_count = np.atleast_3d(samples).shape[2]
        sample_tags.append((Base.WhiteLevel, "I", channel_count, (WHITE_LEVEL,) * channel_count))
    if photometric == "cfa":
        sample_tags += [(Base.CFARepeatPatternDim, "H", 2, (2, 2)), (0x828E, "B", 4, (0, 1, 1, 2))]
    if photometric == "cfa" or samples.ndim == 3:
        main_tags.append(make_rational_tag(Base.ColorMatrix1, DAYLIGHT_MATRIX))
        if neutral is not None:
            main_tags.append(make_rational_tag(Base.AsShotNeutral, neutral))
    options |= {"photometric": photometric, "planarconfig": "contig" if samples.ndim == 3 else None}
    with tifffile.TiffWriter(path, byteorder=options.pop("byteorder", "<")) as tiff:
        if preview is None:
            tiff.write(samples, extratags=[*main_tags, *sample_tags, *tags], **options)
        else:
            tiff.write(preview, subfiletype=1, subifds=1, extratags=main_tags, compression="jpeg")
            tiff.write(samples, extratags=[*sample_tags, *tags], **options)
    return path


def make_mosaic(scene, dtype=np.uint16, black_level=0, clipping_level=np.inf):
    """Return the sensor samples of white-balanced camera values, which broadcast to `SHAPE`."""
    colours = np.broadcast_to(scene * NEUTRAL, (*SHAPE, 3))
    samples = np.take_along_axis(colours, BAYER_COLOURS[..., None], 2)[..., 0]
    samples = samples.clip(None, clipping_level)
    if np.dtype(dtype).kind == "f":
        return samples.astype(dtype)
    return np.rint(black_level + samples * (WHITE_LEVEL - black_level)).astype(dtype)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "wall é.DNG"


@pytest.mark.parametrize("linear", [False, True])
def test_raw_is_linear_and_written_as_16_bit_tiff(path, write_copy, linear):
    save_dng(path, make_mosaic(0.25))
    np.testing.assert_allclose(read_image(path, linear=linear), 0.25, atol=1e-3)
    copy = write_copy(path, get_output_suffix(path), linear=linear)
    np.testing.assert_allclose(read_image(copy), 0.25, atol=1e-3)
    with tifffile.TiffFile(copy) as tiff:
        assert tiff.pages.first.dtype == np.uint16
        assert tiff.pages.first.tags["Model"].value == "Camera"


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_matches_libraw(path, orientation):
    import rawpy

    scene = 0.1 + 0.3 * np.random.default_rng(0).random((*SHAPE, 1))
    save_dng(path, make_mosaic(scene), (Base.Orientation, "H", 1, orientation))
    with rawpy.imread(str(path)) as raw:
        expected = raw.postprocess(
            gamma=(1, 1), output_bps=16, use_camera_wb=True, no_auto_bright=True
        )
    np.testing.assert_allclose(read_image(path), expected / 65535, atol=1e-6)
    assert read_image_info(path).shape == expected.shape[:2]


def test_exposure_in_the_main_directory_is_kept(path, write_copy):
    save_dng(path, make_mosaic(0.25), make_rational_tag(Base.ExposureTime, 0.01))
    assert read_image_info(write_copy(path, ".tif")).exposure.time == 0.01


def test_truncated_raw_is_refused(path):
    path.write_bytes(save_dng(path, make_mosaic(0.25)).read_bytes()[:-2000])
    with pytest.raises(InputError, match="truncated"):
        read_image(path)


@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
def test_monochrome_dng_is_linear(path, write_copy, dtype):
    samples = np.full(SHAPE, 0.18 * (WHITE_LEVEL if dtype == np.uint16 else 1), dtype)
    save_dng(path, samples, photometric=LINEAR_RAW)
    for each in (path, write_copy(path, get_output_suffix(path))):
        np.testing.assert_allclose(read_image(each), 0.18, atol=1e-3)
        assert read_image(each).shape == SHAPE


@pytest.mark.parametrize(
    ("white", "matrix"),
    [((0.3127, 0.329), DAYLIGHT_MATRIX), ((0.4476, 0.4074), TUNGSTEN_MATRIX)],
    ids=["D65", "A"],
)
@pytest.mark.parametrize("byte_order", "<>")
def test_white_xy_equals_the_corresponding_neutral(path, white, matrix, byte_order):
    x, y = white
    samples = make_mosaic(np.array([0.4, 0.2, 0.1]))
    tags = [
        make_rational_tag(Base.ColorMatrix2, TUNGSTEN_MATRIX),
        (Base.CalibrationIlluminant1, "H", 1, 21),
        (Base.CalibrationIlluminant2, "H", 1, 17),
    ]
    neutral = matrix @ [x / y, 1, (1 - x - y) / y]
    expected = read_image(save_dng(path, samples, *tags, neutral=neutral))
    tags.append(make_rational_tag(Base.AsShotWhiteXY, white))
    actual = read_image(save_dng(path, samples, *tags, neutral=None, byteorder=byte_order))
    np.testing.assert_allclose(actual, expected, atol=1e-3)
    assert np.ptp(actual[24, 32]) > 0.05


def test_dng_without_white_balance_is_not_averaged_to_grey(path):
    red, _, blue = read_image(save_dng(path, make_mosaic(np.array([0.4, 0.2, 0.1])), neutral=None))[
        24, 32
    ]
    assert red > 2 * blue


@pytest.mark.parametrize("clipping_level", [0.6, 0.85, 0.97, 1])
@pytest.mark.parametrize("black_level", [0, 512])
@pytest.mark.parametrize("peak", [1.3, 4], ids=["green clipped", "all clipped"])
def test_clipped_highlights_are_neutral_and_midtones_unchanged(
    path, clipping_level, black_level, peak
):
    ramp = np.linspace(0.2, peak * clipping_level, SHAPE[0] * SHAPE[1]).reshape(*SHAPE, 1)
    ramp[:8] = 0.18
    samples = make_mosaic(ramp, black_level=black_level, clipping_level=clipping_level)
    image = read_image(save_dng(path, samples, (Base.BlackLevel, "I", 1, black_level)))
    np.testing.assert_allclose(image[:4], 0.18, atol=1e-3)
    np.testing.assert_allclose(image[-4:], clipping_level, atol=0.012)


@pytest.mark.parametrize("noise", [0, 0.002])
def test_bright_uniform_colour_is_not_taken_for_clipping(path, noise):
    colour = np.array([0.9, 0.8, 0.7]) + noise * np.random.default_rng(0).normal(size=(*SHAPE, 3))
    bright = read_image(save_dng(path, make_mosaic(colour)))
    dim = read_image(save_dng(path, make_mosaic(colour / 4)))
    np.testing.assert_allclose(bright.mean((0, 1)), 4 * dim.mean((0, 1)), atol=5e-3)


@pytest.mark.parametrize("stops", [-1, 0.5, 3])
@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
def test_baseline_exposure_is_applied(path, stops, dtype):
    save_dng(path, make_mosaic(0.18, dtype), make_rational_tag(Base.BaselineExposure, stops))
    np.testing.assert_allclose(read_image(path), 0.18 * 2**stops, rtol=3e-3)


@pytest.mark.parametrize("peak", [0.18, 0.5, 4, 3000])
@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize("is_mosaic", [False, True])
def test_float_dng_does_not_depend_on_its_peak(path, write_copy, peak, dtype, is_mosaic):
    scene = np.full((*SHAPE, 1), 0.18)
    scene[32:, 48:] = peak
    if is_mosaic:
        save_dng(path, make_mosaic(scene, dtype), compression="adobe_deflate", predictor=True)
    else:
        save_dng(path, (scene * NEUTRAL).astype(dtype), photometric=LINEAR_RAW)
    for each in (path, write_copy(path, get_output_suffix(path))):
        np.testing.assert_allclose(read_image(each)[:24], 0.18, atol=1e-3)
        np.testing.assert_allclose(read_image(each)[40, 56], peak, rtol=5e-3)


@pytest.mark.parametrize("byte_order", "<>")
def test_float_dng_has_the_colours_of_integer_dng(path, byte_order):
    colour = np.array([0.4, 0.25, 0.15])
    expected = read_image(save_dng(path, make_mosaic(colour)))
    actual = read_image(save_dng(path, make_mosaic(colour, np.float32), byteorder=byte_order))
    np.testing.assert_allclose(actual, expected, atol=1e-3)


@pytest.mark.parametrize("is_mosaic", [False, True])
@pytest.mark.parametrize("preview", [None, np.zeros((12, 16, 3), np.uint8)], ids=["main", "sub"])
def test_jpeg_xl_dng_equals_uncompressed_dng(path, is_mosaic, preview):
    scene = 0.2 + 0.2 * np.random.default_rng(0).random((*SHAPE, 3))
    samples = make_mosaic(scene) if is_mosaic else (WHITE_LEVEL * scene).astype(np.uint16)
    options = {"photometric": "cfa" if is_mosaic else LINEAR_RAW, "preview": preview}
    black_level = (
        (Base.BlackLevel, "I", 1, 64) if is_mosaic else (Base.BlackLevel, "I", 3, [64] * 3)
    )
    expected = read_image(save_dng(path, samples, black_level, **options))
    save_dng(path, samples, black_level, tile=(32, 32), **JPEG_XL, **options)
    np.testing.assert_array_equal(read_image(path), expected)


def test_interleaved_jpeg_xl_dng_is_reordered(path):
    samples = make_mosaic(0.2 + 0.2 * np.random.default_rng(0).random((*SHAPE, 3)))
    expected = read_image(save_dng(path, samples))
    fields = np.block([[samples[row::2, col::2] for col in (0, 1)] for row in (0, 1)])
    save_dng(path, fields, (50975, "H", 1, 2), (52547, "H", 1, 2), **JPEG_XL)
    np.testing.assert_array_equal(read_image(path), expected)


def test_jpeg_xl_dng_with_tone_curve_opcode_is_refused(path):
    opcodes = struct.pack(">5I", 1, 8, 0x01030000, 0, 0)
    tag = (Base.OpcodeList2, 7, len(opcodes), opcodes)
    save_dng(path, make_mosaic(0.2), tag, **JPEG_XL)
    with pytest.raises(InputError, match="JPEG XL.*tone curve opcode"):
        read_image(path)


@pytest.mark.parametrize(("max_size", "expected"), [(8, 200), (32, 118)], ids=["embedded", "raw"])
def test_thumbnail_uses_embedded_preview_if_large_enough(path, max_size, expected):
    save_dng(path, make_mosaic(0.18), preview=np.full((24, 32, 3), 200, np.uint8))
    np.testing.assert_allclose(read_thumbnail(path, max_size), expected, atol=1)
