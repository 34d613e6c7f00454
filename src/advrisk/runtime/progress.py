"""Progress on standard error, for work that outlasts a user's patience."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

QUIET_SECONDS = 2.0

_excused_until = 0.0


def excuse_pause() -> None:
    """The time up to now went on something that has its own notice, such as compiling."""
    global _excused_until
    _excused_until = time.monotonic()


@contextmanager
def progress(description: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Yield `advance(amount)`. Nothing shows for short work, or with `TQDM_DISABLE=1`."""
    started, done, bar = time.monotonic(), 0.0, None

    def advance(amount: float) -> None:
        nonlocal done, bar
        done += amount
        if bar is not None:
            bar.update(amount)
        elif time.monotonic() - max(started, _excused_until) > QUIET_SECONDS:
            from tqdm import tqdm

            bar = tqdm(
                desc=description,
                total=total,
                initial=done,
                leave=not sys.stderr.isatty(),  # in a log, end the line
                mininterval=0.2 if sys.stderr.isatty() else 5.0,
                bar_format="{l_bar}{bar}| {remaining} left" if total else "{desc}: step {n:.0f}",
            )

    try:
        yield advance
    finally:
        if bar is not None:
            bar.close()
