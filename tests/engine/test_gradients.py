"""Gradients through whole kernels. Expected values are the derivatives written out, or torch's."""

import jax
import numpy as np
import pytest

import ptojax
from ptojax import TASSIGN, TLOAD, TMUL, TSTORE, PtoError, Tile, isa
from ptojax.kernels.gemm import gemm
from ptojax.kernels.layernorm import layernorm
from ptojax.kernels.softmax import softmax
from support import line_of, pack, tiled_prelu
from support.gradients import compiled, ordinary, pulled_back
from support.lanes import Held, launch


def gradients(run, *arguments, of=(0, 1)):
    return [np.asarray(g) for g in compiled(jax.grad(lambda *a: run(*a)["out"].sum(), of))(*arguments)]


@pytest.mark.parametrize(
    ("target", "lowered", "dtype"), [("a5", False, np.float16), ("a5", True, np.float32), ("a2a3", True, np.float16)]
)
def test_the_unwritten_part_of_a_tile_adds_nothing(target, lowered, dtype):
    x, slope = np.array([[-2, 3]], dtype), np.array([[0.5, 0.5]], dtype)
    dx, dslope = gradients(tiled_prelu.on(target, lowered=lowered), x, slope, 0 * x)
    assert (dx.tolist(), dslope.tolist()) == ([[0.5, 1]], [[-2, 0]])


def test_several_cores_with_tails_under_jit_and_vmap(rng):
    x, slope = rng.normal(size=(2, 3, 40, 63)).astype(np.float32)
    x[:, 0, 0] = 0
    run = tiled_prelu.on("a2a3", cores=2)
    dx, dslope, dout = compiled(jax.vmap(jax.grad(lambda *a: run(*a)["out"].sum(), (0, 1, 2))))(x, slope, x)
    np.testing.assert_array_equal(dx, np.where(x > 0, 1, slope))
    np.testing.assert_array_equal(dslope, np.where(x > 0, 0, x))
    assert not dout.any()


@pytest.mark.parametrize(("target", "lowered"), [("a5", False), ("a2a3", True)])
def test_an_unused_infinite_slope_adds_nothing(target, lowered):
    x, slope = np.array([[2, np.inf]], np.float32), np.array([[np.inf, 1]], np.float32)
    assert [g.tolist() for g in gradients(tiled_prelu.on(target, lowered=lowered), x, slope, x)] == [[[1, 1]], [[0, 0]]]


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_through_tiles_of_other_shapes_at_one_address(dtype):
    @ptojax.kernel
    def reshaped(x, y, out):
        top, bottom, wide = Tile((1, 16), x.dtype), Tile((1, 16), x.dtype), Tile((1, 32), x.dtype)
        for tile, address in ((top, 0), (bottom, 16 * x.dtype.itemsize), (wide, 0)):
            TASSIGN(tile, address)
        loads = TLOAD(top, x), TLOAD(bottom, y)
        TSTORE(out, wide, TMUL(wide, wide, wide, *loads))

    x, y = np.arange(32, dtype=dtype).reshape(2, 1, 16)
    dx, dy = gradients(reshaped, x, y, np.zeros((1, 32), dtype))
    assert (dx.tolist(), dy.tolist()) == ((2 * x).tolist(), (2 * y).tolist())


def test_a_scalar_and_the_part_of_a_tensor_that_is_kept():
    @ptojax.kernel
    def fill_part(value, out):
        tile = Tile((1, 16), "f16", valid=(1, 3))
        ptojax.TEXPANDS(tile, value)
        TSTORE(out[1:4], tile)

    dvalue, dout = gradients(fill_part, 0.5, np.zeros(5, np.float16))
    assert (dvalue, dout.tolist()) == (3, [1, 0, 0, 0, 1])


def test_reinterpreted_bytes_raise_instead_of_giving_zero():
    @ptojax.kernel
    def by_way_of_integers(x, out):
        floats, integers = Tile((1, 8), "f32"), Tile((1, 8), "i32")
        TASSIGN(floats, 0)
        TASSIGN(integers, 0)
        changed = TMUL(integers, integers, integers, TLOAD(floats, x))
        TSTORE(out, floats, changed)

    x = np.ones((1, 8), np.float32)
    with pytest.raises(PtoError, match=f":{line_of(by_way_of_integers, 'TMUL')}: no gradient can pass here"):
        gradients(by_way_of_integers, x, x, of=(0,))


def test_the_step_engine_raises_instead_of_giving_zero():
    x = np.ones((1, 8), np.float32)
    with pytest.raises(PtoError, match=f":{line_of(tiled_prelu, 'TLOAD(a')}: the step engine cannot run under"):
        gradients(tiled_prelu.on(engine="step"), x, x, x)


