"""The formulas of the rarer float functions, by name, for `functions.rounded_once`."""

import math
from collections.abc import Callable

import jax.numpy as jnp
from jax import Array


def _sinpi(x: Array) -> Array:
    """Whole turns are taken off first, which is exact."""
    whole = jnp.round(x)
    return jnp.where(whole % 2 == 0, 1, -1) * jnp.sin(math.pi * (x - whole))


def _cospi(x: Array) -> Array:
    whole = jnp.round(x)
    return jnp.where(whole % 2 == 0, 1, -1) * jnp.sin(math.pi * (0.5 - abs(x - whole)))


def _logb(x: Array) -> Array:
    return jnp.where(x == 0, -jnp.inf, jnp.where(jnp.isfinite(x), jnp.frexp(x)[1] - 1, abs(x))).astype(x.dtype)


OF_ONE: dict[str, Callable[[Array], Array]] = {
    **{name: getattr(jnp, name) for name in ("sin", "cos", "tan", "asin", "acos", "atan")},
    **{name: getattr(jnp, name) for name in ("sinh", "cosh", "tanh", "asinh", "acosh", "atanh")},
    **{name: getattr(jnp, name) for name in ("expm1", "log2", "log10", "log1p", "cbrt")},
    "exp2": lambda x: jnp.power(2, x),
    "exp10": lambda x: jnp.power(10, x),
    "rcbrt": lambda x: 1 / jnp.cbrt(x),
    "sinpi": _sinpi,
    "cospi": _cospi,
    "tanpi": lambda x: _sinpi(x) / _cospi(x),
    "logb": _logb,
}
OF_TWO: dict[str, Callable[[Array, Array], Array]] = {"atan2": jnp.atan2}
