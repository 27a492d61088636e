"""Sorting and merging records, against Python's own stable sort and merge."""

import heapq

import jax
import numpy as np
import pytest

import ptojax
from ptojax import TLOAD, TMRGSORT, TSORT32, TSTORE, PtoError, Tile, isa
from support import CHIPS, ENGINES, assert_same_bits, bits
from support.moves import (
    OUT,
    TMP,
    UNWRITTEN,
    Case,
    Place,
    check_batched,
    check_case,
    check_gradient,
    each,
    filled,
    integers,
    numbers,
    result,
    values,
)


def packed(records, dtype):
    """(value, index) pairs as a row of 8-byte records."""
    words = [(bits(np.array([value], dtype))[0], index) for value, index in records]
    return np.array(words, np.uint32).reshape(1, -1).view(dtype)


def unpacked(row):
    return list(zip(row.ravel()[:: 8 // row.itemsize], row.ravel().view(np.uint32)[1::2], strict=True))


def rank(record):
    value = record[0]
    return (2 * int(np.signbit(value)), 0) if value != value else (1, -float(value))


def sort_runs(src, idx):
    rows = []
    for row, indices in zip(src, np.broadcast_to(idx, src.shape), strict=True):
        records = list(zip(row, indices, strict=True))
        runs = (sorted(records[first : first + 32], key=rank) for first in range(0, len(records), 32))
        rows.append(packed([record for run in runs for record in run], src.dtype))
    return np.vstack(rows)


def sorted_list(keys, first_index=0):
    return packed(sorted(zip(keys, range(first_index, first_index + len(keys)), strict=True), key=rank), keys.dtype)


def blocks(keys, block_len):
    def oracle(src):
        lists = [unpacked(block) for block in src.reshape(-1, block_len)]
        groups = (heapq.merge(*lists[first : first + 4], key=rank) for first in range(0, len(lists), 4))
        return packed([record for group in groups for record in group], src.dtype)

    count = block_len * keys.itemsize // 8
    src = np.hstack([sorted_list(part, 100 * number) for number, part in enumerate(keys.reshape(-1, count))])
    shape = 1, src.shape[1] + 64
    return Case("TMRGSORT", (result(shape=shape), Place(src, shape=shape)), oracle, {"block_len": block_len})


def lists(keys, counts, exhausted=False):
    def oracle(*sources):
        queues, merged = [unpacked(src) for src in sources], []
        while (all if exhausted else any)(queues):
            merged.append(min(filter(None, queues), key=lambda queue: rank(queue[0])).pop(0))
        dst = filled((1, sum(src.size for src in sources)), keys.dtype, UNWRITTEN)  # as tmp is
        dst[:, : len(merged) * 8 // keys.itemsize] = packed(merged, keys.dtype)
        taken = [count - len(queue) for count, queue in zip(counts, queues, strict=True)]
        return dst, np.array([([*taken, 0, 0])[:4]], np.uint16)

    parts = np.split(keys[: sum(counts)], np.cumsum(counts)[:-1])
    sources = [Place(sorted_list(part, 100 * number), shape=(1, 96)) for number, part in enumerate(parts)]
    return Case(
        "TMRGSORT", (result(shape=(1, 256)), result(shape=(1, 16)), TMP, *sources), oracle, {"exhausted": exhausted}
    )


TIES = integers((256,), 9, np.float16)
NO_TAIL = {"targets": ("cpu_sim",)}
SORT_FLOATS = Case("TSORT32", (OUT, numbers((2, 45)), integers((2, 45), 9999, np.uint32), TMP), sort_runs, **NO_TAIL)
MERGE_FLOATS = [blocks(numbers((128,)), 64), lists(numbers((40,)), (16, 5, 12))]
CASES = [
    SORT_FLOATS,
    Case("TSORT32", (OUT, values((3, 64), np.float16), values((1, 64), np.uint32)), sort_runs),
    Case("TSORT32", (OUT, values((3, 13), np.float32), values((3, 13), np.uint32), TMP), sort_runs, **NO_TAIL),
    *MERGE_FLOATS,
    blocks(TIES[:128], 64),
    lists(TIES, (8, 20, 3, 16)),
    lists(values((40,), np.float32), (24, 9)),
    lists(TIES, (8, 20, 3), exhausted=True),
]
TESTED = {case.name for case in CASES}


@each(CASES)
def test_against_python(case):
    check_case(case, CASES)


def test_under_jit_and_vmap():
    check_batched(SORT_FLOATS)


def test_the_gradient_of_sorting():
    check_gradient(SORT_FLOATS)


@ptojax.kernel
def top_k(x, positions, out):
    """Sorts 256 numbers, and keeps the greatest."""
    src, idx, tmp = Tile((1, 256), "f32"), Tile((1, 256), "u32"), Tile((1, 512), "f32")
    runs, halves, executed = Tile((1, 512), "f32"), Tile((1, 512), "f32"), Tile((1, 16), "u16")
    first, second = Tile((1, 256), "f32"), Tile((1, 256), "f32")
    best, keys = Tile((1, 64), "f32", valid=(1, 2 * out.size)), Tile((1, 32), "f32", valid=(1, out.size))
    TLOAD(src, x)
    TLOAD(idx, positions)
    TSORT32(runs, src, idx)
    TMRGSORT(halves, runs, 64)
    ptojax.TSUBVIEW(first, halves, 0, 0)
    ptojax.TSUBVIEW(second, halves, 0, 256)
    TMRGSORT(best, executed, tmp, first, second)
    ptojax.TGATHER(keys, best, "P0101")
    TSTORE(out, keys)


TOP_K = numbers((256,)), np.arange(256, dtype=np.uint32), np.zeros(20, np.float32)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("target", CHIPS)
def test_top_k(target, engine):
    assert_same_bits(top_k.on(target, engine=engine)(*TOP_K)["out"], np.sort(TOP_K[0])[::-1][:20])


def test_the_gradient_of_top_k_reaches_the_greatest():
    weights, want = np.arange(1, 21, dtype=np.float32), np.zeros(256, np.float32)
    want[np.argsort(-TOP_K[0])[:20]] = weights
    assert_same_bits(jax.jit(jax.grad(lambda x: top_k(x, *TOP_K[1:])["out"] @ weights))(TOP_K[0]), want)


def test_lists_hold_whole_records_and_leave_none_out():
    row = sorted_list(numbers((4,)))
    with pytest.raises(PtoError, match="src3 needs src2"):
        isa.tmrgsort(row, row, src3=row)
    with pytest.raises(PtoError, match="src1 has 7 valid columns"):
        isa.tmrgsort(row, row[:, :7])


@pytest.mark.parametrize(("target", "engine"), [("a2a3", "step"), ("a5", "graph")])
def test_a_chip_fills_up_the_last_run_so_that_it_merges_last(target, engine):
    @ptojax.kernel
    def sort(x, positions, out):
        src, idx = Tile((1, 128), "f32", valid=(1, 100)), Tile((1, 128), "u32", valid=(1, 100))
        runs, merged, keys = Tile((1, 256), "f32"), Tile((1, 256), "f32"), Tile((1, 128), "f32")
        TLOAD(src, x)
        TLOAD(idx, positions)
        TSORT32(runs, src, idx, Tile((1, 128), "f32"))
        TMRGSORT(merged, runs, 64)
        ptojax.TGATHER(keys, merged, "P0101")
        TSTORE(out, keys)

    sort, x = sort.on(target, engine=engine), numbers((100,))
    arguments = x, np.arange(100, dtype=np.uint32), np.zeros(128, np.float32)
    assert_same_bits(sort(*arguments)["out"], np.append(np.sort(x)[::-1], np.full(28, -np.nan, np.float32)))
    assert not sort.check(*arguments)


def test_past_the_records_dst_gets_what_tmp_held():
    @ptojax.kernel
    def merge(x, out):
        src, dst, tmp = Tile((1, 8), "f32"), Tile((1, 24), "f32"), Tile((1, 24), "f32")
        TLOAD(src, x)
        ptojax.TEXPANDS(tmp, 7)
        TMRGSORT(dst, Tile((1, 16), "u16"), tmp, src, src)
        TSTORE(out, dst)

    assert merge(np.ones(8, np.float32), np.zeros(24, np.float32))["out"].tolist() == [1] * 16 + [7] * 8
