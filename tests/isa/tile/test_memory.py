"""Loads and stores, the bytes behind each layout, views of tiles, printing and waiting."""

import jax
import numpy as np
import pytest

import ptojax
from ptojax import TASSIGN, TLOAD, TPRINT, TRESHAPE, TSTORE, TSYNC, PtoError, Tile, isa
from ptojax.isa.tile import MULTI_CARD
from support import BF16, CHIPS, ENGINES, assert_same_bits
from support.moves import (
    UNWRITTEN,
    drain,
    fill,
    filled,
    numbers,
    stored,
    values,
    within,
)

TESTED = {"TLOAD", "TSTORE", "TASSIGN", "TSUBVIEW", "TRESHAPE", "TGET_SCALE_ADDR"}
TESTED |= {"TPREFETCH", "TPREFETCH_ASYNC", "TPRINT", "TSYNC"}


def check(body, *tensors, want, targets=CHIPS, cores=1):
    """`body` takes one more tensor, which should end up as `want`."""
    kernel, out = ptojax.kernel(body), filled(want.shape, want.dtype)
    for target, engine in [*((target, "step") for target in targets), (targets[-1], "graph")]:
        assert_same_bits(kernel.on(target, cores=cores, engine=engine)(*tensors, out)["out"], want)


def bytes_of(tile, dtype=None):
    """A plain row over the bytes of a tile, which is placed for the purpose."""
    plain = Tile((1, tile._ref.size // tile.dtype.itemsize), dtype or tile.dtype, tile.loc, "row_major")
    TASSIGN(tile, 512)
    TASSIGN(plain, 512)
    return plain


def test_the_pure_load_and_store_change_no_bit():
    for x in (values((2, 3, 5), BF16), values((7,), np.int64)):
        assert_same_bits(isa.tstore(isa.tload(x)), x)


@pytest.mark.parametrize("dtype", [np.int8, BF16, np.float32, np.uint64])
def test_five_strided_axes(dtype):
    source, target = np.s_[1:3, :, 0:4:2, 1:4, 2:13], np.s_[:2, :, 1:3, 0:5:2, 5:16]

    def body(x, out):
        tile = Tile((32, 32), x.dtype, valid=(24, 11))
        TLOAD(tile, x[source])
        TSTORE(out[target], tile)

    x, want = values((3, 2, 4, 5, 16), dtype), filled((3, 2, 4, 5, 16), dtype)
    want[target] = x[source]
    check(body, x, want=want)


def test_columns_with_tails_on_three_cores():
    def body(x, out):
        tile = Tile((32, 8), "f16", layout="col_major")
        for first in range(8 * ptojax.block_idx(), len(x), 8 * ptojax.block_num()):
            part = np.s_[first : min(first + 8, len(x))]
            tile.set_valid(*x[part].T.shape)
            TLOAD(tile, x[part].T)
            TSTORE(out[part, 1:22].T, tile)

    x, want = values((29, 21), np.float16), filled((29, 24), np.float16)
    want[:, 1:22] = x
    check(body, x, want=want, cores=3)


@pytest.mark.parametrize(
    ("loc", "layout", "dtype", "is_turned", "targets"),
    [
        ("vec", "row_major", np.float32, False, CHIPS),
        ("vec", "col_major", np.int16, True, CHIPS),
        ("mat", "nz", np.int8, False, CHIPS),
        ("mat", "nz", np.float32, False, CHIPS),
        ("mat", "zn", np.float16, True, CHIPS),
        ("mat", "nz", np.float16, True, ("a5",)),
    ],
)
def test_the_bytes_of_a_loaded_matrix(loc, layout, dtype, is_turned, targets):
    """A fractal's last block is filled with zeros, and a plain row's with the pad value. The rest is untouched."""

    def body(x, out):
        tile = Tile((32, 64), dtype, loc, layout, (19, 21), pad=3)
        plain = bytes_of(tile)
        TLOAD(tile, x.T if is_turned else x)
        drain(out, plain)

    matrix, block = values((19, 21), dtype), 32 // np.dtype(dtype).itemsize
    gaps = [(0, -19 % block), (0, 0)] if layout in ("col_major", "zn") else [(0, 0), (0, -21 % block)]
    padded = np.pad(matrix, gaps, constant_values=0 if loc == "mat" else 3)
    want = stored(within((32, 64), padded, UNWRITTEN), layout, block)
    check(body, matrix.T.copy() if is_turned else matrix, want=want, targets=targets)


@pytest.mark.parametrize(
    ("target", "loc", "dtype", "layout", "block"),
    [
        ("a2a3", "left", np.float16, "zz", 16),
        ("a5", "left", np.float16, "nz", 16),
        ("a2a3", "right", np.int8, "zn", 32),
        ("a5", "acc", np.float32, "nz", 16),
        ("a5", "scale_left", np.uint8, "zz", 2),
        ("a5", "scale_right", np.uint8, "nn", 2),
    ],
)
def test_the_bytes_of_the_default_layouts(target, loc, dtype, layout, block):
    def body(x, out):
        tile = Tile(x.shape, dtype, loc)
        plain = bytes_of(tile)
        assert tile.layout == layout
        fill(tile, x)
        drain(out, plain)

    x = values((32, 32), dtype)
    check(body, x, want=stored(x, layout, block), targets=[target])


@pytest.mark.parametrize("loc", ["vec", "mat"])
def test_windows_that_are_already_fractals(loc):
    def body(x, out):
        tile = Tile((48, 64), "f16", loc, "nz", (32, 48))
        TLOAD(tile, x[1:4, 1:3])
        TSTORE(out[None, 0:3, 2:4], tile)

    x, want = values((4, 3, 16, 16), np.float16), filled((3, 4, 16, 16), np.float16)
    want[:, 2:] = x[1:, 1:]
    check(body, x, want=want, targets=CHIPS if loc == "vec" else ["a2a3"])


@pytest.mark.parametrize(
    ("layout", "shape", "block"), [("nz", (4, 2, 16, 16), 16), ("zz", (2, 32, 16, 2), 2), ("nn", (4, 16, 16, 2), 2)]
)
def test_a_fractal_window_means_the_matrix_that_it_was_cut_from(layout, shape, block):
    def body(x, out):
        tile = Tile((32, 64), x.dtype, "mat", layout)
        TLOAD(tile, x)
        drain(out, tile)

    matrix = values((32, 64), np.float16 if block == 16 else np.uint8)
    check(body, stored(matrix, layout, block).reshape(shape), want=matrix, targets=["a5"])


def test_an_accumulator_is_stored_as_fractals():
    def body(x, out):
        tile = Tile(x.shape, "f32", "acc")
        fill(tile, x)
        TSTORE(out, tile)

    x = numbers((32, 48)) / 7
    check(body, x, want=stored(x.astype(np.float16), "nz", 16).reshape(3, 2, 16, 16))


@pytest.mark.parametrize(
    ("dtype", "pad", "byte"), [("f4e2m1", "max", 0x77), ("f4e1m2", "min", 0xFF), ("i4", "min", 0x88), ("i4", "zero", 0)]
)
def test_a_four_bit_tile_takes_a_byte_for_two_columns(dtype, pad, byte):
    def body(x, out):
        tile, octets = Tile((4, 128), dtype, valid=(3, 42), pad=pad), Tile((4, 64), "u8", valid=(3, 32))
        TLOAD(tile, x)
        TRESHAPE(octets, tile)
        TSTORE(out, octets)

    x = values((3, 21), np.uint8)
    check(body, x, want=within((3, 32), x, byte), targets=["a5"])


def adding(loc):
    def body(x, out):
        tile = Tile((16, 32), x.dtype, loc, valid=x.shape[1:])
        fill(tile, x[ptojax.block_idx()]) if loc == "acc" else TLOAD(tile, x[ptojax.block_idx()])
        TSTORE(out[: x.shape[1], : x.shape[2]], tile, atomic="add")

    return body


@pytest.mark.parametrize(("loc", "dtype"), [("vec", np.float16), ("vec", np.int8), ("acc", np.float32)])
def test_cores_add_atomically_in_turn(loc, dtype):
    x = (numbers((3, 16, 32)) / 7).astype(dtype)
    stored_type = np.float16 if loc == "acc" else dtype
    want = filled((17, 40), stored_type)
    for part in x:
        want[:16, :32] += part.astype(stored_type)
    check(adding(loc), x, want=want, cores=3)


def test_the_gradient_of_atomic_stores_reaches_every_core_and_the_old_contents():
    x, out, weights = numbers((3, 5, 11)), numbers((7, 13)), numbers((7, 13), 1)
    kernel = ptojax.kernel(adding("vec")).on(cores=3)
    of_x, of_out = jax.jit(jax.grad(lambda *args: (kernel(*args)["out"] * weights).sum(), (0, 1)))(x, out)
    assert_same_bits(of_x, np.broadcast_to(weights[:5, :11], x.shape))
    assert_same_bits(of_out, weights)


def test_the_gradient_passes_through_views_and_layouts():
    @ptojax.kernel
    def turn(x, out):
        rows, columns = Tile((8, 16), "f32"), Tile((16, 8), "f32", layout="col_major")
        TLOAD(columns, x[:, 1:17].T)
        TRESHAPE(rows, columns)
        TSTORE(out, rows)

    x, weights = numbers((8, 20)), numbers((8, 16), 1)
    got = jax.jit(jax.grad(lambda x: (turn(x, weights)["out"] * weights).sum()))(x)
    assert_same_bits(got, np.pad(weights, [(0, 0), (1, 3)]))


def test_a_subview_reads_and_writes_its_parent():
    def body(x, y, out):
        parent, view = Tile((8, 32), "f32"), Tile((8, 32), "f32", valid=(3, 13))
        TLOAD(parent, x)
        ptojax.TSUBVIEW(view, parent, 2, 8)
        TSTORE(out[8:, :13], view)
        TLOAD(view, y)
        TSTORE(out[:8], parent)

    x, y, want = values((8, 32), np.float32), numbers((3, 13)), filled((11, 32), np.float32)
    want[:8], want[8:, :13], want[2:5, 8:21] = x, x[2:5, 8:21], y
    check(body, x, y, want=want)
    assert_same_bits(isa.tsubview(x, (3, 13), 2, 8), x[2:5, 8:21])


def test_a_reshaped_tile_shares_later_writes():
    def body(x, out):
        tile, other = Tile((8, 32), "f32"), Tile((4, 128), "i16")
        TRESHAPE(other, tile)
        TLOAD(tile, x)
        TSTORE(out, other)

    x = values((8, 32), np.float32)
    check(body, x, want=x.view(np.int16).reshape(4, 128))
    assert_same_bits(isa.treshape(x, (4, 128), "i16"), x.view(np.int16).reshape(4, 128))
    assert_same_bits(isa.treshape(np.array([0x21, 0xF3], np.uint8), (1, 4), "i4"), np.array([[1, 2, 3, 15]], np.uint8))
    with pytest.raises(PtoError, match="TRESHAPE has no derivative"):
        jax.grad(lambda x: isa.treshape(x, (8, 64), "f16").sum())(x)


def test_scales_lie_at_a_sixteenth_of_their_operands_address():
    def body(x, out):
        left = Tile((16, 64), "f8e4m3", "left")
        scales, placed = (Tile((16, 2), "u8", "scale_left") for _ in range(2))
        TASSIGN(left, 0x2000)
        TASSIGN(placed, 0x200)
        ptojax.TGET_SCALE_ADDR(scales, left)
        fill(scales, x)
        drain(out, placed)

    x = values((16, 2), np.uint8)
    check(body, x, want=x, targets=["a5"])


@pytest.mark.parametrize("rows", [5, 40])
def test_prefetching_loads_only_a_window_that_fits(rows):
    def body(x, out):
        tile = Tile((8, 32), "f32", valid=(5, 21))
        TLOAD(tile, x[5:10])
        ptojax.TPREFETCH(tile, x[:rows])
        ptojax.TPREFETCH_ASYNC(x[10:])
        TSTORE(out, tile)

    x = numbers((40, 21))
    check(body, x, want=x[:5] if rows == 5 else filled((5, 21), np.float32, UNWRITTEN))


def test_tsync_holds_every_pipe_until_its_events_have_happened():
    @ptojax.kernel
    def late(x, out, waits):
        tile = Tile((1, 8), "f32")
        TASSIGN(tile, 0)
        ptojax.wait_flag("V", "MTE2", 0)
        loaded = TLOAD(tile, x)
        if waits:
            TSYNC(loaded)
        ptojax.set_flag("V", "MTE2", 0)
        TSYNC(loaded)
        TSTORE(out, tile)
        TSYNC(ptojax.PIPE_MTE3)

    x = numbers((8,))
    assert_same_bits(late(x, 0 * x, False)["out"], x)
    assert [finding.kind for finding in late.check(x, x, True) if finding.severity == "error"] == ["deadlock"]


@ptojax.kernel
def printing(x, counts):
    tile = Tile((4, 16), x.dtype, valid=x.shape)
    TLOAD(tile, x)
    TPRINT(tile)
    TPRINT(counts[:, 1:], print_format="Width10_Precision6")


PRINTED = """\
TPRINT vec 4x16 f16, valid 2x2
  1.5000  -0.2500
     inf 100.0000
TPRINT counts 1x2 i32, valid 1x2
        -8          9
"""
SHOWN = np.array([[1.5, -0.25], [np.inf, 100]], np.float16), np.array([[7, -8, 9]], np.int32)


@pytest.mark.parametrize("run", [*(printing.on(engine=engine) for engine in ENGINES), jax.jit(printing)])
def test_printing_happens_on_every_launch(run, capsys):
    for _ in range(2):
        assert run(*SHOWN) == {}
    jax.effects_barrier()
    assert capsys.readouterr().out == 2 * PRINTED


def test_under_vmap_each_case_prints_and_checking_prints_nothing(capsys):
    assert printing.check(*SHOWN) == []
    jax.vmap(printing, (0, None))(np.stack([SHOWN[0], -SHOWN[0]]), SHOWN[1])
    jax.effects_barrier()
    first, rest = PRINTED.split("TPRINT counts")
    negated = "TPRINT vec 4x16 f16, valid 2x2\n -1.5000   0.2500\n    -inf -100.0000\n"
    assert capsys.readouterr().out == f"{first}{negated}TPRINT counts{rest}"


@pytest.mark.parametrize("name", MULTI_CARD)
def test_multi_card_instructions_are_refused_by_name(name):
    for call in (ptojax.kernel(lambda x: getattr(ptojax, name)(x)), getattr(isa, name.lower())):
        with pytest.raises(PtoError, match=f"{name} is multi-card communication"):
            call(numbers((8,)))


def test_an_unbuilt_template_argument_is_refused_by_name():
    for call in (ptojax.kernel(lambda x, layout: ptojax.TTRANS(x, layout=layout)), isa.ttrans):
        with pytest.raises(PtoError, match="TTRANS: layout= is not supported"):
            call(numbers((8,)), layout="any")


def test_a_feature_map_in_another_format_is_refused_by_name():
    load = ptojax.kernel(lambda x: TLOAD(ptojax.ConvTile((1, 2, 4, 4, 8), "f32"), x) and None)
    with pytest.raises(PtoError, match="to convert, give the format of src"):
        load(numbers((1, 4, 4, 16)))
