"""Sums of byte differences, 32 at a time, in portable LLVM vectors.

numba's own vectoriser widens each byte to 32 bits first, and runs at half this speed.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 32


def _vector(bits: int) -> Any:
    return ir.VectorType(ir.IntType(bits), 8 * LANES // bits)


def _byte_sum(square: bool) -> Any:
    """An intrinsic that sums `abs(x - z)`, or its square, over all whole vectors of two arrays."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        x, z = (context.make_array(signature.args[0])(context, builder, a) for a in arguments)
        total = cgutils.alloca_once_value(builder, _vector(32)(None))
        with cgutils.for_range(builder, builder.udiv(x.nitems, x.nitems.type(LANES))) as loop:
            starts = (builder.bitcast(side.data, _vector(8).as_pointer()) for side in (x, z))
            a, b = (builder.load(builder.gep(start, [loop.index]), align=1) for start in starts)
            larger = builder.icmp_unsigned(">", a, b)
            gaps = builder.sub(builder.select(larger, a, b), builder.select(larger, b, a))
            gaps, count = builder.bitcast(gaps, _vector(16)), LANES // 2
            low = builder.and_(gaps, _vector(16)([255] * count))
            high = builder.lshr(gaps, _vector(16)([8] * count))
            for part in (low, high) if square else (builder.add(low, high),):
                wide = builder.sext(part, ir.VectorType(ir.IntType(32), count))
                terms = builder.mul(wide, wide) if square else wide
                even, odd = (_vector(32)(list(range(first, count, 2))) for first in (0, 1))
                paired = builder.add(
                    *(builder.shuffle_vector(terms, terms, m) for m in (even, odd))
                )
                builder.store(builder.add(builder.load(total), paired), total)
        reduce = ir.FunctionType(ir.IntType(32), [_vector(32)])
        name = f"llvm.vector.reduce.add.v{LANES // 4}i32"
        function = cgutils.get_or_insert_function(builder.module, reduce, name)
        return builder.call(function, [builder.load(total)])

    return intrinsic(lambda typing_context, x, z: (types.int32(x, z), generate))


sum_of_gaps = _byte_sum(square=False)
sum_of_squares = _byte_sum(square=True)
