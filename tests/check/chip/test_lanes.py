"""What the chips get wrong in the instructions that work lane by lane, and what they get right."""

import ml_dtypes
import numpy as np
import pytest

import ptojax
from ptojax import (
    TABS,
    TADDDEQRELU,
    TADDRELUCONV,
    TADDS,
    TCMP,
    TCMPS,
    TCOLEXPAND,
    TCOLEXPANDADD,
    TCVT,
    TDIVS,
    TEXP,
    TEXPANDS,
    TFMOD,
    TLOAD,
    TMULS,
    TPARTADD,
    TPARTARGMAX,
    TPOW,
    TPOWS,
    TRECIP,
    TREM,
    TROWEXPAND,
    TROWEXPANDADD,
    TROWEXPANDMUL,
    TRSQRT,
    TSEL,
    TSELS,
    TSHL,
    TSTORE,
    TSUBS,
    TSUBVIEW,
    Tile,
    pipe_barrier,
)
from support.check import flag, placed, shaped
from support.chip import Case, each

KIB = 1024


def f32(rows=8, columns=64, **more):
    return Tile((rows, columns), "f32", **more)


def column(rows=8, columns=1, valid=None):
    return f32(rows, columns, layout="col_major", valid=(valid or rows, 1))


def onto_one_column(spread):
    TROWEXPANDMUL(f32(8, 8, valid=(8, 1)), f32(8, 8, valid=(8, 1)), spread())


def mask(dtype="u8", rows=8):
    return Tile((rows, 32), dtype)


def in_place(op, tile, *others):
    op(tile, tile, *others)


def onto(op, position, *after, dtype="f32"):
    """Of three tiles, dst is the one at `position`."""
    tiles = [Tile((8, 64), dtype) for _ in range(3)]
    op(tiles[position], *tiles[1:], *after)


def alike(op, count, *after, shape=(8, 64), dtype="f32", **more):
    op(*(Tile(shape, dtype, **more) for _ in range(count)), *after)


def partial_arg(rows):
    TPARTARGMAX(*(Tile((8, 64), dtype, valid=(rows, 64)) for dtype in ("f32", "u32") for _ in range(3)))


def onto_partial(valid):
    small = f32(valid=valid)
    view = Tile((8, 64), "f32")
    TSUBVIEW(view, small, 0, 0)
    TPARTADD(view, f32(), small)


def into_view(columns):
    view = f32(valid=(8, 32))
    TSUBVIEW(view, f32(), 0, 0)
    TPARTADD(view, f32(8, columns, valid=(8, 32)), f32(valid=(4, 32)))


def wrapped(tmp):
    """Eight rows of 40 need 7 * 160 + 160 bytes."""
    TCVT(Tile((8, 48), "i16", valid=(8, 40)), f32(8, 40), tmp)


def on_a2a3(rule, body, wrong, right, severity="error"):
    return Case(rule, "a2a3", body, wrong, right, severity=severity)


def on_a5(rule, body, wrong, right, severity="error"):
    return Case(rule, "a5", body, wrong, right, severity=severity)


