"""TCVT, TQUANT and TDEQUANT against exact arithmetic, ml_dtypes and en-dtypes."""

import math
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

import ptojax
from ptojax import PtoError, Tile, isa
from ptojax.targets import CPU_SIM
from support import BF16, CHIPS, ENGINES, assert_same_bits, bits, edge_values, random_values
from support.check import only
from support.lanes import (
    SHAPE,
    VALID,
    Held,
    Scratch,
    assert_same_numbers,
    launch,
    numpy_type,
    record_of,
    rounded,
    whole_number,
    with_margin,
    wrapped,
)

PAIRS = [(source.name, target.name) for source, target in record_of("TCVT").types[CPU_SIM]]
MODES = ["CAST_NONE", "CAST_RINT", "CAST_ROUND", "CAST_FLOOR", "CAST_CEIL", "CAST_TRUNC", "CAST_ODD"]
WRAPPING = [("f16", "i8"), ("f16", "u8"), ("f16", "i16"), ("f32", "i16"), ("i32", "i16"), ("i64", "i32")]
CODES = ("hif8", "f4e2m1", "f4e1m2", "i4")
E2M1, E4M3 = ml_dtypes.float4_e2m1fn, ml_dtypes.float8_e4m3fn
ROWS, COLUMNS = VALID


def is_whole(name):
    return name[0] in "iu"


def width(name):
    return 4 if name in CODES[1:] else 8 * numpy_type(name).itemsize


def hifloat8():
    return pytest.importorskip("en_dtypes").hifloat8


def numbers_in(x, name):
    """As Python numbers."""
    if name == "f4e1m2":
        return (np.where(x & 8, -0.25, 0.25) * (x & 7)).tolist()
    if name in CODES:
        x = x.view(hifloat8() if name == "hif8" else E2M1 if name == "f4e2m1" else ml_dtypes.int4)
    return x.tolist() if is_whole(name) else x.astype(np.float32).tolist()


def sources(rng, name, count=400):
    """Every code of a narrow type. Otherwise edges, the limits of integers, and short fractions, which make ties."""
    dtype = numpy_type(name)
    if width(name) <= 8:
        return np.arange(2 ** width(name), dtype=np.uint8).view(dtype)
    x = random_values(rng, (count,), dtype)
    short = rng.integers(-4096, 4096, count) * 2.0 ** rng.integers(-13, 20 if name[1:] != "16" else 4, count)
    if is_whole(name):
        return np.concatenate([edge_values(dtype), x, short.astype(np.int64).astype(dtype), x >> 7 << 7 | 64])
    limits = [sign * (2.0**power + step) for power in (3, 7, 8, 15, 31, 63) for step in (-0.5, 0) for sign in (1, -1)]
    return np.concatenate([edge_values(dtype), x, np.array([*short, *limits, *np.arange(-7, 7, 0.125)]).astype(dtype)])


def clamped(number, size, is_signed=True):
    least = -(2 ** (size - 1)) if is_signed else 0
    return min(max(number, least), least + 2**size - 1)


def to_integers(numbers, target, mode, saturates):
    def one(number):
        if isinstance(number, float):
            number = 0 if math.isnan(number) else whole_number(Fraction(min(max(number, -1e30), 1e30)), mode)
            number = clamped(number, 32 if width(target) < 32 else 64)
        return clamped(number, width(target), target[0] == "i") if saturates else number

    return wrapped([one(number) % 2 ** width(target) for number in numbers], numpy_type(target))


def converted(x, source, target, mode="CAST_RINT", sat_mode=None):
    numbers, saturates = numbers_in(x, source), sat_mode == "ON" if sat_mode else (source, target) not in WRAPPING
    if mode == "CAST_NONE" or (mode == "CAST_ODD" and (source, target) != ("f32", "f16")):
        mode = "CAST_TRUNC" if is_whole(target) else "CAST_RINT"
    if is_whole(target):
        return to_integers(numbers, target, mode, saturates)
    if source == target:
        return np.float32(
            [math.copysign(whole_number(Fraction(n), mode), n) if math.isfinite(n) else n for n in numbers]
        )
    if target == "hif8":
        return (
            np.clip(np.float32(numbers), *((-32768, 32768) if saturates else (None, None)))
            .astype(hifloat8())
            .view("u1")
        )
    if width(target) == 4:
        most = 6 if target == "f4e2m1" else 1.75
        numbers = [0.0 if math.isnan(n) else min(max(n, -most), most) for n in numbers]
        if target == "f4e2m1":
            return rounded(numbers, E2M1, mode).view(np.uint8)
        return np.uint8([abs(whole_number(4 * Fraction(n), mode)) + 8 * np.signbit(n) for n in numbers])
    if saturates and width(target) <= width(source):
        most = float(ml_dtypes.finfo(numpy_type(target)).max)
        numbers = [n if math.isnan(n) else min(max(n, -most), most) for n in numbers]
    return rounded(numbers, numpy_type(target), mode)


