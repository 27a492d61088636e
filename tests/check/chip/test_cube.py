"""What a chip gets wrong in products, in moves between tiles, and in where the cube keeps its operands."""

import jax
import numpy as np
import pytest

import ptojax
from ptojax import (
    PIPE_FIX,
    PIPE_M,
    PIPE_MTE2,
    PIPE_MTE3,
    PIPE_S,
    PIPE_V,
    SETFMATRIX,
    TASSIGN,
    TEXTRACT,
    TGEMV,
    TIMG2COL,
    TINSERT,
    TLOAD,
    TMATMUL,
    TMATMUL_ACC,
    TMATMUL_BIAS,
    TMOV,
    TSTORE,
    TSUBVIEW,
    ConvTile,
    Tile,
    set_flag,
    wait_flag,
)
from ptojax.kernels import flash_attention, gemm
from support import CHIPS
from support.chip import Case, each


def at(address, *args, **more):
    tile = Tile(*args, **more)
    TASSIGN(tile, address)
    return tile


def mat(shape, dtype="f16", layout=None, **more):
    return Tile(shape, dtype, "mat", layout, **more)


def left(shape, dtype="f16", layout=None, **more):
    return Tile(shape, dtype, "left", layout, **more)


def right(shape, dtype="f16", **more):
    return Tile(shape, dtype, "right", **more)


def acc(shape, dtype="f32", **more):
    return Tile(shape, dtype, "acc", **more)


def vec(shape, dtype="f16", layout=None, **more):
    return Tile(shape, dtype, "vec", layout, **more)


def spec(*shape, dtype=np.float32):
    return jax.ShapeDtypeStruct(shape, dtype)


ONE, TWO = (16, 16), (32, 32)


def unfold_after(between):
    image = ConvTile((1, 1, 4, 4, 16), "f16")
    SETFMATRIX(image)
    between(image)
    TIMG2COL(left(ONE), image)


def move_left(image):
    TMOV(left(ONE), mat(ONE))


def unfold(layout=None, **walk):
    TIMG2COL(left(ONE, layout=layout), ConvTile((1, 1, 4, 4, 16), "f16", **walk), fmatrix_mode="FMATRIX_A_AUTO")


def filters(shape, format="FRACTAL_Z"):
    return ConvTile(shape, "f16", format=format)


def extract_two(pitch=64, compact=0):
    TEXTRACT(
        vec((16, 32), "i8", "nz", valid=(2, 3), compact=compact),
        vec((16, 32), "i8", "nz", valid=(2, 2)),
        vec((2, pitch), "i8"),
    )


def scales(src=(1, 64), tmp=96, dst=(16, 4), valid=None, dtype="u8"):
    TMOV(vec(dst, "u8", "zz", valid=valid), vec(src, "u8"), vec((1, tmp), dtype))


def scales_at(address):
    TMOV(at(address, (16, 4), "u8", layout="zz"), at(0, (1, 128), "u8"), vec((1, 96), "u8"))


