"""The annotation types. Coordinates are `(row, col)` in the upright photo's pixels."""

import math
import reprlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Literal, get_args

import numpy as np

from refsep.prior.patches import PATCH_SIZE
from refsep.utils.errors import InputError

Layer = Literal["transmission", "reflection"]
LAYERS: tuple[Layer, Layer] = ("transmission", "reflection")
Point = tuple[float, float]
PatchLocation = tuple[int, int, int]  # A pick's row, col and size.

REMOVAL_STRENGTH_RANGE = (0.0, 1.5)
EXPOSURE_RANGE = (-2.0, 4.0)
HAZE_RANGE = (-1.0, 1.0)  # White is 1.
MAX_RADIUS = 1e6
_MAX_INTEGER = 2**53  # Exact as a float.
MAX_ANNOTATION_COUNT = 20_000
MAX_POINT_COUNT = 500_000  # Of all brush annotations together.


@dataclass(frozen=True, eq=False)
class Pick:
    """How the square of `size` pixels around `(row, col)` divides between the layers.

    `transmission` and `reflection` are zero-mean 8×8 arrays that sum to the square's zero-mean,
    area-averaged luminance. A candidate also has its posterior `weight`, its `components`
    (transmission's, reflection's) and the `prior_hash` of the prior that they index.
    """

    row: int
    col: int
    size: int
    transmission: np.ndarray = field(repr=False)
    reflection: np.ndarray = field(repr=False)
    weight: float = 1.0
    components: tuple[int, int] | None = None
    prior_hash: str | None = None

    def __post_init__(self) -> None:
        _validate_location_fields(self)
        _set_fields(self, weight=validate_number(self.weight, "weight", 0))
        for layer in LAYERS:
            patch = np.array(getattr(self, layer), dtype=np.float64, order="C")
            if patch.shape != (PATCH_SIZE, PATCH_SIZE) or not np.isfinite(patch).all():
                raise InputError(f"a pick's {layer} must be an 8×8 array of finite numbers")
            _set_fields(self, **{layer: patch})
        if self.components is not None:
            first, second = (validate_integer(index, "components") for index in self.components)
            if not 0 <= min(first, second) <= max(first, second) < 2**31:
                raise InputError(f"components must be indices into a prior, got {first, second}")
            _set_fields(self, components=(first, second))
        if not isinstance(self.prior_hash, str | None):
            raise InputError(f"prior_hash must be a string or None, got {self.prior_hash!r}")

    def _get_key(self) -> tuple[object, ...]:
        patches = self.transmission.tobytes(), self.reflection.tobytes()
        return self.row, self.col, self.size, patches, self.components, self.prior_hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Pick) and self._get_key() == other._get_key()

    def __hash__(self) -> int:
        return hash(self._get_key())

    def swapped(self) -> Pick:
        """The same decomposition with the layers exchanged."""
        components = self.components and (self.components[1], self.components[0])
        location = self.row, self.col, self.size
        patches = self.reflection, self.transmission
        return Pick(*location, *patches, self.weight, components, self.prior_hash)


@dataclass(frozen=True)
class Stroke:
    """Edges within `radius` pixels of the line through `points` belong to `layer`."""

    points: Sequence[Point]
    layer: Layer
    radius: float = 0

    def __post_init__(self) -> None:
        if self.layer not in LAYERS:
            raise InputError(f"layer must be 'transmission' or 'reflection', got {self.layer!r}")
        _validate_brush_fields(self)

    def swapped(self) -> Stroke:
        """The same stroke, assigned to the other layer."""
        return Stroke(self.points, LAYERS[1 - LAYERS.index(self.layer)], self.radius)


@dataclass(frozen=True)
class Clear:
    """There is no reflection at all within `radius` pixels of the line through `points`."""

    points: Sequence[Point]
    radius: float

    def __post_init__(self) -> None:
        _validate_brush_fields(self)


@dataclass(frozen=True)
class Inpaint:
    """The transmission is occluded within `radius` pixels of the line through `points`.

    It is filled from its surroundings, and the reflection takes the difference.
    """

    points: Sequence[Point]
    radius: float

    def __post_init__(self) -> None:
        _validate_brush_fields(self)


@dataclass(frozen=True)
class Undecided:
    """A square that could not be judged: `suggest` avoids it, and `separate` ignores it."""

    row: int
    col: int
    size: int

    def __post_init__(self) -> None:
        _validate_location_fields(self)


@dataclass(frozen=True)
class Haze:
    """Smooth light to add to the reflection, in the image's units. Several levels add up."""

    level: float

    def __post_init__(self) -> None:
        _set_fields(self, level=validate_number(self.level, "haze level", *HAZE_RANGE))


@dataclass(frozen=True)
class RemovalStrength:
    """The multiple of the estimated reflection that is removed, 0 to 1.5. The last one counts."""

    factor: float

    def __post_init__(self) -> None:
        factor = validate_number(self.factor, "removal strength factor", *REMOVAL_STRENGTH_RANGE)
        _set_fields(self, factor=factor)


@dataclass(frozen=True)
class Exposure:
    """The gain of the rendered transmission, -2 to 4 stops. The last one counts."""

    stops: float

    def __post_init__(self) -> None:
        _set_fields(self, stops=validate_number(self.stops, "exposure stops", *EXPOSURE_RANGE))


BrushAnnotation = Stroke | Clear | Inpaint
PatchAnnotation = Pick | Undecided
Adjustment = Haze | RemovalStrength | Exposure
Annotation = BrushAnnotation | PatchAnnotation | Adjustment


