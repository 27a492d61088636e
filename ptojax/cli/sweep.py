"""Validate kernels and their lowerings against a reference, bit for bit."""

from __future__ import annotations

import argparse
import fnmatch
import json
import os
import sys
import textwrap
from collections.abc import Iterator
from contextlib import redirect_stdout
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ptojax.cli.common import integer, print_table, progress, unknown
from ptojax.errors import PtoError, listing
from ptojax.targets import Target, find_target

if TYPE_CHECKING:
    from ptojax.sweep.run import Outcome
    from ptojax.sweep.suite import Sweep

_FIGURES = ("cases", "elements", "mismatches", "seconds", "compile_seconds")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="sweeps, or instructions as in tadd or tadd-i16; * matches any text")
    add("--cases", type=integer(1, 2**32), metavar="N", help="cases for each sweep (default: see --list)")
    add("--first", type=integer(0, 2**32 - 1), default=0, metavar="K", help="the number of the first case (default: 0)")
    add("--seed", type=integer(0, 2**32 - 1), default=0, metavar="S", help="chooses the inputs (default: 0)")
    add("--target", metavar="T", help="a2a3, a5 or cpu_sim (default: every chip that can run the sweep)")
    add("--list", action="store_true", help="show the sweeps without running them")
    add("--json", action="store_true", help="print one JSON object in place of the table")


def run(options: argparse.Namespace) -> int:
    sweeps = _selected(options)
    if options.list:
        _print_list(sweeps, options.json, with_instructions=not options.names)
        return 0
    from ptojax.sweep.run import run_sweep

    jobs = [(sweep, _cases(sweep, options)) for sweep in sweeps]
    outcomes = []
    for position, (sweep, cases) in enumerate(jobs, 1):
        with (
            progress(f"[{position}/{len(jobs)}] {sweep.name}", len(cases)) as advance,
            open(os.devnull, "w") as nowhere,
            redirect_stdout(nowhere),  # TPRINT would print every case
        ):
            outcomes.append(run_sweep(sweep, cases, options.seed, advance))
    totals = {figure: sum(getattr(outcome, figure) for outcome in outcomes) for figure in _FIGURES}
    reports = [_report(outcome, options) for outcome in outcomes]
    if options.json:
        print(json.dumps(totals | {"seed": options.seed, "sweeps": reports}))
    else:
        _print_reports(reports, totals)
    return 1 if totals["mismatches"] else 0


def _selected(options: argparse.Namespace) -> list[Sweep]:
    target = None if options.target is None else find_target(options.target)
    from ptojax.sweep.suite import DEFAULT_SUITE, SWEEPS

    if not options.names:
        return _on(target, list(SWEEPS.values() if options.list else DEFAULT_SUITE), is_named=False)
    sweeps = (sweep for name in options.names for sweep in _named(name, target))
    return list({(sweep.name, sweep.targets): sweep for sweep in sweeps}.values())


def _named(name: str, target: Target | None) -> list[Sweep]:
    from ptojax.isa.tile import refusing
    from ptojax.sweep.instructions import NAMES, instruction_sweeps, similar_names
    from ptojax.sweep.suite import SWEEPS

    if name.endswith(".py"):
        raise PtoError(f"cannot run {name!r}: sweeps declared in a file are not supported")
    if refuse := refusing(name.partition("-")[0].upper()):
        refuse()
    sweeps = _on(target, [SWEEPS[match] for match in fnmatch.filter(SWEEPS, name)], is_named=True)
    if not (sweeps and "-" in name):
        sweeps += instruction_sweeps(name, target)
    if not sweeps:
        advice = "see 'ptojax sweep --list', and 'ptojax isa NAME' for an instruction's types"
        raise unknown("sweep", name, [*SWEEPS, *NAMES, *similar_names(name, target)], advice)
    return sweeps


def _on(target: Target | None, sweeps: list[Sweep], is_named: bool) -> list[Sweep]:
    from ptojax.isa.vf.operation import lacks_registers

    if target is None:
        return sweeps
    fault = lacks_registers(target)
    unfit = [sweep.name for sweep in sweeps if fault and target not in sweep.targets]
    if unfit and is_named:
        raise PtoError(f"{listing(unfit, 'and')} cannot run on {target}: {fault}")
    if unfit:
        print(f"leaving out {listing(unfit, 'and')}: {fault}", file=sys.stderr)
    return [replace(sweep, targets=(target,)) for sweep in sweeps if sweep.name not in unfit]


