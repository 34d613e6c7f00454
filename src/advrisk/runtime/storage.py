"""Files that advrisk writes: atomic, and for its own formats versioned and free of pickle."""

import json
import os
import secrets
import shutil
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from advrisk.runtime.arrays import Array
from advrisk.runtime.errors import InputError, LimitError

PathLike: TypeAlias = str | os.PathLike[str]

MAX_ARCHIVE_BYTES = 8 << 30


class DamagedFileError(InputError):
    """A stored certificate or model cannot be read."""


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` only if the block succeeds."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {path}: the folder {target.parent} does not exist.")
    if target.exists() and not target.is_file():
        raise InputError(f"Cannot write {path}: it is not a regular file.")
    scratch = target.with_name(f".{secrets.token_hex(4)}.{target.name}")
    try:
        if target.exists():  # a private file stays private
            scratch.touch(0o600)
        yield scratch
        if target.exists():
            shutil.copymode(target, scratch)
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def save_archive(
    path: PathLike, kind: str, version: int, header: Mapping[str, Any], arrays: Mapping[str, Array]
) -> None:
    """Write an NPZ archive: the arrays, and a JSON header that names its kind and version."""
    text = json.dumps({"format": f"advrisk {kind}", "version": version, **header})
    members: dict[str, Any] = {"header": np.frombuffer(text.encode(), np.uint8), **arrays}
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        np.savez(file, allow_pickle=False, **members)


def load_archive(
    path: PathLike, kind: str, newest_version: int
) -> tuple[dict[str, Any], dict[str, Array]]:
    """Read what `save_archive` wrote, as (header, arrays)."""
    with Path(path).open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                members = archive.zip.infolist() if archive.zip else []
                if sum(member.file_size for member in members) > MAX_ARCHIVE_BYTES:
                    raise LimitError(f"it unpacks to more than {MAX_ARCHIVE_BYTES >> 30} GiB")
                arrays = {name: np.asarray(archive[name]) for name in archive.files}
            header = json.loads(arrays.pop("header").tobytes())
            found, version = header["format"], int(header["version"])
        except _DAMAGE as error:
            raise DamagedFileError(
                f"{path} is damaged, or is not an advrisk {kind} ({error})."
            ) from error
    if found != f"advrisk {kind}":
        raise InputError(f"{path} holds an {found}, not an advrisk {kind}.")
    if not 1 <= version <= newest_version:
        raise InputError(
            f"{path} has format version {version}, and this advrisk reads up to "
            f"{newest_version}. Upgrade advrisk."
        )
    return header, arrays


_DAMAGE = (
    EOFError,
    KeyError,
    MemoryError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
    zipfile.BadZipFile,
    zlib.error,
)
