import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from refsep.images import OUTPUT_FORMATS

# Runs the command with a trivial separation, after the statement in its first argument.
SCRIPT = """
import os, signal, sys, refsep, refsep.cli
refsep.separate = lambda image, *arguments, **options: refsep.Layers(image / 2, image / 2)
exec(sys.argv[1])
sys.exit(refsep.cli.main(sys.argv[2:]))
"""


def test_help_imports_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "refsep", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "train-prior" in result.stdout
    assert "refsep.cli" in result.stderr and "numpy" not in result.stderr


@pytest.mark.parametrize("command", ["demo", "annotate", "separate", "unmix", "train-prior"])
def test_each_command_has_help(run_command, command):
    status, output, _ = run_command(command, "--help")
    assert status == 0 and output.startswith(f"usage: refsep {command}")


def test_help_lists_every_output_format(run_command):
    output = run_command("separate", "--help").output
    assert [name for name in OUTPUT_FORMATS if name not in output] == []


def test_usage_error_is_one_line(run_failing):
    assert "COMMAND" in run_failing()
    assert "-o/--output" in run_failing("train-prior", ".")


def test_control_characters_in_a_file_name_are_escaped(run_failing):
    assert r"a\n\x1b[2J.jpg: no such file" in run_failing("separate", "a\n\x1b[2J.jpg")


def test_annotate_passes_expanded_paths_and_options(run_command, write_photo, monkeypatch):
    calls = []
    monkeypatch.setattr(
        "refsep.widgets.annotator.server.serve", lambda *a, **k: calls.append((a, k))
    )
    write_photo("a.jpg")
    options = "--linear", "--port", 8123, "--no-browser"
    assert run_command("annotate", "*.jpg", "trip", *options).status == 0
    expected_options = {"linear": True, "port": 8123, "open_browser": False}
    assert calls == [(([Path("a.jpg"), Path("trip")],), expected_options)]


def test_annotate_rejects_a_missing_photo(run_failing):
    assert "a.jpg: no such file" in run_failing("annotate", "a.jpg", "--no-browser")


@pytest.mark.parametrize(
    ("exception", "message"), [(KeyboardInterrupt, "interrupted"), (MemoryError, "memory")]
)
def test_interruption_writes_nothing(run_failing, write_photo, monkeypatch, exception, message):
    def raise_exception(*arguments, **options):
        raise exception

    monkeypatch.setattr("refsep.separate", raise_exception)
    assert message in run_failing("separate", write_photo("a.png"), "-o", "out")


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot handle SIGTERM")
def test_sigterm_during_a_write_leaves_no_temporary_or_lock_file(write_photo, tmp_path):
    patch = "import pathlib; pathlib.Path.replace = lambda *_: signal.raise_signal(signal.SIGTERM)"
    command = [sys.executable, "-c", SCRIPT, patch, "separate", write_photo("a.png")]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 128 + signal.SIGTERM and result.stderr.endswith("terminated\n")
    assert list((tmp_path / "separated").iterdir()) == []


def test_batch_finishes_after_its_output_pipe_closes(write_photo, tmp_path):
    write_photo("a.png"), write_photo("b.png")
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    command = [sys.executable, "-c", SCRIPT, "", "separate", tmp_path]
    result = subprocess.run(command, stdout=write_descriptor, stderr=subprocess.PIPE, text=True)
    os.close(write_descriptor)
    assert result.returncode == 0 and "Error" not in result.stderr
    assert len(list((tmp_path / "separated").iterdir())) == 4
