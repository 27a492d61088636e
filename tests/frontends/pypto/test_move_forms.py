"""The rarer forms of loads, stores and moves. Inputs are small whole numbers, so sums are exact."""

import numpy as np
import pytest

from ptojax import PtoError
from ptojax.numerics.dtypes import find_dtype
from support.vf import pl

Space = pl.MemorySpace
Halves = pl.Tensor[[...], pl.DT_FP16]
Singles = pl.Tensor([...], pl.DT_FP32, pl.Output)


def whole(rng, *shape, dtype=np.float16):
    return rng.integers(-3, 4, shape).astype(dtype)


def tile(shape, dtype, space, mutex, layout=None):
    kind = pl.TileType(shape, dtype, space, layout=layout)
    return pl.make_tile_group(type=kind, addrs=16384 * mutex if space == Space.Mat else 0, mutex_ids=[mutex])[0]


def loaded(tensor, mutex):
    there = tile(tensor.shape, tensor.dtype, Space.Mat, mutex)
    pl.load_tile(there, tensor, tile_offsets=[0, 0], l2_cache_mode=pl.TLoadL2Hint.NotAllocKeep)
    return there


def multiplied(a, b, phase=None):
    left, right = tile(a.shape, a.dtype, Space.Left, 10), tile(b.shape, b.dtype, Space.Right, 11)
    total = tile([a.shape[0], b.shape[1]], pl.DT_FP32, Space.Acc, 12)
    pl.move(left, a)
    pl.move(right, b)
    pl.matmul(total, left, right, phase=phase)
    return total


@pytest.mark.parametrize("dtype", [np.int8, np.float16, np.int64])
def test_init_output_fills_a_run_of_any_length(dtype):
    @pl.jit
    def kernel(out: pl.Tensor[[3, 20000], find_dtype(dtype)], size: int):
        with pl.section_vector():
            pl.init_output(out, offset=5, size=size, value=-2.5)

    expected = np.ones((3, 20000), dtype)
    assert kernel.check(expected, 40001) == []
    got = kernel.on()(expected, 40001)["out"]
    expected.flat[5:40006] = -2.5
    np.testing.assert_array_equal(got, expected)


@pytest.mark.parametrize(("order", "group"), [([0, 2, 3], 8), ([0, 2, 3], 12), ([3, 2, 0], 12), ([0, 2, 3], 40)])
def test_a_load_merges_two_axes(rng, order, group):
    shape, layout = ([32, 16], pl.NZ) if order[0] == 0 else ([16, 32], pl.ZN)

    @pl.jit
    def kernel(x: Halves, identity: Halves, out: Singles):
        merged = tile(shape, pl.DT_FP16, Space.Mat, 0, layout)
        pl.load(merged, x, [1, 1, 0, 16], order=order)
        pl.store(out, multiplied(merged, loaded(identity, 1)), [0, 0], l2_cache_mode=pl.TStoreL2Hint.NotAllocClean)

    x = whole(rng, 5, 2, group, 32)
    arguments = x, np.eye(shape[1], dtype=np.float16), np.zeros(shape, np.float32)
    rows = x[1:, 1, :, 16:].reshape(-1, 16)[:32]
    np.testing.assert_array_equal(kernel.on()(*arguments)["out"], rows if order[0] == 0 else rows.T)
    assert kernel.check(*arguments) == []


def test_a_tile_of_one_column_takes_consecutive_elements_unless_the_launch_is_strict():
    @pl.jit
    def kernel(x: Singles, out: Singles):
        column = tile([8, 1], pl.DT_FP32, Space.Vec, 0)
        for row in pl.range(2):
            pl.load(column, x, [row, 0])
            pl.store(out, column, [8 * row, 0])

    x, out = np.arange(256, dtype=np.float32).reshape(16, 16), np.zeros((16, 1), np.float32)
    np.testing.assert_array_equal(kernel.on()(x, out)["out"].reshape(2, 8), x[:2, :8])
    assert [finding.severity for finding in kernel.check(x, out)] == ["warning"]
    with pytest.raises(PtoError, match="window-layout"):
        kernel.on(strict=True)(x, out)


def test_an_accumulator_goes_back_to_mat_memory(rng):
    @pl.jit
    def kernel(a: Halves, b: Halves, out: Singles):
        first, second = loaded(a, 0), loaded(b, 1)
        again, corner = tile([32, 32], pl.DT_FP16, Space.Mat, 2), tile([16, 16], pl.DT_FP16, Space.Mat, 3)
        total = multiplied(first, second, pl.AccPhase.Final)
        pl.move(again, total, relu_pre_mode=pl.ReluPreMode.NormalRelu, phase=pl.STPhase.Partial)
        pl.move(corner, total, [16, 0], phase=pl.STPhase.Final)
        pl.system.bar_all()
        pl.insert(again, multiplied(corner, corner), [0, 16], scale=0.5)
        pl.store(out, multiplied(again, second), [0, 0])

    a, b = whole(rng, 32, 32) // 2, np.eye(32, dtype=np.float16)[::-1].copy()
    total = np.float64(a) @ b
    again = np.maximum(total, 0)
    again[:16, 16:] = total[16:, :16] @ total[16:, :16] / 2
    arguments = a, b, np.zeros((32, 32), np.float32)
    np.testing.assert_array_equal(kernel.on()(*arguments)["out"], again @ b)
    assert kernel.check(*arguments) == []


