"""Column names as people type them: in any letter case, with spaces or underscores."""

from collections.abc import Iterable, Sequence

from advrisk.runtime.errors import InputError, listing, unknown_name

LABEL_NAMES = ("label", "labels", "y", "target", "class")


def fold(name: str) -> str:
    """The form in which two spellings of a name are equal."""
    return " ".join(name.replace("_", " ").split()).casefold()


def find_name(name: str, known: Sequence[str], kind: str = "column") -> str:
    """The one of `known` that `name` means."""
    matches = [name] if name in known else [item for item in known if fold(item) == fold(name)]
    if len(matches) > 1:
        raise InputError(f"The {kind} {name!r} could be {listing(matches)}. Spell it exactly.")
    if not matches:
        raise unknown_name(kind, name, known)
    return matches[0]


def split_names(names: Iterable[str], known: Sequence[str]) -> list[str]:
    """Split lists such as `"a,b"`, unless the comma is part of a known name."""
    folded = set(map(fold, known))
    parts = ([name] if fold(name) in folded else map(str.strip, name.split(",")) for name in names)
    return [part for some in parts for part in some]


def find_columns(names: Iterable[str], known: Sequence[str]) -> list[str]:
    """The columns that `names` mean."""
    return [find_name(name, known) for name in split_names(names, known)]


def find_label(name: str | None, known: Sequence[str]) -> str:
    """The label column: the one named, or else the only one with a usual name."""
    if name is not None:
        return find_name(name, known)
    usual = [column for column in known if fold(column) in LABEL_NAMES]
    if len(usual) != 1:
        raise InputError(f"Say which column is the label with --label: {listing(known, most=40)}.")
    return usual[0]
