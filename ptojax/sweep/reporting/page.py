"""Outcomes as one HTML page that needs no other file and no script."""

from collections.abc import Iterable, Iterator, Sequence
from math import log1p
from typing import Any
from xml.etree.ElementTree import Element, tostring

import numpy as np
from numpy.typing import NDArray

from ptojax.errors import dims
from ptojax.sweep.base.compare import ONE_ULP, SAME_BITS, bar_label
from ptojax.sweep.base.tally import LaneMap
from ptojax.sweep.reporting.markup import element
from ptojax.sweep.reporting.outcome import Outcome

_STYLE = """
.ptojax { font: 14px/1.45 system-ui, sans-serif; max-width: 72rem; margin: 0 auto; overflow-wrap: anywhere }
.ptojax h2 { margin: 2rem 0 .2rem; padding-top: 1rem; border-top: 1px solid #8885; font-size: 1.25rem }
.ptojax table { border-collapse: collapse; font-variant-numeric: tabular-nums }
.ptojax th, .ptojax td { padding: .15rem 1rem .15rem 0; text-align: right; white-space: nowrap }
.ptojax .text { text-align: left; white-space: normal }
.ptojax th { font-weight: 600; border-bottom: 1px solid #8885 }
.ptojax pre { padding: .8rem 1rem; background: #8881; overflow-x: auto; font-size: 13px }
.ptojax .scroll { overflow-x: auto }
.ptojax .figures { display: flex; flex-wrap: wrap; gap: 1.5rem 3rem; align-items: start }
.ptojax figure { margin: 0; max-width: 100% }
.ptojax figcaption { margin-bottom: .4rem; font-weight: 600 }
.ptojax small { display: block; font-weight: 400; opacity: .75; max-width: 24rem }
.ptojax .bar { width: 10rem; height: .8rem; display: flex }
.ptojax .pass { color: #2f7fc1 } .ptojax .fail { color: #d9402b }
.ptojax .bar span { background: currentColor }
.ptojax svg { display: block; max-width: 100%; background: #8881; outline: 1px solid #8885; fill: #d9402b }
.ptojax .values { max-height: 20rem; overflow-y: auto }
"""
_MAP_PIXELS = 320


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
    sections = (element("section", *_section(outcome), id=f"sweep-{number}") for number, outcome in numbered)
    body = _styled(element("h1", title), element("div", _summary(outcomes), class_="scroll"), *sections)
    return f"<!DOCTYPE html>\n{_text(element('html', head, element('body', body), lang='en'))}\n".encode()


def fragment(outcome: Outcome) -> str:
    return _text(_styled(*_section(outcome)))


def _text(tree: Element) -> str:
    return tostring(tree, encoding="unicode", method="html")


def _styled(*children: Element) -> Element:
    return element("div", element("style", _STYLE), *children, class_="ptojax")


def _table(headings: Sequence[str], rows: Iterable[Sequence[Any]], text_columns: int) -> Element:
    def row(tag: str, cells: Sequence[Element | str]) -> Element:
        return element("tr", *(element(tag, x, class_="text" * (at < text_columns)) for at, x in enumerate(cells)))

    return element("table", row("th", headings), *(row("td", cells) for cells in rows))


def _summary(outcomes: Sequence[Outcome]) -> Element:
    rows = (
        [
            element("a", x.name, href=f"#sweep-{number}"),
            " ".join(x._job.subject.targets),
            element("b", "passed" if x else "FAILED", class_="pass" if x else "fail"),
            *(f"{count:,}" for count in (x.cases, x.elements, x.mismatches)),
            *(f"{seconds:,.1f}" for seconds in (x.seconds, x.compile_seconds)),
        ]
        for number, x in enumerate(outcomes)
    )
    return _table(["sweep", "targets", "result", "cases", "elements", "mismatches", "run s", "compile s"], rows, 3)


