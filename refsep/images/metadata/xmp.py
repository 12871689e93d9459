"""Parsing, editing and splitting XMP packets."""

import hashlib
from collections.abc import Callable, Iterator
from xml.dom import XMLNS_NAMESPACE
from xml.dom.minidom import Attr, Document, Element, parseString
from xml.parsers.expat import ExpatError

type Property = Element | Attr  # RDF allows either form for a simple value

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
REFSEP = "urn:refsep:xmp/1.0/"
_NOTE = "http://ns.adobe.com/xmp/note/"
_EMPTY_PACKET = f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="{RDF}"/></x:xmpmeta>'
_EXTENSION_NOTE_SIZE = 256


def parse_xmp(*packets: bytes) -> Document:
    """Return the properties of all `packets` in one document. Malformed packets are omitted."""
    document = parseString(_EMPTY_PACKET)
    root = _get_root(document)
    for packet in filter(None, packets):
        try:
            source = parseString(packet.strip(b"\0 \t\r\n"))
        except ExpatError, LookupError, ValueError:
            continue
        for description in _list_descriptions(source):
            copy = document.importNode(description, deep=True)
            for name, namespace in _list_inherited_namespaces(description):
                if not copy.hasAttribute(name) and root.getAttribute(name) != namespace:
                    copy.setAttributeNS(XMLNS_NAMESPACE, name, namespace)
            root.appendChild(copy)
    return document


def serialise_xmp(document: Document) -> bytes:
    """Return `document` as a packet, which is empty if there are no properties."""
    for description in _list_descriptions(document):
        if not list_properties(description):
            _get_root(document).removeChild(description)
    if not _list_descriptions(document):
        return b""
    begin = '<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>'
    return f'{begin}{document.childNodes[0].toxml()}<?xpacket end="w"?>'.encode()


def split_xmp(packet: bytes, max_size: int) -> tuple[bytes, bytes, bytes]:
    """Split `packet` for JPEG into `(standard, extended, guid)`, with `standard` in `max_size`.

    The largest top-level properties move to `extended`, whose MD5 digest is `guid`.
    """
    if len(packet) <= max_size:
        return packet, b"", b""
    standard, extended = parse_xmp(packet), parse_xmp(packet)
    pairs = list(zip(*map(_list_top_level_properties, (standard, extended)), strict=True))
    size = len(packet) + _EXTENSION_NOTE_SIZE
    for in_standard, in_extended in sorted(pairs, key=lambda pair: -_get_size(pair[0])):
        remove_property(in_standard if size > max_size else in_extended)
        size -= _get_size(in_standard)
    extended_packet = extended.childNodes[0].toxml().encode()
    guid = hashlib.md5(extended_packet, usedforsecurity=False).hexdigest().upper()
    add_property(standard, _NOTE, "xmpNote:HasExtendedXMP", guid)
    return serialise_xmp(standard), extended_packet, guid.encode()


def list_properties(element: Element) -> list[Property]:
    """Return the child elements and attributes of `element`, except RDF's own attributes."""
    attributes = [
        attribute
        for attribute in element.attributes.values()
        if attribute.namespaceURI not in (XMLNS_NAMESPACE, RDF, None)
    ]
    return [*attributes, *(node for node in element.childNodes if isinstance(node, Element))]


def get_value(node: Property) -> str:
    """Return the text of a simple property."""
    return "".join(child.nodeValue or "" for child in node.childNodes).strip()


def set_value(node: Property, value: str) -> None:
    """Replace the text of a simple property that is not empty."""
    if isinstance(node, Attr):
        node.value = value
    else:
        node.childNodes[0].replaceWholeText(value)  # type: ignore[union-attr]


def add_property(document: Document, namespace: str, qualified_name: str, value: str) -> None:
    """Add a simple top-level property."""
    description = document.createElementNS(RDF, "rdf:Description")
    descriptions = _list_descriptions(document)
    # All descriptions in a packet must have the same subject.
    subject = descriptions[0].getAttributeNS(RDF, "about") if descriptions else ""
    description.setAttributeNS(RDF, "rdf:about", subject)
    prefix = qualified_name.partition(":")[0]
    description.setAttributeNS(XMLNS_NAMESPACE, f"xmlns:{prefix}", namespace)
    description.setAttributeNS(namespace, qualified_name, value)
    _get_root(document).appendChild(description)


def find_property(document: Document, namespace: str, name: str) -> str | None:
    """Return the value of a simple top-level property, or None."""
    for node in _list_top_level_properties(document):
        if (node.namespaceURI, node.localName) == (namespace, name):
            return get_value(node)
    return None


def remove_properties(document: Document, predicate: Callable[[str, str], bool]) -> None:
    """Remove each property, at any depth, for which `predicate(namespace, name)` is true."""
    for element in document.getElementsByTagName("*"):
        for node in list_properties(element):
            if predicate(node.namespaceURI or "", node.localName or ""):
                remove_property(node)


def remove_property(node: Property) -> None:
    if isinstance(node, Attr) and node.ownerElement:
        node.ownerElement.removeAttributeNode(node)
    elif isinstance(node, Element) and node.parentNode:
        node.parentNode.removeChild(node)


def _get_root(document: Document) -> Element:
    return document.getElementsByTagNameNS(RDF, "RDF")[0]


def _list_descriptions(document: Document) -> list[Element]:
    roots = document.getElementsByTagNameNS(RDF, "RDF")
    return [node for root in roots for node in root.childNodes if isinstance(node, Element)]


def _list_top_level_properties(document: Document) -> list[Property]:
    return [node for parent in _list_descriptions(document) for node in list_properties(parent)]


def _list_inherited_namespaces(element: Element) -> Iterator[tuple[str, str]]:
    ancestor = element.parentNode
    while isinstance(ancestor, Element):
        for attribute in ancestor.attributes.values():
            if attribute.namespaceURI == XMLNS_NAMESPACE and attribute.value != "adobe:ns:meta/":
                yield attribute.name, attribute.value
        ancestor = ancestor.parentNode


def _get_size(node: Property) -> int:
    """Return a lower bound on the bytes that `node` occupies in its packet."""
    return len((node.name + node.value if isinstance(node, Attr) else node.toxml()).encode())
