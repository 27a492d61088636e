"""Arithmetic, logic, comparison and selection against NumPy and exact arithmetic."""

import numpy as np
import pytest

import ptojax
from ptojax import PtoError, Tile, isa
from support import CHIPS, COMPARISONS, ENGINES, assert_same_bits, bits, edge_values, pack, pairs, random_values
from support.lanes import (
    ORACLES,
    SHAPE,
    VALID,
    Held,
    Scratch,
    assert_same_numbers,
    attributes_for,
    expected,
    launch,
    numpy_type,
    operands_for,
    pure,
    random_case,
    record_of,
    signatures,
    with_margin,
)

COMPARING, SELECTING = ("TCMP", "TCMPS"), ("TSEL", "TSELS")
TESTED = {form.split()[0] for form in (*ORACLES, *COMPARING, *SELECTING)}


def chosen_signatures(form):
    """A scalar form shares its arithmetic with the form on tiles, so it takes fewer types."""
    listed = list(signatures(form, "cpu_sim"))
    is_shared = form.endswith("C") or not all(operand.is_place for operand in record_of(form).sources)
    wanted = "f16 i32" if is_shared else "f16 f32 bf16 i8 u32 i64"
    wanted = wanted.replace("f16 f32 bf16", "") if form in ("TADD", "TSUB", "TMUL") else wanted  # see test_arithmetic
    return listed if len(listed) < 4 else [x for x in listed if x[0][0] in map(numpy_type, wanted.split())]


CASES = [pytest.param(f, types, id=f"{f}-{types[0]}-{types[-1]}") for f in ORACLES for types, _ in chosen_signatures(f)]


@pytest.mark.parametrize(("form", "types"), CASES)
def test_edge_values(rng, form, types, target="cpu_sim"):
    op, attributes = record_of(form), attributes_for(form, types[0])
    if all(operand.is_place for operand in op.sources):
        a, b = pairs(types[0], 600)
        calls = [[a, b, rng.permutation(a)][: len(types)]]
    else:
        scalar = next(position for position, operand in enumerate(op.sources) if not operand.is_place)
        tiles = [np.append(rng.permutation(edge_values(t)), random_values(rng, (64,), t))[:64] for t in types]
        numbers = [*edge_values(types[scalar]), np.array(3.3).astype(types[scalar])]
        calls = [[*tiles[:scalar], number, *tiles[scalar + 1 :]] for number in numbers]
    for sources in calls:
        assert_same_bits(pure(form)(*sources, target=target, **attributes), expected(form, sources, target))


@pytest.mark.parametrize(("form", "dtype"), [("TREM", "i64"), ("TRSQRT", "f32"), ("TRSQRT", "f16")])
def test_where_a5_differs(rng, form, dtype):
    test_edge_values(rng, form, [numpy_type(dtype)] * len(record_of(form).sources), "a5")


def test_64_bit_integers_divide_and_shift_as_in_the_hardware_tests():
    a, b = np.int64([-(2**63), -7, 7, 2**63 - 1]), np.int64([-1, 3, -3, 0])
    assert isa.tdiv(a, b).tolist() == [-(2**63), -2, -2, 0]
    assert isa.trem(a, b).tolist() == [0, -1, 1, 0]
    assert isa.tshl(np.uint64([1, 1, 1, 3]), np.uint64([0, 63, 64, 65])).tolist() == [1, 2**63, 1, 6]


def test_a_short_power_is_rounded_by_way_of_f32():
    base, exponent = np.float16([0.56982421875]), np.float16([1.9873046875])
    exact = base.astype(float) ** exponent.astype(float)
    assert isa.tpow(base, exponent) == exact.astype(np.float32).astype(np.float16) != exact.astype(np.float16)


def test_only_a2a3_rounds_a_product_before_it_adds():
    near_one, dst = np.float32([1 + 2**-12]), np.float32([-1 - 2**-11])
    assert [isa.tmuladddst(dst, near_one, near_one, target=target)[0] for target in ("a5", "a2a3")] == [2**-24, 0]
    near_one, dst = np.float16([1 + 2**-6]), np.float16([-1 - 2**-5])
    assert [isa.taxpy(dst, near_one, near_one[0], target=target)[0] for target in ("a5", "a2a3")] == [2**-12, 0]


