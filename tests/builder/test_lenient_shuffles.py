"""What a launch that is not strict lets pass in sorting, merging, splitting and padding."""

import numpy as np
import pytest

import ptojax
from ptojax import TASSIGN, TLOAD, TSTORE, PtoError, Tile
from support import assert_same_bits

X = -np.arange(288, dtype=np.float32)[None]
"""Sorted already, as values and as records."""


def loaded(x, columns):
    tile = Tile((1, 288), x.dtype, valid=(1, columns))
    TLOAD(tile, x[:, :columns])
    return tile


def sort_a_partial_run(x, dst):
    idx = Tile((1, 64), "u32")
    ptojax.TEXPANDS(idx, 0)
    ptojax.TSORT32(dst, loaded(x, 40), idx)


def merge_a_partial_group(x, dst):
    ptojax.TMRGSORT(dst, loaded(x, 288), 64)


def merge_half_a_record(x, dst):
    ptojax.TMRGSORT(dst, Tile((1, 16), "u16"), Tile((1, 32), "f32"), loaded(x, 5), loaded(x[:, 8:], 2))


def split_an_odd_row(x, dst):
    ptojax.TDEINTERLEAVE(Tile((1, 8), "f32"), dst, loaded(x, 17))


@pytest.mark.parametrize(
    ("body", "rule", "want"),
    [
        (sort_a_partial_run, "whole-runs", np.stack([X[0, :32], np.zeros(32, np.float32)], 1).ravel()),
        (merge_a_partial_group, "block-length", X[0, :256]),
        (merge_half_a_record, "lists", X[0, [0, 1, 2, 3, 8, 9]]),
        (split_an_odd_row, "even-columns", X[0, :16:2]),
    ],
)
def test_a_remainder_is_left_out(body, rule, want):
    @ptojax.kernel
    def run(x, out):
        dst = Tile((1, 288), "f32")
        ptojax.TEXPANDS(dst, 7)
        dst.set_valid(1, len(want))
        body(x, dst)
        dst.set_valid(1, 288)
        TSTORE(out, dst)

    lenient = run.on(strict=False)
    assert_same_bits(lenient(X, X)["out"][0], np.append(want, np.full(288 - len(want), 7, np.float32)))
    assert [found.severity for found in lenient.check(X, X) if f"rule {rule}" in str(found)] == ["warning"]
    with pytest.raises(PtoError):
        run(X, X)


def test_padding_in_place_leaves_another_source_alone():
    @ptojax.kernel
    def pad(x, out):
        src, dst = Tile((1, 288), "f32", valid=(1, 5)), Tile((1, 288), "f32", pad="zero")
        TASSIGN(src, 0)
        TASSIGN(dst, 2048)
        TSTORE(out, dst, ptojax.TFILLPAD_INPLACE(dst, src, TLOAD(dst, x)))

    assert_same_bits(pad.on(strict=False)(X, X)["out"], np.where(np.arange(288) < 5, X, np.float32(0)))
    assert [found.severity for found in pad.on(strict=False).check(X, X)] == ["warning"]


def test_short_blocks_merge_with_a_warning():
    @ptojax.kernel
    def merge(x, out):
        dst = Tile((1, 32), "f32")
        ptojax.TMRGSORT(dst, loaded(x, 32), 8)
        TSTORE(out, dst)

    blocks, out = X[:, :32].reshape(4, 8)[::-1].reshape(1, 32), X[:, :32]
    assert_same_bits(merge(blocks, out)["out"], out)
    assert [found.severity for found in merge.check(blocks, out)] == ["warning"]


def test_odd_columns_interleave_with_a_warning():
    @ptojax.kernel
    def weave(x, out):
        first, second = (Tile((1, 8), "f32", valid=(1, 5)) for _ in range(2))
        ptojax.TINTERLEAVE(second, first, loaded(x[:, 10:], 5), loaded(x, 5))
        TSTORE(out[:, :5], first)
        TSTORE(out[:, 5:], second)

    assert_same_bits(weave(X, X[:, :10])["out"], X[:, [0, 10, 1, 11, 2, 2, 12, 3, 13, 4]])
    assert [found.severity for found in weave.check(X, X[:, :10])] == ["warning"]


@pytest.mark.parametrize("columns", [8, 16])
def test_a_tile_may_end_outside_memory_if_nothing_there_is_touched(columns):
    @ptojax.kernel
    def through(x, out):
        tile = Tile((1, 16), "f32", valid=(1, columns))
        TASSIGN(tile, (192 << 10) - 32)
        TSTORE(out[:, :columns], tile, TLOAD(tile, x[:, :columns]))

    severities = [[x.severity for x in through.on("a2a3", strict=strict).check(X, X)] for strict in (False, True)]
    assert severities == [["warning" if columns == 8 else "error"], ["error"]]


def test_all_the_exponents_of_column_groups_move_whatever_dst_is_declared_as():
    @ptojax.kernel
    def regroup(x, out):
        src, dst, flat = Tile((2, 32), "u8"), Tile((16, 4), "u8", layout="zz"), Tile((1, 64), "u8")
        TASSIGN(dst, 0)
        TASSIGN(flat, 0)
        TLOAD(src, x)
        TSTORE(out, flat, ptojax.TMOV(dst, src, Tile((1, 32), "u8"), grp_axis=0))

    x = np.arange(64, dtype=np.uint8)
    assert_same_bits(regroup.on(strict=False)(x.reshape(2, 32), x)["out"], x.reshape(2, 32).T.ravel())


def test_a_valid_shape_that_only_a_debug_build_minds_is_a_warning():
    @ptojax.kernel
    def join():
        ptojax.TCONCAT(Tile((4, 64), "f32"), Tile((4, 16), "f32"), Tile((4, 16), "f32"))

    launches = join.on("a5"), join.on("a5", strict=False), join.on("a2a3", strict=False)
    assert [[found.severity for found in launch.check()] for launch in launches] == [["error"], ["warning"], []]
