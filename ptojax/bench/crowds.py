"""How the time of `check` grows with the cores, where all of them share bytes and wait for each other."""

from collections.abc import Callable, Iterator
from functools import partial
from time import process_time

import numpy as np
from jax import ShapeDtypeStruct

from ptojax.bench.measure import Benchmark, Measurement
from ptojax.frontends.python import INTRINSICS, GlobalTensor, Tile, kernel
from ptojax.frontends.python.cores import block_idx, block_num, set_cross_core, wait_cross_core

CORES, GROWTH, ROUNDS, RUNS = 48, 10, 4, 3
TASSIGN, TLOAD, TSTORE, SYNCALL = (INTRINSICS[name] for name in ("TASSIGN", "TLOAD", "TSTORE", "SYNCALL"))


def _by_event() -> None:
    set_cross_core("MTE3", 0, "inter_block")
    wait_cross_core("S", 0, "inter_block")


def _exchange(meet: Callable[[], object], x: GlobalTensor, parts: GlobalTensor, total: GlobalTensor) -> None:
    """In each round, every core stores a row, reads the rows of all, and adds to one total."""
    own, everyones, mine = Tile((1, 8), "f32"), Tile((block_num(), 8), "f32"), slice(block_idx(), block_idx() + 1)
    TASSIGN(own, 0)
    TASSIGN(everyones, 0)
    for _ in range(ROUNDS):
        TSTORE(parts[mine], own, TLOAD(own, x[mine]))
        meet()
        TSTORE(total, own, TLOAD(everyones, parts), atomic="add")
        meet()


def _time(meet: Callable[[], object], cores: int) -> tuple[float, bool]:
    """The best CPU time of recording and checking, and whether nothing was found."""
    launch, times = kernel(partial(_exchange, meet)).on(cores=cores), []
    rows, total = (ShapeDtypeStruct((count, 8), np.float32) for count in (cores, 1))
    for _ in range(RUNS):
        started = process_time()
        is_clean = not launch.check(rows, rows, total)
        times.append(process_time() - started)
    return min(times), is_clean


def growth_with_cores() -> Iterator[Measurement]:
    for name, meet in (("SYNCALL", SYNCALL), ("events", _by_event)):
        (few, is_clean), (many, is_also_clean) = (_time(meet, cores) for cores in (CORES, GROWTH * CORES))
        title, is_correct = f"check {GROWTH * CORES} cores that meet by {name}", is_clean and is_also_clean
        yield Measurement(title, f"{CORES} cores", "s", many, few, at_most=15, is_correct=is_correct)


BENCHMARKS: dict[str, Benchmark] = {"check-cores": growth_with_cores}
