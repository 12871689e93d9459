"""The annotation file's format: versioned JSON that a person can read and edit."""

import base64
import json
from collections.abc import Mapping, Sequence
from dataclasses import MISSING, fields
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
import orjson

from refsep.guided.annotations.fingerprint import GRID_SIZE, Fingerprint
from refsep.guided.annotations.origin import ImageIdentity
from refsep.guided.annotations.types import (
    Annotation,
    Clear,
    Exposure,
    Haze,
    Inpaint,
    Pick,
    RemovalStrength,
    Stroke,
    Undecided,
    check_annotation_count,
    check_annotations,
    validate_integer,
    validate_number,
)
from refsep.utils.arrays import check_shape
from refsep.utils.errors import InputError

FORMAT = "refsep-annotations"
VERSION = 2

_TYPES: dict[str, type[Annotation]] = {
    "pick": Pick,
    "stroke": Stroke,
    "clear": Clear,
    "haze": Haze,
    "inpaint": Inpaint,
    "removal_strength": RemovalStrength,
    "exposure": Exposure,
    "undecided": Undecided,
}
_FIELD_NAMES = {name: [field.name for field in fields(cls)] for name, cls in _TYPES.items()}
_TOP_LEVEL_KEYS = ("format", "version", "image", "annotations")
_IMAGE_KEYS = ("rows", "cols", "linear", "fingerprint")


class AnnotationDocument(NamedTuple):
    origin: ImageIdentity
    annotations: Sequence[Annotation]
    unknown_fields: Mapping[str, Any]  # Those of the "image" object are nested under "image".


def encode_document(document: AnnotationDocument) -> bytes:
    """UTF-8 JSON with one field to a line, and a pick's patches laid out as 8×8 blocks."""
    unknown_fields = dict(document.unknown_fields)
    image = _encode_origin(document.origin) | unknown_fields.pop("image", {})
    header = {"format": FORMAT, "version": VERSION, "image": image} | unknown_fields
    # Unlike orjson, json writes back everything that it can read, such as very large integers.
    lines = [f"  {json.dumps(key)}: {json.dumps(value)},\n" for key, value in header.items()]
    entries = b",".join(map(_encode_annotation, document.annotations))
    return b'{\n%b  "annotations": [%b\n  ]\n}\n' % ("".join(lines).encode(), entries)


def decode_document(content: bytes) -> AnnotationDocument:
    """Parse and validate a file of any version up to `VERSION`."""
    root = _parse_root(content)
    try:
        origin = _decode_origin(root.get("image"))
        annotations = _decode_annotations(root.get("annotations"), origin.shape)
    except InputError as error:
        raise InputError(f"the annotation file is damaged: {error}") from None
    check_annotations(annotations, origin.shape)  # The limits on the whole list.
    return AnnotationDocument(origin, annotations, _get_unknown_fields(root))


def decode_unknown_fields(content: bytes) -> dict[str, Any]:
    """Only the `unknown_fields` of `decode_document`. The annotations are not validated."""
    return _get_unknown_fields(_parse_root(content))


def _encode_origin(origin: ImageIdentity) -> dict[str, Any]:
    image: dict[str, Any] = {"rows": origin.shape[0], "cols": origin.shape[1]}
    if origin.linear is not None:
        image["linear"] = bool(origin.linear)
    if fingerprint := origin.fingerprint:
        cells = base64.b64encode(fingerprint.cells).decode()
        image["fingerprint"] = {"low": fingerprint.low, "high": fingerprint.high, "cells": cells}
    return image


def _encode_annotation(annotation: Annotation) -> bytes:
    if isinstance(annotation, Pick):
        return _encode_pick(annotation, annotation.weight)
    return _encode_fields(annotation)


@lru_cache(maxsize=8192)
def _encode_pick(pick: Pick, weight: float) -> bytes:
    """Cached, since each change saves the same picks again. `Pick.__eq__` ignores `weight`."""
    return _encode_fields(pick)


def _encode_fields(annotation: Annotation) -> bytes:
    cls: type = type(annotation)
    template, names = _get_template(cls)
    return template % tuple([_encode_value(getattr(annotation, name)) for name in names])


@cache
def _get_template(cls: type) -> tuple[bytes, list[str]]:
    """An entry with a placeholder for each field's value, and the fields' names."""
    type_name = next(name for name, base in _TYPES.items() if issubclass(cls, base))
    lines = [f'"type": "{type_name}"', *(f'"{name}": %b' for name in _FIELD_NAMES[type_name])]
    body = ",\n      ".join(lines)
    return f"\n    {{\n      {body}\n    }}".encode(), _FIELD_NAMES[type_name]


