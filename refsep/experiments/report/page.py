"""Stages: the results page of the docs, and the self-contained HTML report with every figure."""

import base64
import re
from pathlib import Path

from markdown_it import MarkdownIt

from refsep.evaluation.config import load_config
from refsep.evaluation.intervals import IntervalsConfig
from refsep.evaluation.project import FIGURES, RESULTS, write_text
from refsep.experiments.report import TOPICS, import_topic_module
from refsep.experiments.report.templates import render_template
from refsep.utils.errors import InputError


def main(output_format: str) -> None:
    if output_format == "markdown":
        write_text(Path("docs/results.md"), render_page(include_photos=False))
    elif output_format == "html":
        write_text(RESULTS / "report.html", convert_to_html(render_page(include_photos=True)))
    else:
        raise InputError(f"output_format must be markdown or html, got {output_format!r}")


def render_page(*, include_photos: bool) -> str:
    sections = []
    for topic in TOPICS:
        module = import_topic_module(topic, "report_section")
        context = {"claims": module.get_claims(), "include_photos": include_photos}
        sections.append(
            render_template(f"{topic}/section.md.jinja", **context, **module.load_context())
        )
    confidence = load_config("intervals", IntervalsConfig).confidence
    page = render_template("page.md.jinja", sections=sections, confidence=confidence)
    # An omitted figure leaves blank lines.
    return re.sub(r"\n{3,}", "\n\n", page).rstrip() + "\n"


def convert_to_html(page: str) -> str:
    """Render the Markdown `page`, with each linked figure embedded as a data URL."""

    def embed_figure(match: re.Match[str]) -> str:
        encoded = base64.b64encode((FIGURES / match[1]).read_bytes()).decode()
        return f'src="data:image/png;base64,{encoded}"'

    body = MarkdownIt("commonmark", {"html": False}).enable("table").render(page)
    body = re.sub(r'src="\.\./results/figures/([^"]+)"', embed_figure, body)
    return render_template("page.html.jinja", body=body)
