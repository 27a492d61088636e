"""How findings name tiles, elements and places in the source."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ptojax.check.memory_effects import operand_at
from ptojax.isa.operands import TileRef
from ptojax.isa.regions import Memory, Pair
from ptojax.isa.tile.fixpipe import QUEUED
from ptojax.trace.table import Instr
from ptojax.trace.trace import Trace


def place_name(trace: Trace, instr: Instr, memory: Memory, byte: int, is_write: bool) -> str:
    """`src0 (tile sums)`, or the name of a global tensor."""
    _, name, place = operand_at(instr, memory, byte, is_write)
    if isinstance(place, TileRef):
        return operand_name(trace, name, place)
    return memory.owner or f"an element of {memory.space} memory"


def operand_name(trace: Trace, operand: str, tile: TileRef) -> str:
    name = trace.tile_names.get(tile.name.removeprefix(QUEUED), operand)
    return operand if name == operand else f"{operand} (tile {name})"


def between(first: Instr, second: Instr) -> str:
    a, b = first.source, second.source
    if a[:2] == b[:2]:
        return f"between the uses of line {a.number}"
    if a.file != b.file:
        return f"between {a} and {b}"
    return (
        f"between lines {a.number} and {b.number}"
        if a.number < b.number
        else f"after line {a.number} and before line {b.number} runs next"
    )


def elements(flags: NDArray[Any], origin: Pair = (0, 0)) -> str:
    """`rows 4 to 7 of`, `parts of columns 61 to 63 of`, or `all of`: where the flags of a matrix are set."""
    rows, columns = (np.flatnonzero(flags.any(axis=axis)) for axis in (1, 0))
    is_full = flags[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1].all()
    spans = [
        f"{noun} {first + found[0]}" if len(found) == 1 else f"{noun}s {first + found[0]} to {first + found[-1]}"
        for noun, found, first, count in zip(("row", "column"), (rows, columns), origin, flags.shape, strict=True)
        if first or found[-1] - found[0] + 1 < count
    ]
    if not spans:
        return "all of" if is_full else "parts of"
    return f"{'' if is_full else 'parts of '}{', '.join(spans)} of"
