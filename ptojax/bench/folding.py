"""How compiling under `jit` grows with the trips of a kernel's loop."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeAlias

import jax
import numpy as np

from ptojax.bench.measure import Benchmark, Measurement, no_stored_code, timed_afresh
from ptojax.frontends.python import INTRINSICS, GlobalTensor, Tile, kernel
from ptojax.kernels import flash_attention
from ptojax.launch.kernel import Kernel

CORES, TILE = 8, (16, 128)
TLOAD, TSTORE = INTRINSICS["TLOAD"], INTRINSICS["TSTORE"]

_Problem: TypeAlias = tuple[Kernel, dict[str, Any]]


@kernel
def _overlap_add(x: GlobalTensor, out: GlobalTensor) -> None:
    tile = Tile(TILE, x.dtype)
    for number in range(len(x)):
        TLOAD(tile, x[number])
        TSTORE(out[number * TILE[0] // 2 :][: TILE[0]], tile, atomic="add")


def _atomic_stores(tiles: int) -> _Problem:
    shapes = {"x": (tiles, *TILE), "out": ((tiles + 1) * TILE[0] // 2, TILE[1])}
    return _overlap_add, {name: jax.ShapeDtypeStruct(shape, np.float32) for name, shape in shapes.items()}


def _attention(length: int) -> _Problem:
    launch, shapes = flash_attention.problem(m=length, n=length, tile_n=128)
    return launch.on(cores=CORES), shapes


class _FirstCall(NamedTuple):
    compiling: float
    """The seconds from the jaxpr to machine code."""
    total: float
    """With recording, planning and JAX's tracing."""
    is_correct: bool


def _first_call(launch: Kernel, shapes: dict[str, Any]) -> _FirstCall:
    rng = np.random.default_rng(0)
    tensors = {name: rng.standard_normal(x.shape, np.float32).astype(x.dtype) for name, x in shapes.items()}
    with no_stored_code():
        tracing, traced = timed_afresh(lambda: jax.jit(lambda given: launch(**given)["out"]).trace(tensors))
        compiling, run = timed_afresh(lambda: traced.lower().compile())
    is_correct = np.asarray(run(tensors)).tobytes() == np.asarray(launch(**tensors)["out"]).tobytes()
    return _FirstCall(compiling, tracing + compiling, is_correct)


def _growth(title: str, problem: Callable[[int], _Problem], small: int, large: int) -> Iterator[Measurement]:
    few, many = (_first_call(*problem(size)) for size in (small, large))
    name, against, is_right = title.format(large), f"{small}", few.is_correct and many.is_correct
    yield Measurement(f"compiling {name}", against, "s", many.compiling, few.compiling, at_most=2, is_correct=is_right)
    name = f"recording, planning and compiling {name}"
    yield Measurement(name, against, "s", many.total, few.total, is_correct=is_right)


def folded_loops() -> Iterator[Measurement]:
    yield from _growth("attention of length {}", _attention, 1024, 4096)
    yield from _growth("{} half-overlapping atomic stores", _atomic_stores, 64, 1024)


BENCHMARKS: dict[str, Benchmark] = {"fold": folded_loops}
