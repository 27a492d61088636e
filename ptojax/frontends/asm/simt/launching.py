"""A kernel's launch of a SIMT function or section. Launches whose arguments are alike share one translation."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ptojax.builder.core import keep
from ptojax.errors import PtoError
from ptojax.frontends.asm.frame import Frame, Handler, Pointer, describe, integer_attribute
from ptojax.frontends.asm.pointers import address_of, addressed_by
from ptojax.frontends.asm.simt import alone
from ptojax.frontends.asm.simt.accesses import whole_memory
from ptojax.frontends.asm.simt.flow import READERS, read_block
from ptojax.frontends.asm.simt.translation import Translation
from ptojax.frontends.asm.simt.values import Held, Outer, Reference, element_of
from ptojax.frontends.asm.tree import Block, Function, Op
from ptojax.frontends.asm.types import GlobalType, Type
from ptojax.isa.operands import Scalar
from ptojax.isa.regions import GLOBAL, Memory
from ptojax.isa.simt.builder import Builder, Translated
from ptojax.isa.simt.call import SIMT, Place
from ptojax.isa.simt.ops.integers import with_sign
from ptojax.isa.simt.program import Var
from ptojax.isa.simt.record import MAX_THREADS, signless
from ptojax.numerics.dtypes import I64, find_dtype
from ptojax.numerics.host import is_traced

ENTRY, LAUNCH, SECTION = "pto.simt_entry", "simt_launch", "section.simt"
_USUAL_MOST = 1024


def launch(frame: Frame, op: Op, function: Function) -> list[Any]:
    """By `pto.simt_launch`, or by a call."""
    if ENTRY not in function.attributes:
        raise PtoError(f"@{function.name} cannot be launched, as it lacks the attribute {ENTRY}")
    if frame.core.is_looking_ahead:
        return []
    shape = frame.integers(op.group("threads", 3)) if op.name == LAUNCH else frame.core.settings.get("threads")
    if shape is None:
        raise PtoError(f"pto.store_vfsimt_info must say how many threads run @{function.name}")
    if len(op.operands) - 1 != len(function.body.parameters):
        raise PtoError(f"@{function.name} takes {len(function.body.parameters)} values, not {len(op.operands) - 1}")
    most = integer_attribute(function.attributes, "pto.simt_max_threads", _USUAL_MOST)
    _issue(frame, op, Builder(f"@{function.name}", shape, op.where, most), function.body, op.operands[1:])
    return []


def _section(frame: Frame, op: Op) -> None:
    """Its arguments are the values that it uses from outside."""
    block = op.blocks[0]
    own = {name for inner in block.walk() for name in inner.results}
    own |= {name for inner in block.walk() for nested in inner.blocks for name, _ in nested.parameters}
    used = {name.text: name for inner in block.walk() for name in inner.uses() if name.text not in own}
    builder = Builder("the SIMT section", frame.integers(op.group("threads", 3)), op.where, MAX_THREADS)
    _issue(frame, op, builder, Block([(name, None) for name in used], block.ops), [*used.values()])


def _issue(frame: Frame, op: Op, builder: Builder, block: Block, items: Sequence[Any]) -> None:
    arguments, known = [*map(frame.value, items)], frame.core.shared.setdefault("threads", {})
    places = [_place(frame, x) if isinstance(x, Pointer) else None for x in arguments]
    likeness = [(_likeness(frame, x), places.index(place)) for x, place in zip(arguments, places, strict=True)]
    if (translated := known.get(key := (op, builder.dims, *likeness))) is None:
        keep(known, key, translated := _translate(Translation(builder, frame, arguments), block))
    operands = translated.operands(frame, arguments)
    frame.builder.line = op.where
    frame.note(op, frame.builder.issue(SIMT, operands, frame.waits(op)))


def _place(frame: Frame, pointer: Pointer) -> Place:
    if pointer.window.memory.space not in (GLOBAL, "vec"):
        raise PtoError(f"threads reach only vec and global memory, not {pointer.window.memory.space}")
    return pointer.tile or whole_memory(frame, pointer.window.memory, pointer.window.dtype)


def _likeness(frame: Frame, value: Any) -> Hashable:
    """All that a translation learns from an argument."""
    if isinstance(value, Pointer):
        window, place = value.window, _place(frame, value)
        return window.memory._replace(core=None), window.dtype, window.start == place.start, value.tile is None
    if isinstance(value, int):
        return addressed_by(frame, value)
    if not isinstance(value, np.generic | np.ndarray) and not is_traced(value):
        raise PtoError(f"threads can be given only numbers and pointers, not {describe(value)}")
    return value.dtype, is_traced(value)


def _translate(threads: Translation, block: Block) -> Translated:
    parameters = [_parameter(threads, position, *x) for position, x in enumerate(block.parameters)]
    if read_block(threads, block, parameters):
        raise PtoError(f"{threads.builder.name} is launched, so it cannot return a value")
    return threads.builder.finish()


def _parameter(threads: Translation, position: int, name: str, kind: Type | None) -> Held:
    value = threads.arguments[position]
    if kind and isinstance(value, Pointer) != isinstance(kind, GlobalType):
        raise PtoError(f"%{name} of {threads.builder.name} cannot be given {describe(value)}")
    if isinstance(value, Pointer):
        return _pointer(threads, position, name, kind)
    if not isinstance(value, int):
        dtype = signless(find_dtype(value.dtype))
        return threads.builder.scalar(dtype, lambda _, arguments: Scalar(dtype, _number(arguments[position])))
    if memory := addressed_by(threads.frame, value):
        threads.origins[Outer(position)] = partial(_tensor, threads, memory, name)
    return threads.typed(Outer(position), element_of(kind)[0]) if kind else Outer(position)


def _number(value: Any) -> Any:
    return with_sign(value, "signed") if is_traced(value) else np.asarray(value)


def _named(memory: Memory, name: str) -> str:
    own = memory.owner or f"{memory.space} memory"
    return own if own == name else f"{own} (through %{name})"


def _pointer(threads: Translation, position: int, name: str, kind: Type | None) -> Reference:
    def start(frame: Frame, arguments: Sequence[Any]) -> int:
        return int((arguments[position].window.start - _place(frame, arguments[position]).start) // window.dtype.size)

    window, tile = threads.arguments[position]
    space, dtype = window.memory.space, signless(window.dtype)
    if isinstance(kind, GlobalType) and (kind.space, signless(kind.dtype)) != (space, dtype):
        raise PtoError(f"%{name} is given a pointer to {window.dtype} in {space} memory")
    title = f"%{name}" if tile else _named(window.memory, name)
    place = threads.builder.place(title, lambda frame, arguments: _place(frame, arguments[position]))
    offset = threads.builder.size(position, I64, start) if start(threads.frame, threads.arguments) else None
    return Reference(place, offset, dtype)


def _tensor(threads: Translation, memory: Memory, name: str) -> tuple[int, Var]:
    """The place that an integer argument is an address in, and the address of its start."""
    place = threads.builder.place(_named(memory, name), lambda frame, _: whole_memory(frame, memory))
    return place, threads.builder.size(("start", place), I64, lambda frame, _: address_of(frame, memory, 0))


def _configure(frame: Frame, op: Op) -> None:
    frame.core.settings["threads"] = frame.integers(op.inputs(3))[::-1]


def _only_for_threads(frame: Frame, op: Op) -> None:
    raise PtoError(f"{op.name} is supported only in a function with the attribute {ENTRY}")


HANDLERS: dict[str, Handler] = {"store_vfsimt_info": _configure, SECTION: _section}
OUTSIDE_THREADS: dict[str, Handler] = dict.fromkeys(READERS, _only_for_threads) | alone.HANDLERS
"""For the statements of threads that a kernel has no handler of its own for."""