def _encode_value(value: object) -> bytes:
    return _encode_patch(value) if type(value) is np.ndarray else orjson.dumps(value)


def _encode_patch(patch: np.ndarray) -> bytes:
    rows = orjson.dumps(patch, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1].split(b"[")
    return b"[%b\n      ]" % b"\n        [".join(rows)


def _parse_root(content: bytes) -> dict[str, Any]:
    try:
        root = json.loads(content, object_pairs_hook=_build_unique_dict)
    except json.JSONDecodeError as error:
        raise InputError(
            "it is damaged, or not an annotation file: "
            f"invalid JSON at line {error.lineno}, column {error.colno}"
        ) from None
    except InputError:
        raise
    except ValueError, RecursionError:
        raise InputError("it is damaged, or not an annotation file: it is not JSON text") from None
    if not isinstance(root, dict) or root.get("format") != FORMAT:
        raise InputError(f'it is not an annotation file: it lacks "format": "{FORMAT}"')
    version = validate_integer(root.get("version"), "the annotation file's version")
    if version > VERSION:
        raise InputError(
            f"the annotation file is from a newer refsep (version {version}; "
            f"this one reads up to {VERSION}): upgrade refsep"
        )
    if version < 1:
        raise InputError(f"the annotation file is damaged: there is no version {version}")
    return root


def _build_unique_dict(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Reject a repeated key, of which `json` would silently keep the last value."""
    result: dict[str, Any] = {}
    for key, value in pairs:
        if key in result:
            raise InputError(f"it is damaged: {key!r} appears twice in one object")
        result[key] = value
    return result


def _get_unknown_fields(root: dict[str, Any]) -> dict[str, Any]:
    unknown_fields = {key: value for key, value in root.items() if key not in _TOP_LEVEL_KEYS}
    if isinstance(image := root.get("image"), dict):
        unknown_fields["image"] = {key: image[key] for key in image if key not in _IMAGE_KEYS}
    return unknown_fields


def _decode_origin(image: object) -> ImageIdentity:
    if not isinstance(image, dict):
        raise InputError('"image" must give the "rows" and "cols" of the photo')
    rows, cols = (validate_integer(image.get(key), f'"{key}"') for key in ("rows", "cols"))
    check_shape((rows, cols))
    if not isinstance(linear := image.get("linear"), bool | None):
        raise InputError(f'"linear" must be true or false, got {linear!r}')
    return ImageIdentity((rows, cols), _decode_fingerprint(image.get("fingerprint")), linear)


def _decode_fingerprint(entry: Any) -> Fingerprint | None:
    if entry is None:
        return None
    try:
        cells = base64.b64decode(entry["cells"], validate=True)
        low, high = (validate_number(entry[key], key, -1e20, 1e20) for key in ("low", "high"))
        if len(cells) == GRID_SIZE**2:
            return Fingerprint(cells, low, high)
    except KeyError, TypeError, ValueError:
        pass
    raise InputError('"fingerprint" must hold "low", "high" and 256 "cells" in Base64')


def _decode_annotations(entries: object, shape: tuple[int, int]) -> list[Annotation]:
    if not isinstance(entries, list):
        raise InputError('"annotations" must be a list')
    check_annotation_count(len(entries))
    annotations = []
    for number, entry in enumerate(entries, start=1):
        try:
            annotations += check_annotations([_decode_annotation(entry)], shape)
        except InputError as error:
            raise InputError(f"annotation {number}: {error}") from None
    return annotations


def _decode_annotation(entry: object) -> Annotation:
    type_name = entry.get("type") if isinstance(entry, dict) else None
    if not isinstance(entry, dict) or not isinstance(type_name, str) or type_name not in _TYPES:
        raise InputError(f'"type" must be one of {", ".join(_TYPES)}, got {type_name!r}')
    cls = _TYPES[type_name]
    subject = f"{'an' if type_name[0] in 'aeiou' else 'a'} {type_name}"
    values = {key: value for key, value in entry.items() if key != "type"}
    if unknown := values.keys() - _FIELD_NAMES[type_name]:
        raise InputError(f"{subject} has no field {min(unknown)!r}")
    if missing := {field.name for field in fields(cls) if field.default is MISSING} - values.keys():
        raise InputError(f"{subject} needs the field {min(missing)!r}")
    try:
        return cls(**values)
    except InputError:
        raise
    except OverflowError, TypeError, ValueError:
        raise InputError(f"a field of this {type_name} has the wrong type or length") from None
