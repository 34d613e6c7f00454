"""What a filter is: a fast, sound first verdict on a whole tile of pairs."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from advrisk.runtime.arrays import Array
from advrisk.runtime.jit import helper


class Filter(ABC):
    """Sorts pairs into sure conflicts, doubtful ones and the rest. It must be picklable."""

    tile_shape: ClassVar[tuple[int, int]] = (2048, 512)
    """Left rows by right rows; the second is a multiple of 64."""

    @abstractmethod
    def summarise(self, points: Array, left: bool) -> tuple[Array, ...]:
        """What the filter needs to know of some points, as arrays with one entry a point."""

    @abstractmethod
    def sift(
        self, left: tuple[Array, ...], right: tuple[Array, ...], sure: Array, doubtful: Array
    ) -> None:
        """Fill two zeroed arrays of bit rows. Bits past the last right row may hold anything."""


@helper
def pack(flags: Array, word: int, plane: int) -> np.uint64:
    """Bit `plane` of 64 bytes as one word. `flags` views the bytes as words."""
    packed = np.uint64(0)
    for part in range(8):
        eight = (flags[8 * word + part] >> np.uint64(plane)) & np.uint64(0x0101010101010101)
        packed |= (eight * np.uint64(0x0102040810204080) >> np.uint64(56)) << np.uint64(8 * part)
    return packed
