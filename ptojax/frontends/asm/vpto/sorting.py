"""The sort and the merge, which work on vec memory and not on registers."""

from typing import Any

from ptojax.builder.sorting import merge_lists, merge_repeatedly, sort_runs
from ptojax.builder.tiles import TileHandle
from ptojax.errors import PtoError
from ptojax.frontends.asm.frame import Frame, Handler
from ptojax.frontends.asm.pointers import pointer_into
from ptojax.frontends.asm.scalars import wrapped
from ptojax.frontends.asm.tree import Op
from ptojax.frontends.asm.vpto.clauses import numbers, operands, unpacked, word

_LAST_MERGE = "last merge"


def _sort(frame: Frame, op: Op) -> None:
    *pointers, repeats = operands(op, 4)
    dst, src, indices = (pointer_into(frame, item, "vec") for item in pointers)
    sort_runs(frame.builder, dst, src, indices, *numbers(frame, [repeats], repeat_times=8))


def _merge(frame: Frame, op: Op) -> None:
    *pointers, lengths, config = operands(op, 7)
    dst, *sources = (pointer_into(frame, item, "vec") for item in pointers)
    repeats, mask, stops = unpacked("config", word(frame, config), repeats=(0, 8), mask=(8, 4), stops=(12, 1))
    counts = [word(frame, lengths) >> 16 * number & 0xFFFF for number in range(4)]
    used = [number for number in range(4) if mask >> number & 1 and counts[number]]
    if stops and (repeats > 1 or len(used) < mask.bit_count()):
        raise PtoError("a merge that stops when a list runs out can neither repeat nor have an empty list")
    lists = [(sources[number], counts[number]) for number in used]
    frame.core.settings.pop(_LAST_MERGE, None)
    if lists and repeats > 1:
        merge_repeatedly(frame.builder, dst, lists, repeats)
    elif lists and repeats:
        frame.core.settings[_LAST_MERGE] = merge_lists(frame.builder, dst, lists, bool(stops)), used


def _merged_counts(frame: Frame, op: Op) -> Any:
    operands(op, 0)
    if _LAST_MERGE not in frame.core.settings:
        raise PtoError(f"{op.name} must follow a pto.vmrgsort4 that merges once")
    counts, used = frame.core.settings[_LAST_MERGE]
    tile = TileHandle.seeing(frame.builder, counts)
    taken = {number: int(frame.builder.read(tile.element(position))) for position, number in enumerate(used)}
    return [wrapped(taken.get(number, 0), 16) for number in range(4)]


HANDLERS: dict[str, Handler] = {"vbitsort": _sort, "vmrgsort4": _merge, "get_vms4_sr": _merged_counts}
