"""Events and barriers between cores. Each becomes signals."""

from enum import StrEnum
from functools import lru_cache
from typing import Any

from ptojax.builder.calls import call
from ptojax.builder.core import CoreBuilder
from ptojax.errors import PtoError
from ptojax.isa.forms import read_attribute
from ptojax.isa.operands import Window
from ptojax.isa.record import Operands, Pipe
from ptojax.isa.roles import attribute
from ptojax.isa.tile.queues import SIGNAL
from ptojax.numerics.host import as_integer
from ptojax.targets import CROSS_CORE_IDS
from ptojax.trace.cores import CoreId, CoreKind


class CrossCoreMode(StrEnum):
    INTER_BLOCK = "inter_block"
    """A wait ends once every core of its own kind has set the event."""
    INTER_SUBBLOCK = "inter_subblock"
    """Once both vector cores of its block have."""
    INTRA_BLOCK = "intra_block"
    """The cube signals, and waits for, both vector cores of its block."""
    UNICAST_BLOCK = "unicast_block"
    """Only the first of them or, with 16 added to the event, only the second."""


_PIPE, _MODE = attribute("pipe", Pipe), attribute("mode", CrossCoreMode)
_OF_A_PAIR = "between the vector cores of block"


def is_within_block(name: str) -> bool:
    """For a signal among several cores."""
    return _OF_A_PAIR in name


def event_number(name: str) -> int:
    """For a signal that stands for an event."""
    return int(name.split()[1])


def barrier(builder: CoreBuilder, kind: CoreKind | None, waits: tuple[int, ...] = ()) -> tuple[int, ...]:
    """Of all the cores of one kind, or with None of all cores. Cores of the other kind pass it by."""
    if kind is None or builder.core_id.kind is None:
        return call(builder, "SYNCALL", (), waits=waits)
    if kind != builder.core_id.kind:
        return waits
    return _meet(builder, f"the barrier of all {kind} cores", _count(kind, builder.blocks), waits)


def _meet(builder: CoreBuilder, name: str, cores: int, waits: tuple[int, ...] = ()) -> tuple[int, ...]:
    builder.issue(SIGNAL, SIGNAL.pack(Pipe.ALL, raises=(name,), among=cores), waits)
    return builder.issue(SIGNAL, SIGNAL.pack(Pipe.ALL, awaits=(name,), among=cores))


def _count(kind: CoreKind | None, blocks: int) -> int:
    return blocks * (2 if kind == "vector" else 1)


def counting_barrier(builder: CoreBuilder, counter: Window, cores: int) -> None:
    """Of any `cores` cores that name the same counter in global memory. The counter itself is left as it is."""
    if not 0 < cores <= len(builder.recorder.core_ids):
        raise PtoError(f"SYNCALL waits for {cores} cores, but the launch has {len(builder.recorder.core_ids)}")
    name = f"the barrier of {cores} cores at byte {counter.start} of {counter.memory.owner}"
    trip = builder.tally(name)
    group = builder.common.arrivals[name, trip] // cores
    builder.common.arrivals[name, trip] += 1
    _meet(builder, f"group {group + 1} in round {trip + 1} of {name}", cores)


def set_in_mode(builder: CoreBuilder, pipe: Pipe, event_id: int, mode: CrossCoreMode) -> None:
    """Set an event for `wait_in_any_mode`."""
    event_id = _in_four_bits(builder, "set_cross_core", event_id)
    cross_core(builder, "set_cross_core", pipe, event_id, mode)
    if mode in (CrossCoreMode.INTER_BLOCK, CrossCoreMode.INTER_SUBBLOCK):
        builder.modes_set[event_id].append(mode)


def wait_in_any_mode(builder: CoreBuilder, pipe: Pipe, event_id: int) -> None:
    """An event among cores of one kind comes only once this core has set it too. Any other is from the other kind."""
    event_id = _in_four_bits(builder, "wait_cross_core", event_id)
    pending = builder.modes_set[event_id]
    otherwise = CrossCoreMode.INTRA_BLOCK if builder.core_id.kind else CrossCoreMode.INTER_BLOCK
    cross_core(builder, "wait_cross_core", pipe, event_id, pending.popleft() if pending else otherwise)


def cross_core(
    builder: CoreBuilder, name: str, pipe: Any, event_id: Any, mode: Any, may_stay: bool = False
) -> tuple[int, ...]:
    """`name` is "set_cross_core" or "wait_cross_core"."""
    pipe, mode = read_attribute(_PIPE, pipe, name), read_attribute(_MODE, mode, name)
    number = event_id if type(event_id) is int else as_integer(f"{name}: event_id", event_id)
    if mode is not CrossCoreMode.UNICAST_BLOCK:
        number = _in_four_bits(builder, name, number)
    return builder.issue(SIGNAL, event_operands(name, builder.core_id, builder.blocks, pipe, mode, number, may_stay))


def _in_four_bits(builder: CoreBuilder, name: str, number: int) -> int:
    """A sender's word has no room for more. Kernels that count on run on chips, so a wait must drop the rest too."""
    if number < CROSS_CORE_IDS or builder.common.is_strict:
        return number
    fault = f"event_id must be 0 to {CROSS_CORE_IDS - 1}, so a chip takes {number} for {number % CROSS_CORE_IDS}"
    builder.warn("constraint", f"{name} on {builder.target}: {fault} [rule event]")
    return number % CROSS_CORE_IDS


@lru_cache(maxsize=4096)
def event_operands(
    name: str, core_id: CoreId, blocks: int, pipe: Pipe, mode: CrossCoreMode, number: int, may_stay: bool
) -> Operands:
    side, (names, among) = (
        "awaits" if name == "wait_cross_core" else "raises",
        _events(name, core_id, blocks, mode, number),
    )
    return SIGNAL.pack(pipe, **{side: names}, among=among, is_event=True, may_stay=may_stay)


def _events(name: str, core_id: CoreId, blocks: int, mode: CrossCoreMode, number: int) -> tuple[tuple[str, ...], int]:
    """The signals, and how many cores raise each."""
    is_wait = name == "wait_cross_core"
    limit = CROSS_CORE_IDS * (2 if mode is CrossCoreMode.UNICAST_BLOCK and core_id.kind == "cube" else 1)
    if not 0 <= number < limit:
        raise PtoError(f"{name}: event_id must be 0 to {limit - 1}, not {number}")
    if mode is CrossCoreMode.INTER_BLOCK:
        peers = f"{core_id.kind} cores" if core_id.kind else "cores"
        return (f"event {number} among all {peers}",), _count(core_id.kind, blocks)
    if core_id.kind is None:
        raise PtoError(f"{name} in mode {mode} needs a mixed kernel, with a cube and two vector cores in a block")
    vectors = [CoreId(core_id.block, "vector", sub_block) for sub_block in (0, 1)]
    if mode is CrossCoreMode.INTER_SUBBLOCK:
        if core_id.kind == "cube":
            raise PtoError(f"{name} in mode {mode} joins vector cores, so it cannot run on the cube")
        return (f"event {number} {_OF_A_PAIR} {core_id.block}",), len(vectors)
    second, number = divmod(number, CROSS_CORE_IDS)
    ends = (
        [core_id] if core_id.kind == "vector" else vectors if mode is CrossCoreMode.INTRA_BLOCK else [vectors[second]]
    )
    way = "from {} to the cube" if is_wait == (core_id.kind == "cube") else "from the cube to {}"
    return tuple(f"event {number} {way.format(end)}" for end in ends), 1
