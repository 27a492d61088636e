"""Matrix products, against exact sums of NumPy's and ml_dtypes' products."""

import math
from fractions import Fraction

import jax
import ml_dtypes
import numpy as np
import pytest

import ptojax
from ptojax import TASSIGN, TMATMUL, TMATMUL_ACC, PtoError, Tile, isa
from support import BF16, CHIPS, assert_same_bits, bits
from support.lanes import assert_same_numbers, rounded
from support.moves import (
    Case,
    Place,
    broken,
    check_batched,
    check_case,
    check_gradient,
    drain,
    each,
    fill,
    integers,
    result,
    values,
)

E4M3, E5M2, E8M0 = ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2, ml_dtypes.float8_e8m0fnu
A5 = ("a5",)


def product(a, b, *addends):
    """Each sum is exact, and rounded once."""
    if a.dtype == np.int8:
        return sum(addends, a.astype(np.int64) @ b).astype(np.int32)
    terms = a.astype(np.float64)[:, None] * b.astype(np.float64).T
    terms = np.dstack([terms, *(np.broadcast_to(x, terms.shape[:2]) for x in addends)])
    lines = terms.reshape(-1, terms.shape[2]).tolist()
    sums = [sum(map(Fraction, line)) if math.isfinite(sum(line)) else sum(line) for line in lines]
    return rounded(sums, np.float32).reshape(terms.shape[:2])


def scaled(x, scales, axis):
    factors = scales.astype(np.float64).repeat(32, axis)
    return x.astype(np.float64) * factors[: x.shape[0], : x.shape[1]]


def normal(shape, dtype, seed=0):
    if dtype == np.int8:
        return values(shape, dtype, seed)
    return np.random.default_rng(seed).normal(size=shape).astype(dtype)


def multiplying(name, dtype, addend=None, other=None, targets=CHIPS, sizes=(5, 45, 11)):
    (m, k, n), total = sizes, np.int32 if dtype == np.int8 else np.float32
    m = 1 if "GEMV" in name else m
    sources = {
        "acc": Place(normal((m, n), total, 2), loc="acc"),
        "a": Place(normal((m, k), dtype), shape=(16, 64), loc="left"),
        "a_scale": Place((120 + integers((m, 2), 12, np.uint8)).view(E8M0), shape=(16, 2), loc="scale_left"),
        "b": Place(normal((k, n), other or dtype, 1), shape=(64, 32), loc="right"),
        "b_scale": Place((120 + integers((2, n), 12, np.uint8, 1)).view(E8M0), shape=(2, 32), loc="scale_right"),
        "bias": Place(values((1, n), total) if total == np.int32 else normal((1, n), total, 3), False, (1, 32), "bias"),
    }
    names = [x for x in sources if x in ("a", "b", addend) or ("scale" in x and name.endswith("MX"))]

    def oracle(*arrays):
        given = dict(zip(names, arrays, strict=True))
        a, b = given["a"], given["b"]
        if "a_scale" in given:
            a, b = scaled(a, given["a_scale"], 1), scaled(b, given["b_scale"], 0)
        return product(a, b, *([given[addend]] if addend else []))

    return Case(name, (result(loc="acc"), *(sources[x] for x in names)), oracle, targets=targets)


CASES = [
    multiplying("TMATMUL", np.float16),
    multiplying("TMATMUL_ACC", np.float32, "acc"),
    multiplying("TMATMUL_BIAS", np.int8, "bias"),
    multiplying("TMATMUL_MX", E4M3, other=E5M2, targets=A5),
    multiplying("TMATMUL_MX", E5M2, "acc", targets=A5),
    multiplying("TGEMV", E5M2, other=E4M3, targets=A5),
    multiplying("TGEMV_ACC", np.int8, "acc"),
    multiplying("TGEMV_BIAS", BF16, "bias"),
    multiplying("TGEMV_MX", E4M3, "bias", targets=A5),
]
SHORTENING = {"SETHF32MODE": ("a2a3", 11), "SETTF32MODE": ("a5", 10)}
TESTED = {case.name for case in CASES} | set(SHORTENING)


@each(CASES)
def test_against_exact_sums(case):
    check_case(case, CASES)


def test_under_jit_and_vmap_with_a_shared_operand():
    check_batched(CASES[1])


def test_the_gradient_reaches_both_factors_and_the_bias():
    case = multiplying("TMATMUL_BIAS", np.float32, "bias", sizes=(2, 3, 4))
    whole_numbers = [x if x.array is None else x._replace(array=np.rint(9 * x.array)) for x in case.operands]
    check_gradient(case._replace(operands=tuple(whole_numbers)))


@pytest.mark.parametrize("dtype", [np.float16, BF16, np.float32])
def test_subnormals_infinities_and_nan(dtype):
    """Two terms have only one order. Their sum is rounded to f64 on its way."""
    a, b = values((40, 2), dtype), values((2, 40), dtype, 1)
    total = (a.astype(np.float64)[:, None] * b.astype(np.float64).T).sum(2) + 0
    assert_same_numbers(isa.tmatmul(a, b), total.astype(np.float32))


@pytest.mark.parametrize("subnormals", ["keep", "flush"])
def test_the_least_products_of_halves_meet_the_least_addends(subnormals):
    addends = np.float32([0.0, -0.0, 2.0**-149, -(2.0**-127), 2.0**-126, -(2.0**-28), 2.0**-28 + 2.0**-51, np.inf])
    a, b = np.float16([[0.0], [-0.0], [2.0**-14], [-(2.0**-14)]]), np.full((1, 8), 2.0**-14, np.float16)
    counted = np.where((abs(addends) < 2.0**-126) & (subnormals == "flush"), 0, addends)
    want = (a.astype(np.float64) * b + counted + 0).astype(np.float32)
    assert_same_bits(isa.tmatmul_acc(np.tile(addends, (4, 1)), a, b, subnormals=subnormals), want)


