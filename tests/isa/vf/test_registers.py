"""Masks, reductions and the operations that move lanes, each in a kernel, against NumPy."""

import re
from pathlib import Path

import jax
import numpy as np
import pytest

from isa.vf import test_lanewise as lanewise
from ptojax import PtoError, isa
from ptojax.numerics.dtypes import find_dtype
from support import BF16, assert_same_bits, bits, one_nan, random_values
from support.vf import lanes, mask_bytes, pl, run, vf

MASKS = np.zeros((8, 32), np.uint8)


def unpacked(masks):
    return np.unpackbits(masks, axis=-1, bitorder="little").astype(bool)


def spread(active):
    return np.pad(active[:, None], ((0, 0), (0, 256 // len(active) - 1))).ravel()


def test_there_are_80_operations_and_a_kernel_of_these_tests_uses_each():
    text = "".join(path.read_text(encoding="utf-8") for path in Path(__file__).parent.glob("test_*.py"))
    tables = lanewise.UNARY | lanewise.BINARY | lanewise.WITH_SCALAR | lanewise.ACCUMULATING | lanewise.COMPARISONS
    used = {*re.findall(r'(?:(?<!isa\.)(?<!")vf\.|in_kernel\(")(\w+)', text), *tables}
    assert len(isa.vf.__all__) == 80 and set(isa.vf.__all__) <= used
    assert all(getattr(isa.vf, name).__doc__ for name in isa.vf.__all__)


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.float32, np.int64])
def test_every_mask_pattern(dtype):
    lane, element = np.arange(lanes(dtype)), find_dtype(dtype)
    wanted = {f"VL{n}": lane < n for n in (1, 2, 3, 4, 8, 16, 32, 64, 128)} | {"ALL": lane >= 0, "ALLF": lane < 0}
    wanted |= {"H": lane < len(lane) / 2, "Q": lane < len(lane) / 4, "M3": lane % 3 == 0, "M4": lane % 4 == 0}
    made = jax.jit(lambda: {pattern.name: isa.vf.create_mask(pattern.name, dtype) for pattern in pl.MaskPattern})()
    assert made.keys() == wanted.keys() and all((made[name] == wanted[name]).all() for name in made)

    def body(masks, count):
        vf.store_align(masks, vf.create_mask(pattern=pl.MaskPattern.M3, dtype=element))
        vf.store_align(masks + 32, vf.update_mask(count, dtype=element))
        vf.store_align(masks + 64, vf.update_mask(count, dtype=element))  # the count is not used up
        vf.store_align(masks + 96, vf.update_mask(count - 8, dtype=element))

    want = [spread(x) for x in (wanted["M3"], lane < 7, lane < 7, lane >= 0)]
    assert (unpacked(run(body, MASKS, integers=[7])[0][:4]) == want).all()


def test_a_mask_serves_any_width():
    def body(out):
        ones = vf.full(1, dtype=pl.DT_INT16)
        vf.store_align(out, ones, vf.create_mask(pl.MaskPattern.VL3, pl.DT_FP32))
        vf.store_align(out, ones, vf.create_mask(pl.MaskPattern.VL8, pl.DT_INT8), 128)

    wide, narrow = run(body, np.zeros((2, 128), np.int16))[0]
    assert (np.flatnonzero(wide).tolist(), np.flatnonzero(narrow).tolist()) == ([0, 2, 4], [0, 1, 2, 3])


def test_logic_on_masks(rng):
    def body(given, out):
        a, b, c = vf.create_mask(), vf.create_mask(), vf.create_mask()
        a = vf.load_align(given)
        b = vf.load_align(given + 32)
        c = vf.load_align(given + 64)
        first, second = vf.interleave(a, b, dtype=pl.DT_FP16)
        even, odd = vf.de_interleave(a, b)
        vf.store_align(out, vf.and_(a, b, c), 32, post_update=True)
        vf.store_align(out, vf.or_(a, b, c), 32, post_update=True)
        vf.store_align(out, vf.xor(a, b, c), 32, post_update=True)
        vf.store_align(out, vf.not_(a, c), 32, post_update=True)
        vf.store_align(out, vf.select(a, b, c), 32, post_update=True)
        vf.store_align(out, vf.move(a, c), 32, post_update=True)
        vf.store_align(out, vf.pack(a, part=pl.PackPart.UPPER), 32, post_update=True)
        vf.store_align(out, vf.unpack(a, part=pl.PackPart.UPPER), 32, post_update=True)
        vf.store_align(out, first, 32, post_update=True)
        vf.store_align(out, second, 32, post_update=True)
        vf.store_align(out, even, 32, post_update=True)
        vf.store_align(out, odd, 32, post_update=True)

    given = rng.integers(0, 256, (3, 32), np.uint8)
    a, b, c = unpacked(given)
    woven, groups = np.stack([a.reshape(-1, 2), b.reshape(-1, 2)], axis=1), np.concatenate([a, b]).reshape(-1, 4)
    want = [
        a & b & c,
        (a | b) & c,
        (a ^ b) & c,
        ~a & c,
        np.where(c, a, b),
        a & c,
        np.pad(a[::2], (128, 0)),
        spread(a[128:]),
    ]
    want += [*woven.reshape(2, 256), groups[0::2].ravel(), groups[1::2].ravel()]
    assert (unpacked(run(body, given, np.zeros((12, 32), np.uint8))[1]) == want).all()


def test_masks_from_registers_and_special_registers(rng):
    @pl.vector_function
    def body(words, masks):
        vf.store_align(masks, vf.mask_gen_with_reg_tensor(vf.load_align(words), offset=3))
        vf.store_align(masks + 32, vf.mask_gen_with_reg_tensor(vf.load_align(words, dtype=pl.DT_UINT16), offset=15))
        vf.store_align(masks + 64, vf.get_mask_spr(width=pl.MaskWidth.B16))
        vf.store_align(words, vf.unsqueeze(vf.get_mask_spr(), dtype=pl.DT_UINT32), vf.create_mask())

    @pl.jit
    def kernel(words: pl.Tensor[[1, 64], pl.DT_UINT32], masks: pl.Tensor[[3, 32], pl.DT_UINT8], counting: bool):
        tiles = (
            pl.make_tile(pl.TileType([1, 64], pl.DT_UINT32), addr=0),
            pl.make_tile(pl.TileType([3, 32], pl.DT_UINT8), addr=256),
        )
        pl.load(tiles[0], words, [0, 0])
        if counting:
            pl.set_mask_count()
        pl.set_vec_mask(-2, 0b101001)
        body(tiles[0], tiles[1])
        pl.store(words, tiles[0], [0, 0])
        pl.store(masks, tiles[1], [0, 0])

    words = rng.integers(0, 2**32, (1, 64), np.uint32)
    source = unpacked(words.view(np.uint8))[0]
    for counting, special in ((False, np.isin(range(128), [0, 3, 5, *range(65, 128)])), (True, np.arange(128) < 41)):
        result = kernel.on()(words, MASKS[:3], counting)
        want = [np.repeat(source[192:256], 4), np.repeat(source[-128:], 2), np.repeat(special, 2)]
        assert (unpacked(np.asarray(result["masks"])) == want).all()
        assert result["words"][0].tolist() == [special[:lane].sum() for lane in range(64)]


def tree_sum(x):
    return x[0] if len(x) == 1 else tree_sum(x[0::2] + x[1::2])


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.int16, np.uint32, np.int64])
@pytest.mark.parametrize("datablock", [False, True])
def test_reductions(rng, dtype, datablock):
    count, element, is_float = lanes(dtype), find_dtype(dtype), np.dtype(dtype).kind == "f"
    if datablock and dtype is np.int64:
        with pytest.raises(PtoError, match="not i64"):
            isa.vf.reduce_sum(np.zeros(32, dtype), np.ones(32, bool), datablock=True)
        return

    def body(src, masks, out):
        every, mask = vf.create_mask(dtype=element), vf.create_mask()
        for row in pl.range(8):
            mask = vf.load_align(masks, 32, post_update=True)
            x = vf.load_align(src, [row, 0])
            vf.store_align(out, vf.reduce_sum(x, mask, datablock=datablock), every, count, post_update=True)
            vf.store_align(out, vf.reduce_max(x, mask, datablock=datablock), every, count, post_update=True)
            vf.store_align(out, vf.reduce_min(x, mask, datablock=datablock), every, count, post_update=True)

    x, active = random_values(rng, (8, count), dtype), rng.random((8, count)) < 0.7
    x[2:] = (rng.normal(size=(6, count)) * 50).astype(np.int64 if not is_float else dtype).astype(dtype)
    x[3], active[4] = x[3, 0], False
    got = run(body, x, mask_bytes(active), np.ones((24, count), dtype))[2].reshape(8, 3, count)

    ends = (-np.inf, np.inf) if is_float else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    want = np.zeros_like(got)
    for row, group in np.ndindex(8, 8 if datablock else 1):
        values, live = (array[row].reshape(8 if datablock else 1, -1)[group] for array in (x, active))
        want[row, 0, group] = one_nan(
            np.array(tree_sum(np.where(live, values, 0).astype(np.float32 if is_float else dtype)), dtype)
        )
        for slot, pick in ((1, np.argmax), (2, np.argmin)):
            lane = np.flatnonzero(live)[pick(values[live])] if live.any() else 0
            want[row, slot, group] = one_nan(values)[lane] if live.any() else ends[slot - 1]
            if not datablock:
                bits(want)[row, slot, 1] = lane
    np.testing.assert_array_equal(got[:, :, ::2], want[:, :, ::2])
    assert_same_bits(got[2:], want[2:])
    assert (bits(got)[:, 1:, 1] == bits(want)[:, 1:, 1]).all() or datablock


