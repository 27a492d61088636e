"""The advice for many launches. Those that share a line of source are taken together, as it must hold for them all."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import fields
from functools import cached_property
from typing import Any

from ptojax.advice import Plan
from ptojax.advice.items import Advice
from ptojax.cost.chips import Chip
from ptojax.errors import PtoError, SourceLine, counted, listing
from ptojax.isa.operands import Scalar
from ptojax.launch.advising import advised
from ptojax.launch.defaults import DEFAULTS
from ptojax.trace.trace import Trace

MOST_KEPT = 2_000_000
"""The instructions of all the different launches, which are kept until the run ends."""


class Adviser:
    def __init__(self) -> None:
        self._kept: dict[Hashable, Trace] = {}
        self._room = MOST_KEPT
        self._chip: Chip | None = None
        self._unseen: set[SourceLine] = set()
        self._passed_over: dict[str, None] = {}

    def add(self, trace: Trace) -> None:
        table, self._chip = trace.instrs.table, DEFAULTS.chip
        if trace.target.capacity is None:
            self._passed_over[f"{trace.name} has no advice on {trace.target}, which has no cost."] = None
        elif (key := _key(trace)) not in self._kept:
            if len(table) <= self._room:
                self._kept[key], self._room = trace, self._room - len(table)
                return
            self._unseen.update(table.sources)
            fault = f"a run's launches may have {MOST_KEPT:,} instructions together"
            self._passed_over[f"A launch of {trace.name} was left out, as {fault}. Its lines stay as they are."] = None

    def lines(self) -> Iterator[str]:
        for title, found in self._plans:
            yield from [f"{title} has no advice: {found}"] if isinstance(found, str) else plan_lines(title, found)
        yield from self._passed_over
        if not (self._kept or self._passed_over):
            yield "There was no launch to advise on."

    def as_json(self) -> dict[str, Any]:
        plans = [{"kernel": title} | plan_as_json(x) for title, x in self._plans if not isinstance(x, str)]
        refusals = [f"{title} has no advice: {x}" for title, x in self._plans if isinstance(x, str)]
        return {"kernels": plans, "remarks": [*refusals, *self._passed_over]}

    @cached_property
    def _plans(self) -> list[tuple[str, Plan | str]]:
        """Once the run has ended."""
        groups = list[tuple[set[Hashable], list[Trace]]]()
        for trace in self._kept.values():
            lines: set[Hashable] = {source[:2] for source in trace.instrs.table.sources}
            sharing = [group for group in groups if not lines.isdisjoint(group[0])]
            groups = [group for group in groups if lines.isdisjoint(group[0])]
            groups.append((lines.union(*(x for x, _ in sharing)), [*(x for _, own in sharing for x in own), trace]))
        return [(listing(dict.fromkeys(x.name for x in traces), "and"), self._plan(traces)) for _, traces in groups]

    def _plan(self, traces: list[Trace]) -> Plan | str:
        chip = self._chip if self._chip and {self._chip.target} == {x.target.name for x in traces} else None
        try:
            return advised(traces, chip, unseen=self._unseen)
        except PtoError as error:
            return str(error).splitlines()[0]


def _key(trace: Trace) -> Hashable:
    """Equal for launches that differ only in their data. The edges follow from the rest."""

    def plain(given: Any) -> Hashable:
        return given.dtype if isinstance(given, Scalar) else tuple(map(plain, given)) if type(given) is tuple else given

    table = trace.instrs.table
    columns = (x.tobytes() for x in (table.row, table.source, table.core, table.offset, table.distance))
    rows = tuple((row.op, *map(plain, row.operands)) for row in table.rows)
    others = (getattr(trace, x.name) for x in fields(trace) if x.name not in ("instrs", "edges", "parameters"))
    settings = (tuple(x.items()) if isinstance(x, Mapping) else x for x in others)
    return *settings, *columns, rows, tuple(table.sources), tuple(table.distances)


def plan_lines(title: str, plan: Plan) -> Iterator[str]:
    for advice in plan.advice:
        yield f"{advice._text}\n"
    yield from plan.remarks
    before, after = plan.cycles
    text = f"{title}: {counted(len(plan.advice), 'piece')} of advice." if plan.advice else f"{title}: no advice."
    if kinds := {advice.kind for advice in plan.advice} - {"buffer"}:
        but = " but the buffers" * (len(kinds) < len({advice.kind for advice in plan.advice}))
        text += f" Following all{but} takes it from {before:,.0f} to {after:,.0f} cycles ({after / before - 1:+.1%})."
    yield f"{text}\n{plan.basis}"


def plan_as_json(plan: Plan) -> dict[str, Any]:
    figures = {"cycles": plan.cycles[0], "cycles_after": plan.cycles[1], "basis": plan.basis}
    return figures | {"advice": list(map(_advice_as_json, plan.advice)), "remarks": plan.remarks}


def _advice_as_json(advice: Advice) -> dict[str, Any]:
    return {
        "kind": advice.kind,
        "cycles_saved": advice.cycles_saved,
        "lines": advice.lines,
        "files": [source.file for source in advice._sources],
        "message": advice._reason,
        "steps": advice._steps,
        "cautions": advice._cautions,
    }
