"""The modes of moves, how much a chip's moves carry, and what it lets pass in moves and products."""

import numpy as np
import pytest

import ptojax
from ptojax import TASSIGN, TEXTRACT, TINSERT, TLOAD, TMOV, TSTORE, PtoError, Tile, core_kind, sub_block_idx
from support import assert_same_bits
from support.moves import broken, drain, fill, numbers, stored

X, OLD = numbers((32, 64)), numbers((32, 64), 1) + 1


def holding(x, loc="vec", layout=None, valid=None, address=None):
    tile = Tile(x.shape, x.dtype, loc, layout)
    if address is not None:
        TASSIGN(tile, address)
    fill(tile, x)
    tile.set_valid(*valid or x.shape)
    return tile


def show(out, tile):
    tile.set_valid(*tile.shape)
    drain(out, tile)


def patched(rows, columns, part):
    want = OLD.copy()
    want[rows, columns] = part
    return want


@pytest.mark.parametrize(
    ("move", "mode", "parts"),
    [
        (TMOV, "single_mode_vec1", (X[:0], X)),
        (TMOV, "dual_mode_split_m", (X[:16], X[16:])),
        (TINSERT, "dual_mode_split_n", (X[:, :32], X[:, 32:])),
        (TEXTRACT, "dual_mode_split_m", (X[:16], X[16:])),
    ],
)
def test_a_mode_says_which_vector_core_gets_what(move, mode, parts):
    @ptojax.kernel(mixed=True)
    def kernel(x, old, out):
        if core_kind() == "cube":
            TASSIGN(dst := Tile((32, 64), "f32"), 0)
            ptojax.wait_cross_core("FIX", 1)
            move(dst, holding(x, "acc"), mode=mode)
            ptojax.set_cross_core("FIX", 0)
        else:
            tile = holding(old, address=0)
            ptojax.set_cross_core("MTE2", 1)
            ptojax.wait_cross_core("MTE3", 0)
            TSTORE(out[sub_block_idx()], tile)

    for got, part in zip(kernel(X, OLD, np.stack([X, X]))["out"], parts, strict=True):
        assert_same_bits(got, patched(*map(slice, part.shape), part))


@pytest.mark.parametrize(
    ("loc", "dtype", "mode", "message"),
    [
        ("mat", "f32", "single_mode_vec1", "from acc to vec"),
        ("vec", "f16", "dual_mode_split_m", "neither scales nor converts"),
        ("vec", "f32", "split2", "is for TINSERT"),
        ("vec", "f32", "both", "mode must be"),
    ],
)
def test_a_mode_that_does_not_fit_is_refused(loc, dtype, mode, message):
    with pytest.raises(PtoError, match=message):
        ptojax.kernel(lambda x: TMOV(Tile((32, 64), dtype, loc), holding(x, "acc"), mode=mode)).trace(X)


@pytest.mark.parametrize(
    ("target", "start", "end", "move", "reach"),
    [
        ("a2a3", "acc", "mat", TMOV, (32, 24)),
        ("a5", "acc", "mat", TEXTRACT, (5, 24)),
        ("cpu_sim", "acc", "mat", TMOV, (5, 19)),
        ("a2a3", "vec", "vec", TINSERT, (5, 19)),
        ("a5", "vec", "vec", TINSERT, (5, 24)),
        ("a5", "vec", "mat", TMOV, (16, 24)),
        ("a5", "vec", "mat", lambda *tiles: TINSERT(*tiles, mode="split4"), (16, 24)),
    ],
)
def test_into_fractals_a_chip_carries_more_than_is_valid(target, start, end, move, reach):
    @ptojax.kernel
    def kernel(x, old, out):
        move(dst := holding(old, end, "nz", (5, 19)), holding(x, start, "nz", (5, 19)))
        show(out, dst)

    corner = tuple(map(slice, reach))
    assert_same_bits(kernel.on(target)(X, OLD, X)["out"], patched(*corner, X[corner]))


def test_extracting_skips_the_words_of_the_columns_that_it_skips():
    @ptojax.kernel
    def kernel(x, words, out):
        ptojax.TEXTRACT_FP(dst := Tile((32, 32), "f16"), holding(x, "acc"), holding(words, "scaling"), 0, 32)
        TSTORE(out, dst)

    scales, out = np.float32(2) ** (np.arange(64, dtype=np.float32)[None] % 5 - 3), np.zeros((32, 32), np.float16)
    words = scales.view(np.uint32).astype(np.uint64)
    assert_same_bits(kernel(X, words, out)["out"], (X * scales)[:, 32:].astype(np.float16))
    assert broken(kernel, X, words[:, :48], out) == ["fp-columns"]
    assert np.isnan(kernel(X, words[:, :48], out)["out"][:, 16:]).all()


@pytest.mark.parametrize("layout", ["row_major", "nz"])
def test_one_element_may_lie_anywhere(layout):
    @ptojax.kernel
    def kernel(x, old, out):
        TEXTRACT(one := Tile((16, 8), "f32", layout=layout, valid=(1, 1)), holding(x, layout=layout), 5, 13)
        TINSERT(dst := holding(old, layout=layout), one, 7, 3)
        show(out, dst)

    assert_same_bits(kernel.on("a2a3")(X, OLD, X)["out"], patched(7, 3, X[5, 13]))


