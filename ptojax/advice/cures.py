"""The cheapest flag or barrier that cures each race."""

from collections.abc import Hashable, Iterable, Iterator
from itertools import product
from math import inf

import numpy as np

from ptojax.advice.changes import Change, Gap, Side, Sync, flag, together
from ptojax.advice.ids import Ids
from ptojax.advice.items import Item
from ptojax.advice.notation import event_calls
from ptojax.advice.program import Program
from ptojax.advice.trials import Hazard, Trials
from ptojax.isa.stages import Pipe

AS_CHEAP = 1.004
"""Of candidates within this factor of the cheapest, the one that comes first is taken. Usual forms come first."""
_NEIGHBOURS = 3
"""How many statements on each side are tried for a flag that is set and awaited at once."""


def cures(trials: Trials, ids: Ids, base: Change) -> tuple[list[Item], list[Hazard]]:
    """With the races that are left."""
    items, left = _search(trials, ids, base, [], is_whole=False)
    if trials.programs(is_whole=False) != trials.wholes:
        hazards = trials.hazards(together([base, *(x.change for x in items)]), is_whole=True)
        if hazards is None or any(x.text for x in hazards):
            return _search(trials, ids, base, [] if hazards is None else items, is_whole=True)
        return items, hazards
    return items, left


def _search(
    trials: Trials, ids: Ids, base: Change, given: list[Item], is_whole: bool
) -> tuple[list[Item], list[Hazard]]:
    def hazards_with(chosen: Iterable[Item]) -> list[Hazard] | None:
        return trials.hazards(together([base, *(x.change for x in chosen)]), is_whole)

    items, tried = list(given), set[Hashable]()
    hazards = hazards_with(items) or []
    while (untried := [x for x in hazards if x.text and x.cause not in tried]) and not trials.are_used_up:
        hazard = min(untried, key=lambda x: x.race.pipes[0] is x.race.pipes[1])  # a flag may order one pipe's work too
        tried.add(hazard.cause)
        if found := _cheapest(trials, ids, hazard, together([base, *(x.change for x in items)]), is_whole):
            change, hazards = found
            lines = {hazard.race.first.source, hazard.race.second.source}
            items.append(Item("add", str(hazard.text), tuple(sorted(lines)), change))
    for item in items[len(given) : -1]:  # a later cure may serve for an earlier race as well
        without = None if trials.are_used_up else hazards_with(x for x in items if x is not item)
        if without is not None and {x.cause for x in without} <= {x.cause for x in hazards}:
            items.remove(item)
    return items, hazards


def _cheapest(
    trials: Trials, ids: Ids, hazard: Hazard, advised: Change, is_whole: bool
) -> tuple[Change, list[Hazard]] | None:
    first, second = hazard.race[:2]
    search = _within_core if first.core == second.core else _between_cores
    free, early = trials.cycles(advised, is_whole) * AS_CHEAP, trials.set_early(advised)
    for candidates in search(hazard, ids, advised):
        priced = []
        for change in dict.fromkeys(candidates):
            both = together([advised, change])
            left = None if trials.are_used_up else trials.hazards(both, is_whole)
            if left is not None and all(x.cause != hazard.cause for x in left):
                is_risky, cycles = not trials.set_early(both) <= early, trials.cycles(both, is_whole)
                if cycles <= free and not is_risky:
                    return change, left
                priced.append((is_risky, cycles, change, left))
        is_risky, least = min((x[:2] for x in priced if x[1] < inf), default=(False, inf))
        if least < inf:
            return next(x[2:] for x in priced if x[0] == is_risky and x[1] <= least * AS_CHEAP)
    return None


