"""Validate kernels and their lowerings against a reference, on generated cases."""

import argparse
import os
from collections.abc import Callable
from contextlib import AbstractContextManager, redirect_stdout
from pathlib import Path

from ptojax.cli.common import integer, progress
from ptojax.errors import PtoError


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
    add("--check", action="store_true", help="check each distinct trace too; an error that it finds fails the sweep")
    add("--out", type=Path, metavar="DIR", help="keep a record to resume from, JUnit XML, a report and failing cases")
    add("--fresh", action="store_true", help="replace the results in --out, and nothing else there")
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
    if options.fresh and options.out is None:
        raise PtoError("--fresh replaces the results in a folder, so it needs --out")
    if options.check and options.export is not None:
        raise PtoError("--export and --check cannot be given together")
    import jax

    from ptojax.cli.subjects import chosen_sweeps, export_cases, print_outcomes, print_sweeps
    from ptojax.sweep.running.run import make_job, run_jobs

    subjects = chosen_sweeps(options)
    if options.list:
        print_sweeps(subjects, options.json, with_instructions=not options.names)
        return 0
    cases = options.cases or (1 if options.export else None)
    jobs = [make_job(x, cases, options.first, options.seed, options.chunk, keeps_going=True) for x in subjects]
    if options.export:
        export_cases(jobs, options.export, options.json)
        return 0

    def watch(position: int) -> AbstractContextManager[Callable[[int], None]]:
        return progress(f"[{position + 1}/{len(jobs)}] {jobs[position].subject.name}", len(jobs[position].cases))

    with open(os.devnull, "w") as nowhere, redirect_stdout(nowhere):  # TPRINT would print every case
        outcomes = run_jobs(jobs, options.out, options.scheduler, options.threads, watch, options.check, options.fresh)
        jax.effects_barrier()
    print_outcomes(outcomes, options)
    if error := next(filter(None, (outcome._first_error() for outcome in outcomes)), None):
        raise error
    return 0 if all(outcomes) else 1
