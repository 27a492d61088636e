"""`ptojax.isa` against NumPy."""

from itertools import cycle

import jax
import ml_dtypes
import numpy as np
import pytest

import support
from ptojax import Int64Pair, PtoError, isa
from support import BF16, assert_same_bits, pack, pairs, random_values

FLOATS = [np.float16, np.float32, BF16]


@pytest.mark.parametrize("dtype", [*FLOATS, np.uint64])
@pytest.mark.parametrize(("name", "oracle"), [("tadd", np.add), ("tsub", np.subtract), ("tmul", np.multiply)])
def test_arithmetic(dtype, name, oracle):
    a, b = pairs(dtype, 200_000)
    assert_same_bits(getattr(isa, name)(a, b, target="cpu_sim"), support.one_nan(oracle(a, b)))


@pytest.mark.parametrize("dtype", [*FLOATS, np.int32])
def test_tprelu_and_trelu(dtype):
    x, slope = pairs(dtype, 200_000)
    assert_same_bits(isa.tprelu(x, slope, target="cpu_sim"), support.prelu(x, slope))
    assert_same_bits(isa.trelu(x, target="cpu_sim"), support.relu(x))


def test_f32_products_around_the_least_normal(rng):
    a = rng.uniform(1, 2, 100_000).astype(np.float32) * np.float32(2.0**-70)
    b = (2.0 ** rng.uniform(-82, -54, a.shape)).astype(np.float32)
    assert_same_bits(isa.tmul(a, b), a * b)


def test_f32_quotients_at_the_edges_and_on_subnormal_ties(rng):
    a, b = pairs(np.float32, 200_000)
    odd, divisors = (2 * rng.integers(0, 2**11, (2, 50_000)) + 1).astype(np.float32)
    a[-50_000:], b[-50_000:] = odd * divisors * np.float32(2.0**-100), divisors * np.float32(2.0**50)
    assert_same_bits(isa.tdiv(a, b), support.one_nan(a / b))
    for shared in np.float32([3, 0, 2.0**-140, 7 * 2.0**50]):
        both = jax.jit(lambda x, c=shared: (isa.tdivs(x, c), isa.tdivs(c, x)))(a)
        assert_same_bits(np.stack(both), support.one_nan(np.stack([a / shared, shared / a])))


def test_f32_exponentials_are_those_of_f64_rounded(rng):
    x = np.append(pairs(np.float32, 100_000)[0], rng.uniform(-106, 90, 400_000).astype(np.float32))
    assert_same_bits(isa.texp(x), support.one_nan(np.exp(x.astype(np.float64)).astype(np.float32)))


@pytest.mark.parametrize("dtype", FLOATS)
def test_constant_and_shared_operands_change_nothing(dtype):
    x, _ = pairs(dtype, 500)
    for constant in (0.0, 1.0, -1.0, float(ml_dtypes.finfo(dtype).smallest_subnormal)):
        c = np.full_like(x, constant)
        twice = jax.jit(jax.vmap(lambda x, c=c: isa.tmul(isa.tmul(x, c), c)))(np.stack([x, x]))
        assert_same_bits(twice[1], support.multiply(x * c, c))


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_flush(dtype):
    def flushed(x):
        return np.where(abs(x) < np.finfo(dtype).smallest_normal, np.copysign(dtype(0), x), x)

    a, b = pairs(dtype, 50_000)
    product = flushed(support.multiply(flushed(a), flushed(b)))
    assert_same_bits(isa.tmul(a, b, subnormals="flush"), product)
    assert_same_bits(isa.tprelu(a, b, subnormals="flush"), np.where(flushed(a) > 0, a, product))
    assert_same_bits(isa.trelu(a, subnormals="flush"), support.relu(flushed(a)))


@pytest.mark.parametrize(
    ("dtype", "mode"), list(zip([*FLOATS, np.int8, np.uint32, np.int64, np.uint64] * 2, cycle(support.COMPARISONS)))
)
def test_tcmps(rng, dtype, mode):
    x = random_values(rng, (9, 61), dtype)
    for scalar in support.edge_values(dtype):
        assert_same_bits(isa.tcmps(x, scalar, cmp_mode=mode), pack(support.COMPARISONS[mode](x, scalar)))


def test_a2a3_compares_16_bit_integers_as_f16():
    x = np.array([[-1, -32768, 5, 0]], np.int16)  # as f16: NaN, -0, a subnormal, 0
    assert isa.tcmps(x, 0, "LT", target="a5").tolist() == [[0b0011]]
    assert isa.tcmps(x, 0, "LE", target="a2a3").tolist() == [[0b1010]]


