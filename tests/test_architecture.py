"""The import rules of docs/architecture.md."""

import ast
import re
from collections import defaultdict
from importlib.util import resolve_name
from pathlib import Path

import pytest

PACKAGE_DIRECTORY = Path(__file__).parents[1] / "refsep"

METHOD_PACKAGES = ["utils", "numerics", "prior", "guided", "polarized"]
ALLOWED_IMPORTS = {name: set(METHOD_PACKAGES[:index]) for index, name in enumerate(METHOD_PACKAGES)}
ALLOWED_IMPORTS["images"] = {"utils", "numerics"}
ALLOWED_IMPORTS["evaluation"] = {*METHOD_PACKAGES, "images"}
ALLOWED_IMPORTS["training"] = ALLOWED_IMPORTS["evaluation"] | {"evaluation"}
ALLOWED_IMPORTS["workflows"] = ALLOWED_IMPORTS["evaluation"] | {"evaluation"}
ALLOWED_IMPORTS["experiments"] = ALLOWED_IMPORTS["training"] | {"training"}
ALLOWED_IMPORTS["widgets"] = ALLOWED_IMPORTS["workflows"] | {"workflows"}
ALLOWED_IMPORTS["cli"] = ALLOWED_IMPORTS["widgets"] | {"widgets"}
ALLOWED_IMPORTS["__main__"] = {"cli"}


def list_imports(source, package):
    """Return the absolute dotted name of everything that `source` imports, in functions too."""
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names += [f"{module}.{alias.name}" for alias in node.names]
    return names


@pytest.fixture(scope="module")
def imports_by_package():
    """Map each top-level package or module to its `(file, imported name parts)` pairs."""
    imports = defaultdict(list)
    for path in PACKAGE_DIRECTORY.rglob("*.py"):
        relative_path = path.relative_to(PACKAGE_DIRECTORY)
        package = ".".join(["refsep", *relative_path.parts[:-1]])
        imports[relative_path.with_suffix("").parts[0]] += [
            (relative_path.as_posix(), name.split("."))
            for name in list_imports(path.read_text(encoding="utf-8"), package)
        ]
    del imports["__init__"]
    return imports


def test_list_imports_resolves_relative_and_nested_imports():
    source = "import torch\ndef load():\n    from ..images import read_image"
    assert list_imports(source, "refsep.guided") == ["torch", "refsep.images.read_image"]


def test_every_package_has_a_rule(imports_by_package):
    assert set(imports_by_package) == set(ALLOWED_IMPORTS)


@pytest.mark.parametrize("package", ALLOWED_IMPORTS)
def test_imports_point_one_way(imports_by_package, package):
    allowed = ALLOWED_IMPORTS[package] | {package, "__version__"}
    violations = [
        f"{path} imports {'.'.join(parts)}"
        for path, parts in imports_by_package[package]
        if parts[0] == "refsep" and not allowed.issuperset(parts[1:2])
    ]
    assert violations == []


def test_kernels_are_compiled_only_by_compile_kernel():
    paths = PACKAGE_DIRECTORY.rglob("*.py")
    pattern = re.compile(r"njit|numba\.jit")
    actual = [path.name for path in paths if pattern.search(path.read_text(encoding="utf-8"))]
    assert actual == ["kernels.py"]


def test_only_training_imports_pytorch(imports_by_package):
    importers = {
        package
        for package, imports in imports_by_package.items()
        if any(parts[0] in ("torch", "timm") for _, parts in imports)
    }
    assert importers == {"training"}
