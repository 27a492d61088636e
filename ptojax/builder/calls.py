"""Calls of instructions on what a program holds: tile handles, windows, numbers and the names of choices."""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from functools import cache
from typing import Any

import jax

from ptojax.builder.core import CoreBuilder, keep
from ptojax.builder.moves import MOVES, in_mode, is_to_packed
from ptojax.builder.repeats import KnownCall, identify
from ptojax.builder.templates import Call
from ptojax.builder.tiles import MAX_BYTES, TileHandle
from ptojax.errors import PtoError, SourceLine, listing
from ptojax.isa.forms import arrangements, matches, parameters, read_attribute, spelling
from ptojax.isa.operands import Scalar, Window
from ptojax.isa.record import REQUIRED, Instruction, Operand, Operands
from ptojax.isa.roles import attribute
from ptojax.isa.tile import FORMS
from ptojax.isa.tile.moves import TEXTRACT, TMOV
from ptojax.isa.tile.scalars import SET_VALUE
from ptojax.isa.tile.views import TASSIGN
from ptojax.numerics.dtypes import F32, FLOATS, DType
from ptojax.numerics.host import to_scalar, to_words
from ptojax.trace.blame import calling_line

_WANTED = {"window": "a GlobalTensor (an array argument of the kernel, or a window of one)", "image": "a ConvTile"}
_NOUNS = {"tile": "Tile", "window": "GlobalTensor", "none": "None"}


class Phase(StrEnum):
    """Any but the first has the chip's unit flag order the uses of an accumulator."""

    UNSPECIFIED = "unspecified"
    PARTIAL = "partial"
    FINAL = "final"


def is_in_phase(phase: Any, instruction: str) -> bool:
    return phase is not None and read_attribute(attribute("phase", Phase), phase, instruction) is not Phase.UNSPECIFIED


def call(
    builder: CoreBuilder,
    name: str,
    args: Sequence[Any],
    kwargs: Mapping[str, Any] = {},
    waits: tuple[int, ...] = (),
    line: SourceLine | None = None,
) -> tuple[int, ...]:
    """Issue the form of an instruction that takes these arguments.

    One on an accumulator also takes a `phase`, and a move a `mode`.
    """
    key, window = identify((name, *kwargs), (*args, *kwargs.values())) if kwargs else identify(name, args)
    line = line or builder.line or calling_line()
    start = window.start if window else 0
    if known := builder.known_calls.get(key):
        prepared, is_phased, base, room, only_line = known
        if 0 <= start <= room and (not only_line or only_line == line):
            return builder.emit(prepared, waits, is_phased, start - base, line)
    if not key:
        return _issue(builder, name, args, kwargs, waits)
    anew = Call(builder, (name, *kwargs), (*args, *kwargs.values()), line)
    if not (template := anew.find()):
        events = _issue(builder, name, args, kwargs, waits)
        anew.learn()
        return events
    events = anew.replay(template, waits)
    if template.use and not template.changes:
        known = KnownCall(anew.prepared, template.use.is_in_phase, template.start, template.room, template.line)
        keep(builder.known_calls, key, known)
    return events


def _issue(
    builder: CoreBuilder, name: str, args: Sequence[Any], kwargs: Mapping[str, Any], waits: tuple[int, ...]
) -> tuple[int, ...]:
    kwargs = dict(kwargs)
    phase, mode = kwargs.pop("phase", None), kwargs.pop("mode", None) if name in MOVES else None
    op, given = select(FORMS[name], args, kwargs)
    if op is TMOV and is_to_packed(given):
        op = TEXTRACT
    if phase is not None and not any(isinstance(x, TileHandle) and x.space == "acc" for x in given.values()):
        raise PtoError(f"{name}: phase is for an instruction on an accumulator")
    for part in (given,) if mode is None else in_mode(name, given, mode):
        waits = builder.issue(op, bound(op, operands_of(op, part), part), waits, is_in_phase(phase, name))
    return waits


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
    return calls[0] if len(calls) == 1 else next((c for c in calls if c[0].applies(operands_of(*c))), calls[0])


def operands_of(op: Instruction, given: Mapping[str, Any]) -> Operands:
    converted: dict[str, Any] = {}
    for operand in _places_first(op):
        value = given.get(operand.name, operand.default)
        if value is not REQUIRED and not (value is None and (operand.default is None or operand.name not in given)):
            converted[operand.name] = _convert(op, operand, value, converted)
    return op.pack(**converted)


def bound(op: Instruction, operands: Operands, handles: Mapping[str, Any]) -> Operands:
    """An instruction that points its first operand at other bytes does so now, and is recorded with the outcome."""
    if not op.binds:
        return operands
    if op is TASSIGN and not 0 <= operands.address <= MAX_BYTES:
        raise PtoError(f"TASSIGN: address must be between 0 and {MAX_BYTES}, not {operands.address}")
    first = op.operands[0].name
    handles[first].ref = op.binds(operands)
    return operands._replace(**{first: handles[first].ref})


def writing(
    element: Window, value: Any, is_cached: bool = True, is_atomic: bool = False
) -> tuple[Instruction, Operands]:
    """The instruction by which a kernel's own code sets one element."""
    return SET_VALUE, SET_VALUE.pack(
        element, Scalar(element.dtype, to_scalar("the value", value, element.dtype)), is_cached, is_atomic
    )


def scalar_type(op: Instruction, operand: Operand, places: Mapping[str, Any]) -> DType:
    """Its own, or that of the places with its letter."""
    if isinstance(operand.type, DType):
        return operand.type
    dtype: DType = next(places[x.name].dtype for x in op.typed if x.type == operand.type and x.name in places)
    return dtype


def as_scalar(name: str, given: Any, dtype: DType) -> Scalar:
    is_number = isinstance(given, jax.core.Tracer) and given.shape == ()
    if is_number and dtype in FLOATS and given.dtype in (dtype.numpy, F32.numpy):
        return Scalar(dtype, given)  # the graph engine rounds it, once for all its uses
    return Scalar(dtype, to_scalar(name, given, dtype))


def _sort(given: Any) -> str:
    if isinstance(given, TileHandle):
        return "tile"
    return "window" if type(given) is Window else "none" if given is None else "value"


@cache
def _places_first(op: Instruction) -> list[Operand]:
    return sorted(parameters(op), key=lambda operand: not operand.is_place)


def _convert(op: Instruction, operand: Operand, given: Any, places: Mapping[str, Any]) -> Any:
    kind = operand.kind
    if isinstance(given, TileHandle):
        if kind in ("tile", "mask", "scalar or tile") or (kind == "image" and given.ref.image):
            return given.ref
    elif type(given) is Window and kind == "window":
        return given
    name, noun = f"{op}: {operand.name}", _NOUNS.get(_sort(given))
    if operand.is_place or noun not in (None, "None"):
        wanted = _WANTED.get(kind, "a Tile") if operand.is_place else "a number or a choice"
        raise PtoError(f"{name} must be {wanted}, not {noun or type(given).__name__}")
    if operand.role == "attribute":
        return read_attribute(operand, given, op.name)
    dtype = scalar_type(op, operand, places)
    return Scalar(dtype, to_words(name, given, dtype)) if kind == "words" else as_scalar(name, given, dtype)
