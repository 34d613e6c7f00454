"""What a network computes, recorded as it runs, so that any style of `forward` can be read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode, resolve_name

from advrisk.torch.network import Network
from advrisk.torch.region import Region

# These read a tensor's form and not its values.
_QUERIES = {
    *("size", "dim", "ndim", "shape", "numel", "len", "dtype", "device", "layout", "stride"),
    *("requires_grad", "grad_fn", "is_cuda", "is_floating_point", "is_contiguous", "is_nested"),
}


class UnreadableError(Exception):
    """The network does something for which no bound is known."""


@dataclass(frozen=True)
class Value:
    """Stands for a tensor that depends on the input: 0 is the input, i the result of call i."""

    number: int


@dataclass(frozen=True, eq=False)
class Call:
    """One operation on values that depend on the input. Its other arguments are constants."""

    name: str
    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    inputs: tuple[int, ...]
    result: Tensor

    def __call__(self, *inputs: Tensor, **changes: Any) -> Any:
        given = dict(zip(self.inputs, inputs, strict=True))

        def fill(item: Any) -> Any:
            return given[item.number] if isinstance(item, Value) else item

        return self.function(*_map(fill, self.args), **_map(fill, self.kwargs) | changes)

    def argument(self, position: int, name: str, default: Any = None) -> Any:
        return self.args[position] if position < len(self.args) else self.kwargs.get(name, default)


def record(network: Network, region: Region) -> tuple[Tensor, list[Call]]:
    """The input, and the calls that lead from it to the logits, which the last one gives."""
    inputs = network.inputs(region.origin)
    given = inputs.clone()
    with _Recorder(given) as recorder:
        output = network.output(given)
    last = recorder.read(output)
    if not isinstance(last, Value):
        raise UnreadableError("its output comes from code that cannot be followed")
    calls = recorder.calls[: last.number]
    _check_replay(network, region, calls, output)
    return inputs, calls


class _Recorder(TorchFunctionMode):
    def __init__(self, inputs: Tensor):
        super().__init__()
        self.calls: list[Call] = []
        self._known = {id(inputs): (Value(0), inputs, inputs._version)}

    def read(self, item: Any) -> Any:
        if id(item) not in self._known:
            return item
        value, tensor, version = self._known[id(item)]
        if tensor._version != version:
            raise UnreadableError("it changes a tensor through another view of it")
        return value

    def __torch_function__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        full_name = resolve_name(func) or ""
        name = full_name.removesuffix(".__get__").rpartition(".")[2]
        if name.strip("_") in _QUERIES:
            return func(*args, **kwargs)
        used: list[int] = []

        def stand_in(item: Any) -> Any:
            found = self.read(item)
            if isinstance(found, Value) and found.number not in used:
                used.append(found.number)
            return found

        stored_args, stored_kwargs = _map(stand_in, args), _map(stand_in, kwargs)
        result = func(*args, **kwargs)
        if not used:
            return result
        if not (full_name and isinstance(result, Tensor)) or "out" in kwargs:
            raise UnreadableError(f"it uses {name.strip('_') or func}")
        if name.endswith("_") and not name.endswith("__"):  # in place
            if not isinstance(stored_args[0], Value):
                raise UnreadableError(f"it uses {name} on a constant")
            func = getattr(Tensor, name[:-1], None) or getattr(torch.nn.functional, name[:-1], func)
        if "inplace" in stored_kwargs:
            stored_kwargs["inplace"] = False
        self.calls.append(
            Call(name.strip("_"), func, stored_args, stored_kwargs, tuple(used), result.detach())
        )
        self._known[id(result)] = Value(len(self.calls)), result, result._version
        return result


def _check_replay(network: Network, region: Region, calls: list[Call], output: Tensor) -> None:
    """Refuse a record that misses something: TorchScript, noise, or rows that affect each other."""
    with torch.no_grad():
        probe = region.random_point(torch.Generator().manual_seed(0))
        values = [network.inputs(probe).clone()]
        for call in calls:
            values.append(call(*(values[number] for number in call.inputs)))
        expected = values[-1].reshape(len(probe), -1).clone()
        probe[1::2], expected[1::2] = region.origin[1::2], output.reshape(len(probe), -1)[1::2]
        found = network.output(network.inputs(probe)).reshape(len(probe), -1)
        noise = 8 * torch.finfo(found.dtype).eps * float(found.nan_to_num(0, 0, 0).abs().max())
        if not torch.allclose(found, expected, rtol=0, atol=noise, equal_nan=True):
            raise UnreadableError("its output depends on more than the operations on its own row")


def _map(function: Callable[[Any], Any], items: Any) -> Any:
    if isinstance(items, dict):
        return {key: _map(function, item) for key, item in items.items()}
    if type(items) in (list, tuple):
        return type(items)(_map(function, item) for item in items)
    return function(items)
