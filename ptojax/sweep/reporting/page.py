"""Outcomes as one HTML page that needs no other file and no script."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element

from ptojax.sweep.reporting.markup import element, html, styled, table
from ptojax.sweep.reporting.outcome import HEADINGS, Outcome, figure_cells


def page(outcomes: Sequence[Outcome]) -> bytes:
    failed = sum(not outcome for outcome in outcomes)
    title = f"ptojax sweep: {failed} of {len(outcomes)} failed" if failed else "ptojax sweep: no mismatch"
    head = element(
        "head",
        element("meta", charset="utf-8"),
        element("meta", name="viewport", content="width=device-width, initial-scale=1"),
        element("meta", name="color-scheme", content="light dark"),
        element("title", title),
    )
    numbered = sorted(enumerate(outcomes), key=lambda pair: bool(pair[1]))
    sections = (element("section", *outcome._section(), id=f"sweep-{number}") for number, outcome in numbered)
    body = styled(element("h1", title), element("div", _summary(outcomes), class_="scroll"), *sections)
    return f"<!DOCTYPE html>\n{html(element('html', head, element('body', body), lang='en'))}\n".encode()


def _summary(outcomes: Sequence[Outcome]) -> Element:
    rows = (
        [
            element("a", x.name, href=f"#sweep-{number}"),
            " ".join(x._job.subject.targets),
            element("b", "passed" if x else "ERROR" if x.errors else "FAILED", class_="pass" if x else "fail"),
            *figure_cells(x._json()),
        ]
        for number, x in enumerate(outcomes)
    )
    return table(["sweep", "targets", "result", *HEADINGS], rows, 3)