def _section(outcome: Outcome) -> Iterator[Element]:
    job, tally = outcome._job, outcome._tally
    readings = ", ".join(map(str, job.subject.variant(0).readings))
    yield element("h2", outcome.name)
    yield element(
        "p",
        element("b", f"{outcome._verdict[0].upper()}{outcome._verdict[1:]}. ", class_="pass" if outcome else "fail"),
        f"Ran {readings}, seed {job.seed}" + ("." if outcome else f". Results must agree {outcome._comparison}."),
    )
    yield from [element("pre", "\n".join(outcome._details()))] if outcome.first_mismatch else ()
    figures = [_histogram(label, counts) for label, counts in sorted(tally.histograms.items())]
    figures += [_map(name, lanes) for name, lanes in sorted(tally.maps.items())]
    figures += [_axis(axis, texts, tally.by_setting) for axis, texts in job.subject.texts.items() if not outcome]
    yield element("div", *figures, class_="figures")


def _figure(title: str, note: str, content: Element) -> Element:
    return element("figure", element("figcaption", title, element("small", note)), content)


def _bar(length: float, count: int, failed: int) -> Element:
    shares = (("pass", count - failed), ("fail", failed))
    spans = (
        element("span", class_=kind, style=f"width:max({100 * length * x / count:.1f}%,2px)") for kind, x in shares if x
    )
    return element("div", *spans, class_="bar")


def _histogram(label: str, counts: NDArray[Any]) -> Element:
    """Empty bars are left out, but for those among the first few ULPs that lie below a full one."""
    lanes, failed = counts.tolist()
    furthest = max((bar for bar in range(ONE_ULP, ONE_ULP + 4) if lanes[bar]), default=0)
    bars = [bar for bar, count in enumerate(lanes) if count or bar == SAME_BITS or ONE_ULP <= bar < furthest]
    rows = (
        [
            bar_label(bar),
            _bar(log1p(lanes[bar]) / log1p(max(*lanes, 1)), lanes[bar], failed[bar]),
            f"{lanes[bar]:,}",
            f"{failed[bar]:,}",
        ]
        for bar in bars
    )
    table = _table(["ULPs", "", "elements", "fail"], rows, 2)
    return _figure(
        f"Distance from the reference: {label}", "The worst result on each lane. Bars are logarithmic.", table
    )


def _map(name: str, lanes: LaneMap) -> Element:
    (height, width), most, (rows, columns) = lanes.cell, int(lanes.counts.max()), lanes.counts.shape

    def cell(row: int, column: int) -> Element:
        count, place = int(lanes.counts[row, column]), f"row {row * height}, column {column * width}"
        shade = f"{0.25 + 0.75 * count / most:.2f}"
        return element(
            "rect", element("title", f"{place}: {count:,}"), x=column, y=row, width=1, height=1, opacity=shade
        )

    side = _MAP_PIXELS // max(rows, columns)
    grid = element(
        "svg",
        *(cell(row, column) for row, column in np.argwhere(lanes.counts).tolist()),
        viewBox=f"0 0 {columns} {rows}",
        width=max(side * columns, 24),
        height=max(side * rows, 24),
        preserveAspectRatio="none",
        shape_rendering="crispEdges",
        role="img",
        aria_label=f"Failing lanes of {name}",
    )
    each = "a lane" if lanes.cell == (1, 1) else f"{dims(lanes.cell)} lanes"
    note = (
        f"Rows down and columns across, over {dims(lanes.extent)}. A cell is {each}; the darkest failed {most:,} times."
    )
    return _figure(f"Failing lanes: {name}", note, grid)


def _axis(axis: str, texts: Sequence[str], by_setting: Any) -> Element:
    counts = {text: by_setting[axis, text].tolist() for text in texts if (axis, text) in by_setting}
    rows = ([text, _bar(1, cases, failed), f"{cases:,}", f"{failed:,}"] for text, (cases, failed) in counts.items())
    table = element("div", _table([axis, "", "cases", "fail"], rows, 2), class_="values")
    return _figure(f"Failing cases by {axis}", "Bars show the share that fails.", table)
