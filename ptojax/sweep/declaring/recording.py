"""A kernel that is recorded once, without its cases' data, and then runs any chunk of them in lockstep."""

from collections.abc import Collection, Mapping
from typing import Any

import jax
import numpy as np
from jax.extend.core import jaxpr_as_fun
from numpy.typing import NDArray

from ptojax.engine.step.lockstep import Lockstep
from ptojax.isa.operands import Scalar
from ptojax.isa.regions import ceil_div
from ptojax.launch.kernel import Kernel
from ptojax.launch.reader import stored_by
from ptojax.numerics.bits import poisoned
from ptojax.numerics.convert import nearest
from ptojax.numerics.host import to_numpy, to_value
from ptojax.numerics.settings import usual_settings
from ptojax.sweep.base.arrays import Arrays, Words, as_words, on_host, to_words, traced_arguments


class Recording:
    def __init__(self, kernel: Kernel, arguments: Mapping[str, Any], inputs: Collection[str]) -> None:
        """It raises if the kernel is faulty, or steers by its data.

        Scalar inputs are traced, which gives the function from them to the instructions' scalar operands.
        """
        scalars = {name: x for name, x in arguments.items() if name in inputs and x.shape == ()}

        def record(words: dict[str, Words]) -> list[Words]:
            launch = kernel._launch((), {**arguments, **traced_arguments(scalars, words)})
            instrs = launch.trace.runnable().instrs
            self.length, self._tensors = len(instrs), launch._tensors
            stored = stored_by(instrs.distinct_rows())
            self._results = [memory for memory in self._tensors if memory in stored]
            with usual_settings():
                self._lockstep = Lockstep(instrs, launch._mode)
                return list(map(_as_taken, self._lockstep.varying))

        self._scalars = sorted(scalars)
        zeros = {name: as_words(np.zeros((), x.dtype)) for name, x in scalars.items()}
        self._operands: Any = jax.make_jaxpr(record)(zeros) if scalars else record({})
        self._input_names = {id(x): name for name, x in arguments.items() if name in inputs}
        self.prints = self._lockstep.prints

    @usual_settings()
    def run(self, inputs: Arrays, cases: int, size: int) -> Arrays:
        """The tensors written, with a row for each case. Chunks of one `size` share their compiled code."""
        width, scalars, parts = self._lockstep.width(size), self._scalar_operands(inputs, size), []
        for start in range(0, cases, width):
            rows = slice(start, min(start + width, cases))
            tensors = {memory: self._contents(x, inputs, rows) for memory, x in self._tensors.items()}
            given = [x[rows] for x in scalars]
            parts.append(self._lockstep.run(tensors, given, self._results, rows.stop - start, width))
        joined = parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
        return {str(memory.owner): array for memory, array in zip(self._results, joined, strict=True)}

    def _contents(self, tensor: Any, inputs: Arrays, rows: slice) -> NDArray[Any]:
        if id(tensor) in self._input_names:
            return inputs[self._input_names[id(tensor)]][rows]
        is_output = isinstance(tensor, jax.ShapeDtypeStruct)
        return (poisoned(tensor.shape, tensor.dtype) if is_output else to_numpy(tensor))[None]

    def _scalar_operands(self, inputs: Arrays, size: int) -> list[NDArray[Any]]:
        """One operation at a time, since those are compiled once for all variants."""
        if not (varying := self._lockstep.varying):
            return []
        size = 1 << (size - 1).bit_length()
        words = (word for name in self._scalars for word in as_words(np.resize(inputs[name], size)))
        results = iter(jax.vmap(jaxpr_as_fun(self._operands), axis_size=size)(*words))
        return [on_host(tuple(next(results) for _ in range(ceil_div(x.dtype.size, 4))), x.dtype.numpy) for x in varying]


def _as_taken(scalar: Scalar) -> Words:
    """A traced number may be wider than the instruction's type."""
    value = to_value(scalar.value)
    return to_words(value if value.dtype == scalar.dtype.numpy else nearest(value, scalar.dtype, flush=False))
