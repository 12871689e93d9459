"""The names and links in the documentation exist."""

import pkgutil
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGE_PATHS = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("notebooks/*.ipynb")])


def test_every_function_in_the_papers_map_exists():
    text = (ROOT / "docs/papers.md").read_text(encoding="utf-8")
    names = re.findall(r"`(\w+(?:\.\w+)+)`", text)
    assert names
    for name in names:
        pkgutil.resolve_name(f"refsep.{name}")


@pytest.mark.parametrize("path", PAGE_PATHS, ids=lambda path: path.name)
def test_relative_links_have_a_target(path):
    pattern = r"\w\]\(([\w./-]+\.\w+)[)#]|^\[\w+\]: ([\w./-]+)$"
    matches = re.findall(pattern, path.read_text(encoding="utf-8"), re.MULTILINE)
    targets = ["".join(groups) for groups in matches]
    assert [target for target in targets if not (path.parent / target).exists()] == []
