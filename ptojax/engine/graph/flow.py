"""The steps of a trace on which its results depend, each with the writes that its reads see."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain, compress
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
from ptojax.isa.simt.survey import with_known_trips
from ptojax.isa.steps import Mode, Step
from ptojax.isa.vf.call import VF
from ptojax.isa.vf.overwrites import without_stale_reads
from ptojax.trace.table import Instrs

_MOST_PIECES, _MOST_SLACK = 16, 8


class ReachingWrites(NamedTuple):
    """A read, and the writes that it sees, oldest first."""

    region: Region
    writes: tuple[Write, ...]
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
    history, uses = History(), list[FlowStep]()
    for op, source, step in _steps(instrs, mode, specialise):
        reads = [_reaching(history, x) if isinstance(x, Region) else x for x in step.reads]
        if step.function is None and (original := _original(reads[0], step.writes[0])):
            history.add(Write(original.step, original.result, step.writes[0]))
            continue
        for result, region in enumerate(step.writes):
            history.add(Write(len(uses), result, region))
        uses.append(FlowStep(op, source, step, reads))
    finals = [_reaching(history, region) for region in results]
    live = _live(uses, finals)
    layers = _layers(live)
    _detach_workspaces(live, layers)
    return Flow(live, finals, layers)


def _steps(instrs: Instrs, mode: Mode, specialise: bool) -> Iterator[tuple[Instruction, SourceLine, Step]]:
    # What a vector function overwrites depends on valid sizes, and is worth finding only if it may be called again.
    narrows = specialise and sum(row.op is VF for row in instrs.rows()) > 1

    def prepared(step: Step) -> Step:
        step = with_known_trips(step) if specialise else step
        return without_stale_reads(step) if narrows else step

    by_shift = {row: {0: [*map(prepared, steps_of(row.op, row.operands, mode))]} for row in instrs.distinct_rows()}
    for (_, row, _, shift), source in zip(instrs.uses(), instrs.sources(), strict=True):
        if shift not in (steps := by_shift[row]):
            steps[shift] = [Step(x.function, _moved(x.reads, shift), _moved(x.writes, shift), *x[3:]) for x in steps[0]]
        for step in steps[shift]:
            yield row.op, source, step


def _original(read: ReachingWrites | Scalar, destination: Region) -> Write | None:
    """What a copy passes on to a tile unchanged. The tile's readers take that value, and the copy is no step at all."""
    if isinstance(read, Scalar) or read.source != "write" or destination.memory.space == GLOBAL:
        return None
    region, (write,), _ = read
    return write if write.region.box == region.box and write.region.origin == region.origin else None


def _live(uses: list[FlowStep], finals: list[ReachingWrites]) -> dict[int, FlowStep]:
    is_needed = [use.step.is_output for use in uses]
    for write in chain(*(final.writes for final in finals)):
        is_needed[write.step] = True
    for number in reversed(range(len(uses))):
        for read in uses[number].reads if is_needed[number] else ():
            for write in read.writes if isinstance(read, ReachingWrites) else ():
                is_needed[write.step] = True
    return dict(compress(enumerate(uses), is_needed))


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
