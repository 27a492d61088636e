"""The meaning of a vector function: a pure function of the memory that it points at."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np

from ptojax.isa.vf.addresses import reach
from ptojax.isa.vf.machine import Anchor, Machine
from ptojax.isa.vf.program import Block, Program
from ptojax.isa.vf.vectorised import run_vectorised
from ptojax.numerics.bits import Value, rearrange
from ptojax.numerics.shortcuts import with_shortcut


def execute(
    *operands: Any, program: Program, anchors: tuple[Anchor, ...], written: tuple[int, ...], flush: bool
) -> tuple[Value, ...]:
    """`operands` are the buffers, one row each, the scalars and the sizes. Returns the buffers listed in `written`.

    If the program has lookups, the last result is 0, or the number of one that left its tile, counting from 1. In that
    case the buffers are all poison, as compiled code cannot raise.

    If the sizes are Python integers, trips that do not depend on each other run at once.
    """
    split = len(operands) - len(program.sizes)
    arrays, sizes = operands[:split], operands[split:]

    def run_by(runner: Callable[[Machine, Block], None], *arrays: Any) -> tuple[Value, ...]:
        count = len(arrays) - len(program.scalars)
        names = dict(zip(program.scalars + program.sizes, (*arrays[count:], *sizes), strict=True))
        machine = Machine.start(program, anchors, [rearrange(jnp.ravel, row) for row in arrays[:count]], names, flush)
        runner(machine, program.body)
        results = [rearrange(jnp.atleast_2d, machine.contents(number)) for number in written]
        return (*results, machine.fault) if program.lookups else tuple(results)

    trip_by_trip = partial(run_by, Machine.run)
    if not _may_vectorise(program, sizes):
        return trip_by_trip(*arrays)
    like = (*(arrays[number] for number in written), *([np.zeros((), np.int32)] if program.lookups else []))
    return with_shortcut(trip_by_trip, partial(run_by, run_vectorised), arrays, like)


def _may_vectorise(program: Program, sizes: tuple[Any, ...]) -> bool:
    is_known = all(isinstance(size, int) for size in sizes)
    return is_known and program.loops and not program.prints and not reach(program, sizes).faults
