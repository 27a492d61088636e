"""Conversions, against ml_dtypes, en-dtypes and exact arithmetic."""

import math
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

from ptojax import PtoError, isa
from support import BF16, assert_same_bits, bits, one_nan, random_values
from support.vf import lanes, mask_bytes, pl, run, vf

MODES = ["CAST_RINT", "CAST_ROUND", "CAST_FLOOR", "CAST_CEIL", "CAST_TRUNC"]
EVERY_16 = np.arange(2**16, dtype=np.uint16)


def oracle_type(name):
    if name in ("hif8", "f4e1m2"):
        return getattr(pytest.importorskip("en_dtypes"), {"hif8": "hifloat8", "f4e1m2": "float4_e1m2"}[name])
    return {
        "f8e4m3": ml_dtypes.float8_e4m3fn,
        "f8e5m2": ml_dtypes.float8_e5m2,
        "f8e8m0": ml_dtypes.float8_e8m0fnu,
        "f4e2m1": ml_dtypes.float4_e2m1fn,
        "i4": ml_dtypes.int4,
        "bf16": BF16,
        "f16": np.float16,
        "f32": np.float32,
    }.get(name) or np.dtype(f"{name[0]}{int(name[1:]) // 8}")


def width(name):
    return 4 if name.startswith(("f4", "i4")) else 8 * np.dtype(oracle_type(name)).itemsize


