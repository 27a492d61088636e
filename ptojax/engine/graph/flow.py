"""The steps of a trace on which its results depend, each with the writes that its reads see."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ptojax.engine.graph.cells import Cells
from ptojax.engine.graph.history import History, Write
from ptojax.engine.repeats import Repeats, is_idle
from ptojax.isa.operands import Scalar
from ptojax.isa.regions import GLOBAL, Memory, Region
from ptojax.isa.steps import Mode, Step
from ptojax.isa.vf.call import VF
from ptojax.isa.vf.overwrites import without_stale_reads
from ptojax.trace.instr import Instr


class Sight(NamedTuple):
    """A read, and the writes that it sees, oldest first."""

    region: Region
    writes: list[Write]
    is_held: bool
    """Whether it is a rectangle of its one write."""


class Use(NamedTuple):
    instr: Instr
    step: Step
    reads: list[Sight | Scalar]


class Flow(NamedTuple):
    uses: dict[int, Use]
    """In program order, by the number that their writes bear."""
    finals: list[Sight]
    layers: dict[tuple[int, int], int]
    """For each write to a tensor, by step and result: a number above that of every earlier write that it overlaps, and
    of every write that an earlier read of its bytes saw. So one layer's writes are disjoint, and any writes up to the
    highest layer that a read sees, laid down layer by layer, leave that read's bytes as it saw them."""


def find_flow(instrs: Sequence[Instr], results: Sequence[Region], mode: Mode, specialise: bool) -> Flow:
    history, uses = History(), []
    for instr, step in _steps(instrs, mode, specialise):
        uses.append(Use(instr, step, [_sight(history, x) if isinstance(x, Region) else x for x in step.reads]))
        for result, region in enumerate(step.writes):
            history.add(Write(len(uses) - 1, result, region))
    finals = [_sight(history, region) for region in results]

    needed = {write.step for final in finals for write in final.writes}
    for number in reversed(range(len(uses))):
        if number in needed or uses[number].step.is_output:
            needed.add(number)
            needed.update(write.step for x in uses[number].reads if isinstance(x, Sight) for write in x.writes)
    live = {number: uses[number] for number in sorted(needed)}
    return Flow(live, finals, _layers(live))


def _steps(instrs: Sequence[Instr], mode: Mode, specialise: bool) -> Iterator[tuple[Instr, Step]]:
    # What a vector function overwrites depends on valid sizes, and is worth finding only if it may be called again.
    narrows = specialise and sum(instr.op is VF for instr in instrs) > 1
    repeats = Repeats(mode, without_stale_reads if narrows else lambda step: step)
    for instr in instrs:
        if not is_idle(instr.op):
            steps, shift = repeats.steps(instr)
            for step in steps:
                yield instr, step._replace(reads=_moved(step.reads, shift), writes=_moved(step.writes, shift))


def _moved(operands: tuple[Any, ...], shift: int) -> tuple[Any, ...]:
    return tuple(
        Region(x.memory, x.base + shift, *x[2:]) if isinstance(x, Region) and x.memory.space == GLOBAL else x
        for x in operands
    )


def _sight(history: History, region: Region) -> Sight:
    writes = history.seen_by(region)
    return Sight(region, writes, len(writes) == 1 and writes[0].holds(region))


def _layers(uses: dict[int, Use]) -> dict[tuple[int, int], int]:
    layers: dict[tuple[int, int], int] = {}
    floors: defaultdict[Memory, Cells] = defaultdict(Cells)
    for number, use in uses.items():
        for read in use.reads:
            if isinstance(read, Sight) and read.writes and not read.is_held and read.region.memory.space == GLOBAL:
                floors[read.region.memory].raise_to(read.region, max(layers[write[:2]] for write in read.writes))
        for result, region in enumerate(use.step.writes):
            if region.memory.space == GLOBAL:
                layers[number, result] = floors[region.memory].highest(region) + 1
                floors[region.memory].fill(region, layers[number, result])
    return layers
