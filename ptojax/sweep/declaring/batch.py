"""A kernel over a chunk of cases on the graph engine."""

from collections.abc import Callable, Hashable, Mapping
from copy import copy
from functools import lru_cache
from typing import Any

import jax
import numpy as np

from ptojax.launch.kernel import Kernel
from ptojax.numerics.host import to_value
from ptojax.sweep.base.arrays import Arrays, Words, as_words, on_host, to_words, traced_arguments


@lru_cache(maxsize=64)
def _conversions(tensors: Hashable, size: int) -> tuple[Callable[..., Any], Callable[..., dict[str, Words]]]:
    """From words to a kernel's tensors, and back.

    Their compiled code goes when the entry does. JAX would keep that of bare operations for every shape.
    """
    to_tensors = jax.jit(lambda inputs, shapes: traced_arguments(dict(shapes), inputs), static_argnums=1)
    return to_tensors, jax.jit(lambda written: {name: to_words(to_value(x)) for name, x in written.items()})


class Batch:
    def __init__(
        self, kernel: Kernel, arguments: Mapping[str, Any], size: int, is_specialised: bool, tensors: Hashable
    ) -> None:
        """A launch that `is_specialised` is compiled for its own valid sizes and constants.

        Otherwise it is recorded anew for each chunk, with no `jit` around it. The engine then takes valid sizes and
        scalars at run time, so all launches that differ only in them meet the same compiled code. `tensors` gives the
        shapes and types.
        """
        self._kernel, self._arguments, self._size = copy(kernel), arguments, size
        self._kernel._options = kernel._options._replace(specialise=is_specialised)
        self._to_tensors, self._to_words = _conversions(tensors, size)
        self._types: dict[str, Any] = {}
        batched = jax.vmap(self._launch, axis_size=size)
        self._run = jax.jit(batched) if is_specialised else batched

    def __call__(self, inputs: Arrays) -> Arrays:
        """A short chunk is padded, and so are its results."""
        padded = {
            name: x if len(x) == self._size else np.resize(x, (self._size, *x.shape[1:])) for name, x in inputs.items()
        }
        written = self._run({name: as_words(array) for name, array in padded.items()})
        jax.block_until_ready(written)  # which raises if XLA runs out of memory, where NumPy would wait for ever
        return {name: on_host(words, self._types[name]) for name, words in written.items()}

    def _launch(self, inputs: dict[str, Words]) -> dict[str, Words]:
        shapes = tuple((name, x) for name, x in self._arguments.items() if isinstance(x, jax.ShapeDtypeStruct))
        written = self._kernel._launch((), {**self._arguments, **self._to_tensors(inputs, shapes)}).run()
        self._types |= {name: array.dtype for name, array in written.items()}
        return self._to_words(written)