@pytest.mark.parametrize("target", CHIPS)
@pytest.mark.parametrize("lowered", [False, True])
def test_a_scalar_form_takes_a_column_major_tile_without_gaps(target, lowered):
    @ptojax.kernel
    def shifted(x, out, columns):
        a, b = (Tile((16, columns), "f32", layout="col_major", valid=(13, columns)) for _ in range(2))
        ptojax.TLOAD(a, x[:columns, :13].T)
        ptojax.TADDS(a, a, 1)
        ptojax.TDIVS(b, 3, a)
        ptojax.TSTORE(out[:columns, :13].T, b)

    x, run = np.arange(32, dtype="f4").reshape(2, 16), shifted.on(target, lowered=lowered)
    assert_same_bits(run(x, x, 1)["out"][0], np.append(3 / (x[0, :13] + 1), x[0, 13:]))
    assert [(found.severity, "rule row-major" in str(found)) for found in run.check(x, x, 1)] == [("warning", True)] * 2
    assert run.cost(x, x, 1).cycles > 0
    with pytest.raises(PtoError, match=r"TADDS.*must be row_major, not col_major, unless"):
        run(x, x, 2)


@pytest.mark.parametrize(
    ("form", "target", "signature"),
    [
        *[("TSUB", "a2a3", 0), ("TSUB", "a5", -2), ("TMULS", "a5", 0), ("TDIVS reversed", "a2a3", 1)],
        *[("TRSQRT", "a2a3", 1), ("TREM", "a2a3", 0), ("TXORS", "a2a3", 2), ("TSUBSC", "cpu_sim", 0)],
        *[("TAXPY", "a5", 1), ("TFUSEDMULADD", "a2a3", 0), ("TADDRELUCONV", "a5", 1), ("TADDDEQRELU", "a2a3", 0)],
    ],
)
def test_in_a_kernel_with_a_tail(rng, form, target, signature):
    types, result_type = list(signatures(form, target))[signature]
    sources, before = random_case(rng, form, types, result_type)
    on, attributes = {"target": target, "engine": ENGINES[signature % 2]}, attributes_for(form, types[0])
    got = launch(form.split()[0], operands_for(form, sources, before), on, **attributes)
    assert_same_bits(got, with_margin(expected(form, sources, target, has_tmp=True), before))


@pytest.mark.parametrize("target", CHIPS)
def test_only_a2a3_divides_in_place_by_the_reciprocal(rng, target):
    x, three = Held(random_values(rng, SHAPE, np.float32)), np.float32(3)
    want = x.data * (1 / three) if target == "a2a3" else x.data / three
    assert_same_numbers(launch("TDIVS", [x, x, 3], {"target": target}), with_margin(want, x.data))


def test_a2a3_divides_a_scalar_by_integers_in_place_but_not_by_floats():
    x, y = (Held(np.full((1, 8), 7, dtype), None) for dtype in (np.int32, np.float32))
    assert launch("TDIVS", [x, 2**30 + 6, x], {"target": "a2a3"})[0, 0] == (2**30 + 6) // 7
    with pytest.raises(PtoError, match=r"must not overlap.*the dividend first"):
        launch("TDIVS", [y, 1, y], {"target": "a2a3"})


@pytest.mark.parametrize("mode", COMPARISONS)
@pytest.mark.parametrize("dtype", ["f16", "f32", "i64"])
def test_comparing_tiles(dtype, mode):
    a, b = (x[:650].reshape(10, 65) for x in pairs(numpy_type(dtype), 650))
    assert_same_bits(isa.tcmp(a, b, mode), pack(COMPARISONS[mode](a, b)))


@pytest.mark.parametrize(("target", "engine"), list(zip(CHIPS, ENGINES, strict=True)))
@pytest.mark.parametrize("name", COMPARING)
def test_comparing_in_a_kernel(rng, name, target, engine):
    (a, b), (rows, columns) = random_values(rng, (2, *SHAPE), np.float16), VALID
    other, mask = (Held(b), b) if name == "TCMP" else (0.5, 0.5), Held(np.full((8, 64), 7, np.uint8), (rows, 17))
    got = np.asarray(launch(name, [mask, Held(a), other[0], "LE"], {"target": target, "engine": engine}))
    assert_same_bits(np.unpackbits(got, 1, columns, "little")[:rows], (a <= other[1])[:rows, :columns].view(np.uint8))
    assert (got[rows:] == 7).all() and (got[:, 32:] == 7).all()


@pytest.mark.parametrize(("target", "engine"), list(zip(CHIPS, ENGINES, strict=True)))
@pytest.mark.parametrize("name", SELECTING)
def test_selecting_moves_bits_untouched(rng, name, target, engine):
    (a, b, before), mask = random_values(rng, (3, *SHAPE), np.float16), rng.random((8, 256)) < 0.5
    b, tmp = b if name == "TSEL" else np.float16(-0.0), Scratch((1, 32), "u8")
    want = np.where(mask[:, : SHAPE[1]], bits(a), bits(b)).view(np.float16)
    assert_same_bits(pure(name)(pack(mask), a, b, target=target), want)
    operands = [Held(before), Held(pack(mask), None), Held(a), *((Held(b), tmp) if name == "TSEL" else (tmp, b))]
    assert_same_bits(launch(name, operands, {"target": target, "engine": engine}), with_margin(want, before))