CONVERSIONS = [
    *((*pair, "CAST_RINT", None) for pair in PAIRS),
    *((*pair, mode, "OFF") for pair in (("f32", "f16"), ("f32", "i32")) for mode in MODES),
    *((*pair, mode, None) for pair in (("f32", "f32"), ("i64", "f32"), ("f32", "f8e4m3")) for mode in MODES[2:6]),
    *((*pair, "CAST_CEIL", "ON") for pair in WRAPPING),
    *[
        ("bf16", "f4e2m1", "CAST_FLOOR", None),
        ("f32", "f8e5m2", "CAST_ODD", "OFF"),
        ("f32", "hif8", "CAST_TRUNC", "OFF"),
    ],
]


@pytest.mark.parametrize(("source", "target", "mode", "sat_mode"), CONVERSIONS)
def test_conversion(rng, source, target, mode, sat_mode):
    x = sources(rng, source)
    got = isa.tcvt(x, target, mode, sat_mode, src_dtype=source if source in CODES else None, target="cpu_sim")
    assert_same_numbers(got, converted(x, source, target, mode, sat_mode))


def test_the_rounding_mode_reaches_fp8():
    got = isa.tcvt(np.float32([1.1, 1.0625, 1.1875]), "f8e4m3", "CAST_RINT", target="a5")
    assert np.asarray(got).astype(np.float32).tolist() == [1.125, 1.0, 1.25]


def test_a5_converts_as_its_registers_do():
    def on_both(x, *options):
        return [np.asarray(isa.tcvt(x, *options, target=target)).astype(float).tolist() for target in ("a5", "cpu_sim")]

    assert on_both(np.float32([1.2]), "f8e4m3", "CAST_FLOOR") == [[1.25], [1.125]]
    assert on_both(np.float32([2**31 + 512, np.inf]), "i16") == [[512, -1], [-1, -1]]
    assert on_both(np.float32([np.inf]), "i32", "CAST_RINT", "OFF") == [[2**31 - 1], [-1]]
    assert on_both(np.int16([-1]), "u32", "CAST_RINT", "OFF") == [[0], [2**32 - 1]]


def test_what_saturates_by_default():
    x = np.float16([-np.inf, np.inf, np.nan, -200, 200])
    assert isa.tcvt(x, "i8").tolist() == [0, -1, 0, 56, -56]
    assert isa.tcvt(x, "i8", sat_mode="ON").tolist() == [-128, 127, 0, -128, 127]
    assert isa.tcvt(np.float32([7e4, -np.inf]), "f16").tolist() == [65504, -65504]


def packed(codes, name):
    return codes[:, 0::2] | codes[:, 1::2] << 4 if width(name) == 4 else codes


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    ("chip", "source", "target"),
    [
        *[("a2a3", "f32", "i16"), ("a2a3", "f16", "i4"), ("a2a3", "i4", "f16"), ("a2a3", "i32", "i64")],
        *[("a5", "f32", "f8e4m3"), ("a5", "bf16", "f4e2m1"), ("a5", "f4e1m2", "bf16")],
    ],
)
def test_conversion_in_a_kernel(rng, chip, source, target, engine):
    """Two 4-bit values share a byte, the first in its low half."""
    shape, valid = (4, 128), (3, 70)
    x, before = (rng.choice(sources(rng, name), shape) for name in (source, target))
    mode = "CAST_RINT" if target == "f8e4m3" else "CAST_FLOOR"  # a5 rounds to fp8 in one way, whatever it is asked
    want = with_margin(converted(x.ravel(), source, target, mode).reshape(shape), before, valid)
    if target == "f4e2m1":  # a5 clears the rest of each valid row
        want[: valid[0], valid[1] :] = 0
    tiles = [Held(packed(data, name), valid, dtype=name) for data, name in ((before, target), (x, source))]
    got = launch("TCVT", [*tiles, Scratch((1, 64), "i32"), "CAST_FLOOR"], {"target": chip, "engine": engine})
    assert_same_numbers(got, packed(want, target))


def quantised(x, scale, offset=None):
    scaled = x * scale if offset is None else x * scale + offset
    return to_integers(scaled.ravel().tolist(), "i8" if offset is None else "u8", "CAST_RINT", True).reshape(x.shape)


def dequantised(x, scale, offset):
    return (x.astype(np.float32) - offset) * scale


