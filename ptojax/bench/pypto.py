"""PyPTO Pro kernels."""

import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from ptojax.bench.measure import Benchmark, Measurement, best_time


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


BENCHMARKS: dict[str, Benchmark] = {"startup": startup_time}
