"""Batched kernels and sweeps."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from ptojax.bench.measure import Benchmark, Measurement, best_time
from ptojax.kernels.prelu import prelu
from ptojax.sweep.run import run_sweep
from ptojax.sweep.suite import SWEEPS


def numpy_prelu(x: NDArray[Any], s: NDArray[Any]) -> NDArray[Any]:
    with np.errstate(all="ignore"):
        return np.where(x > 0, x, x * s)


def kernel_speed(dtype: str, rows: int, cols: int, cases: int, at_least: float) -> Iterator[Measurement]:
    x, s = np.random.default_rng(0).standard_normal((2, cases, rows, cols), np.float32).astype(dtype)
    on_device = [jnp.asarray(array) for array in (x, s, np.zeros_like(x))]
    run, add = jax.jit(jax.vmap(partial(prelu, tile_m=rows, tile_n=cols))), jax.jit(jnp.add)
    is_correct = np.asarray(run(*on_device)["out"]).tobytes() == numpy_prelu(x, s).tobytes()
    add(*on_device[:2]).block_until_ready()

    ours = best_time(lambda: run(*on_device)["out"].block_until_ready())
    floor = best_time(lambda: add(*on_device[:2]).block_until_ready())
    name = f"TPRELU f{8 * x.itemsize} {rows}x{cols}, {cases} cases"
    yield Measurement(name, "NumPy", "s", ours, best_time(lambda: numpy_prelu(x, s)), at_least, is_correct=is_correct)
    yield Measurement(name, "jitted x + s", "s", ours, floor)


def exhaustive_speed() -> Iterator[Measurement]:
    sweep = SWEEPS["tprelu-f16-exhaustive"]
    outcome = run_sweep(sweep, range(sweep.cases), seed=0)
    # NumPy gets every x against 128 evenly spaced slopes.
    codes = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    x, s = (np.ascontiguousarray(array) for array in np.meshgrid(codes, codes[1::512]))
    baseline = best_time(lambda: numpy_prelu(x, s)) * outcome.elements / x.size
    ours = outcome.seconds + outcome.compile_seconds
    yield Measurement(sweep.name, "NumPy, extrapolated", "s", ours, baseline, 4, is_correct=not outcome.mismatches)


# A process starts with its parent's peak as its own, so a small one stands between.
_PEAK_OF_CHILD = """
import resource, subprocess, sys
status = subprocess.run(sys.argv[1:], capture_output=True).returncode
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024), status)
"""


def sweep_memory(name: str, cases: int) -> Iterator[Measurement]:
    def run(count: int) -> list[int]:
        sweep = [sys.executable, "-m", "ptojax", "sweep", name, "--cases", str(count), "--json"]
        return list(map(int, subprocess.check_output([sys.executable, "-c", _PEAK_OF_CHILD, *sweep]).split()))

    (peak, status), (baseline, baseline_status) = run(10 * cases), run(cases)
    title, is_correct = f"peak memory, {10 * cases} cases", not (status or baseline_status)
    yield Measurement(title, f"{cases} cases", "bytes", peak, baseline, at_most=1.2, is_correct=is_correct)


BENCHMARKS: dict[str, Benchmark] = {
    "f16": partial(kernel_speed, "float16", 2048, 16, cases=128, at_least=7),
    "f32": partial(kernel_speed, "float32", 64, 64, cases=1024, at_least=3),
    "exhaustive": exhaustive_speed,
    "memory": partial(sweep_memory, "tprelu-f16-2048x16", cases=4096),
}
