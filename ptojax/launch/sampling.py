"""Prices a long launch from some of its blocks, and from some trips of their loops."""

from collections.abc import Mapping, Sequence
from math import inf
from typing import TYPE_CHECKING, Any

from ptojax.cost import chips
from ptojax.cost.chips import Chip, ChipLike
from ptojax.cost.extension import Sample, extended
from ptojax.cost.launch import KernelEstimate, price
from ptojax.cost.traffic import Cache
from ptojax.launch.lanes import MOST_CLASSES
from ptojax.launch.launch import choosing_blocks
from ptojax.launch.survey import NeedsEveryBlock, Survey
from ptojax.trace.excerpts import Excerpt
from ptojax.trace.trace import Trace

if TYPE_CHECKING:
    from ptojax.launch.kernel import Kernel

LONG = 200_000
"""So many instructions take a few seconds to record."""
SHORT = 150
"""So few instructions are checked and priced as they are."""
_NESTING = 3
_SPARE_TRIPS = 1
"""Beyond those that fill a loop's pipes, so that every buffer is used again."""


def estimate(
    kernel: "Kernel",
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    chip: ChipLike = None,
    cache: Cache = "warm",
    whole_up_to: int = 0,
    every_block_up_to: int = LONG,
) -> KernelEstimate:
    """A launch of at most `whole_up_to` instructions is priced whole. Any other has short graphs, if it is regular."""
    priced = chips.chip(chip, kernel._options.target.name)
    found = surveyed(kernel, args, kwargs, Survey(priced, every_block_up_to), whole_up_to)
    return priced_from(found, priced, cache, kernel._options.max_instructions)


def surveyed(
    kernel: "Kernel", args: Sequence[Any], kwargs: Mapping[str, Any], survey: Survey, whole_up_to: int = 0
) -> Sample | Trace:
    """A trace if it has at most `whole_up_to` instructions."""

    def record(survey: Survey) -> Sample | Trace:
        with choosing_blocks(survey):
            trace = kernel.on(lowered=False).trace(*args, **kwargs)  # pricing lowers each distinct use once
        is_short = survey.is_whole and len(trace.instrs.table) <= whole_up_to
        return trace if is_short else survey.sample(trace)

    try:
        return record(survey)
    except NeedsEveryBlock:
        return record(Survey(survey.chip, inf))


def priced_from(found: Sample | Trace, chip: Chip, cache: Cache, max_instructions: int) -> KernelEstimate:
    if isinstance(found, Trace):
        return price(found, chip, cache=cache)
    count = len(found.trace.instrs)
    if found.is_complete and (not count or (len(found.slowest) > MOST_CLASSES and count <= max_instructions)):
        return price(found.trace, chip, cache=cache)
    workload = extended(found, chip, cache)
    is_all_there = found.is_complete and [len(x.graph.trace.instrs) for x in workload.parts] == [count]
    return KernelEstimate(workload._replace(is_sampled=not is_all_there), chip, cache)


def shortest(sample: Sample) -> Trace:
    """Some blocks together, which shows races between them, with a few trips of each loop."""
    excerpt = Excerpt.of(sample.trace, sample.varied, sample.sorts)
    for _ in range(_NESTING):
        if len(excerpt) <= SHORT or not (loops := excerpt.loops(lambda x: x.trips > x.head + _SPARE_TRIPS + 1)):
            break
        excerpt = excerpt.shortened({loop: loop.head + _SPARE_TRIPS for loop in loops})
    return excerpt.trace
