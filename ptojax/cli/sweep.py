"""Validate kernels and their lowerings against a reference, on generated cases."""

from __future__ import annotations

import argparse
import fnmatch
import json
import os
import sys
import textwrap
from collections.abc import Callable
from contextlib import AbstractContextManager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ptojax.cli.common import integer, print_table, progress, unknown
from ptojax.errors import PtoError, listing
from ptojax.targets import Target, find_target

if TYPE_CHECKING:
    from ptojax.sweep.base.subject import Job, Subject
    from ptojax.sweep.builtin.suite import FixedSweep
    from ptojax.sweep.reporting.outcome import Outcome

MAX_EXPORTS = 10_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "names",
        nargs="*",
        metavar="NAME",
        help="FILE.py, FILE.py:NAME, a built-in sweep, or an instruction as in tadd or tadd-i16; * matches any text",
    )
    add("--cases", type=integer(1, 2**32), metavar="N", help="cases for each sweep (default: see --list)")
    add("--first", type=integer(0, 2**32 - 1), default=0, metavar="K", help="the number of the first case (default: 0)")
    add("--seed", type=integer(0, 2**32 - 1), default=0, metavar="S", help="chooses the inputs (default: 0)")
    add("--target", metavar="T", help="a2a3, a5 or cpu_sim, in place of the sweep's own targets")
    add("--out", type=Path, metavar="DIR", help="keep a record to resume from, JUnit XML, a report and failing cases")
    add("--scheduler", metavar="ADDRESS", help="run on the workers of this Dask scheduler")
    add("--threads", type=integer(1, 4096), metavar="N", help="on this machine (default: one for each core or device)")
    add("--chunk", type=integer(1, 2**20), metavar="N", help="the most cases to run at once (default: by their size)")
    add("--export", type=Path, metavar="DIR", help="write cases as input1.bin, ... and golden.bin without running them")
    add("--list", action="store_true", help="show the sweeps without running them")
    add("--json", action="store_true", help="print one JSON object in place of the table")


def run(options: argparse.Namespace) -> int:
    for pair in (("export", "out"), ("export", "scheduler"), ("threads", "scheduler")):
        if all(getattr(options, name) is not None for name in pair):
            raise PtoError("--{} and --{} cannot be given together".format(*pair))
    subjects = _selected(options)
    if options.list:
        _print_list(subjects, options.json, with_instructions=not options.names)
        return 0
    import jax

    from ptojax.sweep.running.run import make_job, run_jobs

    cases = options.cases or (1 if options.export else None)
    jobs = [make_job(subject, cases, options.first, options.seed, options.chunk) for subject in subjects]
    if options.export:
        return _export(jobs, options)

    def watch(position: int) -> AbstractContextManager[Callable[[int], None]]:
        return progress(f"[{position + 1}/{len(jobs)}] {jobs[position].subject.name}", len(jobs[position].cases))

    with open(os.devnull, "w") as nowhere, redirect_stdout(nowhere):  # TPRINT would print every case
        outcomes = run_jobs(jobs, options.out, options.scheduler, options.threads, watch)
        jax.effects_barrier()
    _print_outcomes(outcomes, options)
    return 0 if all(outcomes) else 1


def _selected(options: argparse.Namespace) -> list[Subject]:
    target = None if options.target is None else find_target(options.target)
    from ptojax.sweep.builtin.suite import DEFAULT_SUITE
    from ptojax.sweep.running.lookup import BUILT_IN

    if not options.names:
        return _on(target, list(BUILT_IN.values() if options.list else DEFAULT_SUITE), is_named=False)
    subjects = (x for name in options.names for x in (_declared(name, target) or _built_in(name, target)))
    return list({(subject.origin, *subject.targets): subject for subject in subjects}.values())


def _declared(spec: str, target: Target | None) -> list[Subject]:
    """None if `spec` is not a Python file."""
    from ptojax.sweep.base.origins import run_file
    from ptojax.sweep.running.lookup import sweeps_in

    stem, colon, name = spec.partition(".py:")
    if not (file := f"{stem}.py" if colon else spec).endswith(".py"):
        return []
    if not (sweeps := sweeps_in(file, run_file(Path(file)), [target] if target else [])):
        raise PtoError(f"{file} declares no sweep; assign a ptojax.Sweep(...) to a name at its top level")
    chosen: list[Subject] = [x for x in sweeps if not colon or name in (x.name, x.origin and x.origin.name)]
    if not (chosen := chosen or [x for x in sweeps if fnmatch.fnmatchcase(x.name, name)]):
        raise unknown("sweep", name, [x.name for x in sweeps], f"{file} has {listing((x.name for x in sweeps), 'and')}")
    return chosen


