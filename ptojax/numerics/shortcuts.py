"""A faster way to a function's values, which leaves its derivatives as they are."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias, TypeVar

import jax
from jax import Array
from jax.custom_derivatives import SymbolicZero
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

_Results = TypeVar("_Results")
_Flat: TypeAlias = Callable[..., list[Array]]


def with_shortcut(
    plain: Callable[..., _Results], shortcut: Callable[..., _Results], operands: Sequence[Any], like: Any
) -> _Results:
    """`shortcut(*operands)`, which must have the bits of `plain(*operands)` and the shapes and types of `like`.

    Differentiating it differentiates `plain`. Only the one that is needed is ever traced.
    """
    (leaves, structure), (examples, result_structure) = jax.tree.flatten(operands), jax.tree.flatten(like)

    def flat(function: Callable[..., _Results]) -> _Flat:
        return lambda *leaves: jax.tree.leaves(function(*jax.tree.unflatten(structure, leaves)))

    types = tuple((x.shape, x.dtype) for x in examples)
    values = _EITHER.bind(*leaves, plain=flat(plain), shortcut=flat(shortcut), types=types)
    results: _Results = jax.tree.unflatten(result_structure, values)
    return results


def _by_shortcut(*operands: Array, shortcut: _Flat, **_: Any) -> list[Array]:
    return shortcut(*operands)


def _types(*_: Any, types: tuple[Any, ...], **functions: _Flat) -> list[Any]:
    return [jax.core.ShapedArray(shape, dtype) for shape, dtype in types]


def _batched(
    operands: Sequence[Array], axes: Sequence[int | None], *, types: tuple[Any, ...], **functions: _Flat
) -> tuple[list[Array], list[int]]:
    count = next(x.shape[axis] for x, axis in zip(operands, axes, strict=True) if axis is not None)
    mapped = {name: jax.vmap(function, tuple(axes)) for name, function in functions.items()}
    types = tuple(((count, *shape), dtype) for shape, dtype in types)
    return _EITHER.bind(*operands, types=types, **mapped), [0] * len(types)


def _derivative(primals: Sequence[Array], tangents: Sequence[Any], *, plain: _Flat, **_: Any) -> tuple[Any, Any]:
    """A result that no tangent reaches gets a symbolic zero, so that `refuse_gradient` still lets it pass."""
    moving = {position: x for position, x in enumerate(tangents) if not isinstance(x, ad.Zero)}
    reached: set[int] = set()

    def of_moving(given: dict[int, Array]) -> list[Array]:
        return _watched(reached.update, plain(*(given.get(position, x) for position, x in enumerate(primals))))

    results, slopes = jax.jvp(of_moving, ({position: primals[position] for position in moving},), (moving,))
    zeros = (ad.Zero(jax.typeof(x).to_tangent_aval()) for x in results)
    return results, [slopes[position] if position in reached else zero for position, zero in enumerate(zeros)]


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _watched(report: Callable[[Any], None], values: list[Array]) -> list[Array]:
    """The same values. Differentiating it reports the positions of those that have a tangent."""
    return values


@partial(_watched.defjvp, symbolic_zeros=True)
def _report_tangents(report: Callable[[Any], None], primals: Any, tangents: Any) -> tuple[Any, Any]:
    report(position for position, x in enumerate(tangents[0]) if not isinstance(x, SymbolicZero))
    return primals[0], tangents[0]


# A primitive, since `custom_jvp` under `vmap` needs both functions to batch their results alike.
_EITHER = Primitive("ptojax_shortcut")
_EITHER.multiple_results = True
_EITHER.def_impl(_by_shortcut)
_EITHER.def_abstract_eval(_types)
mlir.register_lowering(_EITHER, mlir.lower_fun(_by_shortcut, multiple_results=True))
ad.primitive_jvps[_EITHER] = _derivative
batching.primitive_batchers[_EITHER] = _batched
