"""What every benchmark reports, and how it measures."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import NamedTuple


class Measurement(NamedTuple):
    feature: str
    interface: str  # library, CLI, widget or stage
    input: str
    seconds: float
    target_seconds: float | None = None
    peak_gb: float | None = None
    target_gb: float | None = None
    note: str = ""


def warm_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The median time of `work`, after one call that is not counted."""
    work()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def process_cost(*arguments: object) -> tuple[float, float]:
    """Seconds and peak gigabytes of a fresh Python process with these arguments."""
    # Linux counts the parent's memory in a child's peak, so a small process starts the real one.
    command = [sys.executable, "-S", __file__, *map(str, arguments)]
    seconds, peak = subprocess.check_output(command, text=True).split()
    return float(seconds), float(peak)


if __name__ == "__main__":
    started = time.perf_counter()
    child = subprocess.Popen([sys.executable, *sys.argv[1:]], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    unit = 1 if sys.platform == "darwin" else 1024
    print(time.perf_counter() - started, usage.ru_maxrss * unit / 1e9)
    sys.exit(os.waitstatus_to_exitcode(status))
