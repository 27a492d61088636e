"""Rewrites a trace into what a target really executes. The result is a trace like any other."""

from collections.abc import Iterable, Iterator, Mapping

from ptojax.errors import SourceLine
from ptojax.isa.record import Instruction, Operands
from ptojax.targets import A2A3, A5, CPU_SIM, Target
from ptojax.trace.instr import Instr
from ptojax_lowering import a2a3, a5
from ptojax_lowering.common import Lowering, Use

LOWERINGS: dict[Target, Mapping[Instruction, Lowering]] = {A2A3: a2a3.LOWERINGS, A5: a5.LOWERINGS, CPU_SIM: {}}


def lower(instrs: Iterable[Instr], target: Target) -> Iterator[Instr]:
    """`instrs` must break no rule. Of an instruction's parts, the first waits for its events and the last gives one."""
    for instr in instrs:
        if instr.op not in LOWERINGS[target]:
            yield instr
            continue
        parts = list(_parts(instr.op, instr.operands, instr.source, target))
        for position, (op, operands) in enumerate(parts, 1):
            event, waits = instr.event if position == len(parts) else None, instr.waits if position == 1 else ()
            yield instr._replace(op=op, operands=operands, event=event, waits=waits)


def _parts(op: Instruction, operands: Operands, source: SourceLine, target: Target) -> Iterator[Use]:
    """A lowering that gives nothing leaves the instruction as it is."""
    parts = list(LOWERINGS[target][op](operands, source)) if op in LOWERINGS[target] else []
    for part in parts or [(op, operands)]:
        yield from [part] if part[0] is op else _parts(*part, source, target)
