import struct
import subprocess
import sys
import zlib

import pytest
from PIL import Image

from refsep import InputError
from refsep.images import check_memory, memory

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these limits are Linux's")

READ_UNDER_LIMIT = """
import resource, sys
from refsep.images import read_image
resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
read_image(sys.argv[1])
"""


def test_image_over_the_address_space_limit_is_refused_before_decoding(tmp_path):
    Image.new("RGB", (8, 8)).save(photo := tmp_path / "photo.png")
    data = bytearray(photo.read_bytes())
    struct.pack_into(">II", data, 16, 16_000, 12_500)
    struct.pack_into(">I", data, 29, zlib.crc32(data[12:29]))
    photo.write_bytes(data)
    command = [sys.executable, "-c", READ_UNDER_LIMIT, photo]
    result = subprocess.run(command, capture_output=True, text=True)
    assert "not enough memory: reading 16000×12500 pixels needs about 3.0 GB" in result.stderr


def test_limit_of_a_parent_control_group_applies(tmp_path, monkeypatch):
    (tmp_path / "parent/child").mkdir(parents=True)
    (tmp_path / "parent/child/memory.max").write_text("max\n")
    (tmp_path / "parent/memory.max").write_text(f"{4 * 10**9}\n")
    (tmp_path / "membership").write_text("0::/parent/child\n")
    monkeypatch.setattr(memory, "_CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(memory, "_CGROUP_MEMBERSHIP", tmp_path / "membership")
    check_memory(10**6, "a small job")
    with pytest.raises(InputError, match="a large job needs about 4.0 GB"):
        check_memory(4 * 10**9, "a large job")