def _within_core(hazard: Hazard, ids: Ids, advised: Change) -> Iterator[list[Change]]:
    """The candidates, and then those for when none will do.

    A flag that is set just before its source pipe's next work, or awaited just after the other pipe's last, holds for a
    trip longer. So one id serves for two buffers or, where it is then never set early, for three.
    """
    program, (start, end) = hazard.program, sorted(hazard.events)
    source, destination = hazard.race.pipes[:: 1 if start == hazard.events[0] else -1]
    pipes = source, destination
    between = start + 1 + np.flatnonzero(program.cores[start + 1 : end] == program.cores[start])
    sets = [Gap("after", program.statement_of(start)), *_beside(program, "before", between, source)]
    waits = [Gap("before", program.statement_of(end)), *_beside(program, "after", between[::-1], destination)]
    gaps = [gap for near in (waits[0], sets[0], *sets[1:], *waits[1:]) for gap in program.gaps(*near)]
    gaps = [x for x in gaps if _lies_between(program, x, start, end)]
    if source is destination:
        yield [Change.inserting(gap, Sync("pipe_barrier", (source,))) for gap in gaps]
    else:
        number = ids.for_flag(pipes, advised)
        split = (
            [] if number is None else [_split(program, *ends, pipes, number) for ends in product(sets[:2], waits[:2])]
        )
        numbers = {gap: ids.for_flag(pipes, advised, gap) for gap in gaps}
        at_once = [Change.inserting(gap, *flag(pipes, x)) for gap, x in numbers.items() if x is not None]
        yield [*filter(None, split[:1]), *at_once, *filter(None, split[1:])]
    yield [Change.inserting(gap, Sync("pipe_barrier", (Pipe.ALL,))) for gap in gaps[:2]]


def _beside(program: Program, side: Side, events: Iterable[int], pipe: Pipe) -> list[Gap]:
    rows, found = program.table.rows, dict[Gap, None]()
    for event in events:
        row = rows[program.table.row[event]]
        if row.pipe is pipe and row.op.cost_class != "none" and len(found) < _NEIGHBOURS:
            found[Gap(side, program.statement_of(event))] = None
    return list(found)


def _lies_between(program: Program, gap: Gap, start: int, end: int) -> bool:
    places = program.places(gap) + (gap.side == "after")
    return bool(((start < places) & (places <= end)).any())


def _split(program: Program, after: Gap, before: Gap, pipes: tuple[Pipe, Pipe], number: int) -> Change | None:
    """The set and the wait go into one block, so they take turns on any path. If the wait is first, it is primed."""
    setters = {x.parent: x for x in reversed(program.around(after.statement)) if len(program.runs(x).firsts)}
    waiters = (x for x in program.around(before.statement) if x.parent in setters and len(program.runs(x).firsts))
    if not (waiter := next(waiters, None)) or not (block := waiter.parent):
        return None
    setter, (raising, awaiting) = setters[block], flag(pipes, number)
    after = after if setter is after.statement else Gap("after", setter)
    before = before if waiter is before.statement else Gap("before", waiter)
    ends = (after, raising), (before, awaiting)
    if not (after.is_open and before.is_open) or setter.conditions != waiter.conditions:
        return None
    if (setter.first, after.rank) <= (waiter.first, before.rank):
        is_left = any(x.jumps for x in block.children if setter.first <= x.first < waiter.first)
        return None if is_left else Change((), ends)
    if not (loop := block.outermost_loop) or loop.jumps or loop.conditions != waiter.conditions:
        return None
    return Change((), ((Gap("before", loop), raising), *ends[::-1], (Gap("after", loop), awaiting)))


def _between_cores(hazard: Hazard, ids: Ids, advised: Change) -> Iterator[list[Change]]:
    program, race = hazard.program, hazard.race
    (sender, receiver), (source, destination) = map(program.statement_of, hazard.events), race.pipes
    one, other = (program.trace.core_ids[instr.core] for instr in race[:2])
    if one.kind is None and sender is not receiver:
        gaps = *program.gaps("after", sender), *program.gaps("before", receiver), *program.gaps("before", sender)
        yield [Change.inserting(gap, Sync("SYNCALL")) for gap in gaps]
    elif one.block == other.block and one.kind != other.kind and (number := ids.for_event(advised)) is not None:
        if race.writes == (False, True):  # the trace may list a reader first only because nothing holds it
            sender, receiver, source, destination = receiver, sender, destination, source
        yield [
            Change((), ((after, raising), (before, awaiting)))
            for raising, awaiting in event_calls(program.trace, source, destination, number)
            for before in [*program.gaps("before", receiver)][::-1]  # outside any branch, if that is as cheap
            for after in [*program.gaps("after", sender)][::-1]
            if (count := program.count(before)) and program.runs_so_often(after, count)
        ]
