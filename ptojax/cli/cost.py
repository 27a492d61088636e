"""Estimate how long a kernel takes on a chip, or rank its tilings."""

import argparse
import json
import sys
from collections.abc import Mapping
from copy import copy
from itertools import product
from math import prod
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ptojax.cli.common import add_kernel_arguments, integer, print_table
from ptojax.cli.cost_report import details, print_report, summary
from ptojax.errors import PtoError
from ptojax.files import csv_bytes, require_writable, write_atomically
from ptojax.shortages import shortage

if TYPE_CHECKING:
    from ptojax.cost import KernelEstimate
    from ptojax.launch.kernel import Kernel

MOST_TILINGS = 4096
_PIPES = ("S", "V", "M", "MTE1", "MTE2", "MTE3", "FIX")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_kernel_arguments(parser)
    parser.epilog = (
        "A chip implies its target. gemm and flash_attention take all of its cores, unless --cores is given."
    )
    add("--chip", metavar="CHIP", help="910B1 to 910B4, A3, 950, 950PR or a calibration file (default: 910B1 or 950)")
    add(
        "--cache",
        type=str.lower,
        choices=("warm", "cold"),
        default="warm",
        help="warm (the default) is a launch repeated on the same buffers, and cold one after a flush of the L2 cache",
    )
    add(
        "--grid", nargs="+", action="extend", metavar="NAME=A,B", help="rank every combination of settings, or of cores"
    )
    add("--csv", "--out", type=Path, metavar="FILE", help="write the ranking, or without --grid the cost of each line")
    add("--perfetto", "--trace", type=Path, metavar="FILE", help="write the timeline for ui.perfetto.dev")
    add("--whole", action="store_true", help="record all of a long gemm or flash_attention, not samples of it")
    add("--lines", type=integer(0, 10**6), default=8, metavar="N", help="how many source lines to show (default: 8)")
    add("--json", action="store_true", help="print one JSON object in place of the report")


def run(options: argparse.Namespace) -> int:
    from ptojax.check.acceptance import judged
    from ptojax.cli.kernels import input_files

    require_writable([options.csv, options.perfetto], [*input_files(options), *filter(None, [options.chip])])
    if options.grid:
        if options.perfetto:
            raise PtoError("--perfetto draws one launch; leave out --grid, and give the settings that it ranks first")
        return _rank(options, _axes(options.grid))

    estimate = _estimate(options, *_find(options, {}))
    for warning in judged(estimate.warnings).standing:
        print(warning, file=sys.stderr)
    outputs = {options.perfetto: json.dumps(estimate.perfetto()).encode()} if options.perfetto else {}
    if options.csv:
        rows = ([x.file, x.number, " ".join(x.instructions), x.cycles, x.busy_cycles] for x in estimate.lines)
        outputs[options.csv] = csv_bytes(["file", "line", "instructions", "cycles", "busy_cycles"], rows)
    write_atomically(outputs)
    if options.json:
        print(json.dumps(details(estimate)))
    else:
        print_report(options.kernel, estimate, options.lines)
    return 0


def _find(options: argparse.Namespace, point: Mapping[str, str]) -> "tuple[Kernel, dict[str, Any]]":
    """The kernel on its target and cores, and its arguments."""
    from ptojax.cli.kernels import chosen_kernel
    from ptojax.cost.chips import chip, chips_of
    from ptojax.kernels.sampling import LOOPS

    chosen, offered = copy(options), {x.target for x in chips_of(options.chip)}
    chosen.settings = [*options.settings, *(f"{name}={value}" for name, value in point.items() if name != "cores")]
    chosen.cores = int(point["cores"]) if "cores" in point else options.cores
    chosen.target = options.target or (offered.pop() if len(offered) == 1 else None)
    kernel, arguments = chosen_kernel(chosen)
    priced = chip(options.chip, kernel._options.target.name)
    if chosen.cores is None and options.kernel in LOOPS:
        kernel = kernel.on(cores=priced.cube_cores)
    return kernel.on(lowered=False), arguments


