"""Operands that share bytes with each other, or with memory that their instruction borrows.

A chip works through a tile piece by piece, so a result that runs ahead of a source changes what is yet to be read.
ptojax reads all of a source first, and would not show it.
"""

from itertools import combinations, product

from ptojax.isa.effects import borrowed_region, steps_of
from ptojax.isa.operands import TileRef
from ptojax.isa.record import Instruction, Operands
from ptojax.isa.regions import Region
from ptojax.isa.steps import Mode
from ptojax.targets import Target


def shifted_overlap(op: Instruction, o: Operands, target: Target) -> str | None:
    tiles = {name: x for name, x in zip(o._fields, o, strict=True) if type(x) is TileRef and name != "tmp"}
    results = [x.name for x in op.results if x.name in tiles]
    pairs = [pair for pair in combinations(tiles, 2) if _may_meet(*map(tiles.__getitem__, pair))]
    if not any(a in results or b in results for a, b in pairs) or op.may_overlap(o, target):
        return None
    for first, second in combinations(results, 2):
        if tiles[first].region().overlaps(tiles[second].region()):
            return f"{first} and {second} share bytes, so the chip writes one over the other; give each its own"
    steps = [step for step in steps_of(op, o, Mode(target, False)) if not step.writes_poison]
    reads = [read for step in steps for read in step.reads if isinstance(read, Region)]
    for write, read in product((write for step in steps for write in step.writes), reads):
        if (how := _difference(write, read)) and write.overlaps(read):
            result = _name_of(write, {name: tiles[name] for name in results})
            source = _name_of(read, {name: tile for name, tile in tiles.items() if name != result})
            fault = f"{result} overlaps {source} {how}, so the chip may overwrite elements that it has yet to read"
            return f"{fault}; give {result} bytes of its own"
    return None


def lies_exactly_on(result: TileRef, source: TileRef) -> bool:
    """Whether each element of the one has the address of the same element of the other."""
    return result.memory == source.memory and not _difference(result.region(), source.region())


def in_borrowed_memory(op: Instruction, o: Operands, target: Target) -> str | None:
    if (borrowed := borrowed_region(op, o, target)) is None:
        return None
    for name, tile in op.places(o, target):
        if isinstance(tile, TileRef) and tile.region().overlaps(borrowed):
            span = f"bytes [{borrowed.start:#x}, {borrowed.end:#x}) of {borrowed.memory.space}"
            return f"the chip overwrites {span} as scratch, and {name} is at {tile.start:#x}; place it elsewhere"
    return None


def _may_meet(a: TileRef, b: TileRef) -> bool:
    return a.memory == b.memory and a.start < b.start + b.size and b.start < a.start + a.size


def _difference(write: Region, read: Region) -> str | None:
    if offset := write.start - read.start:
        return f"at an offset of {offset} bytes"
    if write.dtype.bits != read.dtype.bits:
        return "with elements of another size"
    rows, columns = map(max, write.valid, read.valid)
    corners = (rows - 1, 0), (0, columns - 1), (min(rows - 1, 1), 0), (0, min(columns - 1, 1))
    if all(write.address(*corner) == read.address(*corner) for corner in corners):
        return None
    return "at another pitch" if write.is_row_major and read.is_row_major else "in another layout"


def _name_of(region: Region, tiles: dict[str, TileRef]) -> str:
    return min(tiles, key=lambda name: (tiles[name].memory != region.memory, abs(tiles[name].start - region.base)))
