"""What a chip makes of loads, stores, gathers, scatters and prints."""

import jax
import numpy as np
import pytest

import ptojax
from ptojax import (
    MGATHER,
    MSCATTER,
    TASSIGN,
    TEXPANDS,
    TLOAD,
    TPREFETCH,
    TPRINT,
    TSTORE,
    TSTORE_FP,
    ConvTile,
    Tile,
    set_flag,
    wait_flag,
)
from ptojax.builder.bursts import Side, copy_bursts
from ptojax.builder.core import CURRENT
from ptojax.isa.operands import Window
from ptojax.isa.regions import Memory
from support.chip import Case, each

HUGE = 1 << 34


def array(dtype):
    return jax.ShapeDtypeStruct((HUGE,), dtype)


HALVES, FLOATS, BYTES, LONGS = ({"x": array(dtype)} for dtype in (np.float16, np.float32, np.uint8, np.int64))
TABLE = FLOATS | {"i": array(np.int32)}


def at(address, *args, **kwargs):
    tile = Tile(*args, **kwargs)
    TASSIGN(tile, address)
    return tile


def load(x, shape, loc, layout=None, strides=None, window=None, dtype=None, **more):
    tile = Tile(shape, dtype or x.dtype, loc, layout, **more)
    TLOAD(tile, x.view(window or more.get("valid", shape), strides, dtype=dtype))


def store(x, shape, loc, layout=None, strides=None, window=None, **more):
    tile = Tile(shape, "f32" if loc == "acc" else x.dtype, loc, layout, **more)
    TSTORE(x.view(window or more.get("valid", shape), strides), tile)


def load_image(x, shape, strides=None, window=None, of=None, dtype=None, **more):
    TLOAD(ConvTile(shape, dtype or x.dtype, **more), x.view(window or shape, strides, dtype=dtype), format=of)


def indices(shape=(1, 8), **more):
    return Tile(shape, "i32", **more)


def gather_by_element(size, x, i):
    scratch = x.view((size,)) if size else None
    MGATHER(Tile((16, 8), "f32", "mat"), x.view((8, 8)), i.view((16, 8)), scratch, coalesce="elem")


def raw_copy(count, x):
    vec = Window(Memory("vec", 0), 0, x._window.dtype, (), ())
    copy_bursts(CURRENT.get(), Side(vec, 32), Side(x._window, 64), count, 32)


def widths(target, body, wrong, right, tensors=HALVES):
    return Case("field-width", target, body, wrong, right, tensors)


