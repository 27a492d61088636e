"""Races between the threads of one launch: accesses to the same bytes, with no barrier between them."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from ptojax.check.footprints import Integers
from ptojax.errors import Finding, Severity
from ptojax.isa.simt.machine import Anchor
from ptojax.isa.simt.program import Program, ThreadInstr
from ptojax.isa.simt.record import WARP
from ptojax.isa.simt.survey import Shared

_VERBS = {"load": "reads", "store": "writes", "atomic": "atomically updates"}


@dataclass(eq=False)
class _Uses:
    """Those of one instruction since the last barrier."""

    instr: ThreadInstr
    is_sure: bool
    is_known: bool
    """Whether their addresses are."""
    fences: int
    """How many came before them."""
    shared: Shared = Shared.BY_ALL
    """That of what they store."""
    threads: list[Integers] = field(default_factory=list)
    starts: list[Integers] = field(default_factory=list)


class _Touched(NamedTuple):
    """Sorted bytes, each with the least and the greatest thread that touches it."""

    bytes: Integers
    least: Integers
    greatest: Integers


class _Clash(NamedTuple):
    threads: tuple[int, int]
    byte: int | None


class Rivals:
    def __init__(self, program: Program, anchors: Sequence[Anchor]) -> None:
        self.findings: list[Finding] = []
        self._program, self._anchors, self._fences = program, anchors, 0
        self._written = {anchors[place].buffer for place in program.written}
        self._unit = min((x.dtype.size for x in program.accesses), default=1)
        self._uses: defaultdict[int, dict[Hashable, _Uses]] = defaultdict(dict)
        """By buffer."""
        self._causes: set[Hashable] = set()

    def record(
        self, instr: ThreadInstr, threads: Integers, starts: Integers | None, is_sure: bool, shared: Shared
    ) -> None:
        """`starts` are in bytes of the buffer, or None if data chooses them."""
        if (buffer := self._anchors[instr.place or 0].buffer) in self._written and len(threads):
            kind = is_sure, starts is not None, self._fences
            uses = self._uses[buffer].setdefault((id(instr), *kind), _Uses(instr, *kind))
            uses.shared = min(uses.shared, shared)
            uses.threads.append(threads)
            uses.starts.append(np.zeros_like(threads) if starts is None else starts)

    def fence(self) -> None:
        self._fences = min(self._fences + 1, _MOST_FENCES)

    def barrier(self) -> None:
        """Also for the end of the launch."""
        for by_key in self._uses.values():
            listed = [*by_key.values()]
            if any(uses.instr.op.kind != "load" for uses in listed):
                touched = {uses: self._touched(uses) for uses in listed}
                for first, second in _suspects(listed):
                    if clash := _clash(first, second, touched[first], touched[second]):
                        self._report(first, second, clash, touched[first])
        self._uses.clear()
        self._fences = 0

    def _touched(self, uses: _Uses) -> _Touched:
        parts = np.arange(0, uses.instr.dtype.size if uses.is_known else 1, self._unit)
        places = (np.concatenate(uses.starts)[:, None] + parts).ravel()
        keys = np.sort(places * self._program.lanes + np.concatenate(uses.threads).repeat(len(parts)))
        places, threads = np.divmod(keys, self._program.lanes)
        firsts = np.flatnonzero(np.diff(places, prepend=-1))
        return _Touched(places[firsts], threads[firsts], threads[np.append(firsts[1:], 0) - 1])

    def _report(self, first: _Uses, second: _Uses, clash: _Clash, touched: _Touched) -> None:
        a, b = first.instr, second.instr
        name, is_sure = self._program.places[b.place or 0], first.is_sure and second.is_sure and clash.byte is not None
        in_warps = first.shared is Shared.BY_WARP and (touched.least // WARP == touched.greatest // WARP).all()
        is_repeat = first is second and (first.shared is Shared.BY_ALL or in_warps)
        severity: Severity = "error" if is_sure and not is_repeat else "warning"
        if (cause := name if is_repeat else (frozenset((a.source, b.source)), name, severity)) in self._causes:
            return
        self._causes.add(cause)
        verbs = _VERBS[a.op.kind], _VERBS[b.op.kind]
        if clash.byte is None:
            fault = f"one thread {verbs[0]} and another {verbs[1]} {name}, where data chooses the elements"
        else:
            element = (clash.byte - self._anchors[b.place or 0].start) // b.dtype.size
            threads = f"thread {clash.threads[0]} {verbs[0]} and thread {clash.threads[1]} {verbs[1]}"
            fault = f"{'' if is_sure else 'if data leads them there, '}{threads} element {element} of {name}"
        if is_repeat:
            cure = "they write the same value, so leave it to one of them"
        elif a.source == b.source:
            cure = "give each thread elements of its own, or use an atomic"
        else:
            cure = "put syncthreads between the two"
        text = f"in {self._program.name}, {fault}, and no barrier orders them; {cure}"
        self.findings.append(Finding("race", severity, text, (a.source, b.source)))


_MOST_FENCES = 8
"""Between two barriers. Later ones count as the last, so that a loop of fences does not make pairs without end."""


def _suspects(listed: Sequence[_Uses]) -> Iterator[tuple[_Uses, _Uses]]:
    for first, second in combinations_with_replacement(listed, 2):
        kinds = {first.instr.op.kind, second.instr.op.kind}
        # After a fence, the data that leads a thread here may be just the sign that the other has finished.
        may_have_waited = first.fences < second.fences and not (second.is_sure and second.is_known)
        are_scatters = kinds == {"store"} and not (first.is_known or second.is_known)
        is_elected = first is second and not first.is_sure
        if kinds not in ({"load"}, {"atomic"}) and not (may_have_waited or are_scatters or is_elected):
            yield first, second


def _clash(first: _Uses, second: _Uses, ours: _Touched, theirs: _Touched) -> _Clash | None:
    if not (first.is_known and second.is_known):
        threads = {int(extreme(x)) for each in (ours, theirs) for x in each[1:] for extreme in (np.min, np.max)}
        return _Clash((0, 0), None) if len(threads) > 1 and first.instr.place == second.instr.place else None
    if ours.bytes[-1] < theirs.bytes[0] or theirs.bytes[-1] < ours.bytes[0]:
        return None
    common, i, j = np.intersect1d(ours.bytes, theirs.bytes, assume_unique=True, return_indices=True)
    for a, b in ((ours.least[i], theirs.greatest[j]), (ours.greatest[i], theirs.least[j])):
        for at in np.flatnonzero(a != b)[:1]:
            return _Clash((int(a[at]), int(b[at])), int(common[at]))
    return None
