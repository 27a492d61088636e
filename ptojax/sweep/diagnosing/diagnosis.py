"""All that is said about a sweep's first bad case: its values, where it goes wrong, and what it shrinks to."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ptojax.errors import PtoError
from ptojax.sweep.base.arrays import Arrays, Shape, host_arguments
from ptojax.sweep.base.compare import bits_of
from ptojax.sweep.base.subject import Job, RunConfig
from ptojax.sweep.diagnosing.cases import export, save
from ptojax.sweep.diagnosing.divergence import MAX_BYTES, Execution, ResultsTooLarge, first_divergence
from ptojax.sweep.diagnosing.shrink import FEW, Failure, Shrinker, failure_of, nontrivial_elements


def diagnose(job: Job, case: int, stem: Path) -> dict[str, Any]:
    """The shrunk case is saved as `stem` plus a suffix, and exported to the folder `stem`."""
    variant = job.subject.variant_of(case)
    report: dict[str, Any] = {"case": case, "reproduce": _reproduce(job, case)}
    report |= {"settings": dict(variant.settings)} if variant.settings else {}
    inputs = variant.draw(job.seed, case)
    expected = variant.expected(inputs)
    for engine in ("step", "graph"):
        try:
            failures = {config: failure_of(variant, inputs, config, engine, expected) for config in variant.configs}
        except PtoError as error:  # where the step engine stops, compiled code gives poison
            report.setdefault("note", str(error))
            continue
        if failure := next(filter(None, failures.values()), None):
            break
    else:
        return {"note": "it did not fail when it ran again alone"} | report
    results = {config: x.got if x else variant.result(inputs, config, engine) for config, x in failures.items()}
    report |= _at_lane(failure, results)
    if engine == "step":
        report |= _divergence(failure, results)
    small = Shrinker(job, case, failure).shrunk()
    file = stem.with_name(f"{stem.name}.case")
    save(file, job, case, small)
    export(stem, small.variant, small.inputs, small.expected)
    return report | {"shrunk": _shrunk(small) | {"file": str(file), "export": str(stem)}}


def _at_lane(failure: Failure, results: Mapping[RunConfig, Arrays]) -> dict[str, Any]:
    output, lane = failure.output, failure.lane
    inputs = failure.variant.inputs_at_lane(failure.inputs, output, lane)
    given = {config: result[output][lane] for config, result in results.items()}
    return lane_report(output, lane, inputs, failure.expected[output][lane], given)


def lane_report(
    output: str, lane: Shape, inputs: Mapping[str, Any], reference: Any, results: Mapping[RunConfig, Any]
) -> dict[str, Any]:
    given = {str(config): value for config, value in results.items()}
    return {
        "output": output,
        "lane": list(lane),
        "inputs": {name: _hexadecimal(value) for name, value in inputs.items()},
        "reference": _hexadecimal(reference),
        "results": {name: _hexadecimal(value) for name, value in given.items()},
        "numbers": {
            "inputs": {name: str(value) for name, value in inputs.items()},
            "reference": str(reference),
            "results": {name: str(value) for name, value in given.items()},
        },
    }


def _hexadecimal(value: Any) -> str:
    return f"0x{int(bits_of(np.asarray(value))):0{2 * value.itemsize}x}"


def _reproduce(job: Job, case: int) -> str:
    subject, origin = job.subject, job.subject.origin
    if origin is None:
        return f".run(cases=1, seed={job.seed}, first={case})"
    name = origin.name if origin.file is None else f"{origin.file}:{origin.name}"
    words = ["ptojax", "sweep", f"./{name}" if name.startswith("-") else name]
    words += ["--seed", str(job.seed), "--first", str(case), "--cases", "1"]
    if len(subject.chosen_targets) == 1:
        words += ["--target", subject.chosen_targets[0].name]
    return shlex.join(words)


def _divergence(failure: Failure, results: Mapping[RunConfig, Arrays]) -> dict[str, Any]:
    """Against the direct meaning if only the lowering is wrong, else a reference kernel, else another target."""
    variant, inputs, config, _, output, lane, got, _ = failure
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
        "values": {label: f"{value!s} ({_hexadecimal(value)})" for label, value in shown.items()},
        "others": {name: str(failure.variant.simplest(name)[0]) for name, _ in elements},
        **_at_lane(failure, {failure.config: failure.got}),
    }
