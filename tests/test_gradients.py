"""Gradients through memory. Expected values are the derivatives written out by hand."""

import jax
import numpy as np
import pytest

import ptojax
from ptojax import TASSIGN, TLOAD, TMUL, TSTORE, PtoError, Tile, isa
from support import CHIPS, line_of, tiled_prelu


def gradients(run, *arguments, of=(0, 1)):
    return [np.asarray(g) for g in jax.grad(lambda *a: run(*a)["out"].sum(), of)(*arguments)]


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize("lowered", [False, True])
@pytest.mark.parametrize("target", CHIPS)
def test_the_unwritten_part_of_a_tile_adds_nothing(target, lowered, dtype):
    x, slope = np.array([[-2, 3]], dtype), np.array([[0.5, 0.5]], dtype)
    dx, dslope = gradients(tiled_prelu.on(target, lowered=lowered), x, slope, 0 * x)
    assert (dx.tolist(), dslope.tolist()) == ([[0.5, 1]], [[-2, 0]])


def test_several_cores_with_tails_under_jit_and_vmap(rng):
    x, slope = rng.normal(size=(2, 3, 40, 63)).astype(np.float32)
    x[:, 0, 0] = 0
    run = tiled_prelu.on("a2a3", cores=2)
    dx, dslope, dout = jax.jit(jax.vmap(jax.grad(lambda *a: run(*a)["out"].sum(), (0, 1, 2))))(x, slope, x)
    np.testing.assert_array_equal(dx, np.where(x > 0, 1, slope))
    np.testing.assert_array_equal(dslope, np.where(x > 0, 0, x))
    assert not dout.any()


def test_an_unused_infinite_slope_adds_nothing():
    x, slope = np.array([[2, np.inf]], np.float32), np.array([[np.inf, 1]], np.float32)
    assert [g.tolist() for g in gradients(tiled_prelu, x, slope, x)] == [[[1, 1]], [[0, 0]]]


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


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_pure_functions(dtype):
    least = float(np.finfo(dtype).smallest_subnormal)
    a, b = np.array([-2, least, 3, np.nan], dtype), np.array([4, 0, 5, 1], dtype)

    def derivative(function, *rest):
        return jax.grad(lambda a: function(a, *rest)[:3].sum())(a)[:3].tolist()

    assert derivative(isa.trelu) == [0, 1, 1]
    assert derivative(isa.tmul, b) == [4, 0, 5]
    assert derivative(isa.tprelu, b) == [4, 1, 1]
    assert derivative(isa.vf.abs_sub, b, np.array([True, True, False, False])) == [-1, 1, 0]
    assert derivative(lambda a: isa.tsel(np.array([0b101], np.uint8), a, b)) == [1, 0, 1]
