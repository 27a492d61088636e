"""Private. The benchmarks. Each is a ratio to a baseline measured in the same run; see docs/benchmarks.md."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from ptojax.bench.tiles import matmul, numpy_softmax
from ptojax.kernels.prelu import prelu
from ptojax.kernels.softmax import softmax
from ptojax.sweep.run import run_sweep
from ptojax.sweep.suite import SWEEPS

RUNS = 9


class Measurement(NamedTuple):
    name: str
    against: str
    unit: Literal["s", "bytes"]
    ours: float
    baseline: float
    at_least: float | None = None
    """A target for `baseline / ours`, which is then the ratio shown."""
    at_most: float | None = None
    is_correct: bool = True

    @property
    def ratio(self) -> float:
        return self.baseline / self.ours if self.at_least else self.ours / self.baseline

    @property
    def meets_target(self) -> bool | None:
        if self.at_least:
            return self.ratio >= self.at_least
        return self.ratio <= self.at_most if self.at_most else None


def best_time(function: Callable[[], object], runs: int = RUNS) -> float:
    times = []
    for _ in range(runs):
        started = perf_counter()
        function()
        times.append(perf_counter() - started)
    return min(times)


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


def _time_of_batch(kernel: Callable[..., Any], inputs: list[NDArray[Any]], want: NDArray[Any]) -> tuple[float, bool]:
    """The best time of `jit(vmap(kernel))`, and whether its f32 result is close to `want`."""
    run, on_device = jax.jit(jax.vmap(kernel)), [*map(jnp.asarray, inputs), jnp.zeros(want.shape, jnp.float32)]
    is_correct = np.allclose(run(*on_device)["out"], want, rtol=2e-6, atol=1e-9)
    return best_time(lambda: run(*on_device)["out"].block_until_ready()), is_correct


def softmax_speed(rows: int, cols: int, cases: int) -> Iterator[Measurement]:
    x = np.random.default_rng(0).standard_normal((cases, rows, cols), np.float32)
    ours, is_correct = _time_of_batch(partial(softmax, tile_m=rows), [x], numpy_softmax(x.astype(np.float64)))
    name = f"row softmax f32 {rows}x{cols}, {cases} cases"
    yield Measurement(name, "NumPy", "s", ours, best_time(lambda: numpy_softmax(x)), 1, is_correct=is_correct)


def matmul_speed(size: int, cases: int) -> Iterator[Measurement]:
    a, b = np.random.default_rng(0).standard_normal((2, cases, size, size), np.float32).astype(np.float16)
    # Not BLAS, whose idle threads would spin while we are timed.
    ours, is_correct = _time_of_batch(matmul, [a, b], np.einsum("cmk,ckn->cmn", a, b, dtype=np.float64))
    baseline = best_time(lambda: a.astype(np.float32) @ b.astype(np.float32))
    name = f"TMATMUL f16 {size}x{size}x{size}, {cases} cases"
    yield Measurement(name, "NumPy in f32", "s", ours, baseline, 1, is_correct=is_correct)
    bare = best_time(partial(np.matmul, a.astype(np.float32), b.astype(np.float32)))
    yield Measurement(name, "NumPy, inputs already f32", "s", ours, bare)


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


def startup_time() -> Iterator[Measurement]:
    if find_spec("torch") is None:
        print("leaving out startup: it needs torch", file=sys.stderr)
        return
    example = [sys.executable, "-m", "ptojax", "exec", str(Path(__file__).with_name("example.py"))]
    floor = [sys.executable, "-c", "import torch, jax; jax.jit(lambda x: x + 1)(1.0).block_until_ready()"]
    with TemporaryDirectory() as cache:
        run = partial(subprocess.run, env=os.environ | {"JAX_COMPILATION_CACHE_DIR": cache}, capture_output=True)
        is_correct = run(example).returncode == 0  # this also fills the cache
        times = [[best_time(partial(run, command), runs=1) for command in (example, floor)] for _ in range(5)]
    ours, baseline = map(min, zip(*times, strict=True))
    yield Measurement("exec of a small test", "importing torch, JAX", "s", ours, baseline, None, 1.5, is_correct)


BENCHMARKS: dict[str, Callable[[], Iterator[Measurement]]] = {
    "f16": partial(kernel_speed, "float16", 2048, 16, cases=128, at_least=7),
    "f32": partial(kernel_speed, "float32", 64, 64, cases=1024, at_least=3),
    "softmax": partial(softmax_speed, 64, 128, cases=256),
    "matmul": partial(matmul_speed, 128, cases=128),
    "exhaustive": exhaustive_speed,
    "memory": partial(sweep_memory, "tprelu-f16-2048x16", cases=4096),
    "startup": startup_time,
}
