"""Deals a launch's blocks out to threads, where no byte that one thread writes is touched by another."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ptojax.engine.step.memory import Access, Memories
from ptojax.engine.step.schedule import Schedule, Site

MOST_SHARES = 8
"""Each has a bit in a byte. More would only wait for Python's interpreter lock."""


class _Touch(NamedTuple):
    step: int
    memory: int
    access: Access
    is_write: bool


def independent_shares(plan: Schedule, blocks: Sequence[int], memories: Memories, most: int) -> list[Schedule]:
    """At least two that can run at once and give the same bits, or none. `blocks` has the block of each core."""
    touches = {site: [*_touches(site)] for site in dict.fromkeys(plan.sites)}
    if any(site.steps[step].action.step.is_output for site in touches for step in site.block.steps):
        return []
    shares = _dealt(plan, np.array(blocks)[plan.cores[plan.firsts]], min(most, MOST_SHARES))
    on_chip = [{x.memory for site in set(y.sites) for x in touches[site] if not x.access.is_global} for y in shares]
    if len(shares) < 2 or any(a & b for a, b in combinations(on_chip, 2)):
        return []
    stored = {x.memory for each in touches.values() for x in each if x.is_write and x.access.is_global}
    in_stored = {site: [x for x in each if x.memory in stored] for site, each in touches.items()}
    if not _keep_apart(shares, in_stored, {x: memories.numbered[x].size for x in stored}):
        return []
    for number in stored:
        memories.own(number)  # two threads would each make a copy
    return shares


def _touches(site: Site) -> Iterator[_Touch]:
    for step in site.block.steps:
        action, sources, destinations = site.steps[step]
        reads = zip(sources, action.reads, strict=True)
        yield from (_Touch(step, number, x, False) for number, x in reads if isinstance(x, Access))
        yield from (_Touch(step, number, x, True) for number, x in zip(destinations, action.writes, strict=True))


def _dealt(plan: Schedule, blocks: NDArray[np.int64], most: int) -> list[Schedule]:
    """The longest block goes first, to the share that has the fewest visits so far."""
    lengths, loads = np.bincount(blocks), np.zeros(most, np.int64)
    share_of = np.zeros_like(lengths)
    for block in np.argsort(-lengths, kind="stable"):
        share_of[block] = loads.argmin()
        loads[share_of[block]] += lengths[block]
    return [plan.only(np.flatnonzero(share_of[blocks] == share).tolist()) for share in np.flatnonzero(loads)]


def _keep_apart(shares: Sequence[Schedule], touches: dict[Site, list[_Touch]], sizes: dict[int, int]) -> bool:
    """Each share sets its bit in a mark for every byte that it stores. Nothing that it touches may have another's."""
    marks = {number: np.zeros(size, np.uint8) for number, size in sizes.items()}
    windows = [(1 << bit, *x) for bit, share in enumerate(shares) for x in _windows(share, touches).items()]
    for bit, (number, access, is_write), offsets in sorted(windows, key=lambda window: not window[1][2]):
        own = np.full(access.word.itemsize, bit, np.uint8).view(access.word)
        if access.end + max(offsets) > sizes[number]:
            return False
        for offset, block in product(offsets, access.blocks):
            view = block.over(marks[number], access.region.base + offset, access.word)
            if np.bitwise_or.reduce(view, axis=None) & ~own:
                return False
            if is_write:
                view[...] = own
    return True


def _windows(share: Schedule, touches: dict[Site, list[_Touch]]) -> dict[tuple[int, Access, bool], set[int]]:
    """The distinct offsets of each."""
    found: defaultdict[tuple[int, Access, bool], set[int]] = defaultdict(set)
    for site, first in zip(share.sites, share.firsts, strict=True):
        for touch in touches[site]:
            found[touch[1:]].add(share.offsets[first + touch.step])
    return found
