"""A change to a kernel's source: statements to delete, and synchronisation to insert."""

from collections.abc import Iterable
from typing import Literal, NamedTuple, Self

from ptojax.advice.outline import Statement
from ptojax.builder.signals import CrossCoreMode, event_operands
from ptojax.isa.stages import Pipe
from ptojax.isa.tile.queues import SIGNAL
from ptojax.isa.tile.sync import PIPE_BARRIER, SET_FLAG, SYNCALL, WAIT_FLAG
from ptojax.trace.table import Row
from ptojax.trace.trace import Trace

SyncName = Literal["set_flag", "wait_flag", "pipe_barrier", "SYNCALL", "set_cross_core", "wait_cross_core"]
Side = Literal["before", "instead", "after"]
_INSTRUCTIONS = {op.name: op for op in (SET_FLAG, WAIT_FLAG, PIPE_BARRIER, SYNCALL)}


class Sync(NamedTuple):
    """One call. An event is between the cube and the vector cores of a block."""

    name: SyncName
    pipes: tuple[Pipe, ...] = ()
    number: int | None = None

    @property
    def is_between_cores(self) -> bool:
        return self.name in ("SYNCALL", "set_cross_core", "wait_cross_core")

    def row(self, trace: Trace, core: int) -> Row:
        if self.name in _INSTRUCTIONS:
            op = _INSTRUCTIONS[self.name]
            operands = op.pack(*self.pipes, *[self.number] * (self.number is not None))
        else:
            op, where = SIGNAL, (trace.core_ids[core], trace.blocks, self.pipes[0])
            operands = event_operands(self.name, *where, CrossCoreMode.INTRA_BLOCK, self.number, False)
        return Row(op, operands, None, op.pipe_of(operands, trace.target), ())


def flag(pipes: tuple[Pipe, Pipe], number: int) -> tuple[Sync, Sync]:
    return Sync("set_flag", pipes, number), Sync("wait_flag", pipes, number)


class Gap(NamedTuple):
    """Where new lines go."""

    side: Side
    statement: Statement

    @property
    def is_open(self) -> bool:
        """Whether a line can go there, and would run whenever the statement does."""
        statement = self.statement
        return not (statement.is_arm or statement.function_name or (self.side == "after" and statement.jumps))

    @property
    def rank(self) -> float:
        """Among the gaps beside one instruction. A block's lie outside those of its statements."""
        return {"before": -1, "instead": 0, "after": 1}[self.side] / (1 + len(list(self.statement.outwards())))


class Change(NamedTuple):
    deleted: tuple[Statement, ...] = ()
    inserted: tuple[tuple[Gap, Sync], ...] = ()

    @property
    def in_order(self) -> list[tuple[Gap, Sync]]:
        """In one gap the sets come first, which orders least. So users may put several pieces there in any order."""
        return sorted(self.inserted, key=lambda pair: (pair[0].rank, not pair[1].name.startswith("set")))

    @classmethod
    def inserting(cls, gap: Gap, *calls: Sync) -> Self:
        return cls((gap.statement,) * (gap.side == "instead"), tuple((gap, call) for call in calls))


def together(changes: Iterable[Change]) -> Change:
    listed = list(changes)
    return Change(tuple(x for each in listed for x in each.deleted), tuple(x for each in listed for x in each.inserted))
