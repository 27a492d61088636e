"""The operations that work lane by lane, in a kernel and as pure functions, against NumPy and exact arithmetic."""

from fractions import Fraction

import jax
import numpy as np
import pytest

import support
from ptojax import isa
from support import BF16, assert_same_bits, bits, is_float, one_nan, pairs
from support.vf import lanes, mask_bytes, pl, run, vf

F16, F32 = np.dtype("f2"), np.dtype("f4")
I8, U8, I16, U16, I32, U32, I64, U64 = (np.dtype(f"{kind}{size}") for size in (1, 2, 4, 8) for kind in "iu")
ROWS = 48


def inputs(dtype, seed=0):
    a, b = (x[: ROWS * lanes(dtype)].reshape(ROWS, -1) for x in pairs(dtype, ROWS * 256, seed))
    return a, b, np.random.default_rng(seed).random(a.shape) < 0.85


def in_double(function):
    return lambda x: function(x.astype(np.float64)).astype(x.dtype)


def extreme(a, b, sign):
    if not is_float(a.dtype):
        return np.maximum(a, b) if sign > 0 else np.minimum(a, b)
    tie = np.where(np.signbit(a) == (sign > 0), b, a)
    return np.where(a == b, tie, np.maximum(a, b) if sign > 0 else np.minimum(a, b))


def quotient(a, b):
    if is_float(a.dtype):
        return a / b
    exact = [int(Fraction(int(x), int(y))) if y else -1 for x, y in zip(a.flat, b.flat, strict=True)]
    return np.array([x % 2 ** (8 * a.itemsize) for x in exact], bits(a).dtype).view(a.dtype).reshape(a.shape)


def fused(a, b, c):
    """Rounded once: the nearest of three neighbouring candidates, by exact comparison."""
    if not is_float(a.dtype):
        return a * b + c
    a, b, c = np.broadcast_arrays(a, b, c)
    near = (a.astype(np.float64) * b.astype(np.float64) + c.astype(np.float64)).astype(a.dtype)
    for at in map(tuple, np.argwhere(np.isfinite(near) & (near != 0))):
        exact = Fraction(float(a[at])) * Fraction(float(b[at])) + Fraction(float(c[at]))
        codes = [
            code
            for step in (-1, 0, 1)
            if np.isfinite((code := (bits(near[at]) + np.int64(step)).astype(bits(a).dtype)).view(a.dtype))
        ]
        bits(near)[at] = min(codes, key=lambda code: (abs(Fraction(float(code.view(a.dtype))) - exact), code % 2))
    return near


def on_bits(function):
    return lambda *xs: function(*map(bits, xs)).view(xs[0].dtype)


def shifted(x, by, left):
    by = np.broadcast_to(by, x.shape)
    values = [
        int(v) << n if left else int(v) >> n
        for v, s in zip(x.flat, by.flat, strict=True)
        for n in [int(s) if 0 <= s < 99 else 99]
    ]
    return np.array([v % 2 ** (8 * x.itemsize) for v in values], bits(x).dtype).view(x.dtype).reshape(x.shape)


UNARY = {
    "abs": (abs, [I8, I64, F16, F32]),
    "neg": (np.negative, [I16, I64, F16, F32]),
    "relu": (support.relu, [I32, I64, F16, F32]),
    "exp": (in_double(np.exp), [F16, F32]),
    "sqrt": (np.sqrt, [F16, F32]),
    "ln": (in_double(np.log), [F16, F32]),
    "log": (in_double(np.log), [F32]),
    "log2": (lambda x: in_double(np.log)(x) * x.dtype.type(1 / np.log(2)), [F16, F32]),
    "log10": (lambda x: in_double(np.log)(x) * x.dtype.type(1 / np.log(10)), [F32]),
    "truncate": (np.trunc, [F16, BF16, F32]),
    "not_": (on_bits(np.invert), [U8, F32, I64]),
}
BINARY = {
    "add": (np.add, [U8, I32, U64, F16, BF16, F32]),
    "sub": (np.subtract, [I8, I64, F16, BF16, F32]),
    "mul": (np.multiply, [I16, U32, I64, BF16, F32]),
    "div": (quotient, [I16, U32, I32, I64, F16, F32]),
    "max": (lambda a, b: extreme(a, b, 1), [I8, U64, F16, BF16, F32]),
    "min": (lambda a, b: extreme(a, b, -1), [U16, I64, F16, F32]),
    "prelu": (support.prelu, [F16, F32]),
    "abs_sub": (lambda a, b: abs(a - b), [F16, F32, I64]),
    "and_": (on_bits(np.bitwise_and), [I8, F16, U64]),
    "or_": (on_bits(np.bitwise_or), [U16, F32]),
    "xor": (on_bits(np.bitwise_xor), [BF16, I64]),
    "shift_left": (lambda a, b: shifted(a, b, True), [I8, U16, I32, I64]),
    "shift_right": (lambda a, b: shifted(a, b, False), [U8, I16, U32, I64, U64]),
}
WITH_SCALAR = {
    "adds": (np.add, [(U8, 200), (I64, -(2**40)), (F32, 0.0), (BF16, 0.1)]),
    "subs": (np.subtract, [(I16, 7), (F16, 1.5)]),
    "muls": (np.multiply, [(U32, 2**31 + 3), (F16, 0.3), (F32, 1e-30)]),
    "maxs": (lambda a, b: extreme(a, b, 1), [(I32, -5), (F32, 0.0)]),
    "mins": (lambda a, b: extreme(a, b, -1), [(U64, 2**63 + 1), (F16, 0.0)]),
    "leaky_relu": (support.prelu, [(F16, 0.01), (F32, -2.0)]),
    "shift_left": (lambda a, b: shifted(a, b, True), [(U8, 3), (I64, 33), (I16, 16)]),
    "shift_right": (lambda a, b: shifted(a, b, False), [(I8, 100), (U64, 40)]),
}
ACCUMULATING = {
    "mul_add_dst": (lambda a, b, dst: fused(a, b, dst), [I16, U64, F16, BF16, F32]),
    "mul_dst_add": (lambda a, b, dst: fused(dst, a, b), [F16, F32]),
}
COMPARISONS = {name.lower(): oracle for name, oracle in support.COMPARISONS.items()}


