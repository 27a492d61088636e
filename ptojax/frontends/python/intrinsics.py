"""Turns each instruction's record into the function that a Python kernel calls."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from inspect import Parameter, Signature
from typing import Any

from ptojax.builder.calls import call
from ptojax.builder.core import CURRENT, NAMING, CoreBuilder, current_builder
from ptojax.errors import PtoError
from ptojax.frontends.python.naming import variable_holding
from ptojax.frontends.python.tensor import GlobalTensor
from ptojax.frontends.python.tile import Tile
from ptojax.isa.forms import parameters, spelling
from ptojax.isa.record import REQUIRED, Instruction
from ptojax.trace.blame import calling_line


@dataclass(slots=True, unsafe_hash=True)
class Event:
    """What an intrinsic returns. Pass it to a later one, after its operands, to make that one wait."""

    _builder: CoreBuilder
    _numbers: tuple[int, ...]

    def __repr__(self) -> str:
        return f"<Event {', '.join(map(str, self._numbers))}>"


def waits_for(user: str, builder: CoreBuilder, events: Sequence[Event]) -> tuple[int, ...]:
    if any(not isinstance(event, Event) or event._builder is not builder for event in events):
        raise PtoError(f"{user} was given an event of another core or launch")
    return tuple(number for event in events for number in event._numbers)


def _without_events(user: str, builder: CoreBuilder, args: tuple[Any, ...]) -> tuple[tuple[Any, ...], tuple[int, ...]]:
    count = len(args)
    while count and isinstance(args[count - 1], Event):
        count -= 1
    return args[:count], waits_for(user, builder, args[count:])


def _held(user: str, given: Any) -> Any:
    """What the builder knows an argument as."""
    if isinstance(given, GlobalTensor):
        return given._window
    if not isinstance(given, Tile):
        return given
    handle = given._current(user)
    if handle.user is None and user != "TASSIGN":  # which often stands in a helper, before the tile has its name
        handle.user = handle.builder
        if NAMING.get() and (name := variable_holding(given)):
            handle.builder.name_tile(handle.ref, name)
    return handle


def intrinsic(forms: tuple[Instruction, ...]) -> Callable[..., Event]:
    name = forms[0].name

    def function(*args: Any, **kwargs: Any) -> Event:
        builder, held = CURRENT.get(None) or current_builder(name), []
        waits: tuple[int, ...] = ()
        if args and type(args[-1]) is Event:
            args, waits = _without_events(name, builder, args)
        for x in args:
            held.append(x._handle if type(x) is Tile and x._handle.user is builder else _held(name, x))
        if kwargs:
            kwargs = {key: _held(name, x) for key, x in kwargs.items()}
        return Event(builder, call(builder, name, held, kwargs, waits, calling_line(2)))

    function.__name__, function.__qualname__ = name, name
    function.__doc__ = "\n\n".join(f"{spelling(op)}\n    {op.summary}" for op in forms)
    if len(set(map(spelling, forms))) == 1:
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
    count = min(count, sum(x.is_positional for x in parameters(op)))
    named = (x.replace(kind=Parameter.KEYWORD_ONLY) for x in listed[count:])
    return Signature([*listed[:count], Parameter("events", Parameter.VAR_POSITIONAL), *named])
