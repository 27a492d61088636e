"""What the placed kernels share: handing out memory, and the flags of double buffering on a vector core.

    global --MTE2--> buffer --V--> buffer --MTE3--> global

A core works in turns, and the turns alternate between two buffers, so one fills while the other is worked on. A flag
forwards says that a buffer is ready for the next pipe, and one backwards that it is free again. None of them is spare.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

from ptojax import TASSIGN, pipe_barrier, set_flag, wait_flag
from ptojax.builder.core import current_builder
from ptojax.frontends.python import Tile
from ptojax.isa.hints import Location
from ptojax.isa.operands import Layout
from ptojax.isa.record import Pipe
from ptojax.isa.regions import Pair
from ptojax.numerics.dtypes import find_dtype
from ptojax.targets import Target

BUFFERS = 2
_Part = TypeVar("_Part")


def current_target() -> Target:
    return current_builder("a kernel").target


class Workspace:
    """Hands out each of one core's memories, from address 0 up."""

    def __init__(self) -> None:
        self.used: Counter[str] = Counter()

    def tile(
        self, shape: Pair, dtype: Any, loc: Location = "vec", layout: Layout | None = None, valid: Pair | None = None
    ) -> Tile:
        tile = Tile(shape, dtype, loc, layout, valid)
        TASSIGN(tile, self.used[loc])
        self.used[loc] += shape[0] * shape[1] * find_dtype(dtype).bits // 8
        return tile


def vector_barrier() -> None:
    """Goes between vector instructions that depend on each other, on a target that would overlap them."""
    if Pipe.V in current_target().overlapping_pipes:
        pipe_barrier(Pipe.V)


class Turn(NamedTuple):
    number: int
    total: int

    @property
    def slot(self) -> int:
        """Which buffer to use. It is also the id of that buffer's flags."""
        return self.number % BUFFERS

    @contextmanager
    def loading(self) -> Iterator[None]:
        """Loads in here wait until the buffer is free, and later vector work waits for them."""
        if self.number >= BUFFERS:
            wait_flag(Pipe.MTE3, Pipe.MTE2, self.slot)
        yield
        set_flag(Pipe.MTE2, Pipe.V, self.slot)
        wait_flag(Pipe.MTE2, Pipe.V, self.slot)

    @contextmanager
    def storing(self) -> Iterator[None]:
        """Stores in here wait for earlier vector work, and then free the buffer."""
        set_flag(Pipe.V, Pipe.MTE3, self.slot)
        wait_flag(Pipe.V, Pipe.MTE3, self.slot)
        yield
        if self.number + BUFFERS < self.total:  # a flag left raised would mislead the core's next kernel
            set_flag(Pipe.MTE3, Pipe.MTE2, self.slot)


def turns(parts: Sequence[_Part]) -> Iterator[tuple[Turn, _Part]]:
    return ((Turn(number, len(parts)), part) for number, part in enumerate(parts))
