"""Chooses which blocks of a launch to record, by what those so far have issued."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice
from math import prod

import numpy as np

from ptojax.builder.signals import is_within_block
from ptojax.cost.chips import Chip
from ptojax.cost.extension import Sample
from ptojax.cost.workload import cores_needed, room_for
from ptojax.errors import PtoError
from ptojax.isa.operands import Window
from ptojax.isa.regions import GLOBAL, Memory
from ptojax.isa.tile.queues import SIGNAL
from ptojax.isa.tile.sync import SYNCALL
from ptojax.launch.lanes import Lanes, Profile
from ptojax.launch.reader import Reads
from ptojax.trace.recorder import Recorder
from ptojax.trace.sorts import Sorts
from ptojax.trace.table import Row
from ptojax.trace.trace import Trace

MOST_IN_ALL = 8
"""The blocks that are recorded may together have this many times `max_instructions`, and each of them once."""
_MARGIN = 1.25
"""By so much may a forecast of a launch's length be too high."""
_DEAR = 1_000_000
"""Once so many instructions are recorded, and the first and last cores agree, no others are tried."""
_FEW_LANES = 4


class NeedsEveryBlock(BaseException):
    """Ends a recording that has begun to skip blocks. It is no `Exception`, so that no front end takes it for one."""


