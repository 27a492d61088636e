"""The bytes that a launch's threads touch, and what is wrong among them."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ptojax.check.footprints import Integers, Runs
from ptojax.check.threads.rivals import Rivals
from ptojax.errors import Finding, Kind, Severity
from ptojax.isa.simt.machine import Anchor
from ptojax.isa.simt.program import Program, ThreadInstr
from ptojax.isa.simt.record import WARP
from ptojax.isa.simt.survey import MAX_FOLLOWED, Fact, Flags, Path, Shared, Survey, TooLong

_MOST_PENDING = 256


class Touch(NamedTuple):
    buffer: int
    kind: str
    """That of the operations: load, store or atomic."""
    is_sure: bool


class Outline(NamedTuple):
    touches: dict[Touch, Runs]
    remarks: list[Finding]
    is_whole: bool


class Located(NamedTuple):
    """The threads of one access."""

    starts: Integers
    """For each thread, the byte of the buffer, or anything unless it is `known`."""
    known: Flags
    unknown: Flags
    strays: Flags


def locate(instr: ThreadInstr, anchor: Anchor, path: Path, offset: Fact) -> Located:
    offsets, size = np.broadcast_to(offset.value, path.may.shape), instr.dtype.size
    known, is_inside = path.may & offset.is_known, (offsets >= 0) & (offsets < (anchor.end - anchor.start) // size)
    starts = anchor.start + np.where(is_inside, offsets, 0) * size
    return Located(starts, known & is_inside, path.may & ~known, known & ~is_inside)


@lru_cache(maxsize=1024)
def outline(program: Program, anchors: tuple[Anchor, ...], sizes: tuple[int, ...], flush: bool) -> Outline:
    reader = _Outliner(program, anchors, sizes, flush)
    try:
        reader.follow()
    except TooLong:
        text = f"{program.name} runs over {MAX_FOLLOWED} operations, so its races and unwritten reads are not checked"
        return Outline({}, [Finding("constraint", "warning", text, ())], False)
    reader.rivals.barrier()
    touches = {touch: _merged(runs) for touch, runs in reader.touches.items()}
    return Outline(touches, [*reader.remarks.values(), *reader.rivals.findings], True)


class _Outliner(Survey):
    def __init__(self, program: Program, anchors: tuple[Anchor, ...], sizes: tuple[int, ...], flush: bool) -> None:
        super().__init__(program, sizes, flush)
        self._anchors, self.rivals = anchors, Rivals(program, anchors)
        self.touches: defaultdict[Touch, list[Runs]] = defaultdict(list)
        self.remarks: dict[Hashable, Finding] = {}

    def visit(self, instr: ThreadInstr, path: Path) -> None:
        if instr.op.kind == "fence":
            self.rivals.fence()
        if instr.op.kind != "barrier":
            return
        self.rivals.barrier()
        name, cure = self.program.name, "every thread must reach each barrier, so move it out of the branch or loop"
        if len(absent := np.flatnonzero(~path.may[: self.program.threads])):
            fault = f"thread {path.may.argmax()} of {name} waits at a barrier that thread {absent[0]} does not reach"
            self._remark("deadlock", "error" if path.sure.any() else "warning", f"{fault}; {cure}", instr)
        elif path.shared is not Shared.BY_ALL and self.program.threads > (WARP if path.shared else 1):
            self._remark(
                "deadlock", "warning", f"data may keep some threads of {name} from this barrier; {cure}", instr
            )

    def access(self, instr: ThreadInstr, path: Path, offset: Fact, stored: Sequence[Fact]) -> Any:
        anchor, kind = self._anchors[instr.place or 0], instr.op.kind
        found, shared = locate(instr, anchor, path, offset), min((x.shared for x in stored), default=Shared.BY_NONE)
        for thread in np.flatnonzero(found.strays & path.sure)[:1]:
            fault = f"thread {thread} of {self.program.name} indexes outside {self.program.places[instr.place or 0]}"
            self._remark("out-of-bounds", "error", fault, instr)
        for is_sure in (True, False):
            if len(threads := np.flatnonzero(found.known & (path.sure == is_sure))):
                starts = found.starts[threads]
                self.rivals.record(instr, threads, starts, is_sure, shared)
                self._touch(Touch(anchor.buffer, kind, is_sure), Runs(starts, starts + instr.dtype.size))
        if found.unknown.any() and anchor.start < anchor.end:
            self.rivals.record(instr, np.flatnonzero(found.unknown), None, False, shared)
            self._touch(Touch(anchor.buffer, kind, False), Runs(np.array([anchor.start]), np.array([anchor.end])))
        return np.uint16(0)

    def _touch(self, touch: Touch, runs: Runs) -> None:
        (listed := self.touches[touch]).append(runs)
        if len(listed) > _MOST_PENDING:
            listed[:] = [_merged(listed)]

    def _remark(self, kind: Kind, severity: Severity, text: str, instr: ThreadInstr) -> None:
        self.remarks.setdefault((kind, instr.source), Finding(kind, severity, text, (instr.source,)))


def _merged(listed: Sequence[Runs]) -> Runs:
    starts, stops = (np.sort(np.concatenate(x)) for x in ([x.starts for x in listed], [x.stops for x in listed]))
    gaps = np.flatnonzero(starts[1:] > stops[:-1])
    return Runs(starts[np.append(0, gaps + 1)], stops[np.append(gaps, -1)])
