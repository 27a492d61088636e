"""Ranking a kernel's tilings from samples, beside pricing the whole trace of each."""

import runpy
from collections.abc import Iterator, Mapping, Sequence
from math import prod
from time import process_time
from typing import Any

import numpy as np
from jax import ShapeDtypeStruct

from ptojax import cost
from ptojax.bench import tiled_kernels
from ptojax.bench.measure import Benchmark, Measurement
from ptojax.cost.grids import points_of
from ptojax.launch.kernel import Kernel

EDGE = 2048
_AGREEMENT = 0.02


def ranking_speed() -> Iterator[Measurement]:
    kernels = runpy.run_path(tiled_kernels.__file__)  # as a file of the user's, whose lines are found more quickly
    halves, singles = (ShapeDtypeStruct((EDGE, EDGE), dtype) for dtype in (np.float16, np.float32))
    grid = {"rows": [2, 4, 8, 16, 32], "columns": [64, 128, 256, 512, 1024, 2048], "buffers": [1, 2, 3]}
    yield against_whole_traces(kernels["gated"].on("a2a3", 48), grid, halves, halves, halves)
    grid = {"rows": [64, 128, 256], "columns": [64, 128, 256], "depth": [32, 64, 128, 256, 512], "buffers": [1, 2]}
    yield against_whole_traces(kernels["product"].on("a2a3", 24), grid, halves, halves, singles)


def against_whole_traces(kernel: Kernel, grid: Mapping[str, Sequence[int]], *tensors: Any) -> Measurement:
    """The baseline makes no checks, and does not price what has no room."""
    started = process_time()
    ranking = cost.rank(kernel, grid, *tensors)
    ranked, whole = process_time(), {}
    for point in points_of(grid):
        trace = kernel.trace(*tensors, **point)
        if not any(finding.kind == "capacity" for finding in trace.findings):
            whole[tuple(point.values())] = cost.price(trace).cycles
    ours, baseline = ranked - started, process_time() - ranked
    sampled = {tuple(x.settings.values()): x.cycles for x in ranking}
    worst = max(abs(cycles / whole[point] - 1) for point, cycles in sampled.items())
    has_same_winner = min(whole, key=whole.__getitem__) == next(iter(sampled))
    is_correct = has_same_winner and worst <= _AGREEMENT and sampled.keys() == whole.keys()
    name = f"ranking {prod(map(len, grid.values()))} tilings of {kernel.__name__}, {worst:.2%} off at most"
    return Measurement(name, "whole traces, unchecked", "s", ours, baseline, 10, is_correct=is_correct)


BENCHMARKS: dict[str, Benchmark] = {"ranking": ranking_speed}
