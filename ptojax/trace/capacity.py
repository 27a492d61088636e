"""Whether a trace's tiles fit on the chip. Scratch that the target ignores takes no space."""

from collections import Counter, deque
from collections.abc import Iterator
from itertools import count

from ptojax.errors import Finding
from ptojax.isa.checks import broken_rules
from ptojax.isa.effects import steps_of
from ptojax.isa.operands import TileRef, Window
from ptojax.isa.regions import GLOBAL, Memory, Region
from ptojax.isa.steps import Mode
from ptojax.isa.tile.views import TASSIGN
from ptojax.targets import Target
from ptojax.trace.table import Instrs, Row


def capacity_findings(instrs: Instrs, target: Target, is_strict: bool) -> Iterator[tuple[int, Finding]]:
    """Each with the event at fault. Unless `is_strict`, a tile may end outside memory if nothing there is touched."""
    if target.capacity is None:
        return
    rows = instrs.distinct_rows()
    too_far = _too_far(rows, target)
    overrun = _overrun_spaces(rows, target) if too_far and not is_strict else None
    for instr in (instrs[time] for time, row in enumerate(instrs.rows() if too_far else ()) if row in too_far):
        tile = instr.operands.tile
        space, end = tile.memory.space, tile.start + tile.size
        text = f"tile ends at byte {end}, {end - target.capacity[space]} bytes past the {target.capacity[space]} bytes"
        text = f"TASSIGN on {target}: {text} of {space} memory [rule capacity]"
        is_harmless = overrun is not None and space not in overrun
        yield instr.event, Finding("capacity", "warning" if is_harmless else "error", text, (instr.source,))
    for space, (peak, time) in unplaced_peaks(instrs, rows, target).items():
        if peak > target.capacity.get(space, peak):
            text = f"the unplaced tiles in use here take {peak} bytes, but {space} memory has {target.capacity[space]}"
            text = f"{instrs[time].op} on {target}: {text} [rule capacity]"
            yield instrs[time].event, Finding("capacity", "warning", text, (instrs[time].source,))


def _overrun_spaces(rows: list[Row], target: Target) -> set[str]:
    assert target.capacity
    if any(rule.severity == "error" for row in rows for rule, _ in broken_rules(row.op, row.operands, target)):
        return set(target.capacity)  # a faulty instruction has no steps
    steps = (step for row in rows for step in steps_of(row.op, row.operands, Mode(target, False)))
    touched = (x for step in steps for x in (*step.reads, *step.writes) if isinstance(x, Region) and all(x.valid))
    return {x.memory.space for x in touched if x.end > target.capacity.get(x.memory.space, x.end)}


def _too_far(rows: list[Row], target: Target) -> set[Row]:
    """The uses of TASSIGN whose tiles end outside their memory."""
    assert target.capacity
    tiles = ((row, row.operands.tile) for row in rows if row.op is TASSIGN)
    placed = [(row, tile) for row, tile in tiles if tile.start + tile.size > target.capacity[tile.memory.space]]
    used: set[tuple[Memory, int, str]] = set()
    passed: set[tuple[Memory, int, str]] = set()
    for row in rows if placed else ():
        if row.op is not TASSIGN:
            used.update(_placement(x) for _, x in row.op.places(row.operands, target) if isinstance(x, TileRef))
            passed.update(_placement(x) for x in row.operands if isinstance(x, TileRef))
    ignored = passed - used
    return {row for row, tile in placed if _placement(tile) not in ignored}


def _placement(tile: TileRef) -> tuple[Memory, int, str]:
    return tile.memory, tile.start, tile.name


def unplaced_peaks(instrs: Instrs, rows: list[Row], target: Target) -> dict[str, tuple[int, int]]:
    """By location, the most bytes that one core's unplaced tiles hold at once, from first use to last, and when."""
    private = {row: memories for row in rows if (memories := _private(row, target))}
    if not private:
        return {}
    table, numbers = instrs.table, list(instrs.column(instrs.table.row))
    lasts, firsts = dict(zip(numbers, count())), dict(zip(reversed(numbers), range(len(numbers))[::-1], strict=True))
    ends = {x: lasts[n] for n in sorted(lasts, key=lasts.__getitem__) for x in private.get(table.rows[n], ())}
    ending, live = deque(sorted(ends, key=ends.__getitem__)), set[Memory]()
    totals: Counter[tuple[int, str]] = Counter()
    peaks: dict[str, tuple[int, int]] = {}
    for time in sorted(firsts.values()):
        while ending and (end := ends[ending[0]]) < time:
            memory = ending.popleft()
            totals[table.core[instrs.events[end]], memory.space] -= memory.size
        core = table.core[instrs.events[time]]
        for memory in private.get(table.rows[numbers[time]], set()) - live:
            live.add(memory)
            totals[core, memory.space] += memory.size
            if totals[core, memory.space] > peaks.get(memory.space, (0,))[0]:
                peaks[memory.space] = totals[core, memory.space], time
    return peaks


def _private(row: Row, target: Target) -> set[Memory] | None:
    for x in row.operands:
        if type(x) is tuple or (type(x) in (TileRef, Window) and x.memory.owner and x.memory.space != GLOBAL):
            return {place.memory for _, place in row.op.places(row.operands, target) if place.memory.is_private}
    return None