def test_sums_add_neighbours_first_and_extremes_order_the_zeros():
    x, every = np.zeros(64, np.float32), np.ones(64, bool)
    x[:4] = 1e8, 1, -1e8, 1
    assert isa.vf.reduce_sum(x, every)[0] == 0
    zeros = np.where(np.arange(64) == 9, np.float32(0), np.float32(-0.0))
    assert bits(isa.vf.reduce_max(zeros, every))[:2].tolist() == [0, 9]
    assert bits(isa.vf.reduce_min(-zeros, every))[:2].tolist() == [2**31, 9]


def test_pairs_and_histograms(rng):
    def body(floats, values, masks, counts):
        every, mask = vf.create_mask(dtype=pl.DT_UINT8), vf.create_mask()
        mask = vf.load_align(masks)
        vf.store_align(floats, vf.pair_reduce_sum(vf.load_align(floats), mask), every)
        x, low, high = vf.load_align(values), vf.load_align(counts), vf.load_align(counts, 128)
        low = vf.histograms(x, mask, bin_type=pl.BinType.BIN0, hist_type=pl.HistType.FREQUENCY)
        high = vf.histograms(x, mask, bin_type=pl.BinType.BIN1)
        vf.store_align(counts, low, every)
        vf.store_align(counts, high, every, 128)

    x, values, active = (
        rng.normal(size=128).astype(np.float16),
        rng.integers(0, 256, 256, np.uint8),
        rng.random(256) < 0.8,
    )
    sums, _, _, counts = run(body, x, values, mask_bytes(active), np.full(256, 5, np.uint16))
    kept, frequencies = np.where(active[::2], x, 0), np.bincount(values[active], minlength=256)
    assert_same_bits(sums[0], np.pad(kept[0::2] + kept[1::2], (0, 64)))
    assert (counts[0] == 5 + np.concatenate([frequencies[:128], frequencies.cumsum()[128:]])).all()


