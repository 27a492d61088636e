"""Bytes that nothing wrote, on their way through tile instructions."""

import re

import numpy as np
import pytest

import ptojax
from ptojax import (
    PIPE_MTE2,
    PIPE_MTE3,
    PIPE_S,
    TADD,
    TCMPS,
    TCOLEXPAND,
    TCOLMAX,
    TCOLSUM,
    TCONCAT,
    TEXP,
    TEXPANDS,
    TEXTRACT,
    TFILLPAD,
    TGATHER,
    TLOAD,
    TMATMUL,
    TMOV,
    TPARTADD,
    TROWEXPANDMUL,
    TROWMAX,
    TROWSUM,
    TSEL,
    TSTORE,
    TTRANS,
    Tile,
    set_flag,
    wait_flag,
)
from support.check import calls, flag, only, placed, shaped

SIZE = 16


def tile(rows=SIZE, columns=SIZE, dtype="f32", **more):
    return Tile((2 * SIZE, 2 * SIZE), dtype, valid=(rows, columns), **more)


def loaded(window, **more):
    made = tile(*window.shape, window.dtype, **more)
    TLOAD(made, window)
    return made


def ones(rows=SIZE, columns=SIZE):
    made = tile(rows, columns)
    TEXPANDS(made, 1.0)
    return made


def into(result, op, *sources):
    op(result, *sources)
    return result


def column():
    return Tile((SIZE, 1), "f32", layout="col_major")


def padded(a):
    a.set_valid(3, 5)
    result = into(tile(pad="zero"), TFILLPAD, a)
    result.set_valid(SIZE, SIZE)
    return result


