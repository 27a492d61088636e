"""The synchronisation that can go, and the full barriers that can be narrower.

Each step only takes order away from what the last one left. So if all of them together are safe, so is any choice.
"""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Sequence
from functools import cache

import numpy as np

from ptojax.advice.changes import Change, Gap, Sync, flag, together
from ptojax.advice.groups import deletable_groups
from ptojax.advice.ids import Ids
from ptojax.advice.items import Item
from ptojax.advice.outline import Statement
from ptojax.advice.program import Program
from ptojax.advice.trials import Guard, Trials
from ptojax.check.needs import Need
from ptojax.errors import SourceLine, listing
from ptojax.isa.stages import Pipe
from ptojax.isa.tile.queues import SIGNAL
from ptojax.isa.tile.sync import MUTEX, PIPE_BARRIER, SYNCALL, TSYNC
from ptojax.trace.table import Row

MOST_PIECES = 4
"""The flags and barriers that may replace one full barrier."""
_PRICED_APART, _FEWEST_APART = 600_000, 4
"""Once so many instructions have been priced, further removals are priced, and told, as one."""
_STRIDE = 16
_Pipes = tuple[Pipe, Pipe]


def pruned(trials: Trials, ids: Ids, bases: Sequence[Change], untouchable: Container[Statement]) -> list[Item]:
    """They are safe on top of each of the `bases`, of which the first is all that has been advised so far."""
    if not (groups := deletable_groups(trials, added := bases[0], untouchable)):
        return []
    search, by_sort = _Search(trials, ids, added, Guard(trials, bases, is_whole=False)), defaultdict(list)
    for group in groups:
        by_sort[_sort([row for statement in group for row in trials.issued[statement]])].append(group)
    search.remove(by_sort["between cores"])
    for (barrier,) in search.remove(by_sort["full barrier"]):  # before the flags, which it would make look needless
        search.narrow(barrier)
    search.remove(by_sort["other"])
    if not (items := _in_time(trials, added, _fewer(trials, search.worthwhile()))):
        return []
    guard = Guard(trials, bases, is_whole=True) if trials.programs(False) != trials.wholes else search.guard
    if guard.confirms(_change(items)):
        return items
    return _most_of(items, [], lambda chosen: not trials.are_used_up and guard.confirms(_change(chosen)))


