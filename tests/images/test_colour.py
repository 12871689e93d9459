import io

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms, PngImagePlugin
from PIL.ExifTags import IFD

from refsep import InputError, read_image, write_image
from refsep.images import encode_for_display
from refsep.images.colour import CurveEncoding, ProfileEncoding, get_colour_encoding
from refsep.images.header import UINT8, UINT16, Header
from refsep.images.profiles import ADOBE_RGB, build_cicp_profile, build_profile

DISPLAY_P3 = build_cicp_profile("RGB", primaries=12, transfer=13)
PROPHOTO = build_profile("RGB", (0.3457, 0.3585, 0.7347, 0.2653, 0.1596, 0.8404, 0.0366, 1e-4), 1.8)


def replace_red_curve(icc):
    """A profile that one tone curve cannot describe, like a calibrated monitor's."""
    entry = icc.index(b"rTRC")
    curve = b"curv" + bytes(4) + (1).to_bytes(4) + bytes([3, 0, 0, 0])
    changed = icc[: entry + 4] + len(icc).to_bytes(4) + len(curve).to_bytes(4) + icc[entry + 12 :]
    return (len(changed) + len(curve)).to_bytes(4) + changed[4:] + curve


PER_CHANNEL_CURVES = replace_red_curve(ADOBE_RGB)
PROFILES = {
    "p3": DISPLAY_P3,
    "adobe": ADOBE_RGB,
    "prophoto": PROPHOTO,
    "per-channel": PER_CHANNEL_CURVES,
}
parametrize_profiles = pytest.mark.parametrize("icc", PROFILES.values(), ids=PROFILES)


def make_colours(dtype):
    """Random colours, many of them saturated."""
    unit = np.random.default_rng(0).random((64, 64, 3)) ** 3
    return unit.astype(dtype) if dtype == np.float32 else (unit * np.iinfo(dtype).max).astype(dtype)


def test_wide_gamut_colours_leave_the_unit_range(tmp_path):
    encoded_values = np.uint8([[[255, 0, 0], [255, 255, 255]]])
    Image.fromarray(encoded_values).save(photo := tmp_path / "p3.png", icc_profile=DISPLAY_P3)
    red, white = read_image(photo)[0]
    np.testing.assert_allclose(red, [1.2249, -0.0421, -0.0196], atol=5e-4)
    np.testing.assert_allclose(white, 1, atol=2e-7)
    np.testing.assert_array_equal(read_image(photo, linear=True), encoded_values / 255)


