"""What the sweeps expect, worked out on bit patterns in integer arithmetic.

It imports nothing from the simulator and uses no float, so it shares no code and no float pitfall with what it checks.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ptojax.sweep.base.ieee import HALF, SINGLE

_FORMATS = {np.dtype(np.uint16): HALF, np.dtype(np.uint32): SINGLE}


def prelu(x: Array, slope: Array) -> Array:
    form, wide = _FORMATS[x.dtype], x.astype(jnp.int32)
    sign, magnitude = form.split(wide)
    is_positive = (sign == 0) & (magnitude > 0) & (magnitude <= form.infinity)
    return jnp.where(is_positive, wide, form.multiply(wide, slope.astype(jnp.int32))).astype(x.dtype)


def float_distance(a: Array, b: Array) -> Array:
    return _FORMATS[a.dtype].distance(a.astype(jnp.int32), b.astype(jnp.int32)).astype(a.dtype)


def int64_distance(a: tuple[Array, ...], b: tuple[Array, ...]) -> tuple[Array, Array]:
    """On low and high words, by the machine's own 64-bit arithmetic."""
    with jax.enable_x64(True):
        first, second = (high.astype(jnp.int64) << 32 | low.astype(jnp.int64) for low, high in (a, b))
        distance = lax.abs(first - second)
        return distance.astype(jnp.uint32), (distance >> 32).astype(jnp.uint32)


def broadcasts(rows: Array, scalar: Array | None, active: Array) -> Array:
    """Each row's first element, its last, and the scalar if there is one, in the active lanes."""
    sources = [rows[:, :1], rows[:, -1:], *([] if scalar is None else [scalar])]
    return jnp.stack([source * active.astype(rows.dtype) for source in sources])


def active_lanes(registers: Array, lanes: int) -> Array:
    """From mask registers of 32 bytes: whether each lane's first bit is set."""
    bits = registers[..., None] >> np.arange(0, 8, 256 // lanes, dtype=np.uint8) & 1 == 1
    return bits.reshape(*registers.shape[:-1], lanes)
