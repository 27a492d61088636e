"""Estimate how long a kernel takes on a chip, or rank its tilings."""

import argparse
import json
import sys
from collections.abc import Mapping
from copy import copy
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ptojax.cli.common import add_chip_arguments, add_kernel_arguments, implied_target, integer
from ptojax.cli.cost_report import details, print_report, summary
from ptojax.errors import PtoError
from ptojax.files import csv_bytes, require_writable, write_atomically

if TYPE_CHECKING:
    from ptojax.cli.kernels import Files
    from ptojax.cost import KernelEstimate
    from ptojax.launch.kernel import Kernel

_PIPES = ("S", "V", "M", "MTE1", "MTE2", "MTE3", "FIX")
_EVERY_BLOCK = 1_000_000
"""No whole trace tests the estimate of one launch. So up to this many instructions, no odd core may be missed."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_kernel_arguments(parser)
    parser.epilog = (
        "A chip implies its target. gemm and flash_attention take all of its cores, unless --cores is given."
    )
    add_chip_arguments(parser)
    add(
        "--grid",
        nargs="+",
        action="extend",
        metavar="NAME=A,B",
        help="rank every combination of arguments, constants of the source, or cores",
    )
    add("--csv", "--out", type=Path, metavar="FILE", help="write the ranking, or without --grid the cost of each line")
    add("--perfetto", "--trace", type=Path, metavar="FILE", help="write the timeline for ui.perfetto.dev")
    add("--whole", action="store_true", help="record all of a long launch, not samples of it")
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


def _find(
    options: argparse.Namespace, point: Mapping[str, str], files: "Files | None" = None
) -> "tuple[Kernel, dict[str, Any]]":
    """The kernel on its target and cores, and its arguments."""
    from ptojax.cli.kernels import chosen_kernel
    from ptojax.cost.chips import chip, chips_of
    from ptojax.kernels.sampling import LOOPS
    from ptojax.launch.sampling import LONG

    chosen, offered = copy(options), chips_of(options.chip)
    chosen.settings = [*options.settings, *(f"{name}={value}" for name, value in point.items() if name != "cores")]
    chosen.cores = int(point["cores"]) if "cores" in point else options.cores
    chosen.target = implied_target(options, offered)
    needs_sizes = options.whole or options.perfetto or (point and any(x.cache_mib is None for x in offered))
    kernel, arguments = chosen_kernel(chosen, None, files, None if needs_sizes else 0 if point else LONG)
    priced = chip(options.chip, kernel._options.target.name)
    if options.kernel in LOOPS:
        cores = priced.cube_cores if chosen.cores is None else chosen.cores
        kernel = kernel.on(cores=max(min(cores, LOOPS[options.kernel](**arguments).blocks), 1))
    return kernel.on(lowered=False), arguments


def _estimate(options: argparse.Namespace, kernel: "Kernel", arguments: dict[str, Any]) -> "KernelEstimate":
    from ptojax.cli.kernels import traced
    from ptojax.cost import chip, price
    from ptojax.kernels import sampling
    from ptojax.launch.sampling import LONG, estimate
    from ptojax.sweep.base.origins import running_users_code

    priced, is_whole = chip(options.chip, kernel._options.target.name), options.whole or bool(options.perfetto)
    if options.kernel in sampling.LOOPS:
        return sampling.best_estimate(options.kernel, kernel, arguments, priced, is_whole, options.cache)
    if is_whole:
        return price(traced(kernel, arguments), priced, cache=options.cache)
    with running_users_code():
        most = kernel._options.max_instructions
        return estimate(kernel, (), arguments, priced, options.cache, min(LONG, most), min(_EVERY_BLOCK, most))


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
    return axes


def _rank(options: argparse.Namespace, axes: dict[str, list[str]]) -> int:
    """Exits 1 if nothing fits."""
    from ptojax.cli.kernels import Files, settings_of
    from ptojax.cost import rank
    from ptojax.kernels import PROBLEMS
    from ptojax.sweep.base.origins import running_users_code

    if "cores" in axes and options.cores is not None:
        raise PtoError("cores is given twice")
    if options.kernel in PROBLEMS:
        for name, values in axes.items():
            for value in values * (name != "cores"):
                settings_of(options.kernel, {name: value})  # a slip of the pen is no fault of a tiling
    files = Files()

    def make_kernel(cores: str | None = None, **point: str) -> "tuple[Kernel, dict[str, Any]]":
        return _find(options, point | ({"cores": cores} if cores else {}), files)

    with running_users_code():
        ranking = rank(make_kernel, axes, chip=options.chip, cache=options.cache, whole=options.whole)
    if not ranking and (ranking := ranking._or_faulty()):
        print("check finds an error in every combination that fits, so those are ranked anyway", file=sys.stderr)
    listed = ranking if options.csv or options.json else ()
    ranked = [{"settings": x.settings} | summary(x.estimate) | {"error": x._error} for x in listed]
    aside = [x._asdict() for x in ranking.set_aside]
    if options.csv:
        write_atomically({options.csv: _ranking_csv(list(axes), ranked, aside)})
    if options.json:
        best = {key: ranked[0][key] if ranked else None for key in ("cycles", "time_us", "pipes")}
        print(json.dumps(best | {"ranked": ranked, "set_aside": aside}))
    else:
        print(ranking)
    return 0 if ranking else 1


def _ranking_csv(names: list[str], ranked: list[dict[str, Any]], aside: list[dict[str, Any]]) -> bytes:
    figures = ["cycles", "time_us", "bottleneck", "assumed_share"]
    headings = ["rank", *names, *figures, *(f"{pipe}_busy" for pipe in _PIPES), "set_aside", "is_sampled"]
    rows = [
        [
            rank,
            *x["settings"].values(),
            *map(x.get, figures),
            *(x["pipes"].get(pipe, 0) for pipe in _PIPES),
            x["error"] or "",
            x["is_sampled"],
        ]
        for rank, x in enumerate(ranked, 1)
    ]
    faulty = [x["settings"] for x in ranked if x["error"]]
    aside = [x for x in aside if x["settings"] not in faulty]
    rows += [["", *x["settings"].values(), *[""] * (len(figures) + len(_PIPES)), x["reason"], ""] for x in aside]
    return csv_bytes(headings, rows)
