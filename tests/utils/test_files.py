import os
import signal
import stat
import subprocess
import sys

import pytest

from refsep.utils.files import atomic_path, atomic_paths

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and signals")


@pytest.fixture
def existing_path(tmp_path):
    path = tmp_path / "a.txt"
    path.write_text("old")
    return path


def write_atomically(path, **options):
    with atomic_path(path, **options) as temporary_path:
        temporary_path.write_text("new")


def read_directory(directory):
    return {path.name: path.read_text() for path in directory.iterdir()}


def test_an_exception_keeps_the_old_files_and_removes_the_temporary_files(tmp_path, existing_path):
    with pytest.raises(KeyboardInterrupt), atomic_paths([existing_path, tmp_path / "b"]) as paths:
        paths[0].write_text("new")
        raise KeyboardInterrupt
    assert read_directory(tmp_path) == {"a.txt": "old"}


def test_one_read_only_file_prevents_every_write(tmp_path, existing_path):
    existing_path.chmod(0o444)
    paths = [tmp_path / "b.txt", existing_path]
    with pytest.raises(PermissionError, match="read-only"), atomic_paths(paths):
        pass
    assert read_directory(tmp_path) == {"a.txt": "old"}


def test_an_error_names_the_target_and_not_the_temporary_file(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"a\.txt"):
        write_atomically(tmp_path / "missing" / "a.txt")


@posix_only
@pytest.mark.parametrize("target_name", ["a.txt", "missing.dat"])
def test_a_symbolic_link_stays_and_its_target_is_written(tmp_path, existing_path, target_name):
    link = tmp_path / "link.json"
    link.symlink_to(target_name)
    with atomic_path(link) as temporary_path:
        assert temporary_path.suffix == ".json"
        temporary_path.write_text("new")
    assert link.is_symlink()
    assert (tmp_path / target_name).read_text() == "new"


@posix_only
def test_a_special_file_is_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(OSError, match="regular file"):
        write_atomically(tmp_path / "pipe")
    assert (tmp_path / "pipe").is_fifo()


@posix_only
@pytest.mark.parametrize(
    ("existing_mode", "mode", "expected"),
    [
        (None, None, 0o644),
        (None, 0o600, 0o600),
        (None, 0o100777, 0o644),
        (None, 0o440, 0o640),
        (0o600, None, 0o600),
        (0o664, None, 0o664),
        (0o644, 0o600, 0o600),
        (0o600, 0o644, 0o600),
    ],
)
def test_permission_bits_hold_from_creation(tmp_path, existing_mode, mode, expected):
    path = tmp_path / "a.txt"
    if existing_mode is not None:
        path.touch()
        path.chmod(existing_mode)
    original_umask = os.umask(0o022)
    try:
        with atomic_path(path, mode=mode) as temporary_path:
            assert stat.S_IMODE(temporary_path.stat().st_mode) == expected
    finally:
        os.umask(original_umask)
    assert stat.S_IMODE(path.stat().st_mode) == expected


SCRIPT_HEADER = """
import os, pathlib, signal, threading, time
from refsep.utils.files import atomic_paths, clean_up_on_termination

def terminate():
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(30)

def write_files(callback):
    with atomic_paths([os.path.join({directory!r}, name) for name in ("a.txt", "b.txt")]) as paths:
        for path in paths:
            path.write_text("new")
        callback()
"""
IN_MAIN_THREAD = "write_files(terminate)"
IN_WORKER_THREAD = """
with clean_up_on_termination():
    threading.Thread(target=write_files, args=[terminate]).start()
    for _ in range(300):
        time.sleep(0.1)
"""
BETWEEN_RENAMES = """
def replace_and_terminate(path, target):
    pathlib.Path.replace = lambda path, target: os.replace(path, target)
    os.replace(path, target)
    terminate()

pathlib.Path.replace = replace_and_terminate
write_files(lambda: None)
"""


@posix_only
@pytest.mark.parametrize(
    ("script", "expected"),
    [
        pytest.param(IN_MAIN_THREAD, {"a.txt": "old"}, id="main thread"),
        pytest.param(IN_WORKER_THREAD, {"a.txt": "old"}, id="worker thread"),
        pytest.param(BETWEEN_RENAMES, {"a.txt": "new", "b.txt": "new"}, id="between renames"),
    ],
)
def test_sigterm_leaves_all_files_or_none(tmp_path, existing_path, script, expected):
    source = SCRIPT_HEADER.format(directory=str(tmp_path)) + script
    assert subprocess.run([sys.executable, "-c", source]).returncode == -signal.SIGTERM
    assert read_directory(tmp_path) == expected


@pytest.mark.parametrize("handler", [signal.SIG_DFL, signal.default_int_handler])
def test_the_programs_signal_handler_is_unchanged(existing_path, handler):
    original_handler = signal.signal(signal.SIGTERM, handler)
    try:
        write_atomically(existing_path)
        assert signal.getsignal(signal.SIGTERM) is handler
    finally:
        signal.signal(signal.SIGTERM, original_handler)
