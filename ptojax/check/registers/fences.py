"""Loads and stores within one vector function that may overtake each other, for want of a mem_bar."""

from itertools import product
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ptojax.errors import Finding
from ptojax.isa.vf.record import Mask, RegInstr, Register

Sort: TypeAlias = Literal["VLD", "VST"]
_SORTS: tuple[Sort, Sort] = ("VLD", "VST")
_VERBS = {"VLD": ("load", "loaded"), "VST": ("store", "stored")}
_ORDERS: dict[str, list[tuple[Sort, Sort]]] = {
    "VST_VLD": [("VST", "VLD"), ("VST", "VST")],  # a store that follows is given the benefit of the doubt
    "VLD_VST": [("VLD", "VST")],
    "VST_VST": [("VST", "VST")],
    "VV_ALL": list(product(_SORTS, _SORTS)),
}
"""By a mem_bar's mode. The other modes are for the scalar unit, and order none of these."""


class Fences:
    """Accesses are numbered in turn. Those through one register keep their order, as do a load and what uses it."""

    def __init__(self, length: int) -> None:
        self._accesses: list[RegInstr] = []
        self._last = {sort: np.full(length, -1, np.int32) for sort in _SORTS}
        self._fenced = dict.fromkeys(product(_SORTS, _SORTS), 0)
        """For each earlier and later sort, how many accesses a mem_bar has put first."""
        self._awaited: dict[str, int] = {}
        """For each register, the latest load that its value waits for."""

    def bar(self, mode: str) -> None:
        self._fenced |= dict.fromkeys(_ORDERS.get(mode, ()), len(self._accesses))

    def record(self, sort: Sort, instr: RegInstr, where: slice, among: Any = slice(None)) -> None:
        self._last[sort][where][among] = len(self._accesses)
        self._accesses.append(instr)

    def computed(self, instr: RegInstr) -> None:
        latest = len(self._accesses) - 1 if instr.accesses else self._waits_for(instr)
        self._awaited |= {x.name: latest for x in instr.results if isinstance(x, Register | Mask)}

    def overtaken(
        self, earlier: Sort, later: Sort, instr: RegInstr, tile: str, where: slice, among: Any = True
    ) -> tuple[Finding, NDArray[np.bool_]] | None:
        """An access of the `earlier` sort that `instr` may overtake, and on which of its bytes."""
        last = self._last[earlier][where]
        first_open = max(self._fenced[earlier, later], self._waits_for(instr) + 1 if earlier == "VLD" else 0)
        if last.max(initial=-1) < first_open:
            return None
        for number in sorted(set(last[(last >= first_open) & among].tolist()), reverse=True):
            if _registers(other := self._accesses[number]).isdisjoint(_registers(instr)):
                # The vendor's own example has only a bar for stores between a store and its load.
                is_sure = later == "VLD" and number >= self._fenced["VST", "VST"]
                fault = f"{instr.mnemonic} may {_VERBS[later][0]} bytes of {tile} before {other.mnemonic} has"
                cure = f"add vf.mem_bar with MemBarMode.{earlier}_{later} between the two"
                text, sources = f"{fault} {_VERBS[earlier][1]} them; {cure}", (other.source, instr.source)
                return Finding("race", "error" if is_sure else "warning", text, sources), (last == number) & among
        return None

    def _waits_for(self, instr: RegInstr) -> int:
        names = (x.name for x in instr.arguments if isinstance(x, Register | Mask))
        return max((self._awaited.get(name, -1) for name in names), default=-1)


def _registers(instr: RegInstr) -> set[str]:
    return {x.variable for x in (*instr.arguments, *instr.results) if isinstance(x, Register)}
