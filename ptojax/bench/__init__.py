"""The benchmarks. Each is a ratio to a baseline measured in the same run; see docs/benchmarks.md."""

from ptojax.bench import (
    advising,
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

_FAMILIES = (
    sweeps,
    tiles,
    launches,
    gradient,
    folding,
    assembly,
    checking,
    crowds,
    pricing,
    ranking,
    advising,
    pypto,
    cpp,
)
BENCHMARKS: dict[str, Benchmark] = {name: x for family in _FAMILIES for name, x in family.BENCHMARKS.items()}
