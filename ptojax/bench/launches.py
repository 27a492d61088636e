"""Plain launches of whole kernels, beside the same steps run one by one, and beside `jit`."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jax
import numpy as np

from ptojax.bench.measure import Benchmark, Measurement, best_time
from ptojax.engine.step import Machine
from ptojax.kernels import layernorm, prelu, softmax
from ptojax.launch.kernel import Kernel

CORES, RUNS = 8, 5
_PROBLEMS = {
    "prelu f16 4096x4096": partial(prelu.problem, 4096, 4096),
    "softmax 4090x1000": partial(softmax.problem, 4090, 1000),
    "layernorm 4090x1000": partial(layernorm.problem, 4090, 1000),
}


def _one_by_one(kernel: Kernel, arguments: dict[str, Any]) -> Any:
    launch = kernel._launch((), arguments)
    machine = Machine(launch._tensors, launch._mode, "")
    machine.run(launch.trace.instrs, is_last=False)
    return machine.tensor(next(memory for memory in launch._tensors if memory.owner == "out"))


def _launches(name: str, kernel: Kernel, described: dict[str, Any]) -> Iterator[Measurement]:
    rng, shapes = np.random.default_rng(0), {key: x for key, x in described.items() if hasattr(x, "shape")}
    tensors = {key: rng.standard_normal(x.shape, np.float32).astype(x.dtype) for key, x in shapes.items()}
    on_device, compiled = jax.device_put(tensors), jax.jit(lambda given: kernel(**described | given)["out"])
    ways: tuple[Callable[[], Any], ...] = (
        lambda: kernel(**described | tensors)["out"].block_until_ready(),
        partial(_one_by_one, kernel, described | tensors),
        lambda: compiled(on_device).block_until_ready(),
    )
    is_same = len({np.asarray(way()).tobytes() for way in ways}) == 1
    ours, unfused, jitted = (best_time(way, RUNS) for way in ways)
    yield Measurement(f"launch of {name}", "its steps one by one", "s", ours, unfused, at_least=2, is_correct=is_same)
    yield Measurement(f"launch of {name}", "the same under jit", "s", ours, jitted, is_correct=is_same)


def plain_launches() -> Iterator[Measurement]:
    for name, problem in _PROBLEMS.items():
        kernel, arguments = problem()
        yield from _launches(name, kernel.on(cores=CORES), arguments)


BENCHMARKS: dict[str, Benchmark] = {"launch": plain_launches}
