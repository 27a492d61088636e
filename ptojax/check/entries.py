"""Where the ends of a queue look for an entry's elements, on a chip that passes it through global memory.

ptojax lays an entry out by the tiles' shapes. Such a chip lays it out by their valid shapes, each end by its own.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from ptojax.errors import Finding, Severity, dims
from ptojax.isa.operands import TileRef, Window
from ptojax.isa.regions import Memory
from ptojax.isa.tile.queues import TPOP, TPUSH
from ptojax.trace.trace import Trace


class _End(NamedTuple):
    time: int
    tile: TileRef
    part: Window

    @property
    def is_half_of_columns(self) -> bool:
        return self.part.strides[0] != self.part.shape[1] * self.part.dtype.size

    def fault(self, pitch: int) -> str | None:
        """Of a vector core, where the cube has `pitch` elements to a row."""
        (rows, columns), part = self.tile.valid, self.part
        row, column = divmod(part.start // part.dtype.size, part.strides[0] // part.dtype.size)
        if rows > 1 and (own := columns * (1 + self.is_half_of_columns)) != pitch:
            return f"it takes the entry to have {own} columns, where the cube takes it to have {pitch}"
        start = 0 if not part.start else columns if self.is_half_of_columns else rows * columns
        if start != row * pitch + column:
            return "its half starts at row {}, col {} of the entry".format(*divmod(start, pitch)) + (
                f", and not at row {row}, col {column}"
            )
        return None


def entry_findings(trace: Trace) -> Iterator[tuple[int, Finding]]:
    causes = set[Hashable]()
    for ends in _ends_by_entry(trace):
        cubes, vectors = ([end for end in ends if (end.tile.memory.space == "vec") is x] for x in (False, True))
        for cube, end in ((cube, end) for cube in cubes for end in vectors):
            if fault := end.fault(cube.tile.valid[1]):
                # Equal halves may be meant to follow each other, and then it is ptojax that gives other rows.
                is_even = len({x.tile.valid for x in vectors}) == 1 and not vectors[0].fault(cube.tile.valid[1])
                severity: Severity = "warning" if is_even else "error"
                sources = tuple(trace.instrs[x.time].source for x in (cube, end))
                if (severity, sources) not in causes:
                    causes.add((severity, sources))
                    subject = f"on {trace.target}, a vector core's end of a queue has {dims(end.tile.valid)} valid"
                    cure = "push and pop whole tiles, and set the valid shape afterwards"
                    text = f"{subject}, so on the chip {fault}; {cure} [rule entry-layout]"
                    yield max(cube.time, end.time), Finding("constraint", severity, text, sources)


def _ends_by_entry(trace: Trace) -> Iterator[list[_End]]:
    rows = [row for row in trace.instrs.distinct_rows() if row.op is TPUSH or row.op is TPOP]
    if trace.target.has_intra_block_links or not rows:
        return
    times, found = (
        dict(zip(trace.instrs.rows(), range(len(trace.instrs)), strict=True)),
        defaultdict[Memory, list[_End]](list),
    )
    for row in rows:
        tile, part = row.operands[:2] if row.op is TPOP else row.operands[1::-1]
        if all(tile.valid) and len(part.shape) == 2 and all(part.strides):
            found[part.memory].append(_End(times[row], tile, part))
    yield from (sorted(ends, key=lambda end: end.part.start) for ends in found.values())
