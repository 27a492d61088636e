"""Gathers and scatters, within tiles and through global memory."""

import jax
import numpy as np
import pytest

import ptojax
from ptojax import TLOAD, TSTORE, PtoError, Tile, isa
from support import BF16, assert_same_bits, bits
from support.moves import (
    OUT,
    TMP,
    Case,
    Place,
    as_kernel,
    check_batched,
    check_case,
    check_gradient,
    check_pure,
    each,
    integers,
    numbers,
    result,
    values,
    whole,
)

PICKS = {"P0101": (0, 2), "P1010": (1, 2), "P0001": (0, 4), "P0010": (1, 4), "P0100": (2, 4), "P1000": (3, 4)}
PICKS["P1111"] = 0, 1
A5 = ("a5",)


def picks(pattern, axis):
    first, step = PICKS[pattern]
    return np.s_[:, first::step] if axis == "row" else np.s_[first::step]


def spread(src, pattern, axis):
    rows, columns = src.shape
    step = PICKS[pattern][1]
    dst = np.zeros((rows, columns * step) if axis == "row" else (rows * step, columns), src.dtype)
    dst[picks(pattern, axis)] = src
    return dst


def by_index(src, indices, targets=("a2a3", "a5")):
    return Case("TGATHER", (OUT, whole(src), indices, TMP), lambda x, i: x.ravel()[i], targets=targets)


def by_pattern(src, pattern, axis):
    """Picked columns are written without gaps, so there dst is no wider than they are."""
    dst = result(shape=(8, src[picks(pattern, axis)].shape[1])) if axis == "row" else OUT
    return Case("TGATHER", (dst, src), lambda x: x[picks(pattern, axis)], {"mask_pattern": pattern, "axis": axis})


def to_pattern(src, pattern, axis):
    dst = result(is_cleared=pattern != "P1111")
    return Case("TSCATTER", (dst, src), lambda x: spread(x, pattern, axis), {"mask_pattern": pattern, "axis": axis})


def by_comparison(dtype, k_type, mode, compare, target):
    def oracle(src, k, offset):
        dst, hits = np.ma.masked_all(src.shape, np.uint32), compare(src, k.astype(src.dtype))
        for row, line in enumerate(hits):
            dst[row, : line.sum()] = offset + row * src.shape[1] + np.flatnonzero(line)
        return dst, (4 if target == "a5" else 1) * hits.sum(1, keepdims=True).astype(np.uint32)

    column = {"shape": (16, 1), "layout": "col_major"}
    src, k = Place(integers((5, 64), 6, dtype), shape=(8, 64)), Place(integers((5, 1), 6, k_type, 1), **column)
    return Case("TGATHER", (OUT, src, k, result(**column), TMP, 1000), oracle, {"cmp_mode": mode}, targets=(target,))