def row_case(rng, name, dtype, has_offset):
    """The pure function's sources and attributes, the kernel's operands, and the result."""
    x = random_values(rng, SHAPE, dtype)
    columns = np.float32([[0.5, 1, -3, 40, 7.7, 0, 1e30, 1], [0, 0.5, 100, -1, 128, 3, 0, np.nan]])[
        : 1 + has_offset, :, None
    ]
    want = ROW_ORACLES[name](x, *columns)
    operands = [
        Held(random_values(rng, SHAPE, want.dtype)),
        Held(x),
        *(Held(c, (ROWS, 1), "col_major") for c in columns),
    ]
    if name == "TDEQUANT":
        return [x, *columns], {}, operands, want
    operands.insert(3, Scratch(SHAPE, "f32"))
    return [x, *columns], {"quant_type": "INT8_ASYM" if has_offset else "INT8_SYM"}, operands, want


ROW_ORACLES = {"TQUANT": quantised, "TDEQUANT": dequantised}
ROW_CASES = [("TQUANT", "f4", False), ("TQUANT", "f4", True), ("TDEQUANT", "i1", True), ("TDEQUANT", "i2", True)]
TESTED = {"TCVT", *ROW_ORACLES}


@pytest.mark.parametrize(("target", "engine"), list(zip(CHIPS, ENGINES, strict=True)))
@pytest.mark.parametrize(("name", "dtype", "has_offset"), ROW_CASES)
def test_a_scale_and_an_offset_for_each_row(rng, name, dtype, has_offset, target, engine):
    arrays, attributes, operands, want = row_case(rng, name, dtype, has_offset)
    assert_same_numbers(getattr(isa, name.lower())(*arrays, target=target, **attributes), want)
    got = launch(name, operands, {"target": target, "engine": engine}, **attributes)
    assert_same_numbers(got, with_margin(want, operands[0].data))


def mx_group(group, element, algorithm):
    """The codes, the biased exponent, the maximum and the factor."""
    most, largest = float(ml_dtypes.finfo(element).max), float(np.abs(group).max())
    if math.isnan(largest):
        return np.full(len(group), 0x7F if element is E4M3 else 7, np.uint8), 255, largest, largest
    if algorithm == "OCP":
        power = math.frexp(min(largest, 2.0**128))[1] - math.frexp(most)[1] if largest else -127
    else:
        ratio = float(np.float32(largest) * np.float32(1 / most))
        power = math.ceil(math.log2(min(ratio, 2.0**127))) if ratio else -127
    factor = 2.0 ** -max(power, -127)
    return (
        bits(rounded(np.clip(group * factor, -most, most).tolist(), element)),
        max(power, -127) + 127,
        largest,
        factor,
    )


def mx_case(rng, dtype, quant_type, algorithm):
    """A source whose groups lie along its rows, and the four results."""
    x = (rng.normal(size=(32, 32)) * 2.0 ** rng.integers(-12, 12, (32, 1))).astype(dtype)
    x[:8] = random_values(rng, (8, 32), dtype)
    x[1:8][np.isnan(x[1:8])] = -0.0
    x[2:8][np.isinf(x[2:8])] = 1
    x[0, 0], x[1, 0], x[8], x[9], x[10] = (
        np.nan,
        -np.inf,
        -0.0,
        np.resize(edge_values(dtype)[:4], 32),
        np.arange(32) / 4 - 6,
    )
    groups = [mx_group(group, E4M3 if quant_type == "MXFP8" else E2M1, algorithm) for group in x.astype(np.float64)]
    codes, exponents, *floats = map(np.array, zip(*groups, strict=True))
    floats = [
        np.float32(f) if dtype is np.float32 else (bits(np.float32(f)) >> 16).astype("u2").view(BF16) for f in floats
    ]
    return x.reshape(8, 128), [y.reshape(8, -1) for y in (codes, exponents.astype(np.uint8), *floats)]


def assert_mx(results, wanted):
    for got, want in zip(results, wanted, strict=True):
        assert_same_numbers(np.ascontiguousarray(got).view(want.dtype), want)


@pytest.mark.parametrize(
    ("dtype", "quant_type", "algorithm", "axis"),
    [
        *[(np.float32, "MXFP8", "OCP", 1), (np.float32, "MXFP8", "NV", 0), (np.float16, "MXFP8", "NV", 1)],
        *[(BF16, "MXFP8", "OCP", 0), (BF16, "MXFP4_E2M1", "NV", 1), (np.float16, "MXFP4_E2M1", "OCP", 1)],
    ],
)
def test_mx(rng, dtype, quant_type, algorithm, axis):
    x, wanted = mx_case(rng, dtype, quant_type, algorithm)
    results = isa.tquant(x if axis else x.T, quant_type=quant_type, scale_alg=algorithm, grp_axis=axis)
    assert_mx([y if axis else np.asarray(y).T for y in results], wanted)


