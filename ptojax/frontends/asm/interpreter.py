"""Runs control flow on the host, one core at a time."""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from ptojax.builder.calls import as_scalar
from ptojax.builder.tiles import TileHandle
from ptojax.errors import PtoError
from ptojax.frontends.asm import aggregates, places, pointers, scalars, signals, vpto
from ptojax.frontends.asm.calls import forms_of
from ptojax.frontends.asm.frame import Core, Frame, Handler, Step, Unknown, callee
from ptojax.frontends.asm.instructions import run_instruction
from ptojax.frontends.asm.simt import launching
from ptojax.frontends.asm.statements import prepare
from ptojax.frontends.asm.tree import Block, Function, Op, shown
from ptojax.frontends.asm.types import ScalarType
from ptojax.frontends.asm.vpto.scopes import only_scope, run_scope
from ptojax.frontends.asm.vpto.translation import SCOPES, STATEMENTS
from ptojax.isa.messages import PRINTF, text_operand
from ptojax.trace.blame import NEEDS_VALUE, STEERED_BY_TRACER

RETURNS = ("return", "func.return")
CALLS = ("call", "func.call", launching.LAUNCH)
_TERMINATORS = (*RETURNS, "scf.yield", "scf.condition", "yield")
_TRIPS = "trips and calls"
_ALLOWED = {"instructions": 1, _TRIPS: 2}
"""On each core, in multiples of `max_instructions`."""
_WHILE_TRIP = 10
"""What a trip of scf.while counts as, so that an endless one ends soon."""
_LOOK_AHEAD_AFTER = 2000
"""Loop trips after which it pays to count, without recording, whether the kernel ends within its limit."""


class _TooLong(PtoError):
    pass


def run_function(core: Core, function: Function, arguments: Sequence[Any]) -> Frame:
    """Its values at the end."""

    def look_ahead() -> None:
        dry = replace(core, spent=type(core.spent)(), is_looking_ahead=True, look_ahead=None)
        try:
            _run(Frame(dry, {}), function.body, arguments)
        except _TooLong:
            raise
        except (Unknown, PtoError):
            return  # the real run will come to it

    core.look_ahead, frame = look_ahead, Frame(core, {})
    _run(frame, function.body, arguments)
    core.look_ahead = None  # it refers to the core, which would keep the trace alive until the collector came
    return frame


def _run(frame: Frame, block: Block, arguments: Sequence[Any] = ()) -> list[Any]:
    """What the block's last operation passes on."""
    if len(arguments) != len(block.parameters):
        raise PtoError(f"{len(arguments)} values are passed to a block that takes {len(block.parameters)}")
    values, core = frame.values, frame.core
    for (name, _), x in zip(block.parameters, arguments, strict=True):
        if x is not None:
            values[name] = x
    if block.statements is None:
        block.statements = [_prepared(op) for op in block.ops]
    builder, value_of, is_looking_ahead = core.builder, values.get, core.is_looking_ahead
    for op, handler, is_on_the_host, step, names in block.statements:
        try:
            if not is_on_the_host:
                if handler is None:
                    return [_passed(frame, item) for item in op.operands]
                if is_looking_ahead:
                    _count(core, "instructions", handler is run_instruction)
                    values.update(dict.fromkeys(op.results, Unknown))
                    continue
                builder.line = op.where
            results = step(frame, op, [*map(value_of, names)]) if step else handler(frame, op)
            if len(op.results) == 1 and results is not None and type(results) is not list:
                values[op.results[0]] = results
                if type(results) is TileHandle:
                    builder.name_tile(results.ref, f"%{op.results[0]}")
            elif op.results:
                _assign(values, op, results)
        except PtoError as error:
            raise (error if error._sources else type(error)(error._message, op.where)) from None
        except NEEDS_VALUE:
            raise PtoError(f"{STEERED_BY_TRACER}: close over it or mark it static", op.where) from None
    return []


def _prepared(op: Op) -> tuple[Op, Handler | None, bool, Step | None, list[str]]:
    """The last of a block has no handler."""
    if handler := handler_of(op.name):
        return op, handler, op.name in _ON_THE_HOST, *prepare(op, handler)
    return op, None, False, None, []


def _assign(values: dict[str, Any], op: Op, results: Any) -> None:
    results = results if type(results) is list else [] if results is None else [results]
    if len(results) != len(op.results):
        raise PtoError(f"{op.name} gives {len(results)} values, not {len(op.results)}")
    values.update(zip(op.results, results, strict=True))


def _passed(frame: Frame, item: Any) -> Any:
    try:
        return frame.value(item)
    except Unknown:
        return Unknown


