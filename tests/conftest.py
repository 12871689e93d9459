import os
from pathlib import Path

import pytest

import refsep  # noqa: F401  (disables ONNX Runtime's telemetry before a test imports that)


@pytest.fixture(scope="session")
def outside_data():
    """The directory of public data sets that the project does not ship."""
    directory = os.environ.get("REFSEP_DATA")
    if not directory:
        pytest.skip("set REFSEP_DATA to a directory with the public data sets")
    return Path(directory)