def test_scales_are_filled_up_to_a_whole_fractal():
    @ptojax.kernel
    def kernel(x, out):
        TMOV(dst := Tile((16, 4), "u8", layout="zz", valid=(3, 4)), holding(x), Tile((1, 128), "u8"))
        show(out, dst)

    x = np.arange(1, 33, dtype=np.uint8)[None]
    assert_same_bits(kernel(x, np.ones((16, 4), np.uint8))["out"], np.pad(x[0, :12].reshape(3, 4), ((0, 13), (0, 0))))


def test_a_compact_factor_takes_only_the_room_that_it_uses():
    @ptojax.kernel
    def kernel(x, out):
        TLOAD(staged := Tile((128, 256), "f32", "mat", valid=(20, 40)), x)
        TASSIGN(right := Tile((128, 256), "f32", "right", valid=(20, 40), compact=1), 0)
        TMOV(right, staged)
        drain(out, right)

    assert_same_bits(kernel.on("a2a3")(X[:20, :40], OLD[:20, :40])["out"], X[:20, :40])


def test_into_mat_memory_fractals_are_copied_as_they_are():
    @ptojax.kernel
    def kernel(x, out):
        TINSERT(dst := Tile((64, 32), "f32", "mat", "zn"), holding(x, layout="nz"))
        show(out, dst)

    assert "same-layout" in broken(kernel, X, X.T)
    assert_same_bits(kernel.on(strict=False)(X, OLD.T)["out"], X.T)


def test_rows_reach_fractals_in_mat_memory_unchanged():
    @ptojax.kernel
    def kernel(x, out):
        TMOV(dst := Tile((32, 64), "f32", "mat"), holding(x))
        show(out, dst)

    assert broken(kernel.on(strict=False), X, X) == ["same-layout"]
    assert_same_bits(stored(kernel.on(strict=False)(X, OLD)["out"], "nz", 8), X.ravel())


def test_a_move_copies_bits_between_types_of_one_size():
    @ptojax.kernel
    def kernel(x, out):
        TMOV(dst := Tile((32, 64), "i32"), holding(x))
        TSTORE(out, dst)

    assert_same_bits(kernel.on(strict=False)(X, OLD.view(np.int32))["out"], X.view(np.int32))


@pytest.mark.parametrize(("k", "address", "rule"), [(16, 1024, "in-place"), (0, 0, "size")])
def test_a_product_adds_to_what_its_result_holds(k, address, rule):
    @ptojax.kernel
    def kernel(x, old, out):
        TASSIGN(named := Tile((16, 16), "f32", "acc"), address)
        total = holding(old, "acc", address=0)
        ptojax.TMATMUL_ACC(total, named, holding(x, "left", valid=(16, k)), holding(x, "right"))
        TSTORE(out, total)

    x, old = X[:16, :16] % 7, OLD[:16, :16]
    with pytest.raises(PtoError, match=rule):
        kernel(x, old, x)
    assert broken(kernel.on(strict=False), x, old, x) == [rule]
    assert_same_bits(kernel.on(strict=False)(x, old, x)["out"], old + x[:, :k] @ x[:k])


def test_a_cube_lets_its_second_vector_core_start_before_it_writes_there():
    @ptojax.kernel(mixed=True)
    def kernel(x, old, out):
        if core_kind() == "cube":
            TASSIGN(dst := Tile((32, 64), "f32"), 0)
            ptojax.wait_cross_core("FIX", 1, "unicast_block")  # but not for the second
            TMOV(dst, holding(x, "acc"), mode="single_mode_vec1")
            ptojax.set_cross_core("FIX", 0)
        else:
            tile = holding(old, address=0)
            ptojax.set_cross_core("MTE2", 1)
            ptojax.wait_cross_core("MTE3", 0)
            TSTORE(out[sub_block_idx()], tile)

    assert_same_bits(kernel(X, OLD, np.stack([X, X]))["out"], np.stack([OLD, X]))
    assert any("vector core 1" in str(x) for x in kernel.check(X, OLD, np.stack([X, X])) if x.kind == "race")


@pytest.mark.parametrize(("rows", "compact", "rules"), [(32, 0, ["packed-rows"]), (32, 1, []), (16, 0, [])])
def test_a5_packs_the_rows_that_it_cuts_into_fractals(rows, compact, rules):
    @ptojax.kernel
    def kernel(x):
        dst = Tile((rows, 64), "f32", layout="nz", valid=(13, 64), compact=compact)
        TMOV(dst, holding(x, valid=(13, 64)))
        TEXTRACT(Tile((16, 8), "f32", layout="nz"), dst, holding(x))

    assert broken(kernel, X) == rules * 2


def test_a_spare_line_that_is_valid_makes_a_compact_tile_no_larger():
    @ptojax.kernel
    def kernel(x, out):
        TASSIGN(tile := Tile((17, 16), "f32", layout="nz", compact=2), 0)
        holding(x, address=0)
        drain(out, tile)

    assert_same_bits(kernel(X, X[:17, :16])["out"], np.hstack(X.ravel()[:272].reshape(2, 17, 8)))


def test_every_word_moves_into_scaling_memory():
    @ptojax.kernel
    def kernel(words, out):
        TMOV(scales := Tile((1, 32), "u64", "scaling", valid=(1, 5)), holding(words, "mat", valid=(1, 5)))
        show(out, scales)

    words = np.arange(32, dtype=np.uint64)[None]
    assert_same_bits(kernel(words, 0 * words)["out"], words)
