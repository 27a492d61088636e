"""A5's loops for conversions, masks, remainders, powers and 64-bit tiles."""

import operator
import re

import jax
import numpy as np
import pytest

import ptojax
from isa.tile.test_convert import converted, packed, sources, width
from lowering.test_lowering import lowered_trace, mnemonics, parts
from ptojax import TASSIGN, TCMP, TCVT, TLOAD, TSEL, TSELS, TSTORE, Int64Pair, Tile
from ptojax.cost import instruction, price
from ptojax.cost.registers import body_of, function_work
from ptojax.errors import SourceLine
from ptojax.isa.operands import TileRef
from ptojax.isa.regions import Memory
from ptojax.isa.vf.builder import Builder, Pointer
from ptojax.isa.vf.call import VF, vf_operands
from ptojax.isa.vf.ops import arithmetic
from ptojax.isa.vf.ops.loads import load_align
from ptojax.isa.vf.ops.masks import create_mask
from ptojax.kernels import abs_sub
from ptojax.numerics.dtypes import F32
from ptojax.targets import A5
from support import assert_same_bits, edge_values, pack, random_values
from support.lanes import (
    SHAPE,
    VALID,
    Held,
    Scratch,
    assert_same_numbers,
    expected,
    kernel_around,
    numpy_type,
    operands_for,
    record_of,
    with_margin,
)

TMP = Scratch((1, 32), "u8")


def reread(problem):
    """The lowered kernel, printed and parsed. It must cost the same."""
    trace = lowered_trace(problem)
    kernel = ptojax.parse(str(trace))
    assert kernel.cost(**problem[1]).cycles == price(trace).cycles
    return kernel


def launch(name, operands, **attributes):
    """By way of its text, so that one compilation checks the lowering, the printer and the reader."""
    problem = kernel_around(name, operands, **attributes)
    (result,) = reread(problem)(**problem[1]).values()
    return result


def blank(name):
    return Held(packed(np.zeros((8, 192), numpy_type(name)), name), dtype=name)


def test_every_conversion_is_a_loop_unless_it_saturates_to_a_float_that_has_nan():
    whole = {
        f"{old}>{new} {sat_mode}"
        for old, new in record_of("TCVT").types[A5]
        for sat_mode in ("ON", "OFF")
        if "tcvt" in mnemonics(kernel_around("TCVT", [blank(new.name), blank(old.name)], sat_mode=sat_mode))
    }
    pairs = "f32>f16 f32>bf16 f32>f8e4m3 f32>f8e5m2 f32>hif8 f16>hif8 bf16>f16"
    assert whole == {f"{pair} ON" for pair in pairs.split()}


@pytest.mark.parametrize(
    ("old", "new", "mode", "sat_mode", "work"),
    [
        ("f32", "bf16", "CAST_CEIL", "OFF", "vcvt"),
        ("f32", "f32", "CAST_ROUND", None, "vtrc"),
        ("f16", "i16", "CAST_NONE", None, "vcvt vcvt"),
        ("f16", "i8", "CAST_FLOOR", None, "vcvt vdup vand vcvt vcvt"),
        ("f32", "i64", "CAST_RINT", None, "vcvt"),
        ("i64", "f32", "CAST_TRUNC", None, "vcvt"),
        ("i32", "u8", "CAST_RINT", None, "vci pset vmuls vcvt vselr mem_bar"),
        ("bf16", "f4e2m1", "CAST_FLOOR", None, "vbr vci pset vmuls vcvt vselr mem_bar"),
        ("f4e1m2", "bf16", "CAST_RINT", None, "vbr vintlv vcvt vcvt"),
    ],
)
def test_a_conversion(rng, old, new, mode, sat_mode, work):
    shape, valid = (4, 192), (3, 134)
    x, before = (rng.choice(sources(rng, name), shape) for name in (old, new))
    want = with_margin(converted(x.ravel(), old, new, mode, sat_mode).reshape(shape), before, valid)
    if width(new) == 4:
        want[: valid[0], valid[1] :] = 0
    operands = [Held(packed(data, name), valid, dtype=name) for data, name in ((before, new), (x, old))]
    assert parts("TCVT", operands, "a5", round_mode=mode, sat_mode=sat_mode) == work
    assert_same_numbers(launch("TCVT", operands, round_mode=mode, sat_mode=sat_mode), packed(want, new))


