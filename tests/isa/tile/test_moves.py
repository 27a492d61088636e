"""Moving between tiles: rearranging, the routes to the cube, and draining an accumulator."""

import jax
import ml_dtypes
import numpy as np
import pytest

import ptojax
from ptojax import TEXTRACT, TLOAD, TMOV, TSTORE, PtoError, Tile, isa
from support import BF16, CHIPS, ENGINES, assert_same_bits, bits
from support.moves import (
    OUT,
    TMP,
    Case,
    Place,
    check_batched,
    check_case,
    check_gradient,
    check_kernel,
    drain,
    each,
    integers,
    numbers,
    result,
    stored,
    values,
    whole,
)

A5 = ("a5",)


def same(x):
    return x


def inserted(dst, src, row, column):
    dst = dst.copy()
    dst[row : row + src.shape[0], column : column + src.shape[1]] = src
    return dst


def origin(row, column):
    return {"index_row": row, "index_col": column}


def extract(src, shape, row, column, dst=OUT, loc="vec", targets=CHIPS):
    def oracle(x):
        return x[row : row + shape[0], column : column + shape[1]]

    return Case("TEXTRACT", (dst, whole(src, loc=loc)), oracle, origin(row, column), {"shape": shape}, targets)


def insert(dst, src, row, column, loc="vec", layout=None, targets=CHIPS):
    operands = whole(dst, is_result=True, loc=loc, layout=layout), Place(src, layout=layout)
    return Case("TINSERT", operands, lambda a, b: inserted(a, b, row, column), origin(row, column), targets=targets)


def padding(name, src, shape, pad, number, loc="vec"):
    def oracle(x):
        return inserted(np.full(shape, number, x.dtype), x, 0, 0)

    operands = result(shape=shape, pad=pad, loc=loc), Place(src, shape=(16, 32), loc=loc)
    return Case(name, operands, oracle, pure={"shape": shape, "pad": pad})


