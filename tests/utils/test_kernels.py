import os
import subprocess
import sys

import pytest

MODULE = """
from refsep.utils.kernels import compile_kernel

@compile_kernel(fastmath=True)
def double_value(value):
    return 2 * value

print(double_value(21))
"""


@pytest.mark.skipif(os.name != "posix", reason="Windows does not find its cache through HOME")
@pytest.mark.parametrize("is_writable", [True, False])
def test_a_kernel_runs_and_is_cached_only_where_possible(tmp_path, is_writable):
    (tmp_path / "module.py").write_text(MODULE)
    home = tmp_path / "home"
    if not is_writable:
        # A file in a directory's place stops the superuser too, unlike permission bits.
        home.touch()
        (tmp_path / "__pycache__").touch()
    environment = os.environ | {"HOME": str(home), "XDG_CACHE_HOME": str(home)}
    environment.pop("NUMBA_CACHE_DIR", None)
    output = subprocess.check_output([sys.executable, tmp_path / "module.py"], env=environment)
    assert output.strip() == b"42"
    assert any(tmp_path.rglob("*.nbi")) == is_writable