def _estimate(options: argparse.Namespace, kernel: "Kernel", arguments: dict[str, Any]) -> "KernelEstimate":
    from ptojax.cli.kernels import traced
    from ptojax.cost import chip, price
    from ptojax.kernels import sampling

    priced = chip(options.chip, kernel._options.target.name)
    if options.kernel in sampling.LOOPS:
        is_whole = options.whole or bool(options.perfetto)
        return sampling.estimate(options.kernel, kernel, arguments, priced, is_whole, options.cache)
    return price(traced(kernel, arguments), priced, cache=options.cache)


def _axes(grid: list[str]) -> dict[str, list[str]]:
    axes: dict[str, list[str]] = {}
    for text in grid:
        name, _, values = text.partition("=")
        if not name or not all(values.split(",")):
            raise PtoError(f"--grid takes NAME=A,B,..., not {text!r}")
        if name in axes:
            raise PtoError(f"{name} is given twice")
        axes[name] = list(dict.fromkeys(values.split(",")))
    if not all(count.isdecimal() and len(count) < 9 for count in axes.get("cores", ())):
        raise PtoError(f"cores must be whole numbers, not {','.join(axes['cores'])!r}")
    if (count := prod(map(len, axes.values()))) > MOST_TILINGS:
        raise PtoError(f"the grid has {count} combinations; the limit is {MOST_TILINGS}")
    return axes


def _rank(options: argparse.Namespace, axes: dict[str, list[str]]) -> int:
    """Exits 1 if nothing fits."""
    if "cores" in axes and options.cores is not None:
        raise PtoError("cores is given twice")
    points = [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
    ranked: list[dict[str, Any]] = []
    aside: list[dict[str, Any]] = []
    for point, found in [(point, _find(options, point)) for point in points]:
        try:
            estimate = _estimate(options, *found)
            if overflow := next((x for x in estimate.warnings if x.kind == "capacity"), None):
                raise overflow._as_error()
            ranked.append({"settings": point} | summary(estimate))
        except PtoError as error:
            if shortage(error):
                raise
            aside.append({"settings": point, "reason": error._message})
    if not ranked and len({x["reason"] for x in aside}) == 1 and not aside[0]["reason"].startswith("capacity"):
        raise PtoError(aside[0]["reason"])  # no fault of any tiling
    ranked.sort(key=lambda entry: entry["cycles"])

    if options.csv:
        write_atomically({options.csv: _ranking_csv(list(axes), ranked, aside)})
    if options.json:
        best = {key: ranked[0][key] if ranked else None for key in ("cycles", "time_us", "pipes")}
        print(json.dumps(best | {"ranked": ranked, "set_aside": aside}))
    else:
        _print_ranking(list(axes), ranked, aside)
    return 0 if ranked else 1


def _ranking_csv(names: list[str], ranked: list[dict[str, Any]], aside: list[dict[str, Any]]) -> bytes:
    figures = ["cycles", "time_us", "bottleneck", "assumed_share"]
    headings = ["rank", *names, *figures, *(f"{pipe}_busy" for pipe in _PIPES), "set_aside"]
    rows = [
        [rank, *x["settings"].values(), *map(x.get, figures), *(x["pipes"].get(pipe, 0) for pipe in _PIPES), ""]
        for rank, x in enumerate(ranked, 1)
    ]
    rows += [["", *x["settings"].values(), *[""] * (len(figures) + len(_PIPES)), x["reason"]] for x in aside]
    return csv_bytes(headings, rows)


def _print_ranking(names: list[str], ranked: list[dict[str, Any]], aside: list[dict[str, Any]]) -> None:
    rows = (
        [
            *(str(rank), *x["settings"].values(), f"{x['cycles']:,.0f}", f"{x['time_us']:,.2f}"),
            *(x["bottleneck"] or "none", f"{x['assumed_share']:.0%}"),
        ]
        for rank, x in enumerate(ranked, 1)
    )
    if ranked:
        print(f"On {ranked[0]['chip']} ({ranked[0]['target']}):")
        print_table(["rank", *names, "cycles", "us", "bottleneck", "assumed"], rows, 0)
    if aside:
        print("\nSet aside:" if ranked else "No combination fits:")
    for entry in aside:
        print(" ", *(f"{name}={value}" for name, value in entry["settings"].items()), f" {entry['reason']}")
