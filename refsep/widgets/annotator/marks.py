"""What a page is told about the annotations: their geometry, the sliders' values and a hint."""

from collections.abc import Sequence

from refsep.guided.annotations import (
    Annotation,
    BrushAnnotation,
    PatchAnnotation,
    PatchLocation,
    Pick,
    Stroke,
    get_exposure_stops,
    get_haze_level,
    get_patch_slices,
    get_removal_strength,
)
from refsep.widgets.annotator.candidate_grid import get_dominant_layer
from refsep.widgets.annotator.edits import Marks, get_brush
from refsep.widgets.messages import Box, Message


def describe_marks(marks: Marks, shape: tuple[int, ...]) -> list[Message]:
    """Describe each mark that has a location in the photo."""
    descriptions: list[Message] = []
    for mark_id, mark in marks.items():
        if isinstance(mark, BrushAnnotation):
            geometry = {"points": mark.points, "radius": mark.radius}
            descriptions.append({"id": mark_id, "kind": get_brush(mark), **geometry})
        elif isinstance(mark, PatchAnnotation):
            kind = (get_dominant_layer(mark) or "split") if isinstance(mark, Pick) else "undecided"
            geometry = describe_patch((mark.row, mark.col, mark.size), shape)
            descriptions.append({"id": mark_id, "kind": kind, **geometry})
    return descriptions


def describe_patch(location: PatchLocation, shape: tuple[int, ...]) -> Message:
    return {
        "location": dict(zip(("row", "col", "size"), map(int, location), strict=True)),
        "box": Box.from_slices(*get_patch_slices(shape, *location))._asdict(),
    }


def describe_adjustments(annotations: Sequence[Annotation]) -> Message:
    return {
        "strength": get_removal_strength(annotations),
        "stops": get_exposure_stops(annotations),
        "haze": get_haze_level(annotations),
    }


def get_hint(annotations: Sequence[Annotation]) -> str:
    """Return one line that leads a new user through the tools."""
    layers = {stroke.layer for stroke in annotations if isinstance(stroke, Stroke)}
    if "reflection" not in layers:
        return "Paint over any reflection that is left (R). If there is none, Export (E)."
    if "transmission" not in layers:
        return "See what is removed (3), and paint Scene (S) over anything that should stay."
    return "Compare with the photo (B), check the details at 100% (9), then Export (E)."
