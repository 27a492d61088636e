"""Whether a trace's tiles fit on the chip. Scratch that the target ignores takes no space."""

from collections import Counter
from collections.abc import Iterator, Sequence

from ptojax.errors import Finding
from ptojax.isa.operands import TileRef
from ptojax.isa.regions import Memory
from ptojax.isa.tile.views import TASSIGN
from ptojax.targets import Target
from ptojax.trace.instr import Instr, distinct


def capacity_findings(instrs: Sequence[Instr], target: Target) -> Iterator[tuple[Instr, Finding]]:
    if target.capacity is None:
        return
    for instr, tile in _placements(instrs, target):
        space, end = tile.memory.space, tile.start + tile.size
        if (excess := end - target.capacity[space]) > 0:
            text = f"tile ends at byte {end}, {excess} bytes past the {target.capacity[space]} bytes of {space} memory"
            yield instr, Finding("capacity", "error", f"TASSIGN on {target}: {text} [rule capacity]", (instr.source,))
    for space, (peak, instr) in _peaks(instrs, target).items():
        if peak > target.capacity.get(space, peak):
            text = f"the unplaced tiles in use here take {peak} bytes, but {space} memory has {target.capacity[space]}"
            text = f"{instr.op} on {target}: {text} [rule capacity]"
            yield instr, Finding("capacity", "warning", text, (instr.source,))


def _placements(instrs: Sequence[Instr], target: Target) -> Iterator[tuple[Instr, TileRef]]:
    if not any(instr.op is TASSIGN for instr in instrs):
        return iter(())
    used: set[tuple[Memory, int, str]] = set()
    passed: set[tuple[Memory, int, str]] = set()
    for instr in distinct(instrs):
        if instr.op is not TASSIGN:
            used.update(_placement(x) for _, x in instr.op.places(instr.operands, target) if isinstance(x, TileRef))
            passed.update(_placement(x) for x in instr.operands if isinstance(x, TileRef))
    ignored = passed - used
    return ((i, i.operands.tile) for i in instrs if i.op is TASSIGN and _placement(i.operands.tile) not in ignored)


def _placement(tile: TileRef) -> tuple[Memory, int, str]:
    return tile.memory, tile.start, tile.name


def _peaks(instrs: Sequence[Instr], target: Target) -> dict[str, tuple[int, Instr]]:
    """For each location, the most bytes that one core's unplaced tiles hold at once, from first use to last."""
    private = {
        id(i.operands): {place.memory for _, place in i.op.places(i.operands, target) if place.memory.is_private}
        for i in distinct(instrs)
    }
    instrs = [instr for instr in instrs if private[id(instr.operands)]]
    uses = [private[id(instr.operands)] for instr in instrs]
    last = {memory: position for position, memories in enumerate(uses) for memory in memories}
    live: set[Memory] = set()
    totals: Counter[tuple[int, str]] = Counter()
    peaks: dict[str, tuple[int, Instr]] = {}
    for position, (instr, memories) in enumerate(zip(instrs, uses, strict=True)):
        for memory in memories - live:
            live.add(memory)
            totals[instr.core, memory.space] += memory.size
            if totals[instr.core, memory.space] > peaks.get(memory.space, (0,))[0]:
                peaks[memory.space] = totals[instr.core, memory.space], instr
        for memory in memories:
            if last[memory] == position:
                totals[instr.core, memory.space] -= memory.size
    return peaks
