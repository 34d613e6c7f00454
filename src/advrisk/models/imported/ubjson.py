"""The head of an XGBoost model in UBJSON: the names and categories that treelite drops."""

import io
from typing import Any

import numpy as np

_NUMBERS = {b"i": "i1", b"U": "u1", b"I": ">i2", b"l": ">i4", b"L": ">i8", b"d": ">f4", b"D": ">f8"}
_CONSTANTS = {b"Z": None, b"T": True, b"F": False}


def read_until(data: bytes, last_key: str) -> Any:
    """The document as far as the first object key named `last_key`."""
    read, finished = io.BytesIO(data).read, False

    def numbers(marker: bytes, count: int) -> list[Any]:
        dtype = np.dtype(_NUMBERS[marker])
        return list(np.frombuffer(read(count * dtype.itemsize), dtype).tolist())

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
            finished = key == last_key
            if not finished:
                members[key] = value(read(1))
        return members

    return value(read(1))
