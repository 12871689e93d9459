"""Figures, claims and text, made from the stages' outputs. No evaluation depends on this package.

Each topic is a subpackage with three files:

- `report_section.py`: `load_context()` returns the template's variables, `get_claims()` the claims
  by group, and `get_headline_metrics()` the topic's numbers for `dvc metrics show`.
- `section.md.jinja`: the text. It also gets `claims`, and the macros of `macros.md.jinja`.
- `figures.py`: `FIGURES`, a `FigureSpec` for each figure's name.
"""

from importlib import import_module
from types import ModuleType

TOPICS = ("springer_weiss", "learned_method", "real_photos", "polarizer")


def import_topic_module(topic: str, module_name: str) -> ModuleType:
    return import_module(f"{__name__}.{topic}.{module_name}")
