"""The convolution formats, and tables and results that are cut into fractals."""

import jax
import numpy as np
import pytest

import ptojax
from ptojax import MGATHER, MSCATTER, TASSIGN, TLOAD, TSTORE, TTRANS, ConvTile, PtoError, Tile
from ptojax.builder.core import current_builder
from ptojax.isa.tile.memory import DUMP
from support.round_trip import assert_survives_printing


def counting(*shape):
    return np.arange(1, np.prod(shape) + 1, dtype=np.float32).reshape(shape)


def blocked(array, axis):
    """With that axis padded with zeros and split into (C1, 8)."""
    padded = np.pad(array, [(0, -size % 8 if at == axis else 0) for at, size in enumerate(array.shape)])
    return padded.reshape(*array.shape[:axis], -1, 8, *array.shape[axis + 1 :])


def seen_as_rows(tile, out):
    """Whatever the tile's memory and layout."""
    rows = out._window.valid
    ref = tile._ref._replace(shape=rows, valid=rows, layout="row_major", block=0, image=None, name="rows")
    current_builder("dump").issue(DUMP, DUMP.pack(out._window, ref))


@ptojax.kernel
def load(x, out, given, shape, stored):
    TLOAD(tile := ConvTile(shape, "f32", format=stored), x[..., : x.shape[-1] - 1], format=given)
    seen_as_rows(tile, out)


@pytest.mark.parametrize(
    ("given", "sizes", "stored", "channels", "order"),
    [
        ("NHWC", (2, 3, 4, 11), "NC1HWC0", 3, (0, 3, 1, 2, 4)),
        ("NCHW", (2, 19, 3, 4), "NC1HWC0", 1, (0, 1, 3, 4, 2)),
        ("NCDHW", (2, 19, 2, 3, 4), "NDC1HWC0", 1, (0, 3, 1, 4, 5, 2)),
        ("NCHW", (16, 19, 2, 3), "FRACTAL_Z", 1, (1, 3, 4, 0, 2)),
        ("NCDHW", (16, 9, 2, 2, 3), "FRACTAL_Z_3D", 1, (1, 3, 4, 5, 0, 2)),
    ],
)
def test_a_load_converts(given, sizes, stored, channels, order):
    x = counting(*sizes)
    want = blocked(x[..., :-1], channels).transpose(order)
    arguments = {"x": x, "out": np.zeros((want.size // 8, 8), np.float32)}
    arguments |= {"given": given, "shape": want.shape, "stored": stored}
    for engine in ("step", "graph")[: 2 if stored == "FRACTAL_Z" else 1]:
        np.testing.assert_array_equal(load.on(engine=engine)(**arguments)["out"].ravel(), want.ravel())
    has_gaps = stored.startswith("FRACTAL_Z")  # a chip loads only whole planes of filters
    assert ["[rule image-shape]" in str(found) for found in load.check(**arguments)] == [True] * has_gaps
    assert "[rule format]" in str(load.on("a2a3").check(**arguments)[0])


def convert(x, out, formats, shapes):
    src, dst = (ConvTile(shape, "f32", format=name, loc="vec") for name, shape in zip(formats, shapes, strict=True))
    before, after = Tile(x.shape, "f32"), Tile(out.shape, "f32")
    for tile, address in ((src, 0), (before, 0), (dst, 0x8000), (after, 0x8000)):
        TASSIGN(tile, address)
    loaded = TLOAD(before, x), TLOAD(after, out)
    TSTORE(out, after, TTRANS(dst, src, Tile((8, 64), "f32"), *loaded))


transpose = ptojax.kernel(convert)


def transposed(x, formats, shapes, size, target="a2a3"):
    rows = np.pad(x.ravel(), (0, -x.size % 8)).reshape(-1, 8)
    return transpose.on(target)(rows, np.full((size // 8, 8), -1, np.float32), formats, shapes)["out"].ravel()


def test_channels_go_into_blocks_and_back():
    x = counting(2, 2, 8, 3, 4)
    want = x.reshape(2, 2, 2, 4, 3, 4).transpose(0, 1, 2, 4, 5, 3)
    for formats, first in ((("GNCHW", "GNC1HWC0"), (2, 2)), (("NCHW", "NC1HWC0"), (4,))):
        shapes = (*first, 8, 3, 4), (*first, 2, 3, 4, 4)
        np.testing.assert_array_equal(transposed(x, formats, shapes, x.size, "a5"), want.ravel())
        np.testing.assert_array_equal(transposed(want, formats[::-1], shapes[::-1], x.size), x.ravel())
    with pytest.raises(PtoError, match="cannot convert NC1HWC0 to NCHW"):
        transposed(want, formats[::-1], shapes[::-1], x.size, "a5")


def test_filters_become_fractals_and_only_groups_are_padded_with_zeros():
    x = counting(2, 16, 2, 1, 3, 8)
    want = np.where(np.arange(16)[:, None] < 5, x.transpose(0, 2, 3, 4, 1, 5), 0)
    got = transposed(x, ("GNC1HWC0", "FRACTAL_Z"), ((2, 5, 2, 1, 3, 8), (12, 1, 16, 8)), x.size)
    np.testing.assert_array_equal(got, want.ravel())
    got = transposed(x[0], ("NC1HWC0", "FRACTAL_Z"), ((5, 2, 1, 3, 8), (6, 1, 16, 8)), x[0].size)
    np.testing.assert_array_equal(got, np.where(want[0], want[0], -1).ravel())


def test_filters_with_depth_become_fractals_and_pass_gradients():
    x, formats, shapes = counting(3, 10, 2, 2, 2), ("NCDHW", "FRACTAL_Z_3D"), ((3, 10, 2, 2, 2), (16, 1, 16, 8))
    want = np.pad(blocked(x, 1).transpose(3, 1, 4, 5, 0, 2), [(0, 0)] * 4 + [(0, 13), (0, 0)]).reshape(-1, 8)
    np.testing.assert_array_equal(transposed(x, formats, shapes, want.size), want.ravel())
    kernel, rows = transpose.on("a2a3"), x.reshape(-1, 8)
    gradient = jax.jit(jax.grad(lambda x: (kernel(x, want, formats, shapes)["out"] * want).sum()))(rows)
    np.testing.assert_array_equal(gradient, rows)
    fixed = ptojax.kernel(lambda x, out: convert(x, out, formats, shapes)).on("a2a3")
    assert not assert_survives_printing(fixed, {"x": rows, "out": want}, ("dps",))["findings"]


def test_a_table_may_be_cut_into_fractals():
    @ptojax.kernel
    def move_rows(table, where, out):
        rows, indices = Tile((16, 16), "f32", layout="nz"), Tile((1, 16), "i32")
        TLOAD(indices, where[:1])
        MGATHER(rows, table, indices)
        TLOAD(indices, where[1:])
        MSCATTER(out, rows, indices)

    def cut(matrix):
        return matrix.reshape(2, 16, 2, 8).transpose(2, 0, 1, 3).copy()

    matrix, where = counting(32, 16), np.int32([np.arange(16) * 2, 31 - np.arange(16)])
    want = np.zeros_like(matrix)
    want[where[1]] = matrix[where[0]]
    np.testing.assert_array_equal(move_rows.on("a2a3")(cut(matrix), where, cut(0 * matrix))["out"], cut(want))
