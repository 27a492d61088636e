"""A SIMT launch as VPTO: a function for the threads, and the statement that launches it."""

from collections.abc import Iterator, Sequence
from math import isfinite

import numpy as np

from ptojax.isa.operands import TileRef
from ptojax.isa.record import Operands
from ptojax.isa.regions import GLOBAL
from ptojax.isa.simt.call import SLOTS, Place
from ptojax.isa.simt.program import Block, Branch, Loop, Program, ThreadInstr, Var
from ptojax.isa.simt.record import BIT, WHOLE, signless
from ptojax.numerics.dtypes import FLOATS, UNSIGNED, DType
from ptojax.trace.printing.spelling import TYPE_NAMES
from ptojax.trace.printing.values import Scope

_NAMES = TYPE_NAMES | {BIT: "i1"}


def launch_statement(o: Operands, scope: Scope, attributes: str) -> str:
    program, names = o.program, scope.names
    given = {number: place for number, place in enumerate(o.places) if place.memory.space != SLOTS}
    pointers = {number: (_pointed_at(program, number, x), x.memory.space) for number, x in given.items()}
    arguments = [_pointer(place, pointers[number][0], scope) for number, place in given.items()]
    arguments += [names.numbers(scalar)[0] for scalar in o.scalars]
    arguments += [names.integer(size, _NAMES[var.dtype]) for size, var in zip(o.sizes, program.sizes, strict=True)]
    types = [
        *(_pointer_type(*x) for x in pointers.values()),
        *(_NAMES[x.dtype] for x in program.scalars + program.sizes),
    ]
    name = names.function("threads", *_Printer(program, pointers).function(types))
    counts = ", ".join(names.integer(count, "i32") for count in program.dims)
    call = f"{name}<<<{counts}>>>({', '.join(arguments)})"
    return f"pto.simt_launch {call}{attributes} : ({', '.join(types)}) -> ()"


def _pointed_at(program: Program, number: int, place: Place) -> DType:
    used = (x.dtype for x in program.accesses if x.place == number and not place.start % x.dtype.size)
    return next(used, signless(place.dtype))


def _pointer_type(dtype: DType, space: str) -> str:
    return f"!pto.ptr<{_NAMES[dtype]}, {GLOBAL if space == GLOBAL else 'ub'}>"


def _pointer(place: Place, dtype: DType, scope: Scope) -> str:
    names, kind = scope.names, _pointer_type(dtype, place.memory.space)
    if isinstance(place, TileRef):
        return scope.address(place, kind)
    if place.memory.space != GLOBAL:
        return names.defined(f"pto.castptr {names.integer(place.start, 'i64')} : i64 -> {kind}", "p")
    base, offset = names.pointer(place.memory, dtype), place.start // dtype.size
    return names.defined(f"pto.addptr {base}, {names.integer(offset)} : {kind} -> {kind}", "p") if offset else base


def _name(var: Var) -> str:
    return f"%v{var.number}"


def _names(variables: Sequence[Var]) -> str:
    return ", ".join(map(_name, variables))


def _types(variables: Sequence[Var]) -> str:
    return ", ".join(_NAMES[x.dtype] for x in variables)


def _typed(variables: Sequence[Var]) -> str:
    return f" {_names(variables)} : {_types(variables)}" * bool(variables)


def _declared(variables: Sequence[Var]) -> str:
    return ", ".join(f"{_name(x)}: {_NAMES[x.dtype]}" for x in variables)


def _assigning(variables: Sequence[Var]) -> str:
    return f"{_names(variables)} = " * bool(variables)


