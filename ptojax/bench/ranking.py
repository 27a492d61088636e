"""Ranking a kernel's tilings from samples, beside pricing the whole trace of each."""

from collections.abc import Iterator, Mapping, Sequence
from math import prod
from time import process_time
from typing import Any

import numpy as np
from jax import ShapeDtypeStruct

from ptojax import TEXP, TLOAD, TMATMUL, TMATMUL_ACC, TMOV, TMUL, TSTORE, Tile, block_idx, block_num, cost, kernel
from ptojax.bench.measure import Benchmark, Measurement
from ptojax.cost.grids import points_of
from ptojax.launch.kernel import Kernel

EDGE = 2048
_AGREEMENT = 0.02


@kernel
def gated(x: Any, gate: Any, out: Any, rows: int, columns: int, buffers: int) -> None:
    pairs = [(Tile((rows, columns), "f16"), Tile((rows, columns), "f16")) for _ in range(buffers)]
    across = x.shape[1] // columns
    for step, number in enumerate(range(block_idx(), x.shape[0] // rows * across, block_num())):
        (values, gates), top, left = pairs[step % buffers], number // across * rows, number % across * columns
        window = np.s_[top : top + rows, left : left + columns]
        TLOAD(values, x[window])
        TLOAD(gates, gate[window])
        TEXP(gates, gates)
        TMUL(values, values, gates)
        TSTORE(out[window], values)


@kernel
def product(a: Any, b: Any, out: Any, rows: int, columns: int, depth: int, buffers: int) -> None:
    shapes, across = ((rows, depth), (depth, columns)), out.shape[1] // columns
    staged = [[Tile(shape, "f16", "mat") for shape in shapes] for _ in range(buffers)]
    factors = [(Tile(shapes[0], "f16", "left"), Tile(shapes[1], "f16", "right")) for _ in range(buffers)]
    total = Tile((rows, columns), "f32", "acc")
    for number in range(block_idx(), out.shape[0] // rows * across, block_num()):
        top, start = number // across * rows, number % across * columns
        for step, along in enumerate(range(0, a.shape[1], depth)):
            (first, second), (left, right) = staged[step % buffers], factors[step % buffers]
            TLOAD(first, a[top : top + rows, along : along + depth])
            TLOAD(second, b[along : along + depth, start : start + columns])
            TMOV(left, first)
            TMOV(right, second)
            if step:
                TMATMUL_ACC(total, total, left, right)
            else:
                TMATMUL(total, left, right)
        TSTORE(out[top : top + rows, start : start + columns], total)


def ranking_speed() -> Iterator[Measurement]:
    halves, singles = (ShapeDtypeStruct((EDGE, EDGE), dtype) for dtype in (np.float16, np.float32))
    grid = {"rows": [2, 4, 8, 16, 32], "columns": [64, 128, 256, 512, 1024, 2048], "buffers": [1, 2, 3]}
    yield against_whole_traces(gated.on("a2a3", 48), grid, halves, halves, halves)
    grid = {"rows": [64, 128, 256], "columns": [64, 128, 256], "depth": [32, 64, 128, 256, 512], "buffers": [1, 2]}
    yield against_whole_traces(product.on("a2a3", 24), grid, halves, halves, singles)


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
    is_correct = (
        sampled.keys() == whole.keys()
        and worst <= _AGREEMENT
        and min(whole, key=whole.__getitem__) == next(iter(sampled))
    )
    name = f"ranking {prod(map(len, grid.values()))} tilings of {kernel.__name__}, {worst:.2%} off at most"
    return Measurement(name, "whole traces, unchecked", "s", ours, baseline, 10, is_correct=is_correct)


BENCHMARKS: dict[str, Benchmark] = {"ranking": ranking_speed}
