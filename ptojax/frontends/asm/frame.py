"""One running function: its values, and the core that it runs on."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ptojax.builder.calls import call
from ptojax.builder.core import CoreBuilder
from ptojax.builder.tiles import TileHandle
from ptojax.errors import PtoError
from ptojax.frontends.asm.tree import Function, Item, Name, Op, Word, shown
from ptojax.isa.operands import TileRef, Window
from ptojax.numerics.host import is_traced
from ptojax.trace.blame import STEERED_BY_TRACER

T = TypeVar("T")


class Pointer(NamedTuple):
    """Its window has no axes."""

    window: Window
    tile: TileRef | None = None
    """The one that it was taken from."""


class Unknown(Exception):
    """In a look-ahead: the value of something that was skipped. Needing it ends the look-ahead."""


@dataclass
class Core:
    """What one core keeps from call to call."""

    builder: CoreBuilder
    functions: Mapping[str, Function]
    is_as_recorded: bool
    """The text is a printed trace. It says everything, so nothing is supplied or corrected as the assembler would."""
    shared: dict[Any, Any] = field(default_factory=dict)
    """Common to the cores of a launch."""
    spent: Counter[Any] = field(default_factory=Counter)
    """Instructions, and trips and calls, so far."""
    settings: dict[Any, Any] = field(default_factory=dict)
    events: dict[int, tuple[int, ...]] = field(default_factory=dict)
    is_looking_ahead: bool = False
    look_ahead: Callable[[], None] | None = None


@dataclass
class Frame:
    core: Core
    values: dict[str, Any]

    @property
    def builder(self) -> CoreBuilder:
        return self.core.builder

    def value(self, item: Item) -> Any:
        if not isinstance(item, Name):
            return item
        if (value := self.values.get(item.text)) is Unknown:
            raise Unknown
        if value is None:
            raise PtoError(f"%{item.text} has no value here", item.where)
        return value

    def of_kind(self, item: Item, kind: type[T], noun: str) -> T:
        value = self.value(item)
        if not isinstance(value, kind):
            if kind is int and is_traced(value):
                raise PtoError(f"{STEERED_BY_TRACER}, as {shown(item)} would: close over it or mark it static")
            fault = f"{shown(item)} must be {noun}, not {describe(value)}"
            raise PtoError(fault, *([item.where] if isinstance(item, Name) else []))
        return value

    def integer(self, item: Item) -> int:
        if type(item) is Name and type(value := self.values.get(item.text)) is int:
            return value
        return self.of_kind(item, int, "an integer")

    def integers(self, items: Sequence[Item]) -> tuple[int, ...]:
        return tuple(map(self.integer, items))

    def tile(self, item: Item) -> TileHandle:
        return self.of_kind(item, TileHandle, "a tile")

    def view(self, item: Item) -> Window:
        return self.of_kind(item, Window, "a view")

    def pointer(self, item: Item) -> Window:
        return self.of_kind(item, Pointer, "a pointer").window

    def waits(self, op: Op) -> tuple[int, ...]:
        numbers, events = op.attributes.get("waits", []), self.core.events
        if not isinstance(numbers, list) or not all(isinstance(x, int) and x in events for x in numbers):
            raise PtoError(f"waits must list the events of earlier instructions, not {numbers}")
        return tuple(event for number in numbers for event in events[number])

    def note(self, op: Op, events: tuple[int, ...]) -> None:
        if "event" in op.attributes:
            self.core.events[integer_attribute(op.attributes, "event")] = events

    def call(self, op: Op, intrinsic: str, *arguments: Any) -> None:
        self.note(op, call(self.builder, intrinsic, arguments, waits=self.waits(op)))


Handler = Callable[[Frame, Op], Any]
"""Gives the operation's result, a list of them, or None."""
Step = Callable[[Frame, Op, list[Any]], Any]
"""Does what a handler does, but is also given the values that the operation names, in order. Any may be None."""
Shortcut = Callable[[Op, Handler], Step | None]
"""Makes a step for all operations that look like this one. It leaves unusual values, and all errors, to the handler."""


def callee(op: Op) -> str:
    if not op.operands or not isinstance(op.operands[0], Word):
        raise PtoError("a call needs the @name of a function", op.where)
    return op.operands[0]


def describe(value: Any) -> str:
    nouns = {TileHandle: "a tile", Window: "a view", Pointer: "a pointer", int: "an integer", Word: "a word"}
    is_float = isinstance(value, float | np.generic) or is_traced(value)
    return next((noun for kind, noun in nouns.items() if isinstance(value, kind)), "a float" if is_float else "that")


def integer_attribute(attributes: Mapping[str, Any], key: str, default: int | None = None) -> int:
    value = attributes.get(key, default)
    if not isinstance(value, int):
        raise PtoError(f"the attribute {key} must be an integer" + ("" if value is None else f", not {value!r}"))
    return value