@pytest.mark.parametrize("dtype", [*FLOATS, np.uint8, np.int64])
def test_tsel_moves_bits_untouched(rng, dtype):
    a, b = (random_values(rng, (40, 61), dtype) for _ in range(2))
    mask = rng.random((40, 64)) < 0.5
    want = np.where(mask[:, :61], support.bits(a), support.bits(b)).view(dtype)
    assert_same_bits(isa.tsel(pack(mask), a, b), want)
    assert_same_bits(isa.tsel(pack(mask).view(np.uint32), a, b), want)


def test_the_gradient_of_a_scalar_that_f16_lanes_share_adds_up_in_f32():
    lanes = np.full(70_000, -1, np.float16)
    for use in (lambda s: isa.tmuls(lanes, s), lambda s: -isa.texpands(s, lanes.shape, "f16")):
        assert jax.grad(lambda s, use=use: use(s).astype(np.float32).sum())(0.1) == -70_000
    assert_same_bits(jax.jit(isa.tmuls)(lanes, 0.1), lanes * np.float16(0.1))


def test_texpands():
    assert_same_bits(isa.texpands(0.1, shape=(2, 3), dtype="f16"), np.full((2, 3), 0.1, np.float16))
    assert_same_bits(isa.texpands(2**40, shape=(2,), dtype="i64"), np.full(2, 2**40))


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.int64])
def test_abs_sub(rng, dtype):
    a, b = pairs(dtype, 100_000)
    mask = rng.random(a.shape) < 0.8
    assert_same_bits(isa.vf.abs_sub(a, b, mask), np.where(mask, support.one_nan(abs(a - b)), 0))


def test_int64_travels_as_pairs_under_jit():
    a, b, mask = np.array([2**40, -(2**63), 0]), np.array([1, 0, 2**32]), np.ones(3, bool)
    result = jax.jit(jax.vmap(isa.vf.abs_sub))(Int64Pair.from_numpy(a), Int64Pair.from_numpy(b), mask)
    assert result.to_numpy().tolist() == [2**40 - 1, -(2**63), 2**32]
    assert type(isa.vf.abs_sub(a, b, mask)) is np.ndarray
    with pytest.raises(PtoError, match=r"int32.*Int64Pair"):
        jax.jit(isa.vf.abs_sub)(a, b, mask)


def test_results_are_the_same_with_x64_on():
    x, slope = pairs(np.float32, 1000)
    a, b = pairs(np.int64, 1000)
    with jax.enable_x64(True):
        assert_same_bits(jax.jit(isa.tprelu)(x, slope), support.prelu(x, slope))
        assert_same_bits(jax.jit(isa.vf.abs_sub)(a, b, np.ones(a.shape, bool)), abs(a - b))


F16, F32, I32, TRUE = (np.ones((2, 8), dtype) for dtype in (np.float16, np.float32, np.int32, bool))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: isa.tprelu(F32, F16), "src1 is f16 but src0 is f32"),
        (lambda: isa.tprelu(I32, I32), "TPRELU on a5: src0 must be f16 or f32, not i32"),
        (lambda: isa.tprelu(F32, F32[:1]), "src1 is 1x8 but src0 is 2x8"),
        (lambda: isa.tprelu(np.ones(3), np.ones(3)), "src0: unsupported element type float64"),
        (lambda: isa.tprelu([1.0], F32), "src0 must be a NumPy or JAX array, not list"),
        (lambda: isa.tprelu(F32), "missing a required argument: 'src1'"),
        (lambda: isa.tprelu(F32, F32, target="a7"), "unknown target 'a7'"),
        (lambda: isa.tprelu(F32, F32, subnormals="drop"), "subnormals must be"),
        (lambda: isa.tcmps(F32, 0, "GREATER"), "cmp_mode must be EQ, NE"),
        (lambda: isa.tcmps(I32, 0, "GT", target="a2a3"), "must be EQ or NE"),
        (lambda: isa.tcmps(I32, 0.5, "EQ"), "src1 cannot be 0.5"),
        (lambda: isa.tcmps(I32, 2**31, "EQ"), "which i32 does not hold"),
        (lambda: isa.tsel(TRUE, F32, F32), "mask must be packed bits"),
        (lambda: isa.tsel(np.ones((2, 0), np.uint8), F32, F32), "2x1 of u8"),
        (lambda: isa.texpands(1, (2,), "i64", target="a2a3"), "not i64"),
        (lambda: isa.vf.abs_sub(F32, F32, TRUE, target="a2a3"), "Ascend 950 only"),
        (lambda: isa.vf.abs_sub(F32, F32, I32), "one bool per lane"),
        (lambda: isa.vf.abs_sub(np.ones((2, 8), np.int64), I32, TRUE), "src1 is i32 but src0 is i64.*Int64Pair"),
        (lambda: Int64Pair.from_numpy(I32), "not int32"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(PtoError, match=message):
        call()
