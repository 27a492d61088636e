"""Reads the trace of each launch, once however often it is reused."""

from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from ptojax.check import findings
from ptojax.check.acceptance import judged
from ptojax.cost.chips import Chip
from ptojax.errors import Finding
from ptojax.launch.defaults import DEFAULTS
from ptojax.review.advice import Adviser
from ptojax.review.costs import Costs, Priced
from ptojax.review.findings import Findings
from ptojax.trace.table import Table
from ptojax.trace.trace import Trace

FORMAT, VERSION = "ptojax review", 1


class Tallies(NamedTuple):
    """Each is None unless it was asked for. They can be pickled."""

    findings: Findings | None
    costs: Costs | None

    def merge(self, other: "Tallies") -> None:
        if self.findings and other.findings:
            self.findings.merge(other.findings)
        if self.costs and other.costs:
            self.costs.merge(other.costs)

    def as_json(self) -> dict[str, Any]:
        parts = {"check": self.findings, "cost": self.costs}
        return {"format": FORMAT, "version": VERSION} | {key: part.as_json() for key, part in parts.items() if part}


class Review:
    def __init__(self, checks: bool, prices: bool, draws: bool, advises: bool = False) -> None:
        self.tallies = Tallies(Findings() if checks else None, Costs(draws) if prices else None)
        self.adviser = Adviser() if advises else None
        self.launches = 0
        self.test: str | None = None
        """The one that is running."""
        self.found_in_test: dict[Finding, None] = {}
        self._findings = WeakKeyDictionary[Table, list[Finding]]()
        self._prices = WeakKeyDictionary[Table, tuple[Chip | None, Priced | str]]()
        """Each with the chip that was chosen then, which a script may change."""

    def inspect(self, trace: Trace) -> None:
        self.launches += 1
        if trace.first_error and self.test:
            return  # the launch raises, which the test may well expect
        if self.adviser:
            self.adviser.add(trace)
        (found, costs), table = self.tallies, trace.instrs.table
        if found:
            if table not in self._findings:
                self._findings[table] = findings(trace)
            found.launches += 1
            standing, accepted = judged(self._findings[table])
            for finding in (*standing, *accepted):
                found.add(finding, finding in accepted, self.test)
            self.found_in_test |= dict.fromkeys(standing if self.test else ())
        if costs and not trace.first_error:
            if table not in self._prices or self._prices[table][0] is not DEFAULTS.chip:
                self._prices[table] = DEFAULTS.chip, costs.priced(trace, DEFAULTS.chip_for(trace.target))
            costs.add(trace.name, self._prices[table][1], self.test)
