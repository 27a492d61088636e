"""Outcomes as JUnit XML: one test case for each sweep."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, indent, tostring

from ptojax.sweep.reporting.markup import element
from ptojax.sweep.reporting.outcome import Outcome


def junit(outcomes: Sequence[Outcome]) -> bytes:
    failures, errors = sum(x._has_failed for x in outcomes), sum(bool(x.errors) for x in outcomes)
    totals = {"tests": len(outcomes), "failures": failures, "errors": errors, "time": _time(*outcomes)}
    tree = element("testsuites", element("testsuite", *map(_case, outcomes), name="ptojax sweep", **totals), **totals)
    indent(tree)
    return bytes(tostring(tree, "utf-8", xml_declaration=True))


def _case(outcome: Outcome) -> Element:
    said = [element("failure", str(outcome), message=outcome._verdict)] if outcome._has_failed else []
    if error := outcome._first_error():
        said.append(element("error", str(outcome), message=str(error).splitlines()[0]))
    said = said or [element("system-out", str(outcome))]
    classname = ".".join(["sweep", *outcome._job.subject.targets])
    return element("testcase", *said, name=outcome.name, classname=classname, time=_time(outcome))


def _time(*outcomes: Outcome) -> str:
    return f"{sum(x.seconds + x.compile_seconds for x in outcomes):.3f}"
