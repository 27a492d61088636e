"""Faults that users of PTO really hit, each beside its clean twin."""

import numpy as np
import pytest

import ptojax
from ptojax import (
    PIPE_MTE2,
    PIPE_MTE3,
    PIPE_S,
    PIPE_V,
    TADD,
    TCMP,
    TCMPS,
    TCVT,
    TEXP,
    TEXPANDS,
    TLOAD,
    TRECIP,
    TROWMAX,
    TROWSUM,
    TSEL,
    TSTORE,
    Tile,
    pipe_barrier,
)
from support.check import calls, flag, only, placed, shaped

X = shaped(8, 64)


def test_tiles_may_share_an_address():
    @ptojax.kernel
    def kernel(out):
        first, second = placed(0, (1, 8)), placed(0, (1, 8))
        TSTORE(out, second, TEXPANDS(first, 3.0))

    assert kernel.check(shaped(1, 8)) == []


@pytest.mark.parametrize("target", ["a2a3", "a5"])
def test_a_loop_that_never_runs_leaves_out_its_flag(target):
    @ptojax.kernel
    def kernel(x, out, n):
        a, b = placed(0), placed(0x800)
        TLOAD(a, x)
        for _ in range(n):
            flag(PIPE_MTE2, PIPE_V)
        TSTORE(out, b, TEXP(b, a))

    assert kernel.on(target).check(X, X, 1) == []
    race = only(kernel.on(target).check(X, X, 0), "race")
    load, use = race.lines
    assert (calls(race, __file__)[0], use - load) == ("TLOAD", 3)
    for words in (target, "TEXP", "read after write", "[0x0, 0x800) of vec", "src (tile a)"):
        assert words in str(race)
    assert f"add a flag from MTE2 to V between lines {load} and {use}" in str(race)


def test_a_barrier_on_the_vector_pipe_does_not_hold_scalar_code():
    @ptojax.kernel
    def kernel(x, has_flag):
        a, mask = placed(0), placed(0x800, (8, 32), "u8")
        TCMPS(mask, a, 0.0, "GT", TLOAD(a, x))
        flag(PIPE_V, PIPE_S) if has_flag else pipe_barrier(PIPE_V)
        mask.get_value(0, 0)

    x = np.ones((8, 64), np.float32)
    assert kernel.on("a2a3").check(x, True) == []
    race = only(kernel.on("a2a3").check(x, False), "race")
    assert calls(race, __file__) == ["TCMPS", "mask.get_value"] and "from V to S" in str(race)


def test_in_place_is_not_always_allowed():
    @ptojax.kernel
    def kernel(x, out, work, address):
        a, b = placed(0), placed(address)
        TSTORE(out, b, work(b, a, TLOAD(a, x)))

    run = kernel.on("a2a3")
    assert "TRECIP on a2a3" in str(only(run.check(X, X, TRECIP, 0), "overlap"))
    assert run.check(X, X, TRECIP, 0x800) == []
    assert run.check(X, X, lambda b, a, loaded: TADD(b, a, a, loaded), 0) == []


def test_scratch_too_small():
    @ptojax.kernel
    def kernel(x, out, scratch):
        a, top = Tile((8, 512), "f32"), Tile((8, 1), "f32", layout="col_major")
        TLOAD(a, x)
        TROWMAX(top, a, Tile(scratch, "f32", layout="col_major" if scratch[1] == 1 else "row_major"))
        TSTORE(out, top)

    tensors = shaped(8, 512), shaped(8, 1)
    text = str(only(kernel.on("a2a3").check(*tensors, (8, 1)), "scratch"))
    assert "8x1 f32, 32 bytes" in text and "at least" in text
    assert kernel.on("a2a3").check(*tensors, (8, 512)) == kernel.on("a5").check(*tensors, (8, 1)) == []


def test_a_mask_is_bigger_than_its_bits():
    @ptojax.kernel
    def kernel(x, y, out, scratch):
        mask, tmp = placed(0, (32, 32), "u8", valid=(32, 4)), placed(scratch, (1, 32), "u8")
        a, b, c = (placed(0x1000 * i, (32, 32)) for i in (1, 2, 3))
        TLOAD(a, x)
        TLOAD(b, y)
        flag(PIPE_MTE2, PIPE_V)
        TCMP(mask, a, b, "GT")
        pipe_barrier(PIPE_V)
        TSEL(c, mask, a, b, tmp)
        flag(PIPE_V, PIPE_MTE3)
        TSTORE(out, c)

    tensors = [shaped(32, 32)] * 3
    assert "mask at [0x0, 0x400)" in str(only(kernel.on("a2a3").check(*tensors, 128), "overlap"))
    assert kernel.on("a2a3").check(*tensors, 1024) == []


@pytest.mark.parametrize("target", ["a2a3", "a5"])
def test_a_tail_that_grows_back(target):
    @ptojax.kernel
    def kernel(x, out):
        rows = out.shape[0]
        half, wide = Tile((8, 256), "f16", valid=(4, 256)), Tile((8, 256), "f32", valid=(rows, 256))
        sums = Tile((8, 1), "f32", layout="col_major", valid=(rows, 1))
        TLOAD(half, x)
        TCVT(wide, half, "CAST_NONE")
        TROWSUM(sums, wide, Tile((8, 256), "f32"))
        TSTORE(out, sums)

    x = shaped(4, 256, dtype=np.float16)
    assert kernel.on(target).check(x, shaped(4, 1)) == []
    finding = only(kernel.on(target).check(x, shaped(8, 1)), "uninitialized")
    assert calls(finding, __file__) == ["TCVT", "TSTORE"]
    assert "TCVT reads rows 4 to 7 of src (tile half)" in str(finding) and "reach rows 4 to 7 of" in str(finding)


def test_past_the_end_of_the_buffer():
    @ptojax.kernel
    def kernel(x, out):
        tile = placed(196096, (16, 16), "i32")
        TSTORE(out, tile, TLOAD(tile, x))

    x = shaped(16, 16, dtype=np.int32)
    assert "512 bytes past" in str(only(kernel.on("a2a3").check(x, x), "capacity"))
    assert kernel.on("a5").check(x, x) == []


def test_faults_of_every_sort_are_returned_together():
    @ptojax.kernel
    def kernel(x, out):
        a, b, c = placed(0), placed(0x808), placed(0x2000, valid=(9, 64))
        TLOAD(a, x[4:12])
        TEXP(b, a)
        TEXP(c, c)
        TSTORE(out, placed(0x4000))

    kinds = {finding.kind for finding in kernel.check(X, X)}
    assert kinds == {"alignment", "out-of-bounds", "race", "uninitialized"}


def test_a_race_does_not_stop_a_run():
    @ptojax.kernel
    def kernel(x, out):
        tile = placed(0)
        TLOAD(tile, x)
        TSTORE(out, tile)

    x = np.arange(512, dtype=np.float32).reshape(8, 64)
    only(kernel.check(x, x), "race")
    np.testing.assert_array_equal(kernel(x, np.zeros_like(x))["out"], x)
