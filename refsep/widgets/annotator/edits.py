"""The changes that a user can make, as functions from marks to marks."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence

from refsep.guided.annotations import (
    Adjustment,
    Annotation,
    BrushAnnotation,
    Clear,
    Exposure,
    Haze,
    Inpaint,
    PatchAnnotation,
    Pick,
    Point,
    RemovalStrength,
    Stroke,
    Undecided,
    get_patch_slices,
)
from refsep.utils.errors import InputError

type Marks = dict[int, Annotation]
"""Annotations in order, each under an id that no other mark in this process ever has."""

_ADJUSTMENT_TYPES: dict[str, tuple[type[Adjustment], float]] = {
    "strength": (RemovalStrength, 1),
    "stops": (Exposure, 0),
    "haze": (Haze, 0),
}
_mark_ids = itertools.count(1)


def assign_ids(annotations: Iterable[Annotation], known_marks: Marks) -> Marks:
    """Return `annotations` as marks. One that equals a known mark has that mark's id."""
    ids_by_value = defaultdict(list)
    for mark_id, annotation in reversed(known_marks.items()):
        ids_by_value[annotation].append(mark_id)
    return {
        ids.pop() if (ids := ids_by_value.get(annotation)) else next(_mark_ids): annotation
        for annotation in annotations
    }


def get_brush(annotation: BrushAnnotation) -> str:
    if isinstance(annotation, Stroke):
        return annotation.layer
    return "clear" if isinstance(annotation, Clear) else "inpaint"


def add_strokes(marks: Marks, brush: str, paths: Iterable[Sequence[Point]], radius: float) -> Marks:
    return marks | {next(_mark_ids): _make_stroke(brush, points, radius) for points in paths}


def update_stroke(marks: Marks, mark_id: int, brush: str | None, radius: float | None) -> Marks:
    """Change a stroke's brush or radius; `None` keeps the present one."""
    stroke = _get_mark(marks, mark_id)
    if not isinstance(stroke, BrushAnnotation):
        raise InputError("the selected mark is not a stroke")
    radius = stroke.radius if radius is None else radius
    return marks | {mark_id: _make_stroke(brush or get_brush(stroke), stroke.points, radius)}


def remove_mark(marks: Marks, mark_id: int) -> Marks:
    _get_mark(marks, mark_id)
    return {other_id: mark for other_id, mark in marks.items() if other_id != mark_id}


def swap_layers(marks: Marks, mark_id: int | None) -> Marks:
    """Exchange the layers in one pick or stroke or, if `mark_id` is `None`, in all of them."""
    selected = marks if mark_id is None else {mark_id: _get_mark(marks, mark_id)}
    return marks | {
        selected_id: mark.swapped()
        for selected_id, mark in selected.items()
        if isinstance(mark, Pick | Stroke)
    }


def set_patch(
    marks: Marks, patch: PatchAnnotation, shape: tuple[int, ...], replaced_id: int | None
) -> Marks:
    """Add `patch` in place of the mark `replaced_id` and of any other of the same square.

    `Undecided` never replaces a pick.
    """

    def get_slices(mark: PatchAnnotation) -> tuple[slice, slice]:
        return get_patch_slices(shape, mark.row, mark.col, mark.size)

    replaced = {
        mark_id: mark
        for mark_id, mark in marks.items()
        if isinstance(mark, PatchAnnotation)
        and (mark_id == replaced_id or get_slices(mark) == get_slices(patch))
    }
    if isinstance(patch, Undecided) and replaced:
        return marks
    kept = {mark_id: mark for mark_id, mark in marks.items() if mark_id not in replaced}
    return kept | {next(_mark_ids): patch}


def set_adjustment(marks: Marks, name: str, value: float) -> Marks:
    """Set the `"strength"`, `"stops"` or `"haze"` slider. Its neutral value is not stored."""
    kind, neutral_value = _ADJUSTMENT_TYPES[name]
    kept = {mark_id: mark for mark_id, mark in marks.items() if not isinstance(mark, kind)}
    return kept if value == neutral_value else kept | {next(_mark_ids): kind(value)}


def _make_stroke(brush: str, points: Sequence[Point], radius: float) -> BrushAnnotation:
    if brush == "clear":
        return Clear(points, radius)
    if brush == "inpaint":
        return Inpaint(points, radius)
    return Stroke(points, brush, radius)  # type: ignore[arg-type]  # Stroke validates the layer.


def _get_mark(marks: Marks, mark_id: int) -> Annotation:
    if mark_id not in marks:
        raise InputError("the selected mark no longer exists")
    return marks[mark_id]
