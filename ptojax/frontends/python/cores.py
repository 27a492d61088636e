"""Which core is running, and events between cores."""

from enum import StrEnum
from functools import lru_cache
from typing import Any, Literal

from ptojax.errors import PtoError
from ptojax.frontends.python.intrinsics import Event, issue
from ptojax.isa.forms import read_attribute
from ptojax.isa.record import Pipe, attribute
from ptojax.isa.tile.queues import SIGNAL
from ptojax.numerics.host import as_integer
from ptojax.targets import CROSS_CORE_IDS
from ptojax.trace.cores import CoreId, core_ids_of
from ptojax.trace.recorder import Stream, current_stream


class CrossCoreMode(StrEnum):
    INTER_BLOCK = "inter_block"
    """A wait ends once every core of its own kind has set the event."""
    INTER_SUBBLOCK = "inter_subblock"
    """Once both vector cores of its block have."""
    INTRA_BLOCK = "intra_block"
    """The cube signals, and waits for, both vector cores of its block."""
    UNICAST_BLOCK = "unicast_block"
    """Only the first of them or, with 16 added to the event, only the second."""


def block_idx() -> int:
    """The number of the block that is running, from 0. Unless the kernel is mixed, a block is one core."""
    return current_stream("block_idx").core_id.block


def block_num() -> int:
    """How many blocks run the kernel."""
    return current_stream("block_num").recorder.core_ids[-1].block + 1


def core_kind() -> Literal["cube", "vector"] | None:
    """In a mixed kernel, the kind of core that is running."""
    return current_stream("core_kind").core_id.kind


def sub_block_idx() -> int:
    """1 on the second vector core of a mixed kernel's block, else 0."""
    return current_stream("sub_block_idx").core_id.sub_block


def set_cross_core(pipe: Pipe | str, event_id: int, mode: CrossCoreMode | str = "intra_block") -> Event:
    """Signal other cores once `pipe` has finished its earlier work."""
    return _cross_core("set_cross_core", pipe, event_id, mode)


def wait_cross_core(pipe: Pipe | str, event_id: int, mode: CrossCoreMode | str = "intra_block") -> Event:
    """Hold `pipe` until the other cores have set the event once more than this core has waited for it."""
    return _cross_core("wait_cross_core", pipe, event_id, mode)


def meet_own_kind() -> None:
    """A barrier of all the cubes, or of all the vector cores."""
    stream = current_stream("a barrier")
    peers = [core_id for core_id in stream.recorder.core_ids if core_id.kind == stream.core_id.kind]
    issue(SIGNAL, SIGNAL.pack(Pipe.ALL, raises=_tokens(stream, "raises", [f"the barrier from {stream.core_id}"])))
    issue(SIGNAL, SIGNAL.pack(Pipe.ALL, awaits=_tokens(stream, "awaits", [f"the barrier from {x}" for x in peers])))


def _cross_core(name: str, pipe: Any, event_id: Any, mode: Any) -> Event:
    stream, side = current_stream(name), "awaits" if name == "wait_cross_core" else "raises"
    pipe = pipe if isinstance(pipe, Pipe) else read_attribute(attribute("pipe", Pipe), pipe, name)
    mode = mode if isinstance(mode, CrossCoreMode) else read_attribute(attribute("mode", CrossCoreMode), mode, name)
    names = _events(name, stream.core_id, block_num(), mode, as_integer(f"{name}: event_id", event_id))
    return issue(SIGNAL, SIGNAL.pack(pipe, **{side: _tokens(stream, side, names)}))


@lru_cache(maxsize=4096)
def _events(name: str, core_id: CoreId, blocks: int, mode: CrossCoreMode, number: int) -> list[str]:
    """Each has one sender."""
    is_wait = name == "wait_cross_core"
    limit = CROSS_CORE_IDS * (2 if mode is CrossCoreMode.UNICAST_BLOCK and core_id.kind == "cube" else 1)
    if not 0 <= number < limit:
        raise PtoError(f"{name}: event_id must be 0 to {limit - 1}, not {number}")
    if mode is CrossCoreMode.INTER_BLOCK:
        senders = (
            [x for x in core_ids_of(blocks, bool(core_id.kind)) if x.kind == core_id.kind] if is_wait else [core_id]
        )
        return [f"event {number} from {sender} to all blocks" for sender in senders]
    if core_id.kind is None:
        raise PtoError(f"{name} in mode {mode} needs a mixed kernel, with a cube and two vector cores in a block")
    vectors = [CoreId(core_id.block, "vector", sub_block) for sub_block in (0, 1)]
    if mode is CrossCoreMode.INTER_SUBBLOCK:
        if core_id.kind == "cube":
            raise PtoError(f"{name} in mode {mode} joins vector cores, so it cannot run on the cube")
        return [f"event {number} from {sender} to its pair" for sender in (vectors if is_wait else [core_id])]
    second, number = divmod(number, CROSS_CORE_IDS)
    ends = (
        [core_id] if core_id.kind == "vector" else vectors if mode is CrossCoreMode.INTRA_BLOCK else [vectors[second]]
    )
    way = "from {} to the cube" if is_wait == (core_id.kind == "cube") else "from the cube to {}"
    return [f"event {number} {way.format(end)}" for end in ends]


def _tokens(stream: Stream, action: str, names: list[str]) -> tuple[str, ...]:
    """The nth wait for an event meets its nth setting."""
    return tuple(f"{name} (time {stream.tally(action, name) + 1})" for name in names)