CASES = [
    Case("left-layout", "a5", lambda x: TMATMUL(acc(ONE), left(ONE, layout=x), right(ONE)), "zz", "nz"),
    Case("left-layout", "a2a3", unfold, "nz", "zz"),
    Case(
        "one-row", "a2a3", lambda x: TMATMUL_BIAS(acc(ONE), left(ONE), right(ONE), Tile((x, 16), "f32", "bias")), 2, 1
    ),
    Case("field-width", "a5", lambda x: unfold(stride=(1, x)), 256, 255),
    Case("map-register", "a2a3", unfold_after, move_left, lambda image: (move_left(image), SETFMATRIX(image))),
    Case("map-register", "a2a3", unfold_after, move_left, lambda _: TMOV(right(ONE), mat(ONE))),
    Case("route-type", "a5", lambda x: TEXTRACT(vec((8, 32), x), vec((8, 32), x)), "u8", "i8"),
    Case("route-type", "a2a3", lambda x: TINSERT(vec((8, 32), x), vec((8, 32), x)), "i64", "u32"),
    Case("route-type", "a5", lambda x: TMOV(vec(ONE, x, "nz"), vec(ONE, x)), "i16", "bf16"),
    Case("route-type", "a2a3", lambda x: TMOV(Tile((1, 32), x, "scaling"), mat((1, 32), x)), "f32", "u64"),
    Case("route-layout", "a2a3", lambda x: TMOV(mat(ONE, layout=x), acc(ONE)), "row_major", "nz"),
    Case("route-layout", "a2a3", lambda x: TEXTRACT(left(ONE, layout=x), mat(ONE)), "nz", "zz"),
    Case("route-layout", "a5", lambda x: TEXTRACT(vec(ONE, layout=x), acc(ONE)), "col_major", "row_major"),
    Case("route-layout", "a5", lambda x: TINSERT(vec(ONE, layout=x), vec(ONE, layout=x)), "col_major", "nz"),
    Case("drain-type", "a2a3", lambda x: TMOV(mat(ONE, x), acc(ONE)), "f32", "bf16"),
    Case("drain-type", "a2a3", lambda x: TINSERT(mat(TWO, x), acc(TWO), pre_quant=1), "u8", "i8"),
    Case("drain-room", "a2a3", lambda x: TMOV(mat((x, 16)), acc(ONE)), 32, 16),
    Case("drain-room", "a5", lambda x: TINSERT(mat((48, 32)), acc(TWO, valid=ONE), index_row=x), 17, 16),
    Case("drain-room", "a5", lambda x: TMOV(vec(ONE), acc(TWO, valid=(x, 16))), 17, 16),
    Case("whole-fractals", "a2a3", lambda x: TEXTRACT(right(ONE, "f32"), mat(TWO, "f32"), 0, x), 8, 16),
    Case("whole-fractals", "a5", lambda x: TMOV(left((1, x)), mat((1, x))), 128, 256),
    Case("whole-fractals", "a5", lambda x: TEXTRACT(right((x, 16), "f32"), mat(ONE, "f32")), 8, 16),
    Case("filters", "a2a3", lambda x: TMOV(right(ONE), filters(x)), (1, 1, 16, 16), (1, 1, 1, 16, 16)),
    Case("filters", "a5", lambda x: TEXTRACT(right(ONE), filters(x)), (1, 2, 8, 16), (1, 1, 16, 16)),
    Case("table-size", "a2a3", lambda x: TMOV(Tile((1, x), "f32", "bias"), mat((1, x))), 16, 32),
    Case("table-size", "a5", lambda x: TMOV(Tile((1, x), "u64", "scaling"), mat((1, x), "u64")), 8, 16),
    Case("not-empty", "a2a3", lambda x: TMOV(vec(ONE), vec(ONE, valid=(x, 16))), 0, 1),
    Case("shape-fits", "a5", lambda x: TEXTRACT(vec((x, 16), valid=(4, 16)), vec(ONE)), 17, 16),
    Case("shape-fits", "a2a3", lambda x: TEXTRACT(left(TWO, valid=ONE), mat((32, 48)), 0, x), 32, 16),
    Case("vec-units", "a2a3", lambda x: TINSERT(vec(TWO, "i8"), vec(TWO, "i8", valid=(2, x))), 3, 2),
    Case("vec-units", "a2a3", lambda x: TEXTRACT(vec(ONE, layout="nz"), vec(TWO, layout="nz"), x, 0), 8, 16),
    Case("as-rows", "a2a3", lambda x: TMOV(*(vec(ONE, layout="col_major", valid=(16, x)) for _ in "ab")), 15, 16),
    Case("whole-blocks", "a5", lambda x: TINSERT(mat(TWO, layout="row_major"), vec(TWO, valid=(2, x))), 24, 16),
    Case("whole-blocks", "a5", lambda x: TMOV(mat(TWO, layout="row_major", valid=(2, x)), vec(TWO)), 16, 32),
    Case("whole-blocks", "a5", lambda x: TINSERT(mat(TWO, layout="zn"), vec(TWO, layout="zn", valid=(x, 32))), 15, 16),
    Case(
        "packed-rows", "a5", lambda x: TMOV(mat(TWO, valid=(x, 32)), vec(TWO, layout="nz")), 16, 17, severity="warning"
    ),
    Case("cut-size", "a5", lambda x: TMOV(vec(TWO, layout="zn", valid=(x, 32)), vec(TWO)), 31, 16),
    Case("cut-size", "a5", lambda x: TMOV(vec((16, 32), layout="nz"), vec(TWO, valid=(x, 32))), 17, 16),
    Case("field-width", "a5", lambda x: TEXTRACT(vec((1, 32), "i8"), vec((1, 1 << 17), "i8"), 0, x), 65536, 65535),
    Case("field-width", "a2a3", extract_two, 8192, 8160),
    Case("spare-row", "a2a3", lambda x: extract_two(compact=x), 2, 0),
    Case("scales-tmp", "a5", lambda x: scales(tmp=x), 64, 96),
    Case("scales-tmp", "a5", lambda x: scales(dtype=x), "i8", "u8"),
    Case("dense-scales", "a5", lambda x: scales(src=x), (16, 32), (1, 64), severity="warning"),
    Case("no-overlap", "a5", scales_at, 32, 64),
    Case("whole-scales", "a5", lambda x: scales(src=(1, x), valid=(8, 4)), 32, 64),
]


