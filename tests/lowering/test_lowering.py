"""What the targets really execute."""

import re

import jax
import numpy as np
import pytest

import ptojax
import support
from isa.tile.test_convert import row_case
from isa.tile.test_expand import expanding_case
from ptojax import TASSIGN, TEXPANDS, TLOAD, TPRELU, TSTORE, Int64Pair, Tile
from ptojax.isa.vf.call import VF
from ptojax.kernels import abs_sub, prelu
from ptojax.targets import A2A3, A5
from ptojax_lowering import LOWERINGS
from support import CHIPS, ENGINES, assert_same_bits, pack, random_values
from support.lanes import (
    ORACLES,
    SHAPE,
    Held,
    Scratch,
    assert_same_numbers,
    expected,
    kernel_around,
    launch,
    operands_for,
    random_case,
    record_of,
    signatures,
    with_margin,
)

TMP_ADDRESS = 0x6000


def lowered_trace(problem, target="a5"):
    kernel, arguments = problem
    return kernel.on(target, lowered=True).trace(**arguments)


def mnemonics(problem, target="a5"):
    names = []
    for op, operands in ((instr.op, instr.operands) for instr in lowered_trace(problem, target).instrs):
        names += [x.mnemonic for x in operands.program.instructions] if op is VF else [op.name.lower()]
    return names


def test_a2a3_multiplies_compares_and_selects():
    names = mnemonics(prelu.problem(), "a2a3")
    assert " ".join(names) == "tload tload tmul pipe_barrier tsubview tcmps pipe_barrier tsubview tsel tstore"


def test_a5_loops_over_registers():
    assert " ".join(mnemonics(prelu.problem())) == "tload tload plt vlds vlds vprelu vsts tstore"
    for problem, rows_and_trips in (
        (prelu.problem(2048, 16, "f16", 2048, 16), (1, 256)),
        (prelu.problem(63, 65, "f32"), (63, 2)),
    ):
        (call,) = (instr.operands for instr in lowered_trace(problem).instrs if instr.op is VF)
        assert call.sizes[:2] == rows_and_trips


def test_int64_abs_sub_is_a_borrow_chain():
    names = mnemonics(abs_sub.problem())
    chain = names[names.index("vlds") + 2 : names.index("vsts")]
    assert len(chain) == 22
    work = "vdintlv vdintlv vsubc vsubcs vcmp_lt vsubc vsubcs vsel vsel vintlv ppack pintlv vsel"
    assert " ".join(name for name in chain if name not in ("pset", "vdup")) == work
    assert "vabsdif" in mnemonics(abs_sub.problem(dtype="f16"))


@ptojax.kernel
def showing_tmp(x, slope, out, scratch, rows, cols):
    a, s, d = (Tile(x.shape, x.dtype) for _ in range(3))
    tmp = Tile(scratch.shape, "u8")
    for tile, address in ((a, 0), (s, 0x2000), (d, 0x4000), (tmp, TMP_ADDRESS)):
        TASSIGN(tile, address)
    ready = TLOAD(a, x), TLOAD(s, slope), TLOAD(tmp, scratch), TEXPANDS(d, 9)
    for tile in (a, s, d):
        tile.set_valid(rows, cols)
    done = TPRELU(d, a, s, tmp, *ready)
    d.set_valid(*x.shape)
    TSTORE(out, d, done)
    TSTORE(scratch, tmp, done)


