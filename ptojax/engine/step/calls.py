"""Makes the calls of a fused program: gathers trips and their inputs, and puts the outputs in memory."""

from collections import defaultdict

import numpy as np

from ptojax.engine.step.actions import code_slot
from ptojax.engine.step.forwarding import meeting
from ptojax.engine.step.fusion import Family
from ptojax.engine.step.memory import Access, Memories, aligned
from ptojax.engine.step.programs import Program, compiled
from ptojax.engine.step.schedule import Schedule
from ptojax.numerics.dtypes import UNSIGNED


class Caller:
    def __init__(self, family: Family, program: Program, schedule: Schedule, memories: Memories) -> None:
        self._program, self._schedule, self._memories, self._chained = program, schedule, memories, family.chained
        self._slot, self._can_fail = code_slot(program), program.can_fail
        self._outputs = {value: position for position, value in enumerate(program.outputs)}
        self._replaced = program.link.replaced if program.link else frozenset()
        self._stacked = [i for i in range(len(program.body.inputs)) if not program.is_carried(i)]
        self._watched = {site.reads[i].memory for site in family.sites for i in self._stacked}
        blocks = {site.block for site in family.sites}
        self._rows = {x: np.array([0, *x.sizes, *x.words], np.int64).astype(np.uint32) for x in blocks}
        self._words = aligned((program.most_trips, len(self._rows[blocks.pop()])), np.uint32)
        self._inputs = [
            aligned((1 if program.is_carried(i) else program.most_trips, *x.box), UNSIGNED[x.size].numpy)
            for i, x in enumerate(program.body.inputs)
        ]
        self._operands = [x.view(np.uint32) if x.itemsize == 8 else x for x in self._inputs]

    def visits_from(self, first: int) -> range:
        """Those that one call can make. None may take from memory what an earlier one has yet to put there."""
        sites, firsts, offsets, _ = self._schedule
        pending: defaultdict[int, set[tuple[Access, int]]] = defaultdict(set)
        stop = min(first + self._program.most_trips, len(sites))
        for visit in range(first + 1, stop):
            earlier, site = sites[visit - 1], sites[visit]
            if (earlier, site) not in self._chained:
                return range(first, visit)
            for step, memory, access, _ in earlier.writes:
                if memory in self._watched:
                    pending[memory].add((access, offsets[firsts[visit - 1] + step] * access.is_global))
            for position in self._stacked if pending else ():
                step, memory, access, _ = site.reads[position]
                offset = offsets[firsts[visit] + step] * access.is_global
                if any(meeting(access, write, offset - shift) for write, shift in pending.get(memory, ())):
                    return range(first, visit)
        return range(first, stop)

    def run(self, visits: range) -> bool:
        """False, with memory as it was, if a step has failed."""
        self._gather(visits)
        if self._slot.code is None:
            self._slot.code = compiled(self._program, self._words, self._operands)
        outputs = [*map(np.asarray, self._slot.code(self._words, *self._operands))]
        if self._can_fail and outputs.pop():
            return False
        (sites, firsts, offsets, _), write = self._schedule, self._memories.write
        for trip, visit in enumerate(visits):
            for step, memory, access, value in sites[visit].writes:
                is_replaced = value in self._replaced
                if not is_replaced or visit == visits[-1]:
                    bits = outputs[self._outputs[value]][0 if is_replaced else trip]
                    write(memory, access, offsets[firsts[visit] + step], bits.view(access.word))
        return True

    def _gather(self, visits: range) -> None:
        (sites, firsts, offsets, _), read_into = self._schedule, self._memories.read_into
        for trip, visit in enumerate(visits):
            site = sites[visit]
            self._words[trip] = self._rows[site.block]
            for position in self._stacked if trip else range(len(site.reads)):
                step, memory, access, _ = site.reads[position]
                read_into(self._inputs[position][trip], memory, access, offsets[firsts[visit] + step])
        self._words[0, 0] = len(visits)
