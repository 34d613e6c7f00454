"""Running kernels on all cores, in pieces short enough for Ctrl-C to be felt."""

import functools
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_state = threading.local()


def cores() -> int:
    """How many threads to use: `OMP_NUM_THREADS`, or else every core open to this process."""
    chosen = os.environ.get("OMP_NUM_THREADS", "")
    if chosen.isdigit() and int(chosen) > 0:
        return int(chosen)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_imap(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Yield `function(item)` in order, from a pool. Inside the pool it runs in the caller."""
    if len(items) <= 1 or cores() == 1 or getattr(_state, "in_pool", False):
        yield from map(function, items)
        return
    pool = _pool(os.getpid(), cores())
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 4 * cores():  # bounds the results that wait in memory
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def thread_map(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`[function(item) for item in items]`, on all cores."""
    return list(thread_imap(function, list(items)))


@functools.cache
def _pool(process: int, workers: int) -> ThreadPoolExecutor:
    # Keyed by process because a fork inherits the pool but not its threads.
    return ThreadPoolExecutor(workers, "advrisk", lambda: setattr(_state, "in_pool", True))


class _BlasLimit:
    """The limit is process-wide, so only the last of several concurrent users may lift it."""

    lock = threading.Lock()
    users = 0
    limiter: Any = None
    controller: Any = None


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS to one thread, so that it does not compete with the pool."""
    with _BlasLimit.lock:
        if _BlasLimit.users == 0:
            _BlasLimit.controller = _BlasLimit.controller or ThreadpoolController()
            _BlasLimit.limiter = _BlasLimit.controller.limit(limits=1, user_api="blas")
        _BlasLimit.users += 1
    try:
        yield
    finally:
        with _BlasLimit.lock:
            _BlasLimit.users -= 1
            if _BlasLimit.users == 0:
                _BlasLimit.limiter.restore_original_limits()
