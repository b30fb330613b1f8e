"""Holds libraries to the cores that a work item has been granted."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar

_CELLS_WORTH_THREADS = 2_000_000
_granted: ContextVar[int | None] = ContextVar("threads", default=None)


@contextmanager
def granting(threads: int | None) -> Iterator[None]:
    """Within this, an item may use some threads. None leaves the caller's own process as it is."""
    token = _granted.set(threads)
    try:
        yield
    finally:
        _granted.reset(token)


def granted_threads() -> int | None:
    """Return the number of threads that the running item may use, if that is for us to say."""
    return _granted.get()


@contextmanager
def using_threads(stated: int | None = None) -> Iterator[None]:
    """Within this, the libraries that are loaded use the granted threads or, whatever the cores, the `stated` ones."""
    granted = granted_threads()
    threads = stated or granted
    with ExitStack() as stack:
        if granted is not None:
            import joblib

            os.environ["LOKY_MAX_CPU_COUNT"] = str(threads)  # what n_jobs = -1 means here
            # A pool of processes within a worker would only compete with the other workers.
            stack.enter_context(joblib.parallel_config(backend="threading"))
        if stated:
            stack.enter_context(_exactly(stated))
        # Not for BLAS or PyTorch: their sums depend on the number of threads, and a solver magnifies that.
        elif threads is not None and threads > 1 and "torch" not in sys.modules:
            from threadpoolctl import threadpool_limits

            stack.enter_context(threadpool_limits(threads, user_api="openmp"))
        yield


@contextmanager
def _exactly(threads: int) -> Iterator[None]:
    from threadpoolctl import threadpool_limits

    with ExitStack() as stack:
        if torch := sys.modules.get("torch"):
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(threads)
        stack.enter_context(threadpool_limits(threads))
        yield


def in_threads[T, R](work: Callable[[T], R], items: Sequence[T], cells: int) -> list[R]:
    """Return the result for each item, using the granted threads if there are enough `cells` to be worth them."""
    threads = granted_threads() or 1
    if threads == 1 or cells < _CELLS_WORTH_THREADS:
        return list(map(work, items))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, items))
