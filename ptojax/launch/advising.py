"""Advises on launches, with excerpts of the long ones."""

from collections.abc import Collection, Sequence
from math import inf

from ptojax.advice import Plan, plan
from ptojax.advice.trials import Excerpts
from ptojax.cost.chips import Chip, ChipLike
from ptojax.cost.extension import extended
from ptojax.cost.traffic import Cache
from ptojax.errors import SourceLine
from ptojax.launch.sampling import shortest
from ptojax.launch.survey import Survey
from ptojax.trace.trace import Trace

_TRIED_WHOLE = 600
"""A search tries its changes on so many instructions as they are."""


def advised(
    traces: Sequence[Trace], chip: ChipLike = None, cache: Cache = "warm", unseen: Collection[SourceLine] = ()
) -> Plan:
    return plan(traces, chip, cache, _excerpts, unseen)


def _excerpts(trace: Trace, chip: Chip, cache: Cache) -> Excerpts | None:
    if len(trace.instrs) <= _TRIED_WHOLE or trace.first_error:
        return None
    sample = Survey(chip, inf).sample(trace)
    return Excerpts(shortest(sample), extended(sample, chip, cache))
