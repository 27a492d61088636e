"""The rules that recording leaves to `check`, because a use that breaks them still has a meaning."""

from collections.abc import Hashable, Iterator

from ptojax.check.memory_effects import is_broken
from ptojax.errors import Finding
from ptojax.isa.checks import broken_rules
from ptojax.trace.trace import Trace


def rule_findings(trace: Trace) -> Iterator[tuple[int, Finding]]:
    has_errors, causes = trace.first_error is not None, set[Hashable]()
    faults = {
        row: found
        for row in trace.instrs.distinct_rows()
        if not (has_errors and is_broken(row, trace.target))
        and (found := list(broken_rules(row.op, row.operands, trace.target, for_check=True)))
    }
    uses = zip(trace.instrs.rows(), trace.instrs.sources(), strict=True) if faults else ()
    for time, (row, source) in enumerate(uses):
        for rule, fault in faults.get(row, ()):
            cause = rule.name, rule.severity, row.op, source
            if cause not in causes and not (rule.spares_assembly and trace.is_assembled):
                causes.add(cause)
                yield time, Finding(rule.kind, rule.severity, fault, (source,))
