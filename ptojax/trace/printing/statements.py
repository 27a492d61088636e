"""One core's instructions as statements."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ptojax.isa.messages import PRINTF, text_of
from ptojax.isa.operands import Scalar, TileRef, Window
from ptojax.isa.record import REQUIRED, Operand
from ptojax.isa.regions import Memory
from ptojax.isa.simt.call import SIMT
from ptojax.isa.tile.declaring import DECLARE
from ptojax.isa.tile.scalars import GET_VALUE, SET_VALUE
from ptojax.isa.tile.sync import MUTEX, PIPE_BARRIER, SET_FLAG, WAIT_FLAG
from ptojax.isa.tile.views import TASSIGN
from ptojax.isa.vf.call import VF
from ptojax.trace.printing.registers import call_statement
from ptojax.trace.printing.simt import launch_statement
from ptojax.trace.printing.spelling import (
    ATOMIC,
    LENIENT,
    TYPE_NAMES,
    UNCACHED,
    attribute_text,
    in_text_order,
    is_written_as_operand,
    mnemonic,
    outside_attribute,
    stated_attributes,
)
from ptojax.trace.printing.values import Scope, is_whole_memory
from ptojax.trace.table import Instr


class _Item(NamedTuple):
    text: str
    type: str


def statements(instrs: Sequence[Instr], scope: Scope) -> Iterator[str]:
    awaited = {event for instr in instrs for event in instr.waits}
    scope.resized, plain, renewable = _survey(instrs)
    for instr in instrs:
        attributes: dict[str, Any] = {"event": instr.event} if instr.event in awaited else {}
        attributes |= {"waits": instr.waits} if instr.waits else {}
        attributes |= {LENIENT: True} if instr.stated else {}
        if instr.op is DECLARE:
            scope.tile(instr.operands.tile)
            lines = []
        elif instr.op is SIMT:
            lines = [launch_statement(instr.operands, scope, _spaced(attributes))]
        elif instr.op is VF:
            lines = [call_statement(instr.operands, scope, _spaced(attributes))]
        else:
            lines = [_special(instr, scope, attributes) or _usual(instr, scope, attributes, plain, renewable)]
        yield from (*scope.pending, *lines)
        scope.pending.clear()
        scope.in_use.clear()


def _survey(instrs: Sequence[Instr]) -> tuple[set[str], set[Memory], set[Memory]]:
    """The tiles whose valid shape changes; the memories that are one unchanging unplaced tile, and so can be values;
    and those of them where each write leaves nothing of the last."""
    sizes: defaultdict[str, set[Any]] = defaultdict(set)
    views: defaultdict[Memory, set[TileRef]] = defaultdict(set)
    merged, rebound = set[Memory](), set[Memory]()
    for instr in {id(x.operands): x for x in instrs}.values():  # repeats share their operands
        for operand, given in zip(instr.op.operands, instr.operands, strict=True):
            for tile in given if type(given) is tuple else [given]:
                if isinstance(tile, TileRef):
                    sizes[tile.name].add(tile.valid)
                    views[tile.memory].add(tile)
                    rebound.update([tile.memory] if instr.op.binds or tile.image else [])
                    is_whole = operand.role == "out" and (instr.op.is_lanewise or instr.op.name == "TLOAD")
                    merged.update([tile.memory] if operand.role != "in" and not is_whole else [])
    resized = {name for name, valid in sizes.items() if len(valid) > 1}
    plain = {
        memory
        for memory, (tile, *others) in views.items()
        if not others and is_whole_memory(tile) and tile.name not in resized
    }
    return resized, plain - rebound, plain - merged


def _spaced(attributes: dict[str, Any]) -> str:
    return f" {attribute_text(attributes)}" if attributes else ""


def _special(instr: Instr, scope: Scope, attributes: dict[str, Any]) -> str | None:
    """Those to which the assembler gives a syntax of their own."""
    op, o, more = instr.op, instr.operands, _spaced(attributes)
    prefix = "" if scope.form == "sync" else "pto."
    if op in (SET_FLAG, WAIT_FLAG):
        return f"{prefix}{op}[<{o.src_pipe}>, <{o.dst_pipe}>, <EVENT_ID{o.event_id}>]{more}"
    if op in MUTEX:
        return f"{prefix}{op}[<{o.pipe}>, {o.mutex_id}]{more}"
    if op is PIPE_BARRIER:
        return f"{prefix}barrier <{o.pipe}>{more}"
    if op is TASSIGN:
        address = scope.names.integer(o.address, "i64")
        return f"{prefix}tassign {scope.rebound(o.tile)}, {address}{more} : {scope.type_of(o.tile)}"
    if op is PRINTF:
        numbers = [item for number in o.values[1:] for item in _items(op.operands[0], number, scope)]
        typed = f" ins({_texts(numbers)} : {_types(numbers)})" * bool(numbers)
        return f"{prefix}printf{typed}{_spaced({'format': text_of(o.values[0].value)})}"
    if op not in (GET_VALUE, SET_VALUE):
        return None
    marks = {mark: True for mark, holds in ((UNCACHED, not o.is_cached), (ATOMIC, o.is_atomic)) if holds}
    more = _spaced(outside_attribute(o[0]) | marks)
    (holder, kind, position), element = scope.element(o[0]), TYPE_NAMES[o[0].dtype]
    if op is GET_VALUE:
        result = scope.names.fresh("element")
        if "ptr" in kind:
            return f"{result} = {prefix}load_scalar {holder}[{position}]{more} : {kind} -> {element}"
        return f"{result} = {prefix}tgetval ins({holder}, {position} : {kind}, index){more} outs : {element}"
    (number,) = scope.names.numbers(o.scalar)
    if "ptr" in kind:
        return f"{prefix}store_scalar {number}, {holder}[{position}]{more} : {kind}, {element}"
    return f"{prefix}tsetval ins({position}, {number} : index, {element}) outs({holder} : {kind}){more}"


def _usual(instr: Instr, scope: Scope, attributes: dict[str, Any], plain: set[Memory], renewable: set[Memory]) -> str:
    op, name = instr.op, ("" if scope.form == "sync" else "pto.") + mnemonic(instr.op)
    given = [(x, getattr(instr.operands, x.name)) for x in in_text_order(op) if is_written_as_operand(x)]
    given = [(operand, value) for operand, value in given if value is not None]
    ins = [item for operand, value in given if not operand.is_written for item in _items(operand, value, scope)]
    written, more = [pair for pair in given if pair[0].is_written], _spaced(stated_attributes(instr) | attributes)

    def is_value(operand: Operand, tile: Any) -> bool:
        is_plain = operand.role == "out" and operand.default is REQUIRED and tile.memory in plain
        return is_plain and (not scope.has_bytes_of(tile) or (tile.memory in renewable and len(written) == 1))

    if scope.form != "dps" and written and all(is_value(*pair) for pair in written):
        # A value that takes the place of another keeps its bytes, so it still waits for that one's readers.
        into = f" into({scope.tile(written[0][1])})" if scope.has_bytes_of(written[0][1]) else ""
        outs = [_Item(scope.result(tile), scope.type_of(tile)) for _, tile in written]
        return f"{_texts(outs)} = {name}{f' {_texts(ins)}' * bool(ins)}{into}{more}{_signature(ins, outs, scope.form)}"
    if op.binds:
        outs = [_Item(scope.rebound(instr.operands[0]), scope.type_of(instr.operands[0]))]
    else:
        outs = [item for operand, value in written for item in _items(operand, value, scope)]
    if scope.form == "dps":
        groups = (f" {word}({_texts(x)} : {_types(x)})" for word, x in (("ins", ins), ("outs", outs)) if x)
        return f"{name}{''.join(groups)}{more}"
    into = f" into({_texts(outs)})" * bool(outs)
    return f"{name}{f' {_texts(ins)}' * bool(ins)}{into}{more}{_signature(ins, outs, scope.form)}"


def _items(operand: Operand, given: Any, scope: Scope) -> list[_Item]:
    """An optional operand is named, unless it is scratch or a number, whose place tells what it is."""
    if isinstance(given, Scalar):
        return [_Item(name, TYPE_NAMES[given.dtype]) for name in scope.names.numbers(given)]
    if not isinstance(given, TileRef | Window):
        return [_Item(scope.names.integer(given), "index")]
    name = scope.tile(given) if isinstance(given, TileRef) else scope.view(given)
    is_named = operand.default is None and operand.role != "tmp"
    return [_Item(f"{operand.name} = {name}" if is_named else name, scope.type_of(given))]


def _texts(items: list[_Item]) -> str:
    return ", ".join(item.text for item in items)


def _types(items: list[_Item]) -> str:
    return ", ".join(item.type for item in items)


def _signature(ins: list[_Item], outs: list[_Item], form: str) -> str:
    if form == "sync" and len(outs) == 1:
        return f" : {outs[0].type}"
    results = _types(outs) if len(outs) == 1 else f"({_types(outs)})"
    return f" : ({_types(ins)}) -> {results}" if ins or outs else ""
