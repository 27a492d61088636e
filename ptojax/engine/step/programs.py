"""Compiles a body, alone or as a loop that makes several trips in one call."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from numpy.typing import NDArray

from ptojax.engine.step.bodies import Body, Input, Term, Trip
from ptojax.numerics.bits import Value, reinterpret
from ptojax.numerics.dtypes import U32, UNSIGNED


class Link(NamedTuple):
    """What one trip has to do with the one before."""

    carries: frozenset[tuple[Input, Term]]
    """The inputs that are taken from the earlier trip, and not from memory."""
    replaced: frozenset[Term]
    """The outputs that go to the same places, so that only the last trip's matter."""

    @property
    def carried(self) -> dict[Input, Term]:
        return dict(self.carries)


class Program(NamedTuple):
    """It holds no data, so it keys the compiled code.

    The code takes a row of words for each trip, and then the inputs, stacked by trip. A row holds the number of trips,
    the sizes and the scalars. It gives the outputs, stacked too, and whether a step has failed if one can.
    """

    body: Body
    inputs: tuple[Input, ...]
    outputs: tuple[Term, ...]
    sizes: tuple[int | None, ...]
    """Those that are fixed, and None for the others."""
    scalar_words: int
    most_trips: int = 1
    link: Link = Link(frozenset(), frozenset())

    @property
    def can_fail(self) -> bool:
        return any(function.can_fail for function in self.body.functions)


def compiled(program: Program, operands: list[NDArray[Any]]) -> Callable[..., Any]:
    code: Callable[..., Any] = jax.jit(partial(_run, program)).lower(*operands).compile()
    return code


def _run(program: Program, words: Array, *inputs: Array) -> list[Array]:
    if program.most_trips > 1:
        outputs, has_failed = _loop(program, words, inputs)
    else:
        results, _, has_failed = _trip(program, words[0], [x[0] for x in inputs])
        outputs = [x[None] for x in results]
    return [*outputs, has_failed] if program.can_fail else outputs


def _trip(program: Program, words: Array, inputs: list[Array]) -> tuple[list[Array], dict[int, Array], Array]:
    """The outputs, the inputs that it carries to the next trip, by position, and whether it has failed."""
    given = {node: reinterpret(x, UNSIGNED[node.size]) for node, x in zip(program.inputs, inputs, strict=True)}
    sizes = [words[i].astype(jnp.int32) if size is None else size for i, size in enumerate(program.sizes, 1)]
    trip, carries = Trip(program.body, given, sizes, words[1 + len(sizes) :]), program.link.carried
    carried = {i: _plain(trip.value(carries[x])) for i, x in enumerate(program.inputs) if x in carries}
    return [_plain(trip.value(x)) for x in program.outputs], carried, jnp.asarray(trip.has_failed)


def _loop(program: Program, words: Array, inputs: tuple[Array, ...]) -> tuple[list[Array], Array]:
    trip, firsts = jax.jit(partial(_trip, program)), [x[0] for x in inputs]

    def next_trip(number: Array, state: Any) -> Any:
        outputs, carried, has_failed = state
        entry = partial(lax.dynamic_index_in_dim, index=number, keepdims=False, allow_negative_indices=False)
        put = partial(lax.dynamic_update_index_in_dim, index=number, axis=0, allow_negative_indices=False)
        given = [carried[i] if i in carried else entry(x) for i, x in enumerate(inputs)]
        results, carried, fails = trip(entry(words), given)
        stacked = [new[None] if len(old) == 1 else put(old, new) for old, new in zip(outputs, results, strict=True)]
        return stacked, carried, has_failed | fails

    results, carried, _ = trip.eval_shape(words[0], firsts)
    counts = (1 if term in program.link.replaced else program.most_trips for term in program.outputs)
    empty = [jnp.zeros((count, *x.shape), x.dtype) for count, x in zip(counts, results, strict=True)]
    start = empty, {i: firsts[i] for i in carried}, False
    outputs, _, has_failed = lax.fori_loop(0, words[0, 0].astype(jnp.int32), next_trip, start)
    return outputs, has_failed


def _plain(value: Value) -> Array:
    """A 64-bit element becomes two words."""
    plain = value if isinstance(value, Array) else reinterpret(value, U32)
    assert isinstance(plain, Array)
    return plain
