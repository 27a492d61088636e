"""Measure speed and memory beside their baselines."""

import argparse
import ctypes
import json
import platform
import sys
from typing import Any

from ptojax.cli.common import print_table, unknown
from ptojax.errors import listing


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="NAME", help="the benchmarks to run (default: all)")
    parser.add_argument("--list", action="store_true", help="print the benchmarks' names")
    parser.add_argument("--json", action="store_true", help="print one JSON object in place of the table")


def run(options: argparse.Namespace) -> int:
    _reuse_freed_memory()
    import jax

    from ptojax.bench import BENCHMARKS
    from ptojax.bench.measure import Measurement

    if options.list:
        print("\n".join(BENCHMARKS))
        return 0
    for name in options.names:
        if name not in BENCHMARKS:
            raise unknown("benchmark", name, BENCHMARKS, f"choose {listing(BENCHMARKS)}")
    results: list[Measurement] = []
    for name in options.names or BENCHMARKS:
        print(f"measuring {name}", file=sys.stderr, flush=True)
        results += BENCHMARKS[name]()
    device = jax.devices()[0].device_kind
    if options.json:
        entries = [m._asdict() | {"ratio": m.ratio, "meets_target": m.meets_target} for m in results]
        print(json.dumps({"jax": jax.__version__, "device": device, "benchmarks": entries}))
    else:
        print(f"JAX {jax.__version__} on {device}")
        print_table(["benchmark", "against", "ptojax", "baseline", "ratio", "target"], map(_row, results), 2)
    return 0 if all(measurement.is_correct for measurement in results) else 1


def _reuse_freed_memory() -> None:
    """Keep glibc from returning large blocks to the system. Fresh pages cost more than a kernel's arithmetic."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold, arena_max = -1, -3, -8
        for option, value in ((trim_threshold, 512 << 20), (mmap_threshold, 32 << 20), (arena_max, 1)):
            ctypes.CDLL(None).mallopt(option, value)


def _row(m: Any) -> list[str]:
    ratio = f"{m.ratio:.1f}x faster" if m.at_least else f"{m.ratio:.2f}x as much"
    target = f"{f'>= {m.at_least}' if m.at_least else f'<= {m.at_most}'}x: {'met' if m.meets_target else 'missed'}"
    verdict = "WRONG RESULT" if not m.is_correct else "" if m.meets_target is None else target
    return [m.name, m.against, _amount(m.ours, m.unit), _amount(m.baseline, m.unit), ratio, verdict]


def _amount(value: float, unit: str) -> str:
    if unit == "bytes":
        return f"{value / 2**20:.0f} MiB"
    return f"{value:.1f} s" if value >= 1 else f"{1000 * value:.2f} ms"
