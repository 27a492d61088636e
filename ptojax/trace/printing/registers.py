"""A vector function's body, for reading. The register level is not parsed back."""

from collections.abc import Iterator

from ptojax.isa.vf.program import Assign, Block, Branch, Loop
from ptojax.isa.vf.record import Mask, RegInstr, Register


def register_statements(block: Block, indent: str) -> Iterator[str]:
    for statement in block:
        if isinstance(statement, Loop):
            start, stop, step = statement.bounds
            yield f"{indent}scf.for %{statement.counter} = {start} to {stop} step {step} {{"
            yield from register_statements(statement.body, indent + "  ")
            yield f"{indent}}}"
        elif isinstance(statement, Branch):
            yield f"{indent}scf.if {statement.condition} {{"
            yield from register_statements(statement.then, indent + "  ")
            yield f"{indent}}} else {{"
            yield from register_statements(statement.otherwise, indent + "  ")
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
