"""PyPTO Pro kernels."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from ptojax.bench.measure import Benchmark, Measurement, best_time
from ptojax.bench.pypto_kernels import matmul, softmax
from ptojax.bench.tiles import numpy_softmax

CORES = 32


def _against_jnp(
    name: str, kernel: Any, whole: Callable[..., Any], inputs: list[NDArray[Any]], want: NDArray[Any], at_most: float
) -> Iterator[Measurement]:
    """The kernel under `jit`, as its baseline is, and then as a plain launch that records it each time."""
    out = np.zeros(want.shape, np.float32)
    on_device, compiled, whole = [*map(jnp.asarray, [*inputs, out])], jax.jit(kernel.on(cores=CORES)), jax.jit(whole)
    got = np.asarray(compiled(*on_device)["out"])
    whole(*on_device[:-1]).block_until_ready()
    ours = best_time(lambda: compiled(*on_device)["out"].block_until_ready())
    baseline = best_time(lambda: whole(*on_device[:-1]).block_until_ready())
    is_correct = np.allclose(got, want, rtol=1e-5, atol=1e-6 * abs(want).max())
    yield Measurement(f"{name}, jit", "whole-array jnp", "s", ours, baseline, None, at_most, is_correct)
    launch = partial(kernel.on(cores=CORES, reuse=False), *inputs, out)
    is_same = np.array_equal(launch()["out"], got)
    yield Measurement(f"{name}, launch", "whole-array jnp", "s", best_time(launch, 3), baseline, is_correct=is_same)


def register_softmax() -> Iterator[Measurement]:
    x = np.random.default_rng(0).standard_normal((2048, 512), np.float32)
    want = numpy_softmax(x.astype(np.float64))
    yield from _against_jnp("vf softmax 2048x512", softmax, jax.nn.softmax, [x], want, at_most=10)


def tiled_matmul() -> Iterator[Measurement]:
    a, b = np.random.default_rng(0).standard_normal((2, 1024, 1024), np.float32).astype(np.float16)
    want = np.einsum("mk,kn->mn", a, b, dtype=np.float64)  # not BLAS, whose idle threads would spin while we are timed
    whole = partial(jnp.matmul, preferred_element_type=jnp.float32)
    yield from _against_jnp("pl.matmul f16 1024^3", matmul, whole, [a, b], want, at_most=6)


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


BENCHMARKS: dict[str, Benchmark] = {"startup": startup_time, "vf-softmax": register_softmax, "pl-matmul": tiled_matmul}
