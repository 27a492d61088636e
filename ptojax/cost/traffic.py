"""What a launch moves to and from global memory, and how much of that misses the L2 cache."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray

from ptojax.isa.operands import Window
from ptojax.isa.regions import GLOBAL, Memory
from ptojax.trace.trace import Trace

Cache: TypeAlias = Literal["warm", "cold"]
CACHES: tuple[Cache, ...] = get_args(Cache)
_DISTANCES = 2 ** np.arange(10, 44.1, 0.25)
"""The bytes that may lie between two uses of one window. Each distance is rounded to one of these."""
_VAST = 1 << 33
"""A tensor of so many bytes may stand for a pointer of unknown length. It is taken to end with its last access."""


class Transfers(NamedTuple):
    """Those of one trace, in its order, as columns."""

    memories: list[Memory]
    memory: NDArray[np.int64]
    block: NDArray[np.int64]
    start: NDArray[np.int64]
    end: NDArray[np.int64]
    size: NDArray[np.float64]
    is_store: NDArray[np.bool_]

    @classmethod
    def of(cls, trace: Trace, bytes_of: Callable[[int], float]) -> Self:
        """`bytes_of` takes the number of a row in the trace's table, and gives the global memory that a use moves."""
        table, events = trace.instrs.table, np.asarray(trace.instrs.events, np.int64)
        used, rows = np.unique(np.asarray(table.row)[events], return_inverse=True)
        sizes, places = np.array(list(map(bytes_of, used.tolist())), float), np.zeros((len(used), 4), np.int64)
        memories: dict[Memory, int] = {}
        for index in np.flatnonzero(sizes).tolist():
            operands = table.rows[used[index]].operands
            window = operands.dst if (is_store := not isinstance(operands.src, Window)) else operands.src
            places[index] = memories.setdefault(window.memory, len(memories)), window.start, window.end, is_store
        moves = sizes[rows] > 0
        cores, offsets = (np.asarray(column)[events[moves]].astype(np.int64) for column in (table.core, table.offset))
        (memory, start, end, stores), blocks = places[rows[moves]].T, cores // (trace.cores // trace.blocks)
        return cls(list(memories), memory, blocks, start + offsets, end + offsets, sizes[rows[moves]], stores > 0)

    def only(self, chosen: NDArray[np.bool_]) -> "Transfers":
        columns: list[Any] = [column[chosen] for column in self[1:]]
        return Transfers(self.memories, *columns)

    def bounds(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Where the bytes that move start and end in each memory."""
        np.maximum.at(highest := np.zeros(len(self.memories), np.int64), self.memory, self.end)
        np.minimum.at(lowest := highest.copy(), self.memory, self.start)
        return lowest, highest

    def lengths(self) -> NDArray[np.float64]:
        """Of each memory, in bytes."""
        stated = np.array([x.size for x in self.memories], float)
        return np.where(stated < _VAST, stated, self.bounds()[1])

    def moved(self, chosen: Any = slice(None)) -> NDArray[np.float64]:
        """The bytes of each memory."""
        return np.bincount(self.memory[chosen], self.size[chosen], len(self.memories)).astype(float)

    def previous(self, *keys: NDArray[Any]) -> NDArray[np.int64]:
        """For each, the last one with the same window and the same `keys`, or -1."""
        columns = np.stack([self.start, self.memory, *keys])
        order, found = np.lexsort(columns), np.full(len(self.start), -1)
        is_again = (columns[:, order[1:]] == columns[:, order[:-1]]).all(axis=0)
        found[order[1:][is_again]] = order[:-1][is_again]
        return found


class Traffic:
    """Of a whole launch. Each of `parts` counts as often as its number of copies says.

    A window is known by where it starts. Blocks that share one are taken to use it at about the same time, so that only
    one of them can miss.
    """

    def __init__(
        self, parts: Sequence[tuple[Transfers, float]], blocks_at_once: int, sizes: Mapping[str, int] | None = None
    ) -> None:
        """`sizes` gives those of the tensors of which the parts saw only a corner."""
        self._parts, self._blocks_at_once, self._sizes = parts, blocks_at_once, sizes or {}
        self.moved = self._summed([transfers.moved() for transfers, _ in parts])
        self.tensors = [memory for memory in self.moved if memory.space == GLOBAL]
        self.total: float = sum(self.moved.values())

    def miss_shares(self, cache_bytes: Any, cache: Cache, xp: Any) -> Callable[[Memory | None], Any]:
        """Gives the share of a tensor's traffic that misses.

        Without `cache_bytes`, the first use of each byte misses and no other does, and all tensors share those alike.
        """
        if cache_bytes is None:
            fresh = sum(min(moved, self._size(memory)) for memory, moved in self.moved.items()) / (self.total or 1)
            return lambda _: fresh

        def missing(distance: Any, size: Any) -> Any:
            return xp.clip(distance / size - 1, 0, 1)

        size = xp.asarray(cache_bytes)
        first = 1 if cache == "cold" else missing(sum(self._footprints.values()), size)
        again = missing(_DISTANCES, size[..., None])
        shares = {}
        for tensor, footprint in self._footprints.items():
            if footprint and self.moved[tensor] > 0:
                missed = (footprint + self._rewritten[tensor]) * first + (again * self._reuses[tensor]).sum(axis=-1)
                shares[tensor] = xp.clip(missed / self.moved[tensor], 0, 1)
        return lambda tensor: shares.get(tensor, 0.0)  # type: ignore[arg-type]

    @cached_property
    def _footprints(self) -> dict[Memory, float]:
        """The distinct bytes of each tensor. A queue's entries come and go in a few slots, which stay in the cache."""
        distinct = self._summed([transfers.moved(transfers.previous() < 0) for transfers, _ in self._parts])
        return {x: min(max(size, 0), self._size(x)) * (x.space == GLOBAL) for x, size in distinct.items()}

    @cached_property
    def _rewritten(self) -> dict[Memory, float]:
        """The distinct bytes stored to a tensor that is read first. They go back to main memory as well."""

        def stored(transfers: Transfers) -> NDArray[np.float64]:
            is_read_first = np.zeros(len(transfers.memories))
            numbers, firsts = np.unique(transfers.memory, return_index=True)
            is_read_first[numbers] = ~transfers.is_store[firsts]
            return is_read_first * transfers.moved(transfers.is_store & (transfers.previous(transfers.is_store) < 0))

        summed = self._summed([stored(transfers) for transfers, _ in self._parts])
        return {x: min(max(size, 0), self._footprints[x]) for x, size in summed.items()}

    @cached_property
    def _reuses(self) -> dict[Memory, NDArray[np.float64]]:
        """For each tensor and distance, the bytes that are used again once the chip has touched so many others."""
        earlier = [transfers.previous(transfers.block) for transfers, _ in self._parts]
        own = self._summed([x.moved(before < 0) for (x, _), before in zip(self._parts, earlier, strict=True)])
        found = {x: np.zeros(len(_DISTANCES)) for x, size in self._footprints.items() if size}
        for (transfers, copies), before in zip(self._parts, earlier, strict=True):
            footprints = np.array([self._footprints[x] for x in transfers.memories])
            shares = footprints / np.maximum([own[x] for x in transfers.memories], np.maximum(footprints, 1))
            again, order = np.flatnonzero(before >= 0), np.argsort(transfers.block, kind="stable")
            distances, passed = np.zeros(len(again)), np.empty(len(order))
            for number in np.flatnonzero(footprints):
                passed[order] = np.cumsum((transfers.size * (transfers.memory == number))[order])
                between = (passed[again] - passed[before[again]]) * shares[number] * self._blocks_at_once
                distances += np.minimum(between, footprints[number])
            steps = np.searchsorted(_DISTANCES[:-1] * 2 ** (1 / 8), distances)
            for number in np.flatnonzero(footprints):
                sizes = transfers.size[again] * (transfers.memory[again] == number) * shares[number]
                found[transfers.memories[number]] += copies * np.bincount(steps, sizes, len(_DISTANCES))
        return found

    def _summed(self, each: Sequence[NDArray[np.float64]]) -> dict[Memory, float]:
        total: Counter[Memory] = Counter()
        for (transfers, copies), sizes in zip(self._parts, each, strict=True):
            total.update(dict(zip(transfers.memories, (copies * sizes).tolist(), strict=True)))
        return dict(total)

    @cached_property
    def _lengths(self) -> dict[Memory, float]:
        found: Counter[Memory] = Counter()
        for transfers, _ in self._parts:
            found |= Counter(dict(zip(transfers.memories, transfers.lengths().tolist(), strict=True)))
        return dict(found)

    def _size(self, memory: Memory) -> float:
        return self._sizes.get(str(memory.owner), self._lengths.get(memory, 0))