@pytest.mark.parametrize("dtype", [np.uint8, BF16, np.float32, np.int64])
def test_filling_moving_and_weaving(rng, dtype):
    count, element = lanes(dtype), find_dtype(dtype)

    def body(src, masks, out):
        every, mask = vf.create_mask(dtype=element), vf.create_mask()
        mask = vf.load_align(masks)
        a, b = vf.load_align(src), vf.load_align(src, count)
        first, second = vf.interleave(a, b)
        even, odd = vf.de_interleave(a, b)
        merged = b
        merged = vf.move(a, mask)
        vf.store_align(out, first, every, [0, 0])
        vf.store_align(out, second, every, [1, 0])
        vf.store_align(out, even, every, [2, 0])
        vf.store_align(out, odd, every, [3, 0])
        vf.store_align(out, merged, every, [4, 0])
        vf.store_align(out, b, every, [5, 0])
        vf.store_align(out, vf.full(a, mask), every, [6, 0])
        vf.store_align(out, vf.full(a, mask, pos=pl.DuplicatePos.HIGHEST), every, [7, 0])
        vf.store_align(out, vf.full(42, mask, dtype=element), every, [8, 0])
        vf.store_align(out, vf.full(3, dtype=element), every, [9, 0])

    src, active = random_values(rng, (2, count), dtype), rng.random(count) < 0.6
    active[[0, -1]] = False
    a, b = both = bits(src)
    want = [*both.T.reshape(2, count), both.ravel()[0::2], both.ravel()[1::2], np.where(active, a, b), b]
    want += [a[0] * active, a[-1] * active, bits(np.array(42, dtype)) * active, bits(np.full(count, 3, dtype))]
    assert (bits(run(body, src, mask_bytes(active), np.zeros((10, count), dtype))[2]) == want).all()


