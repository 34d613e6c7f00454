"""Timing, memory and printing, shared by every benchmark."""

import ctypes
import multiprocessing
import resource
import statistics
import time
from pathlib import Path


def best_time(function, repeats=3, budget=10.0):
    """The best wall time of up to `repeats` calls, stopping once `budget` seconds are spent."""
    times = []
    while len(times) < repeats and sum(times) < budget:
        started = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - started)
    return min(times), result


def measure(function, repeats=3, budget=10.0):
    """(best seconds, peak MiB above the starting level, result), in a forked process (Linux)."""
    receiver, sender = multiprocessing.Pipe(duplex=False)

    def child():
        ctypes.CDLL(None).malloc_trim(0)  # or memory that the parent freed would be reused unseen
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        seconds, result = best_time(function, repeats, budget)
        peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024
        sender.send((seconds, max(0, peak - pages * resource.getpagesize()) / 2**20, result))

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    sender.close()
    measured = receiver.recv()
    process.join()
    return measured


def geometric_mean(ratios):
    return statistics.geometric_mean(ratios)


def print_header(*names):
    """Start a Markdown table, so that results paste into the docs."""
    print()
    print_row(*names)
    print_row(*["---"] * len(names))


def print_row(*cells):
    shown = [f"{c:.3g}" if isinstance(c, float) and c < 999 else c for c in cells]
    shown = [f"{c:,.0f}" if isinstance(c, int | float) else str(c) for c in shown]
    print("| " + " | ".join(shown) + " |", flush=True)
