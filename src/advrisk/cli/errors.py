"""The one place where errors become messages and exit codes."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

import click

from advrisk.cli.output import note, remark
from advrisk.runtime.errors import InputError, VerificationError

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130


class GateFailed(Exception):
    """The work was done, and its result is past a limit that the user set."""


@contextmanager
def exit_codes() -> Iterator[None]:
    """Show warnings as notes, and end on an expected error with one sentence."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: remark(str(message))
            yield
    except (GateFailed, VerificationError) as error:
        _stop(f"Failed: {error}", FAILED)
    except InputError as error:
        _stop(f"Error: {error}", BAD_INPUT)
    except BrokenPipeError:  # as after `| head`; click ends quietly
        raise
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}." if error.filename else error
        _stop(f"Error: {cause}", BAD_INPUT)
    except MemoryError:
        _stop("Error: The machine ran out of memory. Use fewer rows or columns.", BAD_INPUT)
    except KeyboardInterrupt:
        _stop("\nInterrupted.", INTERRUPTED)


def _stop(message: str, code: int) -> NoReturn:
    note(message)
    raise click.exceptions.Exit(code)
