"""Tries a change on the launches: what `cost` and `check` then say.

A search makes many trials, so it makes them on excerpts of a long launch. What it finds is tried on the whole.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cached_property
from math import inf
from typing import NamedTuple

from ptojax.advice.changes import Change, together
from ptojax.advice.outline import Sources, Statement
from ptojax.advice.program import Program
from ptojax.advice.turns import set_early
from ptojax.check import findings, races_in
from ptojax.check.acceptance import judged
from ptojax.check.needs import Need, Needs
from ptojax.check.races import Race
from ptojax.cost.chips import Chip
from ptojax.cost.graph import graph_of
from ptojax.cost.launch import KernelEstimate
from ptojax.cost.traffic import Cache
from ptojax.cost.workload import Part, Workload, whole
from ptojax.errors import PtoError
from ptojax.isa.stages import Flag
from ptojax.trace.rescheduling import rescheduled
from ptojax.trace.table import Row
from ptojax.trace.trace import Trace

LEAST_EFFORT, EFFORT_PER_INSTRUCTION = 3_000_000, 30
"""A search ends once its trials have read that many instructions, and so many more for each that was issued."""


class Excerpts(NamedTuple):
    """Of a long launch: one that has the like of all its races, and those from which its time follows."""

    shortest: Trace
    workload: Workload


Shortener = Callable[[Trace, Chip, Cache], Excerpts | None]


class Subject:
    """One launch."""

    def __init__(self, trace: Trace, chip: Chip, cache: Cache, sources: Sources, shorten: Shortener) -> None:
        self.whole = self.short = Program(trace, sources)
        self.parts, self._chip, self._cache = [self.whole], chip, cache
        self._workloads: dict[bool, Workload] = {}
        if excerpts := shorten(trace, chip, cache):
            shortest, *parts = traces = [excerpts.shortest, *(x.graph.trace for x in excerpts.workload.parts)]
            if not any(rescheduled(x, x.instrs.table).first_error for x in traces):  # a cut may part a flag's two ends
                self.short = Program(shortest, sources)
                if 2 * sum(len(x.instrs) for x in parts) < len(trace.instrs):
                    self.parts, self._workloads[False] = [Program(x, sources) for x in parts], excerpts.workload

    def priced(self, traces: Sequence[Trace], is_whole: bool) -> KernelEstimate:
        """Of the launch, given what has become of its `whole` or its `parts`. Synchronisation changes no traffic."""
        is_whole = is_whole or self.parts == [self.whole]
        if workload := self._workloads.get(is_whole):
            workload = workload._replace(parts=[Part(graph_of(x, workload.blocks_at_once)) for x in traces])
        else:
            workload = self._workloads[is_whole] = whole(traces[0], self._chip)
        return KernelEstimate(workload, self._chip, self._cache)


class Hazard(NamedTuple):
    """A race, between two events of a program."""

    cause: Hashable
    program: Program
    events: tuple[int, int]
    race: Race
    text: str | None
    """What `check` says of it, unless it has accepted it or counts it with another."""


class Trials:
    def __init__(self, subjects: Sequence[Subject]) -> None:
        self.subjects, self.wholes = subjects, [x.whole for x in subjects]
        self.language = self.wholes[0].trace.language
        self.length = sum(map(len, self.wholes))
        self._effort = LEAST_EFFORT + EFFORT_PER_INSTRUCTION * self.length
        self._prices: dict[tuple[Change, bool], float] = {}
        self._early: dict[Change, set[Flag]] = {}

    @property
    def are_used_up(self) -> bool:
        return self._effort < 0

    @property
    def are_whole(self) -> bool:
        return all(x.short is x.whole and x.parts == [x.whole] for x in self.subjects)

    @cached_property
    def issued(self) -> dict[Statement, list[Row]]:
        found: dict[Statement, list[Row]] = {}
        for program in self.wholes:
            for statement, rows in program.issued.items():
                found.setdefault(statement, []).extend(rows)
        return found

    def programs(self, is_whole: bool) -> list[Program]:
        return self.wholes if is_whole else [x.short for x in self.subjects]

    def spend(self, program: Program, readings: int = 1) -> None:
        self._effort -= len(program) * readings

    def cycles(self, change: Change, is_whole: bool = False, may_hang: bool = True) -> float:
        """Of all the launches together. A launch that hangs never ends."""
        key = change, is_whole and not self.are_whole
        if key not in self._prices:
            try:
                estimates = self.estimates(lambda program: program.amended(change).trace, is_whole)
            except PtoError:
                if may_hang:
                    return inf
                raise
            self._prices[key] = sum(float(x.cycles) for x in estimates)
            if not key[1]:
                schedules = (schedule for x in estimates for schedule in x._explained.schedules)
                self._early[change] = {flag for schedule in schedules for flag in set_early(schedule)}
        return self._prices[key]

    def set_early(self, change: Change) -> set[Flag]:
        self.cycles(change)
        return self._early.get(change, set())

    def estimates(self, changed: Callable[[Program], Trace], is_whole: bool) -> list[KernelEstimate]:
        chosen = [(subject, [subject.whole] if is_whole else subject.parts) for subject in self.subjects]
        self._effort -= sum(len(program) for _, programs in chosen for program in programs)
        return [subject.priced(list(map(changed, programs)), is_whole) for subject, programs in chosen]

    def hazards(self, change: Change, is_whole: bool) -> list[Hazard] | None:
        """The first of each cause, or None if a launch would hang or could not be compiled."""
        found: dict[Hashable, Hazard] = {}
        for program in self.programs(is_whole):
            self.spend(program)
            trace, origins = program.amended(change)
            if program.hangs(trace) or not program.admits(change):
                return None
            races = races_in(trace, program.effects)
            texts = {x._sources: x._message.partition("; ")[0] for x in judged(x for _, x in races.findings).standing}
            for cause, race in races.by_lines.items():
                events = origins[race.first.event], origins[race.second.event]
                if cause not in found or not found[cause].text:
                    found[cause] = Hazard(cause, program, events, race, texts.get(cause[:2]))
        return list(found.values())

    def doubts(self, change: Change) -> int:
        """`check` takes a core of unplaced tiles to have one pipe. This shows a signal on the wrong one."""
        self._effort -= self.length
        amended = ((x.effects, *x.amended(change)) for x in self.wholes)
        return sum(Needs(trace, effects, origins).unordered for effects, trace, origins in amended)


class Guard:
    """Tells whether a change keeps all the order that is needed, on top of each of some others.

    The first of those cures the races. Without it, a change need only leave `check` nothing more to find.
    """

    def __init__(self, trials: Trials, bases: Sequence[Change], is_whole: bool) -> None:
        self._trials = trials
        self._needs: dict[tuple[Program, Change], Needs] = {}
        self._faults: dict[tuple[Program, Change], set[Hashable]] = {}
        for program in trials.programs(is_whole):
            for base in bases:
                trace, origins = program.amended(base)
                if not trace.first_error:
                    trials.spend(program)
                    self._needs[program, base] = Needs(trace, program.effects, origins, doubts=base == bases[0])

    def unmet(self, change: Change) -> Iterator[tuple[Program, Need | None]]:
        """None stands for a launch that would hang or could not be compiled."""
        for (program, base), needs in self._needs.items():
            self._trials.spend(program)
            trace, origins = program.amended(together([base, change]))
            if program.hangs(trace) or not program.admits(change):
                yield program, None
            else:
                yield from ((program, need) for need in needs.unmet(trace, origins))

    def allows(self, change: Change) -> bool:
        return not self._trials.are_used_up and next(self.unmet(change), None) is None

    def confirms(self, change: Change) -> bool:
        """All of `check` must find nothing new, too. It knows of caches and of counters."""
        if next(self.unmet(change), None):
            return False
        for program, base in self._needs:
            if faults := self._faults_of(program, together([base, change])):
                if (program, base) not in self._faults:
                    self._faults[program, base] = self._faults_of(program, base)
                if not faults <= self._faults[program, base]:
                    return False
        return True

    def _faults_of(self, program: Program, change: Change) -> set[Hashable]:
        self._trials.spend(program)
        return {(x.kind, x.severity, x._sources) for x in findings(program.amended(change).trace)}
