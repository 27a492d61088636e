"""Plain launches of whole kernels, beside the same steps run one by one, `jit`, and one thread."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jax
import numpy as np

from ptojax.bench.measure import Benchmark, Measurement, best_time
from ptojax.engine.step import Machine
from ptojax.engine.step.threads import usable_cores
from ptojax.kernels import flash_attention, gemm, layernorm, prelu, softmax
from ptojax.launch.kernel import Kernel

CORES, RUNS = 8, 5
_PROBLEMS = {
    "prelu f16 4096x4096": partial(prelu.problem, 4096, 4096),
    "softmax 4090x1000": partial(softmax.problem, 4090, 1000),
    "layernorm 4090x1000": partial(layernorm.problem, 4090, 1000),
}
_LONG_PROBLEMS = {
    "gemm 2048^3": partial(gemm.problem, 2048, 2048, 2048),
    "attention of length 4096": partial(flash_attention.problem, m=4096, n=4096),
}


def _output(kernel: Kernel, arguments: dict[str, Any]) -> Any:
    return kernel(**arguments)["out"].block_until_ready()


def _on_one_thread(kernel: Kernel, arguments: dict[str, Any], may_fuse: bool) -> Any:
    launch = kernel._launch((), arguments)
    machine = Machine(launch._tensors, launch._mode, "")
    machine.run(launch.trace.instrs, is_last=may_fuse)
    return machine.tensor(next(memory for memory in launch._tensors if memory.owner == "out"))


def _random_tensors(described: dict[str, Any]) -> dict[str, Any]:
    rng, shapes = np.random.default_rng(0), {key: x for key, x in described.items() if hasattr(x, "shape")}
    return {key: rng.standard_normal(x.shape, np.float32).astype(x.dtype) for key, x in shapes.items()}


def _launches(name: str, kernel: Kernel, described: dict[str, Any]) -> Iterator[Measurement]:
    tensors = _random_tensors(described)
    on_device, compiled = jax.device_put(tensors), jax.jit(lambda given: kernel(**described | given)["out"])
    ways: tuple[Callable[[], Any], ...] = (
        partial(_output, kernel, described | tensors),
        partial(_on_one_thread, kernel, described | tensors, may_fuse=False),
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


def long_launches() -> Iterator[Measurement]:
    for name, problem in _LONG_PROBLEMS.items():
        kernel, described = problem()
        kernel, arguments = kernel.on(cores=CORES, reuse=True), described | _random_tensors(described)
        ways = partial(_output, kernel, arguments), partial(_on_one_thread, kernel, arguments, may_fuse=True)
        is_same = len({np.asarray(way()).tobytes() for way in ways}) == 1
        ours, alone = (best_time(way, RUNS) for way in ways)
        yield Measurement(
            f"{name}, with {usable_cores()} processor cores", "one thread", "s", ours, alone, is_correct=is_same
        )


BENCHMARKS: dict[str, Benchmark] = {"launch": plain_launches, "threads": long_launches}
