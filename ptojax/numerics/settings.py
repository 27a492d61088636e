"""The settings of JAX that ptojax's own arithmetic is written for."""

from collections.abc import Iterator
from contextlib import contextmanager

import jax


@contextmanager
def usual_settings() -> Iterator[None]:
    """Users switch these to debug their own code, which must change nothing in ours. Only this thread is affected."""
    with (
        jax.disable_jit(False),
        jax.numpy_rank_promotion("allow"),
        jax.numpy_dtype_promotion("standard"),
        jax.debug_nans(False),  # unwritten memory is NaN
        jax.debug_infs(False),
        jax.transfer_guard("allow"),
    ):
        yield
