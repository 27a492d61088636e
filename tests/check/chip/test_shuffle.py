"""What a chip gets wrong in reducing, sorting, gathering, transposing, joining, padding, generating and quantising."""

import numpy as np
import pytest

import ptojax
from ptojax import TASSIGN, TLOAD, TSTORE, ConvTile, Tile, set_flag, wait_flag
from support import assert_same_bits
from support.chip import Case, each

KIB = 1024


def t(rows, columns, dtype="f32", at=None, **more):
    tile = Tile((rows, columns), dtype, **more)
    if at is not None:
        TASSIGN(tile, at)
    return tile


def column(rows, dtype="f32", **more):
    return t(rows, 1, dtype, layout="col_major", **more)


def written(*tiles):
    """Following unwritten bytes through a sort or a comparison would compile it."""
    for tile in tiles:
        ptojax.TEXPANDS(tile, 0)
    return tiles


def image(format, *shape, dtype="f16", at=None):
    tile = ConvTile(shape, dtype, format=format, loc="vec")
    if at is not None:
        TASSIGN(tile, at)
    return tile


def row_sum(dst=None, src=None, tmp=None):
    ptojax.TROWSUM(dst or column(8), src or t(8, 128), tmp or t(8, 64))


def column_arg(src=None, dst=None, tmp=None):
    ptojax.TCOLARGMAX(
        dst or t(1, 16, "u32"), src or t(8, 16, "f16"), tmp or t(1, 256, src._ref.dtype if src else "f16")
    )


def transpose(rows, columns, dtype="f16", valid=None, dst=None, src=None, tmp=None):
    ptojax.TTRANS(
        t(columns, rows, dtype, dst), t(rows, columns, dtype, src, valid=valid), tmp or t(rows, columns, dtype)
    )


def to_blocks(pixels=16, blocks=1, dst=None, src=None, tmp=None):
    maps = image("NC1HWC0", 1, blocks, 1, pixels, 16, at=dst), image("NCHW", 1, 16, 1, pixels, at=src)
    ptojax.TTRANS(*maps, tmp or t(1, 1024, "f16"))


