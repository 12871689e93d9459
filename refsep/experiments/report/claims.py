"""Numbers that a paper states or that we aim for, beside the measured ones."""

import contextlib
from typing import NamedTuple

from refsep.evaluation.project import find_project_root
from refsep.experiments.report import TOPICS, import_topic_module
from refsep.experiments.report.templates import render_template
from refsep.utils.errors import InputError


class Claim(NamedTuple):
    quantity: str
    reference: str
    measured: str
    holds: bool


def render_claims(topic: str, group: str | None = None) -> str:
    """Return a Markdown table of the claims in one `group` of `topic`, or in all of its groups."""
    if topic not in TOPICS:
        raise InputError(f"topic must be one of {', '.join(TOPICS)}, got {topic!r}")
    with contextlib.chdir(find_project_root()):
        groups = import_topic_module(topic, "report_section").get_claims()
    if group is not None and group not in groups:
        raise InputError(f"group must be one of {', '.join(groups)}, got {group!r}")
    claims = [claim for name in groups if group in (name, None) for claim in groups[name]]
    return render_template("claims.md.jinja", claims=claims)
