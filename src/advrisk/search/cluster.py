"""Running blocks on a Dask cluster."""

import itertools
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")


def map_on_cluster(
    client: Any, function: Callable[[Job], Result], jobs: Iterator[Job]
) -> Iterator[Result]:
    """Yield `function(job)` as each finishes, with two jobs for each thread in flight.

    Each task carries its own data, so the scheduler can run it again if its worker dies.
    """
    import dask
    from distributed import wait

    running: set[Any] = set()
    room = 2 * max(1, sum(client.nthreads().values()))
    try:
        while True:
            with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
                for job in itertools.islice(jobs, room - len(running)):
                    running.add(client.submit(partial(function, job), pure=False))
            if not running:
                return
            finished, running = wait(running, return_when="FIRST_COMPLETED")  # type: ignore[no-untyped-call]
            yield from (future.result() for future in finished)
    finally:
        client.cancel(list(running))
