"""The Jinja environment of the report's text."""

from typing import Any

import jinja2

from refsep.evaluation.intervals import Estimate


def format_interval(estimate: Estimate, digits: int = 2, unit: str = "", scale: float = 1) -> str:
    """For example `3.21 dB [3.15, 3.27]`. Templates call it as the filter `interval`."""
    numbers = estimate["value"], estimate["low"], estimate["high"]
    value, low, high = (f"{number * scale:.{digits}f}" for number in numbers)
    return f"{value}{unit} [{low}, {high}]"


def render_template(name: str, **context: Any) -> str:
    """Render the template at the path `name` in this package."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=jinja2.select_autoescape(["html.jinja"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    # `fmt` is Python's `format`, as in `{{ 0.3 | fmt(".0%") }}`.
    environment.filters |= {"interval": format_interval, "fmt": format}
    return environment.get_template(name).render(context)
