"""Every notebook runs from top to bottom in a clone that has no data and no stage outputs."""

import shutil
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

ROOT = Path(__file__).parents[1]
NOTEBOOK_PATHS = sorted(ROOT.glob("notebooks/*.ipynb"))
DOWNLOADING_CALLS = ("draw_figure(", "fetch_dataset(", "score_method(")

# Moves each control to an end of its range, and expects another picture.
EXERCISE_WIDGETS = """
from refsep.experiments.teaching import Explorer

for explorer in [value for value in Out.values() if isinstance(value, Explorer)]:
    for control in explorer.controls.values():
        previous = explorer.children[-1].value
        limits = getattr(control, "options", None) or (control.min, control.max)
        control.value = limits[-1] if control.value != limits[-1] else limits[0]
        assert explorer.children[-1].value != previous, control.description
        assert "<img" in explorer.children[-1].value
"""

parametrize_notebooks = pytest.mark.parametrize("path", NOTEBOOK_PATHS, ids=lambda path: path.stem)


@pytest.fixture
def clone_directory(tmp_path, monkeypatch):
    """A clone's committed files. Its code is imported from the checkout, with the kernel cache."""
    shutil.copytree(ROOT / "results", tmp_path / "results")
    for name in ("notebooks", "refsep/experiments", ".dvc"):
        (tmp_path / name).mkdir(parents=True)
    for name in ("dvc.yaml", "params.yaml", ".dvcignore", ".dvc/config"):
        shutil.copy(ROOT / name, tmp_path / name)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / ".ipython"))
    monkeypatch.setenv("REFSEP_WORKERS", "1")
    return tmp_path


@parametrize_notebooks
def test_notebook_is_valid_and_has_no_outputs(path):
    notebook = nbformat.read(path, as_version=4)
    nbformat.validate(notebook)
    assert not any(cell.get("outputs") for cell in notebook.cells)


@parametrize_notebooks
def test_notebook_runs_in_a_fresh_clone(path, clone_directory, request):
    notebook = nbformat.read(path, as_version=4)
    if any(call in cell.source for cell in notebook.cells for call in DOWNLOADING_CALLS):
        request.getfixturevalue("outside_data")
    notebook.cells.append(nbformat.v4.new_code_cell(EXERCISE_WIDGETS))
    resources = {"metadata": {"path": clone_directory / "notebooks"}}
    NotebookClient(notebook, timeout=300, resources=resources).execute()
    nbformat.write(notebook, clone_directory / path.name)  # to look at, with --basetemp
    assert any(cell.get("outputs") for cell in notebook.cells)