@ptojax.kernel
def guarded_log(x, scale, out):
    a, logs, mask, tmp = (
        Tile((1, 8), "f32", valid=x.shape),
        Tile((1, 8), "f32", valid=x.shape),
        Tile((1, 32), "u8"),
        Tile((1, 32), "u8"),
    )
    TLOAD(a, x)
    ptojax.TLOG(logs, a)
    ptojax.TMULS(logs, logs, scale)
    ptojax.TCMPS(mask, a, 0, "GT")
    ptojax.TSELS(a, mask, logs, tmp, scale)
    TSTORE(out, a)


@pytest.mark.parametrize("differentiate", [jax.grad, jax.jacfwd])
def test_a_branch_that_is_not_selected_adds_nothing(differentiate):
    x = np.float32([[4, -1, 0, np.nan, 0.5]])
    dx, dscale = compiled(differentiate(lambda *a: guarded_log(*a, x)["out"].sum(), (0, 1)))(x, 3.0)
    assert dx.tolist() == [[0.75, 0, 0, 0, 6]]
    assert dscale == pytest.approx(3 + np.log(2))


@ptojax.kernel
def any_prelu(x, slope, out):
    """`slope` is a number, a row, a column or as large as x."""
    shape = getattr(slope, "shape", ())
    a, s, d = (Tile((16, 64), x.dtype) for _ in range(3))
    row, column, tmp = Tile((1, 64), x.dtype, valid=(1, x.shape[1])), Tile((16, 16), x.dtype), Tile((17, 32), "u8")
    if shape[:1] == (1,):
        TLOAD(row, slope)
    for top in range(16 * ptojax.block_idx(), x.shape[0], 16 * ptojax.block_num()):
        rows = min(16, x.shape[0] - top)
        for tile in (a, s, d):
            tile.set_valid(rows, x.shape[1])
        TLOAD(a, x[top : top + rows])
        if shape == x.shape:
            TLOAD(s, slope[top : top + rows])
        elif shape[:1] == (1,):
            ptojax.TCOLEXPAND(s, row)
        elif shape:
            column.set_valid(rows, 1)
            TLOAD(column, slope[top : top + rows])
            ptojax.TROWEXPAND(s, column)
        if shape:
            ptojax.TPRELU(d, a, s, tmp)
        else:
            ptojax.TLRELU(d, a, slope)
        TSTORE(out[top : top + rows], d)


@pytest.mark.parametrize(
    ("shape", "target", "lowered"),
    [((), "a5", True), ((1, 50), "a2a3", True), ((40, 1), "a5", False), ((40, 50), "a2a3", False)],
)
def test_slope_gradients_match_torch(rng, shape, target, lowered):
    torch = pytest.importorskip("torch")
    x, weights, slope = ordinary(rng, (40, 50)), ordinary(rng, (40, 50)), ordinary(rng, shape)
    x[::3, ::4] = 0
    run = any_prelu.on(target, cores=3 if target == "a5" else 2, lowered=lowered)
    got = pulled_back(lambda x, slope: run(x, slope, 0 * x)["out"], [x, slope], weights)

    leaves = [torch.tensor(array, requires_grad=True) for array in (x, slope)]
    by_channel = {(40, 1): (1, 40, 50), (40, 50): (1, 2000)}.get(shape, x.shape)
    result = torch.nn.functional.prelu(leaves[0].reshape(by_channel), leaves[1].reshape(-1))
    for ours, theirs in zip(
        got, torch.autograd.grad(result.reshape(x.shape), leaves, torch.tensor(weights)), strict=True
    ):
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-4)


MANY = np.full((700, 100), -1, np.float16)
"""Adding them up one by one in f16 stops at -2048, and their sum is too large for f16."""


def leaky_kernel(slope, x, lowered):
    return launch("TLRELU", [Held(x, x.shape), Held(x, x.shape), slope], {"lowered": lowered})


@pytest.mark.parametrize(
    "leaky",
    [
        lambda slope: isa.tlrelu(MANY, slope),
        lambda slope: isa.vf.leaky_relu(MANY, slope, MANY < 0),
        lambda slope: leaky_kernel(slope, MANY.reshape(875, 80), lowered=False),
        lambda slope: leaky_kernel(slope, MANY.reshape(875, 80), lowered=True),
    ],
    ids=["pure", "registers", "kernel", "lowered"],
)
def test_a_slope_shared_by_f16_lanes_adds_up_in_f32(leaky):
    assert compiled(jax.grad(lambda slope: leaky(slope).astype(np.float32).sum()))(0.25) == -70_000


