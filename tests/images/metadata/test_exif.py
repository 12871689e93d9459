import struct

import numpy as np
import pytest
import tifffile
from PIL import Image, PngImagePlugin
from PIL.ExifTags import GPS, IFD, Base
from PIL.TiffImagePlugin import IFDRational

from refsep import read_image
from refsep.images.profiles import ADOBE_RGB

SUFFIXES = [".jpg", ".png", ".tif", ".webp"]
XMP = """<x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description xmlns:tiff="http://ns.adobe.com/tiff/1.0/" xmlns:xmp="http://ns.adobe.com/xap/1.0/"
 xmlns:crs="http://ns.adobe.com/camera-raw-settings/1.0/"
 tiff:Orientation="6" crs:Exposure2012="+1" xmp:Label="Café">
<xmp:Thumbnails><rdf:Alt><rdf:li>THUMBNAIL</rdf:li></rdf:Alt></xmp:Thumbnails>
</rdf:Description></rdf:RDF></x:xmpmeta>""".encode()


@pytest.fixture
def photo(tmp_path):
    exif = Image.Exif()
    exif.update({Base.Model: "Z 6", Base.Orientation: 6, Base.Copyright: "© Zoë".encode()})
    exif[IFD.Exif] = {
        Base.ExposureTime: IFDRational(1, 250),
        Base.DateTimeOriginal: "2020:02:03 04:05:06",
        Base.ExifImageWidth: 24,
        Base.MakerNote: b"THUMBNAIL",
    }
    exif[IFD.GPSInfo] = {GPS.GPSLatitude: (48.0, 51.0, 29.5)}
    path = tmp_path / "photo.jpg"
    pillow_image = Image.new("RGB", (24, 16), "teal")
    pillow_image.save(
        path, exif=exif, xmp=XMP, icc_profile=ADOBE_RGB, dpi=(300, 300), comment="Shop"
    )
    return path


@pytest.mark.parametrize("first", SUFFIXES)
@pytest.mark.parametrize("second", SUFFIXES)
def test_capture_metadata_passes_through_every_format(photo, first, second, write_copy):
    intermediate = write_copy(photo, first).rename(photo.with_name(f"intermediate{first}"))
    copy = write_copy(intermediate, second)
    with Image.open(copy) as pillow_image:
        exif = pillow_image.getexif()
        assert pillow_image.size == (16, 24)
        assert pillow_image.info["icc_profile"] == ADOBE_RGB
        assert exif[Base.Model] == "Z 6"
        assert Base.Orientation not in exif
        assert exif.get_ifd(IFD.GPSInfo) == {GPS.GPSLatitude: (48, 51, 29.5)}
        assert exif.get_ifd(IFD.Exif) == {
            Base.ExposureTime: IFDRational(1, 250),
            Base.DateTimeOriginal: "2020:02:03 04:05:06",
        }
    data = copy.read_bytes()
    assert "© Zoë".encode() in data and 'xmp:Label="Café"'.encode() in data
    assert not any(stale in data for stale in (b"THUMBNAIL", b"Orientation", b"Exposure2012"))


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
def test_resolution_is_kept(photo, suffix, write_copy):
    with Image.open(write_copy(write_copy(photo, ".tif"), suffix)) as pillow_image:
        np.testing.assert_allclose(np.float64(pillow_image.info["dpi"]), 300, atol=0.01)


def test_tags_have_standard_types(tmp_path, write_copy):
    exif = Image.Exif()
    exif[IFD.Exif] = {Base.ExposureBiasValue: IFDRational(1, 3), Base.SceneType: b"\1"}
    Image.new("RGB", (8, 8)).save(photo := tmp_path / "photo.jpg", exif=exif)
    data = write_copy(photo, ".tif").read_bytes()
    assert struct.pack("<HH", Base.ExposureBiasValue, tifffile.DATATYPE.SRATIONAL) in data
    assert struct.pack("<HH", Base.SceneType, tifffile.DATATYPE.UNDEFINED) in data


def test_captions_are_kept(photo, write_copy):
    with Image.open(write_copy(photo, ".jpg")) as pillow_image:
        assert pillow_image.info["comment"] == b"Shop"
    info = PngImagePlugin.PngInfo()
    info.add_itxt("Title", "Café")
    Image.new("L", (8, 8)).save(png := photo.with_suffix(".png"), pnginfo=info)
    with Image.open(write_copy(png, ".png")) as pillow_image:
        assert pillow_image.info["Title"] == "Café"


def pack_exif(entries, following=b""):
    """A block with one directory, then optionally the thumbnail's directory."""
    end = 14 + 12 * len(entries)
    directory = b"".join(struct.pack("<HHI4s", *entry) for entry in entries)
    link = struct.pack("<I", end if following else 0)
    return (
        b"Exif\0\0II*\0\x08\0\0\0" + struct.pack("<H", len(entries)) + directory + link + following
    )


def test_the_embedded_thumbnail_is_dropped(tmp_path, write_copy):
    thumbnail = struct.pack("<HHHIIHHIII", 2, 0x201, 4, 1, 56, 0x202, 4, 1, 9, 0) + b"THUMBNAIL"
    exif = pack_exif([(Base.Model, 2, 4, b"Z 6\0")], thumbnail)
    Image.new("RGB", (8, 8)).save(photo := tmp_path / "photo.jpg", exif=exif)
    data = write_copy(photo, ".jpg").read_bytes()
    assert b"Z 6" in data and b"THUMBNAIL" not in data


def test_only_the_malformed_tag_is_dropped(tmp_path, write_copy):
    exif = pack_exif([(Base.Model, 2, 4, b"Z 6\0"), (Base.ResolutionUnit, 2, 4, b"dpi\0")])
    Image.new("RGB", (8, 8)).save(photo := tmp_path / "photo.jpg", exif=exif, xmp=b"<not xml")
    with Image.open(write_copy(photo, ".jpg")) as pillow_image:
        assert dict(pillow_image.getexif()) == {Base.Model: "Z 6"}


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_corrupt_exif_does_not_prevent_reading_or_writing(photo, write_copy):
    data, rng = photo.read_bytes(), np.random.default_rng(0)
    start = data.index(b"Exif\0\0") + 6
    length = int.from_bytes(data[start - 8 : start - 6]) - 8
    for index in range(start, start + length, 2):
        photo.write_bytes(data[:index] + rng.bytes(2) + data[index + 2 :])
        assert read_image(write_copy(photo, ".jpg")).size == 16 * 24 * 3


def test_png_orientation_after_the_pixels(tmp_path):
    exif = pack_exif([(Base.Orientation, 3, 1, b"\6\0\0\0")])
    Image.new("L", (3, 2)).save(photo := tmp_path / "photo.png", exif=exif)
    data = photo.read_bytes()
    start, pixels, end = (data.index(name) - 4 for name in (b"eXIf", b"IDAT", b"IEND"))
    photo.write_bytes(data[:start] + data[pixels:end] + data[start:pixels] + data[end:])
    assert read_image(photo).shape == (3, 2)
