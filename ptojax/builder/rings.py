"""The events of queues whose slots lie at addresses that the program chooses, as those of the C++ intrinsics do.

The program counts the slots and fills them by ordinary transfers. So slots that overlap each other, or a tile, are
races like any other.
"""

from typing import Literal, NamedTuple

from ptojax.builder.core import CoreBuilder
from ptojax.builder.signals import CrossCoreMode, cross_core
from ptojax.isa.record import Pipe
from ptojax.isa.tile.queues import SIGNAL
from ptojax.trace.cores import CoreKind

Turn = Literal["allocate", "record", "wait", "free"]
"""The sender waits for a free slot, and records that it has filled it. The receiver waits for that, and frees it."""


class Link(NamedTuple):
    """One direction of a queue."""

    event_id: int
    """For a full slot. The next one is for a free slot."""
    receiver: CoreKind
    is_direct: bool
    """The slots are in the receiver's own memory, and not in global memory."""
    is_split: bool
    """Otherwise a cube with direct links minds only its first vector core."""

    def signal(self, builder: CoreBuilder, turn: Turn) -> None:
        name = "set_cross_core" if turn in ("record", "free") else "wait_cross_core"
        is_for_one = builder.target.has_intra_block_links and not self.is_split
        mode = CrossCoreMode.UNICAST_BLOCK if is_for_one else CrossCoreMode.INTRA_BLOCK
        event_id = self.event_id + (turn in ("allocate", "free"))
        may_stay = turn == "free" and builder.target.has_intra_block_links  # the vendor's queue itself leaves some over
        cross_core(builder, name, self._pipe(builder, turn), event_id, mode, may_stay)

    def keep_apart(self, builder: CoreBuilder, turn: Turn) -> None:
        """Hold the sender until the receiver has really emptied a slot, if it ever does.

        For a queue that starts with spare events, so that only timing keeps its sender from overwriting full slots.
        """
        block, kind, own = builder.core_id
        ends = (own,) if kind == "vector" else (0, 1) if self.is_split else (0,)
        names = tuple(f"a free slot of queue {self.event_id} of block {block}, vector core {end}" for end in ends)
        if turn == "free":
            builder.issue(SIGNAL, SIGNAL.pack(self._pipe(builder, turn) if self.is_direct else Pipe.MTE2, raises=names))
        else:
            builder.issue(SIGNAL, SIGNAL.pack(self._pipe(builder, turn), awaits=names, is_optional=True))

    def _pipe(self, builder: CoreBuilder, turn: Turn) -> Pipe:
        sending = Pipe.FIX if self.receiver == "vector" else Pipe.MTE3
        if not builder.target.has_intra_block_links:
            return {"record": sending, "free": Pipe.MTE2}.get(turn, Pipe.S)
        if turn in ("allocate", "record"):
            return sending
        if self.receiver == "vector":
            return Pipe.V if self.is_direct else Pipe.MTE2
        return Pipe.MTE1 if self.is_direct or turn == "free" else Pipe.MTE2
