"""Batched kernels and sweeps."""

import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from importlib import import_module
from importlib.util import find_spec

import jax
import jax.numpy as jnp
import numpy as np

from ptojax.bench import numpy_sweeps
from ptojax.bench.measure import Benchmark, Measurement, best_time
from ptojax.bench.numpy_sweeps import prelu as numpy_prelu
from ptojax.kernels.prelu import prelu
from ptojax.sweep.base.subject import Job
from ptojax.sweep.builtin.subject import BuiltInSubject
from ptojax.sweep.builtin.suite import SWEEPS
from ptojax.sweep.running.run import run_jobs
from ptojax.targets import A5


def kernel_speed(
    dtype: str,
    rows: int,
    cols: int,
    cases: int,
    at_least: float,
    over_torch: float | None = None,
    of_floor: float | None = None,
) -> Iterator[Measurement]:
    """The targets are `at_least` times NumPy's speed, `over_torch` times torch's, and `of_floor` times a sum's time."""
    x, s = np.random.default_rng(0).standard_normal((2, cases, rows, cols), np.float32).astype(dtype)
    on_device = [jnp.asarray(array) for array in (x, s, np.zeros_like(x))]
    run, add = jax.jit(jax.vmap(partial(prelu, tile_m=rows, tile_n=cols))), jax.jit(jnp.add)
    is_correct = np.asarray(run(*on_device)["out"]).tobytes() == numpy_prelu(x, s).tobytes()
    add(*on_device[:2]).block_until_ready()

    calls = lambda: run(*on_device)["out"].block_until_ready(), lambda: add(*on_device[:2]).block_until_ready()
    ours, floor = map(min, zip(*([best_time(call) for call in calls] for _ in range(5)), strict=True))
    name = f"TPRELU f{8 * x.itemsize} {rows}x{cols}, {cases} cases"
    yield Measurement(name, "NumPy", "s", ours, best_time(lambda: numpy_prelu(x, s)), at_least, is_correct=is_correct)
    yield Measurement(name, "jitted x + s", "s", ours, floor, at_most=of_floor)
    if over_torch and find_spec("torch") is None:
        print("leaving out torch, which is not installed", file=sys.stderr)
    elif over_torch:
        torch = import_module("torch")
        a, b = torch.from_numpy(x), torch.from_numpy(s)
        yield Measurement(name, "torch.where", "s", ours, best_time(lambda: torch.where(a > 0, a, a * b)), over_torch)
        fused = best_time(lambda: torch.nn.functional.prelu(a.view(1, -1), b.view(-1)))
        yield Measurement(name, "torch's own prelu", "s", ours, fused)


def sweep_speed(
    name: str, in_numpy: Callable[[int, bool], int], at_least: float, elements: int = 1 << 26
) -> Iterator[Measurement]:
    """The sweep as it is, and with one configuration. NumPy runs a sixteenth of the elements."""
    whole = SWEEPS[name]
    for title, sweep in ((name, whole), (f"{name}, a5 direct only", replace(whole, targets=(A5,), has_lowering=False))):
        job, mismatches = Job(BuiltInSubject(sweep), range(elements // sweep.lanes), seed=0), list[int]()
        mismatches.append(run_jobs([job])[0].mismatches)  # which compiles it
        ours = best_time(lambda: mismatches.append(run_jobs([job])[0].mismatches), runs=3)  # noqa: B023
        baseline = 16 * best_time(lambda: mismatches.append(in_numpy(elements // 16, sweep is whole)), runs=3)  # noqa: B023
        yield Measurement(title, "the same in NumPy", "s", ours, baseline, at_least, is_correct=not any(mismatches))


def exhaustive_speed() -> Iterator[Measurement]:
    sweep = SWEEPS["tprelu-f16-exhaustive"]
    (outcome,) = run_jobs([Job(BuiltInSubject(sweep), range(sweep.cases), seed=0)])
    # NumPy gets every x against 128 evenly spaced slopes.
    codes = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    x, s = (np.ascontiguousarray(array) for array in np.meshgrid(codes, codes[1::512]))
    baseline = best_time(lambda: numpy_prelu(x, s)) * outcome.elements / x.size
    ours = outcome.seconds + outcome.compile_seconds
    yield Measurement(sweep.name, "NumPy, extrapolated", "s", ours, baseline, 4, is_correct=not outcome.mismatches)


# A process starts with its parent's peak as its own, so a small one stands between.
_PEAK_OF_CHILD = """
import resource, subprocess, sys
report = subprocess.run(sys.argv[1:], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True).stdout
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(f"[{peak}, {report}]")
"""


def sweep_scaling(name: str, cases: int) -> Iterator[Measurement]:
    def run(count: int) -> tuple[int, float, int]:
        sweep = [sys.executable, "-m", "ptojax", "sweep", name, "--cases", str(count), "--json"]
        peak, report = json.loads(subprocess.check_output([sys.executable, "-c", _PEAK_OF_CHILD, *sweep]))
        return peak, report["seconds"], report["mismatches"]

    many, few = run(10 * cases), run(cases)
    title, against, is_correct = f"{name}, {10 * cases:,} cases", f"{cases:,} cases", not (many[2] or few[2])
    yield Measurement(f"{title}: time", against, "s", many[1], few[1], at_most=11, is_correct=is_correct)
    yield Measurement(f"{title}: peak memory", against, "bytes", many[0], few[0], at_most=1.2, is_correct=is_correct)


BENCHMARKS: dict[str, Benchmark] = {
    "f16": partial(kernel_speed, "float16", 2048, 16, cases=128, at_least=15, over_torch=4),
    "f32": partial(kernel_speed, "float32", 64, 64, cases=1024, at_least=3, of_floor=1.5),
    "sweep-f16": partial(sweep_speed, "tprelu-f16-2048x16", numpy_sweeps.prelu_sweep, at_least=10),
    "sweep-i64": partial(sweep_speed, "abs_sub-i64", numpy_sweeps.abs_sub_sweep, at_least=3),
    "exhaustive": exhaustive_speed,
    "memory": partial(sweep_scaling, "tprelu-f16-64x64", cases=100_000),
}
