"""Bit sets in 64-bit words, least significant bit first."""

from typing import Any

from numba import types
from numba.extending import intrinsic


def words_for(bits: int) -> int:
    return (bits + 63) // 64


@intrinsic  # type: ignore[untyped-decorator]
def lowest_bit(typing_context: Any, word: Any) -> Any:
    """In a kernel, the position of the lowest set bit of a word that is not 0."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], context.get_constant(types.boolean, False))

    return types.int64(types.uint64), generate
