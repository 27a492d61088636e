"""The findings of many launches, each cause once."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any, get_args

from ptojax.errors import Finding, Kind, counted

_KINDS = get_args(Kind)


@dataclass
class Entry:
    finding: Finding
    is_accepted: bool
    tests: dict[str | None, None] = field(default_factory=dict)
    """Those that met it, in order. None is code outside any."""


class Findings:
    def __init__(self) -> None:
        self.launches = 0
        self._by_cause: dict[Hashable, Entry] = {}

    def add(self, finding: Finding, is_accepted: bool, test: str | None) -> None:
        cause = finding.kind, finding.severity, finding._sources, is_accepted
        self._by_cause.setdefault(cause, Entry(finding, is_accepted)).tests[test] = None

    def merge(self, other: "Findings") -> None:
        self.launches += other.launches
        for entry in other._by_cause.values():
            for test in entry.tests:
                self.add(entry.finding, entry.is_accepted, test)

    @property
    def has_errors_outside_tests(self) -> bool:
        return any(None in entry.tests and entry.finding.severity == "error" for entry in self._standing())

    def lines(self) -> Iterator[str]:
        """The gravest first, and none if there is nothing to tell."""
        standing = self._standing()
        minor = [entry.finding for entry in standing if entry.finding._is_minor]
        for entry in standing:
            if not entry.finding._is_minor:
                yield f"{entry.finding}{_naming_tests(entry)}"
        if minor:
            stores = f"{counted(len(minor), 'store')} of unwritten tiles to outputs that get nothing else"
            yield f"uninitialized warning: {stores}, so those must not be read. The first is {minor[0]._sources[0]}."
        if self._by_cause or not self.launches:
            yield self.totals()

    def totals(self) -> str:
        errors = sum(entry.finding.severity == "error" for entry in self._standing())
        tally = tally_of(errors, len(self._standing()) - errors, len(self._by_cause) - len(self._standing()))
        return f"Checked {self.launches:,} launch{'es' * (self.launches != 1)}: {tally}"

    def as_json(self) -> dict[str, Any]:
        def described(entries: list[Entry]) -> list[dict[str, Any]]:
            return [finding_as_json(x.finding) | {"tests": list(filter(None, x.tests))} for x in entries]

        accepted = [entry for entry in self._by_cause.values() if entry.is_accepted]
        return {"launches": self.launches, "findings": described(self._standing()), "accepted": described(accepted)}

    def _standing(self) -> list[Entry]:
        entries = (entry for entry in self._by_cause.values() if not entry.is_accepted)
        return sorted(entries, key=lambda x: (x.finding.severity, _KINDS.index(x.finding.kind)))


def tally_of(errors: int, warnings: int, accepted: int) -> str:
    return f"{counted(errors, 'error')} and {counted(warnings, 'warning')}" + f" ({accepted:,} more accepted)" * bool(
        accepted
    )


def finding_as_json(finding: Finding) -> dict[str, Any]:
    return {
        "kind": finding.kind,
        "severity": finding.severity,
        "message": finding._message,
        "lines": finding.lines,
        "files": [source.file for source in finding._sources],
    }


def _naming_tests(entry: Entry) -> str:
    if not (tests := list(filter(None, entry.tests))):
        return ""
    return f"\n    in {tests[0]}" + (f" and {counted(len(tests) - 1, 'other test')}" if len(tests) > 1 else "")
