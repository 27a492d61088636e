"""Cases of what a chip gets wrong. Each module of tests/check/chip that tests rules lists its own as `CASES`."""

from collections.abc import Callable
from typing import NamedTuple

import pytest

import ptojax
from ptojax.check import findings
from ptojax.isa.checks import broken_rules


class Case(NamedTuple):
    """`body(value, **tensors)` issues a few instructions. With `wrong` it breaks the rule, and with `right` none."""

    rule: str
    target: str
    body: Callable
    wrong: object
    right: object
    tensors: dict = {}  # noqa: RUF012
    severity: str = "error"

    def trace(self, value):
        def kernel(**tensors):
            self.body(value, **tensors)

        return ptojax.kernel(kernel).on(self.target).trace(**self.tensors)

    def faults(self, value):
        """Of rules. A case need not write the tiles that it reads, or order its pipes."""
        return [x for x in findings(self.trace(value)) if x.kind not in ("race", "uninitialized")]

    def broken(self):
        trace = self.trace(self.wrong)
        rows = trace.instrs.distinct_rows()
        return {rule for row in rows for rule, _ in broken_rules(row.op, row.operands, trace.target, for_check=True)}

    def verify(self):
        found = self.faults(self.wrong)
        assert [(x.severity, f"[rule {self.rule}]" in str(x).splitlines()[0]) for x in found] == [(self.severity, True)]
        assert self.trace(self.wrong).first_error is None, "a finding of check must not stop a run"
        assert self.faults(self.right) == []


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: f"{case.rule}-{case.target}")
