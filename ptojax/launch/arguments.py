"""Sorts a launch's arguments into global tensors, scalars and everything else."""

import keyword
import re
from collections.abc import Callable, Iterable, Mapping
from inspect import Parameter, Signature
from math import prod
from typing import Any

import jax
import numpy as np

from ptojax.errors import PtoError
from ptojax.isa.operands import Window
from ptojax.isa.regions import GLOBAL, Memory, ceil_div
from ptojax.launch.sharing import Alias, from_torch, in_native_order, needs_gradient
from ptojax.numerics.dtypes import F32, U8, DType
from ptojax.numerics.host import ARRAY_TYPES, element_type, known_number, to_scalar


class Arguments:
    """`args` and `kwargs` are what the kernel's code receives: each array has become `wrap(a window of all of it)`."""

    def __init__(
        self,
        name: str,
        signature: Signature,
        call: tuple[Any, Any],
        wrap: Callable[[Window], Any],
        aliases: Mapping[str, str] = {},
    ) -> None:
        """`aliases` gives the parameter for each name that Python does not allow."""
        names = {alias: name for name, alias in aliases.items()}
        try:
            bound = signature.bind(*call[0], **call[1])
        except TypeError as error:
            raise PtoError(f"{name}({', '.join(signature.parameters)}): {error}") from None
        bound.apply_defaults()
        self.tensors: dict[Memory, Any] = {}
        self.detached: list[str] = []
        """The torch tensors whose gradient a run loses."""
        self.described: dict[str, Any] = {}
        """Each argument as it was given, but an array as a window of all of it."""
        self._converted: dict[str, Any] = {}
        self._wrap, self._given = wrap, dict(bound.arguments)
        for key, given in bound.arguments.items():
            kind = signature.parameters[key].kind
            if kind is Parameter.VAR_POSITIONAL:
                bound.arguments[key] = tuple(self._convert(f"{key}[{i}]", item) for i, item in enumerate(given))
            elif kind is Parameter.VAR_KEYWORD:
                bound.arguments[key] = {inner: self._convert(inner, item) for inner, item in given.items()}
            else:
                bound.arguments[key] = self._convert(names.get(key, key), given)
        self.args, self.kwargs = bound.args, bound.kwargs

    @property
    def parameters(self) -> dict[str, Window | float]:
        """The tensors and the plain numbers, in order."""
        windows = {
            str(memory.owner): Window.dense(memory, 0, element_type(str(memory.owner), tensor), tuple(tensor.shape))
            for memory, tensor in self.tensors.items()
        }
        numbers = {name: x for name, given in self._converted.items() if (x := known_number(given)) is not None}
        known = numbers | windows
        return {name: known[name] for name in (*self._converted, *windows) if name in known}

    def _convert(self, name: str, given: Any) -> Any:
        self.described[name] = given
        self._converted[name] = self._as_received(name, given)
        return self._converted[name]

    def _as_received(self, name: str, given: Any) -> Any:
        if isinstance(given, Alias):
            owner = self._given[given.owner]
            memory = Memory(GLOBAL, owner=given.owner, size=owner.nbytes)
            window = Window.dense(memory, given.start, element_type(name, given.array), given.array.shape)
            return self._wrapped(name, window)
        if needs_gradient(given):
            self.detached.append(name)
        given = in_native_order(from_torch(name, given))
        if isinstance(given, list):
            raise PtoError(f"{name} is a list: pass a NumPy or JAX array as a tensor, or a tuple as a constant")
        if isinstance(given, float):
            return to_scalar(name, given, F32)[()]  # what `jit` would make of it, so that arithmetic on it agrees
        if isinstance(given, np.integer):
            return int(given)
        if not isinstance(given, (*ARRAY_TYPES, jax.ShapeDtypeStruct)) or np.shape(given) == ():
            return given
        dtype, shape = element_type(name, given), tuple(given.shape)
        memory = Memory(GLOBAL, owner=name, size=prod(shape) * dtype.size)
        self.tensors[memory] = given
        return self._wrapped(name, Window.dense(memory, 0, dtype, shape))

    def _wrapped(self, name: str, window: Window) -> Any:
        self.described[name] = window
        return self._wrap(window)


def array_holding(name: str, dtype: DType | None, windows: Iterable[Window]) -> jax.ShapeDtypeStruct:
    """The least that holds those of `windows` that lie in the array `name`. Without `dtype`, it has their type."""
    widest = max((x for x in windows if x.memory.owner == name), key=lambda x: x.end, default=None)
    dtype = dtype or (widest.dtype if widest else U8)
    if widest and widest.shape and widest[:5] == Window.dense(widest.memory, 0, dtype, widest.shape)[:5]:
        return jax.ShapeDtypeStruct(widest.shape, dtype.numpy)
    return jax.ShapeDtypeStruct((ceil_div(widest.end, dtype.size) if widest else 1,), dtype.numpy)


def python_names(names: list[str]) -> dict[str, str]:
    """For each name, itself or one like it that Python allows."""
    aliases: dict[str, str] = {}
    for name in names:
        alias = (
            name if name.isidentifier() and not keyword.iskeyword(name) else "_" + re.sub(r"\W", "_", name, flags=re.A)
        )
        while alias != name and (alias in names or alias in aliases.values()):
            alias += "_"
        aliases[name] = alias
    return aliases
