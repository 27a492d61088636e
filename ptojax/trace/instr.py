"""One use of an instruction."""

from typing import NamedTuple

from ptojax.errors import SourceLine
from ptojax.isa.record import Instruction, Operands, Pipe


class Instr(NamedTuple):
    op: Instruction
    operands: Operands
    core: int
    source: SourceLine
    event: int | None
    """The number by which later instructions wait for this one."""
    waits: tuple[int, ...] = ()

    @property
    def pipe(self) -> Pipe:
        return self.op.pipe_of(self.operands)