def mask_of(data):
    return Held(data, (VALID[0], -(-VALID[1] // 8)))


@pytest.mark.parametrize(
    ("name", "dtype", "mode", "written", "work"),
    [
        ("TCMP", "f4", "LE", 256, "vcmp_le vcmp_le pdintlv psts"),
        ("TCMPS", "f2", "NE", 256, "vcmps_ne psts"),
        ("TCMPS", "u1", "GT", 256, "vcmp_gt psts"),
        ("TCMP", "i8", "LT", 256, "vcmp_lt vcmp_lt vcmp_eq psel " * 3 + "pdintlv ppack pdintlv psts"),
    ],
)
def test_a_comparison(rng, name, dtype, mode, written, work):
    a, b = (rng.choice(edge_values(np.dtype(dtype)), SHAPE) for _ in range(2))
    other = b[0, 0] if work.startswith("vcmps") else Held(b)
    before, (rows, columns) = rng.integers(0, 256, (SHAPE[0], 64), np.uint8), VALID
    holds = getattr(operator, mode.lower())(a, b if name == "TCMP" else b[0, 0])[:rows, :columns]
    want = with_margin(pack(np.pad(holds, ((0, 0), (0, written - columns)))), before, (rows, written // 8))
    operands = [mask_of(before), Held(a), other, mode]
    assert parts(name, operands, "a5") == work
    assert_same_bits(launch(name, operands), want)


@pytest.mark.parametrize(("name", "dtype"), [("TSEL", "f2"), ("TSELS", "i1"), ("TSELS", "u8")])
def test_a_selection(rng, name, dtype):
    a, b, before = (random_values(rng, SHAPE, np.dtype(dtype)) for _ in range(3))
    choices = rng.random((SHAPE[0], 256)) < 0.5
    others = [Held(b), TMP] if name == "TSEL" else [TMP, b[0, 0]]
    operands = [Held(before), mask_of(pack(choices)), Held(a), *others]
    want = np.where(choices[:, : SHAPE[1]], a, b if name == "TSEL" else b[0, 0])
    assert "vsel" in parts(name, operands, "a5")
    assert_same_bits(launch(name, operands), with_margin(want, before))


@pytest.mark.parametrize(
    ("form", "dtype", "mnemonic"),
    [
        *[("TMIN", "u8", "psel"), ("TSHL", "i8", "vshl"), ("TSHR", "i8", "vshrs")],
        ("TREM", "u8", "vdiv"),  # it also adds, subtracts and multiplies
        *[("TREM", "i2", "vmod"), ("TFMOD", "i4", "vdiv"), ("TPOW", "i1", "vmul")],
    ],
)
def test_integers(rng, form, dtype, mnemonic):
    """Numbers of every length, and then edges against each other."""
    dtype, shape, valid = np.dtype(dtype), (8, 96), (7, 70)
    a, b, before = (
        random_values(rng, shape, dtype) >> rng.integers(0, 8 * dtype.itemsize, shape).astype(dtype) for _ in range(3)
    )
    a[:3], b[:3] = rng.choice(edge_values(dtype), (2, 3, shape[1]))
    operands = operands_for(form, [a, b], before, valid)
    assert mnemonic in parts(form, operands, "a5").split()
    assert_same_bits(launch(form, operands), with_margin(expected(form, [a, b], "a5"), before, valid))


def test_a_traced_scalar_is_split_into_words(rng):
    @ptojax.kernel
    def less(x, scalar):
        tile = Tile((2, 8), "i64")
        TLOAD(tile, x)
        ptojax.TSUBS(tile, tile, scalar)
        TSTORE(x, tile)

    x, scalar = random_values(rng, (2, 8), np.int64), np.int64(-(3**30))
    got = jax.jit(less.on(lowered=True))(Int64Pair.from_numpy(x), Int64Pair.from_numpy(scalar))["x"]
    assert_same_bits(got, x - scalar)


@ptojax.kernel
def rounded_maximum(x, y, out):
    a, b, d, half = (Tile((4, 160), dtype, valid=x.shape) for dtype in ("f32", "f32", "f32", "f16"))
    mask, tmp = Tile((4, 32), "u8", valid=(x.shape[0], -(-x.shape[1] // 8))), Tile((1, 32), "u8")
    TLOAD(a, x)
    TLOAD(b, y)
    TCMP(mask, a, b, "GT")
    TCVT(half, a, sat_mode="OFF")
    TCVT(a, half)
    TSELS(a, mask, a, tmp, 0.0)
    TSEL(d, mask, a, b, tmp)
    TSTORE(out, d)


def test_gradients_pass_through_conversions_and_selections(rng):
    x, y, weights = rng.normal(size=(3, 3, 133)).astype(np.float32).round(1)
    kernel, weights = rounded_maximum.on(lowered=True), weights.round()
    slopes = jax.jit(jax.grad(lambda x, y: (kernel(x, y, x)["out"] * weights).sum(), (0, 1)))(x, y)
    np.testing.assert_array_equal(slopes, [weights * (x > y), weights * (x <= y)])


def test_check_does_not_mind_the_lanes_past_a_row():
    x = np.ones((3, 133), np.float32)
    assert not rounded_maximum.on(lowered=True).check(x, x, x)


def test_a_register_that_would_start_past_the_memory_leaves_the_instruction_whole():
    def comparing(start):
        @ptojax.kernel
        def kernel():
            a, mask = Tile((1, 136), "f32"), Tile((1, 32), "u8")
            TASSIGN(a, start)
            TASSIGN(mask, 0)
            TCMP(mask, a, a, "EQ")

        return mnemonics((kernel, {}))

    assert "tcmp" in comparing(A5.capacity["vec"] - 544) and "tcmp" not in comparing(1024)


@pytest.mark.parametrize(
    ("form", "marked"),
    [("TDIV", 1), ("TDIVS", 1), ("TRECIP", 1), ("TEXP", 1), ("TLOG", 1), ("TSQRT", 1), ("TRSQRT", 2), ("TFMOD", 1)],
)
def test_high_precision_survives(form, marked):
    x = np.ones(SHAPE, np.float32)
    given = [x if operand.is_place else np.array(2, np.float32) for operand in record_of(form).sources]
    plain, precise = (
        kernel_around(form, operands_for(form, given, x), precision=precision)
        for precision in ("DEFAULT", "HIGH_PRECISION")
    )
    assert [str(lowered_trace(problem)).upper().count("HIGH_PRECISION") for problem in (plain, precise)] == [0, marked]
    assert str(reread(precise).trace(**precise[1])).upper().count("HIGH_PRECISION") == marked


def test_the_64_bit_chain_is_read_back(rng):
    problem = abs_sub.problem(2)
    a, b = rng.integers(-(2**62), 2**62, (2, 2, 32))
    assert_same_bits(reread(problem)(a, b, np.full((2, 32), 255, np.uint8), a)["out"], abs(a - b))


def test_the_reader_refuses_what_it_cannot_mean():
    x = Held(np.ones(SHAPE, np.float32))
    _, arguments = problem = kernel_around("TDIV", [x, x, x], precision="HIGH_PRECISION")
    text = str(lowered_trace(problem))
    with pytest.raises(ptojax.PtoError, match="precision must be DEFAULT or HIGH_PRECISION, not LOW"):
        ptojax.parse(text.replace("HIGH_PRECISION", "LOW"))(**arguments)
    with pytest.raises(ptojax.PtoError, match=r"vmod: .* not f32"):
        ptojax.parse(re.sub(r"vdiv(.*) \{.*}", r"vmod\1", text))(**arguments)


def test_a_price_does_not_depend_on_which_names_are_reused():
    def chain(last_name):
        vf = Builder(SourceLine(__file__, 0))
        x, mask = load_align(vf, Pointer("tile", F32, None)), create_mask(vf)
        vf.targets = ["y"]
        arithmetic.exp(vf, x, mask)
        vf.targets = [last_name]
        arithmetic.abs_(vf, x, mask)
        tile = TileRef("tile", Memory("vec"), 0, F32, (8, 64), "row_major", (8, 64))
        return body_of(vf_operands(vf, {"tile": tile}).program).chain

    assert chain("y") == chain("z") == ("function_latency",)


def test_a_precise_register_instruction_costs_what_its_tile_instruction_does():
    x = Held(np.ones((8, 64), np.float32), (8, 64))
    kernel, arguments = kernel_around("TDIV", [x, x, x], precision="HIGH_PRECISION")
    (call,) = (i.operands for i in kernel.on(lowered=True).trace(**arguments).instrs if i.op is VF)
    assert {"precise_divide_32": 8}.items() <= max(
        function_work(call.program, call.sizes).bounds, key=lambda terms: terms.get("precise_divide_32", 0)
    ).items()


def test_cost_counts_the_inner_loop_of_a_power():
    """An i32 has twice the registers of an i16, and twice the bits in its exponent."""
    wide, narrow = (instruction("tpow", dtype, (256, 128), target="a5").cycles for dtype in ("i32", "i16"))
    assert 3.5 < wide / narrow < 4.1
