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
