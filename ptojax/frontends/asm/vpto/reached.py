"""The tiles that a scope's pointers stand for. A pointer that came from a number has no end but what is reached."""

from collections.abc import Mapping
from dataclasses import replace

from ptojax.builder.calls import call
from ptojax.builder.tiles import TileHandle, unplaced
from ptojax.errors import PtoError
from ptojax.frontends.asm.frame import Frame, Pointer
from ptojax.frontends.asm.pointers import addresses_named
from ptojax.isa.operands import TileRef
from ptojax.isa.regions import Memory, round_up
from ptojax.isa.vf import builder
from ptojax.isa.vf.addresses import reach
from ptojax.isa.vf.integers import Runtime
from ptojax.isa.vf.program import Program
from ptojax.isa.vf.record import Table
from ptojax.isa.vf.vpto.spelling import Address
from ptojax.numerics.dtypes import I32, U8
from ptojax.targets import BLOCK_BYTES

AR = "spr.ar"
"""The tile that stands for the AR register. A printed trace passes the one that it was recorded with."""


class Tiles:
    def __init__(self, frame: Frame, vf: builder.Builder, leads: Mapping[str, int]) -> None:
        """`leads` says by how many bytes some of them start before their pointers."""
        self._frame, self._vf, self._leads = frame, vf, leads
        self._names: dict[TileRef | tuple[Memory, int], str] = {}
        self._known: dict[str, TileRef] = {}
        self._starts: dict[str, tuple[Memory, int]] = {}

    def address(self, pointer: Pointer, name: str) -> Address:
        (memory, start, dtype), tile = pointer.window[:3], pointer.tile
        if memory.space != "vec":
            raise PtoError(f"%{name} points into {memory.space} memory, but a vector scope reaches only vec memory")
        base = tile.start if tile else start - start % BLOCK_BYTES
        if (key := tile or (memory, base)) not in self._names:
            self._names[key] = name = self._vf.fresh(name) if name in self._starts else name
            self._starts[name] = memory, base - self._leads.get(name, 0)
            self._known |= {name: tile} if tile else {}
        base = self._starts[name := self._names[key]][1]
        later = [x - base for x in addresses_named(self._frame, memory) if x > start and not tile]
        return Address(name, dtype, Runtime(start - base) if start != base else 0, min(later, default=None))

    def within(self, address: Address, other: Address) -> Address:
        """The same place, counted from the tile of `other`."""
        if address.tile == other.tile:
            return address
        (memory, start), (others, base) = (self._starts.get(x.tile, (None, 0)) for x in (address, other))
        if memory is None or memory != others:
            raise PtoError(
                "a pointer that changes in a vector scope must stay in one unplaced tile, or in placed memory"
            )
        return replace(other, offset=self._vf.compute("+", address.offset, Runtime(start - base)))

    def special(self) -> builder.Pointer:
        if not (self._frame.core.is_as_recorded and AR in self._starts):
            settings, core = self._frame.core.settings, self._frame.builder
            if AR not in settings:
                settings[AR] = TileHandle(core, unplaced(core, (1, BLOCK_BYTES // I32.size), I32))
                call(core, "TEXPANDS", (settings[AR], 0))
            self._known[AR], self._starts[AR] = settings[AR].ref, (settings[AR].ref.memory, 0)
        return builder.Pointer(AR, I32, None)

    @property
    def names(self) -> list[str]:
        return list(self._starts)

    def leads(self, program: Program, sizes: tuple[int, ...]) -> dict[str, int]:
        """Those that the scope needs, since it reaches back from a pointer."""
        leads: dict[str, int] = {}
        for _, place, first, _, _ in reach(program, sizes).extents:
            if place.tile not in self._starts:
                raise PtoError("memory is reached through an undefined pointer")
            if first < 0 and place.tile not in self._known:
                lead = min(round_up(-first, BLOCK_BYTES), max(self._starts[place.tile][1], 0))
                leads[place.tile] = max(lead, leads.get(place.tile, 0))
        return leads

    def refs(self, program: Program, sizes: tuple[int, ...]) -> dict[str, TileRef]:
        """Indices that come from data may reach to the end of the memory."""
        capacity = (self._frame.builder.target.capacity or {}).get("vec", 0)
        ends = dict.fromkeys(self._starts, 0)
        for _, place, _, _, stop in reach(program, sizes).extents:
            ends[place.tile] = max(ends[place.tile], capacity if isinstance(place, Table) else stop)
        refs = {}
        for name, (memory, start) in self._starts.items():
            shape = 1, max(min(round_up(ends[name], BLOCK_BYTES), (memory.size or capacity) - start), BLOCK_BYTES)
            refs[name] = self._known.get(name) or TileRef(name, memory, start, U8, shape, "row_major", shape)
        return refs
