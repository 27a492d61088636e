"""Runs a saved case on its kernel as that now stands."""

import json
import os
import sys
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout, suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ptojax.errors import PtoError, listing
from ptojax.frontends import asm
from ptojax.frontends.asm.kernel import AssemblyKernel
from ptojax.launch.kernel import Kernel
from ptojax.sweep.base.arrays import Arrays, host_arguments, written_by
from ptojax.sweep.base.counting import differences
from ptojax.sweep.base.origins import named_values, run_file, running_users_code
from ptojax.sweep.base.subject import Subject, Variant
from ptojax.sweep.declaring.declaration import Declaration
from ptojax.sweep.declaring.expectation import matched_results
from ptojax.sweep.declaring.subject import UserSubject
from ptojax.sweep.diagnosing.cases import Case, load
from ptojax.sweep.diagnosing.feeders import aligned_elements
from ptojax.sweep.diagnosing.lanes import labelled, lane_report
from ptojax.sweep.reporting.mismatches import lane_lines
from ptojax.sweep.running.lookup import subject_at


class _Found(NamedTuple):
    where: str
    kernel: Kernel
    arguments: Mapping[str, Any]
    compared: Callable[[Arrays], Arrays] = dict
    variant: Variant | None = None
    """If the kernel is that of a user's sweep."""


def replay(path: Path, as_json: bool = False) -> int:
    """Prints the verdict, and returns the exit status."""
    case = load(path)
    found, reference = _find(case), "the saved reference"
    if found.variant and (current := _as_now(case, found.variant)):
        if not _is_same(current, case):
            print(f"{found.where} has changed since the case was saved, and judges it as it now is", file=sys.stderr)
            reference = "the sweep's reference"
        case, found = current, found._replace(arguments={**found.variant.arguments, **case.inputs})
    arguments = host_arguments(found.arguments, case.inputs)
    with running_users_code():
        written = written_by(case.config.apply(found.kernel, case.options["engine"]), arguments)
    results = matched_results(case.expected, case.inputs | found.compared(written))
    report = {"kernel": found.where} | _verdict(case, results)
    print(json.dumps(report) if as_json else "\n".join(_lines(case, report, reference)))
    return 1 if report["mismatches"] else 0


def _as_now(case: Case, variant: Variant) -> Case | None:
    """The saved inputs, with what the sweep now expects of them."""
    try:
        with redirect_stdout(sys.stderr):
            if _forms(variant.draw(0, 0)) != _forms(case.inputs):
                raise PtoError("its inputs have other names, shapes or types")
            expected = variant.expected(case.inputs)
    except PtoError as error:
        print(f"this uses the saved reference, as the sweep no longer takes the case: {error}", file=sys.stderr)
        return None
    return case._replace(expected=expected, comparison=variant.comparison, valid=variant.valid)


def _forms(arrays: Arrays) -> dict[str, Any]:
    return {name: (x.shape, x.dtype) for name, x in arrays.items()}


def _is_same(a: Case, b: Case) -> bool:
    ours, theirs = ({name: x.tobytes() for name, x in case.expected.items()} for case in (a, b))
    return (ours, a.comparison, a.valid) == (theirs, b.comparison, b.valid)


def _verdict(case: Case, results: Arrays) -> dict[str, Any]:
    report: dict[str, Any] = {"elements": sum(x.size for x in case.expected.values()), "mismatches": 0}
    for name, want in case.expected.items():
        lanes, _, fail = differences(case.comparison, want, [results[name]], case.valid.get(name, ()))
        report["mismatches"] += int(fail.sum())
        if fail.any() and "first_mismatch" not in report:
            lane = tuple(map(int, np.unravel_index(lanes[fail.argmax()], want.shape)))
            inputs, places = labelled(aligned_elements(case.inputs, want.shape, lane), case.inputs)
            first = lane_report(name, lane, inputs, want[lane], {case.config: results[name][lane]})
            report["first_mismatch"] = first | {"places": places}
    return report


def _lines(case: Case, report: Mapping[str, Any], reference: str) -> list[str]:
    title, elements = f"{case.sweep} ({report['kernel']}, {case.config})", f"{report['elements']:,} elements"
    if not (first := report.get("first_mismatch")):
        return [f"{title}: all {elements} equal {reference}, {case.comparison}"]
    place = f"lane {first['lane']} of {first['output']}"
    return [f"{title}: {report['mismatches']:,} of {elements} fail, the first at {place}", *lane_lines(first)]


def _find(case: Case) -> _Found:
    """The first of its origins that still has the kernel, or else the assembly that was saved."""
    names_in = cache(lambda file: dict(named_values(run_file(file))))
    for origin in case.origins:
        if origin.file is None:
            return _from_sweep(subject_at(origin, [case.config.target]), case, "built in")
        if not os.path.isfile(origin.file):
            continue
        file, where = Path(origin.file).resolve(), f"{origin.file}:{origin.name}"
        found = names_in(file).get(origin.name) if file.suffix == ".py" else _in_assembly(origin.file, origin.name)
        if isinstance(found, Declaration):
            return _from_sweep(UserSubject(found, origin), case, where)
        if isinstance(found, Kernel):
            return _Found(where, found.on(**case.options), case.others | case.inputs)
    places = listing(f"{file}:{name}" for file, name in case.origins) if case.origins else "any file"
    if case.assembly is None:
        raise PtoError(f"cannot find the kernel of {case.sweep} in {places}")
    print(f"the kernel is not in {places}, so this runs the assembly that was saved with the case", file=sys.stderr)
    saved = asm.parse(case.assembly)
    assert isinstance(saved, AssemblyKernel)
    given = case.others | case.inputs
    return _Found("as saved", saved, {name: x for name, x in given.items() if name in saved._aliases})


def _in_assembly(file: str, name: str) -> Kernel:
    """A cube function comes with its vector function only if it is not asked for by name."""
    with suppress(PtoError):
        if (kernel := asm.load(file)).__name__ == name:
            return kernel
    return asm.load(file, name)


def _from_sweep(subject: Subject, case: Case, where: str) -> _Found:
    try:
        variant = subject.variant_at({axis: texts.index(case.settings[axis]) for axis, texts in subject.texts.items()})
    except (KeyError, ValueError):
        raise PtoError(f"the axes of {where} no longer have the case's values, {dict(case.settings)}") from None
    arguments = {**variant.arguments, **case.others, **case.inputs}
    users_variant = variant if isinstance(subject, UserSubject) else None
    return _Found(where, variant.kernel, arguments, variant.compared, users_variant)
