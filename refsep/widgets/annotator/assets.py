"""The page's JavaScript and CSS, in a form that needs no further request."""

import re
from pathlib import Path

STATIC_DIRECTORY = Path(__file__).with_name("static")
_IMPORT_PATTERN = re.compile(r'^import \{[^}]*\} from "\./(\w+\.js)";\n', re.MULTILINE)


def read_asset(name: str) -> str:
    return (STATIC_DIRECTORY / name).read_text(encoding="utf-8")


def bundle_module(entry_name: str) -> str:
    """Concatenate a module and its imports, dependencies first, since a widget is one text.

    The modules then share one scope, so their top-level names must be unique.
    """
    sources: dict[str, str] = {}

    def add_module(name: str) -> None:
        if name not in sources:
            source = read_asset(name)
            for imported_name in _IMPORT_PATTERN.findall(source):
                add_module(imported_name)
            sources[name] = _IMPORT_PATTERN.sub("", source)

    add_module(entry_name)
    return "\n".join(sources.values())
