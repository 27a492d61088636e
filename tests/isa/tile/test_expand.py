"""Spreading scalars, rows and columns, and combining tiles whose valid regions differ, against NumPy."""

import numpy as np
import pytest

from ptojax import PtoError, isa
from support import CHIPS, ENGINES, assert_same_bits, edge_values, random_values
from support.lanes import (
    BINARY,
    SHAPE,
    VALID,
    Held,
    Scratch,
    assert_same_numbers,
    exp,
    launch,
    numpy_type,
    pure,
    with_margin,
)

ELEMENTS = {stem: BINARY[f"T{stem}"] for stem in ("ADD", "SUB", "MUL", "DIV", "MAX", "MIN")}
ELEMENTS["EXPDIF"] = lambda a, b: exp(a - b)
EXPANDING = {f"T{line}EXPAND{stem}": oracle for line in ("ROW", "COL") for stem, oracle in ELEMENTS.items()}
SPREADING = {"TEXPANDS": np.s_[0, 0], "TROWEXPAND": np.s_[:, :1], "TCOLEXPAND": np.s_[:1]}
PARTIAL = {f"TPART{stem}": ELEMENTS[stem] for stem in ("ADD", "MUL", "MAX", "MIN")}
CHOOSING = {"TPARTARGMAX": np.greater, "TPARTARGMIN": np.less}
TESTED = {*EXPANDING, *SPREADING, *PARTIAL, *CHOOSING}

ROWS, COLUMNS = VALID
EVERYWHERE = pytest.mark.parametrize(
    "on", [{"target": t, "engine": e} for t, e in zip(CHIPS, ENGINES, strict=True)], ids=str
)


def spread(oracle, *sources):
    return oracle(*map(np.array, np.broadcast_arrays(*sources)))


@pytest.mark.parametrize(
    ("name", "dtype"), [(n, t) for n in EXPANDING for t in ("f16", "f32" if n.endswith("DIF") else "i16")]
)
def test_every_pair_of_edge_values(name, dtype):
    edges = edge_values(numpy_type(dtype))
    full, line = np.tile(edges, (len(edges), 1)), edges[:, None]
    sources = (full, line) if "ROW" in name else (full.T, line.T)
    sources = sources if dtype == "f16" else sources[::-1]
    assert_same_numbers(pure(name)(*sources), spread(EXPANDING[name], *sources))


def test_32_bytes_repeat_along_a_row(rng):
    full, block = random_values(rng, (5, 21), np.float32), random_values(rng, (5, 8), np.float32)
    assert_same_numbers(isa.trowexpandsub(full, block), full - np.tile(block, 3)[:, :21])


def expanding_case(rng, name, dtype, is_line_first):
    """The operands, and what dst holds afterwards."""
    full, before = random_values(rng, (2, *SHAPE), dtype)
    if "ROW" in name:
        line = Held(random_values(rng, (32, 1), dtype), (ROWS, 1), "col_major")
    else:
        line = Held(random_values(rng, (1, SHAPE[1]), dtype), (1, COLUMNS))
    sources = [line, Held(full)] if is_line_first else [Held(full), line]
    return [Held(before), *sources], with_margin(spread(EXPANDING[name], *(x.data[:8] for x in sources)), before)


@EVERYWHERE
@pytest.mark.parametrize(("name", "is_line_first"), [("TROWEXPANDSUB", True), ("TCOLEXPANDDIV", False)])
def test_expanding_in_a_kernel(rng, name, is_line_first, on, dtype=np.float32):
    operands, want = expanding_case(rng, name, dtype, is_line_first)
    assert_same_numbers(launch(name, operands, on), want)


@pytest.mark.parametrize("engine", ENGINES)
def test_a2a3_repeats_32_bytes_in_a_kernel(rng, engine):
    (full, before), block = random_values(rng, (2, *SHAPE), np.float16), random_values(rng, (8, 16), np.float16)
    operands = [Held(before), Held(full), Held(block, (ROWS, 16)), Scratch((8, 16), "f16")]
    got = launch("TROWEXPANDMUL", operands, {"target": "a2a3", "engine": engine})
    assert_same_numbers(got, with_margin(full * np.tile(block, 10), before))


