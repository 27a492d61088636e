"""The cost model: batches beside single calls, and pricing beside recording."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import jax
import numpy as np

from ptojax import cost
from ptojax.bench.measure import Benchmark, Measurement, best_time
from ptojax.isa.regions import ceil_div
from ptojax.kernels import flash_attention, gemm, prelu
from ptojax.targets import TargetName, find_target
from ptojax.trace.trace import Trace

SAMPLED = 2000
"""How many of a million single calls are timed."""


def shapes_speed(target: TargetName, count: int = 1_000_000) -> Iterator[Measurement]:
    def cycles(rows: Any, cols: Any, valid_cols: Any) -> Any:
        return cost.instruction("tprelu", "f16", (rows, cols), valid=(rows, valid_cols), target=target).cycles

    rng = np.random.default_rng(0)
    rows, cols = rng.integers(1, 129, count, np.int32), 16 * rng.integers(1, 33, count, np.int32)
    sizes = rows, cols, cols - rng.integers(0, 16, count, np.int32)
    first = list(zip(*(x[:SAMPLED].tolist() for x in sizes), strict=True))
    batched, jitted = jax.jit(jax.vmap(cycles)), jax.jit(cycles)
    is_correct = np.allclose(batched(*sizes)[:SAMPLED], [cycles(*x) for x in first], rtol=1e-5)
    jitted(*first[0])

    ours, name = best_time(lambda: batched(*sizes).block_until_ready()), f"cost of {count} TPRELU shapes on {target}"
    for against, single in (("one by one", cycles), ("jitted, one by one", jitted)):
        baseline = best_time(lambda: [float(single(*x)) for x in first], 3) * count / SAMPLED  # noqa: B023
        yield Measurement(name, f"{against}, extrapolated", "s", ours, baseline, 100, is_correct=is_correct)


def chips_speed(count: int = 1024, instructions: int = 8192) -> Iterator[Measurement]:
    few, more = (len(_prelu_trace(tiles).instrs) for tiles in (8, 9))
    whole = _prelu_trace(8 + ceil_div(instructions - few, more - few))
    estimate, base = cost.price(whole), cost.chip("910B1")
    names = list(base.constants)
    values = np.random.default_rng(0).uniform(0.5, 2, (count, len(names))) * list(base.constants.values())
    chips = [base.replace(**dict(zip(names, row, strict=True))) for row in values]

    def cycles(row: Any) -> Any:
        return estimate.on(base.replace(**dict(zip(names, row, strict=True)))).cycles

    batched, jitted, rows = jax.jit(jax.vmap(cycles)), jax.jit(cycles), values.astype(np.float32)
    is_correct = np.allclose(batched(rows), [estimate.on(chip).cycles for chip in chips], rtol=1e-3)
    jitted(rows[0])

    ours = best_time(lambda: batched(rows).block_until_ready())
    name = f"cost on {count} chips, {len(whole.instrs)} instructions"
    singly = best_time(lambda: [estimate.on(chip).cycles for chip in chips], 3)
    yield Measurement(name, "one by one", "s", ours, singly, 20, is_correct=is_correct)
    yield Measurement(name, "jitted, one by one", "s", ours, best_time(lambda: [float(jitted(x)) for x in rows], 3), 20)


def _prelu_trace(tiles: int) -> Trace:
    kernel, arguments = prelu.problem(m=64 * tiles, n=128)
    return kernel.on("a2a3").trace(**arguments)


def pricing_speed() -> Iterator[Measurement]:
    problems = {
        "prelu on a5": ("a5", lambda scale: prelu.problem(m=16384 * scale, n=128)),
        "gemm on a2a3": ("a2a3", lambda scale: gemm.problem(m=256 * scale, k=8192, n=512)),
        "flash_attention on a2a3": ("a2a3", lambda scale: flash_attention.problem(m=128, n=8192 * scale)),
    }
    for name, (target, problem) in problems.items():
        each = []
        for kernel, arguments in map(problem, (1, 8)):
            record = partial(kernel.on(find_target(target).name).trace, **arguments)
            trace = record()
            each.append((seconds := best_time(partial(_price, trace), 3)) / len(trace.instrs))
        title = f"pricing {name}, {len(trace.instrs)} instructions"
        yield Measurement(title, "recording", "s", seconds, best_time(record, 3), at_most=3)
        yield Measurement(f"pricing {name}, an instruction", "in an eighth as many", "s", each[1], each[0], at_most=1.5)


def _price(trace: Trace) -> None:
    estimate = cost.price(trace)
    assert estimate.pipes and estimate.lines and estimate.basis


def _shapes_speed() -> Iterator[Measurement]:
    yield from shapes_speed("a2a3")
    yield from shapes_speed("a5")


BENCHMARKS: dict[str, Benchmark] = {"cost-shapes": _shapes_speed, "cost-chips": chips_speed, "pricing": pricing_speed}
