"""Calling users' functions, whether they are written for NumPy, JAX or torch, and taking their results."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from importlib import import_module
from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray

from ptojax.errors import PtoError, listing
from ptojax.launch.sharing import from_torch
from ptojax.numerics.dtypes import F16, F32, find_dtype
from ptojax.numerics.host import to_numpy

LIBRARIES = ("numpy", "jax", "torch")


def parameters_from(what: str, function: Callable[..., Any], offered: Mapping[str, Any]) -> dict[str, Any]:
    """Those of `offered` that `function` names, or all if it takes any keyword."""
    for x in _parameters(function).values():
        is_by_name = x.kind in (x.POSITIONAL_OR_KEYWORD, x.KEYWORD_ONLY) and x.name in offered
        if not is_by_name and x.default is x.empty and x.kind is not x.VAR_KEYWORD:
            choices = listing(offered, "and") if offered else "nothing"
            raise PtoError(f"{what} takes {x.name!r}, but is given arguments by name, from {choices}")
    return {name: offered[name] for name in names_taken(function, offered)}


def names_taken(function: Callable[..., Any], offered: Iterable[str]) -> list[str]:
    parameters = _parameters(function)
    takes_any = any(x.kind is x.VAR_KEYWORD for x in parameters.values())
    return [name for name in offered if takes_any or name in parameters]


def _parameters(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    try:
        return inspect.signature(function).parameters
    except (TypeError, ValueError):
        raise PtoError(f"the parameters of {function!r} cannot be read; wrap it in a lambda that names them") from None


def on_arrays(library: str, function: Callable[..., Any], fixed: Mapping[str, Any]) -> Callable[..., Any]:
    """`function` with some arguments fixed, taking NumPy arrays for the rest."""
    if library == "jax":
        compiled = jax.jit(partial(function, **fixed))
        return lambda **arrays: _in_jax(compiled, arrays)
    convert = _to_torch if library == "torch" else _copy

    def call(**arrays: NDArray[Any]) -> Any:
        given = {name: convert(x) if isinstance(x, np.ndarray) else x for name, x in {**fixed, **arrays}.items()}
        with np.errstate(all="ignore"), jax.default_matmul_precision("highest"):
            return function(**given)

    return call


def _in_jax(compiled: Callable[..., Any], arrays: Mapping[str, NDArray[Any]]) -> Any:
    with jax.enable_x64(True), jax.default_matmul_precision("highest"):
        return jax.block_until_ready(compiled(**arrays))


def _copy(array: NDArray[Any]) -> Any:
    """A reference may work in place. A scalar arrives as a NumPy number."""
    return array.copy()[()]


def _to_torch(array: NDArray[Any]) -> Any:
    try:
        torch = import_module("torch")
    except ImportError:
        raise PtoError("library='torch' needs torch, which is not installed") from None
    return torch.from_numpy(array.view(f"u{array.itemsize}").copy()).view(getattr(torch, array.dtype.name))


def converted(what: str, given: Any, dtype: np.dtype[Any]) -> NDArray[Any]:
    """A result as an array of `dtype`. Floats are rounded once; integers must fit."""
    try:
        array = to_numpy(from_torch(what, given))
    except ValueError as error:
        raise PtoError(f"{what} must be an array of numbers: {error}") from None
    if array.dtype == dtype:
        return array
    if not np.can_cast(array.dtype, np.float64):
        kind = type(given).__name__ if array.dtype.kind == "O" else array.dtype
        raise PtoError(f"{what} must be an array of numbers, not {kind}")
    with np.errstate(all="ignore"):
        if dtype.kind not in "iu":
            return (array if dtype in (F16.numpy, F32.numpy) else _rounded_to_odd(array)).astype(dtype)
        narrowed = array.astype(dtype)
        if (misfits := array[narrowed != array]).size:
            raise PtoError(
                f"{what} holds {misfits[0]}, which is no {find_dtype(dtype)}; convert it as the kernel should"
            )
    return narrowed


def _rounded_to_odd(array: NDArray[Any]) -> NDArray[np.float32]:
    """To f32, such that rounding again to a narrower float is harmless. ml_dtypes would round twice to nearest."""
    wide = array.astype(np.float64)
    single = wide.astype(np.float32)
    is_inexact = np.isfinite(single) & (single != wide)
    odd = (single.view(np.uint32) - (abs(single) > abs(wide))) | 1
    return np.where(is_inexact, odd.view(np.float32), single)