def _built_in(name: str, target: Target | None) -> list[Subject]:
    from ptojax.isa.tile import refusing
    from ptojax.sweep.builtin.instructions import NAMES, instruction_sweeps, similar_names
    from ptojax.sweep.builtin.subject import BuiltInSubject
    from ptojax.sweep.running.lookup import BUILT_IN

    if name.endswith(".pto"):
        raise PtoError(f"{name} has no reference; declare ptojax.Sweep(ptojax.load(...), ...) in a Python file")
    if refuse := refusing(name.partition("-")[0].upper()):
        refuse()
    sweeps = _on(target, [BUILT_IN[match] for match in fnmatch.filter(BUILT_IN, name)], is_named=True)
    if not (sweeps and "-" in name):
        sweeps += [BuiltInSubject(sweep, sweep.targets) for sweep in instruction_sweeps(name, target)]
    if not sweeps:
        advice = "see 'ptojax sweep --list', and 'ptojax isa NAME' for an instruction's types"
        raise unknown("sweep", name, [*BUILT_IN, *NAMES, *similar_names(name, target)], advice)
    return sweeps


def _on(target: Target | None, sweeps: list[FixedSweep], is_named: bool) -> list[Subject]:
    from ptojax.isa.vf.operation import lacks_registers
    from ptojax.sweep.builtin.subject import BuiltInSubject

    fault = target and lacks_registers(target)
    unfit = [sweep.name for sweep in sweeps if fault and target not in sweep.targets]
    if unfit and is_named:
        raise PtoError(f"{listing(unfit, 'and')} cannot run on {target}: {fault}")
    if unfit:
        print(f"leaving out {listing(unfit, 'and')}: {fault}", file=sys.stderr)
    return [BuiltInSubject(sweep, [target] if target else []) for sweep in sweeps if sweep.name not in unfit]


def _export(jobs: list[Job], options: argparse.Namespace) -> int:
    from ptojax.sweep.running.run import export_jobs

    if (count := sum(len(job.cases) for job in jobs)) > MAX_EXPORTS:
        raise PtoError(f"--export writes at most {MAX_EXPORTS:,} cases at a time, not {count:,}")
    with redirect_stdout(sys.stderr):
        folders = list(map(str, export_jobs(jobs, options.export)))
    print(json.dumps({"exported": folders}) if options.json else "\n".join(folders))
    return 0


def _print_outcomes(outcomes: list[Outcome], options: argparse.Namespace) -> None:
    from ptojax.sweep.reporting.outcome import FIGURES
    from ptojax.sweep.storing.folder import REPORT

    reports = [outcome._json() for outcome in outcomes]
    totals = {figure: sum(report[figure] for report in reports) for figure in FIGURES}
    if options.json:
        print(json.dumps(totals | {"seed": options.seed, "sweeps": reports}))
        return
    rows = [
        [
            row["name"],
            " ".join(row["targets"]),
            *(f"{row[f]:,.1f}" if "seconds" in f else f"{row[f]:,}" for f in FIGURES),
        ]
        for row in [*reports, totals | {"name": "total", "targets": []}]
    ]
    print_table(["sweep", "targets", "cases", "elements", "mismatches", "run s", "compile s"], rows, text_columns=2)
    for outcome in outcomes:
        if not outcome:
            print("", *outcome._details(), sep="\n")
    if all(outcomes):
        ways = dict.fromkeys(str(outcome._comparison) for outcome in outcomes)
        print(f"\nNo mismatch: every result equals the reference, {listing(ways)}.")
    if options.out:
        print(f"\nThe report is in {options.out / REPORT}")


def _print_list(subjects: list[Subject], as_json: bool, with_instructions: bool) -> None:
    from ptojax.sweep.builtin.instructions import NAMES
    from ptojax.sweep.builtin.suite import DEFAULT_SUITE

    usual = {(None, sweep.name) for sweep in DEFAULT_SUITE}
    entries: list[dict[str, Any]] = [
        {
            "name": x.name,
            "targets": x.targets,
            "default": x.origin in usual,
            "cases": x.cases,
            "lanes": x.variant(0).lanes,
        }
        for x in subjects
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
