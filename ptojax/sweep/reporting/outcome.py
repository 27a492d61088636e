"""What a sweep found, as an object, as JSON, as text and as HTML."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any
from xml.etree.ElementTree import Element

from ptojax.errors import PtoError, counted, listing
from ptojax.sweep.base.coverage import Coverage
from ptojax.sweep.base.faults import MOST_CAUSES, Fault
from ptojax.sweep.base.subject import MOST_SAVED, Job
from ptojax.sweep.base.tally import Tally
from ptojax.sweep.reporting.charts import charts
from ptojax.sweep.reporting.markup import element, html, styled, table
from ptojax.sweep.reporting.mismatches import case_text, mismatch_lines
from ptojax.sweep.storing.record import Progress

FIGURES = ("cases", "elements", "mismatches", "seconds", "compile_seconds")
HEADINGS = ("cases", "elements", "mismatches", "run s", "compile s")
_DETAILS = ("failing_cases", "groups", "errors", "checked", "findings", "skipped", "engines", "programs")
_Report = dict[str, Any]


class Outcome:
    """It is true if nothing mismatched, raised or failed a check. `str()` gives the report, and a notebook shows it.

    cases, elements: how many were run and compared.
    mismatches: the elements that failed.
    failing_cases: the numbers of the first 1,000 cases that have any.
    first_mismatch: None, or a dict as in the JSON of `ptojax sweep`.
    groups, errors, findings: lists of dicts as in that JSON, each for one likely cause.
    checked: whether the traces were checked.
    skipped: how many combinations `skip` left out, on any target.
    engines, programs: the names of those that ran the cases, and how many were compiled for it.
    seconds, compile_seconds: wall time running, and compiling.
    """

    def __init__(
        self, _job: Job, _progress: Progress, _first: _Report | None, _groups: list[_Report], _checked: Tally | None
    ) -> None:
        self._job, self._comparison = _job, _job.subject.comparison
        self._tally = _progress.tally + (_checked or Tally())
        self.name, self.skipped = _job.subject.name, len(_job.subject.skipped)
        self.cases, self.elements, self.mismatches = self._tally.cases, self._tally.elements, self._tally.mismatches
        self.failing_cases, self.first_mismatch, self.groups = list(self._tally.failing_cases), _first, _groups
        self.checked = _checked is not None
        self.errors, self.findings = self._reported(self._tally.errors), self._reported(self._tally.findings)
        self.engines, self.programs = sorted(self._tally.engines), _progress.programs
        self.seconds, self.compile_seconds = _progress.seconds, _progress.compile_seconds

    def __bool__(self) -> bool:
        return not (self._has_failed or self.errors)

    def __repr__(self) -> str:
        details = (line for paragraph in self._paragraphs() for line in paragraph)
        return "\n".join([f"{self.name}: {self._verdict}", *details, *method_lines([self], "check=True")])

    def _repr_html_(self) -> str:
        return html(styled(*self._section()))

    def _json(self) -> _Report:
        report = {"name": self.name, "targets": self._job.subject.targets}
        report |= {field: getattr(self, field) for field in (*FIGURES, *_DETAILS)}
        return report | ({"first_mismatch": self.first_mismatch} if self.first_mismatch else {})

    @cached_property
    def _coverage(self) -> Coverage:
        return Coverage(self._job)

    def _reported(self, faults: Mapping[str, Fault]) -> list[_Report]:
        """Errors before warnings, and otherwise in the order of their first cases."""
        job, reports = self._job, []
        for case, details, cases, variants in faults.values():
            report = details | {"cases": cases, "combinations": len(variants), "where": self._coverage.where(variants)}
            settings = job.subject.settings_of(job.subject.number_of(case))
            reports.append(report | {"case": case, "settings": settings})
            reports[-1]["reproduce"] = job.command_for(case, with_check=self.checked)
        return sorted(reports, key=lambda x: (x.get("severity") == "warning", x["case"], x["message"]))

    def _found(self, severity: str) -> int:
        return sum(x["severity"] == severity for x in self.findings)

    @property
    def _has_failed(self) -> bool:
        return bool(self.mismatches or self._found("error"))

    def _first_error(self) -> PtoError | None:
        """As `run` raises it."""
        if not self.errors:
            return None
        subject, case = self._job.subject, self.errors[0]["case"]
        top, newline, quotes = self.errors[0]["message"].partition("\n")
        return PtoError(f"{top} {subject.whereabouts(subject.number_of(case), case)}{newline}{quotes}")

    @property
    def _verdict(self) -> str:
        raised, parts = self._tally.raised, []
        if self.mismatches:
            cases = f"{self._tally.failed_cases:,} of {self.cases:,} cases"
            parts.append(f"{self.mismatches:,} of {self.elements:,} elements fail, in {cases}")
        elif self.cases:
            equal = f"equal the reference, {self._comparison}"
            parts.append(f"all {self.elements:,} elements of {self.cases:,} cases {equal}")
        parts += [f"{self._share(sum(raised.values()), len(raised))} raised an error"] if raised else []
        if found := [counted(number, kind) for kind in ("error", "warning") if (number := self._found(kind))]:
            parts.append(f"check found {listing(found, 'and')}")
        return "; ".join(parts)

    def _share(self, cases: int, combinations: int) -> str:
        return counted(cases, "case") + f" of {counted(combinations, 'combination')}" * bool(self._job.subject.axes)

    def _extent(self, report: _Report) -> str:
        """`40 cases of 4 combinations, with rows=65`."""
        where = self._coverage.described(report["where"])
        return self._share(report["cases"], report["combinations"]) + f", with {where}" * bool(where)

    def _paragraphs(self) -> Iterator[list[str]]:
        if first := self.first_mismatch:
            yield [f"{self.name}: first mismatch in {case_text(first)}", *mismatch_lines(first)]
        for number, group in enumerate(self.groups, 1):
            title = f"{self.name}: group {number} of {len(self.groups)}, in {group['output']}: {_size(group)}"
            yield [title, f"  {counted(group['mismatches'], 'element')} in {self._extent(group)}", *self._shown(group)]
        for kind, reports in (("error", self.errors), ("finding", self.findings)):
            yield from ([f"{self.name}: {kind} in {self._extent(x)}", *_fault_lines(x)] for x in reports)
            if len(reports) == MOST_CAUSES:
                yield [f"{self.name}: there may be more {kind}s, as only {MOST_CAUSES} kinds are kept"]

    def _shown(self, group: _Report) -> list[str]:
        if "mismatch" not in group:
            return [f"  no case is saved, as that is done for only {MOST_SAVED} groups"]
        if group["mismatch"] is self.first_mismatch:
            return ["  the first mismatch is one of them"]
        return [f"  such as {case_text(group['mismatch'])}", *mismatch_lines(group["mismatch"])]

    def _section(self) -> Iterator[Element]:
        subject, verdict = self._job.subject, self._verdict
        ran = f"Ran {', '.join(map(str, subject.configs))}, seed {self._job.seed}."
        ran += f" Results must agree {self._comparison}." * bool(self.mismatches)
        yield element("h2", self.name)
        yield element("p", element("b", f"{verdict[0].upper()}{verdict[1:]}.", class_="pass" if self else "fail"))
        yield element("p", " ".join([ran, *method_lines([self], "--check, or check=True,")]))
        if self.groups:
            yield from (element("h3", "Groups of failures"), element("div", self._group_table(), class_="scroll"))
        for title, *lines in self._paragraphs():
            title = title.removeprefix(f"{self.name}: ")
            body = [element("pre", "\n".join(line.removeprefix("  ") for line in lines))] if lines else []
            yield element("details", element("summary", f"{title[0].upper()}{title[1:]}"), *body, open="")
        yield charts(self._tally, subject.texts)

    def _group_table(self) -> Element:
        rows = (
            [str(number), x["output"], _size(x), self._coverage.described(x["where"]) or "any"]
            + [f"{x[figure]:,}" for figure in ("combinations", "cases", "mismatches")]
            for number, x in enumerate(self.groups, 1)
        )
        return table(["group", "output", "size of error", "axes", "combinations", "cases", "mismatches"], rows, 4)


def figure_cells(report: Mapping[str, Any]) -> list[str]:
    """What stands under `HEADINGS` in a table of sweeps."""
    return [format(report[figure], ",.1f" if "seconds" in figure else ",") for figure in FIGURES]


def method_lines(outcomes: Sequence[Outcome], check_option: str) -> Iterator[str]:
    """How the sweeps ran, and what they left out. They are named only where they differ."""

    def of(some: Sequence[Outcome], preposition: str) -> str:
        return f" {preposition} {listing((x.name for x in some), 'and')}" if len(some) < len(outcomes) else ""

    by_engines = defaultdict(list)
    for outcome in outcomes:
        if outcome.engines:
            by_engines[f"{listing(outcome.engines, 'and')} engine{'s' * (len(outcome.engines) > 1)}"].append(outcome)
    for engines, some in by_engines.items():
        programs = counted(sum(x.programs for x in some), "compiled program")
        yield f"The cases{of(some, 'of')} ran on the {engines}, with {programs}."
    for outcome in (x for x in outcomes if x.skipped):
        subject = outcome._job.subject
        skipped = f"{outcome.skipped:,} of {counted(subject.combinations, 'combination')}{of([outcome], 'of')}"
        partly = outcome.skipped - (subject.combinations - subject.variants)
        yield f"Skipped {skipped}{f', {partly:,} on only some of the targets' if partly else ''}."
    if checked := [x for x in outcomes if x.checked]:
        yield f"Each distinct trace{of(checked, 'of')} was checked."
    if others := [x for x in outcomes if not x.checked]:
        yield f"Only values were compared{of(others, 'in')}; {check_option} also looks for races and other faults."


def _size(group: _Report) -> str:
    most = group["most_ulps"]
    return f"{group['size']} (at most {most:,})" if most and most > 1 else str(group["size"])


def _fault_lines(report: _Report) -> Iterator[str]:
    yield from (f"  {line}" for line in report["message"].splitlines())
    yield f"  reproduce with: {report['reproduce']}"