def test_interleaved_exponents(rng):
    x, (codes, exponents, *_) = mx_case(rng, np.float32, "MXFP8", "OCP")
    want = np.hstack([exponents[:, :2].ravel(), exponents[:, 2:].ravel()]).reshape(2, 16)
    results = isa.tquant(x.T, quant_type="MXFP8", grp_axis=0, interleave=True)
    assert_mx(results[:2], [np.ascontiguousarray(codes.T), want])

    others = [Held(np.ones((4, 8), np.float32), None) for _ in range(2)]
    operands = [Held(np.ones((128, 32), E4M3), (128, 8)), Held(x.T.copy(), None), Held(np.ones((2, 32), "u1"), (2, 16))]
    stored = launch("TQUANT", [*operands, *others], {}, (2,), quant_type="MXFP8", grp_axis=0, interleave=True)
    assert_same_bits(stored, np.hstack([want, np.ones_like(want)]))


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(("quant_type", "name"), [("MXFP8", "f8e4m3"), ("MXFP4_E2M1", "f4e2m1")])
def test_mx_in_a_kernel_packs_its_groups_without_gaps(rng, quant_type, name, engine):
    x, (codes, *per_group) = mx_case(rng, BF16, quant_type, "OCP")
    valid, before = (7, 96), np.full((8, 128), 5, np.uint8)
    flat = [Held(np.ones((1, 32), y.dtype), None) for y in per_group]
    operands = [Held(packed(before, name).view(numpy_type(name)), valid, dtype=name), Held(x, valid), *flat]
    stored = launch("TQUANT", operands, {"engine": engine}, results=(0, 2, 3, 4), quant_type=quant_type)
    assert_same_bits(bits(stored[0]), packed(with_margin(codes, before, valid), name))
    wanted = [np.append(y[:7, :3], np.ones(11, y.dtype))[None] for y in per_group]
    assert_mx(stored[1:], wanted)


def test_exponents_in_the_order_of_the_cube():
    """The largest of each group is 2 to the power of its number, less 60."""
    numbers = np.arange(32 * 4).reshape(32, 4)
    x = np.repeat(2.0 ** (numbers - 60), 32, axis=1).astype(np.float32)
    want = (numbers - 60 + 127 - 8).astype(np.uint8)

    @ptojax.kernel
    def quantise(x, exponents, fractals):
        src, dst = Tile((48, 192), "f32", valid=x.shape), Tile((48, 192), "i8")
        exp, exp_zz, largest, scaling = (Tile((1, 128), dtype) for dtype in ("u8", "u8", "f32", "f32"))
        ptojax.TLOAD(src, x)
        ptojax.TQUANT(dst, src, exp, largest, scaling, exp_zz, quant_type="MXFP8", store_mode="NZ")
        ptojax.TSTORE(exponents, exp)
        ptojax.TSTORE(fractals, exp_zz)

    arguments = x, *np.zeros((2, 128), np.uint8)
    got = quantise(*arguments)
    assert_same_bits(got["exponents"], want.ravel())
    assert_same_bits(got["fractals"], want.reshape(2, 16, 2, 2).transpose(0, 2, 1, 3).ravel())
    assert "[rule not-in-library]" in str(only(quantise.check(*arguments), "constraint", "warning"))


F32 = np.ones((2, 32), np.float32)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: isa.tcvt(F32), "say with dtype="),
        (lambda: isa.tcvt(F32, "f8e4m3", target="a2a3"), "where src is f32, not f8e4m3"),
        (lambda: isa.tcvt(F32, "f16", "CAST_HYBRID"), "round_mode must be"),
        (lambda: isa.tquant(F32, F32[:, :1], quant_type="INT8_ASYM"), "needs an offset"),
        (lambda: isa.tquant(F32, F32[:, :1], dtype="u8", quant_type="INT8_SYM"), "dst must be i8"),
        (lambda: isa.tquant(F32, quant_type="MXFP8", target="a2a3"), "no implementation of this form for a2a3"),
        (lambda: isa.tquant(F32, quant_type="MXFP8", grp_axis=2), "grp_axis must be 0 or 1"),
        (lambda: isa.tquant(F32, quant_type="MXFP8", store_mode="NZ"), "a multiple of 16x64"),
        (lambda: isa.tquant(F32, quant_type="MXFP8", store_mode="ND"), "store_mode must be NZ"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(PtoError, match=message):
        call()


def test_without_scratch_a2a3_saturates_although_told_not_to():
    @ptojax.kernel
    def narrow(x, out):
        src, dst = ptojax.Tile((1, 8), "f32"), ptojax.Tile((1, 8), "i32")
        ptojax.TLOAD(src, x)
        ptojax.TCVT(dst, src, sat_mode="OFF")
        ptojax.TSTORE(out, dst)

    x, out = np.full(8, 2.0**32, np.float32), np.zeros(8, np.int32)
    assert [narrow.on(target)(x, out)["out"][0] for target in ("a2a3", "a5")] == [2**31 - 1, 0]
    assert [found.severity for found in narrow.on("a2a3").check(x, out)] == ["warning"]
