"""Runs a built-in sweep: its reference and its kernel in every configuration are one compiled function."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from ptojax.kernels.single import result_name
from ptojax.numerics.host import to_value
from ptojax.sweep.base.arrays import Arrays, Shape, Words, as_words, on_host, traced_arguments
from ptojax.sweep.base.counting import all_same, count
from ptojax.sweep.base.origins import Origin
from ptojax.sweep.base.subject import Job, RunConfig, Subject, Variant
from ptojax.sweep.base.tally import Tally
from ptojax.sweep.builtin.suite import FixedSweep
from ptojax.targets import Target

_ENGINES = frozenset(["graph"])


class BuiltInSubject(Subject, Variant):
    """It has no axes, so it is its own only variant."""

    def __init__(self, sweep: FixedSweep, targets: Sequence[Target] = ()) -> None:
        self._sweep, self.name, self.origin = sweep, sweep.name, Origin(None, sweep.name)
        self.cases, self.max_cases, self.most_at_once = sweep.cases, sweep.max_cases, sweep.most_at_once
        self.kernel, self.arguments, self.lanes = sweep.kernel, sweep.arguments, sweep.lanes
        self.instruction = sweep.instruction
        forms = (False, True) if sweep.has_lowering else (False,)
        self.chosen_targets = targets
        self.configs = [RunConfig(target, lowered) for target in targets or sweep.targets for lowered in forms]
        # Compiled as one, XLA would generate the inputs again inside everything that reads them.
        self._draw_chunk = jax.jit(jax.vmap(sweep.inputs, (None, 0)))
        self._run_chunk = jax.jit(self._run_cases, static_argnums=1)
        self._expected = jax.jit(partial(sweep.expected))

    def variant(self, number: int) -> Variant:
        return self

    def run(self, job: Job, cases: range, size: int) -> Tally:
        inputs = self._draw_chunk(np.uint32(job.seed), np.uint32(cases.start) + np.arange(size, dtype=np.uint32))
        # If XLA runs out of memory, this raises, where NumPy would wait for the arrays for ever.
        expected, results = jax.block_until_ready(self._run_chunk(inputs, size))
        if not _agree(expected, results):
            tally = count(cases, self.comparison, self._shaped(expected), list(map(self._shaped, results)), {})
            return replace(tally, engines=_ENGINES)
        return _passed(len(cases), *((name, (self._type(name, x), self._shapes[name])) for name, x in expected.items()))

    def draw(self, seed: int, case: int) -> Arrays:
        inputs = self._typed(self._draw_chunk(np.uint32(seed), np.array([case], np.uint32)))
        return {name: array[0, ...] for name, array in inputs.items()}

    def expected(self, inputs: Arrays) -> Arrays:
        return self._typed(self._expected(**{name: as_words(array) for name, array in inputs.items()}))

    def compared(self, written: Arrays) -> Arrays:
        return self._typed(self._sweep.outputs({name: to_value(array) for name, array in written.items()}))

    def inputs_at_lane(self, inputs: Arrays, output: str, lane: Shape) -> dict[str, Any]:
        return self._sweep.describe_lane(inputs, lane)

    def simplest(self, name: str) -> NDArray[Any]:
        dtype = self.arguments[name].dtype
        # An integer may be an index or an offset, of which only 0 is sure to be legal.
        return np.array([0] if dtype.kind in "iu" else [0, 1, -1]).astype(dtype)

    def _run_cases(self, inputs: dict[str, Words], size: int) -> tuple[Any, Any]:
        def run_case(inputs: dict[str, Words]) -> Any:
            arguments = traced_arguments(self.arguments, inputs)
            written = [config.apply(self.kernel, "graph")._launch((), arguments).run() for config in self.configs]
            expected = self._sweep.expected(**inputs)
            self._shapes = {name: words[0].shape for name, words in expected.items()}
            # Flat, or XLA would make an inner loop of each short row.
            return jax.tree.map(jnp.ravel, (expected, list(map(self._sweep.outputs, written))))

        chunk: tuple[Any, Any] = jax.vmap(run_case, axis_size=size)(inputs)
        return chunk

    def _shaped(self, flat: Mapping[str, Words]) -> Arrays:
        return {name: x.reshape(len(x), *self._shapes[name]) for name, x in self._typed(flat).items()}

    def _typed(self, arrays: Mapping[str, Words]) -> Arrays:
        return {name: on_host(words, self._type(name, words)) for name, words in arrays.items()}

    def _type(self, name: str, words: Words) -> np.dtype[Any]:
        """That of the tensor which holds it, or else unsigned."""
        size, tensor = len(words) * words[0].itemsize, self.arguments.get(name, self.arguments.get(result_name(name)))
        return np.dtype(tensor.dtype if tensor is not None and tensor.dtype.itemsize == size else f"u{size}")


def instruction_of(job: Job) -> str | None:
    """None unless it is the built-in sweep of one instruction."""
    return job.subject.instruction if isinstance(job.subject, BuiltInSubject) else None


@lru_cache(maxsize=16)
def _passed(cases: int, *outputs: tuple[str, tuple[np.dtype[Any], Shape]]) -> Tally:
    """Working it out would add a twentieth to a chunk's time."""
    return replace(all_same(cases, dict(outputs)), engines=_ENGINES)


def _agree(expected: Mapping[str, Words], results: Sequence[Mapping[str, Words]]) -> bool:
    """On a CPU, NumPy sees the arrays where they lie and is the quicker. Elsewhere they stay on their device."""
    equal = np.array_equal if jax.default_backend() == "cpu" else jnp.array_equal
    return all(all(map(equal, result[name], words)) for result in results for name, words in expected.items())
