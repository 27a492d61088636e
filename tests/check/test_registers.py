"""Vector functions, lane by lane."""

import numpy as np
import pytest

from ptojax.check.registers.walk import MAX_FOLLOWED, laid_out, walk
from ptojax.isa.vf.call import VF
from support.check import only, shaped
from support.vf import pl, vf

F32, Pipe, Bar = pl.DT_FP32, pl.PipeType, pl.MemBarMode
Matrix = pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC], F32]


def sync(source, destination):
    pl.system.sync_src(set_pipe=source, wait_pipe=destination, event_id=0)
    pl.system.sync_dst(set_pipe=source, wait_pipe=destination, event_id=0)


def around(function, width=128, result_shape=(1, 128)):
    """Loads x into a tile of one row, and all the while loads it into the bytes behind that tile too."""
    body = pl.vector_function(function)
    source, result = (pl.TileType(shape, F32, valid_shape=[-1, -1]) for shape in ([1, width], list(result_shape)))

    @pl.jit
    def kernel(x: Matrix, out: Matrix):
        src, behind = pl.make_tile(source, addr=0), pl.make_tile(source, addr=4 * width)
        dst = pl.make_tile(result, addr=0x2000)
        pl.set_validshape(src, [1, x.shape[1]])
        pl.set_validshape(behind, [1, x.shape[1]])
        pl.set_validshape(dst, [out.shape[0], out.shape[1]])
        pl.load(src, x, [0, 0])
        sync(Pipe.MTE2, Pipe.V)
        pl.load(behind, x, [0, 0])
        body(src, dst, x.shape[1])
        sync(Pipe.V, Pipe.MTE3)
        pl.store(out, dst, [0, 0])

    return kernel.on()


def masked_sum(src, dst, count):
    every, total = vf.create_mask(), vf.full(0.0, dtype=F32)
    for i in pl.range(2):
        part = vf.exp(vf.load_align(src, 64 * i), every)
        total = vf.add(total, vf.reduce_sum(part, vf.update_mask(count - 64 * i)), every)
    vf.store_align(dst, total, every)


def whole_sum(src, dst, count):
    every, total = vf.create_mask(), vf.full(0.0, dtype=F32)
    for i in pl.range(2):
        total = vf.add(total, vf.reduce_sum(vf.load_align(src, 64 * i), every), every)
    vf.store_align(dst, total, every)


def doubled(src, dst, count):
    every = vf.create_mask()
    for i in pl.range(2):
        vf.store_align(dst, vf.muls(vf.load_align(src, 64 * i), 2.0, every), every, 64 * i)


def test_a_tail_matters_only_if_it_reaches_the_result():
    x = shaped(1, 100)
    assert around(masked_sum).check(x, shaped(1, 1)) == around(doubled).check(x, x) == []
    text = str(only(around(whole_sum).check(x, shaped(1, 1)), "uninitialized"))
    assert "vlds loads columns 100 to 127 of src, which nothing has written" in text and "vf.load_align" in text
    assert "reach columns 100 to 103 of" in str(only(around(doubled).check(x, shaped(1, 104)), "uninitialized"))


def test_lanes_past_a_tile_race_with_its_neighbour_only_if_they_are_used():
    x = shaped(1, 96)
    assert around(masked_sum, width=96).check(x, shaped(1, 1)) == []
    assert "[0x180, 0x200)" in str(only(around(whole_sum, width=96).check(x, shaped(1, 1)), "race"))


@pytest.mark.parametrize(("second_mutex", "kinds"), [(0, []), (1, ["race"])])
def test_tile_groups_at_one_address_must_share_their_mutex(second_mutex, kinds):
    @pl.jit
    def kernel(x: Matrix, out: Matrix):
        kind = pl.TileType([1, 64], F32)
        first = pl.make_tile_group(type=kind, addrs=0, mutex_ids=[0])
        second = pl.make_tile_group(type=kind, addrs=0, mutex_ids=[second_mutex])
        pl.load(first.next(), x, [0, 0])
        pl.store(out, second.next(), [0, 0])

    assert [finding.kind for finding in kernel.check(shaped(1, 64), shaped(1, 64))] == kinds


def test_a_masked_store_leaves_the_rest_unwritten():
    def head(src, dst, count):
        vf.store_align(dst, vf.load_align(src), vf.create_mask(pattern=pl.MaskPattern.VL16))

    assert around(head).check(shaped(1, 64), shaped(1, 16)) == []
    assert "columns 16 to 19 of src" in str(only(around(head).check(shaped(1, 64), shaped(1, 20)), "uninitialized"))


