"""What users set in JAX, to debug their own code, changes no result."""

from functools import partial

import jax
import numpy as np
import pytest

import ptojax
from ptojax import TEXPANDS, TLOAD, TMUL, TSTORE, Tile, isa
from ptojax.isa import vf
from support import assert_same_bits, multiply

SETTINGS = {
    "no jit": jax.disable_jit,
    "no rank promotion": partial(jax.numpy_rank_promotion, "raise"),
    "no type promotion": partial(jax.numpy_dtype_promotion, "strict"),
    "64 bits": partial(jax.enable_x64, True),
    "no NaN": partial(jax.debug_nans, True),
    "no infinity": partial(jax.debug_infs, True),
    "no transfers": partial(jax.transfer_guard, "disallow"),
}
X = np.resize(np.float32([1.5, -3, 2.0**-70, np.inf, np.nan]), (3, 13))


@ptojax.kernel
def square(x, out):
    tile = Tile((4, 16), "f32")
    TEXPANDS(tile, 0.0)
    tile.set_valid(*x.shape)
    TLOAD(tile, x)
    TMUL(tile, tile, tile)
    TSTORE(out, tile)


@ptojax.kernel
def steered(x, out):
    square._function(x, out)
    assert out.get_value(0, 0) == 2.25


@pytest.mark.parametrize("name", SETTINGS)
def test_values_and_findings(name):
    with SETTINGS[name]():
        results = [
            steered(X, X)["out"],
            square.on(engine="graph")(X, X)["out"],
            square.on(lowered=True)(X, X)["out"],
            isa.tmul(X, X),
            vf.mul(X, X, np.ones(X.shape, bool)),
        ]
        assert not square.on(lowered=True).check(X, X)
    for result in results:
        assert_same_bits(result, multiply(X, X))


@pytest.mark.parametrize("name", ["no jit", "no rank promotion", "no type promotion", "64 bits"])
def test_gradients_taken_outside_jit(name):
    """JAX applies the rules for derivatives only after the kernel has returned."""
    x = np.arange(39, dtype=np.float32).reshape(3, 13)
    with SETTINGS[name]():
        gradient = jax.grad(jax.jit(lambda x: square(x, x)["out"].sum()))(x)
    np.testing.assert_array_equal(gradient, 2 * x)
