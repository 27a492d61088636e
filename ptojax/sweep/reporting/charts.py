"""The charts of one sweep, in HTML: distances from the reference, a map of failing lanes, and failures by axis."""

from collections.abc import Mapping, Sequence
from math import log1p
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import NDArray

from ptojax.errors import dims
from ptojax.sweep.base.compare import ONE_ULP, SAME_BITS, bin_label
from ptojax.sweep.base.tally import LaneMap, Tally
from ptojax.sweep.reporting.markup import element, table

_MAP_PIXELS = 320


def charts(tally: Tally, axes: Mapping[str, Sequence[str]]) -> Element:
    figures = [_histogram(label, counts) for label, counts in sorted(tally.histograms.items())]
    figures += [_map(name, lanes) for name, lanes in sorted(tally.maps.items())]
    figures += [_axis(axis, texts, tally.by_setting) for axis, texts in axes.items() if tally.mismatches]
    return element("div", *figures, class_="figures")


def _figure(title: str, note: str, content: Element) -> Element:
    return element("figure", element("figcaption", title, element("small", note)), content)


def _row(label: str, length: float, count: int, failed: int) -> list[Element | str]:
    """With a bar of this `length`, up to 1, whose colours show the share that failed."""
    widths = {kind: 100 * length * x / count for kind, x in (("pass", count - failed), ("fail", failed)) if x}
    spans = (element("span", class_=kind, style=f"width:max({x:.1f}%,2px)") for kind, x in widths.items())
    return [label, element("div", *spans, class_="bar"), f"{count:,}", f"{failed:,}"]


def _histogram(label: str, counts: NDArray[Any]) -> Element:
    """Empty bins are left out, but for those among the first few ULPs that lie below a full one."""
    lanes, failed = counts.tolist()
    furthest = max((at for at in range(ONE_ULP, ONE_ULP + 4) if lanes[at]), default=0)
    bins = [at for at, count in enumerate(lanes) if count or at == SAME_BITS or ONE_ULP <= at < furthest]
    rows = (_row(bin_label(at), log1p(lanes[at]) / log1p(max(*lanes, 1)), lanes[at], failed[at]) for at in bins)
    note = "The worst result on each lane. Bars are logarithmic."
    return _figure(f"Distance from the reference: {label}", note, table(["ULPs", "", "elements", "fail"], rows, 2))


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
    scale = f"A cell is {each}; the darkest failed {most:,} times."
    return _figure(f"Failing lanes: {name}", f"Rows down and columns across, over {dims(lanes.extent)}. {scale}", grid)


def _axis(axis: str, texts: Sequence[str], by_setting: Any) -> Element:
    rows = (_row(text, 1, *by_setting[axis, text].tolist()) for text in texts if (axis, text) in by_setting)
    content = element("div", table([axis, "", "cases", "fail"], rows, 2), class_="values")
    return _figure(f"Failing cases by {axis}", "Bars show the share that fails.", content)