def test_a_scaled_store_to_part_of_an_nz_tensor_of_unsigned_bytes(rng):
    @pl.jit
    def kernel(a: Halves, b: Halves, out: pl.Tensor[[2, 32, 64], pl.DT_UINT8, pl.NZ], column: int):
        pl.store(out, multiplied(loaded(a, 0), loaded(b, 1)), [1, 16, column], scale=8.0)

    a, b, expected = whole(rng, 16, 16), whole(rng, 16, 32), np.ones((2, 32, 64), np.uint8)
    got = kernel.on()(a, b, expected, 32)["out"]
    expected[1, 16:, 32:] = np.clip(8 * (np.float64(a) @ b), 0, 255)
    np.testing.assert_array_equal(got.reshape(2, 2, 32, 32).swapaxes(1, 2).reshape(2, 32, 64), expected)
    with pytest.raises(PtoError, match="whole 16x32 fractals"):
        kernel.on()(a, b, expected, 16)
    with pytest.raises(PtoError, match="64:96 on axis 2"):
        kernel.on()(a, b, expected, 64)


def test_hf32_keeps_its_rounding_mode_while_it_is_off():
    @pl.jit
    def kernel(a: Singles, b: Singles, out: Singles):
        first, second = loaded(a, 0), loaded(b, 1)
        for step in pl.range(4):
            if step == 1:
                pl.system.set_hf32_round_mode(pl.HF32RoundMode.NEAREST_AWAY)
            if step == 2:
                pl.system.disable_hf32()
            else:
                pl.system.enable_hf32()
            pl.store(out, multiplied(first, second), [16 * step, 0])

    identity = np.eye(16, dtype=np.float32)
    got = kernel.on()(identity * (1 + 2**-11), identity, np.zeros((64, 16), np.float32))["out"]
    assert got[::16, 0].tolist() == [1, 1 + 2**-10, 1 + 2**-11, 1 + 2**-10]


@pytest.mark.parametrize("depth", [(), (2,)])
def test_a_convolution(rng, depth):
    format, of_maps, of_filters = (
        (pl.NCDHW, pl.NDC1HWC0, pl.FRACTAL_Z_3D) if depth else (pl.NCHW, pl.NC1HWC0, pl.FRACTAL_Z)
    )
    Image, at = pl.Tensor[[...], pl.DT_FP16, format], [1] * len(depth)
    declared, valid, in_maps, in_others = (
        [1, *at, 2, 8, 8, 16],
        [1, *at, 2, 5, 7, 16],
        [1, 0, *at, 0, 0],
        [0, 0, *at, 0, 0],
    )

    @pl.jit
    def kernel(x: Image, w: Image, out: pl.Tensor[[...], pl.DT_FP32, format]):
        maps = tile(declared, pl.DT_FP16, Space.Mat, 0, of_maps)
        filters = tile([2 * 6, 1, 16, 16], pl.DT_FP16, Space.Mat, 1, of_filters)
        left, right = tile([32, 192], pl.DT_FP16, Space.Left, 2), tile([192, 16], pl.DT_FP16, Space.Right, 3)
        total = tile([32, 16], pl.DT_FP32, Space.Acc, 4)
        pl.set_validshape(maps, valid)
        pl.load(maps, x, in_maps)
        pl.load(filters, w, in_others)
        config = pl.Img2ColConfig(kernel=[3, 2], stride=[1, 1], dilation=[1, 1], padding=[1, 0, 0, 2])
        pl.img2col(left, maps, config=config, pos_m=0, pos_k=0)
        pl.move(right, filters, [0, 0])
        pl.matmul(total, left, right)
        pl.store(out, total, in_others)

    x, w, out = whole(rng, 2, 20, *depth, 5, 7), whole(rng, 16, 20, *depth, 3, 2), np.zeros((1, 16, *depth, 4, 8), "f4")
    plane = (slice(None), slice(None), *at)
    padded = np.pad(np.float64(x[plane][1]), ((0, 0), (1, 0), (0, 2)))
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 2), (1, 2))
    got = kernel.on()(x, w, out)["out"]
    out[plane] = np.einsum("chwij,ncij->nhw", windows, w[plane])
    np.testing.assert_array_equal(got, out)
    assert kernel.check(x, w, out) == []


@pytest.mark.parametrize("is_whole_first", [True, False])
def test_automatic_mutexes_order_tiles_that_overlap(rng, is_whole_first):
    def group(columns, depth):
        return pl.make_tile_group(type=pl.TileType([1, columns], pl.DT_FP16), addrs=0, mutex_ids="auto", depth=depth)

    @pl.jit
    def kernel(x: Halves, out: Halves):
        if is_whole_first:
            both, halves = group(64, 1), group(32, 2)
        else:
            halves, both = group(32, 2), group(64, 1)
        with pl.section_vector():
            pl.load(halves[0], x, [0, 0])
            pl.load(halves[1], x, [1, 0])
            pl.store(out, both[0], [0, 0])

    x, out = whole(rng, 2, 32), np.zeros((1, 64), np.float16)
    kernel(x, out)
    np.testing.assert_array_equal(out, x.reshape(1, 64))
    assert kernel.check(x, out) == []
