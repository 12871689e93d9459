"""EXIF, XMP and IPTC metadata: parsing, filtering for outputs, and serialisation."""
