"""Drawing and saving any figure by name. As a stage, it writes one into `results/figures/`."""

import contextlib
import io
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from pydantic import PositiveInt

from refsep.evaluation.config import load_config
from refsep.evaluation.project import FIGURES, find_project_root, write_bytes
from refsep.experiments.inputs import build_missing_files
from refsep.experiments.report import TOPICS, import_topic_module
from refsep.experiments.report.style import FigureSpec, use_style
from refsep.utils.errors import InputError
from refsep.utils.files import PathLike

# Without a date, a rerun changes no byte.
SAVE_OPTIONS: dict[str, dict[str, Any]] = {
    "png": {"backend": "agg"},
    "pdf": {"backend": "pdf", "metadata": {"CreationDate": None}},
    "svg": {"backend": "svg", "metadata": {"Date": None}},
}
NOTEBOOK_DPI = 120


class ReportFigure(Figure):
    """A figure that a notebook displays without pyplot."""

    def _repr_png_(self) -> bytes:
        return _render(self, "png", NOTEBOOK_DPI)


def main(name: str) -> None:
    figure, dpi = draw_figure(name), load_config("figures.dpi", PositiveInt)
    for suffix in (".png", ".pdf"):
        save_figure(figure, FIGURES / (name + suffix), dpi=dpi)


def draw_figure(
    name: str, *, size: tuple[float, float] | None = None, curves: Sequence[str] | None = None
) -> Figure:
    """Draw the figure `name` with the given `size` in inches and subset of its `curves`.

    Inputs that a fresh clone lacks are downloaded or computed first.
    """
    spec = _find_spec(name)
    if curves is not None and (not curves or not set(curves) <= set(spec.curves)):
        choices = ", ".join(spec.curves) or "none"
        raise InputError(f"the curves of {name} are: {choices}; got {list(curves)}")
    if size is not None and not all(0 < length < math.inf for length in size):
        raise InputError(f"size must be a positive width and height in inches, got {size}")
    with contextlib.chdir(find_project_root()), use_style():
        build_missing_files(spec.inputs)
        figure = ReportFigure(figsize=size or spec.size)
        spec.draw(figure, [curve for curve in spec.curves if curve in (curves or spec.curves)])
    if size is not None:
        figure.set_size_inches(size)
    return figure


def save_figure(figure: Figure, path: PathLike, *, dpi: int = 300) -> None:
    """Write `figure` atomically as PDF, SVG or PNG, by the suffix of `path`."""
    file_format = Path(path).suffix.lower().removeprefix(".")
    if file_format not in SAVE_OPTIONS:
        raise InputError(f"the output's suffix must be .pdf, .svg or .png, got {str(path)!r}")
    write_bytes(Path(path), _render(figure, file_format, dpi))


def iterate_specs() -> Iterator[tuple[str, FigureSpec]]:
    for topic in TOPICS:
        yield from import_topic_module(topic, "figures").FIGURES.items()


def _find_spec(name: str) -> FigureSpec:
    names = []
    for candidate, spec in iterate_specs():
        if candidate == name:
            return spec
        names.append(candidate)
    raise InputError(f"the figure must be one of {', '.join(names)}, got {name!r}")


def _render(figure: Figure, file_format: str, dpi: int) -> bytes:
    content = io.BytesIO()
    with use_style():
        figure.savefig(content, format=file_format, dpi=dpi, **SAVE_OPTIONS[file_format])
    return content.getvalue()
