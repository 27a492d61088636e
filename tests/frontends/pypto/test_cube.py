"""PyPTO Pro on the cube, alone and with its two vector cores. Inputs are small whole numbers, so sums are exact."""

import jax
import ml_dtypes
import numpy as np
import pytest

from ptojax import PtoError
from ptojax.bench.pypto_kernels import matmul
from support import ENGINES
from support.vf import pl

M, K, N = 32, 64, 64
Space = pl.MemorySpace
Halves = pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC], pl.DT_FP16]
Singles = pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC], pl.DT_FP32]


def whole(rng, *shape, dtype=np.float16):
    return rng.integers(-4, 5, shape).astype(dtype)


def product(a, b):
    return a.astype(np.float64) @ b.astype(np.float64)


def tile(shape, dtype, space, mutex, layout=None, address=0):
    return pl.make_tile_group(type=pl.TileType(shape, dtype, space, layout=layout), addrs=address, mutex_ids=[mutex])[0]


def staged(tensor, shape, space, mutex, layout=None, order=None):
    """A tile in `space`, by way of mat memory."""
    on_the_way, there = (
        tile(shape, tensor.dtype, Space.Mat, mutex, layout, 8192 * mutex),
        tile(shape, tensor.dtype, space, mutex + 1),
    )
    pl.load(on_the_way, tensor, [0] * len(tensor.shape), order=order)
    pl.move(there, on_the_way)
    return there


def multiplied(a, b):
    total = tile([M, N], pl.DT_FP32, Space.Acc, 9)
    pl.matmul(total, staged(a, [M, K], Space.Left, 0), staged(b, [K, N], Space.Right, 2))
    return total


def test_a_tiled_product_on_several_cores(rng):
    a, b, out = whole(rng, 256, 256), whole(rng, 256, 384), np.zeros((256, 384), np.float32)
    matmul[4](a, b, out)
    np.testing.assert_array_equal(out, product(a, b))
    assert matmul[4].check(a, b, out) == []


@pytest.mark.parametrize("engine", ENGINES)
def test_transposing_loads_a_bias_and_unit_flags(rng, engine):
    @pl.jit
    def kernel(a: Halves, b: Halves, bias: Singles, out: Singles):
        with pl.section_cube():
            left, right = (
                staged(a, [M, K], Space.Left, 0, pl.ZN, [1, 0]),
                staged(b, [K, N], Space.Right, 2, pl.ZN, [1, 0]),
            )
            total = tile([M, N], pl.DT_FP32, Space.Acc, 9)
            for _ in pl.range(2):
                pl.matmul(total, left, right, staged(bias, [1, N], Space.Bias, 4), phase=pl.AccPhase.Partial)
                pl.matmul_acc(total, total, left, right, phase=pl.AccPhase.Final)
                pl.store(out, total, [0, 0], atomic=pl.AtomicType.AtomicAdd, phase=pl.STPhase.Final)

    a, b, bias, out = whole(rng, K, M), whole(rng, N, K), whole(rng, 1, N, dtype="f4"), whole(rng, M, N, dtype="f4")
    got = kernel.on(engine=engine)(a, b, bias, out)["out"]
    np.testing.assert_array_equal(got, out + 2 * (2 * product(a.T, b.T) + bias))
    assert kernel.check(a, b, bias, out) == []


