"""Host arrays that a launch writes in place: torch tensors as NumPy views, and arguments that share their bytes."""

import sys
import traceback
import warnings
from collections.abc import Iterable, Mapping
from itertools import takewhile
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from ptojax.errors import PtoError

NO_TORCH_GRADIENT = (
    "requires grad, but torch cannot differentiate a kernel. To get a gradient, use jax.grad on JAX arrays;"
    " to go without, detach() the tensor or call under torch.no_grad()"
)


class Alias(NamedTuple):
    """An argument whose bytes lie `start` bytes into those of the argument called `owner`."""

    owner: str
    start: int
    array: NDArray[Any]


def from_torch(name: str, given: Any) -> Any:
    """A NumPy view of a torch tensor. Anything else is returned as it is, and torch is never imported."""
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(given, torch.Tensor):
        return given
    if given.device.type != "cpu":
        raise PtoError(f"{name} is on the {given.device} device, not the CPU")
    type_name = str(given.dtype).removeprefix("torch.")
    dtype = np.uint8 if type_name in ("bool", "float4_e2m1fn_x2") else getattr(ml_dtypes, type_name, None)
    try:
        if dtype is None:
            return given.detach().numpy()
        return given.detach().view(torch.uint8 if given.itemsize == 1 else torch.int16).numpy().view(dtype)
    except (TypeError, RuntimeError) as error:  # a sparse or quantised tensor, say
        raise PtoError(f"{name} is not a plain tensor: {str(error).splitlines()[0]}") from None


def needs_gradient(given: Any) -> bool:
    """Whether torch would record what is done with it."""
    torch = sys.modules.get("torch")
    return bool(torch and isinstance(given, torch.Tensor) and given.requires_grad and torch.is_grad_enabled())


def warn_of_lost_gradients(names: Iterable[str]) -> None:
    """A chip's launcher loses them too, so it is no error."""
    for name in names:
        frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
        ours = takewhile(lambda frame: frame.f_globals.get("__name__", "").startswith("ptojax."), frames)
        warnings.warn(f"{name} {NO_TORCH_GRADIENT}", stacklevel=len(list(ours)) + 1)


def in_native_order(given: Any) -> Any:
    """A copy of a NumPy array in the other byte order. Anything else is returned as it is."""
    return given.astype(given.dtype.type) if isinstance(given, np.ndarray) and not given.dtype.isnative else given


def share_memory(arguments: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    """The arguments, with an `Alias` for each array that lies inside another, and the host arrays that remain."""
    warn_of_lost_gradients(name for name, value in arguments.items() if needs_gradient(value))
    given = {name: from_torch(name, value) for name, value in arguments.items()}
    hosts: dict[str, NDArray[Any]] = {}
    arrays = [(name, x) for name, x in given.items() if isinstance(x, np.ndarray) and x.ndim]
    for name, array in sorted(arrays, key=lambda item: -item[1].nbytes):
        owner = next((other for other, host in hosts.items() if np.shares_memory(host, array)), None)
        if owner is None:
            hosts[name] = array
            continue
        host, start = hosts[owner], array.ctypes.data - hosts[owner].ctypes.data
        is_same = not start and (array.shape, array.strides, array.itemsize) == (
            host.shape,
            host.strides,
            host.itemsize,
        )
        is_inside = host.flags.c_contiguous and array.flags.c_contiguous and 0 <= start <= host.nbytes - array.nbytes
        if not (is_same or is_inside):
            raise PtoError(f"{owner} and {name} share only some of their memory, which is not supported")
        if array.dtype != host.dtype and not (array.dtype.isnative and host.dtype.isnative):
            raise PtoError(f"{owner} and {name} share memory as different types, so neither may be big-endian")
        given[name] = Alias(owner, start, in_native_order(array))
    return given, hosts
