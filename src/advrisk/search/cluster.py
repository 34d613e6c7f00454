"""Running blocks on a Dask cluster."""

import contextlib
import itertools
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from typing import Any, TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")

_ATTEMPTS = 4


def map_on_cluster(
    client: Any, function: Callable[[Job], Result], jobs: Iterator[Job]
) -> Iterator[Result]:
    """Yield `function(job)` as each finishes, with a few jobs for each thread in flight.

    Jobs go straight to the workers. One that is lost with its worker is sent again from here.
    """
    from distributed import KilledWorker, wait

    def submit(job: Job, attempt: int = 1) -> None:
        sent = client.scatter([job], hash=False)[0]
        running[client.submit(function, sent, pure=False)] = job, attempt

    running: dict[Any, tuple[Job, int]] = {}
    room = 2 * max(1, sum(client.nthreads().values()))
    try:
        while True:
            for job in itertools.islice(jobs, room - len(running)):
                submit(job)
            if not running:
                return
            with contextlib.suppress(CancelledError):
                wait(list(running), return_when="FIRST_COMPLETED")
            for future in [future for future in running if future.done()]:
                job, attempt = running.pop(future)
                try:
                    yield future.result()
                except (CancelledError, KilledWorker):
                    if attempt == _ATTEMPTS:
                        raise
                    submit(job, attempt + 1)
    finally:
        client.cancel(list(running))
