"""The work of a SIMT launch. Nothing published measures one, so it is counted only in constants that are assumed.

Warps take turns, each issuing what any of its threads performs. Global memory works beside them.
"""

from collections import Counter

from ptojax.cost.work import Work, spend
from ptojax.errors import PtoError, SourceLine
from ptojax.isa.record import Operands
from ptojax.isa.regions import GLOBAL
from ptojax.isa.simt.program import ThreadInstr
from ptojax.isa.simt.record import WARP, CostClass
from ptojax.isa.simt.survey import MAX_FOLLOWED, Path, Survey, TooLong

_START = spend(alu_issue=100)
"""About as long as a vector function takes to start."""
_FOR_EACH_WARP: dict[CostClass, dict[str, float]] = {
    "none": {},
    "simple": {"alu_issue": 1},
    "function": {"alu_issue": 4},
    "exchange": {"alu_issue": 2},
    "reduce": {"reduce_issue": 1},
    "memory": {"gather_register": 0.5},  # a warp's words are half a register
    "barrier": {"alu_issue": 1},
}


class _Tally(Survey):
    def __init__(self, o: Operands) -> None:
        super().__init__(o.program, o.sizes)
        self._spaces = [place.memory.space for place in o.places]
        self.issued, self.moved = Counter[str](), Counter[str]()

    def visit(self, instr: ThreadInstr, path: Path) -> None:
        kind, warps = instr.op.kind, int(path.may.reshape(-1, WARP).any(axis=1).sum())
        for name, count in _FOR_EACH_WARP[instr.op.cost_class].items():
            self.issued[name] += count * warps * (2 if kind == "atomic" else 1)  # type: ignore[assignment]
        self.issued["barrier"] += instr.op.cost_class == "barrier"
        if instr.place is not None and self._spaces[instr.place] == GLOBAL:
            for way in ("load", "store") if kind == "atomic" else (kind,):
                self.moved[f"{way}_byte"] += int(path.may.sum()) * instr.dtype.size


def launch_work(o: Operands, source: SourceLine) -> Work:
    """Where data decides, both sides of a branch count, and a loop makes two trips."""
    tally = _Tally(o)
    try:
        tally.follow()
    except TooLong:
        raise PtoError(f"{o.program.name} runs over {MAX_FOLLOWED} operations, too many to price", source) from None
    waits = spend(load_start="load_byte" in tally.moved, store_start="store_byte" in tally.moved)
    return _START + waits + (spend(**tally.issued) | spend(**tally.moved))
