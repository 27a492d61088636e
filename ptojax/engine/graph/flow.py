"""The steps of a trace on which its results depend, each with the writes that its reads see."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from math import prod
from typing import Any, Literal, NamedTuple

import numpy as np

from ptojax.engine.graph.cells import Cells
from ptojax.engine.graph.history import History, Write
from ptojax.errors import SourceLine
from ptojax.isa.effects import steps_of
from ptojax.isa.operands import Scalar
from ptojax.isa.record import Instruction
from ptojax.isa.regions import GLOBAL, Memory, Region
from ptojax.isa.steps import Mode, Step
from ptojax.isa.vf.call import VF
from ptojax.isa.vf.overwrites import without_stale_reads
from ptojax.trace.table import Instrs

_MOST_PIECES, _MOST_SLACK = 16, 8


class ReachingWrites(NamedTuple):
    """A read, and the writes that it sees, oldest first."""

    region: Region
    writes: list[Write]
    source: Literal["write", "pieces", "tensor"]
    """What it is taken from: its one write, of which it is a rectangle; its writes, laid on bytes of their own; or its
    tensor, with the writes laid on that."""


class FlowStep(NamedTuple):
    op: Instruction
    source: SourceLine
    step: Step
    reads: list[ReachingWrites | Scalar]


class Flow(NamedTuple):
    uses: dict[int, FlowStep]
    """In program order, by the number that their writes bear."""
    finals: list[ReachingWrites]
    layers: dict[tuple[int, int], int]
    """For each write to a tensor, by step and result: a number above that of every earlier write that it overlaps, and
    of every write that an earlier read of its bytes saw. So one layer's writes are disjoint, and any writes up to the
    highest layer that a read sees, laid down layer by layer, leave that read's bytes as it saw them."""


def find_flow(instrs: Instrs, results: Sequence[Region], mode: Mode, specialise: bool) -> Flow:
    history, uses = History(), []
    for op, source, step in _steps(instrs, mode, specialise):
        reads = [_reaching(history, x) if isinstance(x, Region) else x for x in step.reads]
        uses.append(FlowStep(op, source, step, reads))
        for result, region in enumerate(step.writes):
            history.add(Write(len(uses) - 1, result, region))
    finals = [_reaching(history, region) for region in results]

    needed = {write.step for final in finals for write in final.writes}
    for number in reversed(range(len(uses))):
        if number in needed or uses[number].step.is_output:
            needed.add(number)
            needed.update(write.step for x in uses[number].reads if isinstance(x, ReachingWrites) for write in x.writes)
    live = {number: uses[number] for number in sorted(needed)}
    layers = _layers(live)
    _detach_workspaces(live, layers)
    return Flow(live, finals, layers)


def _steps(instrs: Instrs, mode: Mode, specialise: bool) -> Iterator[tuple[Instruction, SourceLine, Step]]:
    # What a vector function overwrites depends on valid sizes, and is worth finding only if it may be called again.
    narrows = specialise and sum(row.op is VF for row in instrs.rows()) > 1
    steps = {
        row: [without_stale_reads(step) if narrows else step for step in steps_of(row.op, row.operands, mode)]
        for row in instrs.distinct_rows()
    }
    for (_, row, _, shift), source in zip(instrs.uses(), instrs.sources(), strict=True):
        for step in steps[row]:
            moved = step._replace(reads=_moved(step.reads, shift), writes=_moved(step.writes, shift)) if shift else step
            yield row.op, source, moved


def _moved(operands: tuple[Any, ...], shift: int) -> tuple[Any, ...]:
    return tuple(
        Region(x.memory, x.base + shift, *x[2:]) if isinstance(x, Region) and x.memory.space == GLOBAL else x
        for x in operands
    )


def _reaching(history: History, region: Region) -> ReachingWrites:
    writes = history.seen_by(region)
    if len(writes) == 1 and writes[0].holds(region):
        return ReachingWrites(region, writes, "write")
    return ReachingWrites(region, writes, "tensor" if region.memory.space == GLOBAL else "pieces")


def _layers(uses: dict[int, FlowStep]) -> dict[tuple[int, int], int]:
    layers: dict[tuple[int, int], int] = {}
    floors: defaultdict[Memory, Cells] = defaultdict(Cells)
    for number, use in uses.items():
        for read in use.reads:
            if isinstance(read, ReachingWrites) and read.writes and read.source == "tensor":
                floors[read.region.memory].raise_to(read.region, max(layers[write[:2]] for write in read.writes))
        for result, region in enumerate(use.step.writes):
            if region.memory.space == GLOBAL:
                layers[number, result] = floors[region.memory].highest(region) + 1
                floors[region.memory].fill(region, layers[number, result])
    return layers


def _detach_workspaces(uses: dict[int, FlowStep], layers: dict[tuple[int, int], int]) -> None:
    """Where a tensor is written again and again, a read that needs only a few writes need not wait for its layer."""
    reused = {uses[step].step.writes[result].memory for (step, result), layer in layers.items() if layer > 1}
    for use in uses.values():
        for position, read in enumerate(use.reads):
            if isinstance(read, ReachingWrites) and read.source == "tensor" and read.region.memory in reused:
                use.reads[position] = read._replace(source="pieces") if _stands_alone(read) else read


def _stands_alone(read: ReachingWrites) -> bool:
    """Whether a few writes cover the read, within a stretch of memory that is not much larger than it."""
    if not 0 < len(read.writes) <= _MOST_PIECES:
        return False
    first = min(read.region.base, *(write.region.base for write in read.writes))
    return _is_covered(*(x._replace(base=x.base - first) for x in (read.region, *(w.region for w in read.writes))))


@lru_cache(maxsize=1024)
def _is_covered(read: Region, *writes: Region) -> bool:
    size = max(region._replace(valid=region.box).end for region in (read, *writes))
    if size > _MOST_SLACK * prod(read.box) * read.dtype.size:
        return False
    flags = np.zeros(size, bool)
    for write in writes:
        flags[write.start : write.end] |= write.touched()
    return bool(flags[read.start : read.end][read.touched()].all())
