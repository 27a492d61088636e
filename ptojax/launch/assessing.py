"""Checks and prices one candidate of a ranking."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ptojax.check import findings
from ptojax.check.acceptance import judged
from ptojax.cost.chips import Chip
from ptojax.cost.extension import Sample
from ptojax.cost.launch import KernelEstimate, price
from ptojax.cost.tilings import Assessment
from ptojax.cost.traffic import Cache
from ptojax.errors import Finding
from ptojax.isa.regions import GLOBAL
from ptojax.isa.tile.memory import Atomic
from ptojax.launch.sampling import SHORT, priced_from, shortest, surveyed
from ptojax.launch.survey import Survey
from ptojax.trace.trace import Trace

if TYPE_CHECKING:
    from ptojax.launch.kernel import Kernel

_MOST_CONFIRMED = 2_000_000
"""Instructions, even if the kernel may issue more."""
_OVERFULL = 1.05
"""Where the classes of cores give way to each other is known only roughly, and so is the sum of their stores."""


def assess(
    kernel: "Kernel", args: Sequence[Any], kwargs: Mapping[str, Any], chip: Chip, cache: Cache, is_whole: bool
) -> Assessment:
    if is_whole:
        return _of_whole(kernel.on(lowered=False).trace(*args, **kwargs), chip, cache)
    most = kernel._options.max_instructions
    if kernel._sampler and not args and (estimate := kernel._sampler(kernel, kwargs, chip, cache)):
        return _assessment(_first_fault(estimate._parts[0].graph.trace), lambda: estimate)
    confirmed_up_to = min(most, _MOST_CONFIRMED)
    sample = surveyed(kernel, args, kwargs, Survey(chip, SHORT, confirmed_up_to), SHORT)
    if isinstance(sample, Trace) or sample.trace.first_error:
        return _of_whole(sample if isinstance(sample, Trace) else sample.trace, chip, cache)
    fits, priced = sample.instructions <= confirmed_up_to, partial(priced_from, sample, chip, cache, most)
    fault = _first_grave(sample.trace.findings)
    if not fault and _first_fault(shortest(sample)):  # which may come of what has been left out
        if fits and sample.meets and not sample.is_complete:
            return assess(kernel, args, kwargs, chip, cache, is_whole=True)
        fault = _first_fault(sample.trace)
    if not fault and fits and _stores_overlap(sample):
        return assess(kernel, args, kwargs, chip, cache, is_whole=True)
    return _assessment(fault, priced, fits)


def _assessment(fault: Finding | None, priced: Callable[[], KernelEstimate], fits: bool = False) -> Assessment:
    if fault and fault.kind == "capacity":
        return Assessment(None, fault)
    return Assessment(priced(), fault, could_be_surer=fits and not fault)


def _stores_overlap(sample: Sample) -> bool:
    """Whether the blocks together store more distinct bytes than a tensor has. Blocks far apart may then race."""
    is_atomic = any(getattr(row.operands, "atomic", Atomic.NONE) is not Atomic.NONE for row in sample.sorts.models)
    if sample.is_counted or sample.meets or is_atomic:
        return False
    every = sample.transfers()
    stores = every.only(every.is_store & np.array([x.space == GLOBAL for x in every.memories], bool)[every.memory])
    is_new, stored = stores.previous(stores.block) < 0, np.zeros(len(every.memories))
    for blocks, copies in sample.copies.items():
        stored += copies * stores.moved(is_new & np.isin(stores.block, blocks))
    return bool((stored > _OVERFULL * every.lengths()).any())


def _first_fault(trace: Trace) -> Finding | None:
    if error := trace.first_error:
        if error.kind not in ("capacity", "deadlock"):
            raise error._as_error()
        return error
    return _first_grave(trace.findings) or _first_grave(findings(trace))


def _first_grave(found: Iterable[Finding]) -> Finding | None:
    """Unplaced tiles that do not fit are only a warning, as they still run here. A tiling is no use with them."""
    grave = (x for x in judged(found).standing if x.severity == "error" or x.kind == "capacity")
    return min(grave, key=lambda x: x.kind != "capacity", default=None)


def _of_whole(trace: Trace, chip: Chip, cache: Cache) -> Assessment:
    fault = _first_fault(trace)
    return (
        Assessment(None, fault) if trace.first_error else _assessment(fault, partial(price, trace, chip, cache=cache))
    )