def joined_by_row(dtype, *totals):
    def oracle(src0, src1, bytes0, bytes1):
        dst = np.ma.masked_all((4, 20), dtype)
        for row, (first, second) in enumerate(np.hstack([bytes0, bytes1]) // 4):
            dst[row, : first + second] = np.hstack([src0[row, :first], src1[row, :second]])
        return (dst, bytes0 + bytes1)[: 1 + len(totals)]

    counts = 4 * np.array([[13, 0, 5, 1], [7, 3, 0, 6]], np.int32)[..., None]
    return Case("TCONCAT", (OUT, *(numbers((4, n)).astype(dtype) for n in (13, 7)), *totals, *counts), oracle)


def interleaved(src1, src0):
    return tuple(np.hsplit(np.dstack([src0, src1]).reshape(len(src0), -1), 2))[::-1]


def deinterleaved(*sources):
    joined = np.hstack(sources[::-1])
    return joined[:, 1::2], joined[:, ::2]


A, B, WIDE = numbers((3, 22)), numbers((3, 22), 1) + 1, numbers((8, 32))
HALVES, BYTES = values((32, 64), np.float16), values((32, 64), np.int8)
MOVING_FLOATS = [
    Case("TMOV", (OUT, A), same),
    extract(WIDE, (3, 13), 2, 8),
    insert(WIDE, A, 4, 8),
    Case("TTRANS", (OUT, A, TMP), np.transpose),
    Case("TCONCAT", (OUT, A, B[:, :13]), lambda *x: np.hstack(x)),
    joined_by_row(np.float32),
    Case("TINTERLEAVE", (OUT, OUT, A, B), interleaved, targets=A5),
    Case("TDEINTERLEAVE", (OUT, OUT, A, B), deinterleaved, targets=A5),
    padding("TFILLPAD_EXPAND", A, (17, 40), 1.5, 1.5),
]
REARRANGING = [
    *MOVING_FLOATS,
    Case("TTRANS", (OUT, BYTES[:19, :45], TMP), np.transpose),
    Case("TDEINTERLEAVE", (OUT, OUT, values((3, 22), BF16)), deinterleaved, targets=A5),
    padding("TFILLPAD", HALVES[:3, :22], (16, 32), "min", -np.inf),
    padding("TFILLPAD_INPLACE", BYTES[:3, :22], (16, 32), "max", 127),
    padding("TFILLPAD", HALVES[:3, :22], (16, 32), "zero", 0, "mat"),
]
ROUTES = [
    Case("TMOV", (result(loc="left", shape=(32, 64)), whole(HALVES, loc="mat")), same),
    Case("TMOV", (result(loc="right", shape=(32, 64)), whole(BYTES, loc="mat")), same),
    Case("TMOV", (result(loc="scaling", shape=(1, 32)), whole(values((1, 32), np.uint64), loc="mat")), same),
    Case("TMOV", (result(layout="nz"), HALVES[:19, :45]), same, targets=A5),
    Case("TMOV", (result(loc="mat"), Place(HALVES[:16, :48], layout="nz")), same, targets=A5),
    Case(
        "TMOV",
        (result(loc="bias", shape=(1, 32)), whole(A.reshape(1, -1)[:, :32].astype(np.float16) / 7, loc="mat")),
        lambda x: x.astype(np.float32),
        pure={"dtype": "f32"},
    ),
    *(
        Case("TMOV", (result(layout="zz"), x, TMP), turn, {"grp_axis": axis}, {"shape": (16, 4)}, A5)
        for x, turn, axis in [(bits(BYTES[:16, :4]), same, 1), (bits(BYTES[:4, :16]), np.transpose, 0)]
    ),
    extract(HALVES, (13, 30), 16, 32, result(loc="left"), "mat"),
    extract(HALVES, (13, 30), 16, 16, result(loc="right"), "mat"),
    extract(values((8, 32), np.int64), (3, 13), 5, 19, targets=A5),
    Case(
        "TEXTRACT",
        (result(layout="nz"), result(layout="nz"), whole(HALVES)),
        lambda x: (x[:13, 16:46], x[19:, 5:35]),
        {"index_col0": 16, "index_row1": 19, "index_col1": 5},
        {"shape": (13, 30)},
    ),
    insert(HALVES, HALVES[:5, :32][::-1], 21, 16, "mat", "nz", A5),
]


def word(scale=0.0, offset=0, is_signed=False, shift=1):
    return int(bits(np.float32(scale))) | shift - 1 << 32 | offset % 512 << 37 | is_signed << 46


def drained(src, dtype, relu=False, scale=None, offset=0, is_signed=False, shift=1):
    """From the fields of the words, which have a value for each column or one for all."""
    if dtype == np.int16:
        exact = np.clip(src // 2 ** np.array(shift), -(2**15), 2**15 - 1)
    elif scale is None:
        exact = src
    else:
        fraction, exponent = np.frexp(np.float32(scale))
        exact = src.astype(np.float32) * np.ldexp(np.trunc(fraction * 2**11), exponent - 11).astype(np.float32)
        if np.dtype(dtype).kind in "iu":
            exact = np.clip(np.clip(np.rint(exact), -256, 255) + offset, -128 * is_signed, 255 - 128 * is_signed)
        else:
            exact = np.clip(exact, -float(ml_dtypes.finfo(dtype).max), float(ml_dtypes.finfo(dtype).max))
    return (np.where(exact > 0, exact, 0) if relu else exact).astype(dtype)


def from_acc(name, src, dtype, relu=False, targets=CHIPS, loc="mat", **fields):
    stem, src = name.removesuffix("_FP"), Place(src, shape=(16, 32), loc="acc")
    if name != stem:
        words = np.array([np.vectorize(word, otypes=[object])(**fields)], np.uint64)
        operands = src, Place(words, shape=(1, 32), loc="scaling")
    else:
        operands = (src, word(**fields)) if fields else (src,)
    pure, attributes = {"dtype": dtype}, {"relu": relu}

    def oracle(x, *_):
        return drained(x, dtype, relu, **fields)

    if stem == "TINSERT":
        dst = Place(integers((32, 64), 99, dtype), True, (32, 64), loc, "row_major")
        attributes |= origin(7, 32)
        return Case(name, (dst, *operands), lambda a, x, *_: inserted(a, oracle(x), 7, 32), attributes, {}, targets)
    if stem == "TEXTRACT":
        first, dst = 16 * (name == stem), result(loc=loc, layout="row_major")
        attributes, pure = attributes | origin(3, first), pure | {"shape": (5, 13)}
        return Case(name, (dst, *operands), lambda x, *_: oracle(x[3:8, first:][:, :13]), attributes, pure, targets)
    dst = result(loc="gm") if stem == "TSTORE" else result(loc=loc, shape=(16, 32), layout="row_major")
    return Case(name, (dst, *operands), oracle, attributes, pure, targets)


SUMS, COUNTS = numbers((16, 32)) * np.float32(0.37), integers((16, 32), 2**18) - 2**17
SCALES = np.linspace(-1.9, 2.3, 13)
DRAINS = [
    from_acc("TSTORE", COUNTS[:5, :13], np.int32),
    from_acc("TSTORE", SUMS[:5, :13], BF16, relu=True),
    from_acc("TSTORE", SUMS[:5, :13], np.int8, scale=0.7, offset=-9, is_signed=True),
    from_acc("TSTORE_FP", COUNTS[:5, :13], np.float16, scale=SCALES),
    from_acc("TMOV", SUMS[:5, :13] * 300, np.float16),
    from_acc("TMOV", SUMS[:5, :13], ml_dtypes.float8_e4m3fn, scale=1.7, targets=A5, loc="vec"),
    from_acc("TMOV_FP", COUNTS[:5, :13], np.int16, targets=("a2a3",), shift=np.arange(1, 14)),
    from_acc("TEXTRACT", COUNTS, np.int8, relu=True, scale=0.0011, is_signed=True),
    from_acc("TEXTRACT_FP", SUMS, np.uint8, scale=SCALES, offset=np.arange(13) * 20 - 30),
    from_acc("TINSERT", SUMS[:5, :13], np.float16, relu=True),
    from_acc("TINSERT_FP", SUMS[:5, :13], np.int8, scale=SCALES, is_signed=True),
]
CASES = [*REARRANGING, *ROUTES, *DRAINS]
TESTED = {case.name for case in CASES}


@each(CASES)
def test_against_numpy(case):
    check_case(case, CASES)


def test_joining_rows_can_give_their_lengths():
    check_kernel(joined_by_row(np.float16, OUT))


def test_a_count_past_its_source_is_an_error():
    src0, src1, bytes0, bytes1 = joined_by_row(np.float32).sources
    with pytest.raises(PtoError, match="a count reaches outside"):
        isa.tconcat(src0, src1, bytes0 + 4, bytes1)


def test_one_of_two_joined_arrays_may_be_empty():
    assert_same_bits(isa.tconcat(A[:, :0], B), B)
    with pytest.raises(PtoError, match="src0 is 3x0; it must not be empty"):
        isa.tconcat(A[:, :0], B[:, :0])


@each([*MOVING_FLOATS, from_acc("TSTORE", A, np.float32, relu=True, scale=-1.5, targets=A5)])
def test_gradient(case):
    check_gradient(case)


def test_quantising_has_no_gradient():
    with pytest.raises(PtoError, match="TMOV has no derivative"):
        jax.grad(lambda x: isa.tmov(x, word(2.0), "i8").sum() * 1.0)(A)


@each([MOVING_FLOATS[2], MOVING_FLOATS[6], DRAINS[2]])
def test_under_jit_and_vmap(case):
    check_batched(case)


@ptojax.kernel
def quantised_product(a, b, bias, words, out):
    """The second half of a, times b, with every operand on its real route."""
    staged = [Tile((32, 32), "i8", "mat"), Tile((32, 32), "i8", "mat", "zn", (32, 29))]
    staged += [Tile((1, 32), dtype, "mat", valid=(1, 29)) for dtype in ("i32", "u64")]
    left, right = Tile((16, 32), "i8", "left", valid=(13, 32)), Tile((32, 32), "i8", "right", valid=(32, 29))
    addend, fp = Tile((1, 32), "i32", "bias", valid=(1, 29)), Tile((1, 32), "u64", "scaling", valid=(1, 29))
    total = Tile((16, 32), "i32", "acc", valid=(13, 29))
    for tile, window in zip(staged, (a, b.T, bias, words), strict=True):
        TLOAD(tile, window)
    TEXTRACT(left, staged[0], 16, 0)
    for tile, source in zip((right, addend, fp), staged[1:], strict=True):
        TMOV(tile, source)
    ptojax.TMATMUL_BIAS(total, left, right, addend)
    ptojax.TSTORE_FP(out, total, fp)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("target", CHIPS)
def test_a_quantised_product_from_end_to_end(target, engine):
    a, b, bias, scales = BYTES[:, :32], BYTES[:29, 32:], COUNTS[0, :29] // 9, np.linspace(0.001, 0.01, 29)
    words = np.array([word(scale, 3, True) for scale in scales], np.uint64)
    got = quantised_product.on(target, engine=engine)(a, b, bias, words, np.zeros((13, 29), np.int8))["out"]
    assert_same_bits(got, drained(a[16:29].astype(int) @ b.T + bias, np.int8, False, scales, 3, True))


@pytest.mark.parametrize("engine", ENGINES)
def test_padding_in_place(engine):
    @ptojax.kernel
    def pad(x, out):
        src, dst = Tile((8, 32), "f32", valid=x.shape), Tile((8, 32), "f32", pad="max")
        for tile in (src, dst):
            ptojax.TASSIGN(tile, 256)
        TLOAD(src, x)
        ptojax.TFILLPAD_INPLACE(dst, src)
        TSTORE(out, dst)

    assert_same_bits(pad.on(engine=engine)(A, WIDE)["out"], inserted(np.full_like(WIDE, np.inf), A, 0, 0))


@pytest.mark.parametrize("engine", ENGINES)
def test_four_bit_codes_are_paired_anew_on_the_way_to_the_right(engine):
    @ptojax.kernel
    def move(x, out):
        staged, right = Tile((64, 64), "f4e2m1", "mat"), Tile((64, 64), "f4e2m1", "right")
        plain = Tile((1, 2048), "u8", "right", "row_major")
        for tile in (right, plain):
            ptojax.TASSIGN(tile, 0)
        TLOAD(staged, x)
        TMOV(right, staged)
        drain(out, plain)

    codes = integers((64, 64), 16, np.uint8)
    got = move.on(engine=engine)(codes[:, ::2] | codes[:, 1::2] << 4, np.zeros(2048, np.uint8))["out"]
    assert_same_bits(got, stored(codes[::2] | codes[1::2] << 4, "zn", 32))