CASES = [
    widths("a2a3", lambda n, x: load(x, (16, 16), "mat", strides=(n, 1)), 65536, 65535),
    widths("a2a3", lambda n, x: load(x, (16, 16), "mat", "zn", (1, n)), 65536, 65535),
    widths("a2a3", lambda n, x: load(x, (16, 16), "mat", None, (65536, 1), valid=(n, 16)), 2, 1),
    widths("a2a3", lambda n, x: load(x, (1, 65536), "mat", valid=(1, n)), 65536, 65535),
    widths("a2a3", lambda n, x: load(x, (1, 32768), "mat", valid=(1, n)), 32768, 32767, LONGS),
    widths("a2a3", lambda n, x: load(x, (2, 16), "mat", "row_major", (16 + 16 * n, 1)), 65536, 65535),
    widths("a2a3", lambda n, x: store(x, (16, 2), "mat", "col_major", (1, 16 + 16 * n)), 65536, 65535),
    widths("a2a3", lambda n, x: load(x, (16, 32), "mat", None, (256 + 16 * n, 0, 16, 1), (2, 1, 16, 16)), 65536, 65535),
    widths("a2a3", lambda n, x: load(x, (2, 16), "vec", None, (n, 1)), 15, 16),
    widths("a2a3", lambda n, x: store(x, (2, 8), "vec", None, (8 + n, 1)), 1 << 30, (1 << 30) - 1, FLOATS),
    widths("a2a3", lambda n, x: load(x, (5, 16), "vec", None, (n, 16, 1), (5, 1, 16)), 1 << 30, (1 << 30) - 1),
    widths("a5", lambda n, x: load(x, (2, 8), "vec", None, (n, 1)), 1 << 30, (1 << 30) - 1, FLOATS),
    widths("a2a3", lambda n, x: load_image(x, (1, 1, n, 1, 16), (0, 0, 32, 16, 1)), 4096, 4095),
    widths("a2a3", lambda n, x: load_image(x, (1, 2, n, 1, 16), (0, 1 << 23, 1 << 21, 16, 1)), 2, 1),
    widths("a2a3", raw_copy, 4096, 4095),
    widths(
        "a5", lambda n, x, i: MGATHER(Tile((8, 8), "f32"), x.view((n, 8)), indices()), 1 + (1 << 29), 1 << 29, TABLE
    ),
    Case("whole-blocks", "a2a3", lambda n, x: store(x, (1, 32), "mat", valid=(1, n)), 24, 16, HALVES),
    Case("whole-blocks", "a2a3", lambda n, x: load(x, (2, 16), "mat", "row_major", (n, 1)), 24, 32, HALVES),
    Case("zero-stride", "a2a3", lambda n, x: load(x, (16, 16), "mat", strides=(n, 1)), 0, 1, HALVES),
    Case(
        "fractal-strides",
        "a5",
        lambda n, x: load(x, (32, 16), "vec", "nz", (0, n, 16, 1), (1, 2, 16, 16)),
        512,
        256,
        HALVES,
    ),
    Case(
        "dense-result",
        "a5",
        lambda n, x: store(x, (16, 32), "acc", None, (n, 256, 16, 1), (2, 1, 16, 16)),
        512,
        256,
        HALVES,
    ),
    Case("fractal-width", "a5", lambda n, x: store(x, (16, 32), "acc", window=(32 // n, 1, 16, n)), 8, 16, HALVES),
    Case(
        "fractal-width",
        "a2a3",
        lambda n, x: store(x, (16, 32), "acc", window=(n, 1, 16, 8), valid=(16, 8 * n)),
        3,
        4,
        FLOATS,
    ),
    Case(
        "whole-fractals",
        "a5",
        lambda n, x: store(x, (16, 32), "vec", "nz", None, (2, 1, 16, 16), valid=(n, 32)),
        15,
        16,
        HALVES,
    ),
    Case("route", "a5", lambda strides, x: load(x, (16, 16), "mat", "zn", strides), (16, 1), (1, 16), HALVES),
    Case("route", "a2a3", lambda layout, x: load(x, (16, 16), "mat", layout), "zz", "nz", HALVES),
    Case("route", "a5", lambda dtype, x: load(x, (16, 2), "mat", "zz", dtype=dtype), "u8", "f8e8m0", BYTES),
    Case("long-fractals", "a5", lambda layout, x: load(x, (16, 16), "mat", layout), "nz", "row_major", LONGS),
    Case("one-axis", "a5", lambda n, x: load(x, (16, 16), "mat", window=(n, 16 // n, 16)), 2, 1, HALVES, "warning"),
    Case("one-matrix", "a5", lambda n, x: store(x, (16, 16), "acc", None, (n, 16, 1), (2, 8, 16)), 256, 128, HALVES),
    Case("tile-size", "a2a3", lambda n, x: load(x, (n, 16), "vec", valid=(1, 16)), 4096, 4095, HALVES),
    Case("tile-size", "a5", lambda n, x: load(x, (n, 1), "mat", "col_major"), 16400, 16384, HALVES),
    Case("tile-size", "a5", lambda n, x: store(x, (16, n), "acc", valid=(16, 16)), 4096, 4080, HALVES),
    Case(
        "element-count", "a5", lambda n, x: load(x, (n, 1024), "mat", window=(n, 512), dtype="f4e2m1"), 528, 512, BYTES
    ),
    Case("pad-value", "a5", lambda pad, x: load(x, (1, 4), "vec", pad=pad), "max", "zero", LONGS),
    Case(
        "pad-value", "a5", lambda n, x: load(x, (1, 64), "vec", dtype="f8e4m3", valid=(1, n), pad="min"), 33, 32, BYTES
    ),
    Case("image-route", "a2a3", lambda loc, x: load_image(x, (1, 1, 2, 2, 16), loc=loc), "vec", "mat", HALVES),
    Case("image-route", "a5", lambda dtype, x: load_image(x, (1, 1, 2, 2, 32), dtype=dtype), "hif8", "f8e4m3", BYTES),
    Case("image-shape", "a5", lambda n, x: load_image(x, (1, 1, 2, 4, 16), None, (1, 2, n, 16), "NHWC"), 3, 4, HALVES),
    Case(
        "image-shape",
        "a5",
        lambda n, x: load_image(x, (4, 1, 16, 16), (16 * n, n, 2, 1), (16, 16, 2, 2), "NCHW", format="FRACTAL_Z"),
        6,
        4,
        HALVES,
    ),
    Case(
        "scale-address",
        "a2a3",
        lambda n, x: TSTORE_FP(x.view((16, 32)), Tile((16, 32), "f32", "acc"), at(n, (1, 32), "u64", "scaling")),
        64,
        128,
        BYTES,
    ),
    Case("fractal-columns", "a5", lambda n: at(0, (16, n), "f16", "vec", "zn"), 8, 16),
    Case("overrun", "a2a3", lambda n, x: TPREFETCH(Tile((2, 16), "f16"), x.view((n, 4))), 3, 2, HALVES),
    Case(
        "print-tmp",
        "a5",
        lambda n, x: TPRINT(Tile((16, 16), "f32", "acc"), x.view((n,)) if n else None),
        0,
        256,
        FLOATS,
    ),
    Case("print-tmp", "a2a3", lambda n, x: TPRINT(Tile((16, 16), "f32", "mat"), x.view((n,))), 255, 256, FLOATS),
    Case(
        "index-layout",
        "a2a3",
        lambda layout, x: MGATHER(Tile((8, 8), "f32"), x.view((9, 8)), indices((8, 8), layout=layout), "elem"),
        "col_major",
        "row_major",
        FLOATS,
    ),
    Case(
        "index-layout",
        "a5",
        lambda layout, x: MSCATTER(x.view((9, 8)), Tile((8, 8), "f32"), indices((8, 8), layout=layout, valid=(8, 1))),
        "row_major",
        "col_major",
        FLOATS,
    ),
    Case(
        "table-fractals",
        "a2a3",
        lambda n, x: MGATHER(Tile((n, 8), "f32", layout="nz", valid=(8, 8)), x.view((1, 2, 16, 8)), indices()),
        8,
        16,
        FLOATS,
    ),
    Case(
        "dense-table", "a5", lambda n, x: MGATHER(Tile((8, 8), "f32"), x.view((9, 8), (n, 1)), indices()), 9, 8, FLOATS
    ),
    Case(
        "working-set",
        "a5",
        lambda n, x: MGATHER(Tile((n, 8), "f32"), x.view((9, 8)), indices((n, 8)), "elem"),
        2049,
        2048,
        FLOATS,
        "warning",
    ),
    Case(
        "no-overlap",
        "a2a3",
        lambda n, x: MGATHER(at(n, (8, 8), "f32"), x.view((9, 8)), at(0, (1, 8), "i32")),
        0,
        32,
        FLOATS,
    ),
    Case(
        "borrowed", "a5", lambda n, x: MGATHER(at(n, (8, 8), "f32"), x.view((9, 8)), indices()), 220960, 220928, FLOATS
    ),
    Case("gather-scratch", "a2a3", gather_by_element, 0, 128, TABLE),
    Case("gather-scratch", "a5", gather_by_element, 127, 128, TABLE),
]


@each(CASES)
def test_what_a_chip_gets_wrong(case):
    case.verify()


def kinds(body, target, *args):
    tensors = jax.ShapeDtypeStruct((8, 8), np.float32), jax.ShapeDtypeStruct((8, 8), np.int32)
    return [x.kind for x in ptojax.kernel(body).on(target).check(*tensors, *args)]


def flag(source, destination):
    set_flag(source, destination, 1)
    wait_flag(source, destination, 1)


@pytest.mark.parametrize(
    ("target", "coalesce", "pipe", "before", "after", "found"),
    [
        ("a2a3", "row", "MTE2", False, False, ["race"]),  # the scalar pipe reads the indices too early
        ("a2a3", "row", "MTE2", True, False, []),
        ("a2a3", "elem", "S", False, False, []),
        ("a5", "row", "V", True, False, ["race"]),
        ("a5", "row", "V", True, True, []),
    ],
)
def test_a_gather_on_a2a3_sets_flags_of_its_own(target, coalesce, pipe, before, after, found):
    def body(x, i):
        rows, where = at(0, (8, 8), "f32"), at(256, (1 if coalesce == "row" else 8, 8), "i32")
        TLOAD(where, i[: where.shape[0]])
        if before:
            flag("MTE2", "V")
        MGATHER(rows, x, where, coalesce)
        if after:
            flag("V", "MTE3")
        TSTORE(x, rows)

    assert kinds(body, target) == found
    trace = ptojax.kernel(body).on(target).trace(np.zeros((8, 8), np.float32), np.zeros((8, 8), np.int32))
    assert [instr.pipe.name for instr in trace.instrs if instr.op.name == "MGATHER"] == [pipe]


@pytest.mark.parametrize(("target", "found"), [("a2a3", []), ("a5", ["race"])])
def test_a_scatter_on_a2a3_waits_for_loads_and_holds_back_later_work(target, found):
    def body(x, i):
        rows, where = at(0, (8, 8), "f32"), at(256, (1, 8), "i32")
        TEXPANDS(rows, 1.0)
        TLOAD(where, i[:1])
        MSCATTER(x, rows, where)
        TEXPANDS(rows, 2.0)

    assert kinds(body, target) == found


def test_a_print_waits_for_every_pipe():
    def body(x, i):
        tile = at(0, (8, 8), "f32")
        TLOAD(tile, x)
        TPRINT(tile)

    assert kinds(body, "a2a3") == []


@pytest.mark.parametrize(("kib", "found"), [(216, ["uninitialized"]), (215, [])])
def test_the_threads_of_a5_take_the_top_of_vec_memory(kib, found):
    def body(x, i):
        kept, where = at(kib << 10, (8, 8), "f32"), at(256, (1, 8), "i32")
        TLOAD(kept, x)
        TLOAD(where, i[:1])
        flag("MTE2", "V")
        MGATHER(at(0, (8, 8), "f32"), x, where)
        flag("V", "MTE3")
        TSTORE(x, kept)

    assert kinds(body, "a5") == found


def test_a2a3_counts_the_rows_of_each_matrix_apart():
    @ptojax.kernel
    def kernel(x, out):
        tile = Tile((32, 4096), "i8", layout="col_major")
        TLOAD(tile, x.view((2, 32, 2048), (65536, 1, 32)))
        TSTORE(out.view((2, 32, 2048), (65536, 1, 32)), tile)

    x = (np.arange(1 << 17) % 101).astype(np.int8)
    assert np.array_equal(kernel.on("a2a3")(x, np.zeros_like(x))["out"], x)


def test_a_prefetch_takes_any_tile():
    def body(x, i):
        TPREFETCH(Tile((32, 8), "i8", layout="col_major"), x)

    assert kinds(body, "a2a3") == []
