"""The formulas of the rarer float functions, by name, for `functions.rounded_once`. None overflows in f64."""

import math
from collections.abc import Callable

import jax.numpy as jnp
from jax import Array, lax
from jax.scipy import special


def _sinpi(x: Array) -> Array:
    """Whole half turns are taken off first, which is exact."""
    whole = jnp.round(x)
    return jnp.where(whole % 2 == 0, 1, -1) * jnp.sin(math.pi * (x - whole))


def _cospi(x: Array) -> Array:
    whole = jnp.round(x)
    return jnp.where(whole % 2 == 0, 1, -1) * jnp.sin(math.pi * (0.5 - abs(x - whole)))


def _logb(x: Array) -> Array:
    return jnp.where(x == 0, -jnp.inf, jnp.where(jnp.isfinite(x), jnp.frexp(x)[1] - 1, abs(x))).astype(x.dtype)


def _erfcx(x: Array) -> Array:
    """From 25 on, the product would overflow, and three terms of its series are enough."""
    near, far = jnp.minimum(x, 25), jnp.maximum(x, 25)
    series = (1 - (0.5 - 0.75 / far**2) / far**2) / (far * math.sqrt(math.pi))
    return jnp.where(x < 25, jnp.exp(near * near) * lax.erfc(near), series)


def _tgamma(x: Array) -> Array:
    sign = jnp.where(x == 0, jnp.copysign(1, x), jnp.where((x > 0) | (jnp.floor(x) % 2 == 0), 1, -1))
    return jnp.where((x < 0) & (x == jnp.floor(x)), jnp.nan, sign * jnp.exp(lax.lgamma(x)))


def _bessel(scaled: Callable[[Array], Array]) -> Callable[[Array], Array]:
    """Past 700 the result is infinite in every type anyway."""
    return lambda x: scaled(jnp.clip(x, -700, 700)) * jnp.exp(jnp.minimum(abs(x), 700))


def _norm(*parts: Array) -> Array:
    return jnp.sqrt(sum(x * x for x in parts))


def _remainder(a: Array, b: Array) -> Array:
    """To the nearest multiple of `b`, or the even one of two."""
    size, rest = abs(b), lax.rem(abs(a), 2 * abs(b))
    rest = jnp.where(rest <= size / 2, rest, jnp.where(rest < 1.5 * size, rest - size, rest - 2 * size))
    return jnp.where(jnp.signbit(a), -rest, rest)


FORMULAS: dict[int, dict[str, Callable[..., Array]]] = {
    1: {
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
        "erf": lax.erf,
        "erfc": lax.erfc,
        "erfcx": _erfcx,
        "erfinv": lax.erf_inv,
        "erfcinv": lambda x: -special.ndtri(x / 2) / math.sqrt(2),
        "normcdf": special.ndtr,
        "normcdfinv": special.ndtri,
        "lgamma": lax.lgamma,
        "tgamma": _tgamma,
        "cyl_bessel_i0": _bessel(lax.bessel_i0e),
        "cyl_bessel_i1": _bessel(lax.bessel_i1e),
    },
    2: {
        "atan2": jnp.atan2,
        "hypot": _norm,
        "rhypot": lambda a, b: 1 / _norm(a, b),
        "remainder": _remainder,
        "scalbn": lambda x, power: x * jnp.power(2, jnp.clip(power, -400, 400)),
    },
    3: {"norm3d": _norm, "rnorm3d": lambda *parts: 1 / _norm(*parts)},
    4: {"norm4d": _norm, "rnorm4d": lambda *parts: 1 / _norm(*parts)},
}
"""By their number of operands."""