def test_merging_into_a_new_register_keeps_lanes_that_have_no_value():
    def merging(src, dst, count):
        x = vf.load_align(src)
        total = vf.add(x, x, vf.update_mask(count), mode=pl.MergeMode.MERGING)
        vf.store_align(dst, total, vf.create_mask())

    assert around(merging).check(shaped(1, 40), shaped(1, 40)) == []
    assert "register total" in str(only(around(merging).check(shaped(1, 40), shaped(1, 64)), "uninitialized"))


def test_a_mask_that_is_data_may_hide_a_tail_but_not_a_whole_register():
    def by_index(offset):
        def body(src, dst, count):
            every = vf.create_mask()
            live = vf.lt(vf.arange(0, pl.DT_INT32), count, every)
            vf.store_align(dst, vf.reduce_sum(vf.load_align(src, offset), live), every)

        return around(body)

    assert by_index(0).check(shaped(1, 40), shaped(1, 1)) == []
    only(by_index(64).check(shaped(1, 40), shaped(1, 1)), "uninitialized")


def test_active_lanes_stored_outside_the_tile():
    finding = only(
        around(doubled, result_shape=(1, 96)).check(shaped(1, 128), shaped(1, 96)), "out-of-bounds", "warning"
    )
    assert "byte 256 of dst" in str(finding)


@pytest.mark.parametrize(
    ("mode", "expected"),
    [(None, ["error"]), (Bar.VLD_VST, ["error"]), (Bar.VST_VST, ["warning"]), (Bar.VST_VLD, []), (Bar.VV_ALL, [])],
)
def test_a_load_of_what_the_function_stored_needs_a_mem_bar(mode, expected):
    def reloading(src, dst, count):
        every = vf.create_mask()
        vf.store_align(dst, vf.load_align(src), every, 64)
        if mode is not None:
            vf.mem_bar(mode=mode)
        vf.store_align(dst, vf.load_align(dst, 64), every)

    found = around(reloading).check(shaped(1, 64), shaped(1, 128))
    assert [finding.severity for finding in found] == expected
    assert all(finding.kind == "race" and "MemBarMode.VST_VLD" in str(finding) for finding in found)


def test_two_stores_to_one_place_keep_their_order_only_through_one_register():
    def stores(is_one_register):
        def body(src, dst, count):
            every, x = vf.create_mask(), vf.load_align(src)
            vf.store_align(dst, x, every)
            if is_one_register:
                x = vf.neg(x, every)
                vf.store_align(dst, x, every)
            else:
                vf.store_align(dst, vf.neg(x, every), every)

        return around(body).check(shaped(1, 64), shaped(1, 64))

    assert stores(True) == []
    assert "MemBarMode.VST_VST" in str(only(stores(False), "race", "warning"))


def test_a_store_over_what_was_loaded_needs_a_mem_bar_unless_it_uses_the_load():
    def clearing(how):
        def body(src, dst, count):
            every, x = vf.create_mask(), vf.load_align(src)
            vf.store_align(dst, x, every)
            if how == "bar":
                vf.mem_bar(mode=Bar.VLD_VST)
            vf.store_align(src, vf.neg(x, every) if how == "use" else vf.full(0.0, dtype=F32), every)

        return around(body).check(shaped(1, 64), shaped(1, 64))

    assert clearing("bar") == clearing("use") == []
    assert "MemBarMode.VLD_VST" in str(only(clearing("neither"), "race", "warning"))


