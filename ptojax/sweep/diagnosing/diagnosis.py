"""All that is said about a sweep's bad cases: their values, where they go wrong, and what they shrink to."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from ptojax.errors import PtoError
from ptojax.sweep.base.arrays import Arrays, host_arguments
from ptojax.sweep.base.compare import SIZES, bits_of
from ptojax.sweep.base.coverage import Coverage
from ptojax.sweep.base.subject import MAX_CASES, MOST_SAVED, Job, RunConfig
from ptojax.sweep.base.tally import Tally
from ptojax.sweep.diagnosing.cases import export, save
from ptojax.sweep.diagnosing.divergence import MAX_BYTES, Execution, ResultsTooLarge, first_divergence
from ptojax.sweep.diagnosing.failure import Failure, Sought, failure_of
from ptojax.sweep.diagnosing.feeders import Prober, aligned_elements
from ptojax.sweep.diagnosing.grouping import groups_of
from ptojax.sweep.diagnosing.lanes import hexadecimal, labelled, lane_report
from ptojax.sweep.diagnosing.shrink import FEW, Shrinker, nontrivial_elements

Report = dict[str, Any]


def diagnose(job: Job, tally: Tally, stem: Callable[[int], Path]) -> tuple[Report | None, list[Report]]:
    """The first mismatch, and each group of failures. `stem` says where to save that, as 0, and the groups from 1.

    A group is shown by its first case, but the one with the greatest distance by the case that has it.
    """
    if not tally.failing_cases:
        return None, []
    coverage, first_case = Coverage(job), tally.failing_cases[0]
    first, stages = _diagnosis(job, first_case, Sought(), stem(0))
    groups, reports = groups_of(tally, coverage), []
    furthest = max(groups, key=lambda group: group.failures.most_ulps, default=None)
    for number, group in enumerate(groups, 1):
        failures, size = group.failures, SIZES[group.size]
        report: Report = {"output": group.output, "size": size.name, "where": coverage.where(group.variants)}
        report |= {"combinations": len(group.variants), "cases": failures.cases, "mismatches": failures.lanes}
        reports.append(report | {"most_ulps": failures.most_ulps or None})
        case, ulps = (failures.worst_case, failures.most_ulps) if group is furthest else (failures.first_case, 0)
        sought = Sought(group.output, size.bins, ulps, group.rivals)
        if stages and all(failure.is_as(sought) for failure in stages):
            reports[-1]["mismatch"] = first
        elif number <= MOST_SAVED:
            reports[-1]["mismatch"] = _diagnosis(job, case, sought, stem(number))[0]
    return first, reports


def _diagnosis(job: Job, case: int, sought: Sought, stem: Path) -> tuple[Report, list[Failure]]:
    """With the failure before and after shrinking. That is saved as `stem` plus a suffix, and exported to `stem`."""
    variant = job.subject.variant_of(case)
    report: Report = {"case": case, "reproduce": job.command_for(case)}
    report |= {"settings": dict(variant.settings)} if variant.settings else {}
    for engine in ("step", "graph"):
        try:
            inputs = variant.draw(job.seed, case)
            expected, configs = variant.expected(inputs), variant.working_configs
            failures = {config: failure_of(variant, inputs, config, engine, expected, sought) for config in configs}
        except PtoError as error:  # where the step engine stops, compiled code gives poison
            report.setdefault("note", str(error))
            continue
        if failure := next(filter(None, failures.values()), None):
            break
    else:
        return {"note": "it did not fail when it ran again alone"} | report, []
    results = {config: x.got if x else variant.result(inputs, config, engine) for config, x in failures.items()}
    report |= _at_lane(failure, results, _donors(job, case))
    if engine == "step":
        report |= _divergence(failure, results)
    small = Shrinker(job, case, failure, sought).shrunk()
    file = stem.with_name(f"{stem.name}.case")
    save(file, job, case, small)
    export(stem, small.variant, small.inputs, small.expected)
    return report | {"shrunk": _shrunk(small) | {"file": str(file), "export": str(stem)}}, [failure, small]


def _donors(job: Job, case: int) -> list[Arrays]:
    with suppress(PtoError):
        return [job.subject.variant_of(case).draw(job.seed, (case + step) % MAX_CASES) for step in (1, 2)]
    return []


def _at_lane(failure: Failure, results: Mapping[RunConfig, Arrays], donors: list[Arrays]) -> Report:
    """Without `donors`, it shows the inputs' elements that are aligned with the lane."""
    output, lane, want = failure.output, failure.lane, failure.expected[failure.output]
    inputs, more = failure.variant.inputs_at_lane(failure.inputs, output, lane), {}
    if inputs is None and donors:
        prober = Prober(failure, donors)
        inputs, places = labelled(prober.feeders(), failure.inputs)
        more = {"places": places, "unfinished": prober.unfinished}
    elif inputs is None:
        inputs, more["places"] = labelled(aligned_elements(failure.inputs, want.shape, lane), failure.inputs)
    given = {config: result[output][lane] for config, result in results.items()}
    return lane_report(output, lane, inputs, want[lane], given) | more


def _divergence(failure: Failure, results: Mapping[RunConfig, Arrays]) -> dict[str, Any]:
    """Against the direct meaning if only the lowering is wrong, else a reference kernel, else another target."""
    variant, inputs, config, _, output, lane, _, got, _ = failure
    direct = config._replace(lowered=False)
    results = {direct: variant.result(inputs, direct, "step"), **results}
    others = [config for config, x in results.items() if bits_of(x[output])[lane] != bits_of(got[output])[lane]]
    arguments = host_arguments(variant.arguments, inputs)
    ours = str(config), config.apply(variant.kernel, "step"), arguments
    if variant.reference_kernel and direct not in others:
        theirs = "reference", *variant.launches(inputs)[-1]
    elif others:
        theirs = str(others[0]), others[0].apply(variant.kernel, "step"), arguments
    else:
        return {}
    try:
        found = first_divergence(Execution(*ours), Execution(*theirs), output, lane)
    except ResultsTooLarge:
        return {"note": f"the instructions' results exceed {MAX_BYTES >> 20} MiB, too much to find where they part"}
    return {"parting": found} if found else {}


def _shrunk(failure: Failure) -> dict[str, Any]:
    elements, inputs = nontrivial_elements(failure), failure.inputs
    left = sum(len(x) for _, x in elements) + sum(x.size for name, x in inputs.items() if name not in dict(elements))
    shown = {}
    for name, some in elements if left <= FEW else ():
        for element in some:
            index = list(map(int, np.unravel_index(element, inputs[name].shape)))
            shown[f"{name}{index or ''}"] = inputs[name].flat[element]
    return {
        "settings": dict(failure.variant.settings),
        "elements": sum(x.size for x in inputs.values()),
        "telling": left,
        "values": {label: f"{value!s} ({hexadecimal(value)})" for label, value in shown.items()},
        "others": {name: str(failure.variant.simplest(name)[0]) for name, _ in elements},
        **_at_lane(failure, {failure.config: failure.got}, []),
    }