@each(CASES)
def test_a_rule_at_its_boundary(case):
    case.verify()


def found(body, target, **tensors):
    """A case need not write the tiles that it reads."""
    return [x for x in ptojax.kernel(body).on(target).check(**tensors) if x.kind != "uninitialized"]


def flag(source, destination):
    set_flag(source, destination, 1)
    wait_flag(source, destination, 1)


@pytest.mark.parametrize("target", CHIPS)
@pytest.mark.parametrize(("columns", "kinds"), [(1, []), (2, ["race"])])
def test_scalar_code_moves_a_single_element(target, columns, kinds):
    def k(x, out):
        src, dst = at(0, (1, 8), "f32"), at(32, (1, 8), "f32", valid=(1, columns))
        TLOAD(src, x)
        flag(PIPE_MTE2, PIPE_V)
        TEXTRACT(dst, src)
        flag(PIPE_S, PIPE_MTE3)
        TSTORE(out, dst)

    assert [x.kind for x in found(k, target, x=spec(1, 8), out=spec(1, columns))] == kinds


@pytest.mark.parametrize(
    ("columns", "address", "count"), [(3, 184 << 10, 1), (3, (184 << 10) + 128, 0), (4, 184 << 10, 0)]
)
def test_an_odd_number_of_bytes_is_widened_in_borrowed_memory(columns, address, count):
    def k():
        dst0, dst1 = (at(start, (16, 32), "i8", layout="nz", valid=(2, columns)) for start in (0, 512))
        TEXTRACT(dst0, dst1, at(address, (2, 32), "i8"))

    assert sum("[rule borrowed]" in str(x) for x in found(k, "a2a3")) == count


def test_a_vector_may_be_longer_than_any_product_uses():
    @ptojax.kernel
    def k(a, b, out):
        row, staged, total = mat((1, 4096)), mat(ONE), acc(ONE, valid=(1, 16))
        factors = left((1, 4096)), right(ONE)
        for factor, tile, window in zip(factors, (row, staged), (a, b), strict=True):
            TLOAD(tile, window)
            TMOV(factor, tile)
        TGEMV(total, *factors)
        TSTORE(out, total)

    a, b = (np.arange(n, dtype=np.float16).reshape(shape) % 7 for n, shape in ((4096, (1, -1)), (256, ONE)))
    assert (k(a, b, np.zeros((1, 16), np.float32))["out"] == a[:, :16].astype(np.float32) @ b).all()


def test_filters_need_not_have_the_shape_of_their_result():
    def k():
        TMOV(right(ONE), filters((2, 1, 1, 16, 16)))

    assert found(k, "a2a3") == []


def packing(body, target, **tensors):
    findings = found(body, target, **tensors)
    assert all("[rule packing]" in str(x) for x in findings)
    return findings