def cast(values, source, target, **options):
    """`values` converted through as many registers as it takes. A 4-bit value has a byte of its own here."""
    count, values = len(values), np.resize(values, -(-len(values) // 256) * 256)
    codes = bits(values) & 15 if width(source) == 4 else bits(values)
    codes = codes[0::2] | codes[1::2] << 4 if width(source) == 4 else codes
    codes = np.stack([codes, *[~codes] * (width(target) // width(source) - 1)], axis=1).reshape(-1, lanes(codes.dtype))
    given = codes if source in ("hif8", "f4e2m1", "f4e1m2", "i4") else codes.view(values.dtype)
    got = bits(isa.vf.astype(given, np.ones(codes.shape, bool), target, src_dtype=source, **options))
    got = got.ravel()[:: max(width(source) // width(target), 1)]
    return (np.stack([got & 15, got >> 4], axis=1).ravel() if width(target) == 4 else got)[:count].view(
        oracle_type(target)
    )


def assert_same_numbers(got, want):
    """The same bits, except that any NaN matches any NaN."""
    is_nan = np.isnan(want.astype(np.float64))
    assert (np.isnan(got.astype(np.float64)) == is_nan).all()
    np.testing.assert_array_equal(bits(got)[~is_nan], bits(want)[~is_nan])


def singles(rng):
    """Every bf16 and f16, which hold all the narrow formats' ties, with their neighbours."""
    exact = np.concatenate([EVERY_16.view(BF16).astype(np.float32), EVERY_16.view(np.float16).astype(np.float32)])
    return np.concatenate(
        [
            exact,
            (bits(exact) + 1).view(np.float32),
            (bits(exact) - 1).view(np.float32),
            random_values(rng, (9999,), np.float32),
        ]
    )


WIDENINGS = """f8e4m3>f32 f8e5m2>f32 f8e8m0>bf16 hif8>f32 hif8>f16 f4e2m1>bf16 f4e1m2>bf16 i4>f16 i4>bf16 i4>i16
    i8>i16 i8>i32 i8>f16 u8>u16 u8>u32 u8>f16 i16>i32 i16>f32 u16>u32 f16>f32 bf16>f32"""


@pytest.mark.parametrize(("source", "target"), [pair.split(">") for pair in WIDENINGS.split()])
def test_every_code_widens_exactly(source, target):
    values = np.arange(2 ** width(source)).astype(f"uint{max(width(source), 8)}").view(oracle_type(source))
    assert_same_numbers(cast(values, source, target), values.astype(np.float32).astype(oracle_type(target)))


@pytest.mark.parametrize("target", ["f16", "bf16", "f8e4m3", "f8e5m2", "hif8"])
def test_f32_narrows_as_the_libraries_do(rng, target):
    x = singles(rng)
    want = x.astype(oracle_type(target))
    assert_same_numbers(cast(x, "f32", target, saturate="OFF"), want)

    codes = np.arange(2 ** width(target)).astype(bits(want).dtype).view(want.dtype).astype(np.float32)
    largest = codes[np.isfinite(codes)].max()
    saturated = np.clip(np.where(np.isnan(x), 0, x), -largest, largest).astype(want.dtype)
    assert_same_numbers(cast(x, "f32", target, saturate="ON"), saturated)
    assert_same_numbers(cast(x, "f32", target), saturated if width(target) == 8 else want)


def test_every_f16_to_hif8():
    x = EVERY_16.view(np.float16)
    assert_same_numbers(cast(x, "f16", "hif8"), x.astype(np.float32).astype(oracle_type("hif8")))


@pytest.mark.parametrize("target", ["f4e2m1", "f4e1m2"])
def test_every_bf16_to_four_bits(target):
    x = EVERY_16.view(BF16)
    largest = {"f4e2m1": 6, "f4e1m2": 1.75}[target]
    got, want = cast(x, "bf16", target), np.clip(np.where(np.isnan(x), 0, x).astype(np.float32), -largest, largest)
    if target == "f4e1m2":  # evenly spaced, so its rounding needs no library
        want = np.rint(want * 4) / 4
    assert_same_numbers(got.astype(np.float32), want.astype(oracle_type(target)).astype(np.float32))


def test_bf16_to_a_scale_keeps_the_exponent():
    powers = np.arange(255, dtype=np.uint8).view(ml_dtypes.float8_e8m0fnu)
    assert_same_bits(cast(powers.astype(np.float32).astype(BF16), "bf16", "f8e8m0"), powers)
    assert bits(cast(np.array([-7.9, np.inf, np.nan], BF16), "bf16", "f8e8m0")).tolist() == [129, 254, 255]


def test_hybrid_rounding_draws_its_threshold_from_the_last_bits():
    # 33 is an eighth of the way from 32 to 40, and 1.05 is near 1, where rounding is to nearest.
    x = (bits(np.float32([33, 33, 1.05])) & 0xFFFFC000 | np.uint32([100, 16000, 0])).view(np.float32)
    assert cast(x, "f32", "hif8", round_mode="CAST_HYBRID").astype(np.float32).tolist() == [40, 32, 1]


def rounded(exact, below, above, below_is_even, mode):
    if exact in (below, above):
        return exact
    inward, outward = (below, above) if exact > 0 else (above, below)
    even, odd = (below, above) if below_is_even else (above, below)
    if mode in ("CAST_RINT", "CAST_ROUND"):
        side = 2 * exact - below - above
        return above if side > 0 else below if side < 0 else even if mode == "CAST_RINT" else outward
    return {"CAST_FLOOR": below, "CAST_CEIL": above, "CAST_TRUNC": inward, "CAST_ODD": odd}[mode]


@pytest.mark.parametrize(
    ("source", "target", "mode"),
    [
        *(
            (s, t, mode)
            for s, t in [("f32", "f16"), ("f32", "bf16"), ("i64", "f32"), ("bf16", "f4e2m1")]
            for mode in MODES
        ),
        *[("f32", "f16", "CAST_ODD"), ("f16", "bf16", "CAST_ROUND"), ("bf16", "f16", "CAST_CEIL")],
        *[("i32", "f32", "CAST_ROUND"), ("i16", "f16", "CAST_FLOOR")],
    ],
)
def test_rounding_to_a_float(rng, source, target, mode):
    info = ml_dtypes.finfo(oracle_type(target))
    x = random_values(rng, (3000,), oracle_type(source))
    x[::2] = (bits(x)[::2] >> width(source) // 3 << width(source) // 3).view(x.dtype)  # short fractions, for ties
    x = x[abs(x.astype(np.float64)) <= float(info.max)]
    for value, got in zip(x.tolist(), cast(x, source, target, round_mode=mode).astype(np.float64), strict=True):
        exact = Fraction(value)
        exponent = abs(value).bit_length() - 1 if isinstance(value, int) else math.frexp(value)[1] - 1
        unit = Fraction(2) ** (max(exponent, int(info.minexp)) - int(info.nmant))
        steps = math.floor(exact / unit)
        assert got == rounded(exact, steps * unit, (steps + 1) * unit, steps % 2 == 0, mode), value


def test_overflow_depends_on_the_direction():
    x = np.float32([7e4, -7e4, np.inf])
    assert cast(x, "f32", "f16", round_mode="CAST_FLOOR").tolist() == [65504, -np.inf, np.inf]
    assert cast(x, "f32", "f16", round_mode="CAST_ODD").tolist() == [65504, -65504, np.inf]


FROM_FLOATS = "f16>i4 f16>i8 f16>u8 f16>i16 f16>i32 bf16>i32 f32>i16 f32>i64"
FROM_INTEGERS = "i16>i4 i16>u8 u16>u8 i32>u8 i32>i16 i32>u16 u32>u8 u32>i16 u32>u16 i64>i32"


@pytest.mark.parametrize("saturate", ["OFF", "ON"])
@pytest.mark.parametrize(
    ("source", "target", "mode"),
    [
        *(("f32", "i32", mode) for mode in MODES),
        *((*pair.split(">"), "CAST_ROUND") for pair in FROM_FLOATS.split()),
        *((*pair.split(">"), None) for pair in FROM_INTEGERS.split()),
    ],
)
def test_narrowing_to_an_integer(rng, source, target, mode, saturate):
    x, info = random_values(rng, (1500,), oracle_type(source)), ml_dtypes.iinfo(oracle_type(target))
    got = cast(x, source, target, round_mode=mode, saturate=saturate).astype(np.int64)
    for value, result in zip(x.astype(np.float64 if mode else object).tolist(), got.tolist(), strict=True):
        if mode and not math.isfinite(value):
            assert result == (0 if math.isnan(value) else info.max if value > 0 else info.min)
            continue
        floor = math.floor(value)
        whole = int(rounded(Fraction(value), floor, floor + 1, floor % 2 == 0, mode))
        wrapped = (whole - int(info.min)) % 2**info.bits + int(info.min)
        assert result == (min(max(whole, info.min), info.max) if saturate == "ON" else wrapped), value


def test_the_other_widenings():
    assert cast(np.int16([-5, 7]), "i16", "u32").tolist() == [0, 7]
    assert cast(np.int32([-(2**31), 7]), "i32", "i64").tolist() == [-(2**31), 7]


@pytest.mark.parametrize("position", range(4))
def test_layouts_and_masks_in_a_kernel(rng, position):
    layout = list(pl.CastLayout)[position]

    def body(wide, narrow, masks, out):
        every, mask = vf.create_mask(dtype=pl.DT_UINT8), vf.create_mask()
        mask = vf.load_align(masks)
        widened = vf.astype(vf.load_align(narrow), mask, dtype=pl.DT_INT32, layout=layout)
        vf.store_align(out, widened, every)
        vf.store_align(narrow, vf.astype(vf.load_align(wide), mask, pl.DT_UINT8, layout), every)

    wide, narrow = rng.integers(0, 128, 64).astype(np.int32), rng.integers(-128, 128, 256).astype(np.int8)
    active = rng.random(256) < 0.7
    _, packed, _, widened = run(body, wide, narrow, mask_bytes(active), wide)
    assert (widened[0] == (narrow * active)[position::4]).all()
    assert (packed.reshape(64, 4) == (wide * active[::4])[:, None] * (np.arange(4) == position)).all()


@pytest.mark.parametrize("position", range(2))
def test_fused_conversions(rng, position):
    layout = list(pl.CastLayout)[position]

    def body(singles, halves, out):
        mask, every = vf.create_mask(pl.MaskPattern.M3), vf.create_mask(dtype=pl.DT_FP16)
        x, first, second = vf.load_align(singles), vf.load_align(halves), vf.load_align(halves, 128)
        vf.store_align(out, vf.exp_sub(first, second, mask, layout=layout, dtype=pl.DT_FP32), every)
        vf.store_align(out, vf.exp_sub(x, vf.full(0.3, dtype=pl.DT_FP32), mask), every, 64)
        vf.store_align(halves, vf.muls_cast(x, 2.0, mask, dtype=pl.DT_FP16, layout=layout), every)
        vf.store_align(singles, vf.shift_left(vf.bit_cast(x, dtype=pl.DT_UINT32), 1, every), every)

    x, halves, active = (
        rng.normal(size=64).astype(np.float32),
        rng.normal(size=(2, 128)).astype(np.float16),
        np.arange(64) % 3 == 0,
    )
    x[0] = 0.5 + 2.0**-12  # doubled, it is a tie
    shifted, scaled, out = run(body, x, halves, np.zeros((2, 64), np.float32))
    differences = np.stack([np.subtract(*halves[:, position::2].astype(np.float32)), x - np.float32(0.3)])
    assert_same_bits(out, one_nan(np.exp(differences.astype(np.float64)).astype(np.float32) * active))
    assert scaled[0, position] == 1 + 2.0**-10 and not scaled[0, 1 - position :: 2].any()
    assert (scaled[0, position::2] == (2 * x * active).astype(np.float16))[1:].all()
    assert (bits(shifted) == bits(x) << 1).all()


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (np.float32, {"dtype": "f32"}, "from f32, dtype must be i16, i32"),
        (np.float32, {"dtype": "f16", "layout": "TWO"}, "layout must be ZERO or ONE, not TWO"),
        (np.float32, {"dtype": "i32", "layout": "ONE"}, "layout must be ZERO, not ONE"),
        (np.float32, {"dtype": "bf16", "round_mode": "CAST_ODD"}, "round_mode must be CAST_RINT, CAST_ROUND"),
        (np.float32, {"dtype": "f8e4m3", "round_mode": "CAST_TRUNC"}, "round_mode must be CAST_RINT, not"),
        (np.float32, {"dtype": "hif8", "round_mode": "CAST_RINT"}, "CAST_ROUND or CAST_HYBRID"),
        (np.float16, {"dtype": "f32", "saturate": "ON"}, "saturate does not apply"),
        (np.float16, {"dtype": "f32", "mode": "MERGING"}, "only MergeMode.ZEROING"),
        (np.float16, {"dtype": "f32", "layout": "LEFT"}, "layout must be ZERO, ONE, TWO or THREE, not 'LEFT'"),
    ],
)
def test_refusals(source, options, message):
    with pytest.raises(PtoError, match=f"vf.astype: .*{message}"):
        isa.vf.astype(np.zeros(lanes(source), source), np.ones(lanes(source), bool), **options)
