import json
from pathlib import Path

import pytest


@pytest.fixture
def write_params(tmp_path, monkeypatch):
    """Change to an empty project, and return a function that writes its params.yaml."""
    directory = tmp_path / "project"
    (directory / "refsep/experiments").mkdir(parents=True)
    (directory / "dvc.yaml").touch()
    monkeypatch.chdir(directory)
    for name in ("REFSEP_DATA", "REFSEP_SCHEDULER"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("REFSEP_WORKERS", "1")
    monkeypatch.setenv("DVC_NO_ANALYTICS", "1")

    def write_sections(**sections):
        intervals = {"confidence": 0.95, "resample_count": 200, "seed": 0}
        Path("params.yaml").write_text(json.dumps({"intervals": intervals, **sections}))

    write_sections()
    return write_sections
