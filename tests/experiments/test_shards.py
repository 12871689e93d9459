import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

from refsep.evaluation.mixtures.crops import sample_crop_pairs
from refsep.experiments import shards
from refsep.experiments.shards import run_shards
from refsep.experiments.sources import PACKAGE_DIRECTORY, find_imported_files
from refsep.utils.errors import InputError

pytestmark = pytest.mark.usefixtures("write_params")

PHOTOS = list(np.random.default_rng(0).random((3, 20, 20), np.float32))
JOBS = [(PHOTOS, 2, (8, 8), seed) for seed in range(5)]
EXPECTED = [sample_crop_pairs(*job) for job in JOBS]

# Exits without any clean-up in its fourth shard, as a killed process does.
KILLED_RUN = """
import os
from refsep.experiments.shards import run_shards

def square(number):
    if number == 3:
        os._exit(9)
    return number**2

square.__module__ = "refsep.utils.errors"
run_shards("squares", square, [(number,) for number in range(5)])
"""


class SquareSpy:
    """Records its arguments, and raises for `failing_argument`."""

    __module__ = "refsep.utils.errors"

    def __init__(self, failing_argument=None):
        self.__qualname__, self.failing_argument, self.arguments = "square", failing_argument, []

    def __call__(self, number):
        if number == self.failing_argument:
            raise RuntimeError
        self.arguments.append(number)
        return number**2


def run_until_failure(**options):
    with pytest.raises(RuntimeError):
        run_shards("squares", SquareSpy(failing_argument=2), [(0,), (1,), (2,)], **options)


@pytest.fixture
def empty_cluster(monkeypatch):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 0, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(host="127.0.0.1", **options) as cluster:
        monkeypatch.setenv("REFSEP_SCHEDULER", cluster.scheduler_address)
        yield cluster


def test_results_do_not_depend_on_the_worker_count(monkeypatch):
    for worker_count in "12":
        monkeypatch.setenv("REFSEP_WORKERS", worker_count)
        np.testing.assert_array_equal(run_shards("crops", sample_crop_pairs, JOBS), EXPECTED)


def test_shards_wait_for_a_queued_single_thread_dask_worker(empty_cluster):
    timer = threading.Timer(1, empty_cluster.scale, [1])
    timer.start()
    actual = run_shards("crops", sample_crop_pairs, JOBS)
    timer.join()
    assert empty_cluster.scheduler.n_tasks == len(JOBS)
    np.testing.assert_array_equal(actual, EXPECTED)


def test_a_dask_worker_with_different_code_is_refused(empty_cluster, tmp_path):
    checkout = tmp_path / "worker"
    shutil.copytree(PACKAGE_DIRECTORY, checkout / "refsep", ignore=shutil.ignore_patterns("*.onnx"))
    source_path = checkout / "refsep/evaluation/mixtures/crops.py"
    original = source_path.read_bytes()
    source_path.write_bytes(original.replace(b"default_rng(seed)", b"default_rng(seed + 1)"))
    command = [sys.executable, "-m", "dask", "worker", empty_cluster.scheduler_address]
    command += ["--host=127.0.0.1", "--nthreads=1", "--no-nanny", "--no-dashboard"]
    worker = subprocess.Popen(command, cwd=checkout)
    try:
        for _ in range(2):
            with pytest.raises(InputError, match="crops.py on the Dask worker .* differs"):
                run_shards("crops", sample_crop_pairs, JOBS)
            # The worker keeps the module that it has imported, so this must not satisfy the check.
            source_path.write_bytes(original)
    finally:
        worker.kill()
        worker.wait()
    assert not list(Path("build/shards/crops").iterdir())


def test_a_killed_run_resumes_without_repeating_a_shard():
    environment = {**os.environ, "PYTHONPATH": str(PACKAGE_DIRECTORY.parent)}
    assert subprocess.call([sys.executable, "-P", "-c", KILLED_RUN], env=environment) == 9
    spy = SquareSpy()
    assert run_shards("squares", spy, [(number,) for number in range(5)]) == [0, 1, 4, 9, 16]
    assert spy.arguments == [3, 4]
    assert not Path("build/shards/squares").exists()


def test_a_shard_is_not_reused_for_other_arguments():
    run_until_failure()
    spy = SquareSpy()
    assert run_shards("squares", spy, [(0,), (7,), (2,)]) == [0, 49, 4]
    assert spy.arguments == [7, 2]


@pytest.mark.parametrize("changed_path", ["source.py", "prior.npz"])
def test_a_shard_is_not_reused_after_its_code_or_input_changed(monkeypatch, changed_path):
    source, prior = Path("source.py"), Path("prior.npz")
    source.write_text("before")
    prior.write_text("before")
    monkeypatch.setattr(shards, "find_imported_files", lambda module_name: [source])
    run_until_failure(inputs=[prior])
    Path(changed_path).write_text("after")
    spy = SquareSpy()
    run_shards("squares", spy, [(0,), (1,), (2,)], inputs=[prior])
    assert spy.arguments == [0, 1, 2]


def test_imported_files_include_indirect_imports_and_nothing_else():
    paths = find_imported_files("refsep.experiments.springer_weiss.best_of_n")
    names = {path.name for path in paths}
    assert {"best_of_n.py", "posterior.py", "mixture.py"} <= names
    assert not {"cli.py", "separation.py", "training.py"} & names


def test_an_invalid_worker_count_is_refused(monkeypatch):
    monkeypatch.setenv("REFSEP_WORKERS", "many")
    with pytest.raises(InputError, match="REFSEP_WORKERS"):
        run_shards("crops", sample_crop_pairs, JOBS)
