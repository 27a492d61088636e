"""The charts of one sweep, in HTML: distances from the reference, maps of failing lanes, and failures by axis."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from math import log1p
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import NDArray

from ptojax.errors import dims
from ptojax.isa.regions import Pair
from ptojax.sweep.base.compare import ONE_ULP, SAME_BITS, bin_label
from ptojax.sweep.base.lane_maps import LaneMap
from ptojax.sweep.base.tally import Tally
from ptojax.sweep.reporting.markup import element, table

_MAP_PIXELS = 320


def charts(tally: Tally, axes: Mapping[str, Sequence[str]]) -> Element:
    kinds = (
        [figure for name in sorted({*tally.maps, *tally.stray_maps}) for figure in _maps(name, tally)],
        [_histogram(label, counts) for label, counts in sorted(tally.histograms.items())],
        [_axis(axis, texts, tally.by_setting) for axis, texts in axes.items() if tally.mismatches],
    )
    return element("div", *(element("div", *figures, class_="figures") for figures in kinds if figures))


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


def _maps(name: str, tally: Tally) -> Iterator[Element]:
    """Where shapes vary, a fault in a tail is at one place only when seen from the far edge."""
    valid, whole = Counter[Pair](), Counter[Pair]()
    for (output, rows, columns, all_rows, all_columns), cases in tally.extents.items():
        if output == name:
            valid[rows, columns] += cases
            whole[all_rows, all_columns] += cases
    compared = LaneMap.covered_by(valid)
    if name in tally.maps:
        yield _map(f"Failing lanes: {name}", tally.maps[name], compared)
        if len(valid) > 1:
            yield _map(f"Failing lanes from the far edge: {name}", tally.far_maps[name], compared, is_from_far=True)
    if name in tally.stray_maps:
        extent, counts = LaneMap.covered_by(whole)
        outside = LaneMap(extent, counts - LaneMap.covered_by(valid, extent).counts)
        yield _map(f"Writes outside the valid region: {name}", tally.stray_maps[name], outside)


def _map(title: str, failed: LaneMap, compared: LaneMap, is_from_far: bool = False) -> Element:
    """Each cell shows the share of its comparisons that failed, since not every case has every lane."""
    counts, (height, width), (rows, columns) = failed.spread_over(compared.extent), compared.cell, compared.counts.shape
    rates = counts / compared.counts.clip(min=1)
    most = rates.max()

    def cell(row: int, column: int) -> Element:
        top, left = row * height, column * width
        place = f"row {-top - 1}, column {-left - 1}" if is_from_far else f"row {top}, column {left}"
        share = f"{_percent(rates[row, column])} ({counts[row, column]:,} of {compared.counts[row, column]:,})"
        x, y = (columns - 1 - column, rows - 1 - row) if is_from_far else (column, row)
        shade = f"{0.2 + 0.8 * rates[row, column] / most:.2f}"
        return element("rect", element("title", f"{place}: {share}"), x=x, y=y, width=1, height=1, opacity=shade)

    scale = min(_MAP_PIXELS / (rows * height), _MAP_PIXELS / (columns * width))
    grid = element(
        "svg",
        *(cell(row, column) for row, column in np.argwhere(counts).tolist()),
        viewBox=f"0 0 {columns} {rows}",
        width=max(round(scale * columns * width), 4 * columns, 24),
        height=max(round(scale * rows * height), 4 * rows, 24),
        preserveAspectRatio="none",
        shape_rendering="crispEdges",
        role="img",
        aria_label=title,
    )
    layout = "The last row and column are at the bottom right" if is_from_far else "Rows go down and columns across"
    each = "a lane" if compared.cell == (1, 1) else f"{dims(compared.cell)} lanes"
    note = f"{layout}, over {dims(compared.extent)}. A cell is {each}; the darkest fails {_percent(most)} of the time."
    return _figure(title, note, grid)


def _percent(share: float) -> str:
    return f"{np.format_float_positional(100 * share, 3, fractional=False, trim='-')}%"


def _axis(axis: str, texts: Sequence[str], by_setting: Any) -> Element:
    rows = (_row(text, 1, *by_setting[axis, text].tolist()) for text in texts if (axis, text) in by_setting)
    content = element("div", table([axis, "", "cases", "fail"], rows, 2), class_="values")
    return _figure(f"Failing cases by {axis}", "Bars show the share that fails.", content)
