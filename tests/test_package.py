"""The package's public names, its lock file, and what importing it does."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import refsep

ROOT = Path(__file__).parents[1]

SEPARATE_WITH_A_NETWORK = """
import os, sys

def record_setting(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        print(os.environ.get("ORT_DISABLE_TELEMETRY"))

sys.addaudithook(record_setting)
import numpy as np, refsep

image = np.random.default_rng(0).random((16, 16), np.float32)
refsep.separate(image, refsep.candidates(image, 8, 8, n=1), reflection_share=0.5)
"""


@pytest.mark.parametrize("name", refsep.__all__)
def test_every_public_name_loads(name):
    assert getattr(refsep, name) is not None


def test_the_lock_file_satisfies_every_declared_dependency():
    config = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    groups = [
        config["project"]["dependencies"],
        *config["project"]["optional-dependencies"].values(),
        *config["dependency-groups"].values(),
    ]
    # `Requirement` also rejects a line that names an index.
    pins = map(Requirement, (ROOT / "requirements.lock").read_text(encoding="utf-8").splitlines())
    versions = {pin.name: next(iter(pin.specifier)).version for pin in pins}
    for requirement in (Requirement(line) for group in groups for line in group):
        if requirement.name != "refsep":
            assert versions[canonicalize_name(requirement.name)] in requirement.specifier


def test_onnx_runtime_is_imported_with_telemetry_off_and_stores_no_identifier(tmp_path):
    environment = {
        name: value
        for name, value in os.environ.items()
        if name not in ("ORT_DISABLE_TELEMETRY", "CI") and not name.startswith("XDG_")
    }
    environment["HOME"] = str(tmp_path)
    command = [sys.executable, "-c", SEPARATE_WITH_A_NETWORK]
    output = subprocess.check_output(command, env=environment, cwd=ROOT, text=True)
    assert set(output.split()) == {"1"}
    assert list(tmp_path.iterdir()) == []