@EVERYWHERE
@pytest.mark.parametrize("name", SPREADING)
def test_spreading_moves_bits_untouched(rng, name, on, dtype="bf16"):
    src, before = random_values(rng, (2, *SHAPE), numpy_type(dtype))
    line, typed = src[SPREADING[name]], {"dtype": dtype} if name == "TEXPANDS" else {}
    want = np.array(np.broadcast_to(line, SHAPE))
    assert_same_bits(pure(name)(line, SHAPE, target=on["target"], **typed), want)
    assert_same_bits(launch(name, [Held(before), line if typed else Held(src)], on), with_margin(want, before))


def partly(oracle, a, b):
    """`oracle` where both arrays reach, and the larger array elsewhere."""
    common = tuple(slice(min(sizes)) for sizes in zip(a.shape, b.shape, strict=True))
    result = max(a, b, key=np.size).copy()
    result[common] = oracle(a[common].copy(), b[common].copy())
    return result


@pytest.mark.parametrize("dtype", ["f32", "i16"])
@pytest.mark.parametrize("name", PARTIAL)
def test_partial(rng, name, dtype):
    sources = [random_values(rng, shape, numpy_type(dtype)) for shape in ((40, 61), (33, 50))]
    sources = sources if dtype == "f32" else sources[::-1]
    assert_same_numbers(pure(name)(*sources), partly(PARTIAL[name], *sources))


@EVERYWHERE
def test_partial_in_a_kernel(rng, on, name="TPARTMUL", dtype=np.float16):
    a, b, before = random_values(rng, (3, *SHAPE), dtype)
    for valids in ((VALID, (3, 70)), ((ROWS, 9), VALID), (VALID, (0, 0))):
        sources = [Held(x, valid) for x, valid in zip((a, b), valids, strict=True)]
        want = partly(PARTIAL[name], *(x.data[: x.valid[0], : x.valid[1]] for x in sources))
        assert_same_numbers(launch(name, [Held(before), *sources], on), with_margin(want, before))


@pytest.mark.parametrize(("target", "engine"), list(zip(CHIPS, ENGINES, strict=True)))
@pytest.mark.parametrize("name", CHOOSING)
def test_choosing_a_value_and_its_index(rng, name, target, engine):
    a, b, before = random_values(rng, (3, *SHAPE), np.float32)
    b[:, ::7] = a[:, ::7]
    first, second, earlier = rng.integers(0, 2**32, (3, *SHAPE), np.uint32)
    takes_b = CHOOSING[name](b, a) | ((target == "a2a3") & (np.isnan(a) | np.isnan(b)))
    takes_b[3:] = True
    wanted = np.where(takes_b, b, a), np.where(takes_b, second, first)
    for got, want in zip(pure(name)(a[:3], b, first[:3], second, target=target), wanted, strict=True):
        assert_same_bits(got, want)
    operands = [Held(before), Held(a, (3, COLUMNS)), Held(b), Held(earlier), Held(first, (3, COLUMNS)), Held(second)]
    stored = launch(name, operands, {"target": target, "engine": engine}, results=(0, 3))
    for got, want, old in zip(stored, wanted, (before, earlier), strict=True):
        assert_same_bits(got, with_margin(want, old))


ONES = np.ones((4, 12), np.float32)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: isa.trowexpandadd(ONES, ONES[:, :3]), "src1 has 3 valid columns; it must have 1"),
        (lambda: isa.trowexpandadd(ONES, ONES[:2, :1]), "src1 is 2x1"),
        (lambda: isa.tcolexpandadd(ONES, ONES[:1, :5]), "src1 is 1x5"),
        (lambda: isa.tcolexpandadd(ONES, ONES[:0]), "src1 has no valid row"),
        (lambda: isa.trowexpand(ONES[:, :1], (3, 8)), "src is 4x1"),
        (lambda: isa.tpartadd(ONES[:2], ONES[:, :5]), "one must equal that of dst"),
    ],
)
def test_bad_shapes(call, message):
    with pytest.raises(PtoError, match=message):
        call()