@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.float16, np.float32, np.int64])
def test_arange(dtype):
    count, element = lanes(dtype), find_dtype(dtype)

    def body(out, start):
        every = vf.create_mask(dtype=element)
        vf.store_align(out, vf.arange(start, dtype=element), every)
        vf.store_align(out, vf.arange(start, dtype=element, index_order=pl.IndexOrder.DECREASE_ORDER), every, count)

    up, down = run(body, np.zeros((2, count), dtype), integers=[5])[0]
    assert_same_bits(up, (5 + np.arange(count)).astype(dtype))
    assert_same_bits(down, 5 - np.arange(count) if dtype is np.int64 else up[::-1])


@pytest.mark.parametrize(("narrow", "wide"), [(np.int8, np.int16), (np.uint16, np.uint32), (np.int32, np.int64)])
def test_pack_and_unpack(rng, narrow, wide):
    small, large, half = find_dtype(narrow), find_dtype(wide), lanes(wide)

    def body(narrows, wides):
        every, x, y = vf.create_mask(dtype=pl.DT_UINT8), vf.load_align(narrows), vf.load_align(wides)
        vf.store_align(wides, vf.unpack(x, dtype=large), every)
        vf.store_align(wides, vf.unpack(x, dtype=large, part=pl.PackPart.UPPER), every, half)
        vf.store_align(narrows, vf.pack(y, dtype=small), every)
        vf.store_align(narrows, vf.pack(y, dtype=small, part=pl.PackPart.UPPER), every, 2 * half)

    x, y = random_values(rng, (2, 2 * half), narrow), random_values(rng, (2, half), wide)
    packed, widened = run(body, x, y)
    assert_same_bits(widened.ravel(), x[0].astype(wide))
    assert_same_bits(packed, np.stack([np.pad(y[0].astype(narrow), pad) for pad in ((0, half), (half, 0))]))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x, m: isa.vf.full(x), "tensor mode.* needs a mask"),
        (lambda x, m: isa.vf.full(x, m, mode="MERGING"), "only MergeMode.ZEROING"),
        (lambda x, m: isa.vf.full(1.0, pos="HIGHEST"), "src is a scalar"),
        (lambda x, m: isa.vf.full(x, m, pos=1), "pos must be a pl.DuplicatePos, not 1"),
        (lambda x, m: isa.vf.full(x, m, dtype="f16"), "dtype is f16 but src is f32"),
        (lambda x, m: isa.vf.full(1.0, dtype="f8e4m3"), "not f8e4m3"),
        (lambda x, m: isa.vf.full(256, dtype="u8"), "cannot be 256"),
        (lambda x, m: isa.vf.abs_sub(x, x, m, mode="MERGING"), "only MergeMode.ZEROING"),
        (lambda x, m: isa.vf.abs_sub(x.astype(BF16), x.astype(BF16), m), "f16, f32 or i64, not bf16"),
        (lambda x, m: isa.vf.move(x, m, mode="ZEROING"), "only MergeMode.MERGING"),
        (lambda x, m: isa.vf.mul_add_dst(x, x, m), "pass it as dst="),
        (lambda x, m: isa.vf.reduce_sum(x[:60], m[:60]), "must have 64 lanes, not 60"),
        (lambda x, m: isa.vf.add(x, x, m[:60]), "one shape"),
        (lambda x, m: isa.vf.and_(x, m, m), "both registers or both masks"),
        (lambda x, m: isa.vf.shift_left(bits(x), -1, m), "must not be negative"),
        (lambda x, m: isa.vf.mask_gen_with_reg_tensor(x, 32), "0 to 31"),
        (lambda x, m: isa.vf.create_mask(target="a2a3"), "Ascend 950 only"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(PtoError, match=message):
        call(np.ones(64, np.float32), np.ones(64, bool))
