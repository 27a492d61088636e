"""Follows a vector function's loops and branches on the host. Only integers steer them, so it needs no data."""

from collections.abc import Callable

from ptojax.errors import PtoError
from ptojax.isa.vf.integers import on_host
from ptojax.isa.vf.program import Assign, Block, Branch, Loop
from ptojax.isa.vf.record import RegInstr

MAX_COUNTER = 65535
MAX_TRIPS = 1 << 20


class TooManyTrips(PtoError):
    pass


def follow(
    body: Block,
    integers: dict[str, int],
    on_instruction: Callable[[RegInstr], None] | None = None,
    on_block: Callable[[Block, int, int], None] | None = None,
) -> None:
    """Run `body`, keeping `integers` up to date. An error gets the line of its statement.

    `on_block` is told of each block that is entered, its trips, and how many loops around it make more than one.
    """
    trips = 0

    def run(block: Block, depth: int) -> None:
        for statement in block:
            try:
                if isinstance(statement, RegInstr):
                    if on_instruction:
                        on_instruction(statement)
                elif isinstance(statement, Assign):
                    integers[statement.name] = on_host(statement.value, integers)
                elif isinstance(statement, Branch):
                    taken = statement.then if on_host(statement.condition, integers) else statement.otherwise
                    if on_block:
                        on_block(taken, 1, depth)
                    run(taken, depth)
                else:
                    repeat(statement, depth)
            except PtoError as error:
                raise (error if error._sources else type(error)(error._message, statement.source)) from None

    def repeat(loop: Loop, depth: int) -> None:
        nonlocal trips
        start, stop, step = [on_host(bound, integers) for bound in loop.bounds]
        if step < 1 or not (0 <= start <= MAX_COUNTER and 0 <= stop <= MAX_COUNTER):
            fault = f"a loop here counts upwards in 16 bits, from 0 to {MAX_COUNTER}"
            raise PtoError(f"{fault}, so it cannot run from {start} to {stop} in steps of {step}")
        counters = range(start, stop, step)
        if (trips := trips + len(counters)) > MAX_TRIPS:
            raise TooManyTrips(f"the loops of one call make over {MAX_TRIPS} trips, which is the limit")
        if on_block and counters:
            on_block(loop.body, len(counters), depth)
        depth += len(counters) > 1
        only_counts = not loop.body or (not on_instruction and all(isinstance(x, RegInstr) for x in loop.body))
        for integers[loop.counter] in counters[-1:] if only_counts else counters:
            run(loop.body, depth)

    if on_block:
        on_block(body, 1, 0)
    run(body, 0)
