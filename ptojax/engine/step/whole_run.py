"""Runs a whole schedule: it decides what to fuse, and whether and when to go on with several threads."""

from collections.abc import Sequence

from ptojax.engine.step.fusion import Family, drop_dead_writes, families, program_for
from ptojax.engine.step.memory import Memories
from ptojax.engine.step.payoff import worth_fusing, worth_threads
from ptojax.engine.step.programs import Program
from ptojax.engine.step.progress import Reporter
from ptojax.engine.step.schedule import Schedule, Site
from ptojax.engine.step.shares import independent_shares
from ptojax.engine.step.threads import run_at_once, usable_cores
from ptojax.engine.step.walk import Walk
from ptojax.trace.table import Instrs

_CHECKPOINTS = (0, 1 / 64, 1 / 16, 1 / 4)
"""Parts of a launch after which threads are considered. A call's time is known only once it has been made."""


def run_whole(plan: Schedule, memories: Memories, instrs: Instrs, blocks: Sequence[int]) -> None:
    """`blocks` has the block of each core."""
    sites, reporter = [*dict.fromkeys(plan.sites)], Reporter(len(instrs))
    fused = _fused(sites, plan)
    walk = Walk(plan, fused, memories, instrs)

    def run_until(visit: float) -> None:
        def goes_on() -> bool:
            reporter.reached(walk.time)
            return walk.visit < visit

        walk.run(goes_on)

    def is_time_for_threads(part: float) -> bool:
        run_until(part * len(plan.sites))
        return worth_threads(sites, fused, 1 - part)

    shares = list[Schedule]()
    if any(blocks) and (threads := usable_cores()) > 1 and any(map(is_time_for_threads, _CHECKPOINTS)):
        shares = independent_shares(plan.only(range(walk.visit, len(plan.sites))), blocks, memories, threads)
    if shares:
        walks, rate = [Walk(x, fused, memories, instrs) for x in shares], len(instrs) / len(plan.sites)
        run_at_once(walks, lambda: reporter.reached(int(rate * sum(x.visit for x in (walk, *walks)))))
    else:
        run_until(len(plan.sites))
    reporter.finish()


def _fused(sites: list[Site], plan: Schedule) -> dict[Family, Program]:
    drop_dead_writes(sites)
    programs = {family: program_for(family) for family in families(sites, plan.sites)}
    lone = (x.steps[step].action.function for x in sites if not x.block.body for step in x.block.steps)
    return {family: programs[family] for family in worth_fusing(programs, filter(None, lone))}
