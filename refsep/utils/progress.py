"""Progress reporting for long operations."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Progress = Callable[[float], None]
"""Called with the fraction done. It may raise, which cancels the operation."""


def ignore_progress(fraction: float) -> None:
    """Report nothing."""


@contextmanager
def progress_bar(label: str) -> Iterator[Progress]:
    """A `Progress` that draws a bar on standard error once the work has taken half a second."""
    from tqdm import tqdm

    bar_format = "{l_bar}{bar}| {elapsed}<{remaining}"
    with tqdm(total=1.0, desc=label, bar_format=bar_format, delay=0.5, leave=False) as bar:

        def update_bar(fraction: float) -> None:
            bar.update(fraction - bar.n)

        yield update_bar
