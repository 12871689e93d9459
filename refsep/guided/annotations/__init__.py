"""The annotation types, their file and the rasteriser."""

from refsep.guided.annotations.types import (
    LAYERS,
    Annotation,
    Clear,
    Haze,
    Layer,
    PatchLocation,
    Pick,
    Point,
    Stroke,
    check_annotations,
    check_place,
    check_size,
    get_patch_slices,
    validate_integer,
)

__all__ = [
    "Annotation",
    "Clear",
    "Haze",
    "LAYERS",
    "Layer",
    "PatchLocation",
    "Pick",
    "Point",
    "Stroke",
    "check_annotations",
    "check_place",
    "check_size",
    "get_patch_slices",
    "validate_integer",
]
