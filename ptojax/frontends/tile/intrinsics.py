"""Turns each instruction's record into the function that a Python kernel calls."""

from collections.abc import Callable
from dataclasses import dataclass
from inspect import Parameter, Signature
from typing import Any

from ptojax.errors import PtoError
from ptojax.frontends.tile.tensor import GlobalTensor
from ptojax.frontends.tile.tile import Tile
from ptojax.isa.operands import Scalar
from ptojax.isa.record import Instruction, Operand, Operands
from ptojax.isa.tile.memory import TASSIGN, TSUBVIEW
from ptojax.numerics.host import as_integer, to_scalar
from ptojax.trace.blame import calling_line
from ptojax.trace.recorder import Stream, current_stream


@dataclass(frozen=True)
class Event:
    """What an intrinsic returns. Pass it to a later one, after its operands, to make that one wait."""

    _stream: Stream
    _number: int

    def __repr__(self) -> str:
        return f"<Event {self._number}>"


def block_idx() -> int:
    """The number of the core that is running, from 0."""
    return current_stream("block_idx").core


def block_num() -> int:
    """How many cores run the kernel."""
    return current_stream("block_num").recorder.cores


def issue(op: Instruction, operands: Operands, events: tuple[Any, ...] = ()) -> Event:
    stream = current_stream(op.name)
    for event in events:
        if not isinstance(event, Event):
            raise PtoError(f"{op} takes {len(operands)} operands and then only events, not {_kind_of(event)}")
        if event._stream is not stream:
            raise PtoError(f"{op} was given an event of another core or launch")
    waits = tuple(event._number for event in events)
    return Event(stream, stream.recorder.emit(stream.core, op, operands, calling_line(), waits))


def intrinsic(op: Instruction) -> Callable[..., Event]:
    count = len(op.operands)
    parameters = [Parameter(operand.name, Parameter.POSITIONAL_OR_KEYWORD) for operand in op.operands]
    signature = Signature([*parameters, Parameter("events", Parameter.VAR_POSITIONAL)])

    def function(*args: Any, **kwargs: Any) -> Event:
        current_stream(op.name)
        if kwargs or len(args) < count:
            try:
                args = signature.bind(*args, **kwargs).args
            except TypeError as error:
                raise PtoError(f"{op}{signature}: {error}") from None
        operands = _operands(op, args[:count])
        if op is TASSIGN:
            operands = operands._replace(tile=args[0]._place(operands.address))
        elif op is TSUBVIEW:
            operands = operands._replace(dst=args[0]._view(operands.src, operands.row, operands.col))
        return issue(op, operands, args[count:])

    function.__name__, function.__qualname__, function.__doc__ = op.name, op.name, op.summary
    function.__signature__ = signature  # type: ignore[attr-defined]
    return function


def _operands(op: Instruction, args: tuple[Any, ...]) -> Operands:
    converted: list[Any] = []
    for operand, given in zip(op.operands, args, strict=True):
        converted.append(_convert(op, operand, given, converted))
    return op.pack(*converted)


def _convert(op: Instruction, operand: Operand, given: Any, earlier: list[Any]) -> Any:
    kind = operand.kind
    if isinstance(given, Tile) and kind in ("tile", "mask", "scalar or tile"):
        return given._current(op.name)
    if isinstance(given, GlobalTensor) and kind == "window":
        return given._window
    name = f"{op}: {operand.name}"
    if kind in ("scalar", "scalar or tile"):
        dtype = earlier[-1].dtype  # a scalar has the type of the tile before it
        return Scalar(dtype, to_scalar(name, given, dtype))
    if kind == "integer":
        return as_integer(name, given)
    if not isinstance(kind, str):
        return operand.choose(given, op.name)
    wanted = "a GlobalTensor (an array argument of the kernel, or a window of one)" if kind == "window" else "a Tile"
    raise PtoError(f"{name} must be {wanted}, not {_kind_of(given)}")


def _kind_of(given: object) -> str:
    return "None" if given is None else type(given).__name__
