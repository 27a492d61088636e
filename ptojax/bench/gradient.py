"""The graph engine on a tiled kernel: what a gradient costs, and what a long trace costs to compile."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ptojax.bench.measure import Benchmark, Measurement, best_time, no_stored_code, timed_afresh
from ptojax.engine.graph.evaluate import compiled
from ptojax.engine.graph.planner import make_plan
from ptojax.isa.regions import GLOBAL, Memory
from ptojax.isa.steps import Mode
from ptojax.kernels.prelu import prelu

_KERNEL = prelu.on(cores=32)
_SMALL, _LARGE = 512, 2048
_FEW, _MANY = 128, 8192
_TILE, _PER_TILE = (64, 128), 4
_LINEAR = 1.5
"""How much more an element or an instruction may cost at the larger size, for growth to count as linear."""


def _forward(x: Any, slope: Any, out: Any) -> Any:
    return _KERNEL(x, slope, out)["out"]


def _slope_gradient(x: Any, slope: Any, weights: Any) -> Any:
    """With the forward result, which XLA would otherwise not compute."""
    result, backward = jax.vjp(lambda slope: _forward(x, slope, x), slope)
    return result, backward(weights)[0]


def _run_time(function: Callable[..., Any], cases: list[list[Any]]) -> tuple[float, Any]:
    """The time for a case, and the last one's result."""
    run = jax.jit(function)
    result = run(*cases[-1])

    def run_all() -> None:
        for case in cases:
            jax.block_until_ready(run(*case))

    return best_time(run_all) / len(cases), result


def gradient_speed() -> Iterator[Measurement]:
    times = {}
    for size in (_SMALL, _LARGE):
        # Each size goes through as many bytes, so that the small one is not timed in the cache.
        arrays = np.random.default_rng(0).standard_normal(((_LARGE // size) ** 2, 3, size, size), np.float32)
        cases, (x, slope, weights) = [[*map(jnp.asarray, case)] for case in arrays], arrays[-1]
        forward, result = _run_time(_forward, cases)
        times[size], (_, gradient) = _run_time(_slope_gradient, cases)
        is_correct = np.array_equal(result, np.where(x > 0, x, x * slope))
        is_correct &= np.array_equal(gradient, np.minimum(x, 0) * weights)
        name = f"prelu f32 {size}x{size}, result and slope gradient"
        yield Measurement(name, "result alone", "s", times[size], forward, at_most=4, is_correct=is_correct)
    scale = (_LARGE // _SMALL) ** 2
    yield Measurement(name, f"{scale} of {_SMALL}x{_SMALL}", "s", times[_LARGE], scale * times[_SMALL], at_most=_LINEAR)


class _Phases(NamedTuple):
    """The seconds before a launch under `jit` can first run."""

    recording: float
    planning: float
    total: float
    compiling: float
    """From the plan to machine code: JAX's tracing and lowering, and XLA."""


def _phases(instructions: int) -> _Phases:
    across = round((instructions // _PER_TILE // 2) ** 0.5)
    tensor = jax.ShapeDtypeStruct((2 * across * _TILE[0], across * _TILE[1]), np.float32)
    memories = [Memory(GLOBAL, owner=name, size=4 * tensor.size) for name in ("x", "slope", "out")]
    recording, trace = timed_afresh(partial(_KERNEL.trace, tensor, tensor, tensor))
    assert len(trace.instrs) == instructions
    tensors, mode = dict.fromkeys(memories, tensor), Mode(trace.target, flush=False)
    planning, (plan, inputs, sizes) = timed_afresh(partial(make_plan, trace.instrs, tensors, memories[2:], mode, True))
    compiling, _ = timed_afresh(lambda: compiled(plan).lower(inputs, np.array(sizes, np.int32)).compile())
    total, _ = timed_afresh(lambda: jax.jit(_forward).lower(tensor, tensor, tensor).compile())
    return _Phases(recording, planning, total, compiling)


def compile_time() -> Iterator[Measurement]:
    with no_stored_code():
        few, some, many = (
            _Phases(*map(min, zip(*(_phases(count) for _ in range(3)), strict=True)))
            for count in (_FEW, _MANY // 4, _MANY)
        )
    name, against = f"{_MANY} instructions", f"{_FEW} instructions"
    yield Measurement(f"compiling {name}", against, "s", many.compiling, few.compiling, at_most=3)
    yield Measurement(f"recording, planning and compiling {name}", against, "s", many.total, few.total)
    quarters = f"4 times {_MANY // 4}"
    yield Measurement(f"recording {name}", quarters, "s", many.recording, 4 * some.recording, at_most=_LINEAR)
    yield Measurement(f"planning {name}", quarters, "s", many.planning, 4 * some.planning, at_most=_LINEAR)


BENCHMARKS: dict[str, Benchmark] = {"gradient": gradient_speed, "compile": compile_time}
