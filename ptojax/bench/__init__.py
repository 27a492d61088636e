"""Private. The benchmarks. Each is a ratio to a baseline measured in the same run; see docs/benchmarks.md."""

from importlib import import_module
from importlib.util import find_spec

from ptojax.bench.measure import Benchmark

_FAMILIES = [f"{__name__}.{name}" for name in ("sweeps", "tiles", "assembly", "gradient", "checking", "pricing", "pypto")]
BENCHMARKS: dict[str, Benchmark] = {
    name: benchmark
    for family in filter(find_spec, _FAMILIES)
    for name, benchmark in import_module(family).BENCHMARKS.items()
}
