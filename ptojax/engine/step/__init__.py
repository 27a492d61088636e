"""The step engine: memory is NumPy bytes, and computations are compiled calls. It cannot be traced.

A step can run alone, as a copy or as one call. Where that repays compiling it, a block of steps runs as one call, and
so do many trips of a loop.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache, partial
from typing import Any, TypeAlias

from numpy.typing import NDArray

from ptojax.engine.step.actions import Placed, perform, placed_actions
from ptojax.engine.step.calls import Caller
from ptojax.engine.step.fusion import drop_dead_writes, families, program_for
from ptojax.engine.step.memory import Memories, access_to
from ptojax.engine.step.payoff import worth_fusing
from ptojax.engine.step.schedule import Schedule, Site, schedule
from ptojax.errors import PtoError
from ptojax.isa.regions import Memory, Region
from ptojax.isa.steps import Mode
from ptojax.trace.table import Instrs

Progress: TypeAlias = Callable[[int, int], None]
"""Is told how many of a launch's instructions have run, and how many there are."""
_PROGRESS: ContextVar[Progress | None] = ContextVar("progress", default=None)
_BETWEEN_REPORTS, _MOST_PREPARED = 4096, 1 << 14


@contextmanager
def reporting(progress: Progress) -> Iterator[None]:
    """Inside, launches on the step engine report every few thousand instructions, and when they end."""
    token = _PROGRESS.set(progress)
    try:
        yield
    finally:
        _PROGRESS.reset(token)


class Machine:
    def __init__(self, tensors: Mapping[Memory, Any], mode: Mode, refusal: str) -> None:
        """`refusal` is the error to give on meeting a value that JAX is tracing."""
        self._memories = Memories(tensors, refusal)
        prepare = partial(placed_actions, mode=mode, memories=self._memories, refusal=refusal)
        self._actions = lru_cache(_MOST_PREPARED)(prepare)

    def run(self, instrs: Instrs, is_last: bool) -> None:
        """Only the last run prints, reports progress and fuses. After it, only the tensors are sure to be right."""
        if is_last:
            self._run_in_blocks(instrs)
            return
        for time, row, _, offset in instrs.uses():
            with _blaming(instrs, time):
                for placed in self._actions(row):
                    if not placed.action.step.is_output:
                        perform(placed, offset, self._memories)

    def tensor(self, memory: Memory) -> NDArray[Any]:
        """It shares no bytes with the array that was given."""
        return self._memories.tensor(memory)

    def read(self, region: Region) -> NDArray[Any]:
        """The valid corner. It may be a view."""
        bits = self._memories.read(self._memories.number(region.memory), access_to(region), 0, region.valid)
        return bits.view(region.dtype.numpy)

    def _run_in_blocks(self, instrs: Instrs) -> None:
        def actions_of(row: int, time: int) -> list[Placed]:
            with _blaming(instrs, time):
                return self._actions(instrs.table.rows[row])

        plan, progress = schedule(instrs, actions_of), _PROGRESS.get()
        callers, expiring, visit, next_report = self._callers(plan), self._expiring(plan), 0, _BETWEEN_REPORTS
        while visit < len(plan.sites):
            caller = callers.get(plan.sites[visit])
            visits = caller.visits_from(visit) if caller else range(visit, visit + 1)
            if not (caller and _succeeds(caller, visits)):
                self._run_one_by_one(plan, visits, instrs)
            visit = visits.stop
            while expiring and expiring[-1][0] < visit:
                self._memories.free(expiring.pop()[1])
            while progress and visit < len(plan.sites) and plan.times[plan.firsts[visit]] >= next_report:
                progress(next_report, len(instrs))
                next_report += _BETWEEN_REPORTS
        if progress:
            progress(len(instrs), len(instrs))

    def _callers(self, plan: Schedule) -> dict[Site, Caller]:
        sites = [*dict.fromkeys(plan.sites)]
        drop_dead_writes(sites)
        programs = {family: program_for(family) for family in families(sites, plan.sites)}
        lone = (x.steps[step].action.function for x in sites if not x.block.body for step in x.block.steps)
        callers = {x: Caller(x, programs[x], plan, self._memories) for x in worth_fusing(programs, filter(None, lone))}
        return {site: caller for family, caller in callers.items() for site in family.sites}

    def _expiring(self, plan: Schedule) -> list[tuple[int, int]]:
        """The last visit to each unplaced tile, and its number, latest first. A kernel may make one on every trip."""
        lasts, memories = dict(zip(plan.sites, range(len(plan.sites)), strict=True)), dict[int, int]()
        for site in sorted(lasts, key=lasts.__getitem__):
            for step in site.block.steps:
                memories.update(dict.fromkeys(site.steps[step].sources + site.steps[step].destinations, lasts[site]))
        numbered = self._memories.numbered
        return sorted(((last, x) for x, last in memories.items() if x >= 0 and numbered[x].is_private), reverse=True)

    def _run_one_by_one(self, plan: Schedule, visits: range, instrs: Instrs) -> None:
        for visit in visits:
            site, first = plan.sites[visit], plan.firsts[visit]
            for step in site.block.steps:
                try:
                    perform(site.steps[step], plan.offsets[first + step], self._memories)
                except PtoError as error:
                    raise error._at(instrs[int(plan.times[first + step])].source) from None


def _succeeds(caller: Caller, visits: range) -> bool:
    """If not, running the steps one by one finds the error again, with its line."""
    try:
        return caller.run(visits)
    except PtoError:
        return False


@contextmanager
def _blaming(instrs: Instrs, time: int) -> Iterator[None]:
    try:
        yield
    except PtoError as error:
        raise error._at(instrs[time].source) from None
