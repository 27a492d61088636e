"""What advice costs beside `check`, on long traces."""

from collections.abc import Callable, Iterator
from functools import partial
from time import process_time
from typing import Any

import numpy as np
from jax import ShapeDtypeStruct

from ptojax.bench.checking import INSTRUCTIONS, PROBLEMS, size_for
from ptojax.bench.measure import Benchmark, Measurement
from ptojax.check import findings
from ptojax.kernels import prelu_twin
from ptojax.launch.advising import advised
from ptojax.launch.kernel import Kernel


def _with_barrier(size: int) -> tuple[Kernel, dict[str, Any]]:
    tensor = ShapeDtypeStruct((rows := prelu_twin.BAND * size, prelu_twin.COLS), np.float32)
    return prelu_twin.prelu, {"x": tensor, "slope": tensor, "out": tensor, "rows": rows}


def _timed(function: Callable[[], Any]) -> tuple[float, Any]:
    started, result = process_time(), function()
    return process_time() - started, result


def advising_speed() -> Iterator[Measurement]:
    """Neither time includes recording. The last kernel has a full barrier to narrow, and the others have none."""
    for name, problem, cores in (*PROBLEMS, ("prelu with a barrier", _with_barrier, 1)):
        kernel, arguments = problem(size_for(INSTRUCTIONS, problem, cores))
        trace = kernel.on("a2a3", cores=cores).trace(**arguments)
        checking = min(_timed(partial(findings, trace))[0] for _ in range(2))
        advising, plan = _timed(partial(advised, [trace]))
        is_correct = not plan.remarks and any(x.kind == "narrow" for x in plan.advice) == (problem is _with_barrier)
        title = f"advise on {name}, {len(trace.instrs):,} instructions"
        yield Measurement(title, "checking them", "s", advising, checking, at_most=10, is_correct=is_correct)


BENCHMARKS: dict[str, Benchmark] = {"advise": advising_speed}
