"""Runs a sweep in chunks, comparing on the device."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial, reduce
from time import perf_counter
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from ptojax.numerics.bits import poison
from ptojax.numerics.dtypes import find_dtype
from ptojax.numerics.int64 import Int64Pair
from ptojax.sweep.inputs import Words, from_words
from ptojax.sweep.suite import Sweep
from ptojax.targets import Target

CHUNK_LANES = 1 << 18
_THREADS = 2


class Reading(NamedTuple):
    """One way to run a sweep's kernel."""

    target: Target
    lowered: bool

    def __str__(self) -> str:
        return f"{self.target} {'lowered' if self.lowered else 'direct'}"


@dataclass(frozen=True)
class Mismatch:
    """The first lane on which a reading differs from the reference. Values are bit patterns."""

    case: int
    output: str
    lane: tuple[int, ...]
    inputs: dict[str, np.unsignedinteger[Any]]
    expected: np.unsignedinteger[Any]
    results: dict[Reading, np.unsignedinteger[Any]]


@dataclass(frozen=True)
class Outcome:
    sweep: Sweep
    cases: int
    mismatches: int
    """Lanes on which any reading differs from the reference."""
    first_bad_case: int | None
    first_mismatch: Mismatch | None
    """None also if the bad case came out right when it was run again to show its values."""
    seconds: float
    compile_seconds: float

    @property
    def elements(self) -> int:
        return self.cases * self.sweep.lanes


class _Case(NamedTuple):
    expected: dict[str, Words]
    results: list[dict[str, Words]]
    differs: dict[str, Array]


def run_sweep(sweep: Sweep, cases: range, seed: int, progress: Callable[[int], None] = lambda done: None) -> Outcome:
    """`progress` is told how many cases each finished chunk held."""
    size = max(1, min(len(cases), CHUNK_LANES // sweep.lanes, sweep.most_at_once))
    run_chunk = jax.vmap(partial(_run_case, sweep), axis_size=size)

    def make_chunk(seed: Array, first: Array) -> dict[str, Words]:
        return jax.vmap(partial(sweep.inputs, seed))(first + jnp.arange(size, dtype=jnp.uint32))

    def count_chunk(inputs: dict[str, Words]) -> Any:
        return sum(lanes.reshape(size, -1).sum(1) for lanes in run_chunk(inputs).differs.values())

    # Compiled as one, XLA would generate the inputs again inside everything that reads them.
    started = perf_counter()
    maker = jax.jit(make_chunk).lower(np.uint32(0), np.uint32(0))
    with ThreadPoolExecutor(1) as pool:
        compiling = pool.submit(maker.compile)
        counter = jax.jit(count_chunk).lower(maker.out_info)
        count, make = counter.compile(), compiling.result()
    compile_seconds, started = perf_counter() - started, perf_counter()

    def bad_lanes(first: int) -> NDArray[Any]:
        return np.asarray(count(make(np.uint32(seed), np.uint32(first))))[: cases.stop - first]

    mismatches, bad_chunk, bad_case = 0, 0, None
    firsts = range(cases.start, cases.stop, size)
    for first, counts in zip(firsts, _in_parallel(bad_lanes, firsts), strict=True):
        if bad_case is None and counts.any():
            bad_chunk, bad_case = first, first + int(np.flatnonzero(counts)[0])
        mismatches += int(counts.sum())
        progress(len(counts))
    seconds = perf_counter() - started

    mismatch = None
    if bad_case is not None:
        inputs = make(np.uint32(seed), np.uint32(bad_chunk))
        values = jax.tree.map(lambda x: np.asarray(x)[bad_case - bad_chunk], (inputs, jax.jit(run_chunk)(inputs)))
        mismatch = _mismatch(sweep, bad_case, *values)
    return Outcome(sweep, len(cases), mismatches, bad_case, mismatch, seconds, compile_seconds)


def readings(sweep: Sweep) -> list[Reading]:
    return [Reading(target, lowered) for target in sweep.targets for lowered in (False, True)[: 1 + sweep.has_lowering]]


def _run_case(sweep: Sweep, inputs: dict[str, Words]) -> _Case:
    expected, arguments = sweep.expected(**inputs), dict(sweep.arguments)
    for name, tensor in sweep.arguments.items():
        if name in inputs or isinstance(tensor, jax.ShapeDtypeStruct):
            dtype = find_dtype(tensor.dtype)
            arguments[name] = from_words(inputs[name], dtype) if name in inputs else poison(tensor.shape, dtype)
    results = [
        sweep.outputs(sweep.kernel.on(target.name, engine="graph", lowered=lowered)(**arguments))
        for target, lowered in readings(sweep)
    ]

    def differs(name: str) -> Array:
        pairs = (pair for result in results for pair in zip(result[name], expected[name], strict=True))
        return reduce(jnp.logical_or, (got != want for got, want in pairs))

    return _Case(expected, results, {name: differs(name) for name in expected})


def _in_parallel(function: Callable[[int], NDArray[Any]], items: range) -> Iterator[NDArray[Any]]:
    """Like `ThreadPoolExecutor.map`, but only a few items ahead, so memory does not grow with their number."""
    started: deque[Future[NDArray[Any]]] = deque()
    with ThreadPoolExecutor(_THREADS) as pool:
        for item in items:
            started.append(pool.submit(function, item))
            if len(started) > 2 * _THREADS:
                yield started.popleft().result()
        yield from (future.result() for future in started)


def _mismatch(sweep: Sweep, number: int, given: dict[str, Words], case: _Case) -> Mismatch | None:
    output = next((name for name, lanes in case.differs.items() if lanes.any()), None)
    if output is None:
        return None
    lane = tuple(map(int, np.argwhere(case.differs[output])[0]))
    inputs = sweep.describe_lane({name: _joined(words) for name, words in given.items()}, lane)
    results = {reading: _joined(x[output])[lane] for reading, x in zip(readings(sweep), case.results, strict=True)}
    return Mismatch(number, output, lane, inputs, _joined(case.expected[output])[lane], results)


def _joined(words: Words) -> NDArray[Any]:
    return Int64Pair(words[0], words[1], signed=False).to_numpy() if len(words) == 2 else np.asarray(words[0])
