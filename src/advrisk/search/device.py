"""A filter that runs on a PyTorch device, such as a GPU."""

import math
from dataclasses import dataclass

import numpy as np

from advrisk.problem import Window
from advrisk.runtime.arrays import Array
from advrisk.runtime.errors import InputError
from advrisk.search.filters import Filter


@dataclass(frozen=True, eq=False)
class DeviceFilter(Filter):
    """All distances of a tile in float64, which neither TF32 nor autocast touches.

    Points are measured from `centre` in multiples of `unit`, which makes the window the unit ball,
    once the left points have moved by `shift`. Pairs within rounding of its edge are doubtful.
    """

    device: str
    p: float
    centre: Array
    unit: Array
    shift: Array
    decides: bool

    tile_shape = (4096, 8192)

    @classmethod
    def fit(cls, sample: Array, window: Window, device: str) -> "DeviceFilter":
        half_widths = (window.below + window.above) / 2
        # A locked column gets a narrow window, so whatever passes must be checked again.
        narrow = 1e-6 * np.maximum(np.ptp(sample.astype(float), axis=0), 1e-100)
        unit = np.where(half_widths > 0, half_widths, narrow)
        shift = (window.above - window.below) / 2
        return cls(
            device, window.p, sample.mean(axis=0, dtype=float), unit, shift, half_widths.all()
        )

    def summarise(self, points: Array, left: bool) -> tuple[Array, ...]:
        return (points,)

    def sift(
        self, left: tuple[Array, ...], right: tuple[Array, ...], sure: Array, doubtful: Array
    ) -> None:
        import torch

        def placed(array: Array) -> torch.Tensor:
            return torch.tensor(array, device=self.device).double()

        x = (placed(left[0]) - placed(self.centre) + placed(self.shift)) / placed(self.unit)
        z = (placed(right[0]) - placed(self.centre)) / placed(self.unit)
        # Under l2 the distance comes from a product, whose error grows with the squared lengths.
        sizes = [torch.linalg.vector_norm(side, self.p, dim=1) + 1 for side in (x, z)]
        sizes = [size ** (2 if self.p == 2 else 1) * (x.shape[1] + 16) * 2.0**-50 for size in sizes]
        error, slack = sizes[0][:, None] + sizes[1], 1 - torch.cdist(x, z, self.p)
        near = ~(slack < -error)
        within = (slack > error) & bool(self.decides)
        weights = 2 ** torch.arange(8, device=self.device, dtype=torch.uint8)
        for mask, bits in ((within, sure), (near & ~within, doubtful)):
            padded = torch.nn.functional.pad(mask, (0, 64 * bits.shape[1] - len(z)))
            packed = (padded.view(len(x), -1, 8) * weights).sum(dim=2, dtype=torch.uint8)
            bits[:] = packed.cpu().numpy().view(np.uint64)


def checked_device(device: object) -> str:
    """The name of a PyTorch device that exists here and has float64."""
    try:
        import torch
    except ImportError as error:
        raise InputError("device= needs PyTorch. Install it with: pip install torch") from error
    try:
        torch.full((1,), math.pi, dtype=torch.float64, device=str(device)).cpu()
    except (AssertionError, RuntimeError, TypeError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"PyTorch cannot use the device {str(device)!r}: {reason}") from error
    return str(device)
