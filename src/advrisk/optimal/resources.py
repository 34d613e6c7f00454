"""What a solve may use: memory, time, a cluster or a device."""

import re
from dataclasses import dataclass
from typing import Any

from advrisk.runtime.errors import InputError
from advrisk.search.device import checked_device
from advrisk.threats.parsing import parse_amount

DEFAULT_MEMORY = 4 << 30
DEFAULT_SECONDS = 30.0
LEAST_MEMORY = 1 << 20

_SIZE = re.compile(r"\s*(\d+\.?\d*(?:e\d+)?)\s*(?:([kmgt])(i?))?b?\s*", re.IGNORECASE)


@dataclass(frozen=True)
class Resources:
    """`memory` is in bytes, beyond X itself. `seconds` bounds the many-class search only."""

    memory: int = DEFAULT_MEMORY
    seconds: float = DEFAULT_SECONDS
    client: Any = None
    device: str | None = None

    @property
    def spare_for_rows(self) -> int:
        """The largest X that a result copies, so that later changes to X cannot reach it."""
        return self.memory // 8


def make_resources(
    memory_limit: Any = None, time_limit: Any = None, client: Any = None, device: Any = None
) -> Resources:
    """Check the resource arguments of a public function."""
    if client is not None and not hasattr(client, "scatter"):
        raise InputError(f"client must be a distributed.Client, not {client!r}.")
    return Resources(
        DEFAULT_MEMORY if memory_limit is None else _bytes(memory_limit),
        DEFAULT_SECONDS if time_limit is None else parse_amount(time_limit, "time_limit"),
        client,
        None if device is None else checked_device(device),
    )


def describe_bytes(size: float) -> str:
    return f"{size / 2**30:,.1f} GiB" if size >= 2**30 else f"{size / 2**20:,.0f} MiB"


def _bytes(limit: object) -> int:
    match = _SIZE.fullmatch(str(limit).replace("e+", "e"))
    if match:
        number, prefix, binary = match.groups()
        size = float(number) * (1024 if binary else 1000) ** " kmgt".index((prefix or " ").lower())
        if LEAST_MEMORY <= size < 2**63:
            return int(size)
    raise InputError(
        f"memory_limit must be 1 MiB or more, in bytes or as text such as '4GiB', not {limit!r}."
    )
