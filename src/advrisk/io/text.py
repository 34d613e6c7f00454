"""Bytes as text."""

from pathlib import Path

from advrisk.runtime.errors import InputError


def decode(content: bytes, path: Path) -> str:
    """UTF-8, with or without a byte-order mark."""
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path} is not UTF-8 text: line {line:,} has the byte "
            f"0x{error.object[error.start]:02x}. Save it as UTF-8 (in Excel: 'CSV UTF-8')."
        ) from None
