"""Conversion of file errors to one-line messages that name the file."""

from collections.abc import Iterator
from contextlib import contextmanager

from refsep.utils.errors import InputError
from refsep.utils.files import PathLike


@contextmanager
def prefix_errors_with_path(path: PathLike) -> Iterator[None]:
    """Raise any `InputError` or `OSError` as an `InputError` that starts with `path`."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error.__cause__
    except OSError as error:
        raise InputError(f"{path}: {(error.strerror or str(error)).lower()}") from error
