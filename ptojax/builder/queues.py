"""Queues of matrices between the cube and the two vector cores of a block. Each entry has a memory of its own."""

from typing import NamedTuple

from ptojax.builder.calls import call
from ptojax.builder.core import CoreBuilder
from ptojax.builder.fixpipe import draining
from ptojax.builder.tiles import TileHandle, unplaced
from ptojax.errors import PtoError, dims
from ptojax.isa.operands import Window
from ptojax.isa.record import Pipe
from ptojax.isa.regions import Memory, Pair
from ptojax.isa.tile.fixpipe import QUEUED
from ptojax.isa.tile.queues import QUEUE, SIGNAL, TPOP, TPUSH
from ptojax.numerics.dtypes import DType
from ptojax.trace.cores import CoreKind

Events = tuple[int, ...]


class QueueEnd(NamedTuple):
    """One core's end. The sender pushes; the receiver pops, and frees the entry once it is done with it."""

    builder: CoreBuilder
    number: int
    receiver: CoreKind
    depth: int
    split: int | None
    """The axis of an entry that is halved between the vector cores. None gives all of it to each."""

    @property
    def name(self) -> str:
        way = "cube to vector" if self.receiver == "vector" else "vector to cube"
        return f"queue {self.number} from {way} of block {self.builder.core_id.block}"

    def push(self, tile: TileHandle, shape: Pair, waits: Events = ()) -> Events:
        """Once an entry is free, copy a tile into it. This core's part of the entry has `shape`."""
        entry = self._next("push", is_sending=True)
        awaits, raises = self._awaited("release", entry - self.depth), self._raised("push", entry)
        return self.builder.issue(
            TPUSH, TPUSH.pack(self._part(entry, shape, tile.ref.dtype), tile.ref, awaits, raises), waits
        )

    def pop(self, tile: TileHandle, waits: Events = ()) -> Events:
        entry = self._next("pop", is_sending=False)
        # Over a direct link the entry is in place already, and the pipe that uses it waits for it.
        pipe = (
            Pipe.MTE2 if not self.builder.target.has_intra_block_links else Pipe.V if tile.space == "vec" else Pipe.MTE1
        )
        part, awaits = self._part(entry, tile.shape, tile.ref.dtype), self._awaited("push", entry)
        return self.builder.issue(TPOP, TPOP.pack(tile.ref, part, awaits, pipe=pipe), waits)

    def free(self, waits: Events = ()) -> Events:
        raises = self._raised("release", self._next("free", is_sending=False))
        return self.builder.issue(SIGNAL, SIGNAL.pack(raises=raises), waits)

    def reserve(self, shape: Pair, dtype: DType) -> Window:
        """Wait for a free entry, which the sender then stores to and `commit`s."""
        entry = self._next("reserve", is_sending=True)
        self.builder.issue(SIGNAL, SIGNAL.pack(awaits=self._awaited("release", entry - self.depth)))
        return self._part(entry, shape, dtype)

    def commit(self, waits: Events = ()) -> Events:
        raises = self._raised("push", self._next("push", is_sending=True))
        return self.builder.issue(SIGNAL, SIGNAL.pack(raises=raises), waits)

    def front(self, shape: Pair, dtype: DType) -> Window:
        """Pop an entry, but leave it where it is for the receiver to load from."""
        entry = self._next("pop", is_sending=False)
        self.builder.issue(SIGNAL, SIGNAL.pack(awaits=self._awaited("push", entry)))
        return self._part(entry, shape, dtype)

    def _next(self, action: str, is_sending: bool) -> int:
        if (kind := self.builder.core_id.kind) is None:
            raise PtoError("a queue needs a mixed kernel, with a cube and two vector cores in a block")
        if (kind == self.receiver) == is_sending:
            raise PtoError(f"a {kind} core cannot {action} on {self.name}")
        return self.builder.tally(action, self.number, self.receiver)

    def _awaited(self, event: str, entry: int) -> tuple[str, ...]:
        """Of a queue that is not split, the cube minds only the first vector core."""
        return self._raised(event, entry)[: 1 if self.split is None else 2]

    def _raised(self, event: str, entry: int) -> tuple[str, ...]:
        _, kind, own = self.builder.core_id
        ends = () if entry < 0 else (0, 1) if kind == "cube" else (own,)
        return tuple(f"the {event} of entry {entry} of {self.name}, vector core {end}" for end in ends)

    def _part(self, entry: int, shape: Pair, dtype: DType) -> Window:
        (_, kind, sub_block), (rows, columns), owner = self.builder.core_id, shape, f"entry {entry} of {self.name}"
        split = self.split if kind == "vector" else None
        whole = rows * (1 + (split == 0)), columns * (1 + (split == 1))
        if (agreed := self.builder.common.entries.setdefault(owner, (whole, dtype.size))) != (whole, dtype.size):
            sizes = [f"{dims(shape)} elements of {size} bytes" for shape, size in ((whole, dtype.size), agreed)]
            raise PtoError(f"{owner} has {sizes[0]} here, but {sizes[1]} at the other end")
        if split is None and sub_block and self.receiver == "cube":
            owner += ", which the cube never takes"
        start = 0 if split is None else sub_block * dtype.size * (columns if split else rows * columns)
        memory = Memory(QUEUE, None, owner, whole[0] * whole[1] * dtype.size)
        return Window(memory, start, dtype, shape, (whole[1] * dtype.size, dtype.size))


def drained(tile: TileHandle, dtype: DType, scale: TileHandle | int | None, relu: bool) -> TileHandle:
    """An accumulator after what a queue has the FIX pipe do to it."""
    ref = unplaced(tile.builder, tile.shape, dtype, "mat", "row_major")
    done = TileHandle(tile.builder, ref._replace(name=QUEUED + ref.name), tile.ref.valid)
    name, options = draining("TMOV", dtype, scale, relu)
    call(tile.builder, name, (done, tile), options)
    return done
