"""What generated kernels get away with: valid shapes that disagree at run time, and loads past a view's edge.

The assembler refuses a disagreement that it can see, and only a debug build asserts against the rest. Generated kernels
rely on that in their tails, so here one operand decides, as on a chip, and the others are warned about.
"""

from math import prod
from typing import Any

from ptojax.errors import Finding, Kind, dims
from ptojax.frontends.asm.frame import Frame
from ptojax.frontends.asm.tree import Op
from ptojax.frontends.asm.types import TileType
from ptojax.isa.operands import TileRef, Window
from ptojax.isa.record import Instruction
from ptojax.isa.regions import Pair


def reconcile(frame: Frame, op: Op, form: Instruction, given: dict[str, Any]) -> None:
    if form.name == "TLOAD" and (view := given["src"]).outside and not view.overrun:
        given["src"] = view._replace(outside=None)
        _warn(
            frame, op, form, "out-of-bounds", f"src leaves its view, though not its array: {view.outside} [rule inside]"
        )
    if not any(isinstance(kind, TileType) and None in kind.valid for kind in (*op.types, *op.result_types)):
        return
    for name, valid in (_moved(given) if form.name in ("TLOAD", "TSTORE") else _computed(form, given)).items():
        tile = given[name]
        if valid != tile.valid and all(count <= most for count, most in zip(valid, tile.shape, strict=True)):
            given[name] = tile._replace(valid=valid)
            if all(valid):
                fault = f"the valid shape of {name} is {dims(tile.valid)}, but {dims(valid)} of it is used"
                _warn(frame, op, form, "constraint", f"{fault}; a debug build would stop here [rule valid-shape]")


def _warn(frame: Frame, op: Op, form: Instruction, kind: Kind, fault: str) -> None:
    recorder = frame.core.stream.recorder
    recorder.report(Finding(kind, "warning", f"{form} on {recorder.target}: {fault}", (op.where,)))


def _moved(given: dict[str, Any]) -> dict[str, Pair]:
    """No more than the view."""
    name, view = ("dst", given["src"]) if isinstance(given["src"], Window) else ("src", given["dst"])
    if not isinstance(view, Window) or prod(view.shape[:-2]) != 1 or len(view.shape) < 2 or given[name].dtype.bits == 4:
        return {}
    is_within = all(count <= most for count, most in zip(view.valid, given[name].valid, strict=True))
    return {name: view.valid} if is_within else {}


def _computed(form: Instruction, given: dict[str, Any]) -> dict[str, Pair]:
    """The result decides, unless the instruction reduces along a size that only its sources have."""
    shaped = [(name, extent) for name, extent in form.shaped if isinstance(given.get(name), TileRef)]
    written = {size.text for name, extent in shaped if form.operand[name].is_written for size in extent}
    if any(size.names and size.text not in written for _, extent in shaped for size in extent):
        shaped.sort(key=lambda pair: form.operand[pair[0]].is_written)
    known: dict[str, int] = {}
    wanted = {}
    for name, extent in shaped:
        rows, columns = (
            known.setdefault(size.text, count) if size.names else count
            for size, count in zip(extent, given[name].valid, strict=True)
        )
        wanted[name] = rows, columns
    return wanted