def join(rows, first, second, dtype="f32", dst=None, src0=None, src1=None):
    width = -(-(first + second) // 32) * 32
    shapes = (dst, first + second), (src0, first), (src1, second)
    ptojax.TCONCAT(*(t(rows, width, dtype, at, valid=(rows, columns)) for at, columns in shapes))


def join_rows(totals):
    ptojax.TCONCAT(t(8, 32), t(8, 16), t(8, 16), totals, t(8, 8, "i32"), t(8, 8, "i32"))


def weave(name, *addresses):
    getattr(ptojax, name)(*(t(2, 256, at=at) for at in addresses))


def pad(rows, valid, dst_rows=None, **more):
    dst = t(rows, 8, pad="zero", valid=(dst_rows or rows, 8), **more)
    ptojax.TFILLPAD(dst, t(rows, 8, valid=valid, **more))


def pad_in_mat(layout):
    tile = t(16, 16, "f16", loc="mat", layout=layout, valid=(9, 9))
    ptojax.TFILLPAD(tile, tile)


def gather(dtype="f32", columns=64, index="i32", dst=None, src=None, tmp=None):
    tiles = t(2, columns, dtype, dst), t(2, columns, dtype, src), t(2, columns, index)
    ptojax.TGATHER(*tiles, tmp or t(2, columns, index))


def pick(dst, src, axis="row", pattern="P0101"):
    ptojax.TGATHER(dst, src, mask_pattern=pattern, axis=axis)


def spread(dst, src, axis="row", pattern="P0101"):
    ptojax.TSCATTER(dst, src, mask_pattern=pattern, axis=axis)


def match(src, mode="GT"):
    k = t(2, 16, "u32" if src._ref.dtype.size == 4 else "u16")
    ptojax.TGATHER(*written(t(2, 128, "u32"), src, k), column(8, "u32"), t(16, 256, "u8"), 0, cmp_mode=mode)


def blocks(rows, columns, offsets=8, valid=None, dst=None, src=None):
    ptojax.TGATHERB(t(rows, columns, at=dst, valid=valid), t(rows, columns, at=src), t(rows, offsets, "u32"))


def sort(columns, dtype="f32", room=None, dst=None, src=None, idx=None, tmp=None):
    width, valid = -(-columns // 32) * 32, (1, columns)
    records = t(1, (room or width) * (2 if dtype == "f32" else 4), dtype, dst)
    ptojax.TSORT32(records, t(1, width, dtype, src, valid=valid), t(1, width, "u32", idx, valid=valid), tmp)


def merge(columns, valid=256, dst=None, src=None):
    ptojax.TMRGSORT(
        t(1, columns, at=dst, valid=(1, valid)), t(1, columns, at=src, valid=(1, valid)), 128 if valid > 256 else 64
    )


def merge_lists(tmp, dst=None):
    merged, *lists = written(t(1, 128, at=dst), t(1, 64, at=0), t(1, 64, at=256))
    ptojax.TMRGSORT(merged, t(1, 16, "u16", valid=(1, 4)), tmp, *lists)


def histogram(bins=256, idx=None):
    ptojax.THISTOGRAM(t(2, bins, "u32"), t(2, 64, "u32"), idx or t(1, 64, "u8"), hist_byte=2)


def quantise(scale=None, tmp=None, dst=None):
    ptojax.TQUANT(t(8, 64, "i8", dst), t(8, 64, at=0), scale or column(8), tmp or t(8, 64), quant_type="INT8_SYM")


def dequantise(columns=64, scale=None, offset=None):
    ptojax.TDEQUANT(t(8, columns), t(8, 128, "i8", valid=(8, columns)), scale or column(8), offset or column(8))


def to_mx(src=None, dst=None, exp=None, **attributes):
    per_group = exp or t(1, 128, "u8"), t(1, 128, "f16"), t(1, 128, "f16")
    ptojax.TQUANT(dst or t(64, 64, "u8"), src or t(64, 64, "f16"), *per_group, quant_type="MXFP8", **attributes)


def interleaved(exp):
    to_mx(exp=exp, grp_axis=0, interleave=True)


def from_a_view(columns):
    view = t(64, 64, "f16", valid=(64, columns))
    ptojax.TSUBVIEW(view, t(64, 64, "f16"), 0, 0)
    to_mx(view)


def for_the_cube(has_zz):
    tiles = t(16, 64, "u8"), t(16, 64), t(1, 32, "u8"), t(1, 32), t(1, 32)
    ptojax.TQUANT(*tiles, *[t(1, 32, "u8")] * has_zz, quant_type="MXFP8", **({"store_mode": "NZ"} if has_zz else {}))


def warning(*case):
    return Case(*case, severity="warning")


REDUCTIONS = [
    Case("long-rows", "a5", lambda n: row_sum(column(8, "i64"), t(8, 68, "i64", valid=(8, n))), 65, 64),
    Case(
        "scratch-pitch",
        "a2a3",
        lambda dtype: row_sum(src=t(8, 128), tmp=t(8, 256 if dtype == "u8" else 64, dtype)),
        "u8",
        "f32",
    ),
    Case("scratch-pitch", "a2a3", lambda n: row_sum(column(8, valid=(1, 1)), t(1, 72), t(8, n)), 56, 64),
    Case("no-overlap", "a2a3", lambda at: row_sum(src=t(8, 128, at=0), tmp=t(8, 128, at=at)), 512, 0),
    Case("no-overlap", "a2a3", lambda at: row_sum(column(8, "i32"), t(8, 8, "i32", 0), t(1, 8, "i32", at)), 0, 256),
    Case(
        "scratch-type",
        "a2a3",
        lambda dtype: ptojax.TROWARGMAX(column(8, "u32"), t(8, 128), t(8, 64, dtype)),
        "f16",
        "i32",
    ),
    Case(
        "scratch-layout",
        "a2a3",
        lambda x: ptojax.TCOLSUM(t(1, 8), t(8, 8), t(8, 8, layout=x)),
        "col_major",
        "row_major",
    ),
    Case("scratch-pitch", "a5", lambda n: ptojax.TCOLSUM(t(1, 16), t(2, 16), t(2, n), True), 8, 16),
    Case("no-overlap", "a5", lambda n: ptojax.TCOLSUM(t(1, n, at=0), t(4, n), t(2, n, at=0), True), 72, 64),
    Case("valid-shape", "a5", lambda rows: column_arg(dst=t(2, 16, "u32", valid=(rows, 16))), 2, 1),
    Case("index-range", "a2a3", lambda rows: column_arg(t(rows, 16, "f16")), 2050, 2049),
    Case("scratch-type", "a2a3", lambda dtype: column_arg(tmp=t(1, 256, dtype)), "f32", "f16"),
    Case("not-in-place", "a2a3", lambda at: column_arg(t(8, 16, at=0), t(1, 16, "u32", at)), 0, 512),
]
TRANSPOSES = [
    Case("not-in-place", "a5", lambda at: transpose(16, 16, dst=at, src=0), 0, 512),
    Case("not-in-place", "a2a3", lambda n: transpose(n, n, "f32", dst=0, src=0), 8, 16),
    Case("no-overlap", "a2a3", lambda at: transpose(16, 16, dst=0, tmp=t(16, 16, "f16", at)), 32, 0),
    warning("overrun", "a2a3", lambda n: transpose(16, 16, valid=(16, 9), tmp=t(n, 16, "f16")), 15, 16),
    Case(
        "field-width",
        "a2a3",
        lambda n: ptojax.TTRANS(t(2048, 16, at=0), t(1, 2048, valid=(1, n)), t(2048, 16, at=0)),
        2041,
        2040,
    ),
    Case("index-range", "a5", lambda rows: transpose(rows, 256, "u8"), 288, 256),
    Case("empty-loop", "a5", lambda valid: transpose(16, 16, valid=valid), (0, 16), (16, 0)),
    Case("image-shape", "a5", lambda n: to_blocks(blocks=n), 2, 1),
    warning("image-pixels", "a2a3", to_blocks, 15, 16),
    Case("joint-size", "a5", lambda n: to_blocks(1024, tmp=t(1, n, "f16")), 96 * KIB, 96 * KIB - 16),
    Case(
        "field-width",
        "a5",
        lambda n: ptojax.TTRANS(
            image("NC1HWC0", 1, 1, 1, n, 32, dtype="u8"), image("NCHW", 1, 32, 1, n, dtype="u8"), t(1, 8)
        ),
        2080,
        2048,
    ),
    warning("overrun", "a2a3", lambda n: to_blocks(tmp=t(1, n, "f16")), 240, 256),
    Case("in-place-only", "a5", lambda at: to_blocks(dst=at, src=0), 0, 512),
]
JOINS = [
    Case("in-place-only", "a2a3", lambda at: join(4, 16, 16, dst=0, src0=at), 32, 0),
    Case("in-place-only", "a5", lambda at: join(4, 16, 16, dst=0, src1=at), 32, 64),
    Case("not-in-place", "a2a3", lambda at: join(4, 16, 16, dst=0, src1=at), 0, 512),
    Case("valid-shape", "a5", lambda n: ptojax.TCONCAT(t(4, n), t(4, 16), t(4, 16)), 40, 32),
    Case(
        "field-width",
        "a5",
        lambda n: ptojax.TCONCAT(t(n, 512, "f16", valid=(n, 32)), t(n, 16, "f16"), t(n, 16, "f16")),
        129,
        128,
    ),
    warning("field-width", "a5", lambda rows: join(rows, 16, 16, "i8"), 9, 8),
    Case("valid-shape", "a2a3", lambda n: join_rows(t(8, 8, "i32", valid=(8, n))), 2, 1),
    Case("not-in-place", "a5", lambda x: weave("TINTERLEAVE", *x), (None, 0, None, 0), (0, None, None, 0)),
    Case("not-in-place", "a5", lambda x: weave("TDEINTERLEAVE", *x), ((None, 0, 0, None)), (None, 0, None, 0)),
    Case("same-shape", "a5", lambda n: ptojax.TINTERLEAVE(t(2, 8), t(2, 8), t(2, 8), t(2, n, valid=(2, 8))), 16, 8),
    Case("same-shape", "a5", lambda n: ptojax.TDEINTERLEAVE(t(2, 8), t(2, n, valid=(2, 8)), t(2, 16)), 16, 8),
    Case("padded-tiles", "a2a3", pad_in_mat, "row_major", "nz"),
    Case("padded-tiles", "a5", lambda layout: pad(16, (9, 5), layout=layout), "nz", "row_major"),
    Case("padded-rows", "a5", lambda rows: pad(32, (32, 5), rows), 16, 32),
    Case("field-width", "a2a3", lambda rows: pad(512, (rows, 5)), 511, 510),
]
GATHERS = [
    Case("scratch-type", "a2a3", lambda dtype: gather(tmp=t(2, 64, dtype)), "u32", "i32"),
    Case("valid-shape", "a2a3", lambda rows: gather(tmp=t(rows, 64, "i32")), 3, 2),
    Case("index-type", "a5", lambda index: gather("u8", index=index), "u32", "u16"),
    Case("long-rows", "a5", lambda n: gather("i64", n), 72, 64),
    Case("not-in-place", "a2a3", lambda at: gather(dst=at, src=0), 0, 512),
    Case("no-overlap", "a2a3", lambda at: gather("f16", src=0, tmp=t(2, 64, "i32", at)), 0, 256),
    Case("not-in-place", "a5", lambda at: ptojax.TSCATTER(t(2, 8, at=0), t(2, 8), t(2, 8, "i32", at)), 0, 64),
    Case("valid-shape", "a2a3", lambda n: pick(t(2, 32, valid=(2, n)), t(2, 32)), 16, 32),
    Case("long-patterns", "a5", lambda axis: pick(t(8, 8, "i64"), t(8, 8, "i64"), axis), "col", "row"),
    warning("overrun", "a5", lambda rows: pick(t(rows, 8), t(8, 8), "col"), 7, 8),
    Case("field-width", "a5", lambda n: pick(t(n, 256, "u8"), t(n, 256, "u8"), "col"), 257, 256),
    Case(
        "field-width",
        "a2a3",
        lambda n: spread(t(2 * n, 256, "f16", valid=(2 * n, 16)), t(n, 16, "f16"), "col"),
        129,
        128,
    ),
    Case("index-range", "a5", lambda n: spread(t(1, n, "u8", valid=(1, 64)), t(1, 32, "u8")), 65536, 65504),
    Case(
        "byte-rows", "a2a3", lambda n: spread(t(4, 64, "u8", valid=(4, n)), t(2, 64, "u8", valid=(2, n)), "col"), 33, 32
    ),
    Case("integer-equality", "a2a3", lambda mode: match(t(2, 64, "i32"), mode), "GT", "EQ"),
    Case("integer-equality", "a5", lambda dtype: match(t(2, 64, dtype)), "u16", "i16"),
    Case("whole-registers", "a5", lambda n: match(t(2, n, valid=(2, 60))), 72, 64),
    Case("whole-registers", "a5", lambda n: match(t(2, 64, "f16", valid=(2, n))), 63, 64),
    Case("block-tails", "a2a3", lambda n: blocks(2, 128, 16, (2, n)), 72, 64),
    warning("overrun", "a2a3", lambda n: blocks(1, n), 56, 64),
    Case("not-in-place", "a5", lambda at: blocks(2, 64, dst=at, src=0), 0, 512),
    Case("empty-loop", "a5", lambda n: blocks(2, 64, valid=(2, n)), 0, 1),
]
SORTS = [
    Case("run-count", "a5", lambda n: sort(n, "f16"), 16320, 16288),
    Case("run-count", "a5", lambda n: sort(n, tmp=t(1, 32)), 8129, 8127),
    warning("overrun", "a5", lambda n: sort(40, room=n, tmp=t(1, 64)), 60, 64),
    warning("overrun", "a2a3", lambda n: sort(n, "f16", tmp=t(1, 32, "f16")), 8159, 8161),
    Case("no-overlap", "a5", lambda at: sort(40, idx=0, tmp=t(1, 64, at=at)), 0, 256),
    Case("not-in-place", "a2a3", lambda n: sort(n, dst=0, src=0), 64, 32),
    Case("not-in-place", "a5", lambda n: sort(n, dst=0, idx=0), 64, 32),
    Case("not-in-place", "a5", lambda at: merge(256, dst=at, src=0), 0, KIB),
    Case("joint-size", "a5", lambda n: merge(n, dst=0, src=KIB), 32 * KIB + 8, 32 * KIB),
    Case("joint-valid-size", "a2a3", lambda n: merge(24 * KIB, n, 0, 96 * KIB), 24 * KIB, 23 * KIB),
    Case("scratch-layout", "a5", lambda rows: merge_lists(t(rows, 128)), 2, 1),
    Case("scratch-type", "a2a3", lambda dtype: merge_lists(t(1, 128, dtype)), "u32", "f32"),
    Case("no-overlap", "a2a3", lambda at: merge_lists(t(1, 128, at=at), dst=0), 256, 512),
]
GENERATORS = [
    Case("descending-start", "a2a3", lambda start: ptojax.TCI(t(1, 8, "i32"), start, t(1, 192), True), 1, 0),
    Case("scratch-type", "a2a3", lambda dtype: ptojax.TCI(t(1, 8, "i32"), 0, t(1, 192, dtype)), "i32", "f32"),
    Case("empty-loop", "a5", lambda n: ptojax.TCI(t(1, 8, "i32", valid=(1, n)), 0, t(1, 8)), 0, 1),
    warning("overrun", "a5", lambda diagonal: ptojax.TTRI(t(8, 8), diagonal), 1, 0),
    Case("filter-shape", "a5", lambda n: histogram(idx=t(1, n, "u8")), 32, 64),
    Case("row-spacing", "a5", histogram, 264, 256),
]
QUANTISERS = [
    Case("same-shape", "a2a3", lambda rows: dequantise(offset=column(rows)), 16, 8),
    Case("valid-shape", "a5", lambda n: dequantise(64, *(column(8, valid=(n, 1)) for _ in range(2))), 7, 8),
    warning("overrun", "a5", dequantise, 72, 128),
    Case("factor-layout", "a5", lambda layout: quantise(t(8, 8, layout=layout)), "row_major", "col_major"),
    Case("valid-shape", "a2a3", lambda rows: quantise(column(rows)), 16, 8),
    Case("no-overlap", "a2a3", lambda at: quantise(tmp=t(8, 64, at=at), dst=0), 0, 2 * KIB),
    Case("in-place-only", "a5", lambda at: to_mx(t(64, 64, "f16", 0), exp=t(1, 128, "u8", at)), 0, 8 * KIB),
    Case("exponent-shape", "a5", lambda n: interleaved(t(1, n, "u8", valid=(1, 128))), 160, 128),
    Case("valid-shape", "a5", lambda n: interleaved(t(1, 128, "u8", valid=(1, n))), 127, 128),
    warning("row-spacing", "a5", lambda n: to_mx(dst=t(64, n, "u8")), 96, 64),
    warning("cleared-source", "a5", from_a_view, 32, 64),
    warning("not-in-library", "a5", for_the_cube, True, False),
]
CASES = [*REDUCTIONS, *TRANSPOSES, *JOINS, *GATHERS, *SORTS, *GENERATORS, *QUANTISERS]


@each(CASES)
def test_rule(case):
    case.verify()


def found(body, target="a2a3"):
    @ptojax.kernel
    def around():
        body()

    return around.on(target).check()


@pytest.mark.parametrize(
    ("target", "body"),
    [
        ("a2a3", lambda: row_sum(column(8, at=0), t(8, 128, at=0))),
        ("a5", lambda: ptojax.TCOLMAX(t(1, 8, at=0), t(8, 64, at=0, valid=(8, 8)))),
        ("a2a3", lambda: transpose(16, 32, dst=0, src=0)),
        ("a2a3", lambda: ptojax.TTRANS(t(8, 8), src := t(8, 8), src)),
        ("a2a3", lambda: to_blocks(32, dst=0, src=0)),
        ("a5", lambda: pick(t(2, 16, at=0), t(2, 32, at=0))),
        ("a5", lambda: ptojax.TDEINTERLEAVE(t(2, 8), t(2, 8, at=0), t(2, 16, at=0))),
        ("a5", lambda: to_mx(t(64, 64, "f16", 0), t(64, 64, "u8", 0))),
    ],
)
def test_an_overlap_that_the_chip_gets_right(target, body):
    assert found(body, target) == []


def flag(source, destination):
    set_flag(f"PIPE_{source}", f"PIPE_{destination}", 0)
    wait_flag(f"PIPE_{source}", f"PIPE_{destination}", 0)


def races(body, before, after, target="a2a3", dtype="f32"):
    """Around `body`, which may read and write a tile of 8x32 at address 0, that tile is loaded and stored."""

    @ptojax.kernel
    def around(x):
        tile = t(8, 32, dtype, 0)
        TLOAD(tile, x)
        flag("MTE2", before)
        body()
        flag(after, "MTE3")
        TSTORE(x, tile)

    x = np.zeros((8, 32), np.float32)
    return [finding.severity for finding in around.on(target).check(x) if finding.kind == "race"]


def scatter():
    ptojax.TSCATTER(t(8, 32, at=0), t(8, 32, at=KIB), t(8, 32, "i32", 2 * KIB))


def test_a_scatter_on_scalars_takes_flags_of_either_pipe():
    assert [races(scatter, pipe, pipe) for pipe in "VS"] == [[], []]
    assert races(scatter, "S", "S", "a5") == ["error"]


def test_a_ragged_join_ends_on_the_scalar_pipe():
    def join_after(columns):
        return lambda: join(8, columns, 16, dst=0, src0=KIB, src1=2 * KIB)

    assert races(join_after(7), "V", "V") != []
    assert (
        races(join_after(7), "V", "S") == races(join_after(8), "V", "V") == races(join_after(7), "V", "V", "a5") == []
    )


def test_counts_of_a_join_are_read_by_the_scalar_pipe():
    def join_by_counts(is_flagged):
        counts = t(8, 8, "i32", 0)
        ptojax.TEXPANDS(counts, 4)
        flag("V", "S") if is_flagged else ptojax.pipe_barrier("PIPE_V")
        ptojax.TCONCAT(t(8, 32, at=KIB), t(8, 16, at=2 * KIB), t(8, 16, at=3 * KIB), counts, counts)

    assert [[x.kind for x in found(lambda: join_by_counts(is_flagged))] for is_flagged in (0, 1)] == [["race"], []]  # noqa: B023


def test_vector_work_after_an_inner_flag_still_needs_a_flag():
    def body():
        ptojax.TDEQUANT(t(8, 32, at=0), t(8, 32, "i8", KIB), column(8, at=2 * KIB), column(8, at=3 * KIB))

    assert [races(body, "V", pipe) for pipe in "SV"] == [["error"], []]


@pytest.mark.parametrize(
    ("body", "is_scalar"),
    [
        (row_sum, False),
        (lambda: row_sum(column(8, "i32"), t(8, 8, "i32")), True),
        (lambda: ptojax.TROWPROD(column(8), t(8, 8), t(1, 8)), True),
        (lambda: ptojax.TROWARGMAX(column(8, "u32"), t(8, 64), t(8, 64)), False),
        (lambda: ptojax.TROWARGMAX(column(8, "u32"), t(8, 72), t(8, 64)), True),
        (lambda: ptojax.TROWARGMAX(t(8, 8), column(8, "u32"), t(8, 64), t(8, 64)), True),
        (lambda: transpose(16, 8, "f32"), False),
        (lambda: transpose(8, 16, "f32"), True),
        (lambda: to_blocks(15), True),
        (lambda: spread(t(2, 16), t(2, 8)), True),
        (lambda: spread(t(2, 8), t(2, 8), pattern="P1111"), False),
        (lambda: match(t(2, 64)), True),
        (lambda: ptojax.TFILLPAD(t(2, 32, "u8", pad="zero"), t(2, 32, "u8", valid=(2, 5))), True),
        (lambda: pad(2, (2, 5)), False),
    ],
)
def test_a_flag_from_v_to_s_is_taken_by_those_that_use_scalars(body, is_scalar):
    def with_the_flag_set():
        set_flag("PIPE_V", "PIPE_S", 0)
        body()
        wait_flag("PIPE_V", "PIPE_S", 0)

    assert any("for its own use" in str(x) for x in found(with_the_flag_set)) is is_scalar


@pytest.mark.parametrize("strict", [True, False])
def test_the_result_of_a_join_may_be_wider_than_its_sources(strict):
    @ptojax.kernel
    def wide(x, out):
        dst, first, second = t(4, 64), t(4, 16), t(4, 16)
        TLOAD(dst, out)
        TLOAD(first, x[:, :16])
        TLOAD(second, x[:, 16:])
        ptojax.TCONCAT(dst, second, first)
        TSTORE(out, dst)

    x, out = np.arange(128, dtype=np.float32).reshape(4, 32), np.ones((4, 64), np.float32)
    launch = wide.on("a2a3", strict=strict)
    assert_same_bits(launch(x, out)["out"], np.hstack([x[:, 16:], x[:, :16], out[:, 32:]]))
    assert launch.check(x, out) == []


def test_a_bound_may_be_signed_on_a2a3():
    x, bound = np.array([[-3, -1, -2, 0]], np.float32), np.array([[-2]], np.int32)
    positions, counts = ptojax.isa.tgather(x, bound, 0, cmp_mode="GT", target="a2a3")
    assert (positions[0, :2].tolist(), counts.tolist()) == ([1, 3], [[2]])