def _fewer(trials: Trials, items: list[Item]) -> list[Item]:
    each = sum(len(part) for subject in trials.subjects for part in subject.parts)
    rest = [x for x in items if x.kind == "remove"][max(_PRICED_APART // max(each, 1), _FEWEST_APART) :]
    if len(rest) < 2:
        return items
    lines, merged = tuple(sorted(line for x in rest for line in x.sources)), {x.change for x in rest}
    one = Item("remove", "these lines order nothing that needs them", lines, together(x.change for x in rest))
    return [*(x for x in items if x.change not in merged), one]


def _in_time(trials: Trials, added: Change, items: list[Item]) -> list[Item]:
    """Those that let no further flag be set before its last wait has run, in the estimate: alone, or all together."""
    early = trials.set_early(added)

    def are_in_time(chosen: list[Item]) -> bool:
        return trials.set_early(together([added, _change(chosen)])) <= early

    return _most_of([item for item in items if are_in_time([item])], [], are_in_time)


def _change(items: Iterable[Item]) -> Change:
    return together(item.change for item in items)


def _most_of(items: Sequence[Item], kept: list[Item], is_safe: Callable[[list[Item]], bool]) -> list[Item]:
    """`kept`, and those that are safe with it and with each other. The first have the better claim."""
    if not items or is_safe([*kept, *items]):
        return [*kept, *items]
    half = len(items) // 2
    return _most_of(items[half:], _most_of(items[:half], kept, is_safe), is_safe) if half else kept


class _Search:
    def __init__(self, trials: Trials, ids: Ids, added: Change, guard: Guard) -> None:
        self._trials, self._ids, self._added, self.guard = trials, ids, added, guard
        self._items: list[Item] = []

    def remove(self, groups: Sequence[tuple[Statement, ...]]) -> list[tuple[Statement, ...]]:
        """Gives those that must stay. Of two that do the same, the costlier goes, or else the later."""
        items = [Item("remove", _needless(self._trials, x), _lines(x), Change(x)) for x in groups]
        if not (items and self._allows([*self._items, *items])):
            items = self._sifted(items[::-1], are_together=False)
            if len(items) > 1 and not self._allows([*self._items, *items]):
                if len(items) <= _STRIDE:
                    items.sort(key=lambda item: round(self._cycles([*self._items, item])))
                items = self._sifted(items, are_together=True)
        self._items += items
        gone = {item.change.deleted for item in items}
        return [group for group in groups if group not in gone]

    def narrow(self, barrier: Statement) -> None:
        if self._trials.are_used_up:
            return
        unmet = list(self.guard.unmet(together([_change(self._items), Change((barrier,))])))
        pieces = sorted({pipes for program, need in unmet if need for pipes in _pieces_for(program, need)})
        pieces = [x for x in pieces if (item := self._narrowed(barrier, [x])) and self._fits(item)]

        def trial(chosen: Iterable[_Pipes]) -> list[Item]:
            return [*self._items, *filter(None, [self._narrowed(barrier, list(chosen))])]

        if not pieces or not self._allows(trial(pieces)):
            return
        spare = [piece for piece in pieces if len(pieces) > 1 and self._allows(trial(x for x in pieces if x != piece))]
        if len(spare) > 1:
            spare.sort(key=lambda piece: round(self._cycles(trial(x for x in pieces if x != piece))))
        for piece in spare:
            if (rest := [x for x in pieces if x != piece]) and self._allows(trial(rest)):
                pieces = rest
        if len(pieces) <= MOST_PIECES:
            self._items = trial(pieces)

    def worthwhile(self) -> list[Item]:
        """Flags take time to issue, so a narrower barrier may be slower. It is left out if it is so on any terms."""
        for item in [x for x in self._items if x.kind == "narrow" and not self._trials.are_used_up]:
            others = [x for x in self._items if x is not item]
            if self._cycles([item]) > self._cycles([]) + 0.5 and self._cycles(self._items) > self._cycles(others) + 0.5:
                self._items = others
        return self._items

    def _sifted(self, items: list[Item], are_together: bool) -> list[Item]:
        """Those that are safe alone, or together. An unrolled kernel has many, so those far apart share a trial."""
        passed, stride = list[Item](), _STRIDE
        while items and not self._trials.are_used_up:
            batches, items = [items[first::stride] for first in range(min(stride, len(items)))], []
            for batch in batches:
                base = [*self._items, *passed * are_together]
                suspects, culprits = self._blamed(base, batch)
                cleared = [item for number, item in enumerate(batch) if number not in suspects]
                is_sure = not (suspects and cleared and are_together) or self._allows([*base, *cleared])
                (passed if is_sure else items).extend(cleared)
                items += (batch[number] for number in sorted(suspects - culprits))
            stride *= 4
        return passed

    def _blamed(self, base: list[Item], batch: list[Item]) -> tuple[set[int], set[int]]:
        """The positions of those that lie between two accesses that have lost their order, and of those alone there."""
        if len(batch) == 1 or self._trials.are_used_up:
            blamed = set() if self._allows([*base, *batch]) else set(range(len(batch)))
            return blamed, blamed
        owner = {statement: number for number, item in enumerate(batch) for statement in item.change.deleted}
        deleted = cache(lambda program: np.flatnonzero(program.among(owner)))
        suspects, culprits = set[int](), set[int]()
        for program, need in self.guard.unmet(_change([*base, *batch])):
            events = deleted(program)
            between = events[slice(*events.searchsorted(sorted(need[:2])))][: 2 * _STRIDE] if need else ()
            owners = {owner[program.statement_of(event)] for event in between}
            suspects |= owners or set(range(len(batch)))
            culprits |= owners if len(owners) == 1 else set()
        return suspects, culprits

    def _allows(self, items: list[Item]) -> bool:
        return self.guard.allows(_change(items))

    def _cycles(self, items: list[Item]) -> float:
        return self._trials.cycles(together([self._added, _change(items)]))

    def _fits(self, item: Item) -> bool:
        """A flag in assembly that has none would tell that the assembler is to add no others."""
        has_flag = any(call.name == "set_flag" for _, call in item.change.inserted)
        return all(
            x.admits(item.change) and not (has_flag and x.trace.is_synchronised_by_toolchain)
            for x in self._trials.wholes
        )

    def _narrowed(self, barrier: Statement, pieces: list[_Pipes]) -> Item | None:
        """Every set comes before any wait, so that one flag does not hold up the next."""
        gap, advised = Gap("instead", barrier), together([self._added, _change(self._items)])
        numbers = {x: self._ids.for_flag(x, advised, gap) for x in pieces if x[0] is not x[1]}
        flags = [flag(pipes, number) for pipes, number in numbers.items() if number is not None]
        if len(flags) < len(numbers):
            return None
        barriers = [Sync("pipe_barrier", x[:1]) for x in pieces if x not in numbers]
        calls = *(raising for raising, _ in flags), *barriers, *(awaiting for _, awaiting in flags)
        waits = (f"{b.name} waits for {'its own work' if a is b else a.name}" for a, b in pieces)
        reason = f"this barrier holds every pipe, but it is enough that {listing(waits, 'and')}"
        return Item("narrow", reason, tuple(barrier.lines), Change.inserting(gap, *calls))


def _pieces_for(program: Program, need: Need) -> list[_Pipes]:
    """Between cores, a barrier orders work against a signal."""
    if program.cores[need.earlier] == program.cores[need.later]:
        return [need.pipes]
    signals = [row for row in program.table.rows if getattr(row.operands, "raises", None) is not None]
    signals = [row for row in signals if row.pipe is not Pipe.ALL]
    pieces = [(need.pipes[0], row.pipe) if row.operands.raises else (row.pipe, need.pipes[1]) for row in signals]
    return [x for x in pieces if x[0] is not x[1]]


def _lines(group: Iterable[Statement]) -> tuple[SourceLine, ...]:
    return tuple(line for statement in group for line in statement.lines)


def _sort(rows: Sequence[Row]) -> str:
    if any(row.op is SYNCALL or row.op is SIGNAL for row in rows):
        return "between cores"
    return "full barrier" if all(row.pipe is Pipe.ALL for row in rows) else "other"


def _needless(trials: Trials, group: Sequence[Statement]) -> str:
    row = trials.issued[group[0]][0]
    nouns = {PIPE_BARRIER: "barrier", TSYNC: "wait", SYNCALL: "meeting of all cores", SIGNAL: "event between cores"}
    return f"this {'mutex' if row.op in MUTEX else nouns.get(row.op, 'flag')} orders nothing that needs it"
