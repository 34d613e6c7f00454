"""Compiling kernels with numba, behind a disk cache that cannot go stale."""

import functools
import hashlib
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from advrisk.runtime.progress import excuse_pause

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function, **options: Any) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk.

    A kernel may call compiled functions from its own folder only, and must not recurse.
    """
    # numba watches only the kernel's own file, so the cache is keyed by its whole folder.
    folder = Path(function.__code__.co_filename).parent
    users_choice = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(Path(users_choice or folder / "__pycache__") / _digest(folder))
    try:
        options |= {"cache": True, "nogil": True, "error_model": "numpy"}
        return cast(Function, numba.njit(function, **options))
    finally:
        numba.config.CACHE_DIR = users_choice


def lean_kernel(function: Function) -> Function:
    """A `kernel` that allocates nothing, and so takes array views without counting references."""
    return kernel(function, _nrt=False)


def helper(function: Function) -> Function:
    """Compile a function that only kernels call, to be inlined into them."""
    return cast(Function, numba.njit(function, **HELPER_OPTIONS))


def reordered_helper(function: Function) -> Function:
    """A `helper` whose sums may be reordered to vectorise: for filters with a rounding bound."""
    return cast(Function, numba.njit(function, fastmath={"reassoc", "contract"}, **HELPER_OPTIONS))


HELPER_OPTIONS = {
    "forceinline": True,
    "error_model": "numpy",
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}


@functools.cache
def _digest(folder: Path) -> str:
    sources = b"".join(path.read_bytes() for path in sorted(folder.glob("*.py")))
    return "kernels-" + hashlib.sha256(sources).hexdigest()[:16]


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Explains the pause, once, when a kernel is not in the cache."""

    told = False

    def on_start(self, started: Any) -> None:
        if not self.told and started.data["dispatcher"].py_func.__module__.startswith("advrisk."):
            self.told = True
            logging.getLogger("advrisk").warning(
                "advrisk is compiling kernels for this machine; later runs reuse them."
            )

    def on_end(self, ended: Any) -> None:
        excuse_pause()


event.register("numba:compile", _CompileNotice())
