"""One use of an instruction."""

from collections.abc import Iterable
from typing import NamedTuple

from ptojax.errors import SourceLine
from ptojax.isa.record import Instruction, Operands, Pipe


class Instr(NamedTuple):
    op: Instruction
    operands: Operands
    core: int
    source: SourceLine
    event: int
    """The number by which later instructions wait for this one."""
    waits: tuple[int, ...] = ()
    stated: Operands | None = None
    """The operands as the program gave them, where a launch that is not strict has changed them."""

    @property
    def pipe(self) -> Pipe:
        return self.op.pipe_of(self.operands)


def distinct(instrs: Iterable[Instr]) -> list[Instr]:
    """One use for each object of operands. In a trace, repeats share theirs unless their windows have moved."""
    return list({id(instr.operands): instr for instr in instrs}.values())