@parametrize_profiles
def test_colours_match_pillows_colour_management(tmp_path, icc):
    pillow_image = Image.fromarray(make_colours(np.uint8) // 4 + 100)
    pillow_image.save(photo := tmp_path / "photo.png", icc_profile=icc)
    expected = ImageCms.profileToProfile(
        pillow_image,
        io.BytesIO(icc),
        ImageCms.createProfile("sRGB"),
        flags=ImageCms.Flags.NOOPTIMIZE,
    )
    np.testing.assert_allclose(
        encode_for_display(read_image(photo)), np.asarray(expected, int), atol=1
    )


@parametrize_profiles
def test_curve_encoding_is_used_only_if_it_matches_profile_encoding(icc):
    encoding = get_colour_encoding(Header(1, 1, "RGB", UINT16, icc=icc), linear=False)
    assert isinstance(encoding, ProfileEncoding if icc is PER_CHANNEL_CURVES else CurveEncoding)
    expected = ProfileEncoding(icc, "RGB", UINT16).decode(make_colours(np.uint16))
    np.testing.assert_allclose(encoding.decode(make_colours(np.uint16)), expected, atol=3e-4)


@parametrize_profiles
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
def test_files_with_profiles_round_trip(tmp_path, icc, dtype):
    tifffile.imwrite(
        photo := tmp_path / "a.tif", make_colours(dtype), photometric="rgb", iccprofile=icc
    )
    write_image(copy := tmp_path / "b.tif", read_image(photo), like=photo)
    with tifffile.TiffFile(copy) as tiff:
        assert tiff.pages.first.iccprofile == icc
        np.testing.assert_array_equal(tiff.asarray(), make_colours(dtype), strict=True)


@parametrize_profiles
@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_changed_pixels_keep_their_wide_gamut(tmp_path, icc, suffix):
    tifffile.imwrite(photo := tmp_path / "a.tif", make_colours(np.uint16), iccprofile=icc)
    darker = read_image(photo) / 2
    assert darker.min() < -0.01
    write_image(copy := tmp_path / f"b{suffix}", darker, like=photo)
    np.testing.assert_allclose(read_image(copy), darker, atol=2e-4)


def test_an_embedded_srgb_profile_changes_nothing():
    header = Header(1, 1, "RGB", icc=imagecodecs.cms_profile("srgb"))
    plain = get_colour_encoding(Header(1, 1, "RGB"), linear=False).decode(make_colours(UINT8))
    np.testing.assert_array_equal(
        get_colour_encoding(header, linear=False).decode(make_colours(UINT8)), plain
    )


def test_grey_files_use_grey_profiles_and_ignore_colour_ones(tmp_path):
    photo, grey = tmp_path / "photo.jpg", Image.new("L", (8, 8), 51)
    grey.save(photo, icc_profile=build_profile("GRAY", gamma=3))
    np.testing.assert_allclose(read_image(photo), 0.2**3, atol=1e-5)
    grey.save(photo, icc_profile=ADOBE_RGB)
    np.testing.assert_allclose(read_image(photo), 0.0331, atol=1e-4)


@pytest.mark.parametrize(
    ("chunks", "expected"),
    [
        ({b"gAMA": (100_000).to_bytes(4)}, 0.2),
        ({b"gAMA": (50_000).to_bytes(4)}, 0.04),
        ({b"gAMA": (45_455).to_bytes(4)}, 0.0331),
        ({b"gAMA": (100_000).to_bytes(4), b"sRGB": b"\0"}, 0.0331),
        ({b"cICP": bytes([1, 8, 0, 1])}, 0.2),
    ],
)
@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_png_colour_chunks_are_honoured_and_kept(tmp_path, chunks, expected, suffix):
    info = PngImagePlugin.PngInfo()
    for name, data in chunks.items():
        info.add(name, data)
    Image.new("RGB", (8, 8), (51, 51, 51)).save(photo := tmp_path / "a.png", pnginfo=info)
    write_image(copy := tmp_path / f"b{suffix}", read_image(photo), like=photo)
    np.testing.assert_allclose(read_image(copy), expected, atol=1e-4)
    assert (imagecodecs.imread(copy) == 51).all()


def test_a_camera_set_to_adobe_rgb_needs_no_profile(tmp_path):
    exif = Image.Exif()
    exif[IFD.Exif] = {0xA001: 0xFFFF, IFD.Interop: {1: "R03"}}
    green = Image.new("RGB", (8, 8), (40, 200, 60))
    green.save(tmp_path / "flagged.jpg", exif=exif)
    green.save(tmp_path / "profiled.jpg", icc_profile=ADOBE_RGB)
    flagged, profiled = (read_image(tmp_path / f"{name}.jpg") for name in ("flagged", "profiled"))
    np.testing.assert_array_equal(flagged, profiled)


@pytest.mark.parametrize("icc", [b"not a profile" * 20, ADOBE_RGB[:140]])
def test_a_damaged_profile_is_refused(tmp_path, icc):
    Image.new("RGB", (8, 8)).save(photo := tmp_path / "photo.jpg", icc_profile=icc)
    with pytest.raises(InputError, match="photo.jpg: the colour profile is damaged"):
        read_image(photo)


def test_hdr_curves_are_refused_rather_than_misread():
    with pytest.raises(InputError, match="HDR tone curve PQ"):
        build_cicp_profile("RGB", primaries=9, transfer=16)