def get_haze_level(annotations: Iterable[Annotation]) -> float:
    """The sum of the `Haze` levels."""
    return math.fsum(haze.level for haze in annotations if isinstance(haze, Haze))


def get_removal_strength(annotations: Iterable[Annotation]) -> float:
    """The factor of the last `RemovalStrength`, or 1."""
    return [1.0, *(each.factor for each in annotations if isinstance(each, RemovalStrength))][-1]


def get_exposure_stops(annotations: Iterable[Annotation]) -> float:
    """The stops of the last `Exposure`, or 0."""
    return [0.0, *(each.stops for each in annotations if isinstance(each, Exposure))][-1]


def get_patch_slices(shape: tuple[int, ...], row: int, col: int, size: int) -> tuple[slice, slice]:
    """The rows and columns that a pick covers, shifted inside the image at a border."""
    top = min(max(row - size // 2 + 1, 0), shape[0] - size)
    left = min(max(col - size // 2 + 1, 0), shape[1] - size)
    return slice(top, top + size), slice(left, left + size)


def validate_pick_size(size: int) -> int:
    """Return `size` as an int. It must be 8 times a power of two."""
    size = validate_integer(size, "size")
    if size < PATCH_SIZE or size & (size - 1):
        raise InputError(f"size must be 8 times a power of two (8, 16, 32, …), got {size}")
    return size


def check_location(shape: tuple[int, ...], row: float, col: float, size: int = 0) -> None:
    """Raise `InputError` if `(row, col)` is outside the image, or `size` exceeds its shape."""
    rows, cols = shape[:2]
    if not (-0.5 <= row < rows and -0.5 <= col < cols):
        raise InputError(
            f"the point (row {row:g}, column {col:g}) is outside the image, "
            f"which has {rows} rows and {cols} columns"
        )
    if size > min(rows, cols):
        raise InputError(f"a pick of size {size} does not fit in a {cols}×{rows} image")


def check_annotations(
    annotations: Iterable[Annotation], shape: tuple[int, ...]
) -> list[Annotation]:
    """Return `annotations` as a list, checked against the limits and an image of `shape`."""
    checked = list(annotations)
    check_annotation_count(len(checked))
    _check_point_count(
        sum(len(each.points) for each in checked if isinstance(each, BrushAnnotation))
    )
    validate_number(get_haze_level(checked), "the sum of the haze levels", *HAZE_RANGE)
    for annotation in checked:
        if isinstance(annotation, PatchAnnotation):
            check_location(shape, annotation.row, annotation.col, annotation.size)
        elif isinstance(annotation, BrushAnnotation):
            for point in annotation.points:
                check_location(shape, *point)
        elif not isinstance(annotation, Adjustment):
            names = ", ".join(cls.__name__ for cls in get_args(Annotation))
            raise InputError(
                f"an annotation must be one of {names}, got {type(annotation).__name__}"
            )
    return checked


def check_annotation_count(count: int) -> None:
    if count > MAX_ANNOTATION_COUNT:
        raise InputError(f"there are {count:,} annotations; the limit is {MAX_ANNOTATION_COUNT:,}")


def _check_point_count(count: int) -> None:
    if count > MAX_POINT_COUNT:
        raise InputError(f"the annotations have {count:,} points; the limit is {MAX_POINT_COUNT:,}")


def validate_integer(value: object, name: str) -> int:
    """Return `value` as an int. Raise `InputError`, naming `name`, if it has a fractional part."""
    if type(value) is int and abs(value) < _MAX_INTEGER:
        return value
    number = validate_number(value, name, -_MAX_INTEGER, _MAX_INTEGER)
    if not number.is_integer():
        raise InputError(f"{name} must be a whole number, got {value!r}")
    return int(number)


def validate_number(
    value: object, name: str, minimum: float = -math.inf, maximum: float = math.inf
) -> float:
    """Return `value` as a finite float from `minimum` to `maximum`, or raise `InputError`."""
    number = math.nan
    if isinstance(value, (float, Real)) and not isinstance(value, bool):
        try:
            number = float(value)
        except OverflowError:
            number = math.inf
    if not math.isfinite(number):
        raise InputError(f"{name} must be a finite number, got {reprlib.repr(value)}")
    if not minimum <= number <= maximum:
        raise InputError(f"{name} must be between {minimum:g} and {maximum:g}, got {number:g}")
    return number


def _validate_location_fields(annotation: PatchAnnotation) -> None:
    _set_fields(
        annotation,
        row=validate_integer(annotation.row, "row"),
        col=validate_integer(annotation.col, "col"),
        size=validate_pick_size(annotation.size),
    )


def _validate_brush_fields(annotation: BrushAnnotation) -> None:
    try:
        pairs = [(row, col) for row, col in annotation.points]
    except TypeError, ValueError:
        raise InputError("points must be a list of (row, col) pairs") from None
    if not pairs:
        raise InputError("points must hold at least one point")
    _check_point_count(len(pairs))
    points = tuple((validate_number(row, "row"), validate_number(col, "col")) for row, col in pairs)
    radius = validate_number(annotation.radius, "radius", 0, MAX_RADIUS)
    _set_fields(annotation, points=points, radius=radius)


def _set_fields(annotation: Annotation, **values: object) -> None:
    for name, value in values.items():
        object.__setattr__(annotation, name, value)
