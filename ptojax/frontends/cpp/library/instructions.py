"""Intrinsics that are called as their records say, and TASSIGN."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from ptojax.builder import calls
from ptojax.builder.core import keep
from ptojax.builder.repeats import identify
from ptojax.builder.tiles import TileHandle
from ptojax.errors import PtoError
from ptojax.frontends.cpp.addresses import LOCATION_BYTES, PLACED, UNPLACED
from ptojax.frontends.cpp.choices import Choice, as_attribute
from ptojax.frontends.cpp.core import Call, Core, handles
from ptojax.frontends.cpp.numbers import converted
from ptojax.frontends.cpp.operands import Tensor
from ptojax.isa.forms import parameters
from ptojax.isa.tile import FORMS

_SCALARS = ("scalar", "scalar or tile")
_NUMBERS = (int, np.generic)


def as_recorded(core: Core, call: Call) -> None:
    issue(core, call.name, *arguments_of(call))


def arguments_of(call: Call) -> tuple[list[Any], dict[str, Any]]:
    """A choice is the attribute of its enumeration, wherever it stands. So is a number among the template arguments."""
    args, kwargs = [], dict[str, Any]()
    for given in call.operands:
        if type(given) is Choice:
            kwargs |= as_attribute(given, call.name)
        else:
            args.append(given)
    for option in call.options:
        kwargs |= as_attribute(option, call.name) if type(option) is Choice else {_numeric_option(call.name): option}
    return args, kwargs


def issue(core: Core, name: str, args: Sequence[Any], kwargs: Mapping[str, Any] = {}) -> None:
    """Numbers among `args` are first converted as C++ converts them."""
    if Tensor in map(type, args):
        raise PtoError(f"{name} takes no GlobalTensor here")
    if _has_scalars(name) and any(isinstance(given, _NUMBERS) for given in args):
        key, _ = identify((_converted, name, *kwargs), (*args, *kwargs.values()))
        if (numbers := core.builder.known_calls.get(key)) is None:
            numbers = _converted(name, args, kwargs)
            if key:
                keep(core.builder.known_calls, key, numbers)
        args = [numbers.get(position, given) for position, given in enumerate(args)]
    calls.call(core.builder, name, args, kwargs)


@handles("TTRI")
def _triangle(core: Core, call: Call) -> None:
    """Some kernels give the diagonal as a last template argument."""
    as_recorded(core, Call(call.name, call.options[:1], (*call.operands, *call.options[1:])))


@handles("TASSIGN")
def _assign(core: Core, call: Call) -> None:
    """The tile already has its new address. If that came from a tile that is unplaced, so is this one."""
    tile, address = call.operands
    if not tile.ref.memory.is_private:
        address = (address - PLACED) % LOCATION_BYTES if PLACED <= address < UNPLACED else address
        calls.call(core.builder, call.name, [tile.view(), address])


@cache
def _numeric_option(name: str) -> str:
    operands = (operand for op in FORMS[name] for operand in parameters(op)[-1:])
    if option := next((x.name for x in reversed([*operands]) if x.kind in ("flag", "integer")), None):
        return str(option)
    raise PtoError(f"{name} takes no number as a template argument")


@cache
def _has_scalars(name: str) -> bool:
    return any(operand.kind in _SCALARS for op in FORMS[name] for operand in op.operands)


def _converted(name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[int, Any]:
    """The scalars, by position. The form is chosen with zeros, which any type holds."""
    zeros = [0 if isinstance(given, _NUMBERS) else given for given in args]
    op, named = calls.select(FORMS[name], zeros, {k: x for k, x in kwargs.items() if k not in ("phase", "mode")})
    places = {key: x.ref if isinstance(x, TileHandle) else x for key, x in named.items() if op.operand[key].is_place}
    if not all(hasattr(place, "dtype") for place in places.values() if place is not None):
        return {}  # the builder says what is wrong
    operands = (op.operand[key] for key in named)
    return {
        position: converted(f"{name}: {x.name}", given, calls.scalar_type(op, x, places))
        for position, (given, x) in enumerate(zip(args, operands, strict=False))
        if x.kind in _SCALARS and isinstance(given, _NUMBERS)
    }
