"""Private outputs, and outputs without location."""

import struct

import pytest
from PIL import Image, PngImagePlugin
from PIL.ExifTags import GPS, IFD, Base
from PIL.TiffImagePlugin import IFDRational

from refsep.images import read_image_info
from refsep.images.reading import ImageFile

SUFFIXES = [".jpg", ".png", ".tif", ".webp", ".avif", ".jxl"]
# Each value contains LOCATION or PERSONAL, which the tests search for in the output's bytes.
XMP = b"""<x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description xmlns:exif="http://ns.adobe.com/exif/1.0/" xmlns:new="urn:unknown/"
 xmlns:photoshop="http://ns.adobe.com/photoshop/1.0/" xmlns:dji="http://www.dji.com/drone-dji/1.0/"
 xmlns:ext="http://iptc.org/std/Iptc4xmpExt/2008-02-29/"
 exif:GPSLatitude="LOCATION" dji:GpsLongtitude="LOCATION" new:Owner="PERSONAL xmp">
<photoshop:City>LOCATION</photoshop:City><photoshop:State>LOCATION</photoshop:State>
<ext:LocationShown><rdf:Bag><rdf:li ext:WorldRegion="LOCATION"/></rdf:Bag></ext:LocationShown>
<ext:PersonInImage><rdf:Bag><rdf:li>PERSONAL face</rdf:li></rdf:Bag></ext:PersonInImage>
</rdf:Description></rdf:RDF></x:xmpmeta>"""


def pack_iptc_segment(datasets):
    iptc = b"".join(
        struct.pack(">BBBH", 0x1C, 2, number, len(text)) + text for number, text in datasets.items()
    )
    payload = b"Photoshop 3.0\x008BIM\x04\x0c\0\0" + struct.pack(">I", 9) + b"PERSONAL!\0"
    payload += b"8BIM\x04\x04\0\0" + struct.pack(">I", len(iptc)) + iptc
    return b"\xff\xed" + struct.pack(">H", len(payload) + 2) + payload


@pytest.fixture(params=[".jpg", ".png", ".webp", ".avif"])
def photo(request, tmp_path):
    exif = Image.Exif()
    exif.update({Base.Model: "Z 6", Base.Artist: "PERSONAL artist", Base.Copyright: "PERSONAL"})
    exif[IFD.Exif] = {
        Base.ExposureTime: IFDRational(1, 250),
        Base.BodySerialNumber: "PERSONAL serial",
        Base.CameraOwnerName: "PERSONAL",
        Base.ImageUniqueID: "PERSONAL",
        Base.LensSerialNumber: "PERSONAL",
        Base.MakerNote: b"PERSONAL LOCATION",
        Base.UserComment: b"PERSONAL",
        0xFDE9: "PERSONAL",  # a vendor's tag
    }
    exif[IFD.GPSInfo] = {GPS.GPSLatitude: (48.0, 51.0, 29.5), GPS.GPSMapDatum: "LOCATION"}
    text = PngImagePlugin.PngInfo()
    text.add_text("Author", "PERSONAL")
    text.add_text("Location", "LOCATION")
    text.add_itxt("XML:com.adobe.xmp", XMP)
    iptc = pack_iptc_segment({80: b"PERSONAL byline", 90: b"LOCATION", 101: b"LOCATION"})
    path = tmp_path / f"photo{request.param}"
    options = {"exif": exif, "xmp": XMP, "comment": "PERSONAL", "extra": iptc, "pnginfo": text}
    Image.new("RGB", (24, 16), "teal").save(path, **options)
    return path


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_private_output_has_only_camera_settings(photo, write_copy, suffix):
    copy = write_copy(photo, suffix, private=True)
    assert b"PERSONAL" not in copy.read_bytes() and b"LOCATION" not in copy.read_bytes()
    tags = ImageFile(copy).header.metadata.tags
    assert tags[Base.Model] == "Z 6" and IFD.GPSInfo not in tags
    assert read_image_info(copy).exposure.time == 1 / 250


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("keep_location", [False, True])
def test_keep_location_affects_only_location(photo, write_copy, suffix, keep_location):
    copy = write_copy(photo, suffix, keep_location=keep_location)
    data = copy.read_bytes()
    assert (b"LOCATION" in data) == keep_location
    assert (IFD.GPSInfo in ImageFile(copy).header.metadata.tags) == keep_location
    assert all(b"PERSONAL " + name in data for name in (b"artist", b"serial", b"xmp", b"face"))
    assert (b"PERSONAL byline" in data) == (photo.suffix == ".jpg" and suffix in (".jpg", ".tif"))
