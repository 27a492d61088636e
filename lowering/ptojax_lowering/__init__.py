"""Private. Rewrites a trace into what a target really executes. The result is a trace like any other."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from ptojax.errors import SourceLine
from ptojax.isa.record import Instruction, Operands
from ptojax.targets import A2A3, A5, CPU_SIM, Target
from ptojax.trace.instr import Instr
from ptojax_lowering import a2a3, a5

Lowering = Callable[[Operands, SourceLine], Iterable[tuple[Instruction, Operands]]]

LOWERINGS: dict[Target, Mapping[Instruction, Lowering]] = {A2A3: a2a3.LOWERINGS, A5: a5.LOWERINGS, CPU_SIM: {}}


def lower(instrs: Iterable[Instr], target: Target) -> Iterator[Instr]:
    """`instrs` must break no rule. Of an instruction's parts, the first waits for its events and the last gives one."""
    for instr in instrs:
        if instr.op not in LOWERINGS[target]:
            yield instr
            continue
        parts = list(LOWERINGS[target][instr.op](instr.operands, instr.source))
        for position, (op, operands) in enumerate(parts, 1):
            event, waits = instr.event if position == len(parts) else None, instr.waits if position == 1 else ()
            yield Instr(op, operands, instr.core, instr.source, event, waits)
