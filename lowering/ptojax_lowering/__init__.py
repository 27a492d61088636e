"""Rewrites a trace into what a target really executes. The result is a trace like any other.

PYTEST_DONT_REWRITE, or pytest warns that a package of its plugin was imported before it started.
"""

from array import array
from collections.abc import Iterator, Mapping
from dataclasses import replace

from ptojax.errors import SourceLine
from ptojax.isa.record import Instruction, Operands
from ptojax.targets import A2A3, A5, CPU_SIM, Target
from ptojax.trace.edges import Edges
from ptojax.trace.table import Instrs, Row, TableWriter
from ptojax.trace.trace import Trace
from ptojax_lowering import a2a3, a5
from ptojax_lowering.common import Lowering, Use

LOWERINGS: dict[Target, Mapping[Instruction, Lowering]] = {A2A3: a2a3.LOWERINGS, A5: a5.LOWERINGS, CPU_SIM: {}}


def lower(instrs: Instrs, target: Target) -> Instrs:
    """What runs in place of `instrs`, which must break no rule, without their synchronisation."""
    writer = TableWriter(target)
    for instr in instrs:
        for part in parts_of(instr.op, instr.operands, instr.source, target):
            writer.append(*writer.row_of(*part), instr.core, instr.source, ())
    return writer.table.program()


def lower_trace(trace: Trace) -> Trace:
    """Of an instruction's parts, the first waits for what it waited for, and the last is waited for in its place."""
    program, writer, edges = trace.instrs.table.program(), TableWriter(trace.target), Edges()
    known: dict[tuple[Row, SourceLine], list[tuple[int, int]]] = {}
    starts = array("I", [0])
    for (event, row, core, offset), source in zip(program.uses(), program.sources(), strict=True):
        if (row, source) not in known:
            parts = parts_of(row.op, row.operands, source, trace.target)
            known[row, source] = [writer.row_of(op, o, row.stated if o is row.operands else None) for op, o in parts]
        waits = tuple(starts[earlier + 1] - 1 for earlier in program.table.waits(event))
        for position, (part, shift) in enumerate(known[row, source]):
            writer.append(part, offset + shift, core, source, () if position else waits)
        starts.append(len(writer.table))
    for earlier, later, kind in trace.edges:
        edges.add(starts[earlier + 1] - 1, starts[later], kind)
    order = array("I", (part for event in trace.instrs.events for part in range(starts[event], starts[event + 1])))
    return replace(trace, instrs=Instrs(writer.table, order), edges=edges)


def parts_of(op: Instruction, operands: Operands, source: SourceLine, target: Target) -> Iterator[Use]:
    """A lowering that gives nothing leaves the instruction as it is."""
    parts = list(LOWERINGS[target][op](operands, source)) if op in LOWERINGS[target] else []
    for part in parts or [(op, operands)]:
        yield from [part] if part[0] is op else parts_of(*part, source, target)
