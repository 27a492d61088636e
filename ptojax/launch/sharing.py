"""Host arrays that a launch writes in place: torch tensors as NumPy views, and arguments that share their bytes."""

import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from ptojax.errors import PtoError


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
    if dtype is None:
        return given.detach().numpy()
    return given.detach().view(torch.uint8 if given.itemsize == 1 else torch.int16).numpy().view(dtype)


def share_memory(arguments: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    """The arguments, with an `Alias` for each array that lies inside another, and the host arrays that remain."""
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
        given[name] = Alias(owner, start, array)
    return given, hosts