def by_block(src):
    def oracle(x, offsets):
        return x.ravel().view(np.uint8)[offsets[..., None] + np.arange(32)].reshape(len(offsets), -1).view(x.dtype)

    return Case("TGATHERB", (OUT, whole(src), 32 * integers((3, 5), src.nbytes // 32, np.uint32)), oracle)


def to_index(src, index_type, targets=("a2a3", "a5")):
    """There are more indices than a tenth of the places, so some are equal."""

    def oracle(x, indices):
        dst = np.zeros(128, x.dtype)
        for position, index in np.ndenumerate(indices):
            bits(dst)[index] = bits(x)[position]
        return dst.reshape(4, 32)

    operands = result(shape=(4, 32)), src, integers(src.shape, 128, index_type)
    return Case("TSCATTER", operands, oracle, pure={"shape": (4, 32)}, targets=targets)


def resolved(index, count, oob):
    """Where an index points, or None."""
    index = int(index) % 2**32
    return index if index < count else {"clamp": count - 1, "wrap": index % count}.get(oob)


def from_table(table, indices, coalesce="row", oob="undefined", dst=OUT, where="vec", targets=("a2a3", "a5")):
    def oracle(table, indices):
        entries = table if coalesce == "row" else table.ravel()
        places = [resolved(index, len(entries), oob) for index in indices.ravel()]
        found = np.array([0 * bits(entries)[0] if place is None else bits(entries)[place] for place in places])
        return (found if coalesce == "row" else found.reshape(indices.shape)).view(table.dtype)

    operands = dst, Place(table, loc="gm"), Place(indices, loc=where)
    return Case("MGATHER", operands, oracle, {"coalesce": coalesce, "oob": oob}, targets=targets)


def to_table(table, src, indices, coalesce="row", atomic="none", oob="undefined", targets=("a2a3", "a5")):
    def oracle(table, src, indices):
        table = table.copy()
        entries, lines = (x if coalesce == "row" else x.reshape(-1, 1) for x in (table, src))
        combine = {"none": lambda old, new: new, "add": np.add, "max": np.maximum, "min": np.minimum}[atomic]
        for index, line in zip(indices.ravel(), lines, strict=True):
            if (place := resolved(index, len(entries), oob)) is not None:
                entries[place] = combine(entries[place], line)
        return table

    attributes = {"coalesce": coalesce, "atomic": atomic, "oob": oob}
    return Case("MSCATTER", (Place(table, True, loc="gm"), src, indices), oracle, attributes, targets=targets)


ROWS, WILD = np.array([[3, 0, 6, 3, 1]], np.int32), np.array([[3, -1, 7, 3, 23]], np.int32)
TABLE, LINES = numbers((7, 11)), numbers((5, 11), 1) + 1
ELEMENTS, WILD_ELEMENTS = integers((5, 11), 77), integers((5, 11), 120) - 9
MOVING_FLOATS = [
    by_index(numbers((4, 32)), integers((5, 21), 128)),
    by_pattern(numbers((3, 32)), "P0010", "row"),
    by_block(numbers((4, 32))),
    to_index(numbers((3, 21)), np.int32),
    to_pattern(numbers((3, 21)), "P1010", "row"),
    from_table(TABLE, ROWS),
    from_table(TABLE, WILD_ELEMENTS, "elem", "zero"),
    to_table(TABLE, LINES, ROWS),
    to_table(TABLE, LINES, WILD_ELEMENTS, "elem", "add", "skip"),
]
CASES = [
    *MOVING_FLOATS,
    by_index(values((4, 32), BF16), integers((5, 21), 128, np.uint32)),
    by_index(values((4, 32), np.int64), integers((5, 21), 128), A5),
    by_pattern(values((9, 21), np.float16), "P1000", "col"),
    by_comparison(np.float32, np.uint32, "GT", np.greater, "a2a3"),
    by_comparison(np.float16, np.uint16, "EQ", np.equal, "a5"),
    to_index(values((3, 21), np.float16), np.uint16),
    to_pattern(values((3, 21), np.int8), "P0100", "col"),
    from_table(values((7, 11), np.float16), WILD.T, oob="clamp"),
    from_table(values((7, 11), np.int8), WILD_ELEMENTS, "elem", "wrap"),
    from_table(values((7, 32), np.float16), ROWS, dst=result(loc="mat"), where="gm"),
    to_table(values((7, 11), BF16), values((5, 11), BF16, 1), WILD, oob="clamp"),
    to_table((TABLE * 3.7).astype(np.float16), (LINES * 9.1).astype(np.float16), WILD.T, atomic="add", oob="wrap"),
    to_table(TABLE, LINES, ROWS, atomic="max", targets=A5),
    to_table(TABLE.astype(np.int32), LINES.astype(np.int32), ELEMENTS, "elem", "min", targets=A5),
]
TESTED = {case.name for case in CASES}


@each(CASES)
def test_against_numpy(case):
    check_case(case, CASES)


@each(MOVING_FLOATS)
def test_gradient(case):
    check_gradient(case)


@each([MOVING_FLOATS[0], MOVING_FLOATS[3], MOVING_FLOATS[-1]])
def test_under_jit_and_vmap(case):
    check_batched(case)


@pytest.mark.parametrize("pattern", PICKS)
def test_every_pattern(pattern):
    src = integers((3, 10), 1000)
    check_pure(by_pattern(src, pattern, "row"))
    check_pure(to_pattern(src, pattern, "row"))


def test_picked_columns_leave_no_gaps_between_rows():
    @ptojax.kernel
    def pick(x, out):
        src, dst = Tile((4, 32), "f32"), Tile((1, 64), "u32")
        TLOAD(src, x)
        ptojax.TGATHER(dst, src, "P1010")
        TSTORE(out, dst)

    x = numbers((4, 32))
    assert_same_bits(pick(x, np.zeros(64, np.uint32))["out"], bits(x)[:, 1::2].ravel())


def spoilt(case, position, index):
    """The case with one index replaced, and an oracle that gives results of the right shapes."""
    places, results = case.places, case.expected()
    indices = places[position].array.copy()
    indices[0, 1] = index
    places[position] = places[position]._replace(array=indices)
    return case._replace(operands=tuple(places), oracle=lambda *_: results)


OUTSIDE = [
    (spoilt(MOVING_FLOATS[0], 2, 128), np.s_[0, 1]),
    (spoilt(MOVING_FLOATS[2], 2, 512 - 28), np.s_[0, 8:16]),
    (spoilt(MOVING_FLOATS[3], 2, -1), np.s_[:]),
    (spoilt(MOVING_FLOATS[5], 2, 7), np.s_[1]),
    (spoilt(MOVING_FLOATS[7], 2, -1), np.s_[:]),
]


@pytest.mark.parametrize(("case", "lost"), OUTSIDE, ids=[case.name for case, _ in OUTSIDE])
def test_an_index_outside_is_an_error_or_under_jit_poison(case, lost):
    kernel, tensors, _ = as_kernel(case)
    with pytest.raises(PtoError, match=f"{case.name} on a5: an .* is outside"):
        case.call(*case.sources)
    with pytest.raises(PtoError, match=f"moves.py:.*out-of-bounds error: {case.name}"):
        kernel(**tensors)
    want = case.expected()[0].copy()
    bits(want)[lost] = 2**32 - 1
    assert_same_bits(jax.jit(case.call)(*case.sources)[0], want)


def test_comparing_has_a_zero_gradient_and_reinterpreting_has_none():
    src = numbers((2, 32)).astype(np.float16)
    with pytest.raises(PtoError, match="TGATHER has no derivative"):
        jax.grad(lambda x: isa.tgather(x, "bf16", mask_pattern="P1010").sum())(src)
    counts = jax.grad(lambda x: isa.tgather(x, np.ones((2, 1), np.uint16), 0, cmp_mode="GT")[1].sum() * 1.0)
    assert not jax.jit(counts)(src).any()