def cases(table):
    """A kernel runs the same function as the pure form, so only each operation's first case is compiled into one."""
    rows = [(name, oracle, x, x is xs[0]) for name, (oracle, xs) in table.items() for x in xs]
    return [pytest.param(*row, id=f"{row[0]}-{row[2]}") for row in rows]


def in_kernel(name, a, b, active, dst, scalar=None, mode=None):
    op, is_unary, dtype = getattr(vf, name), name in UNARY, support_type(a.dtype)

    def body(a_tile, b_tile, masks, out):
        every, mask = vf.create_mask(dtype=dtype), vf.create_mask()
        for row in pl.range(ROWS):
            mask = vf.load_align(masks + 32 * row)
            x = vf.load_align(a_tile, [row, 0])
            result = vf.load_align(out, [row, 0])
            if is_unary:
                result = op(x, mask)
            else:
                result = op(x, vf.load_align(b_tile, [row, 0]) if scalar is None else scalar, mask, mode=mode)
            vf.store_align(out, result, every, [row, 0])

    return run(body, a, b, mask_bytes(active), dst)[3]


def support_type(dtype):
    return {1: pl.DT_UINT8, 2: pl.DT_FP16, 4: pl.DT_FP32, 8: pl.DT_INT64}[dtype.itemsize]


def masked(name, active, values, otherwise=None):
    values = values if name in ("and_", "or_", "xor", "not_") else one_nan(values)
    return np.where(active, bits(values), 0 if otherwise is None else bits(otherwise)).view(values.dtype)


@pytest.mark.parametrize(("name", "oracle", "dtype", "is_first"), cases(UNARY))
def test_unary(name, oracle, dtype, is_first):
    _, x, active = inputs(dtype)
    want = masked(name, active, oracle(x))
    if is_first:
        assert_same_bits(in_kernel(name, x, x, active, x), want)
    assert_same_bits(getattr(isa.vf, name)(x, active), want)


@pytest.mark.parametrize(("name", "oracle", "dtype", "is_first"), cases(BINARY))
def test_binary(name, oracle, dtype, is_first):
    a, b, active = inputs(dtype)
    want = masked(name, active, oracle(a, b))
    if is_first:
        assert_same_bits(in_kernel(name, a, b, active, a), want)
    assert_same_bits(getattr(isa.vf, name)(a[:, 3:], b[:, 3:], active[:, 3:]), want[:, 3:])


@pytest.mark.parametrize(("name", "oracle", "case", "is_first"), cases(WITH_SCALAR))
def test_with_a_scalar(name, oracle, case, is_first):
    (x, _, active), scalar = inputs(case[0]), case[1]
    want = masked(name, active, oracle(x, np.full_like(x, scalar)))
    if is_first:
        assert_same_bits(in_kernel(name, x, x, active, x, scalar), want)
    assert_same_bits(getattr(isa.vf, name)(x, scalar, active), want)


@pytest.mark.parametrize(("name", "oracle", "dtype", "is_first"), cases(ACCUMULATING))
def test_accumulating(name, oracle, dtype, is_first):
    (a, b, active), dst = inputs(dtype), inputs(dtype, seed=1)[0][::-1].copy()
    want = masked(name, active, oracle(a, b, dst))
    if is_first:
        assert_same_bits(in_kernel(name, a, b, active, dst), want)
    assert_same_bits(getattr(isa.vf, name)(a, b, active, dst=dst), want)


@pytest.mark.parametrize("dtype", [F16, F32])
def test_axpy(dtype):
    x, dst, active = inputs(dtype)
    assert_same_bits(in_kernel("axpy", x, x, active, dst, 0.7), masked("axpy", active, fused(x, dtype.type(0.7), dst)))


