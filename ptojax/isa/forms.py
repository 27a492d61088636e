"""Picks the form of an instruction that a call means, and reads the attributes that users give."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import StrEnum
from functools import cache, lru_cache
from itertools import combinations
from typing import Any, get_args

import numpy as np

from ptojax.errors import PtoError, listing
from ptojax.isa.operands import ExactFloat, Pad
from ptojax.isa.record import REQUIRED, Instruction, Operand
from ptojax.numerics.host import as_integer

_PAD_NAMES = get_args(get_args(Pad)[0])
_UNBUILT = {
    "layout": (
        "TLOAD TSTORE TTRANS",
        "a tensor's Layout; give a window strides, or a load or a ConvTile a format",
    ),
}
"""Template arguments that the C++ intrinsics have and ptojax lacks: whose they are, and what they ask for."""


def refuse_unbuilt(instruction: str, keywords: Iterable[str]) -> None:
    for keyword in keywords:
        owners, what = _UNBUILT.get(keyword, ("", ""))
        if instruction.partition("_")[0] in owners.split():
            raise PtoError(f"{instruction}: {keyword}= is not supported, that is, {what}")


def read_attribute(operand: Operand, given: Any, instruction: str) -> Any:
    if type(given) is operand.kind or (given is None and operand.default is None):
        return given
    name = f"{instruction}: {operand.name}"
    if operand.kind == "integer":
        return as_integer(name, given)
    if operand.kind == "integers":
        return tuple(as_integer(name, item) for item in (given if isinstance(given, tuple | list) else [given]))
    if operand.kind == "pad":
        return read_pad(name, given)
    if operand.kind == "flag":
        if isinstance(given, int | np.bool_ | np.integer) and given in (0, 1):
            return bool(given)
        raise PtoError(f"{name} must be True or False, not {given!r}")
    if isinstance(given, str) and given in (members := _members(operand.kind)):
        return members[given]
    raise PtoError(f"{name} must be {listing(operand.kind)}, not {given!r}")


@cache
def _members(kind: type[StrEnum]) -> dict[str, StrEnum]:
    return {spelling: member for member in reversed(kind) for spelling in (member.name, member.value)}


def read_pad(name: str, given: Any) -> Any:
    number = given.item() if isinstance(given, np.generic) else given
    if isinstance(number, int | float):
        return ExactFloat(number) if isinstance(number, float) else int(number)
    if isinstance(number, str) and number in _PAD_NAMES:
        return number
    raise PtoError(f"{name} must be {', '.join(map(repr, _PAD_NAMES))} or a number, not {given!r}")


def parameters(op: Instruction) -> list[Operand]:
    """What a kernel passes."""
    return [operand for operand in op.operands if operand.role != "state"]


def spelling(op: Instruction) -> str:
    """As in `TCVT(dst, src, [tmp], round_mode, sat_mode=None)`."""

    def spelled(operand: Operand) -> str:
        if operand.default is REQUIRED:
            return operand.name
        if operand.role != "attribute":
            return f"[{operand.name}]"
        return f"{operand.name}={getattr(operand.default, 'value', operand.default)!r}"

    return f"{op}({', '.join(map(spelled, parameters(op)))})"


def arrangements(op: Instruction, count: int, named: Sequence[str]) -> Iterator[tuple[Operand, ...]]:
    """The ways in which `count` positional arguments and some named ones can make up the operands of `op`."""
    rest = [operand for operand in parameters(op) if operand.name not in named]
    if len(rest) + len(named) != len(parameters(op)):
        return
    rest = [operand for operand in rest if operand.is_positional]
    optional = [operand for operand in rest if operand.default is not REQUIRED]
    if (wanted := count - len(rest) + len(optional)) >= 0:
        for chosen in combinations(optional, wanted):
            settings = [operand in chosen for operand in optional if operand.role == "attribute"]
            if settings == sorted(settings, reverse=True):  # an attribute cannot be skipped
                yield tuple(operand for operand in rest if operand.default is REQUIRED or operand in chosen)


def _takes(operand: Operand, sort: str) -> bool:
    if sort == "none":
        return operand.default is None
    if operand.kind == "scalar or tile":
        return sort in ("tile", "value")
    return sort == ("window" if operand.kind == "window" else "tile" if operand.is_place else "value")


@lru_cache(maxsize=4096)
def matches(
    forms: tuple[Instruction, ...], sorts: tuple[str, ...], named: tuple[tuple[str, str], ...]
) -> list[tuple[Instruction, tuple[Operand, ...]]]:
    """The forms, with the operands for the positional arguments, that take arguments of these sorts.

    A sort is "tile", "window", "value" or "none".
    """
    by_name: Mapping[str, str] = dict(named)
    refuse_unbuilt(forms[0].name, by_name)
    return [
        (op, operands)
        for op in forms
        for operands in arrangements(op, len(sorts), list(by_name))
        if all(map(_takes, operands, sorts)) and all(_takes(op.operand[name], sort) for name, sort in named)
    ]
