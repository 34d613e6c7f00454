"""The errors and warnings that advrisk raises on purpose."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """The data, a file or an option cannot be used; the message names the cause."""


class LimitError(InputError):
    """The job is past a stated limit; the message gives an estimate and what to change."""


class VerificationError(ValueError):
    """A certificate does not prove its claim on the data given."""


class UnitsWarning(UserWarning):
    """The budget and the data seem to be in different units."""


def listing(items: Iterable[object], most: int = 8) -> str:
    """Quote the first few items, for a message."""
    quoted = [repr(item) for item in items]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def unknown_name(kind: str, name: object, known: Iterable[object]) -> InputError:
    """The error for a name that is not among `known`, with the nearest spelling."""
    spellings = {str(item).casefold(): item for item in known}
    nearest = difflib.get_close_matches(str(name).casefold(), spellings, n=1)
    hint = (
        f"Did you mean {spellings[nearest[0]]!r}?"
        if nearest
        else f"Choose from {listing(spellings.values(), most=20)}."
    )
    return InputError(f"There is no {kind} {name!r}. {hint}")