def _cases(sweep: Sweep, options: argparse.Namespace) -> range:
    count = options.cases or max(min(sweep.cases, sweep.max_cases - options.first), 1)
    if options.first + count > sweep.max_cases:
        last = options.first + count - 1
        raise PtoError(f"{sweep.name} has only cases 0 to {sweep.max_cases - 1}, but --first and --cases reach {last}")
    return range(options.first, options.first + count)


def _report(outcome: Outcome, options: argparse.Namespace) -> dict[str, Any]:
    sweep, case, found = outcome.sweep, outcome.first_bad_case, outcome.first_mismatch
    report = _identity(sweep) | {figure: getattr(outcome, figure) for figure in _FIGURES}
    if case is None:
        return report
    command = f"ptojax sweep {sweep.name} --seed {options.seed} --first {case} --cases 1"
    mismatch = {"case": case, "reproduce": command + (f" --target {options.target}" if options.target else "")}
    if found:
        mismatch |= {
            "output": found.output,
            "lane": list(found.lane),
            "inputs": {name: _hex(bits) for name, bits in found.inputs.items()},
            "reference": _hex(found.expected),
            "results": {str(reading): _hex(bits) for reading, bits in found.results.items()},
        }
    return report | {"first_mismatch": mismatch}


def _identity(sweep: Sweep) -> dict[str, Any]:
    return {"name": sweep.name, "targets": [target.name for target in sweep.targets]}


def _hex(bits: Any) -> str:
    return f"0x{int(bits):0{2 * bits.itemsize}x}"


def _print_reports(reports: list[dict[str, Any]], totals: dict[str, Any]) -> None:
    rows = [
        [
            row["name"],
            " ".join(row["targets"]),
            *(f"{row[f]:,.1f}" if "seconds" in f else f"{row[f]:,}" for f in _FIGURES),
        ]
        for row in [*reports, totals | {"name": "total", "targets": []}]
    ]
    print_table(["sweep", "targets", "cases", "elements", "mismatches", "run s", "compile s"], rows, text_columns=2)
    for report in reports:
        if "first_mismatch" in report:
            print("", *_mismatch_lines(report["name"], report["first_mismatch"]), sep="\n")
    if not totals["mismatches"]:
        print("\nNo mismatch: every direct and lowered result equals the reference, bit for bit.")


def _mismatch_lines(name: str, found: dict[str, Any]) -> Iterator[str]:
    if "lane" in found:
        yield f"{name}: first mismatch in case {found['case']}, lane {found['lane']} of {found['output']}"
        for label, bits in (*found["inputs"].items(), ("reference", found["reference"])):
            yield f"  {label:<16}{bits}"
        for label, bits in found["results"].items():
            yield f"  {label:<16}{bits}{'' if bits == found['reference'] else '  <- differs'}"
    else:
        yield f"{name}: case {found['case']} mismatched, but not when compiled again to show its values"
    yield f"  reproduce with: {found['reproduce']}"


def _print_list(sweeps: list[Sweep], as_json: bool, with_instructions: bool) -> None:
    from ptojax.sweep.instructions import NAMES
    from ptojax.sweep.suite import DEFAULT_SUITE

    usual = {sweep.name for sweep in DEFAULT_SUITE}
    entries: list[dict[str, Any]] = [
        _identity(s) | {"default": s.name in usual, "cases": s.cases, "lanes": s.lanes} for s in sweeps
    ]
    if as_json:
        print(json.dumps({"sweeps": entries} | ({"instructions": sorted(NAMES)} if with_instructions else {})))
        return
    rows = [
        [
            e["name"],
            " ".join(e["targets"]),
            "default" if e["default"] else "by name",
            f"{e['cases']:,}",
            f"{e['lanes']:,}",
        ]
        for e in entries
    ]
    print_table(["sweep", "targets", "runs", "cases", "elements each"], rows, text_columns=3)
    if with_instructions:
        print("\nEach instruction has sweeps too, as in tadd or tadd-i16:")
        print(textwrap.fill(" ".join(sorted(NAMES)), 100, initial_indent="  ", subsequent_indent="  "))
