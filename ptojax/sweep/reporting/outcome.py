"""What a sweep found, as an object, as JSON, as text and as HTML."""

import shlex
from collections.abc import Iterator, Mapping
from typing import Any
from xml.etree.ElementTree import Element

from ptojax.errors import listing
from ptojax.sweep.base.subject import Job
from ptojax.sweep.reporting.charts import charts
from ptojax.sweep.reporting.markup import element, html, styled
from ptojax.sweep.storing.record import Progress

FIGURES = ("cases", "elements", "mismatches", "seconds", "compile_seconds")
HEADINGS = ("cases", "elements", "mismatches", "run s", "compile s")


class Outcome:
    """It is true if nothing mismatched. `str()` gives the report, and a notebook shows it with its charts.

    cases, elements: how many were run and compared.
    mismatches: the elements that failed.
    seconds, compile_seconds: wall time running, and compiling.
    first_mismatch: None, or a dict as in the JSON of `ptojax sweep`.
    """

    def __init__(self, _job: Job, _progress: Progress, _first_mismatch: dict[str, Any] | None) -> None:
        self._job, self._tally, self.first_mismatch = _job, _progress.tally, _first_mismatch
        self.name, self._comparison = _job.subject.name, _job.subject.variant(0).comparison
        self.cases, self.elements, self.mismatches = self._tally.cases, self._tally.elements, self._tally.mismatches
        self.seconds, self.compile_seconds = _progress.seconds, _progress.compile_seconds

    def __bool__(self) -> bool:
        return not self.mismatches

    def __repr__(self) -> str:
        return "\n".join([f"{self.name}: {self._verdict}", *self._details()])

    def _repr_html_(self) -> str:
        return html(styled(*self._section()))

    @property
    def _verdict(self) -> str:
        if self.mismatches:
            cases = f"{self._tally.failed_cases:,} of {self.cases:,} cases"
            return f"{self.mismatches:,} of {self.elements:,} elements fail, in {cases}"
        return f"all {self.elements:,} elements of {self.cases:,} cases equal the reference, {self._comparison}"

    def _json(self) -> dict[str, Any]:
        report = {"name": self.name, "targets": self._job.subject.targets}
        report |= {figure: getattr(self, figure) for figure in FIGURES}
        return report | ({"first_mismatch": self.first_mismatch} if self.first_mismatch else {})

    def _section(self) -> Iterator[Element]:
        subject, verdict = self._job.subject, self._verdict
        configs = ", ".join(map(str, subject.variant(0).configs))
        yield element("h2", self.name)
        yield element(
            "p",
            element("b", f"{verdict[0].upper()}{verdict[1:]}. ", class_="pass" if self else "fail"),
            f"Ran {configs}, seed {self._job.seed}" + ("." if self else f". Results must agree {self._comparison}."),
        )
        yield from [element("pre", "\n".join(self._details()))] if self.first_mismatch else ()
        yield charts(self._tally, subject.texts)

    def _details(self) -> Iterator[str]:
        if not (found := self.first_mismatch):
            return
        place = f", lane {found['lane']} of {found['output']}" if "lane" in found else ""
        yield f"{self.name}: first mismatch in case {found['case']}{place}{_with(found.get('settings'))}"
        yield from lane_lines(found) if "lane" in found else ()
        yield from (f"  {line}" for line in found.get("note", "").splitlines())
        yield from _divergence_lines(found["parting"]) if "parting" in found else ()
        yield from _shrunk_lines(found["shrunk"]) if "shrunk" in found else ()
        yield f"  reproduce with: {found['reproduce']}"


def figure_cells(report: Mapping[str, Any]) -> list[str]:
    """What stands under `HEADINGS` in a table of sweeps."""
    return [format(report[figure], ",.1f" if "seconds" in figure else ",") for figure in FIGURES]


def lane_lines(found: Mapping[str, Any], indent: str = "  ") -> Iterator[str]:
    numbers = found["numbers"]
    rows = [(name, bits, numbers["inputs"][name], False) for name, bits in found["inputs"].items()]
    rows += [("reference", found["reference"], numbers["reference"], False)]
    rows += [
        (name, bits, numbers["results"][name], bits != found["reference"]) for name, bits in found["results"].items()
    ]
    labels, widest = max(14, *(len(row[0]) for row in rows)), max(len(row[2]) for row in rows)
    for label, bits, number, differs in rows:
        yield f"{indent}{label:<{labels}}  {number:>{widest}}  {bits}{'  <- differs' * differs}"


def _divergence_lines(sides: list[dict[str, Any]]) -> Iterator[str]:
    yield f"  {sides[0]['side']} and {sides[1]['side']} first part at:"
    for side in sides:
        if side["instruction"] is None:
            yield f"    {side['side']}: never writes this lane"
            continue
        parts = f", run as {', '.join(side['lowered_to'])}" if "lowered_to" in side else ""
        yield f"    {side['side']}: {side['instruction']}, instruction {side['position']}{parts}"
        if side is sides[1] or side["source"] != sides[1].get("source"):
            yield f"      {side['source']}: {side['code']}"


def _shrunk_lines(shrunk: Mapping[str, Any]) -> Iterator[str]:
    plain = listing(sorted(set(shrunk["others"].values()))) if shrunk["others"] else None
    kept = f"{shrunk['telling']:,} of {shrunk['elements']:,} input elements{f' other than {plain}' if plain else ''}"
    yield f"  shrunk to {kept}{_with(shrunk['settings'])}"
    yield from (f"    {label} = {value}" for label, value in shrunk["values"].items())
    (got,), want = shrunk["numbers"]["results"].values(), shrunk["numbers"]["reference"]
    bits = f"{got} ({next(iter(shrunk['results'].values()))}), not {want} ({shrunk['reference']})"
    yield f"    {shrunk['output']}{shrunk['lane']} is {bits}"
    file = shrunk["file"]
    yield f"  replay with: {shlex.join(['ptojax', 'run', f'./{file}' if file.startswith('-') else file])}"
    yield f"  input1.bin and golden.bin are in: {shrunk['export']}"


def _with(settings: Mapping[str, str] | None) -> str:
    return f", with {', '.join(f'{axis}={value}' for axis, value in settings.items())}" if settings else ""