def test_nothing_is_rounded_before_the_end():
    a, b = np.float32([[2**24, 1, 1, -(2**24), 1 + 2**-12]]), np.float32([[1], [1], [1], [1], [1 + 2**-12]])
    assert isa.tgemv_acc(np.float32([[-3 - 2**-11]]), a, b).tolist() == [[2**-24]]


def test_flushing_reaches_the_factors_and_the_result():
    a, b = np.float32([[2.0**-130], [2.0**-100]]), np.float32([[2.0**30, 2.0**-30]])
    assert isa.tmatmul(a, b).tolist() == [[2.0**-100, 0], [2.0**-70, 2.0**-130]]
    assert isa.tmatmul(a, b, subnormals="flush").tolist() == [[0, 0], [2.0**-70, 0]]


def test_four_bit_factors_and_the_ends_of_the_scales():
    a, b = integers((4, 64), 16, np.uint8), integers((64, 3), 16, np.uint8, 1)
    a_scale = np.uint8([[0, 1], [127, 130], [254, 250], [255, 127]]).view(E8M0)
    b_scale = np.uint8([[127, 0, 140], [126, 2, 141]]).view(E8M0)
    e2m1, e1m2 = a.view(ml_dtypes.float4_e2m1fn), np.where(b & 8, -0.25, 0.25) * (b & 7)
    got = isa.tmatmul_mx(a, a_scale, b, b_scale, src_dtype=("f4e2m1", "f4e1m2"))
    assert_same_numbers(got, product(scaled(e2m1, a_scale, 1), scaled(e1m2, b_scale, 0)))


def test_hifloat8_factors():
    hifloat8 = pytest.importorskip("en_dtypes").hifloat8
    a, b = (normal(shape, np.float32).astype(hifloat8) for shape in ((4, 20), (20, 3)))
    got = isa.tmatmul(bits(a), bits(b), src_dtype="hif8")
    assert_same_bits(got, product(a.astype(np.float32), b.astype(np.float32)))


@ptojax.kernel
def twice(a, b, out, between=None, addresses=()):
    """a @ b, then `between`, and then the same product is added."""
    left, right = Tile(a.shape, a.dtype, "left"), Tile(b.shape, b.dtype, "right")
    first, second = (Tile(out.shape, out.dtype, "acc") for _ in range(2))
    fill(left, a)
    fill(right, b)
    for tile, address in zip((first, second), addresses, strict=False):
        TASSIGN(tile, address)
    TMATMUL(first, left, right)
    if between:
        between()
    TMATMUL_ACC(second, first, left, right) if addresses else TMATMUL_ACC(first, left, right)
    drain(out, second if addresses else first)


LEFT, RIGHT, BLANK = normal((16, 16), np.float32), normal((16, 16), np.float32, 1), np.zeros((16, 16), np.float32)
bits(LEFT)[:8] &= 0xFFFFF800  # many ties at 10 and at 11 fraction bits


@pytest.mark.parametrize("mode", ["CAST_ROUND", "CAST_RINT"])
@pytest.mark.parametrize("name", SHORTENING)
def test_a_mode_shortens_the_factors_of_later_products(name, mode):
    (home, places), set_mode = SHORTENING[name], getattr(ptojax, name)

    def short(x):
        fraction, exponent = np.frexp(x.astype(np.float64))
        steps = np.ldexp(fraction, places + 1)
        whole = np.rint(steps) if mode == "CAST_RINT" else np.trunc(steps + np.copysign(0.5, steps))
        return np.ldexp(whole, exponent - places - 1)

    def run(target, between):
        return twice.on(target)(LEFT, RIGHT, BLANK, between)["out"]

    first = product(LEFT, RIGHT)
    assert_same_bits(run(home, lambda: set_mode(True, mode)), product(short(LEFT), short(RIGHT), first))
    assert_same_bits(run(home, lambda: (set_mode(True), set_mode(False))), product(LEFT, RIGHT, first))
    assert_same_bits(run("cpu_sim", lambda: set_mode(True, mode)), product(LEFT, RIGHT, first))


@pytest.mark.parametrize("target", CHIPS)
def test_a_chip_accumulates_only_in_place(target):
    assert "in-place" in broken(twice.on(target), LEFT, RIGHT, BLANK, addresses=(0, 1024))
    got = twice.on(target)(LEFT, RIGHT, BLANK, addresses=(1024, 1024))["out"]
    assert_same_bits(got, product(LEFT, RIGHT, product(LEFT, RIGHT)))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: isa.tmatmul(LEFT, RIGHT[:5]), "b is 5x16; it must be k by n, here 16x16"),
        (lambda: isa.tmatmul(LEFT, RIGHT.astype(np.float16)), "b must be f32 where a is f32, not f16"),
        (lambda: isa.tgemv(LEFT, RIGHT), "a is 16x16"),
        (lambda: isa.tmatmul(LEFT.astype(E4M3), RIGHT.astype(E4M3), target="a2a3"), "not f8e4m3"),
        (lambda: isa.tmatmul(np.ones((1, 4096), "f2"), np.ones((4096, 1), "f2")), "must be 1 to 4095"),
        (lambda: jax.grad(lambda x: isa.tmatmul(x, x).sum())(LEFT.astype(E4M3)), "TMATMUL has no derivative"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(PtoError, match=message):
        call()