@pytest.mark.parametrize(
    ("use", "shape", "total"),
    [
        (lambda s, x: isa.tprelu(x, isa.texpands(s, x.shape, "f16")), (), -60000),
        (lambda s, x: isa.tprelu(x, isa.tcolexpand(s, x.shape)), (1, 16), -3750),
        (lambda s, x: isa.tprelu(x.T, isa.trowexpand(s, x.T.shape)), (16, 1), -3750),
        (lambda s, x: isa.tsels(pack(x > 0), x, s), (), 48000),
        (lambda s, x: isa.vf.muls(x, s, x < 0), (), -60000),
        (lambda s, x: launch("TMULS", [Held(x, (3000, 15)), Held(x, (3000, 15)), s], {"lowered": True}), (), -56250),
    ],
    ids=["scalar", "row", "column", "selected", "registers", "loop"],
)
def test_an_f16_value_that_lanes_share_gets_a_sum_rounded_once(use, shape, total):
    x, shared = np.full((3000, 16), -1.25, np.float16), np.full(shape, 0.5, np.float16)
    gradient = compiled(jax.grad(lambda s: use(s, x).astype(np.float32).sum()))(shared)
    assert gradient.dtype == np.float16 and (gradient == np.float16(total)).all()


@pytest.mark.parametrize("shape", [(), (1, 16)])
def test_an_f16_slope_that_many_tiles_share_adds_up_in_f32(shape):
    """One tile adds thousands and the others under 1 each, which a running f16 sum would drop."""
    x = np.full((16 * 129, 16), -(2.0**-9 if shape == () else 2.0**-5), np.float16)
    x[:16] *= 2**13
    total = x.sum(dtype=np.float64) / max(np.prod(shape), 1)
    run = any_prelu.on(cores=3)
    gradient = compiled(jax.grad(lambda s: run(x, s, x)["out"].astype(np.float32).sum()))(np.ones(shape, np.float16))
    np.testing.assert_allclose(gradient, np.full(shape, total), rtol=2**-10)


def test_a_traced_scalar_is_converted_once_and_adds_up_in_its_own_type():
    @ptojax.kernel
    def scaled(x, scale, out):
        tile = Tile((16, 64), x.dtype)
        for top in range(0, len(x), 16):
            TLOAD(tile, x[top : top + 16])
            ptojax.TMULS(tile, tile, scale)
            TSTORE(out[top : top + 16], tile)

    def slope_of(x):
        return compiled(jax.grad(lambda scale: scaled(x, scale, x)["out"].astype(np.float32).sum()))

    few, many = (np.full((rows, 64), 100, np.float16) for rows in (32, 320))
    assert slope_of(few)(0.5) == 100 * few.size
    few_lines, many_lines = (len(slope_of(x).lower(0.5).as_text().splitlines()) for x in (few, many))
    assert many_lines == few_lines


def test_a_matmul_with_placed_buffers_that_are_used_again(rng):
    a, b, weights = (ordinary(rng, shape) for shape in ((20, 40), (40, 24), (20, 24)))
    da, db = pulled_back(lambda a, b: gemm.on(cores=2)(a, b, 0 * weights, 16, 16, 16)["out"], [a, b], weights)
    np.testing.assert_allclose(da, weights @ b.T, atol=1e-4)
    np.testing.assert_allclose(db, a.T @ weights, atol=1e-4)


def test_softmax_in_forward_mode(rng):
    x, direction = ordinary(rng, (2, 40, 21))
    y, tangent = compiled(lambda x, t: jax.jvp(lambda x: softmax.on(cores=2)(x, x)["out"], [x], [t]))(x, direction)
    np.testing.assert_allclose(tangent, y * (direction - (y * direction).sum(1, keepdims=True)), atol=1e-6)


def test_layernorm_matches_torch(rng):
    torch = pytest.importorskip("torch")
    *sources, weights = (ordinary(rng, shape) for shape in ((48, 21), (21,), (21,), (48, 21)))
    got = pulled_back(lambda *xs: layernorm.on(cores=2)(*xs, weights)["out"], sources, weights)
    x, *rest = leaves = [torch.tensor(array, requires_grad=True) for array in sources]
    want = torch.autograd.grad(torch.nn.functional.layer_norm(x, (21,), *rest), leaves, torch.tensor(weights))
    for ours, theirs in zip(got, want, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4)


def test_through_a_workspace_overlapping_stores_and_atomic_adds(rng):
    @ptojax.kernel
    def staged(x, workspace, out):
        rows, columns = Tile((2, 8), "f32"), Tile((8, 8), "f32", valid=(5, 4))
        for top in range(4):  # each store hides the second row of the one before
            TLOAD(rows, x[2 * top : 2 * top + 2])
            TSTORE(workspace[top : top + 2], rows)
        for left in (0, 4):
            TLOAD(columns, workspace[:, left : left + 4])
            TMUL(columns, columns, columns)
            TSTORE(out, columns, atomic="add")

    x, workspace, out = (ordinary(rng, shape) for shape in ((8, 8), (5, 8), (5, 4)))
    dx, dworkspace, dout = gradients(staged, x, workspace, out, of=(0, 1, 2))
    assert (dx == 2 * x * np.isin(range(8), [0, 2, 4, 6, 7])[:, None]).all()
    assert not dworkspace.any() and (dout == 1).all()


def test_without_jit(rng):
    x, slope = ordinary(rng, (2, 40, 50))
    assert (jax.grad(lambda slope: tiled_prelu(x, slope, x)["out"].sum())(slope) == np.minimum(x, 0)).all()