class _Printer:
    def __init__(self, program: Program, pointers: dict[int, tuple[DType, str]]) -> None:
        self._program, self._pointers, self._serial = program, pointers, 0
        self._slots = {x.result: dict(x.options)["slot"] for x in program.instructions if x.op.name == "ptojax.slot"}

    def function(self, types: Sequence[str]) -> tuple[str, tuple[str, ...]]:
        """Its head and its body."""
        program = self._program
        own = [*(f"%p{number}" for number in self._pointers), *map(_name, program.scalars + program.sizes)]
        parameters = ", ".join(map(": ".join, zip(own, types, strict=True)))
        attributes = f"pto.simt_entry, pto.simt_max_threads = {program.threads} : i32"
        body = tuple(line.removeprefix("  ") for line in self._block(program.body, "return"))
        return f"({parameters}) attributes {{{attributes}}}", body

    def _block(self, block: Block, last: str) -> Iterator[str]:
        for x in block.statements:
            lines = (
                self._branch(x) if isinstance(x, Branch) else self._loop(x) if isinstance(x, Loop) else self._instr(x)
            )
            yield from (f"  {line}" for line in lines)
        yield f"  {last}"

    def _branch(self, branch: Branch) -> Iterator[str]:
        gives = f" -> ({_types(branch.results)})" * bool(branch.results)
        yield f"{_assigning(branch.results)}scf.if {_name(branch.condition)}{gives} {{"
        yield from self._block(branch.then, f"scf.yield{_typed(branch.then.gives)}")
        if any(branch.otherwise):
            yield "} else {"
            yield from self._block(branch.otherwise, f"scf.yield{_typed(branch.otherwise.gives)}")
        yield "}"

    def _loop(self, loop: Loop) -> Iterator[str]:
        carried = ", ".join(f"{_name(a)} = {_name(b)}" for a, b in zip(loop.carried, loop.initial, strict=True))
        signature = f"({_types(loop.carried)}) -> ({_types(loop.results)})"
        yield f"{_assigning(loop.results)}scf.while ({carried}) : {signature} {{"
        yield from self._block(loop.head, f"scf.condition({_name(loop.head.gives[0])}){_typed(loop.head.gives[1:])}")
        yield "} do {"
        yield from [f"^body({_declared(loop.received)}):"] * bool(loop.received)
        yield from self._block(loop.body, f"scf.yield{_typed(loop.body.gives)}")
        yield "}"

    def _instr(self, instr: ThreadInstr) -> Iterator[str]:
        if instr.op.is_access:
            yield from self._access(instr)
        elif instr.result not in self._slots:
            yield f"{_assigning([instr.result] if instr.result else [])}{instr.op}{_operands(instr)}"

    def _access(self, instr: ThreadInstr) -> Iterator[str]:
        (offset, *values), element = instr.operands, _NAMES[instr.dtype]
        result = _assigning([instr.result] if instr.result else [])
        if offset in self._slots:
            statement = f"pto.keep {_names(values)}" if values else "pto.resume"
            yield f"{result}{statement} {{slot = {self._slots[offset]} : i64}} : {element}"
            return
        self._serial += 1
        (dtype, space), pointer, index = self._pointers[instr.place or 0], f"%p{instr.place}", f"%i{self._serial}"
        kind = _pointer_type(instr.dtype, space)
        if dtype is not instr.dtype:
            yield f"%c{self._serial} = pto.castptr {pointer} : {_pointer_type(dtype, space)} -> {kind}"
            pointer = f"%c{self._serial}"
        yield f"{index} = arith.index_cast {_name(offset)} : i64 to index"
        if instr.op.kind == "load":
            yield f"{result}pto.load {pointer}[{index}] : {kind} -> {element}"
        elif instr.op.kind == "store":
            yield f"pto.store {_names(values)}, {pointer}[{index}] : {kind}, {element}"
        else:
            address = f"%a{self._serial}"
            yield f"{address} = pto.addptr {pointer}, {index} : {kind} -> {kind}"
            yield f"{result}{instr.op} {address}, {_names(values)}{_sign(instr)} : {kind}, {element} -> {element}"


def _sign(instr: ThreadInstr) -> str:
    has_integers = instr.dtype in WHOLE or (not instr.op.is_access and instr.operands[0].dtype in WHOLE)
    return f" {dict(instr.options)['sign']}" if "sign" in instr.op.options and has_integers else ""


def _operands(instr: ThreadInstr) -> str:
    """And their types."""
    options, operands = dict(instr.options), instr.operands
    if not instr.result:
        return ""
    result = _NAMES[instr.dtype]
    if not operands:
        return f"{_literal(options['bits'], instr.dtype) if options else ''} : {result}"  # type: ignore[arg-type]
    if instr.op.name.startswith("pto."):
        clauses = f" round({options['round']}) {'sat' if options['sat'] else 'nosat'}" if "round" in options else ""
        width = f" {{width = {options['width']} : i32}}" if "width" in options else ""
        return f" {_names(operands)}{clauses}{_sign(instr)}{width} : {_types(operands)} -> {result}"
    predicate = f" {options['predicate']}," if options else ""
    return f"{predicate} {_names(operands)} : {_types(operands[-1:])}" + f" to {result}" * instr.op.signature.endswith(
        "R"
    )


def _literal(bits: int, dtype: DType) -> str:
    number = np.array(bits, UNSIGNED[dtype.size].numpy).view(dtype.numpy)
    if dtype in FLOATS and isfinite(number):
        return f" {float(number):#.9g}"
    return f" {int(number)}" if dtype in (BIT, *WHOLE) else f" {bits:#x}"
