"""Batched kernels and sweeps."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any, NamedTuple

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
from ptojax.sweep.storing import record
from ptojax.sweep.storing.folder import RECORD
from ptojax.targets import A5

_EXAMPLES = Path(__file__).with_name("example_sweeps.py")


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


class _Command(NamedTuple):
    seconds: float
    peak_bytes: int
    report: dict[str, Any]
    tally: dict[str, Any]


def _command(name: str, cases: int) -> _Command:
    """`ptojax sweep` in a process of its own, with no compiled code from an earlier one."""
    with TemporaryDirectory() as out:
        sweep = [sys.executable, "-m", "ptojax", "sweep", name, "--cases", str(cases), "--out", out, "--json"]
        environment, started = os.environ | {"JAX_COMPILATION_CACHE_DIR": ""}, perf_counter()
        printed = subprocess.check_output([sys.executable, "-c", _PEAK_OF_CHILD, *sweep], env=environment)
        seconds, (entry,) = perf_counter() - started, record.decode(Path(out, RECORD).read_bytes())
    peak, report = json.loads(printed)
    return _Command(seconds, peak, report, entry.progress.tally.to_json())


def sweep_scaling(name: str, cases: int, all_fail: bool = False) -> Iterator[Measurement]:
    many, few = _command(name, 10 * cases), _command(name, cases)
    is_correct = all(x.tally["failed_cases"] == x.tally["cases"] * all_fail for x in (many, few))
    title, against = f"{name.rpartition(':')[2]}, {10 * cases:,} cases", f"{cases:,} cases"
    times, peaks = (many.report["seconds"], few.report["seconds"]), (many.peak_bytes, few.peak_bytes)
    yield Measurement(f"{title}: time", against, "s", *times, at_most=11, is_correct=is_correct)
    yield Measurement(f"{title}: peak memory", against, "bytes", *peaks, at_most=1.2, is_correct=is_correct)


def shape_sharing(cases: int = 4000) -> Iterator[Measurement]:
    """Whole commands. The last runs each case by itself, and must give the same tally."""
    turns = [[_command(f"{_EXAMPLES}:{name}", cases) for name in ("many_shapes", "one_shape")] for _ in range(3)]
    many, one = (min(runs, key=lambda x: x.seconds) for runs in zip(*turns, strict=True))
    apart = _command(f"{_EXAMPLES}:case_by_case", cases)
    is_correct = many.tally == apart.tally and many.report["cases"] == cases and not many.report["mismatches"]
    title = f"{cases:,} cases over 400 shapes"
    yield Measurement(title, "one shape", "s", many.seconds, one.seconds, at_most=3, is_correct=is_correct)
    yield Measurement(title, "case by case", "s", many.seconds, apart.seconds, is_correct=is_correct)


BENCHMARKS: dict[str, Benchmark] = {
    "f16": partial(kernel_speed, "float16", 2048, 16, cases=128, at_least=15, over_torch=4),
    "f32": partial(kernel_speed, "float32", 64, 64, cases=1024, at_least=3, of_floor=1.5),
    "sweep-f16": partial(sweep_speed, "tprelu-f16-2048x16", numpy_sweeps.prelu_sweep, at_least=10),
    "sweep-i64": partial(sweep_speed, "abs_sub-i64", numpy_sweeps.abs_sub_sweep, at_least=3),
    "exhaustive": exhaustive_speed,
    "memory": partial(sweep_scaling, "tprelu-f16-64x64", cases=100_000),
    "memory-failing": partial(sweep_scaling, f"{_EXAMPLES}:all_failing", cases=100_000, all_fail=True),
    "sweep-shapes": shape_sharing,
}
