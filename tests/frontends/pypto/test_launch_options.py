"""Options of decorators, loops and vector functions, and launches under a limit on cores."""

import numpy as np
import pytest

from ptojax import PtoError
from ptojax.frontends.pypto.core_limits import IN_FORCE, Limits
from support.vf import pl, run, vf

Longs = pl.Tensor[[pl.DYNAMIC], pl.DT_INT64]


def test_a_limit_bounds_a_launch_and_sizes_one_that_gives_no_count(monkeypatch):
    @pl.jit(arch="3510", mode="simd", schedmode=1, sk_cap=pl.SkCap.CAP_2_EARLY_START_SET | pl.SkCap.CAP_0_SK_ONLY)
    def mixed(out: Longs):
        with pl.section_cube():
            out[pl.get_block_idx()] = pl.get_block_num()
        with pl.section_vector():
            pl.system.set_next_task_start()

    def blocks(launch):
        return np.count_nonzero(launch(np.zeros(8, np.int64))["out"])

    (stream := Limits()).restrict(4, 6)
    assert (blocks(mixed), blocks(mixed[5]), blocks(mixed[stream, 2])) == (1, 5, 2)
    with pytest.raises(PtoError, match="takes 8 vector cores, but its stream is limited to 6"):
        blocks(mixed[stream, 4])
    monkeypatch.setattr(IN_FORCE, "stream", stream)
    assert (blocks(mixed), blocks(mixed.on())) == (3, 1)


def test_a_loop_from_below_zero_and_abs():
    @pl.jit
    def kernel(out: Longs):
        for i in pl.range(-3, 2):
            out[i + 3] = abs(i)

    assert kernel.on()(np.zeros(5, np.int64))["out"].tolist() == [3, 2, 1, 0, 1]


def test_the_modes_of_a_vector_function():
    @pl.vector_function(mode="simd_tile")
    def doubled(tile):
        pl.add(tile, tile, tile)

    @pl.vector_function(mode="mimd", max_threads=32)
    def threaded(tile):
        pass

    @pl.jit
    def kernel(x: pl.Tensor[[1, 8], pl.DT_FP32], uses_threads: bool):
        tile = pl.make_tile(pl.TileType([1, 8], pl.DT_FP32), addr=0)
        pl.load(tile, x, [0, 0])
        doubled(tile)
        if uses_threads:
            threaded[32](tile)
        pl.store(x, tile, [0, 0])

    assert kernel.on()(np.ones((1, 8), np.float32), False)["x"].tolist() == [[2] * 8]
    with pytest.raises(PtoError, match=r"threaded, .*mimd.* is not supported"):
        kernel.on()(np.ones((1, 8), np.float32), True)


def test_the_control_register_decides_whether_conversions_saturate():
    @pl.vector_function
    def narrow(x, out):
        every = vf.create_mask()
        vf.store_align(out, vf.astype(vf.load_align(x, 0), every, dtype=pl.DT_INT16), every, dist=pl.StoreDist.NORM_B32)

    @pl.jit
    def kernel(x: pl.Tensor[[1, 64], pl.DT_FP32], out: pl.Tensor[[4, 128], pl.DT_INT16], flags: Longs):
        wide = pl.make_tile(pl.TileType([1, 64], pl.DT_FP32), addr=0)
        result = pl.make_tile(pl.TileType([1, 128], pl.DT_INT16), addr=256)
        pl.load(wide, x, [0, 0])
        for step in pl.range(4):
            if step == 1:
                pl.set_saturation_flag(mode=pl.SaturationFlagMode.CAST, enable=True)
            elif step == 2:
                pl.set_ctrl_spr(60, 60, 0)
            elif step == 3:
                pl.reset_ctrl_spr(60, 60)
                pl.set_ctrl_spr(59, 59, 1)
            narrow(wide, result)
            pl.store(out, result, [step, 0])
            flags[step] = 10 * pl.get_ctrl_spr(59, 60) + pl.get_saturation_flag(mode=pl.SaturationFlagMode.CAST)

    got = kernel.on()(np.full((1, 64), 70000, np.float32), np.zeros((4, 128), np.int16), np.zeros(4, np.int64))
    assert got["out"][:, 0].tolist() == [70000 - 65536, 32767, 70000 - 65536, 70000 - 65536]
    assert got["flags"].tolist() == [21, 21, 1, 30]


def test_operations_that_name_their_accumulator(rng):
    def accumulate(x, out):
        every, half = vf.create_mask(), vf.update_mask(32)
        a, b = vf.load_align(x, 0), vf.load_align(x, 64)
        c = vf.axpy_acc(a, b, 2.0, every)
        vf.store_align(out, c, every, 0)
        c = vf.mul_add_dst_acc(c, a, b, every)
        b = vf.mul_dst_add_acc(c, b, a, every)
        vf.store_align(out, vf.move_acc(a, b, half), every, 64)
        chosen = vf.move_acc(vf.gt(a, 0.0, every), vf.lt(a, 0.0, every), half)
        vf.store_align(out, a, chosen, 128)

    a, b = x = rng.integers(-9, 9, (2, 64)).astype(np.float32)
    low = np.arange(64) < 32
    expected = [a + 2 * b, np.where(low, (a + 2 * b + a * b) * b + a, a), a * np.where(low, a < 0, a > 0)]
    np.testing.assert_array_equal(run(accumulate, x, np.zeros((3, 64), np.float32))[1], expected)


def test_a_histogram_onto_given_counts(rng):
    def count(x, counts):
        before, every = vf.load_align(counts, 0), vf.create_mask(dtype=pl.DT_UINT8)
        after = vf.histogram_acc(before, vf.load_align(x, 0), every, hist_type=pl.HistType.FREQUENCY)
        vf.store_align(counts, after, every)

    x = rng.integers(0, 128, 256).astype(np.uint8)
    np.testing.assert_array_equal(run(count, x, np.ones(128, np.uint16))[1][0], 1 + np.bincount(x, minlength=128))


def test_an_address_register_that_follows_its_loops_and_a_squeezed_store(rng):
    def positives(x, out):
        every, held = vf.create_mask(), vf.unalign_reg_for_store()
        vf.clear_spr()
        for _i in pl.range(2):
            for _j in pl.range(1, 5, 2):
                row = vf.load_align(x, vf.create_addr_reg(64, 128))
                vf.squeeze_store_unalign(out, vf.squeeze(row, vf.gt(row, 0.0, every)), held)
        vf.squeeze_store_unalign_post(out, held)

    def misses_a_loop(x):
        vf.store_align(x, vf.load_align(x, vf.create_addr_reg(64)), vf.create_mask())

    x = rng.standard_normal((4, 64)).astype(np.float32)
    rows = x[[0, 2, 1, 3]]
    np.testing.assert_array_equal(np.trim_zeros(run(positives, x, np.zeros(256, np.float32))[1][0]), rows[rows > 0])
    with pytest.raises(PtoError, match="a stride for each of the 0 loops"):
        run(misses_a_loop, x)
