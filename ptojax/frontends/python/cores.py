"""Which core is running, and how cores work together: events, queues and the cache."""

from typing import Any, Literal, SupportsIndex

from ptojax.builder.cache import flush
from ptojax.builder.core import current_builder
from ptojax.builder.queues import QueueEnd
from ptojax.builder.signals import CrossCoreMode, cross_core
from ptojax.errors import PtoError
from ptojax.frontends.python.intrinsics import Event, waits_for
from ptojax.frontends.python.tensor import GlobalTensor
from ptojax.frontends.python.tile import Tile
from ptojax.isa.hints import CrossCoreModeName, PipeLike
from ptojax.numerics.host import as_integer
from ptojax.trace.cores import CoreKind

_SPLITS = {None: None, "rows": 0, "columns": 1}


def block_idx() -> int:
    """The number of the block that is running, from 0. Unless the kernel is mixed, a block is one core."""
    return current_builder("block_idx").core_id.block


def block_num() -> int:
    """How many blocks run the kernel."""
    return current_builder("block_num").blocks


def core_kind() -> CoreKind | None:
    """The kind of core that is running, if the kernel is mixed or was given a kind."""
    return current_builder("core_kind").kind


def sub_block_idx() -> int:
    """1 on the second vector core of a mixed kernel's block, else 0."""
    return current_builder("sub_block_idx").core_id.sub_block


def set_cross_core(
    pipe: PipeLike, event_id: SupportsIndex, mode: CrossCoreMode | CrossCoreModeName = "intra_block"
) -> Event:
    """Signal other cores once `pipe` has finished its earlier work."""
    builder = current_builder("set_cross_core")
    return Event(builder, cross_core(builder, "set_cross_core", pipe, event_id, mode))


def wait_cross_core(
    pipe: PipeLike, event_id: SupportsIndex, mode: CrossCoreMode | CrossCoreModeName = "intra_block"
) -> Event:
    """Hold `pipe` until the other cores have set the event once more than this core has waited for it."""
    builder = current_builder("wait_cross_core")
    return Event(builder, cross_core(builder, "wait_cross_core", pipe, event_id, mode))


def dcci(tensor: GlobalTensor | None = None) -> Event:
    """Write back and drop a line of the cache behind `get_value` and `set_value`: where `tensor` starts, or all."""
    builder = current_builder("dcci")
    if not isinstance(tensor, GlobalTensor | None):
        raise PtoError(f"dcci takes a GlobalTensor or nothing, not {type(tensor).__name__}")
    return Event(builder, flush(builder, None if tensor is None else tensor._window))


class Queue:
    """Carries tiles from the cube of a block to its vector cores, or back. Each of the three cores makes its own end.

    `to` is "vector" or "cube". `split` gives each vector core half of an entry's "rows" or "columns".
    """

    def __init__(
        self, to: CoreKind, *, number: int = 0, depth: int = 8, split: Literal["rows", "columns"] | None = None
    ) -> None:
        if to not in ("cube", "vector") or split not in tuple(_SPLITS) or as_integer("depth", depth) < 1:
            wanted = "to 'cube' or 'vector', with a positive depth and a split of 'rows', 'columns' or None"
            raise PtoError(f"a queue goes {wanted}, not {to!r}, {depth} and {split!r}")
        self._end = QueueEnd(current_builder("Queue"), as_integer("number", number), to, int(depth), _SPLITS[split])

    def push(self, tile: Tile, *events: Event) -> Event:
        """Once an entry is free, copy the valid region of `tile` into it."""
        handle, waits = self._operands("push", tile, events)
        return Event(self._end.builder, self._end.push(handle, handle.shape, waits))

    def pop(self, tile: Tile, *events: Event) -> Event:
        """Once the next entry is full, copy it into the valid region of `tile`."""
        return Event(self._end.builder, self._end.pop(*self._operands("pop", tile, events)))

    def free(self, *events: Event) -> Event:
        """Give the oldest entry that was popped back to the sender."""
        return Event(self._end.builder, self._end.free(self._waits("free", events)))

    def _operands(self, user: str, tile: Any, events: tuple[Event, ...]) -> tuple[Any, tuple[int, ...]]:
        if not isinstance(tile, Tile):
            raise PtoError(f"{user} takes a Tile, not {type(tile).__name__}")
        return tile._current(user), self._waits(user, events)

    def _waits(self, user: str, events: tuple[Event, ...]) -> tuple[int, ...]:
        if current_builder(user) is not self._end.builder:
            raise PtoError(f"{user} was called on a queue of another core or launch; make queues inside the kernel")
        return waits_for(user, self._end.builder, events)