def test_a_fused_result_is_rounded_once():
    for a, b, c, want in [(0x5EDA, 0x4200, 0x808B, 0x6523), (0x49400000, 0xC9400002, 0x1A52FE75, 0xD3100001)]:
        a, b, c = (np.array([x], U16 if want < 2**16 else U32).view(F16 if want < 2**16 else F32) for x in (a, b, c))
        assert bits(isa.vf.mul_add_dst(a, b, np.array([True]), dst=c))[0] == want


@pytest.mark.parametrize("name", ["add", "max", "min"])
def test_merging_keeps_inactive_lanes(name):
    (a, b, active), dst = inputs(F16), inputs(F16, seed=1)[1]
    got = in_kernel(name, a, b, active, dst, mode=pl.MergeMode.MERGING)
    assert_same_bits(got, masked(name, active, BINARY[name][0](a, b), otherwise=dst))


@pytest.mark.parametrize("dtype", [F16, F32])
def test_constants_and_shared_divisors_round_as_any_operand(dtype):
    x, _, _ = inputs(dtype)
    every = np.ones(x.shape[1], bool)

    def with_constants(row):
        three = isa.vf.full(3.0, dtype=dtype)
        return isa.vf.div(row, three, every), isa.vf.adds(row, 0.0, every), isa.vf.div(three, three * 0 + row[0], every)

    third, plus_zero, over = jax.jit(jax.vmap(with_constants))(x)
    assert_same_bits(third, one_nan(x / dtype.type(3)))
    assert_same_bits(plus_zero, one_nan(x + dtype.type(0)))
    normal = abs(x[:, 0]) >= np.finfo(dtype).smallest_normal
    assert_same_bits(np.asarray(over)[normal, 1], one_nan(dtype.type(3) / x[normal, 0]))


def test_every_f16_through_the_functions():
    x = np.arange(2**16, dtype=U16).view(F16)
    for name in ("exp", "ln", "sqrt"):
        assert_same_bits(getattr(isa.vf, name)(x, np.ones(x.shape, bool)), one_nan(UNARY[name][0](x)))


@pytest.mark.parametrize(("name", "dtype"), list(zip(COMPARISONS, [F16, F32, I8, U64, BF16, I64], strict=True)))
def test_comparisons_and_select(name, dtype):
    a, b, active = inputs(dtype)
    op, width = getattr(vf, name), support_type(a.dtype)

    def body(a_tile, b_tile, masks, out):
        every, mask = vf.create_mask(dtype=width), vf.create_mask()
        for row in pl.range(ROWS):
            mask = vf.load_align(masks + 32 * row)
            x, y = vf.load_align(a_tile, [row, 0]), vf.load_align(b_tile, [row, 0])
            vf.store_align(out, vf.select(x, y, op(x, y, mask)), every, [row, 0])
            vf.store_align(masks + 32 * row, op(x, 1, mask))

    _, _, stored, selected = run(body, a, b, mask_bytes(active), a)
    holds = COMPARISONS[name](a, b) & active
    assert_same_bits(selected, np.where(holds, bits(a), bits(b)).view(a.dtype))
    stored_bits = np.unpackbits(stored, axis=1, bitorder="little").reshape(ROWS, -1, a.itemsize)
    assert (stored_bits[..., 0] == COMPARISONS[name](a, 1) & active).all() and not stored_bits[..., 1:].any()
    assert (getattr(isa.vf, name)(a, b, active) == holds).all()


@pytest.mark.parametrize("dtype", [I32, U32])
def test_carries_and_long_products(dtype):
    a, b, active = (x[:1] for x in inputs(dtype))
    carry = np.arange(64)[None] % 3 > 0

    def body(a_tile, b_tile, masks, out):
        every, mask, carry_in = vf.create_mask(), vf.create_mask(), vf.create_mask()
        mask, x, y = vf.move(mask), vf.load_align(a_tile), vf.load_align(b_tile)
        mask = vf.load_align(masks)
        carry_in = vf.load_align(masks + 32)
        carried, total = vf.addc(x, y, carry_in, mask)
        kept, difference = vf.subc(x, y, carry_in, mask)
        low, high = vf.mull(x, y, mask)
        vf.store_align(out, total, every, 0)
        vf.store_align(out, difference, every, 64)
        vf.store_align(out, low, every, 128)
        vf.store_align(out, high, every, 192)
        vf.store_align(masks, carried)
        vf.store_align(masks + 32, kept)

    _, _, flags, words = run(body, a, b, mask_bytes(np.concatenate([active, carry])), np.zeros((4, 64), dtype))
    x, y, product = bits(a).astype(np.int64), bits(b).astype(np.int64), a.astype(object) * b.astype(object)
    total, difference = x + y + carry, x - y - ~carry
    assert (bits(words) == np.concatenate([total, difference, product, product >> 32]) % 2**32 * active).all()
    assert (
        np.unpackbits(flags, axis=1, bitorder="little")[:, ::4]
        == np.concatenate([total >= 2**32, difference >= 0]) & active
    ).all()
