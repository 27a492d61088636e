"""The loops that walk a valid region, a few registers at a time."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from ptojax.errors import SourceLine
from ptojax.isa.operands import TileRef
from ptojax.isa.record import Operands
from ptojax.isa.regions import Pair, ceil_div
from ptojax.isa.vf.builder import AddressRegister, Builder, Pointer
from ptojax.isa.vf.call import VF, vf_operands
from ptojax.isa.vf.integers import Integer, Runtime
from ptojax.isa.vf.ops.loads import load_align
from ptojax.isa.vf.ops.masks import update_mask
from ptojax.isa.vf.ops.stores import store_align
from ptojax.isa.vf.record import Mask, Register
from ptojax.numerics.dtypes import U8, DType
from ptojax.targets import A5
from ptojax_lowering.common import Use


class Position(NamedTuple):
    """A column of a row, in whichever tile."""

    vf: Builder
    tiles: Mapping[str, TileRef]
    row: Integer
    column: Integer
    columns: int
    """Where the row's valid part ends."""
    may_be_past: bool = False

    def ahead(self, columns: int) -> "Position":
        return self._replace(column=self.vf.compute("+", self.column, columns), may_be_past=True) if columns else self

    @property
    def remaining(self) -> Integer:
        count = self.vf.compute("-", Runtime(self.columns), self.column)
        return self.vf.compute("max", count, 0) if self.may_be_past else count

    def mask(self, dtype: DType, lanes_each: int = 1) -> Mask:
        """For the valid columns from here on."""
        mask: Mask = update_mask(self.vf, self.vf.compute("*", self.remaining, lanes_each), dtype)
        return mask

    def load(self, name: str, dtype: DType | None = None, **options: Any) -> Any:
        return load_align(self.vf, *self._address(name, dtype), **options)

    def store(self, register: Register, mask: Mask, **options: Any) -> None:
        pointer, offset = self._address("dst", register.dtype)
        store_align(self.vf, pointer, register, mask, offset, **options)

    def in_mask(self, name: str) -> tuple[Pointer, AddressRegister]:
        """In a tile that has a bit for each column."""
        return Pointer(name, U8, None), self._bytes(name, self.vf.compute("//", self.column, 8))

    def _address(self, name: str, dtype: DType | None) -> tuple[Pointer, Any]:
        tile = self.tiles[name]
        if tile.dtype.bits == 4:
            return Pointer(name, dtype or tile.dtype, None), self._bytes(name, self.vf.compute("//", self.column, 2))
        if dtype and dtype.size != tile.dtype.size:
            return Pointer(name, dtype, None), self._bytes(name, self.vf.compute("*", self.column, tile.dtype.size))
        return Pointer(name, dtype or tile.dtype, tile.shape[1]), (self.row, self.column)

    def _bytes(self, name: str, along: Integer) -> AddressRegister:
        return AddressRegister(self.vf.compute("+", self.vf.compute("*", self.row, self.tiles[name].pitch), along))


class Loops:
    """A vector function over the tiles that `names` picks from an instruction's operands."""

    def __init__(self, o: Operands, names: list[str], source: SourceLine, valid: Pair | None = None) -> None:
        self.vf = Builder(source)
        self.tiles = {name: x for name in names if isinstance(x := getattr(o, name), TileRef)}
        self.rows: int = (valid or o.dst.valid)[0]
        self.columns: int = (valid or o.dst.valid)[1]

    def joined(self) -> "Loops":
        """Without gaps between them, the rows are one long row."""
        if all(x.shape[1] == self.columns for x in self.tiles.values()):
            self.rows, self.columns = 1, self.rows * self.columns
        return self

    @contextmanager
    def each(self, width: int, start: int = 0, stop: int | None = None) -> Iterator[Position]:
        """Every `width`th column of each row."""
        vf, trips = self.vf, ceil_div((self.columns if stop is None else stop) - start, width)
        with vf.loop("row", 0, Runtime(self.rows)) as row, vf.loop("i", 0, Runtime(trips)) as i:
            column = vf.compute("+", vf.compute("*", i, width), Runtime(start) if start else 0)
            yield Position(vf, self.tiles, row, column, self.columns)

    def call(self) -> Iterator[Use]:
        """Nothing if a count is too great for a loop, or a register would start past the end of the memory."""
        operands = vf_operands(self.vf, self.tiles)
        if not any(VF.inspect(operands, A5, self.vf.source)):
            yield VF, operands
