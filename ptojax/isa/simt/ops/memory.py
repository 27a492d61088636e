"""Loads, stores and atomics, and what puts them in order."""

from collections.abc import Callable
from functools import partial

import jax.numpy as jnp
from jax import Array

from ptojax.isa.simt.ops.casts import resized
from ptojax.isa.simt.ops.floats import extreme
from ptojax.isa.simt.ops.integers import as_sign
from ptojax.isa.simt.record import STORED, ThreadOp
from ptojax.numerics import elements
from ptojax.numerics.bits import Value, dtype_of, select, to_bits
from ptojax.numerics.dtypes import FLOATS, I32, I64, DType
from ptojax.numerics.int64 import on_integers

SLOT_COUNT, SLOT_PITCH = 123, 512
"""Each thread has so many words to keep for the next launch, and the next thread's lie so many bytes further on."""
_WORDS = (I32, I64)


def _slot(*, slot: int, size: int, lanes: int) -> Value:
    """Its offset, in elements of `size` bytes."""
    return resized((jnp.arange(lanes, dtype=jnp.int32) * SLOT_PITCH + 4 * slot) // size, I64, "signed")


def _atomic(name: str, update: Callable[..., Value], types: tuple[DType, ...] = (*_WORDS, *FLOATS)) -> ThreadOp:
    def meaning(old: Value, *given: Value, sign: str, flush: bool) -> Value:
        return as_sign(update, sign, old, *given, flush=flush)

    return ThreadOp(name, "lTT>T" if update is _swap else "lT>T", types, meaning, "memory", "atomic", ("sign",))


def _of_integers(name: str, update: Callable[[Array, Array], Array]) -> ThreadOp:
    return _atomic(name, lambda old, given, flush: on_integers(update, old, given), _WORDS)


def _swap(old: Value, expected: Value, new: Value, *, flush: bool) -> Value:
    """Floats are compared by their bits."""
    compared = (to_bits(jnp.asarray(x)) if dtype_of(x).is_float else x for x in (old, expected))
    return select(jnp.asarray(on_integers(jnp.equal, *compared)), new, old)


FAMILY = (
    ThreadOp("ptojax.slot", ">l", (), _slot, "none", "position", ("slot", "size")),
    ThreadOp("pto.load", "l>R", (), None, "memory", "load", results=STORED),
    ThreadOp("pto.store", "lT>", STORED, None, "memory", "store"),
    _atomic("pto.atomic_exch", lambda old, given, flush: given),
    _atomic("pto.atomic_cas", _swap),
    _atomic("pto.atomic_add", elements.add),
    _atomic("pto.atomic_sub", elements.subtract),
    _atomic("pto.atomic_min", partial(extreme, is_max=False)),
    _atomic("pto.atomic_max", partial(extreme, is_max=True)),
    _of_integers("pto.atomic_and", jnp.bitwise_and),
    _of_integers("pto.atomic_or", jnp.bitwise_or),
    _of_integers("pto.atomic_xor", jnp.bitwise_xor),
    _of_integers("ptojax.atomic_inc", lambda old, limit: jnp.where(old >= limit, 0, old + 1)),
    _of_integers("ptojax.atomic_dec", lambda old, limit: jnp.where((old == 0) | (old > limit), limit, old - 1)),
    ThreadOp("pto.syncthreads", ">", (), None, "barrier", "barrier"),
    ThreadOp("pto.threadfence", ">", (), None, "barrier", "fence"),
    ThreadOp("pto.threadfence_block", ">", (), None, "simple", "fence"),
)