@pytest.mark.parametrize(("dtype", "engine"), [(np.float16, "step"), (np.float32, "graph")])
@pytest.mark.parametrize("target", CHIPS)
def test_what_is_left_in_tmp_and_around_the_valid_region(rng, target, dtype, engine):
    rows, cols = 5, 37
    x, slope = (random_values(rng, (8, 48), dtype) for _ in range(2))
    scratch = np.full((7, 32), 0x5A, np.uint8)
    result = showing_tmp.on(target, engine=engine, lowered=True)(x, slope, x, scratch, rows, cols)

    out = np.full_like(x, 9)
    out[:rows, :cols] = support.prelu(x, slope)[:rows, :cols]
    assert_same_bits(result["out"], out)

    left = scratch.copy()
    if target == "a2a3":
        repeat = 256 // x.itemsize  # a comparison covers a whole repeat, running on into the next rows
        for row in range(rows):
            left[row, : repeat // 8] = pack(x.ravel()[48 * row :][:repeat] > 0)
        left[rows].view(np.uint32)[: repeat // 32] = TMP_ADDRESS + 32 * (rows - 1)
    assert_same_bits(result["scratch"], left)

    direct = showing_tmp.on(target, engine=engine)(x, slope, x, scratch, rows, cols)
    assert_same_bits(direct["out"], out)
    assert (np.asarray(direct["scratch"])[left != scratch] == 255).all()
    assert np.asarray(direct["scratch"] != scratch).sum() == (target == "a2a3") * (rows + 1) * 32 // x.itemsize


def test_events_attach_to_the_ends_of_a_lowering():
    x, scratch = np.ones((8, 48), np.float32), np.ones((7, 32), np.uint8)
    text = str(showing_tmp.on("a2a3", lowered=True).trace(x, x, x, scratch, 5, 37))
    assert re.search(r"pto.tmul .* \{waits = \[4, 5, 6, 7]}", text)
    (event,) = re.findall(r"pto.tsel .* \{event = (\d+)}", text)
    assert re.search(rf"pto.tstore .* \{{waits = \[{event}]}}", text)


@pytest.mark.parametrize("engine", ENGINES)
def test_a5_comparison_pads_its_mask_with_zeros(rng, engine):
    @ptojax.kernel
    def comparing(x, out):
        a, mask = Tile((2, 16), "f32", valid=(2, 11)), Tile((2, 32), "u8")
        TLOAD(a, x)
        TLOAD(mask, out)
        ptojax.TCMPS(mask, a, a, "GE")
        TSTORE(out, mask)

    x, want = rng.normal(size=(2, 11)).astype(np.float32), np.full((2, 32), 7, np.uint8)
    got = comparing.on(engine=engine)(x, want.copy())["out"]
    want[:, :16] = pack(np.pad(x >= x[0, 0], ((0, 0), (0, 117))))
    assert_same_bits(got, want)


@pytest.mark.parametrize("engine", ENGINES)
def test_a5_in_place(rng, engine):
    @ptojax.kernel
    def in_place(x, slope):
        a, s = (Tile((3, 80), "f32", valid=x.shape) for _ in range(2))
        TLOAD(a, x)
        TLOAD(s, slope)
        TPRELU(a, a, s, a)
        TSTORE(x, a)

    x, slope = (random_values(rng, (3, 70), np.float32) for _ in range(2))
    assert_same_bits(in_place.on(engine=engine, lowered=True)(x, slope)["x"], support.prelu(x, slope))


@pytest.mark.parametrize("lowered", [False, True])
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.int64])
def test_abs_sub_on_registers(rng, dtype, lowered):
    lanes = 256 // np.dtype(dtype).itemsize
    a, b = (values[: 64 * lanes].reshape(64, lanes) for values in support.pairs(dtype, 64 * lanes))
    mask_bits = rng.random((64, 256)) < 0.8
    want = np.where(mask_bits[:, :: 256 // lanes], support.one_nan(abs(a - b)), 0)
    run = abs_sub.problem(64, np.dtype(dtype).name)[0].on(lowered=lowered)
    assert_same_bits(run(a, b, pack(mask_bits), a)["out"], want)
    a, b = (Int64Pair.from_numpy(x) if dtype is np.int64 else x for x in (a, b))
    assert_same_bits(jax.jit(run)(a, b, pack(mask_bits), a)["out"], want)


def test_registers_are_ascend_950_only():
    kernel, arguments = abs_sub.problem(dtype="f32")
    (finding,) = kernel.on("a2a3").check(**arguments)
    assert "Ascend 950 only" in str(finding)


def test_a_register_loop_stays_a_loop():
    def compiled_size(rows):
        run = jax.jit(lambda x: prelu.prelu.on(lowered=True)(x, x, x, rows, 128))
        return run.lower(jax.ShapeDtypeStruct((rows, 100), np.float32)).as_text().count("\n")

    assert compiled_size(4) == compiled_size(64)


SEQUENCES = {
    "TNEG": "tmuls",
    "TRECIP": "texpands | tdiv",
    "TDIVS": "texpands | tdiv",
    "TDIVS reversed": "texpands | tdiv",
    "TANDS": "texpands | tand",
    "TORS": "texpands | tor",
    "TXOR": "tor | tand | tnot | tand",
    "TXORS": "texpands | tor | texpands | tand | tnot | tand",
    "TPRELU": "tmul | tsubview tcmps | tsubview tsel",
}
ALIKE = "add adds sub subs mul muls div max maxs min mins lrelu prelu abs relu exp sqrt axpy and or xor not shl shr"
LOOPS = {
    **{f"T{stem.upper()}": f"v{stem}" for stem in ALIKE.split()},
    **{f"T{stem.upper()}S": f"vbr v{stem}" for stem in ["div", "and", "or", "xor", "shl", "shr"]},
    "TDIVS reversed": "vbr vdiv",
    "TRECIP": "vbr vdiv",
    "TNEG": "vmuls",
    "TLOG": "vln",
    "TRSQRT": "vsqrt vbr vdiv",
    "TMULADDDST": "vmula",
    "TFUSEDMULADD": "vmadd",
    "TFUSEDMULADDRELU": "vmadd vrelu",
    "TSUBRELU": "vsub vrelu",
}
OF_INTEGERS = {"TREM", "TREMS", "TFMOD", "TFMODS", "TPOW", "TPOWS"}
"""test_a5.py has these."""


def parts(name, operands, target, **attributes):
    """The mnemonics that do the work, with a bar for each barrier."""
    names = mnemonics(kernel_around(name, operands, **attributes), target)
    work = (name for name in names if name not in ("tload", "tstore", "plt", "vlds", "vsts"))
    return " ".join(work).replace("pipe_barrier", "|")


def test_the_tables_here_hold_every_lanewise_lowering():
    for target, table in ((A2A3, SEQUENCES), (A5, {*LOOPS, *OF_INTEGERS})):
        assert {form for form in ORACLES if record_of(form) in LOWERINGS[target]} == set(table)


def lowered_types(form, target):
    """Tiles of mixed types stay whole, and test_a5.py has those of 64 bits."""
    for types, result in signatures(form, target):
        tiles = {dtype for dtype, operand in zip(types, record_of(form).sources, strict=True) if operand.is_place}
        if tiles == {result} and result.itemsize < 8:
            yield types, result


LOWERED = [*(("a2a3", form) for form in SEQUENCES), *(("a5", form) for form in LOOPS)]


@pytest.mark.parametrize(("target", "form"), LOWERED)
def test_the_printed_form(rng, target, form):
    sources, before = random_case(rng, form, *next(x for x in lowered_types(form, target) if x[1].itemsize == 4))
    wanted = (SEQUENCES if target == "a2a3" else LOOPS)[form]
    assert parts(form.split()[0], operands_for(form, sources, before), target) == wanted


@pytest.mark.parametrize(("target", "form"), LOWERED)
def test_a_lowering_computes_the_same(rng, target, form):
    """The forms take the types and the engines in turn."""
    turn = LOWERED.index((target, form))
    narrow = list(lowered_types(form, target))
    types, engine = narrow[turn % len(narrow)], "step" if turn % 8 else "graph"
    sources, before = random_case(rng, form, *types)
    on = {"target": target, "engine": engine, "lowered": True}
    got = launch(form.split()[0], operands_for(form, sources, before), on)
    assert_same_bits(got, with_margin(expected(form, sources, target), before))


@pytest.mark.parametrize(("name", "engine"), [("TROWEXPANDEXPDIF", "step"), ("TCOLEXPANDEXPDIF", "graph")])
def test_a2a3_subtracts_and_then_takes_the_exponential(rng, name, engine):
    operands, want = expanding_case(rng, name, np.float16, is_line_first=False)
    assert parts(name, operands, "a2a3") == f"{name.lower()[:10]}sub | texp"
    assert_same_numbers(launch(name, operands, {"target": "a2a3", "engine": engine, "lowered": True}), want)


@pytest.mark.parametrize(("has_offset", "engine"), [(False, "graph"), (True, "step")])
def test_a2a3_quantises_by_three_conversions(rng, has_offset, engine):
    _, attributes, operands, want = row_case(rng, "TQUANT", np.float32, has_offset)
    sequence = f"trowexpandmul | {'trowexpandadd | ' * has_offset}tcvt | tcvt | tcvt"
    assert parts("TQUANT", operands, "a2a3", **attributes) == sequence
    got = launch("TQUANT", operands, {"target": "a2a3", "engine": engine, "lowered": True}, **attributes)
    assert_same_bits(got, with_margin(want, operands[0].data))


def test_what_stays_as_it_is():
    halves, singles, integers, longs = (Held(np.ones(SHAPE, dtype)) for dtype in ("f2", "f4", "i4", "i8"))
    assert parts("TDIV", [longs, longs, longs], "a5") == "tdiv"
    assert parts("TFMOD", [singles, singles, singles], "a5") == "tfmod"
    assert parts("TPOW", [singles, singles, singles, Scratch(SHAPE, "f32")], "a5") == "tpow"
    assert parts("TAXPY", [singles, halves, 2], "a5") == "taxpy"
    assert parts("TDIVS", [singles, singles, 3], "a2a3") == "tdivs"
    assert parts("TDIVS", [Held(integers.data), integers, 3], "a2a3") == "tdivs"
    assert parts("TNEG", [singles, singles], "cpu_sim") == "tneg"
