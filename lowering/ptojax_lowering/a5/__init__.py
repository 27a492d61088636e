"""A5 runs tile instructions as loops over 256-byte registers. The sequences follow the vendor's npu/a5 headers."""

from collections.abc import Iterator
from dataclasses import replace

from ptojax.errors import SourceLine
from ptojax.isa.record import Instruction, Operands
from ptojax.isa.vf.call import VF
from ptojax.isa.vf.ops.arithmetic import WIDE_ABS_SUB
from ptojax.isa.vf.program import Block, Branch, Loop, Statement
from ptojax.isa.vf.record import RegInstr
from ptojax_lowering import common
from ptojax_lowering.a5 import conversions, elementwise, masks, powers
from ptojax_lowering.a5.chains import abs_sub
from ptojax_lowering.common import Lowering, Use


def vector_function(o: Operands, source: SourceLine) -> Iterator[Use]:
    yield VF, o._replace(program=replace(o.program, body=tuple(_native(o.program.body))))


def _native(block: Block) -> Iterator[Statement]:
    for statement in block:
        if isinstance(statement, Loop):
            yield replace(statement, body=tuple(_native(statement.body)))
        elif isinstance(statement, Branch):
            yield replace(statement, then=tuple(_native(statement.then)), otherwise=tuple(_native(statement.otherwise)))
        elif isinstance(statement, RegInstr) and statement.op is WIDE_ABS_SUB:
            yield from abs_sub(statement)
        else:
            yield statement


LOWERINGS: dict[Instruction, Lowering] = common.LOWERINGS | {VF: vector_function}
LOWERINGS |= elementwise.LOWERINGS | conversions.LOWERINGS | masks.LOWERINGS | powers.LOWERINGS
