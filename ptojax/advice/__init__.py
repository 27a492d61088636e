"""The synchronisation that a kernel needs, and no more.

It has no model of its own. It changes the trace as a change to the source would, and asks `check` and `cost` again.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import starmap
from typing import NamedTuple

from ptojax.advice.buffers import buffer_items
from ptojax.advice.cautions import Cautions
from ptojax.advice.changes import Change, together
from ptojax.advice.cures import cures
from ptojax.advice.halves import mends, with_cures
from ptojax.advice.ids import Ids
from ptojax.advice.items import Advice, Item
from ptojax.advice.notation import steps
from ptojax.advice.outline import Sources
from ptojax.advice.pruning import pruned
from ptojax.advice.trials import Hazard, Shortener, Subject, Trials
from ptojax.advice.turns import left_to_timing
from ptojax.check import races_in
from ptojax.check.memory_effects import effects_of
from ptojax.cost import chips
from ptojax.cost.chips import ChipLike
from ptojax.cost.traffic import Cache
from ptojax.errors import SourceLine, counted, listing
from ptojax.trace.rescheduling import rescheduled
from ptojax.trace.toolchain import is_ordered_by_hand, unplaced
from ptojax.trace.trace import Trace

_PRICED_WHOLE = 400_000
"""Items are priced on the whole trace until so many instructions have been, and the rest on excerpts."""
_FEWEST_PRICED = 4


class Plan(NamedTuple):
    advice: list[Advice]
    """What saves most comes first."""
    change: Change
    """All of it but the buffers."""
    cycles: tuple[float, float]
    """Of all the launches, before and after that change. A launch that hangs is priced without the waits at fault."""
    remarks: list[str]
    """What has been left without advice, and why."""
    basis: str
    cures_all: bool


def plan(
    traces: Sequence[Trace], chip: ChipLike, cache: Cache, shorten: Shortener, unseen: Collection[SourceLine] = ()
) -> Plan:
    """For launches of one kernel. Others have run the `unseen` lines, which therefore stay."""
    for trace in traces:
        if error := next((x for x in trace.findings if x._stops_run and x.kind != "deadlock"), None):
            raise error._as_error()
    sources, priced_on = Sources(traces[0].language), [chips.chip(chip, trace.target.name) for trace in traces]
    traces = _as_ordered_by_hand(traces) or traces
    trials = Trials([Subject(*each, cache, sources, shorten) for each in zip(traces, priced_on, strict=True)])
    mended, suspects = mends(trials)
    ids, base = Ids(trials), together(x.change for x in mended)
    unstuck = suspects if any(trace.first_error for trace in traces) else Change()
    _require_an_end(trials, base)
    before = trials.cycles(unstuck, is_whole=True, may_hang=False)
    cured, hazards = cures(trials, ids, base)
    adding = with_cures(trials, mended, cured, hazards)
    added = together(x.change for x in adding)
    _require_an_end(trials, added)
    doubts = list(_doubts(trials, hazards))
    bases = [*dict.fromkeys([added, together(x.change for x in adding if x.kind == "remove"), Change()])]
    pruning = [] if doubts else pruned(trials, ids, bases, {*suspects.deleted, *map(sources.at, unseen)})

    change = together(x.change for x in (*adding, *pruning))
    after = trials.cycles(change, is_whole=True, may_hang=False)
    savings = _savings(trials, [*adding, *pruning], unstuck)
    if not (doubts or mended or trials.are_used_up or any(call.is_between_cores for _, call in added.inserted)):
        savings += buffer_items(trials, after)
    cautions, basis = Cautions(trials, sources, added, pruning), _basis(traces, [x.name for x in priced_on])
    basis += _about_timing(trials, unstuck, change) if change.inserted or pruning else ""

    def told(item: Item, saved: float) -> Advice:
        words = tuple(steps(item.change, traces[0], item.sources[0].file)), tuple(cautions.about(item)), basis
        return Advice(item.kind, saved, item.reason, item.sources, *words)

    advice = sorted(starmap(told, savings), key=lambda x: (-x.cycles_saved, x._sources))
    remarks = [*(_uncured(x) for x in hazards if x.text), *doubts]
    remarks += ["The search has reached its limit, so there may be more to gain or to cure."] * trials.are_used_up
    return Plan(advice, change, (before, after), remarks, basis, not any(x.text for x in hazards))


def _require_an_end(trials: Trials, change: Change) -> None:
    """A deadlock that cannot be mended is an error, as it is for `cost`."""
    for program in trials.wholes:
        program.amended(change).trace.runnable()


def _as_ordered_by_hand(traces: Sequence[Trace]) -> list[Trace] | None:
    """Assembly without flags is left to the assembler, unless it places its tiles and its barriers order them all."""
    found = []
    for trace in traces:
        rows = trace.instrs.distinct_rows()
        has_barriers = any(row.op.cost_class == "sync" for row in rows)
        if not (trace.is_synchronised_by_toolchain and has_barriers) or any(unplaced(x, trace.target) for x in rows):
            return None
        trace = rescheduled(replace(trace, is_synchronised_by_toolchain=False, nesting={}), trace.instrs.table)
        found.append(trace)
        if trace.first_error or any(x.severity == "error" for _, x in races_in(trace, effects_of(trace)).findings):
            return None
    return found


def _doubts(trials: Trials, hazards: Sequence[Hazard]) -> Iterator[str]:
    """Why nothing is removed or narrowed, if so."""
    for race in (x.race for x in hazards if x.race.first.core != x.race.second.core and not all(x.race.writes)):
        fault = f"{race.first.source} and {race.second.source} race between cores"
        yield f"Nothing is removed, since {fault}, and may be ordered in a way that check cannot see."
        return
    assembled = [(x.unplaced, x.trace.target.capacity or {}) for x in trials.wholes if is_ordered_by_hand(x.trace)]
    if any(size > capacity[space] for sizes, capacity in assembled for (space, _), size in sizes.items()):
        yield "Nothing is removed, since the assembler must let some tiles share bytes, and it alone knows which."


def _savings(trials: Trials, items: Sequence[Item], base: Change) -> list[tuple[Item, float]]:
    """Of each item alone, on top of `base`, which deletes what would hang."""

    def saved(item: Item, is_whole: bool) -> float:
        mended = {*item.change.deleted, *item.mended}
        changed = together([Change(tuple(x for x in base.deleted if x not in mended)), item.change])
        return trials.cycles(base, is_whole) - trials.cycles(changed, is_whole)

    ranked = sorted(items, key=lambda item: -abs(saved(item, is_whole=False)))
    count = max(_PRICED_WHOLE // max(trials.length, 1), _FEWEST_PRICED)
    return [(item, round(saved(item, is_whole=place < count), 2) or 0.0) for place, item in enumerate(ranked)]


def _basis(traces: Sequence[Trace], chip_names: Sequence[str]) -> str:
    launches = "1 launch" if len(traces) == 1 else f"{len(traces):,} launches"
    blocks, on = max(trace.blocks for trace in traces), listing(dict.fromkeys(chip_names), "and")
    cores = counted(blocks, "block" if traces[0].core_ids[0].kind else "core")
    cores = f"up to {cores}" if any(trace.blocks < blocks for trace in traces) else cores
    return f"This rests on {launches} on {cores}, priced for {on}. Other arguments may take other paths."


def _about_timing(trials: Trials, before: Change, after: Change) -> str:
    old, new = (
        {x for each in trials.programs(False) for x in left_to_timing(each.amended(change).trace)}
        for change in (before, after)
    )
    if not (flags := sorted(new - old)):
        return ""
    return f" Once all is followed, only timing keeps {listing(flags)} from being set again before its wait has run."


def _uncured(hazard: Hazard) -> str:
    first, second = hazard.race.first.source, hazard.race.second.source
    return f"No flag or barrier was found that cures the race between {first} and {second}; see what check says of it."
