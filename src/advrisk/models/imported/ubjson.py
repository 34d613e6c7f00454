"""The UBJSON that XGBoost writes, for the names and categories that treelite drops."""

import io
import struct
from typing import Any

_NUMBERS = {b"i": "b", b"U": "B", b"I": "h", b"l": "i", b"L": "q", b"d": "f", b"D": "d"}
_CONSTANTS = {b"Z": None, b"T": True, b"F": False}


def read_ubjson(data: bytes, until: str | None = None) -> Any:
    """The document, or its part before the first object key named `until`."""
    read, finished = io.BytesIO(data).read, False

    def numbers(marker: bytes, count: int) -> list[Any]:
        layout = f">{count}{_NUMBERS[marker]}"
        return list(struct.unpack(layout, read(struct.calcsize(layout))))

    def value(marker: bytes) -> Any:
        nonlocal finished
        if marker in _CONSTANTS:
            return _CONSTANTS[marker]
        if marker == b"S":
            return read(value(read(1))).decode()
        if marker == b"[":
            item = read(2)[:1] if read(1) == b"$" else None  # XGBoost always gives a count
            count = value(read(1))
            return numbers(item, count) if item else [value(read(1)) for _ in range(count)]
        if marker != b"{":
            return numbers(marker, 1)[0]
        members = {}
        while not finished and (marker := read(1)) != b"}":
            key = read(value(marker)).decode()
            finished = key == until
            if not finished:
                members[key] = value(read(1))
        return members

    return value(read(1))
