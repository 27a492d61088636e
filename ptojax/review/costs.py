"""The costs of many launches, by kernel."""

import os
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from ptojax.cost.chips import Chip
from ptojax.cost.launch import price
from ptojax.cost.perfetto import VERSION, moved_events, slice_event
from ptojax.errors import PtoError
from ptojax.trace.trace import Trace

MOST_DRAWN = 500_000
"""The instructions in one launch's timeline. Perfetto's page runs out of memory at a few times as many."""
HEADINGS = "kernel", "chip", "bottleneck", "most traffic", "launches", "total us", "longest us", "its cycles", "assumed"
TEXT_COLUMNS = 4


class KernelId(NamedTuple):
    name: str
    file: str
    chip: str


class Priced(NamedTuple):
    kernel: KernelId
    figures: dict[str, Any]


class Costs:
    def __init__(self, draws: bool) -> None:
        self._draws = draws
        self._launches: list[tuple[Priced, str | None]] = []
        """In order, each with its test."""
        self._drawn: dict[KernelId, tuple[Priced, list[dict[str, Any]]]] = {}
        """Of each kernel, the longest launch that is short enough to draw, with its events."""
        self._unpriced: dict[tuple[str, str], int] = {}

    def priced(self, trace: Trace, chip: Chip | None) -> Priced | str:
        """Or else why it has no price."""
        try:
            estimate = price(trace, chip)
        except PtoError as error:
            return error._message
        names = "cores", "cycles", "time_us", "bottleneck", "pipes", "assumed_share"
        figures = {name: getattr(estimate, name) for name in names} | {"traffic": estimate._traffic}
        file = next((source.file for source in trace.instrs.table.sources), "")
        priced = Priced(KernelId(trace.name, file, estimate.chip.name), figures)
        if self._draws and len(trace.instrs) <= MOST_DRAWN and self._is_longest(priced):
            self._drawn[priced.kernel] = priced, estimate.perfetto()["traceEvents"]
        return priced

    def add(self, name: str, priced: Priced | str, test: str | None) -> None:
        if isinstance(priced, str):
            self._unpriced[name, priced] = self._unpriced.get((name, priced), 0) + 1
        else:
            self._launches.append((priced, test))

    def merge(self, other: "Costs") -> None:
        self._launches += other._launches
        self._drawn |= {kernel: drawn for kernel, drawn in other._drawn.items() if self._is_longest(drawn[0])}
        for key, count in other._unpriced.items():
            self._unpriced[key] = self._unpriced.get(key, 0) + count

    def rows(self) -> Iterator[list[str]]:
        """For a table under `HEADINGS`."""
        kernels = self._by_kernel()
        files = defaultdict[str, set[str]](set)
        for kernel in kernels:
            files[kernel["kernel"]].add(kernel["file"])
        for kernel in kernels:
            longest = kernel["longest"]
            name = f"{os.path.relpath(kernel['file'] or '.')}:" * (len(files[kernel["kernel"]]) > 1) + kernel["kernel"]
            tensor = max(longest["traffic"], key=longest["traffic"].get, default="none")
            times = f"{kernel['time_us']:,.2f}", f"{longest['time_us']:,.2f}", f"{longest['cycles']:,.0f}"
            texts = name, kernel["chip"], longest["bottleneck"] or "none", tensor
            yield [*texts, f"{kernel['launches']:,}", *times, f"{longest['assumed_share']:.0%}"]

    def remarks(self) -> Iterator[str]:
        for (name, reason), count in self._unpriced.items():
            yield f"{name} has no cost in {count:,} of its launches: {reason}"
        if not (self._launches or self._unpriced):
            yield "There was no launch to price."
        for kernel in dict.fromkeys(priced.kernel for priced, _ in self._launches) if self._draws else ():
            if kernel not in self._drawn:
                yield f"The timeline has no instructions of {kernel.name}, as it issues over {MOST_DRAWN:,}."

    def as_json(self) -> dict[str, Any]:
        return {
            "kernels": self._by_kernel(),
            "launches": [
                _described(priced.kernel) | {"test": test} | priced.figures for priced, test in self._launches
            ],
            "unpriced": [{"kernel": x[0], "reason": x[1], "launches": count} for x, count in self._unpriced.items()],
        }

    def perfetto(self) -> dict[str, Any]:
        """Every launch in turn, and under the longest of each kernel its instructions."""
        events: list[dict[str, Any]] = [{"ph": "M", "name": "process_name", "pid": 0, "args": {"name": "launches"}}]
        start, process, undrawn = 0.0, 1, dict(self._drawn)
        for priced, test in self._launches:
            name, figures = priced.kernel.name, priced.figures
            events.append(slice_event(name, start, figures["time_us"], 0, 0, cycles=figures["cycles"], test=test))
            if priced.kernel in undrawn and undrawn[priced.kernel][0] == priced:
                events += moved_events(undrawn.pop(priced.kernel)[1], start, process, name)
                process = 1 + max(event["pid"] for event in events)
            start += figures["time_us"]
        return {"traceEvents": events, "displayTimeUnit": "ns", "otherData": {"version": VERSION}}

    def _is_longest(self, priced: Priced) -> bool:
        rival = self._drawn.get(priced.kernel)
        return rival is None or priced.figures["cycles"] > rival[0].figures["cycles"]

    def _by_kernel(self) -> list[dict[str, Any]]:
        """The one that takes longest in all comes first."""
        launches = defaultdict[KernelId, list[dict[str, Any]]](list)
        for priced, test in self._launches:
            launches[priced.kernel].append({"test": test} | priced.figures)
        kernels = [
            _described(kernel)
            | {"launches": len(each), "longest": max(each, key=lambda figures: figures["cycles"])}
            | {name: sum(figures[name] for figures in each) for name in ("cycles", "time_us")}
            for kernel, each in launches.items()
        ]
        return sorted(kernels, key=lambda kernel: (-kernel["time_us"], kernel["kernel"]))


def _described(kernel: KernelId) -> dict[str, Any]:
    return {"kernel": kernel.name, "file": kernel.file, "chip": kernel.chip}
