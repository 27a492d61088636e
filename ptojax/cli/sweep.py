"""Validate kernels and their lowerings against a reference, on generated cases."""

from __future__ import annotations

import argparse
import json
import os
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING

from ptojax.cli.common import integer, print_table, progress
from ptojax.errors import PtoError, listing

if TYPE_CHECKING:
    from ptojax.sweep.base.subject import Job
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
    import jax

    from ptojax.cli.subjects import chosen_sweeps, print_sweeps
    from ptojax.sweep.running.run import make_job, run_jobs

    subjects = chosen_sweeps(options)
    if options.list:
        print_sweeps(subjects, options.json, with_instructions=not options.names)
        return 0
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


def _export(jobs: list[Job], options: argparse.Namespace) -> int:
    from ptojax.sweep.running.run import export_jobs

    if (count := sum(len(job.cases) for job in jobs)) > MAX_EXPORTS:
        raise PtoError(f"--export writes at most {MAX_EXPORTS:,} cases at a time, not {count:,}")
    with redirect_stdout(sys.stderr):
        folders = list(map(str, export_jobs(jobs, options.export)))
    print(json.dumps({"exported": folders}) if options.json else "\n".join(folders))
    return 0


def _print_outcomes(outcomes: list[Outcome], options: argparse.Namespace) -> None:
    from ptojax.sweep.reporting.outcome import FIGURES, HEADINGS, figure_cells
    from ptojax.sweep.storing.folder import REPORT

    reports = [outcome._json() for outcome in outcomes]
    totals = {figure: sum(report[figure] for report in reports) for figure in FIGURES}
    if options.json:
        print(json.dumps(totals | {"seed": options.seed, "sweeps": reports}))
        return
    rows = [[x["name"], " ".join(x["targets"]), *figure_cells(x)] for x in reports]
    print_table(["sweep", "targets", *HEADINGS], [*rows, ["total", "", *figure_cells(totals)]], text_columns=2)
    for outcome in outcomes:
        if not outcome:
            print("", *outcome._details(), sep="\n")
    if all(outcomes):
        ways = dict.fromkeys(str(outcome._comparison) for outcome in outcomes)
        print(f"\nNo mismatch: every result equals the reference, {listing(ways)}.")
    if options.out:
        print(f"\nThe report is in {options.out / REPORT}")
