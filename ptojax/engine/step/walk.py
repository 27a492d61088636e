"""Makes the visits of a schedule in order, on one thread."""

from collections.abc import Callable, Mapping

from ptojax.engine.step.actions import perform
from ptojax.engine.step.calls import Caller
from ptojax.engine.step.fusion import Family
from ptojax.engine.step.memory import Memories
from ptojax.engine.step.programs import Program
from ptojax.engine.step.schedule import Schedule
from ptojax.errors import PtoError
from ptojax.trace.table import Instrs


class Walk:
    def __init__(self, plan: Schedule, fused: Mapping[Family, Program], memories: Memories, instrs: Instrs) -> None:
        self._plan, self._memories, self._instrs = plan, memories, instrs
        lasts = dict(zip(plan.sites, range(len(plan.sites)), strict=True))
        callers = {x: Caller(x, fused[x], plan, memories) for x in fused if not lasts.keys().isdisjoint(x.sites)}
        self._callers = {site: caller for family, caller in callers.items() for site in family.sites}
        ends = dict[int, int]()
        for site in sorted(lasts, key=lasts.__getitem__):
            for step in site.block.steps:
                ends.update(dict.fromkeys(site.steps[step].sources + site.steps[step].destinations, lasts[site]))
        private = ((last, x) for x, last in ends.items() if x >= 0 and memories.numbered[x].is_private)
        self._expiring = sorted(private, reverse=True)
        """The last visit to each unplaced tile, and its number, latest first. A kernel may make one on every trip."""
        self.visit = 0
        """The next, or the one that has failed."""

    @property
    def time(self) -> int:
        """That of the instruction with which the next visit's stretch starts."""
        plan = self._plan
        return int(plan.times[plan.firsts[self.visit]]) if self.visit < len(plan.sites) else len(self._instrs)

    def run(self, goes_on: Callable[[], bool]) -> None:
        """To the end, or until `goes_on`, which is asked between calls, says no."""
        sites, expiring = self._plan.sites, self._expiring
        while self.visit < len(sites) and goes_on():
            caller = self._callers.get(sites[self.visit])
            visits = caller.visits_from(self.visit) if caller else range(self.visit, self.visit + 1)
            if not (caller and _succeeds(caller, visits)):
                self._run_one_by_one(visits)
            self.visit = visits.stop
            while expiring and expiring[-1][0] < self.visit:
                self._memories.free(expiring.pop()[1])

    def _run_one_by_one(self, visits: range) -> None:
        plan = self._plan
        for visit in visits:
            self.visit, site, first = visit, plan.sites[visit], plan.firsts[visit]
            for step in site.block.steps:
                try:
                    perform(site.steps[step], plan.offsets[first + step], self._memories)
                except PtoError as error:
                    raise error._at(self._instrs[int(plan.times[first + step])].source) from None


def _succeeds(caller: Caller, visits: range) -> bool:
    """If not, running the steps one by one finds the error again, with its line."""
    try:
        return caller.run(visits)
    except PtoError:
        return False
