"""Flags and events of which a set or a wait is missing. One is supplied, or else the other goes too."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import islice
from math import inf
from typing import NamedTuple

import numpy as np

from ptojax.advice.changes import Change, Gap, Side, flag, together
from ptojax.advice.cures import AS_CHEAP
from ptojax.advice.deleting import is_deletable
from ptojax.advice.items import AdviceKind, Item
from ptojax.advice.notation import event_calls
from ptojax.advice.outline import Statement
from ptojax.advice.program import Program
from ptojax.advice.trials import Guard, Hazard, Trials
from ptojax.builder.signals import event_number
from ptojax.check.flags import flags_set_twice
from ptojax.isa.stages import Flag
from ptojax.isa.tile.queues import SIGNAL
from ptojax.isa.tile.sync import SET_FLAG, WAIT_FLAG
from ptojax.trace.edges import EdgeKind
from ptojax.trace.pairing import is_cross_core_event
from ptojax.trace.table import Row, Table
from ptojax.trace.trace import Trace

Channel = Flag | int
"""A flag, or the number of an event between the cube and the vector cores."""
_MOST_TRIED = 48


class _Fault(NamedTuple):
    """Channels that do not pair up, and all the statements that use them."""

    channels: set[Channel]
    statements: tuple[Statement, ...]


def mends(trials: Trials) -> tuple[list[Item], Change]:
    """With the change that deletes all that they are about. An "add" that only deletes has left a race to cure."""
    faults, items = _faults(trials), list[Item]()
    for number, fault in enumerate(faults):
        rest = Change(tuple(statement for other in faults[number + 1 :] for statement in other.statements))
        if found := _best(trials, fault, together([*(x.change for x in items), rest])):
            kind, change = found
            lines = [line for x in change.deleted for line in x.lines] or [x.start for x in fault.statements]
            items.append(Item(kind, _described(trials, fault), tuple(lines), change, fault.statements))
    return items, Change(tuple(statement for fault in faults for statement in fault.statements))


def with_cures(trials: Trials, mended: list[Item], cured: list[Item], left: Sequence[Hazard]) -> list[Item]:
    """Deleting half of a flag that is needed is no advice by itself, so it goes with the cure of what it leaves."""
    items, cured = [x for x in mended if x.kind == "remove" or x.change.inserted], list(cured)
    for item in [x for x in mended if x not in items]:
        ways = {row.operands[:2] for statement in item.mended for row in trials.issued[statement]}
        cures_it = [x for x in cured if any(call.pipes in ways for _, call in x.change.inserted)]
        if cure := next(iter(cures_it or cured * all(not x.text for x in left)), None):
            reason, lines = f"{item.reason}; without it, {cure.reason}", tuple(sorted({*cure.sources, *item.sources}))
            cured[cured.index(cure)] = Item("add", reason, lines, together([item.change, cure.change]))
        elif not any(x.text for x in left):
            items.append(item._replace(kind="remove"))
    return [*items, *cured]


def _channels(row: Row) -> set[Channel]:
    if row.op is SET_FLAG or row.op is WAIT_FLAG:
        return {Flag(*row.operands)}
    is_in_block = is_cross_core_event(row) and row.operands.among == 1
    return set(map(event_number, row.operands.awaits + row.operands.raises)) if is_in_block else set()


def _surpluses(table: Table) -> dict[Channel, int]:
    """For each channel that does not pair up, by how many its sets outnumber its waits where they differ most."""
    balances, spare = Counter[tuple[Channel, Hashable]](), set[Channel]()
    uses, counts = np.unique(np.asarray(table.core, np.int64) * len(table.rows) + table.row, return_counts=True)
    for use, count in zip(uses.tolist(), counts.tolist(), strict=True):
        core, row = use // len(table.rows), table.rows[use % len(table.rows)]
        for channel in _channels(row):
            if isinstance(channel, Flag):
                balances[channel, core] += count if row.op is SET_FLAG else -count
            else:
                balances.update({(channel, name): count for name in row.operands.raises})
                balances.subtract({(channel, name): count for name in row.operands.awaits})
                spare |= {channel} if row.operands.may_stay else set()
    by_size = sorted(balances.items(), key=lambda balance: abs(balance[1]))
    return {channel: x for (channel, _), x in by_size if x < 0 or (x > 0 and channel not in spare)}


def _late(trace: Trace) -> set[Channel]:
    """The flags that are awaited before the program sets them. A pipe may get past that, but only by luck."""
    table, sets = trace.instrs.table, (x for x, wait, kind in trace.edges if x > wait and kind == EdgeKind.FLAG)
    return {channel for event in sets for channel in _channels(table.rows[table.row[event]])}


def _faults(trials: Trials) -> list[_Fault]:
    users, used = defaultdict[Channel, list[Statement]](list), dict[Statement, set[Channel]]()
    for statement, rows in trials.issued.items():
        used[statement] = {channel for row in rows for channel in _channels(row)}
        for channel in used[statement]:
            users[channel].append(statement)
    faults = list[_Fault]()

    def note(channel: Channel) -> bool:
        if any(channel in fault.channels for fault in faults):
            return False
        channels = {channel}
        while more := {other for x in channels for statement in users[x] for other in used[statement]} - channels:
            channels |= more
        statements = sorted({statement for x in channels for statement in users[x]}, key=lambda x: x.start)
        faults.append(_Fault(channels, tuple(statements)))
        return True

    for program in trials.wholes:
        for channel in _surpluses(program.table):
            note(channel)
    for program in trials.wholes:  # a loop that is neither primed nor drained has as many sets as waits
        while any(map(note, _first_stuck(program, Change(tuple(x for fault in faults for x in fault.statements))))):
            pass
    return faults


def _first_stuck(program: Program, change: Change) -> set[Channel]:
    trace = program.amended(change).trace
    if not trace.first_error:
        return set()
    table = trace.instrs.table
    return _channels(table.rows[table.row[np.setdiff1d(np.arange(len(table)), trace.instrs.events)[0]]])


def _best(trials: Trials, fault: _Fault, others: Change) -> tuple[AdviceKind, Change] | None:
    """A deletion if that is as good, or else the cheapest of the halves that leave the fewest races."""

    ways = {channel[:2] for channel in fault.channels if isinstance(channel, Flag)}

    def pairs_up(change: Change) -> bool:
        for program in trials.wholes:
            trace = program.amended(together([others, change])).trace
            if trials.are_used_up or not fault.channels.isdisjoint({*_surpluses(trace.instrs.table), *_late(trace)}):
                return False
            if any(doubled.pipes in ways for doubled in flags_set_twice(trace)):
                return False
        return True

    def hazards(change: Change) -> list[Hazard] | None:
        return trials.hazards(together([others, change]), is_whole=True)

    deletable = [x for x in fault.statements if is_deletable(x, trials.issued[x], trials.language)]
    whole, guard = Change(fault.statements), Guard(trials, [others], is_whole=True)
    can_all_go, hangs = len(deletable) == len(fault.statements), any(x.trace.first_error for x in trials.wholes)
    # A launch that hangs cannot show what its other flags are needed for.
    has_sets = any(row.op is SET_FLAG or row.op is SIGNAL for x in fault.statements for row in trials.issued[x])
    deletions = [Change((x,)) for x in deletable[::-1][:_MOST_TRIED]] + [whole] * (
        can_all_go and not (hangs and has_sets)
    )
    bare, ranked = hazards(whole), list[tuple[tuple[int, int], float, Change]]()
    for change in islice(filter(pairs_up, _halves(trials, fault, bare or [])), _MOST_TRIED):
        if (left := hazards(change)) is not None:
            both = together([others, change])
            doubts = trials.doubts(both) if change.inserted[0][1].is_between_cores else 0
            ranked.append(((len(left), doubts), trials.cycles(both, is_whole=True), change))
    fewest, least = min((x[:2] for x in ranked), default=((0, 0), inf))
    for change in dict.fromkeys(deletions):
        left = hazards(change) if pairs_up(change) else None
        if left is not None and len(left) <= fewest[0] and guard.allows(change):
            return "remove", change
    if ranked and not (can_all_go and bare and len(bare) < fewest[0]):
        return next(("add", x) for faults, cycles, x in ranked if faults == fewest and cycles <= least * AS_CHEAP)
    return ("add", whole) if can_all_go else None


def _halves(trials: Trials, fault: _Fault, bare: Sequence[Hazard]) -> Iterator[Change]:
    """Wherever a call would run just as often as one is missing. The `bare` races show where to look first."""
    if len(fault.channels) > 1:
        return
    (channel,) = fault.channels
    program, surplus = max(((x, _surpluses(x.table).get(channel, 0)) for x in trials.wholes), key=lambda x: abs(x[1]))
    if isinstance(channel, Flag):
        pairs = [flag(channel[:2], channel.event_id)]
    else:
        pipes = dict.fromkeys(pipe for x in bare if x.race.first.core != x.race.second.core for pipe in x.race.pipes)
        pairs = [pair for pipe in pipes for pair in event_calls(program.trace, pipe, pipe, channel)]
    if not surplus:
        for loop in filter(None, dict.fromkeys(x.outermost_loop for x in fault.statements)):
            yield from (Change((), ((Gap("before", loop), x), (Gap("after", loop), y))) for x, y in pairs)
        return
    sides: tuple[Side, Side] = ("before", "after") if surplus > 0 else ("after", "before")
    racing = [x.program.statement_of(x.events[surplus > 0]) for x in bare]
    suspects = dict.fromkeys([*racing, *fault.statements, *program.issued])
    step = 1 if isinstance(channel, Flag) else -1  # another core counts on an event, so it goes outside any branch
    for statement in dict.fromkeys(block for suspect in suspects for block in program.around(suspect)[::step]):
        for gap in (x for side in sides if program.runs_so_often(x := Gap(side, statement), abs(surplus))):
            yield from (Change.inserting(gap, call) for call in dict.fromkeys(pair[surplus > 0] for pair in pairs))


def _described(trials: Trials, fault: _Fault) -> str:
    surpluses = [(x, surplus) for each in trials.wholes for x, surplus in _surpluses(each.table).items()]
    channel, surplus = next((x for x in surpluses if x[0] in fault.channels), (min(fault.channels, key=str), 0))
    name = str(channel) if isinstance(channel, Flag) else f"event {channel} between the cube and the vector cores"
    if surplus > 0:
        return f"{name} is set more often than it is awaited"
    return f"{name} is awaited {'more often than' if surplus else 'before'} it is set, so the kernel hangs"
