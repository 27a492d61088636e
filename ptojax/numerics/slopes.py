"""Derivatives in which zero times anything is zero, so that a lane that nothing uses cannot spoil a gradient.

Reverse mode sends a zero back into a discarded lane. A plain product with that lane's infinite or undefined slope would
make it NaN. The product here must be linear to JAX and yet test its factors, which takes a primitive.
"""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.custom_derivatives import SymbolicZero
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

Slopes: TypeAlias = Callable[..., tuple[Any, ...]]
"""From a result and its operands, all as f32, the partial derivative by each operand."""


def product(a: Any, b: Any) -> Array:
    """`a * b` in f32, but zero if either is."""
    result: Array = _PRODUCT.bind(*jnp.broadcast_arrays(*(lax.convert_element_type(x, jnp.float32) for x in (a, b))))
    return result


@jax.custom_jvp
def matrix_product(a: Array, b: Array) -> Array:
    """`a @ b` in f32. A result made from NaN or infinity has NaN slopes, which count only if that result is used."""
    return jnp.matmul(a, b, precision=lax.Precision.HIGHEST)


@partial(matrix_product.defjvp, symbolic_zeros=True)
def _product_rule(primals: tuple[Array, Array], tangents: tuple[Any, Any]) -> tuple[Array, Array]:
    a, b = (jnp.where(jnp.isfinite(x), x, 0) for x in primals)
    pairs = [pair for pair in ((tangents[0], b), (a, tangents[1])) if SymbolicZero not in map(type, pair)]
    total = reduce(jnp.add, (jnp.matmul(*pair, precision=lax.Precision.HIGHEST) for pair in pairs))
    is_finite = jnp.isfinite(primals[0]).all(1)[:, None] & jnp.isfinite(primals[1]).all(0)[None]
    return matrix_product(*primals), product(jnp.where(is_finite, 1, jnp.nan), total)


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def with_slopes(slopes: Slopes, bits: Array, *operands: Array) -> Array:
    """The float with these bits, as a function of `operands`, whose type it has."""
    return lax.bitcast_convert_type(bits, operands[0].dtype)


def _chain_rule(slopes: Slopes, primals: tuple[Array, ...], tangents: tuple[Any, ...]) -> tuple[Array, Array]:
    result = with_slopes(slopes, *primals)
    numbers = [x.astype(jnp.float32) for x in (result, *primals[1:])]
    moving = [(position, x) for position, x in enumerate(tangents[1:]) if type(x) is not SymbolicZero]
    terms = [product(_lane_by_lane(partial(_one_of, slopes, position), *numbers), x) for position, x in moving]
    total = reduce(jnp.add, terms) if terms else jnp.zeros((), jnp.float32)
    return result, jnp.broadcast_to(total, result.shape).astype(result.dtype)


def _one_of(slopes: Slopes, position: int, *numbers: Array) -> Array:
    return jnp.asarray(slopes(*numbers)[position], jnp.float32)


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _lane_by_lane(formula: Callable[..., Array], *operands: Array) -> Array:
    """A lanewise formula in plain JAX. Its derivatives of every order multiply by `product`."""
    return formula(*jnp.broadcast_arrays(*operands))


@_lane_by_lane.defjvp
def _lane_rule(formula: Callable[..., Array], primals: tuple[Array, ...], tangents: Any) -> tuple[Array, Array]:
    def slope(position: int, *operands: Array) -> Array:
        def of_one(x: Array) -> Array:
            return formula(*operands[:position], x, *operands[position + 1 :])

        result: Array = jax.jvp(of_one, (operands[position],), (jnp.ones_like(operands[position]),))[1]
        return result

    terms = (product(_lane_by_lane(partial(slope, position), *primals), x) for position, x in enumerate(tangents))
    return _lane_by_lane(formula, *primals), reduce(jnp.add, terms)


def product_along(x: Array, axis: int) -> Array:
    """For its derivative: `jnp.prod` in f32, keeping the axis."""
    factors = jnp.moveaxis(x.astype(jnp.float32), axis, 0)
    while len(factors) > 1:
        half = len(factors) // 2
        pairs = _lane_by_lane(jnp.multiply, factors[:half], factors[half : 2 * half])
        factors = jnp.concatenate([pairs, factors[2 * half :]])
    return jnp.moveaxis(factors, 0, axis).astype(x.dtype)


def _absorbing(a: Array, b: Array) -> Array:
    return jnp.where((a == 0) | (b == 0), 0, a * b)


def _transposed(cotangent: Any, a: Any, b: Any) -> tuple[Array | None, Array | None]:
    if isinstance(cotangent, ad.Zero):
        return None, None
    return (product(cotangent, b), None) if ad.is_undefined_primal(a) else (None, product(a, cotangent))


def _batched(operands: tuple[Array, ...], axes: tuple[int | None, ...]) -> tuple[Array, int]:
    leading = (x if axis is None else jnp.moveaxis(x, axis, 0) for x, axis in zip(operands, axes, strict=True))
    return product(*leading), 0


with_slopes.defjvp(_chain_rule, symbolic_zeros=True)
_PRODUCT = Primitive("ptojax_product")
_PRODUCT.def_impl(_absorbing)
_PRODUCT.def_abstract_eval(lambda a, b: a)
mlir.register_lowering(_PRODUCT, mlir.lower_fun(_absorbing, multiple_results=False))
ad.defjvp(_PRODUCT, lambda tangent, a, b: product(tangent, b), lambda tangent, a, b: product(a, tangent))
ad.primitive_transposes[_PRODUCT] = _transposed
batching.primitive_batchers[_PRODUCT] = _batched
