"""The l2 filter: one float32 matrix product, on few principal directions where that pays.

Take centred points x and z in units of the radius, their projections Px and Pz, and the lengths
r and s that the projections leave out. Then x.z lies within r s of Px.Pz, and the pair conflicts
when x.z >= (|x|^2 + |z|^2 - 1) / 2. Every rounding error is bounded by a share of |x|^2 + |z|^2.
"""

from dataclasses import dataclass, replace

import numpy as np

from advrisk.runtime.arrays import Array, spans
from advrisk.runtime.jit import kernel
from advrisk.search.filters import Filter, pack
from advrisk.search.projection import ROUNDOFF, Frame

_PRODUCT_ROWS = 128  # a product this tall is still in the cache when it is read


@dataclass(frozen=True, eq=False)
class ProductFilter(Filter):
    """Pairs beyond the frame's unit are out; with `decides`, pairs within it are sure."""

    frame: Frame
    basis: Array | None
    decides: bool

    def summarise(self, points: Array, left: bool) -> tuple[Array, ...]:
        centred = self.frame.apply(points)
        with np.errstate(over="ignore", invalid="ignore"):
            squares = np.vecdot(centred, centred)
            error = (centred.shape[1] + 16) * ROUNDOFF  # of one dot product, relative to lengths
            if self.basis is None:
                projected, rest = centred, np.zeros_like(squares)
            else:
                projected = centred @ self.basis
                error *= 1 + self.basis.shape[1] ** 0.5
                left_out = np.maximum(squares - np.vecdot(projected, projected), 0)
                rest = np.sqrt(left_out + 3 * error * squares)
            return projected, squares / 2 - 0.25, rest, 2 * error * (squares + 0.25)

    def sift(
        self, left: tuple[Array, ...], right: tuple[Array, ...], sure: Array, doubtful: Array
    ) -> None:
        columns = np.ascontiguousarray(right[0].T)
        for rows in spans(len(sure), _PRODUCT_ROWS * (1 + len(columns) // 128)):
            with np.errstate(over="ignore", invalid="ignore"):
                products = left[0][rows] @ columns
            terms = left[1][rows], left[2][rows], left[3][rows]
            _compare(products, terms, right[1:], self.decides, sure[rows], doubtful[rows])

    def cheapest(self, left: Array, right: Array, recheck_cost: float) -> "ProductFilter":
        """This filter with the number of directions that costs least on a sample.

        Costs count the columns of a product.
        """
        assert self.basis is not None
        options = [replace(self, basis=None)] + [
            replace(self, basis=np.ascontiguousarray(self.basis[:, : self.basis.shape[1] * k // 4]))
            for k in range(1, 5)
        ]

        def cost(option: ProductFilter) -> float:
            if option.basis is None:
                return float(left.shape[1])
            sure, doubtful = np.zeros((2, len(left), (len(right) + 63) // 64), np.uint64)
            option.sift(
                option.summarise(left, True), option.summarise(right, False), sure, doubtful
            )
            share = np.bitwise_count(doubtful).sum() / (len(left) * len(right))
            return float(1.3 * option.basis.shape[1] + share * recheck_cost)

        return min(options, key=cost)


@kernel
def _compare(
    products: Array,
    left: tuple[Array, ...],
    right: tuple[Array, ...],
    decides: bool,
    sure: Array,
    doubtful: Array,
) -> None:
    words = np.zeros(8 * sure.shape[1], np.uint64)
    flags = words.view(np.uint8)
    offsets, rests, errors = right
    for row in range(len(products)):
        offset, rest, error, line = left[0][row], left[1][row], left[2][row], products[row]
        anything = np.uint8(0)
        for at in range(len(line)):
            slack = line[at] - offset - offsets[at]
            doubt = rest * rests[at] + error + errors[at]
            # Written so that an overflow, which gives NaN or an infinite doubt, leaves it open.
            flags[at] = np.uint8(not slack < -doubt) | np.uint8(2 * (slack > doubt))
            anything = np.uint8(anything | flags[at])
        if anything:
            for word in range(sure.shape[1]):
                sure[row, word] = pack(words, word, 1) * np.uint64(decides)
                doubtful[row, word] = pack(words, word, 0) & ~sure[row, word]