class Survey:
    """It records every block, in order, if they seem to have no more than `thorough` instructions together."""

    def __init__(self, chip: Chip, thorough: float, confirmed_up_to: int = 0) -> None:
        """It tries fewer cores of a launch of up to `confirmed_up_to` instructions, as a whole trace will test that."""
        self.chip, self._thorough, self._confirmed_up_to = chip, thorough, confirmed_up_to
        self._done: dict[int, tuple[int, int]] = {}
        """By block, where its instructions start and end in the table."""
        self._lanes: Lanes | None = None
        self.is_whole = True

    def blocks(self, recorder: Recorder, reads: Reads) -> Iterator[int]:
        """A front end may record a launch several times. The last counts."""
        self._recorder, self._reads, self._sorts = recorder, reads, Sorts(recorder.table)
        self._count, self._done, self._lanes = recorder.core_ids[-1].block + 1, {}, None
        for block in self._chosen():
            first, most = len(recorder.table), recorder.max_instructions
            recorder.limit = min(first + most, MOST_IN_ALL * most)
            yield block
            self._done[block] = first, len(recorder.table)
        recorder.limit = max(recorder.limit, recorder.max_instructions)
        self.is_whole = self._lanes is None and len(recorder.table) <= recorder.max_instructions

    def sample(self, trace: Trace) -> Sample:
        """Of the recording that has ended, or of a whole trace that the kernel had kept."""
        count = room_for(trace.blocks, cores_needed(trace), self.chip)
        meets = any(_meets_others(row, trace.blocks) for row in trace.instrs.table.rows)
        if lanes := self._lanes:
            if count != lanes.count or (meets and trace.first_error):
                raise NeedsEveryBlock
            sorts = self._sorts
        else:
            lanes, sorts, table = Lanes(count), Sorts(trace.instrs.table), trace.instrs.table
            cores, rows, each = np.asarray(table.core), np.asarray(table.row), trace.cores // trace.blocks
            order = np.argsort(places := cores // each % count, kind="stable")
            for lane, own in enumerate(np.split(order, np.searchsorted(places[order], range(1, count)))):
                lanes.add(lane, _profile(rows[own], cores[own] % each, sorts))
        blocks = {lane: range(lane, trace.blocks, count) for lane in lanes.profiles}
        together = [block for own in blocks.values() for block in own]
        slowest = [together] if meets else [list(blocks[lane]) for lane in lanes.heaviest()]
        varied = together if meets else [block for lane in lanes.varied() for block in blocks[lane]]
        copies = {blocks[lane]: count for lane, count in lanes.copies().items()}
        return Sample(trace, sorts, copies, slowest, varied, meets, lanes.is_counted, lanes.instructions)

    def _chosen(self) -> Iterator[int]:
        recorder, table = self._recorder, self._recorder.table
        for block in range(self._count):
            yield block
            forecast = len(table) * self._count / (block + 1) / _MARGIN
            if block + 1 < self._count and max(forecast, len(table)) > self._thorough:
                if recorder.settle() and self._room() > _FEW_LANES:
                    yield from self._some()
                else:
                    yield from range(block + 1, self._count)
                return

    def _room(self) -> int:
        is_mixed = self._recorder.core_ids[0].kind is not None
        has_cube = is_mixed or any(row.op.cost_class == "cube" for row in self._recorder.table.rows)
        return room_for(self._count, "cube" if has_cube else "vector", self.chip)

    def _some(self) -> Iterator[int]:
        table, most = self._recorder.table, self._recorder.max_instructions
        self._lanes = lanes = Lanes(count := self._room())
        last, reads = (self._count - 1) % count, len(self._reads)
        for lane in (*islice(self._done, count), last, (last + 1) % count, count - 1):
            yield from self._lane(lanes, lane)
        if len(table) < _DEAR or lanes.classes > 1:
            yield from self._lane(lanes, 1)
        if lanes.instructions > self._confirmed_up_to or not self._fill_a_result(lanes):
            for lane in lanes.spread() if len(table) < _DEAR or lanes.classes > 1 else ():
                yield from self._lane(lanes, lane)
            for lane in lanes.doubtful():
                yield from self._lane(lanes, lane)

        forecast = lanes.instructions
        meets_in_waves = count < self._count and any(_meets_others(row, self._count) for row in table.rows)
        follows_data = len(self._reads) > reads and forecast <= 2 * most
        if not lanes.is_regular and forecast > MOST_IN_ALL * most:
            fault = f"the kernel issues about {forecast} instructions, and its cores differ too much to be sampled"
            raise PtoError(f"{fault}; raise the limit with max_instructions=")
        if not lanes.is_regular or meets_in_waves or follows_data or forecast <= self._thorough * _MARGIN:
            raise NeedsEveryBlock

    def _fill_a_result(self, lanes: Lanes) -> bool:
        stored: defaultdict[Memory, dict[int, int]] = defaultdict(lambda: dict.fromkeys(lanes.profiles, 0))
        for lane, profile in lanes.profiles.items():
            for (_, sort), count in profile.items():
                window = getattr(self._sorts.models[sort].operands, "dst", None)
                if type(window) is Window and window.memory.space == GLOBAL:
                    stored[window.memory][lane] += count * prod(window.shape) * window.dtype.size
        largest = max(stored, key=lambda memory: memory.size, default=None)
        return largest is not None and lanes.add_up_to(largest.size, stored[largest])

    def _lane(self, lanes: Lanes, lane: int) -> Iterator[int]:
        if lane in lanes.profiles:
            return
        blocks, table = range(lane, self._count, lanes.count), self._recorder.table
        for block in blocks:
            if block not in self._done:
                yield block
                if not self._recorder.settle():
                    raise NeedsEveryBlock
        rows, cores = (
            np.concatenate([np.asarray(column[slice(*self._done[block])]) for block in blocks])
            for column in (table.row, table.core)
        )
        lanes.add(lane, _profile(rows, cores % (len(self._recorder.core_ids) // self._count), self._sorts))


def _profile(rows: np.ndarray, members: np.ndarray, sorts: Sorts) -> Profile:
    """`members` says which core of its block issued each row."""
    keys, counts = np.unique(sorts.of_rows()[rows] * 3 + members, return_counts=True)
    found: Profile = Counter()
    for key, count in zip(keys.tolist(), counts.tolist(), strict=True):
        sort, member = divmod(key, 3)
        found[(member, sorts.models[sort].pipe, sorts.models[sort].op), sort] = count
    return found


def _meets_others(row: Row, blocks: int) -> bool:
    """Whether it may wait for another block."""
    if row.op is not SIGNAL or row.operands.among == 1:
        return row.op is SYNCALL and blocks > 1
    return blocks > 1 and not all(is_within_block(name) for name in (*row.operands.awaits, *row.operands.raises))
