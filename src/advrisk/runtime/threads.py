"""Running kernels on all cores, in pieces short enough for Ctrl-C to be felt."""

import functools
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from advrisk.runtime.arrays import Array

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
    stop = np.zeros(1, bool)
    try:
        for item in items:
            pending.append(pool.submit(_obeying, stop, function, item))
            if len(pending) > 4 * cores():  # bounds the results that wait in memory
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        stop[0] = True
        for future in pending:
            future.cancel()


def thread_map(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`[function(item) for item in items]`, on all cores."""
    return list(thread_imap(function, list(items)))


def interruptible(work: Callable[[], Result]) -> Result:
    """Run one long native call aside, so that Ctrl-C reaches the caller meanwhile."""
    if threading.current_thread() is not threading.main_thread():
        return work()
    stop, outcome = np.zeros(1, bool), Future[Result]()

    def run() -> None:
        try:
            outcome.set_result(_obeying(stop, lambda _: work(), None))
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    try:
        return outcome.result()
    finally:
        stop[0] = True


def stop_flag() -> Array:
    """An array that turns True once nobody waits for this thread's result. Kernels can poll it."""
    return getattr(_state, "stop", np.zeros(1, bool))


def _obeying(stop: Array, function: Callable[[Item], Result], item: Item) -> Result:
    _state.stop = stop
    return function(item)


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
