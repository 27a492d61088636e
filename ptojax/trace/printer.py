"""A trace as text, in the destination-passing style of PTO assembly."""

from collections.abc import Iterator, Sequence
from typing import Any

from ptojax.errors import dims
from ptojax.isa.operands import Scalar, TileRef, Window
from ptojax.isa.vf.call import VF
from ptojax.isa.vf.program import Assign, Block, Branch, Loop, Mask, RegInstr, Register
from ptojax.numerics.host import is_traced, to_numpy
from ptojax.trace.instr import Instr


def assembly(instrs: Sequence[Instr], cores: int) -> Iterator[str]:
    awaited = {event for instr in instrs for event in instr.waits}
    core = None if cores > 1 else 0
    for instr in instrs:
        if instr.core != core:
            core = instr.core
            yield f"// core {core}"
        head = f"%e{instr.event} = " if instr.event in awaited else ""
        after = f" after({', '.join(f'%e{event}' for event in instr.waits)})" if instr.waits else ""
        if instr.op is VF:
            program, tiles, scalars, sizes = instr.operands
            names = program.tiles + program.scalars + program.sizes
            bound = zip(names, [*map(_typed, tiles + scalars), *sizes], strict=True)
            yield f"{head}pto.vf({', '.join(f'%{name} = {given}' for name, given in bound)}){after} {{"
            yield from _block(program.body, "  ")
            yield "}"
        else:
            yield f"{head}pto.{instr.op.name.lower()}{_operands(instr)}{after}"


def _operands(instr: Instr) -> str:
    pairs = [pair for pair in zip(instr.op.operands, instr.operands, strict=True) if pair[1] is not None]
    text = ""
    for word, roles in (("ins", ("in", "tmp")), ("outs", ("out", "inout", "merge"))):
        if group := [given for operand, given in pairs if operand.role in roles]:
            text += f" {word}({', '.join(map(_name, group))} : {', '.join(map(_type, group))})"
    if attributes := [f"{operand.name} = {given}" for operand, given in pairs if operand.role == "attribute"]:
        text += f" {{{', '.join(attributes)}}}"
    return text


def _typed(given: Any) -> str:
    return f"{_name(given)} : {_type(given)}"


def _name(given: TileRef | Window | Scalar) -> str:
    if isinstance(given, Scalar):
        return "%traced" if is_traced(given.value) else str(to_numpy(given.value))
    if isinstance(given, Window):
        return f"%{given.memory.owner or given.memory.space}[{given.start // given.dtype.size}]"
    return f"%{given.name}"


def _type(given: TileRef | Window | Scalar) -> str:
    if isinstance(given, Scalar):
        return given.dtype.name
    shape = "x".join(map(str, (*given.shape, given.dtype)))
    if isinstance(given, Window):
        return f"!pto.partition_tensor_view<{shape}, strides={[step // given.dtype.size for step in given.strides]}>"
    valid = f", valid={dims(given.valid)}" if given.valid != given.shape else ""
    layout = f", blayout={given.layout}" if given.layout != "row_major" else ""
    return f"!pto.tile_buf<{given.memory.space}, {shape}{valid}{layout}>"


def _block(block: Block, indent: str) -> Iterator[str]:
    for statement in block:
        if isinstance(statement, Loop):
            start, stop, step = statement.bounds
            yield f"{indent}scf.for %{statement.counter} = {start} to {stop} step {step} {{"
            yield from _block(statement.body, indent + "  ")
            yield f"{indent}}}"
        elif isinstance(statement, Branch):
            for opening, side in (
                (f"scf.if {statement.condition} {{", statement.then),
                ("} else {", statement.otherwise),
            ):
                yield indent + opening
                yield from _block(side, indent + "  ")
            yield f"{indent}}}"
        elif isinstance(statement, Assign):
            yield f"{indent}%{statement.name} = {statement.value}"
        else:
            yield indent + _register_instruction(statement)


def _register_instruction(instr: RegInstr) -> str:
    registers = [place for place in instr.results if isinstance(place, Register | Mask)]
    operands = ", ".join(map(str, [*(x for x in instr.results if x not in registers), *instr.arguments]))
    options = ", ".join(f"{key} = {x}" for key, x in instr.function.keywords if isinstance(x, str | int) and x)
    parts = (
        registers and f"{', '.join(map(str, registers))} =",
        f"pto.{instr.mnemonic}",
        operands,
        options and f"{{{options}}}",
        instr.dtype and f": {instr.dtype}",
    )
    return " ".join(str(part) for part in parts if part)
