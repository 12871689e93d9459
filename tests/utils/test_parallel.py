import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import scipy.linalg  # noqa: F401  (loads SciPy's BLAS, so that the limits below reach it)
from threadpoolctl import ThreadpoolController

from refsep.utils import parallel
from refsep.utils.parallel import (
    get_thread_count,
    limit_blas_threads,
    make_chunk_slices,
    thread_map,
)

BLAS_LIBRARIES = ThreadpoolController().select(user_api="blas").lib_controllers


def get_blas_thread_counts():
    return {library.num_threads for library in BLAS_LIBRARIES}


@pytest.fixture
def two_blas_threads():
    if not BLAS_LIBRARIES:
        pytest.skip("threadpoolctl cannot control this BLAS")

    def set_thread_counts(thread_counts):
        for library, thread_count in zip(BLAS_LIBRARIES, thread_counts, strict=True):
            library.set_num_threads(thread_count)

    # threadpoolctl lets one live thread own the limit, so a short-lived thread sets it.
    original = [library.num_threads for library in BLAS_LIBRARIES]
    with ThreadPoolExecutor(1) as pool:
        pool.submit(set_thread_counts, [2] * len(original)).result()
    yield
    with ThreadPoolExecutor(1) as pool:
        pool.submit(set_thread_counts, original).result()


def test_nested_and_concurrent_maps_keep_order_and_restore_blas(two_blas_threads):
    def run_nested_map(start):
        return thread_map(lambda n: sum(thread_map(abs, [-n, start])), range(5)), get_thread_count()

    with ThreadPoolExecutor(4) as pool:
        actual = list(pool.map(run_nested_map, range(40)))
    assert actual == [(list(range(start, start + 5)), 2) for start in range(40)]
    assert get_blas_thread_counts() == {2}


def test_overlapping_limits_restore_blas_when_the_first_exits_first(two_blas_threads):
    first, second = limit_blas_threads(), limit_blas_threads()
    with ThreadPoolExecutor(1) as pool:
        with first:
            pool.submit(second.__enter__).result()
            assert get_blas_thread_counts() == {1}
        pool.submit(second.__exit__, None, None, None).result()
    assert get_blas_thread_counts() == {2}


def test_an_exception_in_a_worker_propagates_and_restores_blas(two_blas_threads):
    with pytest.raises(ZeroDivisionError):
        thread_map(lambda n: 1 / n, [1, 0, 2])
    assert get_blas_thread_counts() == {2}


def test_thread_map_is_parallel_inside_limit_blas_threads(two_blas_threads):
    barrier = threading.Barrier(2, timeout=30)
    with limit_blas_threads():
        assert sorted(thread_map(lambda _: barrier.wait(), range(2))) == [0, 1]


@pytest.mark.parametrize(("variable", "expected"), [("", 10), ("3", 3), ("0", 10), ("many", 10)])
def test_thread_count_without_a_controllable_blas(monkeypatch, variable, expected):
    monkeypatch.setattr(parallel, "_find_blas", lambda _: SimpleNamespace(lib_controllers=[]))
    monkeypatch.setattr("os.process_cpu_count", lambda: 10)
    monkeypatch.setenv("OMP_NUM_THREADS", variable)
    assert get_thread_count() == expected


def test_chunk_slices_cover_the_range_once():
    assert make_chunk_slices(7, 3) == [slice(0, 3), slice(3, 6), slice(6, 7)]


def test_another_thread_can_limit_blas_after_this_one_has(two_blas_threads):
    with limit_blas_threads():
        pass
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(limit_blas_threads()(get_blas_thread_counts)).result() == {1}
    assert get_blas_thread_counts() == {2}
