"""The events of TPipe and its kin. cc/include/ptojax/queues.hpp counts their slots and issues their transfers."""

from typing import get_args

from ptojax.builder.descriptors import report
from ptojax.builder.rings import Link, Turn
from ptojax.errors import PtoError, dims
from ptojax.frontends.cpp.core import Call, Core, handles
from ptojax.frontends.cpp.kinds import expect_kinds
from ptojax.trace.cores import CoreKind

_TURNS: dict[str, Turn] = {turn: turn for turn in get_args(Turn)}
_TO_VECTOR, _TO_CUBE = 1, 2


@handles(*_TURNS)
def _take_turn(core: Core, call: Call) -> None:
    """Both kinds of core run this code, and only the end whose turn it is acts. A second way takes two more events."""
    builder, turn, (event_id, ways, is_direct, is_split, is_kept_apart) = core.builder, _TURNS[call.name], call.operands
    expect_kinds(builder)
    if (kind := builder.core_id.kind) is None:
        raise PtoError("a queue needs a mixed kernel; build it for an architecture without -vec or -cube")
    receiver: CoreKind = "vector" if (kind == "vector") == (turn in ("wait", "free")) else "cube"
    if ways & (_TO_VECTOR if receiver == "vector" else _TO_CUBE):
        is_second = receiver == "cube" and ways & _TO_VECTOR
        link = Link(event_id + 2 * is_second, receiver, is_direct, is_split)
        link.signal(builder, turn)
        if is_kept_apart:
            link.keep_apart(builder, turn)


@handles("uneven_split")
def _uneven_split(core: Core, call: Call) -> None:
    fault = f"a valid shape of {dims(call.operands)} cannot be split so, and a debug build stops"
    cure = "give an accumulator an even number of rows or a multiple of 32 columns, and a vec tile rows of whole blocks"
    report(core.builder, f"TPUSH on {core.builder.target}: {fault}; {cure} [rule split]")
