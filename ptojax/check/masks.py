"""An instruction may leave the vector mask as a count of elements, where the next one takes it for a set of lanes."""

from collections.abc import Iterator

from ptojax.errors import Finding
from ptojax.isa.record import Pipe
from ptojax.trace.trace import Trace


def mask_findings(trace: Trace) -> Iterator[tuple[int, Finding]]:
    """Most instructions set the mode on some paths only, so any whose record is silent is taken to put it right.

    The trace does not hold a kernel's own calls of set_mask_norm, so this is a warning.
    """
    target, instrs = trace.target, trace.instrs
    modes = {
        row: row.op.mask_mode[target](row.operands) for row in instrs.distinct_rows() if target in row.op.mask_mode
    }
    spoilers, causes = dict[int, int](), set()
    for time, row, core, _ in instrs.uses() if "leaves a count" in modes.values() else ():
        if row.pipe is not Pipe.V or row.op.cost_class == "sync":
            continue
        spoiler = spoilers.pop(core, None)
        if (mode := modes.get(row)) == "leaves a count":
            spoilers[core] = time
        elif mode == "needs lanes" and spoiler is not None:
            first, second = instrs[spoiler], instrs[time]
            if (sources := (first.source, second.source)) not in causes:
                causes.add(sources)
                fault = f"{first.op} has left the vector mask as a count, so the chip runs past the tiles and faults"
                cure = f"use {first.op} without tmp, or call set_mask_norm after it if the kernel does not already"
                text = f"{second.op} on {target}: {fault}; {cure} [rule mask-mode]"
                yield time, Finding("constraint", "warning", text, sources)
