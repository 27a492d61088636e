"""One core of a C++ launch, as the handlers of its calls see it."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias, TypeVar

from ptojax.builder.core import CoreBuilder, Prepared
from ptojax.errors import PtoError
from ptojax.frontends.cpp.addresses import GLOBAL, LOCATION_BYTES, PLACED, UNPLACED, UNPLACED_BYTES, Arrays, described
from ptojax.frontends.cpp.traced import Traced
from ptojax.isa.operands import TileRef, Window
from ptojax.isa.regions import Memory
from ptojax.numerics.dtypes import U8, DType
from ptojax.targets import LOCATIONS


@dataclass
class Core:
    builder: CoreBuilder
    arrays: Arrays
    traced: Sequence[Traced]
    tiles: dict[Hashable, TileRef] = field(default_factory=dict)
    """By type and address. C++ copies tiles freely, so those two are all that tells one from another."""
    unplaced: dict[int, Memory] = field(default_factory=dict)
    """By address, the bytes of each tile that has been used without being placed."""
    state: dict[Hashable, Any] = field(default_factory=dict)
    """What handlers keep from one call to the next."""
    elements: dict[Hashable, Window] = field(default_factory=dict)
    writes: dict[Hashable, Prepared] = field(default_factory=dict)
    """These two spare a loop over single elements the work that its earlier trips have done."""
    scope: Any = None
    """What the open `__VEC_SCOPE__` has gathered."""
    known_scopes: dict[int, Any] = field(default_factory=dict)
    """Those of its worker."""
    untold_calls: int = 0
    """So many were made in scopes that the worker knew again."""

    def pointer(self, address: int, dtype: DType | None = None) -> Window:
        """Into any memory."""
        if GLOBAL <= address < PLACED:
            return self.arrays.pointer(address, dtype)
        number, offset = divmod(address - PLACED, LOCATION_BYTES)
        if 0 <= number < len(LOCATIONS):
            memory = Memory(LOCATIONS[number], self.builder.owner_of(LOCATIONS[number]))
        elif (own := self.unplaced.get(address - (offset := address % UNPLACED_BYTES))) is not None:
            memory = own
        else:
            what = "a tile that is neither placed nor used yet" if address >> 44 == UNPLACED >> 44 else "no memory"
            raise PtoError(f"{described(address)} points into {what}")
        return Window(memory, offset, dtype or U8, (), ())

    def address_of(self, tile: TileRef | Window) -> int:
        if tile.memory.is_private:
            return (
                next(address for address, memory in reversed(self.unplaced.items()) if memory == tile.memory)
                + tile.start
            )
        return PLACED + LOCATIONS.index(tile.memory.space) * LOCATION_BYTES + tile.start


class Call(NamedTuple):
    name: str
    options: tuple[Any, ...]
    """The template arguments that are values."""
    operands: tuple[Any, ...]
    """As `operands.py` reads them. Events are not among them: the kernel has already waited for those."""


Handler: TypeAlias = Callable[[Core, Call], int | bytes | None]
"""If the kernel waits for an answer, it returns the bits of that."""
HANDLERS: dict[str, Handler] = {}
"""An instruction that has none here is issued as its record says."""
_H = TypeVar("_H", bound=Handler)


def handles(*names: str) -> Callable[[_H], _H]:
    def register(handler: _H) -> _H:
        assert HANDLERS.keys().isdisjoint(names)
        HANDLERS.update(dict.fromkeys(names, handler))
        return handler

    return register