CASES = [
    on_a2a3("not-empty", lambda n: alike(TADDS, 2, 1.0, valid=(n, 64)), 0, 1),
    on_a2a3("not-empty", partial_arg, 0, 1),
    on_a5("not-empty", lambda n: TCOLEXPAND(f32(), f32(valid=(n, 64))), 0, 1),
    on_a2a3("wide-rows", lambda n: TMULS(f32(4, 128), f32(4, n, valid=(4, 128)), 2.0), 2048, 2040),
    on_a2a3("wide-rows", lambda n: TEXP(f32(4, 64), f32(4, n, valid=(4, 64))), 2048, 2040),
    on_a2a3("wide-rows", lambda n: TEXP(f32(4, 64), f32(n, 72, valid=(4, 64))), 256, 255),
    on_a2a3("field-width", lambda n: in_place(TABS, f32(2, 16392, valid=(2, 64 * n))), 256, 255),
    on_a5("field-width", lambda n: in_place(TPOWS, Tile((n, 64), "f16"), 2.0, f32()), 1025, 1024),
    on_a2a3("scalar-precision", lambda n: alike(TSUBS, 2, n, dtype="i32"), 2**24 + 1, 2**24),
    on_a2a3("not-in-place", lambda n: onto(TFMOD, n), 2, 0),
    on_a2a3("not-in-place", lambda n: onto(TREM, n, f32(1, 72)), 1, 0),
    on_a2a3("not-in-place", lambda n: onto(TPOW, n, f32()), 2, 0),
    on_a2a3("not-in-place", lambda n: onto(TPOW, n, f32()), 1, 0, "warning"),
    on_a2a3("not-in-place", onto_partial, (8, 63), (7, 64)),
    on_a2a3("whole-rows", into_view, 64, 32, "warning"),
    on_a2a3("scratch-form", lambda n: onto(TREM, 0, f32(1, 72, valid=(1, n))), 65, 66),
    on_a2a3("scratch-form", lambda n: onto(TPOW, 0, f32(9, valid=(n, 64))), 9, 8),
    on_a2a3(
        "scratch-form",
        lambda dtype: TADDDEQRELU(*(Tile((8, 64), x) for x in ("f16", "i32", "i32")), 1.0, Tile((8, 64), dtype)),
        *("f32", "i32"),
    ),
    on_a2a3("no-overlap", lambda n: TRSQRT(placed(0), placed(4 * KIB), placed(n, (1, 8))), 2016, 2048),
    on_a2a3("no-overlap", lambda n: TROWEXPANDMUL(placed(0), f32(), column(), placed(n, (8, 8))), 2016, 2048),
    on_a2a3("scratch-reach", lambda n: wrapped(f32(1, n // 4)), 1248, 1280),
    on_a2a3("scratch-reach", lambda n: wrapped(placed(0, (1, n // 4))), 1248, 1280, "warning"),
    on_a2a3("scratch-reach", lambda n: TROWEXPANDADD(f32(n), f32(n), column(248, valid=n), f32(240, 8)), 241, 240),
    on_a2a3(
        "field-width",
        lambda n: TCVT(Tile((2, 16), "f16"), f32(2, n, valid=(2, 16))),
        *(2048, 2040, "warning"),
    ),
    on_a2a3("mask-bytes", lambda dtype: TCMPS(mask(dtype), f32(), 0.0, "LT"), "u32", "u8"),
    on_a5("mask-bytes", lambda dtype: TSEL(f32(), mask(dtype), f32(), f32(), f32()), "u32", "u8"),
    on_a5("same-pitch", lambda n: TCMP(mask(), f32(), f32(8, n, valid=(8, 64)), "LT"), 72, 64),
    on_a5(
        "long-scalar",
        lambda dtype: TCMPS(mask(), Tile((8, 64), dtype), Tile((8, 64), dtype), "LT"),
        *("i64", "i32", "warning"),
    ),
    on_a5(
        "one-register",
        lambda n: in_place(lambda a, b: TSEL(a, mask("u16", 1), b, b, f32()), Tile((1, 288), "i8", valid=(1, n))),
        *(257, 256),
    ),
    on_a5("long-fill", lambda layout: TEXPANDS(Tile((8, 8), "i64", layout=layout), 1), "col_major", "row_major"),
    on_a5("fractal-fill", lambda n: TEXPANDS(f32(16, 16, layout="nz", valid=(n, 16)), 1.0), 15, 16, "warning"),
    on_a5("one-column", lambda n: TROWEXPAND(f32(), f32(8, 8, valid=(8, n))), 2, 1, "warning"),
    on_a5("column-pitch", lambda n: TROWEXPANDMUL(f32(), f32(), column(8, n)), 2, 1),
    on_a2a3("block-pitch", lambda n: TROWEXPANDMUL(f32(), f32(), f32(8, n, valid=(8, 8))), 16, 8),
    on_a2a3("column-layout", lambda tmp: TROWEXPANDMUL(f32(), f32(), f32(8, 8), f32() if tmp else None), True, False),
    on_a5("column-layout", lambda n: TROWEXPANDMUL(f32(), f32(), f32(8, 8, valid=(8, n))), 1, 8),
    on_a5("column-layout", onto_one_column, lambda: f32(8, 8, valid=(8, 1)), column, "warning"),
    on_a5("same-pitch", lambda n: TROWEXPANDMUL(f32(8, n), f32(8, 128, valid=(8, n)), column()), 56, 64, "warning"),
    on_a2a3("field-width", lambda n: TCOLEXPANDADD(f32(n, 8), f32(n, 8), f32(1, 8)), 256, 255, "warning"),
    on_a2a3("field-width", lambda n: TCOLEXPANDADD(f32(2, n), f32(2, n), f32(1, n)), 2048, 2040, "warning"),
    on_a5("not-in-place", lambda n: TCOLEXPANDADD(placed(0), f32(), placed(n, (1, 64))), 0, 2048),
]


@each(CASES)
def test_rules(case):
    case.verify()


def kinds(target, body):
    """Of the findings, in a kernel that need not write what it reads."""
    found = ptojax.kernel(body).on(target).check(shaped(8, 64, dtype=np.int32))
    return [x.kind for x in found if x.kind != "uninitialized"]


SCALAR_WORK = {
    "divide": lambda a, b: TDIVS(b, a, 3),
    "reciprocal": lambda a, b: TRECIP(b, a),
    "shift": lambda a, b: TSHL(b, a, a),
    "power": lambda a, b: TPOWS(b, a, 2, f32()),
    "expand": lambda a, b: TROWEXPAND(b, a),
}


@pytest.mark.parametrize("work", SCALAR_WORK.values(), ids=SCALAR_WORK)
@pytest.mark.parametrize(("pipe", "expected"), [("V", []), ("S", []), ("MTE3", ["race"])])
def test_a_scalar_loop_follows_the_vector_pipe_and_leads_back_to_it(work, pipe, expected):
    def body(x):
        a, b = placed(0, dtype="i32"), placed(4 * KIB, dtype="i32")
        TLOAD(a, x)
        flag("MTE2", pipe)
        work(a, b)
        flag("V", "MTE3")
        TSTORE(x, b)

    assert kinds("a2a3", body) == expected


@pytest.mark.parametrize("target", ["a2a3", "a5"])
@pytest.mark.parametrize(("op", "expected"), [(TDIVS, []), (TMULS, ["race"])])
def test_integers_are_divided_on_the_scalar_pipe(target, op, expected):
    def body(x):
        a = placed(0, dtype="i32")
        op(a, a, 3)
        flag("S", "MTE3")
        TSTORE(x, a)

    assert kinds(target, body) == expected


@pytest.mark.parametrize(("is_tile", "expected"), [(True, []), (False, ["race"])])
def test_a_comparison_with_a_tile_waits_for_loads(is_tile, expected):
    def body(x):
        a = placed(0, dtype="i32")
        TLOAD(a, x)
        TCMPS(placed(4 * KIB, (8, 32), "u8"), a, placed(8 * KIB, (1, 8), "i32") if is_tile else 0, "EQ")

    assert kinds("a2a3", body) == expected


@pytest.mark.parametrize(("pipe", "expected"), [("S", []), ("V", ["race"])])
def test_the_scalar_of_a_selection_is_stored_from_the_scalar_pipe(pipe, expected):
    def body(x):
        tmp = placed(0, dtype="i32")
        TLOAD(tmp, x)
        flag("MTE2", pipe)
        TSELS(placed(4 * KIB), mask(), placed(8 * KIB), tmp, 0.0)

    assert kinds("a2a3", body) == expected


@pytest.mark.parametrize(
    ("rows", "offset", "spread", "expected"),
    [
        (9, 480, lambda: column(16, valid=9), ["overlap"]),
        (9, 512, lambda: column(16, valid=9), []),
        (256, 7680, lambda: column(256), []),
        (9, 0, lambda: f32(9, 8), []),
    ],
)
def test_a_column_is_spread_through_184_kib(rows, offset, spread, expected):
    def body(x):
        TROWEXPANDMUL(f32(rows, 8), placed(184 * KIB + offset, (rows, 8)) if rows < 16 else f32(rows, 8), spread())

    assert (kinds("a2a3", body), kinds("a5", body)) == (expected, [])


@pytest.mark.parametrize(
    ("work", "faulty_on"),
    [
        (lambda: TCVT(placed(0, (8, 128), "f16"), placed(0, (8, 128))), ""),
        (lambda: TCVT(placed(0, (8, 48), "f16"), placed(0, (8, 48))), ""),
        (lambda: TCVT(placed(0, (8, 80), "f16"), placed(0, (8, 80))), "a2a3"),  # its heads come before all tails
        (lambda: TCVT(placed(0, (8, 160), "f16", valid=(8, 80)), placed(0, (8, 80))), ""),
        (lambda: TCVT(placed(32, dtype="f16"), placed(0)), "a2a3 a5"),
        (lambda: TCVT(placed(0), placed(0, dtype="f16")), "a2a3 a5"),
        (lambda: TCVT(placed(0), placed(KIB, dtype="f16")), ""),
        (lambda: TADDRELUCONV(placed(0, dtype="f16"), placed(0), f32()), ""),
        (lambda: TCMPS(placed(0, (8, 32), "u8"), placed(0), 0.0, "LT"), ""),
        (lambda: TCMPS(placed(256, (8, 32), "u8"), placed(0), 0.0, "LT"), "a2a3 a5"),
        (lambda: TCOLEXPAND(placed(0), placed(512, (1, 64))), ""),
        (lambda: TROWEXPANDMUL(placed(0), f32(), placed(0, (8, 1), layout="col_major")), "a5"),
    ],
)
def test_overlaps(work, faulty_on):
    def body(x):
        work()

    for target in ("a2a3", "a5"):
        assert kinds(target, body) == ["overlap"] * (target in faulty_on)


def test_a_tmp_that_is_too_narrow_is_told_a_shape_that_would_do():
    (finding,) = ptojax.kernel(lambda: TREM(f32(), f32(), f32(), f32()) and None).on("a2a3").check()
    assert "make it at least 1x66" in str(finding)


def test_a_remainder_of_integers_destroys_its_divisors():
    @ptojax.kernel
    def storing_the_divisors(x):
        a, b = Tile((8, 64), "i32"), Tile((8, 64), "i32")
        TLOAD(a, x), TLOAD(b, x)
        TREM(Tile((8, 64), "i32"), a, b, Tile((1, 72), "i32"))
        TSTORE(x, b)

    x = np.ones((8, 64), np.int32)
    found = [[finding.kind for finding in storing_the_divisors.on(target).check(x)] for target in ("a2a3", "a5")]
    assert found == [["uninitialized"], []]


def test_all_of_a_mat_tile_is_filled():
    @ptojax.kernel
    def filling(out):
        TEXPANDS(placed(0, (16, 16), "f16", loc="mat", valid=(1, 1)), 2.0)
        pipe_barrier("ALL")
        TSTORE(out, placed(0, (16, 16), "f16", loc="mat"))

    assert (filling.on("a2a3")(np.zeros((16, 16), np.float16))["out"] == 2).all()


def test_a5_converts_and_combines_columns():
    @ptojax.kernel
    def doubling(x, out):
        a, half = column(16), Tile((16, 1), "f16", layout="col_major")
        TLOAD(a, x)
        TPARTADD(a, a, a)
        TCVT(half, a)
        TSTORE(out, half)

    x = np.arange(16, dtype=np.float32)[:, None]
    assert np.array_equal(doubling(x, x.astype(np.float16))["out"], 2 * x)
    assert {finding.severity for finding in doubling.check(x, x.astype(np.float16))} == {"warning"}


def test_a5_divides_a_scalar_by_bytes():
    @ptojax.kernel
    def dividing(x):
        a = Tile((1, 32), "u8")
        TLOAD(a, x)
        TDIVS(a, 200, a)
        TSTORE(x, a)

    x = np.arange(1, 33, dtype=np.uint8)[None]
    assert np.array_equal(dividing.on("a5", lowered=True)(x)["x"], 200 // x)


def test_a5_selects_among_8_bit_floats():
    x = np.arange(8).astype(ml_dtypes.float8_e4m3fn)
    chosen = ptojax.isa.tsel(np.array([0b0101], np.uint8), x, x[::-1], target="a5")
    assert np.array_equal(chosen, [0, 6, 2, 4, 3, 2, 1, 0])
