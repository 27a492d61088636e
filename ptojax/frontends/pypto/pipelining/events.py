"""The events between the stages of one loop. Each trip starts a task, and task t uses tile t % depth of a buffer."""

from collections.abc import Iterator, Sequence
from itertools import combinations, islice
from typing import NamedTuple

from ptojax.errors import PtoError, SourceLine, counted, listing
from ptojax.frontends.pypto.pipelining.buffers import Buffer
from ptojax.isa.record import Pipe
from ptojax.targets import CROSS_CORE_IDS
from ptojax.trace.cores import CoreKind


class Step(NamedTuple):
    """A stage in its place."""

    position: int
    name: str
    kind: CoreKind
    delay: int
    """On each trip, it works on the task of so many trips before."""
    line: SourceLine


class Use(NamedTuple):
    step: Step
    buffer: Buffer
    is_write: bool
    pipe: Pipe


class Handover(NamedTuple):
    """An event that is set after one stage, and awaited before another."""

    setter: Use
    waiter: Use
    lag: int
    """Task t waits for task t - lag. So many are set before the loop, and awaited after it."""
    ids: tuple[int, ...]
    """The tasks take turns with them."""


class Unpaired(PtoError):
    """A buffer lacks a stage, which an error in that stage would explain."""


def handovers(uses: Sequence[Use]) -> list[Handover]:
    """`uses` are in the order of the source."""
    buffers = list(dict.fromkeys(use.buffer for use in uses))
    writes = {x: [use for use in uses if use.buffer == x and use.is_write] for x in buffers}
    reads = {x: [use for use in uses if use.buffer == x and not use.is_write] for x in buffers}
    found = list[Handover]()
    for buffer in (x for x in buffers if x.is_shared):
        writes[buffer], reads[buffer] = _two_ends([use for use in uses if use.buffer == buffer])
        found += (Handover(writes[buffer][-1], read, 0, buffer.forward) for read in reads[buffer])
        found += (Handover(x, y, buffer.depth, buffer.backward) for y in writes[buffer] for x in reads[buffer])
    undeclared = list[Handover]()
    for pair in _overlapping(buffers):
        for new, old in (pair, pair[::-1]):
            for handover in _for_reuse(writes[new], writes[old], reads[old]):
                # A core's own group joins the shared one's bwd_ids, if those stand for a single pipe.
                is_declared = not old.is_shared and handover.lag == new.depth and len(reads[new]) == 1
                (found if is_declared else undeclared).append(handover._replace(ids=new.backward))
    taken = {number for x in buffers for number in x.forward + x.backward}
    return [x for x in found if x.ids] + _with_spare_ids(undeclared, taken)


def _two_ends(uses: list[Use]) -> tuple[list[Use], list[Use]]:
    """Of a shared buffer, the writes of its first stage, and a use on each pipe by its second."""
    buffer, steps = uses[0].buffer, list(dict.fromkeys(use.step for use in uses))
    if len(steps) != 2 or steps[0].kind == steps[1].kind:
        users = listing((f"{step.name} ({step.kind})" for step in steps), "and")
        fault = f"{buffer.name} has fwd_ids or bwd_ids, so it needs one cube stage and one vector stage, not {users}"
        raise (Unpaired if len(steps) == 1 else PtoError)(fault, buffer.line, *(step.line for step in steps))
    first, second = steps
    if not (writes := [use for use in uses if use.step == first and use.is_write]):
        raise Unpaired(f"{first.name} is the first stage to use {buffer.name}, so it must write it", first.line)
    if buffer.depth <= (ahead := second.delay - first.delay):
        fault = f"{first.name} runs {counted(ahead, 'trip')} ahead of {second.name}"
        cure = f"{buffer.name} needs a depth of {ahead + 1}, not {buffer.depth}"
        raise PtoError(f"{fault}, so {cure}; deepen it or lower preload", buffer.line, first.line, second.line)
    if buffer.backward and buffer.depth % len(buffer.backward):
        fault = f"{buffer.name} has a depth of {buffer.depth}, but {len(buffer.backward)} bwd_ids"
        raise PtoError(f"{fault}; give one for each tile, or one for all", buffer.line)
    return writes, list({use.pipe: use for use in uses if use.step == second}.values())


def _overlapping(buffers: list[Buffer]) -> Iterator[tuple[Buffer, Buffer]]:
    """Those of one core alone are left to their mutexes."""
    partners = dict[Buffer, Buffer]()
    for a, b in combinations(buffers, 2):
        if not (a.is_shared or b.is_shared) or not a.overlaps(b):
            continue
        if third := partners.get(a) or partners.get(b):
            fault = f"{a.name}, {b.name} and {third.name} overlap, but in a pipeline only two groups may"
            raise PtoError(fault, a.line, b.line, third.line)
        if a.depth != b.depth or (a.mutexes and b.mutexes and a.mutexes != b.mutexes):
            raise PtoError(f"{a.name} and {b.name} overlap, so they need the same depth and mutex_ids", a.line, b.line)
        partners |= {a: b, b: a}
        yield a, b


def _for_reuse(writes: list[Use], earlier_writes: list[Use], reads: list[Use]) -> Iterator[Handover]:
    """A write waits for those who read what another buffer last put in its bytes."""
    for write in writes if earlier_writes else ():
        lag = min(_lag(earlier, write) for earlier in earlier_writes)
        for read in {(x.step.kind, x.pipe): x for x in reads}.values():
            is_remote = read.step.kind != write.step.kind
            if lag < 0 or (is_remote and not lag and read.step > write.step):
                fault = f"{write.step.name} writes {write.buffer.name} over {read.buffer.name}"
                cure = "lower preload, reorder the stages or give each its own address"
                lines = write.step.line, read.step.line
                raise PtoError(f"{fault} before {read.step.name} can have read that; {cure}", *lines)
            if is_remote and lag:
                yield Handover(read, write, lag, ())


def _lag(earlier: Use, later: Use) -> int:
    """The fewest tasks, in whole turns of the buffer, by which `earlier` must lie back to run before `later`."""
    least = earlier.step.delay - later.step.delay + (earlier.step > later.step)
    return -(-least // later.buffer.depth) * later.buffer.depth


def _with_spare_ids(needy: list[Handover], taken: set[int]) -> list[Handover]:
    """One for each tile. While those are too few, the shallowest buffers make do with one."""
    spare, counts = sorted({*range(CROSS_CORE_IDS)} - taken), [x.waiter.buffer.depth for x in needy]
    if len(needy) > len(spare):
        fault = f"buffers that overlap need {counted(len(needy), 'event')} besides fwd_ids and bwd_ids"
        raise PtoError(f"{fault}, which leave {len(spare)}", needy[0].waiter.buffer.line, needy[0].setter.buffer.line)
    for position in sorted(range(len(needy)), key=counts.__getitem__):
        counts[position] = 1 if sum(counts) > len(spare) else counts[position]
    ids = iter(spare)
    return [x._replace(ids=tuple(islice(ids, count))) for x, count in zip(needy, counts, strict=True)]
