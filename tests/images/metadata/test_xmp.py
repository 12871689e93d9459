import hashlib
import re
import struct
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image, PngImagePlugin
from PIL.ExifTags import Base

from refsep import read_image
from refsep.images.reading import ImageFile

NAMESPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "area": "http://ns.adobe.com/xmp/sType/Area#",
    "dim": "http://ns.adobe.com/xap/1.0/sType/Dimensions#",
    "ext": "http://iptc.org/std/Iptc4xmpExt/2008-02-29/",
    "ms": "http://ns.microsoft.com/photo/1.2/t/Region#",
    "mwg": "http://www.metadataworkinggroup.com/schemas/regions/",
    "note": "http://ns.adobe.com/xmp/note/",
    "test": "urn:test/",
}
EXTENSION_PREFIX = b"http://ns.adobe.com/xmp/extension/\0"


def make_packet(properties):
    declarations = " ".join(f'xmlns:{prefix}="{uri}"' for prefix, uri in NAMESPACES.items())
    return (
        f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF {declarations}>'
        f'<rdf:Description rdf:about="">{properties}</rdf:Description></rdf:RDF></x:xmpmeta>'
    ).encode()


def make_structure(name, prefix, fields, uses_attributes):
    if uses_attributes:
        attributes = " ".join(f'{prefix}:{key}="{value}"' for key, value in fields.items())
        return f"<{name} {attributes}/>"
    children = "".join(f"<{prefix}:{key}>{value}</{prefix}:{key}>" for key, value in fields.items())
    return f'<{name} rdf:parseType="Resource">{children}</{name}>'


def get_fields(root, name, prefix, keys):
    element = root.find(f".//{name}", NAMESPACES)
    names = [f"{{{NAMESPACES[prefix]}}}{key}" for key in keys]
    return [float(element.get(name) or element.findtext(name)) for name in names]


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("uses_attributes", [False, True])
def test_regions_cover_the_same_pixels_after_orientation(
    tmp_path, write_copy, orientation, uses_attributes
):
    pixels = np.zeros((20, 40), np.uint8)
    pixels[2:8, 4:12] = 255
    structures = [
        ("mwg:AppliedToDimensions", "dim", {"w": 40, "h": 20}),
        ("mwg:Area", "area", {"x": 0.2, "y": 0.25, "w": 0.2, "h": 0.3, "unit": "normalized"}),
        ("ext:RegionBoundary", "ext", {"rbUnit": "pixel", "rbX": 4, "rbY": 2, "rbW": 8, "rbH": 6}),
    ]
    properties = "".join(make_structure(*each, uses_attributes) for each in structures)
    exif = Image.Exif()
    exif[Base.Orientation] = orientation
    xmp = make_packet(f"{properties}<ms:Rectangle>0.1, 0.1, 0.2, 0.3</ms:Rectangle>")
    Image.fromarray(pixels).save(photo := tmp_path / "a.webp", exif=exif, xmp=xmp, lossless=True)

    copy = write_copy(photo, ".png")
    is_face = read_image(copy)[..., 0] > 0.5
    corners = np.argwhere(is_face)[[0, -1], ::-1]
    start, size, extent = corners[0], corners[1] + 1 - corners[0], is_face.shape[::-1]
    with Image.open(copy) as image:
        root = ElementTree.fromstring(image.info["xmp"])
    assert get_fields(root, "mwg:AppliedToDimensions", "dim", "wh") == list(extent)
    area = get_fields(root, "mwg:Area", "area", "xywh")
    np.testing.assert_allclose(area, np.ravel([start + size / 2, size] / np.array(extent)))
    boundary = get_fields(root, "ext:RegionBoundary", "ext", ["rbX", "rbY", "rbW", "rbH"])
    assert boundary == [*start, *size]
    rectangle = np.array(root.findtext(".//ms:Rectangle", None, NAMESPACES).split(","), float)
    np.testing.assert_allclose(rectangle, np.ravel([start, size] / np.array(extent)))


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp"])
def test_extended_xmp_is_kept(tmp_path, write_copy, suffix):
    text = "é0123456789" * 12_000
    extended = make_packet(f"<test:Large>{text}</test:Large>")
    guid = hashlib.md5(extended).hexdigest().upper()
    payloads = [
        EXTENSION_PREFIX
        + struct.pack(">32sII", guid.encode(), len(extended), offset)
        + extended[offset : offset + 60_000]
        for offset in (120_000, 0, 60_000)
    ]
    segments = b"".join(b"\xff\xe1" + struct.pack(">H", len(each) + 2) + each for each in payloads)
    note = f"<note:HasExtendedXMP>{guid}</note:HasExtendedXMP>"
    standard = make_packet(f"<test:Small>title</test:Small>{note}")
    Image.new("RGB", (8, 8)).save(photo := tmp_path / "photo.jpg", xmp=standard, extra=segments)

    with Image.open(write_copy(write_copy(photo, suffix), ".png")) as image:
        root = ElementTree.fromstring(image.info["xmp"])
    assert root.findtext(".//test:Large", None, NAMESPACES) == text
    assert root.findtext(".//test:Small", None, NAMESPACES) == "title"
    assert b"HasExtendedXMP" not in ElementTree.tostring(root)


@pytest.mark.parametrize(("count", "size"), [(1, 70_000), (3000, 30)])
def test_large_xmp_is_split_for_jpeg(tmp_path, write_copy, count, size):
    properties = "".join(f"<test:P{n}>{'x' * size}</test:P{n}>" for n in range(count))
    text = PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", make_packet(f"<test:S>title</test:S>{properties}"))
    Image.new("RGB", (8, 8)).save(photo := tmp_path / "photo.png", pnginfo=text)

    with Image.open(write_copy(photo, ".jpg")) as image:
        standard = image.info["xmp"]
        parts = [data for _, data in image.applist if data.startswith(EXTENSION_PREFIX)]
    extended = b"".join(part[len(EXTENSION_PREFIX) + 40 :] for part in parts)
    assert hashlib.md5(extended).hexdigest().upper().encode() in standard
    assert ElementTree.fromstring(standard).findtext(".//test:S", None, NAMESPACES) == "title"
    assert len(re.findall(rb"<test:P\d+>", standard + extended)) == count


def test_large_exif_is_split_for_jpeg(tmp_path, write_copy):
    exif = Image.Exif()
    exif[Base.ImageDescription] = "x" * 70_000
    Image.new("RGB", (8, 8)).save(photo := tmp_path / "photo.png", exif=exif)
    copy = write_copy(photo, ".jpg")
    with Image.open(copy) as image:
        assert dict(image.getexif()) == ImageFile(copy).header.metadata.tags == dict(exif)
