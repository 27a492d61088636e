"""Both vector cores of a block run the same code unless it tells them apart, and then they write the same values."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Iterator
from functools import cached_property
from itertools import takewhile
from typing import Any

import numpy as np

from ptojax.isa.operands import Scalar, TileRef, Window
from ptojax.isa.regions import Memory
from ptojax.trace.trace import Trace


class Twins:
    def __init__(self, trace: Trace) -> None:
        self._core_ids, self._table = trace.core_ids, trace.instrs.table
        self._agreements: dict[int, int] = {}
        """By the first of two cores, for how many instructions they work alike."""

    def are_alike(self, *events: int) -> bool:
        """Whether these are the two vector cores of a block, and have done the same to the same data so far."""
        cores = [self._table.core[event] for event in events]
        if (first := min(cores)) + 1 != max(cores) or not self._core_ids[first + 1].sub_block:
            return False
        if first not in self._agreements:
            self._agreements[first] = self._agreement(first)
        places = (bisect_left(self._work[core], event) for core, event in zip(cores, events, strict=True))
        return max(places) < self._agreements[first]

    @cached_property
    def _work(self) -> defaultdict[int, list[int]]:
        """By core, the events of what touches memory."""
        found = defaultdict(list)
        for event, row, core, _ in self._table.program().uses():
            if row.op.cost_class not in ("sync", "none"):
                found[core].append(event)
        return found

    def _agreement(self, first: int) -> int:
        cores = first, first + 1
        from_cube = ([*self._described(self._sent_to(core, first - 1), core)] for core in cores)
        if next(from_cube) != next(from_cube):
            return 0
        pairs = zip(*(self._described(self._work[core], core) for core in cores), strict=False)
        return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))

    def _sent_to(self, core: int, cube: int) -> list[int]:
        results = (
            getattr(self._table.rows[self._table.row[event]].operands, "dst", None) for event in self._work[cube]
        )
        pairs = zip(self._work[cube], results, strict=True)
        return [event for event, dst in pairs if isinstance(dst, TileRef) and dst.memory.core == core]

    def _described(self, events: list[int], core: int) -> Iterator[Hashable]:
        """Without what only names the core or its tiles."""
        numbers: dict[Memory, int] = {}

        def plain(given: Any) -> Any:
            if isinstance(given, TileRef | Window):
                memory = given.memory
                is_own = memory.core == core or (memory.is_private and memory.core is not None)
                place = (memory.space, numbers.setdefault(memory, len(numbers))) if is_own else memory
                return place, given[2:] if isinstance(given, TileRef) else given[1:]
            if isinstance(given, Scalar):
                return given.dtype, given.value.tobytes() if isinstance(given.value, np.ndarray) else id(given.value)
            return tuple(map(plain, given)) if type(given) is tuple else given

        for instr in map(self._table.instr, events):
            named = zip(instr.operands._fields, instr.operands, strict=True)
            yield instr.op, tuple(plain(given) for name, given in named if name not in ("awaits", "raises"))
