"""The benchmarks. Each is a ratio to a baseline measured in the same run; see docs/benchmarks.md."""

from ptojax.bench import (
    assembly,
    checking,
    cpp,
    crowds,
    folding,
    gradient,
    launches,
    pricing,
    pypto,
    ranking,
    sweeps,
    tiles,
)
from ptojax.bench.measure import Benchmark

BENCHMARKS: dict[str, Benchmark] = {
    name: benchmark
    for family in (sweeps, tiles, launches, gradient, folding, assembly, checking, crowds, pricing, ranking, pypto, cpp)
    for name, benchmark in family.BENCHMARKS.items()
}