def test_stores_that_quantise_rectify_and_keep_fractals(rng):
    Bytes = pl.Tensor[[M, N], pl.DT_INT8]

    @pl.jit
    def kernel(
        a: Halves,
        b: Halves,
        words: pl.Tensor[[1, N], pl.DT_INT64],
        scale: pl.DT_FP32,
        rectified: Bytes,
        by_column: Bytes,
        cut: pl.Tensor[[M, N], pl.DT_FP32, pl.NZ],
    ):
        total = multiplied(a, b)
        pl.store(rectified, total, [0, 0], scale=scale, relu_pre_mode=pl.ReluPreMode.NormalRelu)
        pl.store_tile(by_column, total, [0, 0], scale=staged(words, [1, N], Space.Scaling, 4, pl.ND))
        pl.store(cut, total, [0, 0])

    a, b, scales = whole(rng, M, K), whole(rng, K, N), np.float32(rng.integers(1, 9, (1, N)) / 4)
    words, empty = scales.view(np.uint32).astype(np.int64) | 1 << 46, np.zeros((M, N), np.int8)
    got, want = kernel.on()(a, b, words, 1.5, empty, empty, np.zeros((M, N), np.float32)), product(a, b)
    np.testing.assert_array_equal(got["rectified"], np.clip(np.rint(1.5 * want), 0, 127))
    np.testing.assert_array_equal(got["by_column"], np.clip(np.rint(scales * want), -128, 127))
    np.testing.assert_array_equal(got["cut"].reshape(N // 8, M, 8), want.reshape(M, N // 8, 8).swapaxes(0, 1))


@pytest.mark.parametrize("is_staged_for_us", [False, True])
def test_mx_scales_and_4_bit_codes(rng, is_staged_for_us):
    Codes, Scales = (
        pl.Tensor[[pl.STATIC, pl.STATIC], pl.DT_FP4E2M1],
        pl.Tensor[[pl.STATIC, pl.STATIC, 2], pl.DT_FP8E8M0],
    )
    layouts, spaces = (pl.NZ, pl.ZN, pl.ZZ, pl.NN), (Space.Left, Space.Right, Space.ScaleLeft, Space.ScaleRight)
    shapes, orders = ([M, K], [K, N], [M, K // 32], [K // 32, N]), (None, [1, 0], None, None)

    def both(tensor, i):
        loaded = tile(shapes[i], tensor.dtype, Space.Mat, i, layouts[i], 8192 * i)
        there = tile(shapes[i], tensor.dtype, spaces[i], 4 + i)
        pl.load(loaded, tensor, [0] * len(tensor.shape), order=orders[i])
        if not is_staged_for_us:
            pl.move(there, loaded)
        return pl.make_tuple(l1=loaded, l0=there)

    @pl.jit
    def kernel(a: Codes, b: Codes, a_scale: Scales, b_scale: Scales, out: Singles):
        total, w, x, y, z = (
            tile([M, N], pl.DT_FP32, Space.Acc, 9),
            both(a, 0),
            both(b, 1),
            both(a_scale, 2),
            both(b_scale, 3),
        )
        if is_staged_for_us:
            pl.gemm_mx(total, w.l1, x.l1, y.l1, z.l1, l0a=w.l0, l0b=x.l0, scale_a=y.l0, scale_b=z.l0)
        else:
            pl.matmul_mx(total, w.l0, x.l0, y.l0, z.l0)
        pl.store(out, total, [0, 0])

    a, b = (rng.integers(0, 16, (rows, K), np.uint8) for rows in (M, N))
    a_scale, b_scale = (rng.integers(125, 130, (rows, K // 32), np.uint8) for rows in (M, N))
    packed = (codes[:, ::2] | codes[:, 1::2] << 4 for codes in (a, b))
    got = kernel(*packed, a_scale[:, None], b_scale[None], np.zeros((M, N), np.float32))["out"]
    x, y = (
        v.view(ml_dtypes.float4_e2m1fn).astype("f8") * 2.0 ** (s.repeat(32, 1) - 127.0)
        for v, s in ((a, a_scale), (b, b_scale))
    )
    np.testing.assert_array_equal(got, x @ y.T)


def test_gemm_stages_its_pieces(rng):
    @pl.jit
    def kernel(a: Halves, b: Halves, bias: Singles, out: Singles):
        first, second = tile([K, M], pl.DT_FP16, Space.Mat, 0), tile([K, N], pl.DT_FP16, Space.Mat, 1, None, 8192)
        lefts = pl.make_tile_group(type=pl.TileType([M, 32], pl.DT_FP16, Space.Left), addrs=0, mutex_ids=[2, 3])
        right, total = tile([32, 32], pl.DT_FP16, Space.Right, 6), tile([M, N], pl.DT_FP32, Space.Acc, 9)
        pl.load(first, a, [0, 0])
        pl.load(second, b, [0, 0])
        addend = staged(bias, [1, N], Space.Bias, 4)
        pl.gemm(
            total,
            first,
            second,
            l0a=lefts,
            l0b=right,
            m=20,
            n=50,
            k=48,
            splitn=32,
            splitk=32,
            trans_a=True,
            bias=addend,
        )
        pl.gemm(total, first, second, l0a=lefts, l0b=right, m=20, n=50, k=16, splitn=32, trans_a=True, init=False)
        pl.store(out, total, [0, 0])

    a, b, bias = whole(rng, K, M), whole(rng, K, N), whole(rng, 1, N, dtype="f4")
    want = product(a[:48].T, b[:48]) + bias + product(a[:16].T, b[:16])
    np.testing.assert_array_equal(kernel(a, b, bias, np.zeros((20, 50), np.float32))["out"], want[:20, :50])


@pl.jit
def chained(a: Halves, b: Halves, c: Halves, out: Singles, answers: bool):
    """Each block gives relu(a @ b) @ c for its rows. The vector cores take half of the columns each, and transpose."""
    half = tile([M, N // 2], pl.DT_FP32, Space.Vec, 10)
    back = tile([N, M], pl.DT_FP16, Space.Mat, 11, pl.ZN, 65536)
    block = pl.get_block_idx() // pl.get_subblock_num()
    with pl.section_cube():
        total = multiplied(pl.make_tensor(a + block * M * K, [M, K]), b)
        pl.move(half, total, acc_to_vec_mode=pl.AccToVecMode.DualModeSplitN)
        pl.system.set_cross_core(pipe=pl.PipeType.FIX, event_id=0)
        pl.system.wait_cross_core(pipe=pl.PipeType.MTE1, event_id=1)
        left = tile([M, N], pl.DT_FP16, Space.Left, 1)
        pl.move(left, pl.reinterpret(back, shape=[M, N], layout=pl.NZ))
        pl.matmul(total, left, staged(c, [N, N], Space.Right, 2))
        pl.store_tile(out, total, [block, 0])
    with pl.section_vector():
        narrow = tile([M, N // 2], pl.DT_FP16, Space.Vec, 0, None, 8192)
        cut = tile([M, N // 2], pl.DT_FP16, Space.Vec, 1, pl.NZ, 16384)
        pl.system.wait_cross_core(pipe=pl.PipeType.V, event_id=0)
        pl.relu(half, half)
        pl.cast(narrow, half)
        pl.move(cut, narrow)
        pl.insert(back, cut, [0, pl.get_subblock_idx() * (N // 2)])
        if answers or pl.get_block_idx() != 3:
            pl.system.set_cross_core(pipe=pl.PipeType.MTE3, event_id=1)


def test_the_cube_and_its_vector_cores_hand_tiles_back_and_forth(rng):
    a, b, c, out = whole(rng, 2 * M, K), whole(rng, K, N), whole(rng, N, N), np.zeros((2 * M, N), np.float32)
    chained[2](a, b, c, out, True)
    np.testing.assert_array_equal(out, product(np.maximum(product(a, b), 0), c))
    np.testing.assert_array_equal(jax.jit(chained.on(cores=2), static_argnums=4)(a, b, c, 0 * out, True)["out"], out)
    assert chained[2].check(a, b, c, out, True) == []
    with pytest.raises(PtoError, match=r"deadlock .* the cube of block 1 waits for event 1 from vector core 1"):
        chained[2](a, b, c, out, False)


def test_an_odd_number_of_rows_is_split_with_the_larger_part_first(rng):
    @pl.jit
    def kernel(a: Halves, b: Halves, out: Singles):
        half = tile([M // 2, N], pl.DT_FP32, Space.Vec, 10)
        with pl.section_cube():
            total = multiplied(a, b)
            pl.set_validshape(total, out.shape)
            pl.move(half, total, acc_to_vec_mode=pl.AccToVecMode.DualModeSplitM)
            pl.system.set_cross_core(pipe=pl.PipeType.FIX, event_id=0)
        with pl.section_vector():
            pl.system.wait_cross_core(pipe=pl.PipeType.MTE3, event_id=0)
            pl.set_validshape(half, [11 - pl.get_subblock_idx(), N])
            pl.store(out, half, [11 * pl.get_subblock_idx(), 0])

    a, b = whole(rng, M, K), whole(rng, K, N)
    np.testing.assert_array_equal(kernel(a, b, np.zeros((21, N), np.float32))["out"], product(a, b)[:21])


def test_a_split_move_starts_at_its_offset(rng):
    @pl.jit
    def kernel(a: Halves, b: Halves, out: Singles):
        half = tile([M // 2, N // 2], pl.DT_FP32, Space.Vec, 10)
        with pl.section_cube():
            total = multiplied(a, b)
            pl.set_validshape(total, out.shape)
            pl.move(half, total, [0, N // 2], acc_to_vec_mode=pl.AccToVecMode.DualModeSplitM)
            pl.system.set_cross_core(pipe=pl.PipeType.FIX, event_id=0)
        with pl.section_vector():
            pl.system.wait_cross_core(pipe=pl.PipeType.MTE3, event_id=0)
            pl.store_tile(out, half, [pl.get_subblock_idx(), 0])

    a, b = whole(rng, M, K), whole(rng, K, N)
    np.testing.assert_array_equal(kernel(a, b, np.zeros((M, N // 2), np.float32))["out"], product(a, b)[:, N // 2 :])


def test_a_struct_goes_through_the_ssbuf_and_a_value_through_a_barrier():
    @pl.jit
    def kernel(out: pl.Tensor[[3, 2], pl.DT_FP32]):
        note = pl.struct("Note", is_ready=False, sizes=[0, 0], weight=0.0)
        block = pl.get_block_idx() // pl.get_subblock_num()
        with pl.section_cube():
            pl.system.wait_cross_core(pipe=pl.PipeType.S, event_id=2)
            pl.ssbuf_load(note, 64)
            out[block, 0] = note.is_ready + note.sizes[1] * note.weight
        with pl.section_vector():
            if pl.get_subblock_idx():
                pl.ssbuf_store(pl.struct("Note", is_ready=True, sizes=[7, block], weight=0.5), 64)
            pl.system.set_cross_core(pipe=pl.PipeType.S, event_id=2)
        pl.system.sync_all()
        with pl.section_cube():
            out[block, 1] = out[(block + 1) % 3, 0]

    assert kernel[3](np.zeros((3, 2), np.float32))["out"].tolist() == [[1, 1.5], [1.5, 2], [2, 1]]


@pytest.mark.parametrize("uses_the_cube", [False, True])
def test_a_section_behind_a_false_constant_makes_no_mixed_launch(uses_the_cube):
    def idle():
        with pl.section_cube():
            pass

    @pl.jit
    def kernel(out: pl.Tensor[[4], pl.DT_INT32]):
        if pl.constexpr(uses_the_cube):
            idle()
        with pl.section_vector():
            out[pl.get_block_idx()] = 10 * pl.get_block_num() + pl.get_subblock_num()

    assert kernel[2](np.zeros(4, np.int32))["out"].tolist() == ([22] * 4 if uses_the_cube else [21, 21, 0, 0])