def test_a_call_too_long_to_follow_says_so():
    def long(src, dst, count):
        every, x = vf.create_mask(), vf.load_align(src)
        for _ in pl.range(MAX_FOLLOWED // 2):
            x = vf.neg(vf.neg(x, every), every)
        vf.store_align(dst, x, every)

    assert "not checked" in str(only(around(long).check(shaped(1, 64), shaped(1, 64)), "constraint", "warning"))


ROWS = 32


def assortment(src, dst, count):
    """Each row of dst gets what one more way of moving lanes makes of src."""
    every, some, halves = vf.create_mask(), vf.update_mask(37), vf.create_mask(dtype=pl.DT_FP16)
    thirds = vf.create_mask(pattern=pl.MaskPattern.M3)
    a, b = vf.load_align(src), vf.load_align(src, 64)
    vf.store_align(dst, vf.add(a, b, some), every, [0, 0])
    vf.store_align(dst, vf.select(a, b, vf.xor(some, thirds, every)), every, [1, 0])
    vf.store_align(dst, vf.neg(a, vf.or_(vf.not_(some, every), thirds, every)), every, [2, 0])
    vf.store_align(dst, vf.reduce_sum(a, vf.and_(some, thirds, every)), every, [3, 0])
    vf.store_align(dst, vf.reduce_sum(b, some, datablock=True), every, [4, 0])
    vf.store_align(dst, vf.pair_reduce_sum(a, thirds), every, [5, 0])
    vf.store_align(dst, vf.full(b, some, pos=pl.DuplicatePos.HIGHEST), every, [6, 0])
    low, high = vf.interleave(a, b)
    even, odd = vf.de_interleave(a, high)
    vf.store_align(dst, low, every, [7, 0])
    vf.store_align(dst, odd, every, [8, 0])
    narrow = vf.astype(even, some, pl.DT_FP16, layout=pl.CastLayout.ONE)
    vf.store_align(dst, narrow, halves, [9, 0])
    vf.store_align(dst, vf.astype(narrow, halves, F32, layout=pl.CastLayout.ONE), thirds, [10, 0])
    vf.store_align(dst, vf.astype(narrow, halves, F32), every, [11, 0])
    words = vf.bit_cast(a, pl.DT_UINT32)
    packed = vf.pack(words, pl.DT_UINT16, pl.PackPart.UPPER)
    vf.store_align(dst, packed, halves, [12, 0])
    vf.store_align(dst, vf.unpack(packed, pl.DT_UINT32, pl.PackPart.UPPER), every, [13, 0])
    vf.store_align(dst, words, some, [14, 0], dist=pl.StoreDist.PACK)
    vf.store_align(dst, b, every, [15, 0], dist=pl.StoreDist.FIRST_ELEMENT)
    vf.store_align(dst + 16 * 64, a, b, every, dist=pl.StoreDist.INTLV)
    vf.store_align(dst, vf.load_align(src, 70, dist=pl.LoadDist.BRC), some, [18, 0])
    vf.store_align(dst, vf.load_align(src, 8, dist=pl.LoadDist.BLK), every, [19, 0])
    vf.store_align(dst, vf.load_align(src, 16, dist=pl.LoadDist.E2B), every, [20, 0])
    vf.store_align(dst, vf.load_align(src, 32, dist=pl.LoadDist.UNPK), every, [21, 0])
    first, second = vf.load_align(src)
    vf.store_align(dst, vf.sub(first, second, thirds), every, [22, 0])
    vf.store_align(dst, vf.squeeze(b, thirds, pl.SqueezeMode.NO_STORE_REG), every, [23, 0])
    vf.store(dst + (24 * 64 + 3), vf.load(src + 5), 21)
    blocks = vf.load_align(src, some, data_copy_mode=pl.DataCopyMode.DATA_BLOCK_COPY, block_stride=2)
    vf.store_align(dst + 25 * 64, blocks, some, data_copy_mode=pl.DataCopyMode.DATA_BLOCK_COPY, block_stride=2)
    woven, _ = vf.interleave(some, thirds)
    vf.store_align(dst, vf.exp_sub(a, b, woven), every, [27, 0])
    vf.store_align(dst, vf.neg(a, vf.unpack(vf.pack(thirds))), every, [28, 0])


def test_the_lanes_that_check_follows_are_those_that_change_when_it_runs(rng):
    kernel, out = around(assortment, result_shape=(ROWS, 64)), np.zeros((ROWS, 64), np.float32)
    x = rng.uniform(1, 2, (1, 128)).astype(np.float32)
    instr = next(instr for instr in kernel.trace(x, out).instrs if instr.op is VF)
    call = laid_out(instr.operands)[0]
    found, ((source, _), (result, end)) = walk(call), call.tiles
    usual = kernel(x, out)["out"].view(np.uint16)
    for lane in range(128):
        other = x.copy()
        other[0, lane] += np.float32(3.001)
        labels = np.zeros(found.graph.size, np.uint16)
        labels[found.before[source + 4 * lane : source + 4 * lane + 4]] = 1
        found.graph.spread(labels)
        predicted = labels[found.after[result:end]].reshape(ROWS, 128, 2).any(axis=2)
        changed = kernel(other, out)["out"].view(np.uint16) != usual
        assert not (changed & ~predicted).any(), lane
        # Half of a spoilt word may stay as it was.
        np.testing.assert_array_equal(
            *(x.reshape(ROWS, 64, 2).any(axis=2) for x in (predicted, changed)), f"lane {lane}"
        )
