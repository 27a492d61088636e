"""The longest path through a graph: on the host for one chip, which compiles nothing, and in JAX for many."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ptojax.cost.graph import Graph


def end_times(graph: Graph, durations: Sequence[float]) -> list[float]:
    """When each node ends. `durations` has one for each kind of work."""
    ends = [0.0] * len(graph.kinds)
    for node, (first, second, kind) in enumerate(zip(graph.first, graph.second, graph.kinds, strict=True)):
        a, b = ends[first], ends[second]
        ends[node] = (a if a > b else b) + durations[kind]
    return ends


def critical_path(graph: Graph, ends: Sequence[float]) -> list[int]:
    path, node = [], len(ends) - 1
    while node:
        path.append(node)
        first, second = graph.first[node], graph.second[node]
        node = first if ends[first] >= ends[second] else second
    return path


def length_function(graph: Graph) -> Callable[[Array], Any]:
    """From the durations, on the first axis, to when the last node ends."""
    steps, slots = _in_slots(graph)

    def scanned(durations: Array) -> Any:
        def step(ends: Array, indices: Any) -> tuple[Array, None]:
            first, second, kind, slot = indices
            end = jnp.maximum(_row(ends, first), _row(ends, second)) + _row(durations, kind)
            return lax.dynamic_update_index_in_dim(ends, end, slot, 0), None

        ends, _ = lax.scan(step, jnp.zeros((slots, *durations.shape[1:]), durations.dtype), tuple(steps))
        return ends[int(steps[3, -1])]

    # Left alone, vmap puts the batch first, and each step then touches a cache line for every chip.
    batch_last = jax.custom_batching.custom_vmap(scanned)
    batch_last.def_vmap(lambda size, is_batched, durations: _batch_first(batch_last(jnp.moveaxis(durations, 0, -1))))
    length = jax.custom_jvp(lambda durations: batch_last(durations))
    length.defjvp(lambda primals, tangents: jax.jvp(scanned, primals, tangents))
    return jax.jit(length)


def _row(array: Array, index: Array) -> Any:
    return lax.dynamic_index_in_dim(array, index, keepdims=False)


def _batch_first(lengths: Array) -> tuple[Array, bool]:
    return jnp.moveaxis(lengths, -1, 0), True


def _in_slots(graph: Graph) -> tuple[Any, int]:
    """The nodes with their ends kept in reused slots, so that a batch stays in cache and a gradient stays linear."""
    pairs = list(zip(graph.first, graph.second, strict=True))
    last_use = {earlier: node for node, pair in enumerate(pairs) for earlier in pair}
    slot_of, slots = [0], 1
    free: list[int] = []
    for node, pair in enumerate(pairs[1:], 1):
        free += [slot_of[earlier] for earlier in set(pair) if last_use[earlier] == node]
        slot_of.append(free.pop() if free else slots)
        slots = max(slots, slot_of[-1] + 1)
    table = np.array(slot_of)
    return np.array([table[graph.first], table[graph.second], graph.kinds, table], np.uint32)[:, 1:], slots
