"""When each statement of the source ran, as far as the lines in a trace tell.

A trace has the line that issued an instruction, but not the calls that led there, nor the trips of loops. Where two
runs of a statement cannot be told from one, they count as one. A line beside it then runs more often than is assumed.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ptojax.advice.changes import Gap, Side
from ptojax.advice.outline import Sources, Statement
from ptojax.trace.table import Row, Table

Events = NDArray[np.int64]
_CHOOSES_CORES = re.compile(r"(?i)core|block_?id|section|cube|vec|ai[cv]\b")
"""The cores that skip such a block may issue nothing else nearby."""


class Runs(NamedTuple):
    firsts: Events
    lasts: Events
    is_exact: bool
    """Otherwise it calls a function that others call too, whose instructions may lie before or after these."""


class Timeline:
    def __init__(self, table: Table, sources: Sources) -> None:
        self.table, self._sources = table, sources
        self.rows, self.lines, self.cores = map(np.asarray, (table.row, table.source, table.core))
        self.by_core = np.argsort(self.cores, kind="stable")
        is_work = self.where(lambda row: row.op.cost_class != "none")
        self._working = self.by_core[is_work[self.by_core]]
        """Without those that only place or view a tile, as a new line may go on either side of them."""
        self._statements = [sources.at(line) for line in table.sources]
        self.runs = cache(self._runs)

    def __len__(self) -> int:
        return len(self.table)

    @cached_property
    def issued(self) -> dict[Statement, list[Row]]:
        """What each statement that ran has issued."""
        found, count = defaultdict(list), len(self.table.rows)
        for use in np.unique(self.lines.astype(np.int64) * count + self.rows).tolist():
            found[self._statements[use // count]].append(self.table.rows[use % count])
        return dict(found)

    def statement_of(self, event: int) -> Statement:
        return self._statements[self.table.source[event]]

    def where(self, is_such: Callable[[Row], bool]) -> NDArray[np.bool_]:
        """By event, whether its row is such."""
        return np.array([is_such(row) for row in self.table.rows], bool).take(self.rows)

    def among(self, statements: Iterable[Statement]) -> NDArray[np.bool_]:
        """By event, whether one of these issued it."""
        chosen = np.zeros(len(self._statements), bool)
        chosen[[line for statement in statements for line in self._lines_of.get(statement, ())]] = True
        return chosen.take(self.lines)

    def around(self, statement: Statement) -> list[Statement]:
        """Itself, the blocks around it, and then the same for each call of its function. The nearest come first."""
        found = list(statement.outwards())
        for inner in found:
            found += (x for call in self._calls.get(inner.function, ()) for x in call.outwards() if x not in found)
        return found

    def places(self, gap: Gap) -> Events:
        """The events beside which a line there would run."""
        if gap.side == "instead":
            return np.flatnonzero(self.among([gap.statement]))
        return self.runs(gap.statement).lasts if gap.side == "after" else self.runs(gap.statement).firsts

    def gaps(self, side: Side, statement: Statement) -> Iterator[Gap]:
        """On that side of what is `around` it, where it is known just when a line would run."""
        return (gap for x in self.around(statement) if (gap := Gap(side, x)).is_open and self.runs(x).is_exact)

    def reach(self, gap: Gap) -> set[int]:
        """The cores that would run a line there. Beside a block, those that skip it would too."""
        cores, statement = set(self.cores[self.places(gap)].tolist()), gap.statement
        if statement.is_plain or gap.side == "instead" or not statement.parent:
            return cores
        heads = (statement.code, *(arm.code for arm in statement.children if arm.is_arm))
        if not statement.is_loop and any(map(_CHOOSES_CORES.search, heads)):
            return set(np.unique(self.cores).tolist())
        return cores | set(np.unique(self.cores[self.among(statement.parent.walk())]).tolist())

    def is_counted(self, gap: Gap) -> bool:
        """Whether the trace shows each core that would run a line there. Half of a flag or an event relies on that."""
        return self.reach(gap) == set(self.cores[self.places(gap)].tolist())

    def count(self, gap: Gap) -> int:
        """How often a line there would run, on the core where that is most."""
        return int(np.bincount(self.cores[self.places(gap)], minlength=1).max())

    def runs_so_often(self, gap: Gap, count: int) -> bool:
        """Whether a line can go there, and is known to run `count` times."""
        return gap.is_open and self.count(gap) == count and self.runs(gap.statement).is_exact and self.is_counted(gap)

    @cached_property
    def _lines_of(self) -> dict[Statement, list[int]]:
        found = defaultdict(list)
        for line, statement in enumerate(self._statements):
            found[statement].append(line)
        return found

    @cached_property
    def _calls(self) -> dict[Statement, list[Statement]]:
        """For each function that issues instructions, itself or through others, the statements that call it."""
        lines = np.unique(self.lines[self._working]).tolist()
        found, functions = {}, list(dict.fromkeys(self._statements[line].function for line in lines))
        for function in functions:
            found[function] = self._sources.calls_of(function)
            functions += (x.function for x in found[function] if x.function not in functions)
        return found

    def _helpers_of(self, statements: Iterable[Statement]) -> set[Statement]:
        inside, found = set(statements), set[Statement]()
        while more := {x for x, calls in self._calls.items() if x not in found and not inside.isdisjoint(calls)}:
            found |= more
            inside.update(statement for function in more for statement in function.walk())
        return found

    def _runs(self, statement: Statement) -> Runs:
        own = set(statement.walk())
        helpers = self._helpers_of(own)
        helping = {x for function in helpers for x in function.walk()}
        rivals = {call for function in helpers for call in self._calls[function]} - own - helping
        if not rivals:
            events, is_first = self._stretches(self._working, own | helping)
            if not helpers:
                self._split(statement, events, is_first)
            return Runs(events[is_first], events[np.roll(is_first, -1)], True)
        if follower := self._follower(statement, rivals):
            events, is_first = self._stretches(self._working, helping)
            lasts = events[np.roll(is_first, -1)]
            is_its = np.isin(lasts, self._working[np.roll(np.isin(self._working, self.runs(follower).firsts), -1)])
            if is_its.sum() == len(self.runs(follower).firsts):
                return Runs(events[is_first][is_its], lasts[is_its], True)
        events, is_first = self._stretches(self._working[self.among(statement.function.walk())[self._working]], own)
        return Runs(events[is_first], events[np.roll(is_first, -1)], False)

    def _follower(self, statement: Statement, rivals: set[Statement]) -> Statement | None:
        """What a shared helper issues just before the next statement is this one's, if no other call can end there."""
        siblings = statement.parent.children if statement.parent else []
        follower = next((x for x in siblings if x.first > statement.last), None)

        def is_fenced(call: Statement) -> bool:
            later = (x for x in call.function.walk() if x.first > call.last)
            return call.function is not statement.function and works(later)

        def works(statements: Iterable[Statement]) -> bool:
            return bool(self.among(statements)[self._working].any())

        is_silent = not works(statement.walk())
        return follower if is_silent and follower and works([follower]) and all(map(is_fenced, rivals)) else None

    def _stretches(self, events: Events, statements: Iterable[Statement]) -> tuple[Events, NDArray[np.bool_]]:
        """Those of the events that the statements issued, and whether each is the first of some that follow on."""
        inside = np.flatnonzero(self.among(statements)[events])
        cores = self.cores[events[inside]].astype(np.int64)
        return events[inside], (np.diff(inside, prepend=-2) > 1) | (np.diff(cores, prepend=-1) > 0)

    def _split(self, statement: Statement, events: Events, is_first: NDArray[np.bool_]) -> None:
        """A simple statement that runs again issues the same again, and a block without loops goes back to its top."""
        if statement.is_plain:
            starts = np.flatnonzero(is_first)
            lengths = np.diff(starts, append=len(events))
            for start, length in zip(starts[lengths > 1].tolist(), lengths[lengths > 1].tolist(), strict=True):
                ops = [self.table.rows[row].op for row in self.rows[events[start : start + length]].tolist()]
                period = next(x for x in range(1, length + 1) if not length % x and ops[x:] == ops[: length - x])
                is_first[start : start + length : period] = True
        elif statement.children and not any(x.is_loop for x in statement.walk()):
            is_first |= np.diff(np.array([x.first for x in self._statements])[self.lines[events]], prepend=0) < 0