def multiply(dst, m, n=32):
    TMATMUL(dst, left((16 * -(-m // 16), 16), valid=(m, 16)), right((16, n)))


def test_the_finding_names_both_lines_and_the_cure():
    def k(out):
        total = acc(TWO, valid=(16, 32))
        TMATMUL(total, left(ONE), right((16, 32)))
        TSTORE(out, total)

    (finding,) = packing(k, "a2a3", out=spec(16, 32))
    assert (finding.severity, finding.lines[1] - finding.lines[0]) == ("error", 1)
    assert all(words in str(finding) for words in ("were 32x32", "were 16x32", "row 0, col 16", "make it compact"))
    assert packing(k, "cpu_sim", out=spec(16, 32)) == []


READERS = {
    "store": lambda src, out: TSTORE(out[: src.valid[0], : src.valid[1]], src),
    "move to mat": lambda src, _: TMOV(mat(TWO), src),
    "move to vec": lambda src, _: TMOV(vec(TWO), src),
    "split": lambda src, _: TMOV(vec(TWO, "f32"), src, mode="dual_mode_split_m"),
    "extract to mat": lambda src, _: TEXTRACT(mat(ONE), src, index_col=16),
    "extract to vec": lambda src, _: TEXTRACT(vec(ONE), src, index_col=16),
    "extract the first": lambda src, _: TEXTRACT(mat(ONE), src),
    "insert in vec": lambda src, _: TINSERT(vec(TWO), src),
}


@pytest.mark.parametrize(
    ("reader", "target", "wrong_if_compact"),
    [
        *(("store", target, {0}) for target in CHIPS),
        *((reader, target, {0, 1}) for reader in ("move to mat", "extract to mat") for target in CHIPS),
        ("extract the first", "a2a3", set()),
        ("extract to vec", "a5", {0}),
        *((reader, "a5", set()) for reader in ("move to vec", "split", "insert in vec")),
    ],
    ids=str,
)
def test_each_reader_of_an_accumulator_has_its_own_pitch(reader, target, wrong_if_compact):
    def is_wrong(m, compact):
        def k(out):
            multiply(total := acc(TWO, valid=(m, 32), compact=compact), m)
            READERS[reader](total, out)

        return bool(packing(k, target, out=spec(*TWO)))

    assert {compact for compact in (0, 1) if is_wrong(16, compact)} == wrong_if_compact
    assert not is_wrong(17, 0)


@pytest.mark.parametrize(
    ("target", "m", "k", "n", "wrong"),
    [
        ("a2a3", 16, 32, 32, []),
        ("a2a3", 32, 16, 32, ["a"]),
        ("a2a3", 16, 16, 32, []),
        ("a5", 16, 32, 32, ["a"]),
        ("a5", 32, 16, 32, []),
        ("a5", 17, 17, 17, []),
        *((target, 32, 32, 16, ["b"]) for target in CHIPS),
    ],
)
@pytest.mark.parametrize("compact", [0, 1])
def test_a_product_reads_its_factors_packed(target, m, k, n, wrong, compact):
    def body():
        a, b = left(TWO, valid=(m, k), compact=compact), right(TWO, valid=(k, n), compact=compact)
        for factor in (a, b):
            TMOV(factor, mat(TWO))
        TMATMUL(acc(TWO), a, b)

    assert [str(x).partition("reads ")[2][0] for x in packing(body, target)] == ([] if compact else wrong)


@pytest.mark.parametrize(("layout", "count"), [("nz", 0), ("zn", 1)])
def test_bytes_are_packed_whenever_they_are_transposed(layout, count):
    def k():
        TMOV(b := right((64, 64), "i8", valid=(64, 32)), mat((64, 64), "i8", layout))
        TMATMUL(acc((16, 32), "i32"), left((16, 64), "i8"), b)

    assert len(packing(k, "a5")) == count


def test_only_a_setting_that_is_not_traced_could_save_f32_with_half_a_fractal():
    def k():
        TMOV(a := left((32, 16), "f32", valid=(32, 8)), mat((32, 16), "f32"))
        TMATMUL(acc((32, 16)), a, right((8, 16), "f32"))

    assert [x.severity for x in packing(k, "a2a3")] == ["warning"]


@pytest.mark.parametrize(
    ("rows", "product", "count"), [(1, TGEMV, 0), (1, TMATMUL, 1), (16, TGEMV, 1), (16, TMATMUL, 0)]
)
def test_only_tgemv_takes_a_row_without_gaps(rows, product, count):
    def k():
        TMOV(a := left((rows, 256), valid=(1, 256)), mat((rows, 256)))
        product(acc(ONE), a, right((256, 16)))

    assert len(packing(k, "a2a3")) == count


@pytest.mark.parametrize(("m", "count"), [(16, 1), (17, 0)])
def test_a_sum_keeps_its_rows(m, count):
    def k():
        multiply(total := acc(TWO, compact=1), 32)
        TMATMUL_ACC(total, total, left((32, 16), valid=(m, 16)), right((16, 32)))

    assert len(packing(k, "a5")) == count


@pytest.mark.parametrize(("band", "count"), [((16, 32), 1), ((32, 16), 0)])
def test_a_product_may_fill_a_band_of_columns_but_not_of_rows(band, count):
    def k(out):
        whole, part = acc(TWO), acc(TWO, valid=band)
        for corner in ((0, 0), (32 - band[0], 32 - band[1])):
            TSUBVIEW(part, whole, *corner)
            multiply(part, *band)
        TSTORE(out, whole)

    assert len(packing(k, "a2a3", out=spec(*TWO))) == count


def test_tiles_that_agree_on_a_chip_may_differ_in_shape():
    def k(out):
        multiply(at(0, TWO, "f32", "acc"), 16)
        flag(PIPE_M, PIPE_FIX)
        TSTORE(out, at(0, (16, 32), "f32", "acc"))

    assert packing(k, "a5", out=spec(16, 32)) == []


@pytest.mark.parametrize(
    ("module", "target", "sizes"),
    [
        *((gemm, target, {"m": 140, "k": 80, "n": 272}) for target in CHIPS),
        (gemm, "a2a3", {"m": 40, "k": 40, "n": 40, "dtype": "f32"}),
        (gemm, "a5", {"m": 40, "k": 192, "n": 40, "dtype": "mxfp8"}),
        *((flash_attention, target, {"m": 40, "n": 160, "k": 48}) for target in CHIPS),
    ],
)
def test_the_reference_kernels_are_right_with_tails(module, target, sizes):
    kernel, arguments = module.problem(**sizes)
    assert kernel.on(target).check(**arguments) == []
