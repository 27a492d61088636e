"""Functions of scalars, arrays and atomics in PyPTO Pro."""

import ml_dtypes
import numpy as np
import pytest

import ptojax
from ptojax import PtoError
from support import assert_same_bits
from support.vf import pl, run, vf, written_kernel

Longs = pl.Tensor[[pl.DYNAMIC], pl.DT_INT64]
Singles = pl.Tensor[[pl.DYNAMIC], pl.DT_FP32]


@pytest.mark.parametrize(("a", "b"), [(7, 2), (-7, 2), (7, -2), (-7, -2), (6, 3), (0, 5)])
def test_rounding_of_integers(a, b):
    @pl.jit
    def kernel(out: Longs, x: int, y: int):
        out[0], out[1], out[2], out[3] = pl.ceildiv(x, y), pl.ceildiv(a, b), pl.scalar_abs(x), pl.ceil(x) + pl.floor(b)

    assert kernel.on()(np.zeros(4, np.int64), a, b)["out"].tolist() == [np.ceil(a / b)] * 2 + [abs(a), a + b]


@pytest.mark.parametrize(("a", "b"), [(7, 2), (-7.5, 2), (4, -2), (1, 0.1), (3e38, 0.5)])
def test_rounding_of_floats(a, b):
    @pl.jit
    def kernel(out: Singles, x: float, y: float):
        out[0], out[1], out[2] = x // y, x % y, pl.ceildiv(x, y)
        out[3], out[4], out[5] = pl.ceil(x), pl.floor(x), pl.scalar_abs(x)

    x, y = float(np.float32(a)), float(np.float32(b))
    expected = np.float32([x // y, x % y, -(-x // y), np.ceil(x), np.floor(x), abs(x)])
    assert_same_bits(kernel.on()(np.zeros(6, np.float32), a, b)["out"], expected)


def test_16_bit_floats_round_at_each_step_and_integers_only_once():
    @pl.jit
    def kernel(x: pl.Tensor[[2], pl.DT_BF16], out: Singles, whole: int):
        out[0], out[1] = x[0] + x[1] - x[0], x[0] + (x[1] + 0.0) - x[0]
        out[2], out[3] = pl.astype(whole, pl.DT_BF16), pl.astype(-whole, pl.DT_BF16)

    got = kernel.on()(np.array([256, 1.5], ml_dtypes.bfloat16), np.zeros(4, np.float32), 2**40 + 2**32 + 1)["out"]
    assert got.tolist() == [2, 1.5, 2**40 + 2**33, -(2**40 + 2**33)]


def test_rounding_of_a_vector_functions_counter():
    def fill(tile, divisor):
        for i in pl.range(8):
            value = vf.full(100 * pl.scalar_abs(i - 3) + pl.ceildiv(i - 4, divisor), dtype=pl.DT_INT32)
            vf.store_align(tile, value, vf.create_mask(), 64 * i)

    for divisor in (3, -3):
        (got,), i = run(fill, np.zeros((8, 64), np.int32), integers=[divisor]), np.arange(8)
        np.testing.assert_array_equal(got[:, 0], 100 * abs(i - 3) + np.ceil((i - 4) / divisor))


def test_an_array_is_shared_by_its_names_and_keeps_its_type():
    @pl.jit
    def kernel(out: Longs):
        values = pl.array(4, dtype=pl.DT_INT8)
        alias = values
        for i in pl.range(4):
            alias[i] = 100 * i
        for i in pl.range(4):
            out[i] = values[i]

    np.testing.assert_array_equal(kernel.on()(np.zeros(4, np.int64))["out"], (100 * np.arange(4)).astype(np.int8))


def test_each_atomic_gives_the_old_value():
    @pl.jit
    def kernel(x: pl.Tensor[[14], pl.DT_UINT32], old: Longs, real: Singles):
        old[0], old[1], old[2] = pl.atomic_add(x, 0, 3), pl.atomic_sub(x, 1, 7), pl.atomic_exch(x, 2, 9)
        old[3], old[4], old[5] = pl.atomic_max(x, 3, 8), pl.atomic_min(x, 4, 2), pl.atomic_and(x, 5, 3)
        old[6], old[7], old[8] = pl.atomic_or(x, 6, 3), pl.atomic_xor(x, 7, 3), pl.atomic_inc(x, 8, 6)
        old[9], old[10], old[11] = pl.atomic_dec(x, 9, 4), pl.atomic_cas(x, 10, 6, 1), pl.atomic_cas(x, 11, 5, 1)
        old[12], old[13] = pl.atomic_inc(x, 12, 7), pl.atomic_dec(x, 13, 6)
        pl.atomic_store(real, 1, pl.atomic_add(real, 0, 0.5) + pl.atomic_load(real, 0))

    got = kernel.on()(np.full(14, 6, np.uint32), np.zeros(14, np.int64), np.ones(2, np.float32))
    assert got["x"].tolist() == [9, 2**32 - 1, 9, 8, 2, 2, 7, 5, 0, 4, 1, 6, 7, 5]
    assert got["old"].tolist() == [6] * 14 and got["real"].tolist() == [1.5, 2.5]


def test_no_update_is_lost_while_cores_take_turns():
    @pl.jit
    def kernel(counts: Longs):
        for _ in pl.range(40):
            pl.atomic_add(counts, 0, 0)  # it looks like a poll, so the core gives way in the middle of one
        pl.atomic_add(counts, 0, 1)
        while pl.atomic_load(counts, 0) < pl.get_block_num():
            pl.system.nop(16)
        pl.system.dsb(scope=pl.MemDsb.DDR)
        pl.atomic_add(counts, 1, pl.atomic_load(counts, 0))

    assert kernel.on(cores=3)(np.zeros(2, np.int64))["counts"].tolist() == [3, 9]


@pytest.mark.parametrize("peeks", [0, 1])
def test_atomics_race_only_with_plain_accesses(peeks):
    @pl.jit
    def kernel(counts: Longs, peeks: int):
        pl.atomic_add(counts, 0, 1)
        if peeks and pl.get_block_idx() == 1:
            counts[0] = 5

    trace = kernel.on(cores=2).trace(counts := np.zeros(1, np.int64), peeks)
    for found in (kernel.on(cores=2).check(counts, peeks), ptojax.parse(str(trace)).check(counts)):
        assert any(finding.kind == "race" for finding in found) == bool(found) == bool(peeks)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("x[0] = pl.array(2, dtype=pl.DT_INT32)[1]", "element 1 of the array is read before it is written"),
        ("pl.array(x.shape[0], dtype=pl.DT_INT32)", "size must be a constant"),
        ("pl.array(2, dtype=pl.DT_HF8)", "only for storage"),
        ("pl.atomic_inc(x, 0, 1)", "takes a tensor of u32 or u64, not i32"),
        ("pl.atomic_add(x, 0, 1.5)", "must be an integer"),
        ("pl.atomic_add(x, 8, 1)", "out-of-bounds"),
        ("pl.set_ctrl_spr(0, 1, 0)", "bit 0 of the control register cannot be written"),
        ("pl.set_saturation_flag(mode=pl.SaturationFlagMode.INT, enable=True)", "setting bit 53 .* is not supported"),
        ("pl.system.icache_preload(16)", "between 0 and 15"),
        ("pl.system.dsb(scope=1)", "must be a pl.MemDsb"),
        ("pl.system.set_next_task_start(force=1)", "True or False"),
        ("pl.system.set_hf32_round_mode(2)", "0 or 1"),
        ("pl.init_output(x, offset=4, size=5)", "5 elements from 4 do not fit"),
        ("pl.init_output(x, size=5, value=2**40)", "i32 does not hold"),
    ],
)
def test_refusals(tmp_path, line, message):
    text = f"from support.vf import pl\n@pl.jit\ndef kernel(x: pl.Tensor[[pl.DYNAMIC], pl.DT_INT32]):\n    {line}\n"
    with pytest.raises(PtoError, match=f"mine.py:4: .*{message}"):
        written_kernel(tmp_path, text)(np.zeros(8, np.int32))


def test_the_lesser_of_two_short_floats_is_one_of_them():
    Shorts = pl.Tensor[[4], pl.DT_BF16]

    @pl.jit
    def kernel(x: Shorts, out: Shorts):
        out[0], out[1], out[2], out[3] = min(x[0], x[0]), max(x[1], x[1]), min(x[2], x[3]), max(x[2], x[3])

    x = np.array([0x7F81, 0xFFFF, 0x3F80, 0xBF80], np.uint16).view(ml_dtypes.bfloat16)  # two NaNs, 1 and -1
    out = kernel(x, np.zeros_like(x))["out"]
    assert out.view(np.uint16).tolist() == [0x7F81, 0xFFFF, 0xBF80, 0x3F80]


@pytest.mark.parametrize("f", [abs, pl.scalar_abs], ids=["abs", "scalar_abs"])
def test_functions_of_a_counter_meet_the_limit_on_terms(f):
    @pl.vector_function
    def doubling_terms():
        for n in pl.range(2):
            f(f(f(f(f(f(f(f(f(f(f(f(n))))))))))))

    @pl.jit
    def kernel(x: Longs):
        doubling_terms()

    with pytest.raises(PtoError, match="over 4096 terms"):
        kernel(np.zeros(1, np.int64))
