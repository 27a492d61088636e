"""Any trace prints in each form, and parses back to a kernel with the same results."""

import jax
import numpy as np
import pytest

import ptojax
from ptojax import TADDS, TASSIGN, TDIVS, TLOAD, TMUL, TMULS, TRESHAPE, TSTORE, TSUBVIEW, PtoError, Tile
from ptojax.isa.operands import Scalar, TileRef, Window
from ptojax.isa.tile import INSTRUCTIONS
from ptojax.kernels import PROBLEMS
from ptojax.kernels.examples import example, form_name, signatures_of
from ptojax.numerics.host import to_numpy
from ptojax.targets import TARGETS

FORMS = ("dps", "ssa", "sync")


def essence(given):
    if isinstance(given, TileRef):
        return given._replace(name="", memory=given.memory.space)
    if isinstance(given, Scalar):
        return given.dtype, to_numpy(given.value).tobytes()
    return given._replace(memory=given.memory.owner, dtype=given.dtype.size) if isinstance(given, Window) else given


@pytest.mark.parametrize("op", INSTRUCTIONS, ids=form_name)
def test_every_instruction_comes_back_with_the_same_operands(op):
    for target in filter(op.is_on, TARGETS):
        signatures = signatures_of(op, target)
        for use in (example(op, target, signature) for signature in dict.fromkeys((signatures[0], signatures[-1]))):
            trace = use.kernel.trace(**use.windows)
            for form in FORMS:
                last = ptojax.parse(trace.assembly(form)).trace(**use.windows).instrs[-1]
                assert last.op is op, form
                assert list(map(essence, last.operands)) == list(map(essence, trace.instrs[-1].operands)), form


def assert_round_trip(kernel, *args, **kwargs):
    want, trace = kernel(*args, **kwargs), kernel.trace(*args, **kwargs)
    for form in FORMS:
        got = ptojax.parse(trace.assembly(form))(*args, **kwargs)
        assert {name: x.tobytes() for name, x in got.items()} == {name: x.tobytes() for name, x in want.items()}, form
    return jax.tree.map(np.asarray, want)


@pytest.mark.parametrize("lowered", [False, True])
@pytest.mark.parametrize("name", ["prelu", "softmax", "gemm"])
def test_reference_kernels_on_several_cores(name, lowered, rng):
    kernel, arguments = PROBLEMS[name](m=150, n=48, **({"k": 64} if name == "gemm" else {}))
    data = {
        key: rng.standard_normal(x.shape).astype(x.dtype) if isinstance(x, jax.ShapeDtypeStruct) else x
        for key, x in arguments.items()
    }
    assert assert_round_trip(kernel.on("a2a3", cores=2, lowered=lowered), **data)


@pytest.mark.parametrize("dtype", ["f32", "bf16", "i16", "u64"])
def test_an_array_of_no_dimensions_stays_a_parameter(dtype):
    kernel, arguments = PROBLEMS["full"](1, dtype)
    data = {name: np.full(x.shape, 3, x.dtype) for name, x in arguments.items()}
    assert assert_round_trip(kernel.on(lowered=True), *data.values())["out"][2].any()
    with pytest.raises(ptojax.PtoError, match="recorded with scalar=3"):
        ptojax.parse(str(kernel.trace(**data)))(**data | {"scalar": np.zeros_like(data["scalar"])})


@ptojax.kernel
def divisions(x, rows, scale, over, under):
    a, b = Tile((4, 8), "f32", valid=(rows, 8)), Tile((4, 8), "f32", valid=(rows, 8))
    TLOAD(a, x[:rows])
    TDIVS(b, scale, a)
    TSTORE(over[:rows], b)
    TDIVS(b, a, scale)
    TSTORE(under[:rows], b)


X = np.arange(1, 33, dtype=np.float32).reshape(4, 8)


def test_operand_order_survives_and_numbers_stay_fixed():
    results = assert_round_trip(divisions, X, 4, 0.1, X, X)
    assert np.array_equal(results["over"], np.float32(0.1) / X)
    assert np.array_equal(results["under"], X / np.float32(0.1))
    again = ptojax.parse(str(divisions.trace(X, 4, 0.1, X, X)))
    assert np.array_equal(again(x=X, over=X, under=X)["over"], results["over"])
    with pytest.raises(PtoError, match="recorded with rows=4"):
        again(X, 3, 0.1, X, X)
    by_zero = ptojax.parse(str(divisions.trace(X, 4, 0.0, X, X)))
    assert np.isposinf(by_zero(X, 4, 0.0, X, X)["under"]).all()
    with pytest.raises(PtoError, match=r"recorded with \w+=0\.0"):
        by_zero(X, 4, -0.0, X, X)


def test_each_form_is_the_manuals():
    trace, tile = divisions.trace(X, 4, 0.5, X, X), "!pto.tile<vec, 4x8xf32>"
    assert f"%t1 = tdivs %cst, %t0 : {tile}\n" in trace.assembly("sync")
    assert f"%t1 = pto.tdivs %cst, %t0 : (f32, {tile}) -> {tile}\n" in trace.assembly("ssa")
    tile = "!pto.tile_buf<vec, 4x8xf32>"
    assert f"pto.tdivs ins(%cst, %t0 : f32, {tile}) outs(%t1 : {tile})\n" in str(trace)
    with pytest.raises(PtoError, match="form must be"):
        trace.assembly("vpto")


@pytest.mark.parametrize("is_placed", [False, True])
def test_views_events_tails_and_reads(is_placed):
    @ptojax.kernel
    def tangle(x, out):
        whole, part, flat = Tile((4, 8), "f32"), Tile((4, 8), "f32", valid=(2, 8)), Tile((1, 32), "f32")
        if is_placed:
            TASSIGN(whole, 64)
        loaded = TLOAD(whole, x)
        TSUBVIEW(part, whole, 1, 0)
        TMUL(part, part, part, loaded)
        TRESHAPE(flat, whole)
        flat.set_valid(1, 13)
        TADDS(flat, flat, whole.get_value(3, 1) + x.get_value(0, 2))
        whole.set_valid(4, 3)
        TMULS(whole, whole, float("-inf"))
        TSTORE(out[:, 5:], whole)
        TSTORE(out.reshape(1, 32)[:, 6:19], flat)

    assert_round_trip(tangle, X, 0 * X)


def test_subnormal_mode_and_mixed_blocks_survive():
    @ptojax.kernel(mixed=True)
    def relay(x, out):
        block, half, tile = ptojax.block_idx(), ptojax.sub_block_idx(), Tile((1, 8), "f32")
        TASSIGN(tile, 0)
        if ptojax.core_kind() == "cube":
            ptojax.wait_cross_core("MTE3", 1)
            TSTORE(out[block : block + 1], tile)
        else:
            TLOAD(tile, x[2 * block + half][None])
            TMULS(tile, tile, 1e-39)
            ptojax.set_cross_core("V", 1)

    assert assert_round_trip(relay.on("cpu_sim", cores=2), X, X)["out"][:2].all()
    assert not assert_round_trip(relay.on("cpu_sim", cores=2, subnormals="flush"), X, X)["out"][:2].any()


def test_a_lowered_kernel_comes_back_as_register_loops():
    lowered = divisions.on("a5", lowered=True)
    assert "pto.vdiv" in str(lowered.trace(X, 4, 0.5, X, X))
    assert_round_trip(lowered, X, 4, 0.5, X, X)
