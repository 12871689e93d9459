from typing import NamedTuple

import numpy as np
import pytest

from refsep import Layers, Stroke, read_image, save_annotations, write_image
from refsep.cli import main
from refsep.workflows import get_annotation_path
from refsep.workflows.demo_photo import make_demo_photo

STROKE = Stroke([(10, 30), (40, 60)], "reflection", 10)


class CommandResult(NamedTuple):
    status: int
    output: str
    errors: list[str]


@pytest.fixture
def run_command(tmp_path, monkeypatch, capsys):
    """Run `refsep` in an empty working directory."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as system_exit:
            status = system_exit.code
        output, error_output = capsys.readouterr()
        # A progress bar ends with a carriage return.
        lines = (line.rpartition("\r")[2] for line in error_output.split("\n"))
        return CommandResult(status, output, [line for line in lines if line])

    return run


@pytest.fixture
def run_failing(run_command, tmp_path):
    """Run a command that must fail with one line and change no file; return the line."""

    def read_files():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    def run(*arguments):
        files_before = read_files()
        status, output, errors = run_command(*arguments)
        assert status != 0 and not output and len(errors) == 1
        assert read_files() == files_before
        return errors[0]

    return run


@pytest.fixture(scope="session")
def demo_photo():
    return make_demo_photo()


@pytest.fixture
def write_photo(tmp_path, demo_photo):
    """Write a 64×48 photo. Each `picture_index` is another picture."""

    def write(name, picture_index=0, *, annotated=False, **options):
        left = 300 - 130 * picture_index
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        write_image(path, demo_photo.image[208:400:4, left : left + 256 : 4], **options)
        if annotated:
            save_annotations(get_annotation_path(path), [STROKE], read_image(path))
        return path

    return write


@pytest.fixture
def separation_calls(monkeypatch):
    """Replace `separate` by a fixed split, and collect the annotations of each call."""
    calls = []

    def separate(image, annotations=(), **options):
        calls.append(list(annotations))
        pixels = np.asarray(getattr(image, "image", image))
        return Layers(0.75 * pixels, 0.25 * pixels)

    monkeypatch.setattr("refsep.separate", separate)
    return calls