def _count(core: Core, what: str, more: int) -> None:
    core.spent[what] += more
    if core.spent[what] > (limit := core.builder.recorder.max_instructions * _ALLOWED[what]):
        advice = "raise the limit with .on(max_instructions=...) or --max-instructions"
        raise _TooLong(f"the kernel takes over {limit} {what}; {advice}")
    if core.look_ahead and core.spent[what] > _LOOK_AHEAD_AFTER:
        look_ahead, core.look_ahead = core.look_ahead, None
        look_ahead()


def _for(frame: Frame, op: Op) -> list[Any]:
    (start, stop, step), carried = frame.integers(op.operands[:3]), [_passed(frame, item) for item in op.operands[3:]]
    if step <= 0:
        raise PtoError(f"a loop's step must be positive, not {step}")
    _count(frame.core, _TRIPS, max(-((start - stop) // step), 0))
    for counter in range(start, stop, step):
        carried = _run(frame, op.blocks[0], [counter, *carried])
    return carried


def _while(frame: Frame, op: Op) -> list[Any]:
    carried = [_passed(frame, item) for item in op.operands]
    while True:
        condition, *carried = _run(frame, op.blocks[0], carried) or [None]
        if condition is Unknown:
            raise Unknown
        if not isinstance(condition, int):
            raise PtoError("the first region of scf.while must end with scf.condition of an i1")
        if not condition:
            return carried
        _count(frame.core, _TRIPS, _WHILE_TRIP)
        carried = _run(frame, op.blocks[1], carried)


def _section(frame: Frame, op: Op) -> list[Any]:
    return _run(frame, op.blocks[0]) if frame.builder.core_id.kind in (None, op.name.removeprefix("section.")) else []


def _call(frame: Frame, op: Op) -> list[Any]:
    core = frame.core
    function = core.functions[callee(op)].version_for(core.builder.kind)
    if core.builder.core_id.kind and function.core_kind not in (None, core.builder.core_id.kind):
        return []
    _count(core, _TRIPS, 1)
    if op.name == launching.LAUNCH or launching.ENTRY in function.attributes:
        return launching.launch(frame, op, function)
    arguments = [_passed(frame, item) for item in op.operands[1:]]
    if (
        (scope := only_scope(function))
        and not core.is_looking_ahead
        and len(arguments) == len(function.body.parameters)
    ):
        core.builder.line = op.where
        return run_scope(Frame(core, dict(zip(dict(function.body.parameters), arguments, strict=True))), scope, op)
    return _run(Frame(core, {}), function.body, arguments)


def _trap(frame: Frame, op: Op) -> None:
    raise PtoError("the kernel reached pto.trap")


def _printf(frame: Frame, op: Op) -> None:
    text, items = str(op.attributes.get("format")), op.groups.get("ins", [])
    dtypes = [kind.dtype for kind in op.types if isinstance(kind, ScalarType) and kind.dtype]
    try:
        text = json.loads(f'"{text}"')
        numbers = [as_scalar(shown(item), frame.value(item), x) for item, x in zip(items, dtypes, strict=True)]
        text % tuple(0 for _ in numbers)
    except (TypeError, ValueError):
        raise PtoError(f"the format {text!r} does not fit these operands") from None
    frame.builder.issue(PRINTF, PRINTF.pack((text_operand(text), *numbers)))


_ON_THE_HOST: dict[str, Handler] = scalars.HANDLERS | {
    "scf.for": _for,
    "scf.while": _while,
    "scf.if": lambda frame, op: _run(frame, op.blocks[0 if frame.integer(op.operands[0]) else 1]),
    **dict.fromkeys(("scf.execute_region", "fusion_region"), lambda frame, op: _run(frame, op.blocks[0])),
    **dict.fromkeys(("section.cube", "section.vector"), _section),
    **dict.fromkeys(CALLS, _call),
    **scalars.QUERIES,
}
"""What a look-ahead runs too."""
_HANDLERS = _ON_THE_HOST | aggregates.HANDLERS | places.HANDLERS | signals.HANDLERS | {"trap": _trap, "printf": _printf}
_HANDLERS |= pointers.HANDLERS | vpto.HANDLERS | dict.fromkeys(SCOPES, run_scope)
_HANDLERS = launching.OUTSIDE_THREADS | launching.HANDLERS | _HANDLERS


@lru_cache(maxsize=4096)
def handler_of(name: str) -> Handler | None:
    return _HANDLERS.get(name) or (run_instruction if forms_of(name) else None)


def is_known(name: str) -> bool:
    return name in _TERMINATORS or name in STATEMENTS or handler_of(name) is not None
