"""Compiles a body, alone or as a loop that makes several trips in one call."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.typing import NDArray

from ptojax.engine.step.bodies import Body, evaluate, selected
from ptojax.engine.step.forwarding import Selection
from ptojax.numerics.bits import Value, reinterpret
from ptojax.numerics.dtypes import U32, UNSIGNED


class Link(NamedTuple):
    """What one trip has to do with the one before."""

    carries: tuple[tuple[int, Selection] | None, ...]
    """For each input, the value of the earlier trip that it is taken from, unless it comes from memory."""
    replaced: frozenset[int]
    """The outputs that go to the same places, so that only the last trip's matter."""


class Program(NamedTuple):
    """It holds no data, so it keys the compiled code.

    The code takes a row of words for each trip, and then the inputs, stacked by trip. A row holds the number of trips,
    the sizes and the scalars. It gives the outputs, stacked too, and whether a step has failed if one can.
    """

    body: Body
    outputs: tuple[int, ...]
    sizes: tuple[int | None, ...]
    """Those that are fixed, and None for the others."""
    most_trips: int = 1
    link: Link | None = None

    @property
    def can_fail(self) -> bool:
        return any(function.can_fail for function in self.body.functions)

    def is_carried(self, position: int) -> bool:
        return bool(self.link and self.link.carries[position])


def compiled(program: Program, words: NDArray[np.uint32], inputs: list[NDArray[Any]]) -> Callable[..., Any]:
    code: Callable[..., Any] = jax.jit(partial(_run, program)).lower(words, *inputs).compile()
    return code


def _run(program: Program, words: Array, *inputs: Array) -> list[Array]:
    trip = partial(_trip, program)
    if program.link:
        outputs, has_failed = _loop(program, program.link, jax.jit(trip), words, inputs)
    else:
        results, _, has_failed = trip(words[0], [x[0] for x in inputs])
        outputs = [x[None] for x in results]
    return [*outputs, has_failed] if program.can_fail else outputs


def _trip(program: Program, words: Array, inputs: list[Array]) -> tuple[list[Array], dict[int, Array], Array]:
    """The outputs, the inputs that it carries to the next trip, and whether it has failed."""
    body, sizes = program.body, enumerate(program.sizes, 1)
    given = [reinterpret(x, UNSIGNED[node.size]) for x, node in zip(inputs, body.inputs, strict=True)]
    counts = [words[position].astype(jnp.int32) if size is None else size for position, size in sizes]
    values, has_failed = evaluate(body, given, counts, words[1 + len(counts) :])
    carried = {
        position: _plain(selected(values[carry[0]], carry[1], body.inputs[position].box))
        for position, carry in enumerate(program.link.carries if program.link else ())
        if carry
    }
    return [_plain(values[x]) for x in program.outputs], carried, jnp.asarray(has_failed)


def _loop(
    program: Program, link: Link, trip: Any, words: Array, inputs: tuple[Array, ...]
) -> tuple[list[Array], Array]:
    def next_trip(number: Array, state: Any) -> Any:
        outputs, carried, has_failed = state
        entry = partial(lax.dynamic_index_in_dim, index=number, keepdims=False, allow_negative_indices=False)
        results, carried, fails = trip(
            entry(words), [carried[i] if i in carried else entry(x) for i, x in enumerate(inputs)]
        )
        put = partial(lax.dynamic_update_index_in_dim, index=number, axis=0, allow_negative_indices=False)
        stacked = [new[None] if len(old) == 1 else put(old, new) for old, new in zip(outputs, results, strict=True)]
        return stacked, carried, has_failed | fails

    firsts = [x[0] for x in inputs]
    shapes = zip(program.outputs, trip.eval_shape(words[0], firsts)[0], strict=True)
    empty = [jnp.zeros((1 if value in link.replaced else program.most_trips, *x.shape), x.dtype) for value, x in shapes]
    carried = {position: x for position, x in enumerate(firsts) if link.carries[position]}
    outputs, _, has_failed = lax.fori_loop(0, words[0, 0].astype(jnp.int32), next_trip, (empty, carried, False))
    return outputs, has_failed


def _plain(value: Value) -> Array:
    """A 64-bit element becomes two words."""
    plain = value if isinstance(value, Array) else reinterpret(value, U32)
    assert isinstance(plain, Array)
    return plain
