"""All the operations beneath the tile instructions. No front end offers them by name, but a printed trace does."""

from dataclasses import replace
from typing import Any

from ptojax.isa.record import Instruction
from ptojax.isa.tile import bursts, drains, fractals
from ptojax.isa.tile.sort import TMRGSORT, TMRGSORT_LISTS, TSORT32


def _without_library(op: Instruction, name: str, *kept: str, **more: Any) -> Instruction:
    """What is left of a sort without the library's scratch tile and its rules, but for those that are `kept`."""
    operands = (x.optional() if x.name == "src1" else x for x in op.operands if x.role != "tmp")
    rules = (*(x for x in op.rules if x.name in kept), bursts.stays_in_memory, *more.get("rules", ()))
    cleared: dict[str, Any] = {"effects": None, "stages": {}, "scratch": {}, "may_overlap": lambda *_: False}
    return replace(op, name=name, operands=tuple(operands), rules=rules, **cleared)


SORT_RUNS = _without_library(TSORT32, "sort_runs", "index-rows", rules=[bursts.starts_a_block])
MERGE_BLOCKS = _without_library(TMRGSORT, "merge_blocks", "block-length")
MERGE_LISTS = _without_library(TMRGSORT_LISTS, "merge_lists", "lists")

RAW = (*bursts.FAMILY, *fractals.FAMILY, *drains.FAMILY, SORT_RUNS, MERGE_BLOCKS, MERGE_LISTS)
