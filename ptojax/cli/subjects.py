"""Finds the sweeps that a command line names, and lists them, exports their cases or prints their outcomes."""

import argparse
import fnmatch
import json
import sys
import textwrap
from contextlib import redirect_stdout
from pathlib import Path

from ptojax.cc.arguments import is_cpp
from ptojax.cli.common import print_table, unknown
from ptojax.errors import PtoError, listing
from ptojax.isa.tile import refuse_if_multi_card
from ptojax.isa.vf.operation import lacks_registers
from ptojax.sweep.base.origins import run_file
from ptojax.sweep.base.subject import Job, Subject
from ptojax.sweep.builtin.instructions import NAMES, instruction_sweeps, similar_names
from ptojax.sweep.builtin.subject import BuiltInSubject
from ptojax.sweep.builtin.suite import DEFAULT_SUITE, FixedSweep
from ptojax.sweep.reporting.outcome import FIGURES, HEADINGS, Outcome, figure_cells, method_lines
from ptojax.sweep.running.lookup import BUILT_IN, sweeps_in
from ptojax.sweep.running.run import export_jobs
from ptojax.sweep.storing.folder import REPORT, begun_in
from ptojax.targets import Target, find_target

MAX_EXPORTS = 10_000


def chosen_sweeps(options: argparse.Namespace) -> list[Subject]:
    target = None if options.target is None else find_target(options.target)
    if not options.names:
        return _on(target, list(BUILT_IN.values() if options.list else DEFAULT_SUITE), is_named=False)
    resumed = None if options.fresh else options.out
    subjects = (x for name in options.names for x in (_declared(name, target) or _built_in(name, target, resumed)))
    return list({(subject.origin, *subject.targets): subject for subject in subjects}.values())


def _declared(spec: str, target: Target | None) -> list[Subject]:
    """None if `spec` is not a Python file."""
    stem, colon, name = spec.partition(".py:")
    if not (file := f"{stem}.py" if colon else spec).endswith(".py"):
        return []
    if not (sweeps := sweeps_in(file, run_file(Path(file)), [target] if target else [])):
        raise PtoError(f"{file} declares no sweep; assign a ptojax.Sweep(...) to a name at its top level")
    chosen: list[Subject] = [x for x in sweeps if not colon or name in (x.name, x.origin and x.origin.name)]
    if not (chosen := chosen or [x for x in sweeps if fnmatch.fnmatchcase(x.name, name)]):
        raise unknown("sweep", name, [x.name for x in sweeps], f"{file} has {listing((x.name for x in sweeps), 'and')}")
    if target and 0 < len(idle := [x for x in chosen if not x.variants]) < len(chosen):
        names = listing((x.name for x in idle), "and")
        print(f"leaving out {names}: every combination is skipped on {target}", file=sys.stderr)
        return [x for x in chosen if x.variants]
    return chosen


def _built_in(name: str, target: Target | None, out: Path | None) -> list[Subject]:
    if (file := name.partition(":")[0]).endswith(".pto") or is_cpp(file):
        raise PtoError(f"{name} has no reference; declare ptojax.Sweep(ptojax.load(...), ...) in a Python file")
    refuse_if_multi_card(name.partition("-")[0].upper())
    sweeps = _on(target, [BUILT_IN[match] for match in fnmatch.filter(BUILT_IN, name)], is_named=True)
    if not (sweeps and "-" in name):
        found = instruction_sweeps(name, target, begun_in(out) if out else ())
        sweeps += [BuiltInSubject(sweep, sweep.targets) for sweep in found]
    if not sweeps:
        advice = "see 'ptojax sweep --list', and 'ptojax isa NAME' for an instruction's types"
        raise unknown("sweep", name, [*BUILT_IN, *NAMES, *similar_names(name, target)], advice)
    return sweeps


def _on(target: Target | None, sweeps: list[FixedSweep], is_named: bool) -> list[Subject]:
    fault = target and lacks_registers(target)
    unfit = [sweep.name for sweep in sweeps if fault and target not in sweep.targets]
    if unfit and is_named:
        raise PtoError(f"{listing(unfit, 'and')} cannot run on {target}: {fault}")
    if unfit:
        print(f"leaving out {listing(unfit, 'and')}: {fault}", file=sys.stderr)
    return [BuiltInSubject(sweep, [target] if target else []) for sweep in sweeps if sweep.name not in unfit]


def print_sweeps(subjects: list[Subject], as_json: bool, with_instructions: bool) -> None:
    usual = {(None, sweep.name) for sweep in DEFAULT_SUITE}
    entries = [(x.name, x.targets, x.origin in usual, x.cases, _lanes(x)) for x in subjects]
    if as_json:
        sweeps = [dict(zip(("name", "targets", "default", "cases", "lanes"), x, strict=True)) for x in entries]
        print(json.dumps({"sweeps": sweeps} | ({"instructions": sorted(NAMES)} if with_instructions else {})))
        return
    rows = (
        [name, " ".join(targets), "default" if is_default else "by name", f"{cases:,}", f"{lanes:,}"]
        for name, targets, is_default, cases, lanes in entries
    )
    print_table(["sweep", "targets", "runs", "cases", "elements each"], rows, text_columns=3)
    if with_instructions:
        print("\nEach instruction has sweeps too, as in tadd or tadd-i16:")
        print(textwrap.fill(" ".join(sorted(NAMES)), 100, initial_indent="  ", subsequent_indent="  "))


def _lanes(subject: Subject) -> int:
    """Of the first combination that can be made."""
    numbers = [number for number in range(subject.combinations) if not subject.is_left_out(number)]
    return (next(filter(None, map(subject.variant_if_any, numbers)), None) or subject.variant(0)).lanes


def export_cases(jobs: list[Job], folder: Path, as_json: bool) -> None:
    if (count := sum(len(job.cases) for job in jobs)) > MAX_EXPORTS:
        raise PtoError(f"--export writes at most {MAX_EXPORTS:,} cases at a time, not {count:,}")
    with redirect_stdout(sys.stderr):
        folders = list(map(str, export_jobs(jobs, folder)))
    print(json.dumps({"exported": folders}) if as_json else "\n".join(folders))


def print_outcomes(outcomes: list[Outcome], options: argparse.Namespace) -> None:
    reports = [outcome._json() for outcome in outcomes]
    totals = {figure: sum(report[figure] for report in reports) for figure in FIGURES}
    if options.json:
        print(json.dumps(totals | {"seed": options.seed, "sweeps": reports}))
        return
    rows = [[x["name"], " ".join(x["targets"]), *figure_cells(x)] for x in reports]
    print_table(["sweep", "targets", *HEADINGS], [*rows, ["total", "", *figure_cells(totals)]], text_columns=2)
    for outcome in outcomes:
        for paragraph in outcome._paragraphs():
            print("", *paragraph, sep="\n")
    print("", *method_lines(outcomes, "--check"), sep="\n")
    if all(outcomes):
        ways = dict.fromkeys(str(outcome._comparison) for outcome in outcomes)
        print(f"No mismatch: every result equals the reference, {listing(ways)}.")
    if options.out:
        print(f"\nThe report is in {options.out / REPORT}")
