"""Makes the calls of a fused program: gathers trips and their inputs, and puts the outputs in memory."""

from collections import defaultdict
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ptojax.engine.step.blocks import Port
from ptojax.engine.step.code_slots import code_slot
from ptojax.engine.step.forwarding import meeting
from ptojax.engine.step.fusion import Family
from ptojax.engine.step.memory import Access, Memories, aligned
from ptojax.engine.step.programs import Program, compiled
from ptojax.engine.step.schedule import Schedule, Site
from ptojax.numerics.dtypes import UNSIGNED


class _Wiring(NamedTuple):
    """How one site uses the program. Its writes come with the position of their output, and whether that is stacked."""

    words: NDArray[np.uint32]
    reads: list[tuple[Port, NDArray[Any]]]
    stacked_reads: list[tuple[Port, NDArray[Any]]]
    writes: list[tuple[Port, int, bool]]


class Caller:
    def __init__(self, family: Family, program: Program, schedule: Schedule, memories: Memories) -> None:
        self._program, self._schedule, self._memories, self._chained = program, schedule, memories, family.chained
        self._slot, self._can_fail, self._carried = code_slot(program), program.can_fail, program.link.carried
        self._words = aligned((program.most_trips, 1 + len(program.sizes) + program.scalar_words), np.uint32)
        self._inputs = {
            x: aligned((1 if x in self._carried else program.most_trips, *x.box), UNSIGNED[x.size].numpy)
            for x in program.inputs
        }
        self._operands = [self._words, *(x.view(np.uint32) if x.itemsize == 8 else x for x in self._inputs.values())]
        self._outputs = {term: (i, term not in program.link.replaced) for i, term in enumerate(program.outputs)}
        self._wirings = {site: self._wiring(site) for site in family.sites}
        self._watched = {port.memory for x in self._wirings.values() for port, _ in x.stacked_reads}

    def visits_from(self, first: int) -> range:
        """Those that one call can make. None may take from memory what an earlier one has yet to put there."""
        sites, firsts, offsets = self._schedule[:3]
        pending: defaultdict[int, set[tuple[Access, int]]] = defaultdict(set)
        stop = min(first + self._program.most_trips, len(sites))
        for visit in range(first + 1, stop):
            earlier, site = sites[visit - 1], sites[visit]
            if (earlier, site) not in self._chained:
                return range(first, visit)
            for step, memory, access in earlier.writes:
                if memory in self._watched:
                    pending[memory].add((access, offsets[firsts[visit - 1] + step] * access.is_global))
            for (step, memory, access), _ in self._wirings[site].stacked_reads if pending else ():
                offset = offsets[firsts[visit] + step] * access.is_global
                if any(meeting(access, write, offset - shift) for write, shift in pending.get(memory, ())):
                    return range(first, visit)
        return range(first, stop)

    def run(self, visits: range) -> bool:
        """False, with memory as it was, if a step has failed."""
        self._gather(visits)
        outputs = self._slot.call(partial(compiled, self._program), self._operands, len(visits))
        if self._can_fail and outputs.pop():
            return False
        self._scatter(visits, outputs)
        return True

    def _wiring(self, site: Site) -> _Wiring:
        words, given = np.zeros_like(self._words[0]), np.array([*site.block.sizes, *site.block.words], np.int64)
        words[1 : 1 + len(given)] = given
        reads = {port: self._inputs[x] for port, x in site.reads.items() if x in self._inputs}
        stacked = [(port, x) for port, x in reads.items() if site.reads[port] not in self._carried]
        return _Wiring(words, [*reads.items()], stacked, [(x, *self._outputs[term]) for x, term in site.writes.items()])

    def _gather(self, visits: range) -> None:
        (sites, firsts, offsets), read_into = self._schedule[:3], self._memories.read_into
        for trip, visit in enumerate(visits):
            wiring, first = self._wirings[sites[visit]], firsts[visit]
            self._words[trip] = wiring.words
            for (step, memory, access), stack in wiring.stacked_reads if trip else wiring.reads:
                read_into(stack[trip], memory, access, offsets[first + step])
        self._words[0, 0] = len(visits)

    def _scatter(self, visits: range, outputs: list[NDArray[Any]]) -> None:
        (sites, firsts, offsets), write, last = self._schedule[:3], self._memories.write, len(visits) - 1
        for trip, visit in enumerate(visits):
            for (step, memory, access), position, is_stacked in self._wirings[sites[visit]].writes:
                if is_stacked or trip == last:
                    bits = outputs[position][trip * is_stacked].view(access.word)
                    write(memory, access, offsets[firsts[visit] + step], bits)
