"""An XMP property with which an output identifies the job that wrote it."""

from dataclasses import replace

from refsep.images.header import Metadata
from refsep.images.metadata import xmp


def add_provenance(metadata: Metadata, provenance: str) -> Metadata:
    document = xmp.parse_xmp(metadata.xmp)
    xmp.add_property(document, xmp.REFSEP, "refsep:Provenance", provenance)
    return replace(metadata, xmp=xmp.serialise_xmp(document))


def find_provenance(metadata: Metadata) -> str | None:
    packets = [
        packet for packet in (metadata.xmp, metadata.extended_xmp) if xmp.REFSEP.encode() in packet
    ]
    return xmp.find_property(xmp.parse_xmp(*packets), xmp.REFSEP, "Provenance")