def compared(a):
    mask = Tile((SIZE, 32), "u8", valid=(SIZE, SIZE // 8))
    TCMPS(mask, a, 5.0, "GT")
    return into(tile(), TSEL, mask, ones(), into(tile(), TEXP, ones()), tile())


WORK = {
    "lanewise": lambda a: into(tile(), TADD, ones(), a),
    "row sums": lambda a: into(column(), TROWSUM, a, tile()),
    "column maxima, spread": lambda a: into(tile(), TCOLEXPAND, into(tile(1), TCOLMAX, a)),
    "transposed": lambda a: into(tile(), TTRANS, a, tile()),
    "scaled by row": lambda a: into(tile(), TROWEXPANDMUL, ones(), into(column(), TROWMAX, a, tile())),
    "a part": lambda a: into(tile(8, 8), TEXTRACT, a, 7, 2),
    "joined": lambda a: into(tile(SIZE, 8 + SIZE), TCONCAT, ones(SIZE, 8), a),
    "partly added": lambda a: into(tile(20), TPARTADD, ones(20), a),
    "padded": padded,
    "compared": compared,
}


def bounds(text, shape):
    """The rectangle that a finding says is reached."""
    reached = text.split("reach")[1].split("what")[0]
    spans = (re.search(rf"{noun}s? (\d+)(?: to (\d+))?", reached) for noun in ("row", "column"))
    return [(int(x[1]), int(x[2] or x[1])) if x else (0, size - 1) for x, size in zip(spans, shape, strict=True)]


@pytest.mark.parametrize("name", WORK)
def test_what_is_reported_is_what_changes_with_the_bytes_left_in_memory(name):
    @ptojax.kernel
    def kernel(x, out, left=None):
        a = tile() if left is None else loaded(left)
        a.set_valid(*x.shape)
        TLOAD(a, x)
        a.set_valid(SIZE, SIZE)
        result = WORK[name](a)
        shapes.append(result.valid)
        window = out[: result.valid[0], : result.valid[1]]
        TSTORE(out.reshape(-1)[:SIZE] if result.layout == "col_major" else window, result)

    shapes, out = [], np.zeros((2 * SIZE, 2 * SIZE), np.float32)
    for shape in ((SIZE, SIZE), (11, SIZE), (SIZE, 8)):
        x = np.ones(shape, np.float32)
        one, other = (kernel(x, out, np.full((SIZE, SIZE), left, np.float32))["out"] for left in (2, 9))
        differs = (one != other).T if shapes[-1][1] == 1 else one != other
        found = kernel.check(x, out)
        if differs.any():
            expected = [(axis.min(), axis.max()) for axis in np.nonzero(differs)]
            assert bounds(str(only(found, "uninitialized")), shapes[-1]) == expected
        else:
            assert found == []


@pytest.mark.parametrize(
    ("a_shape", "b_shape", "reached"),
    [((32, 32), (32, 32), None), ((16, 32), (32, 32), "rows 16 to 31"), ((32, 32), (32, 16), "columns 16 to 31")],
)
def test_a_product_keeps_rows_and_columns_apart(a_shape, b_shape, reached):
    @ptojax.kernel
    def kernel(a, b, out):
        left, right = (
            into(tile(32, 32, "f16", loc=loc), TMOV, loaded(x, loc="mat")) for x, loc in ((a, "left"), (b, "right"))
        )
        product = into(tile(32, 32, loc="acc"), TMATMUL, left, right)
        product.set_valid(*out.shape)
        TSTORE(out, product)

    a, b = shaped(*a_shape, dtype=np.float16), shaped(*b_shape, dtype=np.float16)
    assert kernel.check(a, b, shaped(a_shape[0], b_shape[1])) == []
    if reached:
        assert f"reach {reached} of" in str(only(kernel.check(a, b, shaped(32, 32)), "uninitialized"))


def test_an_accumulator_that_is_never_cleared_is_one_finding():
    @ptojax.kernel
    def kernel(x, out):
        total = tile()
        for part, result in zip(x, out, strict=True):
            TADD(total, total, loaded(part))
            TSTORE(result, total)
            TEXP(total, total)

    x = shaped(20, SIZE, SIZE)
    finding = only(kernel.check(x, x), "uninitialized")
    assert calls(finding, __file__) == ["TADD", "TSTORE"] and "all of src0" in str(finding)


def test_what_is_overwritten_or_never_stored_does_not_matter():
    @ptojax.kernel
    def kernel(out):
        result = into(tile(), TEXP, tile())
        into(tile(1), TCOLSUM, result)
        TEXPANDS(result, 0.0)
        TSTORE(out, result)

    assert kernel.check(shaped(SIZE, SIZE)) == []


def test_another_tile_at_the_same_address_has_written_the_bytes():
    @ptojax.kernel
    def kernel(x, out, address):
        TLOAD(placed(0, (16, 64), "f16"), x)
        flag(PIPE_MTE2, PIPE_MTE3)
        TSTORE(out, placed(address))

    tensors = shaped(16, 64, dtype=np.float16), shaped(8, 64)
    assert kernel.check(*tensors, 0) == []
    assert "reads row 7 of src" in str(only(kernel.check(*tensors, 256), "uninitialized"))


def test_scratch_does_not_keep_what_it_held():
    @ptojax.kernel
    def kernel(x, out):
        a, kept = Tile((8, 512), "f32"), Tile((8, 512), "f32")
        TLOAD(a, x)
        TLOAD(kept, x)
        TROWMAX(Tile((8, 1), "f32", layout="col_major"), a, kept)
        TSTORE(out, kept)

    x = shaped(8, 512)
    assert kernel.on("a5").check(x, x) == []
    finding = only(kernel.on("a2a3").check(x, x), "uninitialized")
    assert calls(finding, __file__) == ["TSTORE", "TROWMAX"] and "has used as scratch" in str(finding)


@pytest.mark.parametrize("pick", ["select", "gather"])
def test_data_may_pick_around_a_tail_but_not_around_a_whole_tile(pick):
    @ptojax.kernel
    def kernel(x, bits, indices, out, is_loaded):
        table = loaded(x) if is_loaded else tile()
        table.set_valid(SIZE, SIZE)
        if pick == "select":
            TSTORE(out, into(tile(), TSEL, loaded(bits), table, ones(), tile()))
        else:
            TSTORE(out, into(tile(), TGATHER, table, loaded(indices), tile(dtype="i32")))

    tensors = shaped(SIZE, 9), shaped(SIZE, 2, dtype=np.uint8), shaped(SIZE, SIZE, dtype=np.int32), shaped(SIZE, SIZE)
    assert kernel.check(*tensors, True) == []
    only(kernel.check(*tensors, False), "uninitialized")


def test_the_spare_bits_of_a_comparison_are_no_read():
    @ptojax.kernel
    def kernel(x, out):
        a, mask = loaded(x), Tile((SIZE, 32), "u8", valid=(SIZE, 2))
        TCMPS(mask, a, 0.0, "GT")
        TSTORE(out, into(tile(*x.shape), TSEL, mask, a, a, tile()))

    assert kernel.on("a2a3").check(shaped(SIZE, 13), shaped(SIZE, 13)) == []


def test_a_scalar_read_is_a_result():
    @ptojax.kernel
    def kernel(row):
        ones(4).get_value(row, 0)

    assert kernel.check(3) == []
    assert "the kernel's own code" in str(only(kernel.check(4), "uninitialized"))


def test_a_read_that_only_comes_too_early_is_a_race_alone():
    @ptojax.kernel
    def kernel(x, out):
        a, b = placed(0), placed(0x800)
        wait_flag(PIPE_S, PIPE_MTE2, 0)
        TLOAD(a, x)
        TSTORE(out, b, TEXP(b, a))
        set_flag(PIPE_S, PIPE_MTE2, 0)

    only(kernel.check(shaped(8, 64), shaped(8, 64)), "race")
