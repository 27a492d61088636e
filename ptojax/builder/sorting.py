"""The raw sort and merge, which are given pointers and counts of records in place of tiles."""

from collections.abc import Sequence

from ptojax.builder.core import CoreBuilder
from ptojax.builder.fractals import row_at
from ptojax.builder.tiles import unplaced
from ptojax.errors import PtoError
from ptojax.isa.operands import TileRef, Window
from ptojax.isa.tile.raw import MERGE_BLOCKS, MERGE_LISTS, SORT_RUNS
from ptojax.isa.tile.sort import RECORD_BYTES, RUN
from ptojax.numerics.dtypes import U16, U32, DType
from ptojax.targets import BLOCK_BYTES

List = tuple[Window, int]
"""Its start, and the number of its records."""


def _records(pointer: Window, count: int, dtype: DType) -> TileRef:
    return row_at(pointer, count * RECORD_BYTES // dtype.size, dtype)


def sort_runs(builder: CoreBuilder, dst: Window, src: Window, indices: Window, runs: int) -> None:
    if count := runs * RUN:
        tiles = _records(dst, count, src.dtype), row_at(src, count, src.dtype), row_at(indices, count, U32)
        builder.issue(SORT_RUNS, SORT_RUNS.pack(*tiles))


def merge_lists(builder: CoreBuilder, dst: Window, lists: Sequence[List], stops_early: bool) -> TileRef:
    """Gives a tile that then says how many records were taken from each list."""
    counts = unplaced(builder, (1, BLOCK_BYTES // U16.size), U16)._replace(valid=(1, 4))
    sources = (_records(*x, dst.dtype) for x in lists)
    merged = _records(dst, sum(count for _, count in lists), dst.dtype)
    builder.issue(MERGE_LISTS, MERGE_LISTS.pack(merged, counts, *sources, exhausted=stops_early))
    return counts


def merge_repeatedly(builder: CoreBuilder, dst: Window, lists: Sequence[List], repeats: int) -> None:
    first, count = lists[0]
    if [(x.memory, x.start - first.start, n) for x, n in lists] != [
        (first.memory, number * count * RECORD_BYTES, count) for number in range(4)
    ]:
        raise PtoError("a merge that repeats needs four lists of one length, which follow each other")
    tiles = (_records(pointer, 4 * count * repeats, dst.dtype) for pointer in (dst, first))
    builder.issue(MERGE_BLOCKS, MERGE_BLOCKS.pack(*tiles, count * RECORD_BYTES // dst.dtype.size))
