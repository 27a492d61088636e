"""A C++ kernel beside its twin in Python."""

import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from secrets import token_hex
from tempfile import TemporaryDirectory

import numpy as np
from jax import ShapeDtypeStruct

from ptojax.bench.measure import Benchmark, Measurement, best_time
from ptojax.cc.compiler import find_compiler
from ptojax.errors import PtoError
from ptojax.frontends import load
from ptojax.kernels import prelu_twin

_FIRST_RUN = """
import numpy as np, ptojax
{}
x, slope = np.random.default_rng(0).standard_normal((2, 100, 64), np.float32)
raise SystemExit(not np.array_equal(prelu(x, slope, 0 * x, 100)["out"], np.where(x > 0, x, x * slope)))
"""


def beside_twin() -> Iterator[Measurement]:
    try:
        find_compiler()
    except PtoError as error:
        print(f"leaving it out: {error}", file=sys.stderr)
        return
    yield _from_edit_to_result()
    kernel, tensor = load(prelu_twin.CPP), ShapeDtypeStruct((rows := 80_000, prelu_twin.COLS), np.float32)
    for cores in (1, 48):
        records = [partial(x.on(cores=cores).trace, tensor, tensor, tensor, rows) for x in (kernel, prelu_twin.prelu)]
        ours, twins = map(min, zip(*([best_time(record, 1) for record in records] for _ in range(5)), strict=True))
        lengths = [len(record().instrs) for record in records]
        title = f"recording {lengths[0]:,} instructions of C++, cores={cores}"
        yield Measurement(title, "its twin", "s", ours, twins, at_most=1.5, is_correct=lengths[0] == lengths[1])


def _from_edit_to_result() -> Measurement:
    """Each run is a new process, and each edit is one that no cache has seen."""
    statuses: list[int] = []
    with TemporaryDirectory() as folder:
        source, environment = Path(folder, "prelu.cpp"), os.environ | {"XDG_CACHE_HOME": folder}

        def first_run(getting_kernel: str) -> float:
            source.write_text(f"{prelu_twin.CPP.read_text()}\nint edit_{token_hex(8)} = 1;\n")
            command = [sys.executable, "-c", _FIRST_RUN.format(getting_kernel)]
            return best_time(lambda: statuses.append(subprocess.run(command, env=environment).returncode), 1)

        ways = f"prelu = ptojax.load({str(source)!r})", "from ptojax.kernels.prelu_twin import prelu"
        ours, twins = map(min, zip(*([first_run(way) for way in ways] for _ in range(6)), strict=True))
    title = "from an edit of C++ to a result"
    return Measurement(title, "its twin's first run", "s", ours, twins, at_most=1.5, is_correct=not any(statuses))


BENCHMARKS: dict[str, Benchmark] = {"cpp": beside_twin}
