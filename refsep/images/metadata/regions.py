"""Transforming XMP regions, such as face tags, from stored to upright coordinates."""

from contextlib import suppress
from typing import NamedTuple
from xml.dom.minidom import Document

from refsep.images.header import Header
from refsep.images.metadata.xmp import Property, get_value, list_properties, set_value
from refsep.images.orientation import Transform, get_transform


class _Schema(NamedTuple):
    """The field names of a box. `is_centred` is false if `x` and `y` are its top left corner."""

    x: str
    y: str
    width: str
    height: str
    is_centred: bool


_CENTRED_BOX = _Schema("x", "y", "w", "h", is_centred=True)
_SCHEMAS = {
    "http://ns.adobe.com/xmp/sType/Area#": _CENTRED_BOX,  # Metadata Working Group
    "http://ns.acdsee.com/sType/Area#": _CENTRED_BOX,
    "http://iptc.org/std/Iptc4xmpExt/2008-02-29/": _Schema("rbX", "rbY", "rbW", "rbH", False),
}
_DIMENSIONS = "http://ns.adobe.com/xap/1.0/sType/Dimensions#"
_MICROSOFT_RECTANGLE = ("http://ns.microsoft.com/photo/1.2/t/Region#", "Rectangle")


def orient_regions(document: Document, header: Header) -> None:
    """Apply `header.orientation` to the regions in `document`, in place."""
    if header.orientation == 1:
        return
    transform = get_transform(header.orientation)
    # Elements are in document order, so a polygon's unit is read before its vertices.
    extent = (1, 1)
    for element in document.getElementsByTagName("*"):
        structures: dict[str, dict[str, Property]] = {}
        for node in list_properties(element):
            if (node.namespaceURI, node.localName) == _MICROSOFT_RECTANGLE:
                with suppress(ValueError):
                    box = [float(number) for number in get_value(node).split(",")]
                    numbers = _orient_box(box, transform, (1, 1), is_centred=False)
                    set_value(node, ", ".join(map(_format_number, numbers)))
            structures.setdefault(node.namespaceURI or "", {})[node.localName or ""] = node
        for namespace, fields in structures.items():
            with suppress(LookupError, ValueError):  # not a region, or a malformed one
                if namespace == _DIMENSIONS and transform.transposes:
                    width, height = get_value(fields["w"]), get_value(fields["h"])
                    set_value(fields["w"], height)
                    set_value(fields["h"], width)
                schema = _SCHEMAS[namespace]
                unit = fields.get("unit", fields.get("rbUnit"))
                if unit is not None or schema.is_centred:
                    is_in_pixels = unit is not None and get_value(unit) == "pixel"
                    extent = (header.cols, header.rows) if is_in_pixels else (1, 1)
                _orient_fields(fields, schema, transform, extent)
                if "rbRx" in fields and transform.transposes and extent == (1, 1):
                    radius = float(get_value(fields["rbRx"])) * header.cols / header.rows
                    set_value(fields["rbRx"], _format_number(radius))


def _orient_fields(
    fields: dict[str, Property], schema: _Schema, transform: Transform, extent: tuple[int, int]
) -> None:
    """Transform a box, or a point: a structure without a width and a height."""
    names = schema[:4] if schema.width in fields else schema[:2]
    box = [*(float(get_value(fields[name])) for name in names), 0, 0][:4]
    numbers = _orient_box(box, transform, extent, is_centred=schema.is_centred)
    for name, number in zip(names, numbers, strict=False):
        set_value(fields[name], _format_number(number))


def _orient_box(
    box: list[float], transform: Transform, extent: tuple[int, int], *, is_centred: bool
) -> list[float]:
    """Transform `[x, y, width, height]` in an image whose `(width, height)` is `extent`."""
    x, y, width, height = box
    if transform.transposes:
        x, y, width, height, extent = y, x, height, width, (extent[1], extent[0])
    if transform.flips_cols:
        x = extent[0] - x - (0 if is_centred else width)
    if transform.flips_rows:
        y = extent[1] - y - (0 if is_centred else height)
    return [x, y, width, height]


def _format_number(number: float) -> str:
    return f"{number:.8f}".rstrip("0").rstrip(".")
