"""Turns each instruction's record into the function that a Python kernel calls."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from inspect import Parameter, Signature
from typing import Any

import jax

from ptojax.errors import PtoError, listing
from ptojax.frontends.python.tensor import GlobalTensor
from ptojax.frontends.python.tile import MAX_BYTES, ConvTile, Tile
from ptojax.isa.forms import arrangements, matches, parameters, read_attribute, spelling
from ptojax.isa.operands import Scalar
from ptojax.isa.record import REQUIRED, Instruction, Operand, Operands
from ptojax.isa.tile.views import TASSIGN
from ptojax.numerics.dtypes import F32, FLOATS, DType
from ptojax.numerics.host import to_scalar, to_words
from ptojax.trace.blame import calling_line
from ptojax.trace.recorder import Stream, current_stream


@dataclass(frozen=True)
class Event:
    """What an intrinsic returns. Pass it to a later one, after its operands, to make that one wait."""

    _stream: Stream
    _number: int

    def __repr__(self) -> str:
        return f"<Event {self._number}>"


def issue(op: Instruction, operands: Operands, events: Sequence[Event] = ()) -> Event:
    stream = current_stream(op.name)
    if any(event._stream is not stream for event in events):
        raise PtoError(f"{op} was given an event of another core or launch")
    waits = tuple(event._number for event in events)
    return Event(stream, stream.recorder.emit(stream.core, op, operands, calling_line(), waits))


def intrinsic(forms: tuple[Instruction, ...]) -> Callable[..., Event]:
    name = forms[0].name

    def function(*args: Any, **kwargs: Any) -> Event:
        current_stream(name)
        count = len(args)
        while count and isinstance(args[count - 1], Event):
            count -= 1
        return use(*select(forms, args[:count], kwargs), args[count:])

    function.__name__, function.__qualname__ = name, name
    function.__doc__ = "\n\n".join(f"{spelling(op)}\n    {op.summary}" for op in forms)
    if len(forms) == 1:
        function.__signature__ = _signature(forms[0])  # type: ignore[attr-defined]
    return function


def _signature(op: Instruction) -> Signature:
    """Python cannot spell an optional operand before a required one, so from there on they go by keyword."""
    listed = [
        Parameter(x.name, Parameter.POSITIONAL_OR_KEYWORD, default=getattr(x.default, "value", x.default))
        for x in parameters(op)
    ]
    is_required = [x.default is REQUIRED for x in listed]
    count = len(listed) if is_required == sorted(is_required, reverse=True) else is_required.index(False)
    named = (x.replace(kind=Parameter.KEYWORD_ONLY) for x in listed[count:])
    return Signature([*listed[:count], Parameter("events", Parameter.VAR_POSITIONAL), *named])


def use(op: Instruction, given: Mapping[str, Any], events: Sequence[Event] = ()) -> Event:
    """Issue one form of an instruction, on what a kernel holds for its operands."""
    operands = _operands(op, given)
    if op.binds:
        if op is TASSIGN and not 0 <= operands.address <= MAX_BYTES:
            raise PtoError(f"TASSIGN: address must be between 0 and {MAX_BYTES}, not {operands.address}")
        first = op.operands[0].name
        given[first]._ref = op.binds(operands)
        operands = operands._replace(**{first: given[first]._ref})
    return issue(op, operands, events)


def select(
    forms: tuple[Instruction, ...], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> tuple[Instruction, dict[str, Any]]:
    """The form that a call means, and its arguments by operand name."""
    found = matches(forms, tuple(map(_sort, args)), tuple((key, _sort(x)) for key, x in kwargs.items()))
    # Failing that, converting the arguments of a form that takes so many says which of them is wrong.
    found = found or [(op, taken) for op in forms for taken in arrangements(op, len(args), list(kwargs))][:1]
    if not found:
        given = f"{len(args)} operands{''.join(f', {key}=' for key in kwargs)}"
        raise PtoError(f"{listing(map(spelling, forms))} takes its operands and then only events, but got {given}")
    calls = [(op, {x.name: arg for x, arg in zip(taken, args, strict=True)} | dict(kwargs)) for op, taken in found]
    return calls[0] if len(calls) == 1 else next((c for c in calls if c[0].applies(_operands(*c))), calls[0])


def _sort(given: Any) -> str:
    if isinstance(given, Tile | GlobalTensor):
        return "tile" if isinstance(given, Tile) else "window"
    return "none" if given is None else "value"


def _operands(op: Instruction, given: Mapping[str, Any]) -> Operands:
    converted: dict[str, Any] = {}
    for operand in _places_first(op):
        value = given.get(operand.name, operand.default)
        if value is not REQUIRED and not (value is None and (operand.default is None or operand.name not in given)):
            converted[operand.name] = _convert(op, operand, value, converted)
    return op.pack(**converted)


@cache
def _places_first(op: Instruction) -> list[Operand]:
    return sorted(parameters(op), key=lambda operand: not operand.is_place)


def _convert(op: Instruction, operand: Operand, given: Any, places: Mapping[str, Any]) -> Any:
    kind, name = operand.kind, f"{op}: {operand.name}"
    if isinstance(given, ConvTile if kind == "image" else Tile) and kind in ("tile", "mask", "image", "scalar or tile"):
        return given._current(op.name)
    if isinstance(given, GlobalTensor) and kind == "window":
        return given._window
    if operand.is_place:
        wanted = {
            "window": "a GlobalTensor (an array argument of the kernel, or a window of one)",
            "image": "a ConvTile",
        }
        raise PtoError(
            f"{name} must be {wanted.get(kind, 'a Tile')}, not {'None' if given is None else type(given).__name__}"
        )
    if operand.role == "attribute":
        return read_attribute(operand, given, op.name)
    dtype = operand.type
    if not isinstance(dtype, DType):
        dtype = next(places[x.name].dtype for x in op.typed if x.type == operand.type and x.name in places)
    return Scalar(dtype, to_words(name, given, dtype)) if kind == "words" else as_scalar(name, given, dtype)


def as_scalar(name: str, given: Any, dtype: DType) -> Scalar:
    is_number = isinstance(given, jax.core.Tracer) and given.shape == ()
    if is_number and dtype in FLOATS and given.dtype in (dtype.numpy, F32.numpy):
        return Scalar(dtype, given)  # the graph engine rounds it, once for all its uses
    return Scalar(dtype, to_scalar(name, given, dtype))
