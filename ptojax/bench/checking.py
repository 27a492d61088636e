"""What a long trace takes in memory, and what `check` costs beside recording it."""

import gc
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from math import ceil
from time import process_time
from typing import Any

from ptojax.bench.measure import Benchmark, Measurement
from ptojax.check import findings
from ptojax.kernels import gemm, softmax
from ptojax.launch.kernel import Kernel

INSTRUCTIONS, GROWTH, RUNS = 100_000, 4, 3
_TRIAL = 24
_Sized = Callable[[int], tuple[Kernel, dict[str, Any]]]
"""A problem whose trace grows in step with the number."""


def _times(problem: _Sized, size: int, cores: int) -> tuple[int, float, float, bool]:
    """The instructions, the best CPU times of recording and of checking, and whether nothing was found."""
    kernel, arguments = problem(size)
    recording, checking = [], []
    for _ in range(RUNS):
        started = process_time()
        trace = kernel.on("a2a3", cores=cores).trace(**arguments)
        recorded = process_time()
        is_clean = not findings(trace)
        recording.append(recorded - started)
        checking.append(process_time() - recorded)
    return len(trace.instrs), min(recording), min(checking), is_clean


def size_for(instructions: int, problem: _Sized, cores: int) -> int:
    """About the least that gives so many, judging by two small launches."""
    small, large = (problem(size) for size in (_TRIAL, 2 * _TRIAL))
    few, more = (len(kernel.on("a2a3", cores=cores).trace(**given).instrs) for kernel, given in (small, large))
    return _TRIAL + ceil(1.01 * (instructions - few) * _TRIAL / (more - few))


def checking_speed(name: str, problem: _Sized, cores: int) -> Iterator[Measurement]:
    size = size_for(INSTRUCTIONS, problem, cores)
    count, recording, checking, is_clean = _times(problem, size, cores)
    title = f"check {name}, {count:,} instructions"
    yield Measurement(title, "recording them", "s", checking, recording, at_most=1, is_correct=is_clean)
    fewer, _, shorter, is_clean = _times(problem, size // GROWTH, cores)
    baseline = shorter * count / fewer
    yield Measurement(title, f"{fewer:,}, extrapolated", "s", checking, baseline, at_most=1.3, is_correct=is_clean)


def _rows(size: int) -> tuple[Kernel, dict[str, Any]]:
    return softmax.problem(m=16 * size, n=250, tile_m=16)


def _blocks(size: int) -> tuple[Kernel, dict[str, Any]]:
    return gemm.problem(m=128 * size, k=1000, n=500, tile_m=128)


def trace_size() -> Iterator[Measurement]:
    for name, problem, cores in PROBLEMS:
        kernel, arguments = problem(size_for(INSTRUCTIONS, problem, cores))
        trace, compact = _with_size(partial(kernel.on("a2a3", cores=cores).trace, **arguments))
        objects, spelled_out = _with_size(partial(list, trace.instrs))
        title = f"a trace of {name}, {len(objects):,} instructions"
        yield Measurement(title, "an object for each", "bytes", compact, spelled_out, at_most=0.33)


def _with_size(make: Callable[[], Any]) -> tuple[Any, int]:
    """What it makes, and the bytes that stay allocated."""
    tracemalloc.start()
    made = make()
    gc.collect()
    size = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return made, size


PROBLEMS = ("softmax", _rows, 8), ("gemm", _blocks, 24)
BENCHMARKS: dict[str, Benchmark] = {
    "trace": trace_size,
    "check": lambda: (measurement for problem in PROBLEMS for measurement in checking_speed(*problem)),
}
