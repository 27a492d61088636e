"""Find a kernel's races, deadlocks, unwritten reads and broken rules, without running it."""

import argparse
import json
from collections import Counter
from typing import Any

from ptojax.errors import Finding
from ptojax.targets import find_target

JSON_VERSION = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("kernel", metavar="KERNEL", help="file.pto, file.py:name, a reference kernel such as gemm, or a sweep's name")
    add("settings", nargs="*", metavar="NAME=VALUE", help="an argument: a number, file.npy, or a shape as in 64x64xf16")
    add("--target", metavar="T", help="a2a3, a5 or cpu_sim (default: the kernel's own, else a5)")
    add("--cores", type=int, metavar="N", help="how many cores run it (default: the kernel's own, else 1)")
    add("--json", action="store_true", help="print one JSON object")


def run(options: argparse.Namespace) -> int:
    if options.target is not None:
        find_target(options.target)  # refuse it before JAX has to load
    from ptojax.check import findings
    from ptojax.cli.kernels import find_kernel, running_users_code

    kernel, arguments = find_kernel(options.kernel, options.settings)
    given = {name: value for name in ("target", "cores") if (value := getattr(options, name)) is not None}
    with running_users_code():
        trace = kernel.on(**given).trace(**arguments)
    found = findings(trace)
    counts = Counter(finding.severity for finding in found)
    if options.json:
        summary = {"kernel": trace.name, "target": trace.target.name, "instructions": len(trace.instrs)}
        totals = {"errors": counts["error"], "warnings": counts["warning"]}
        print(json.dumps({"version": JSON_VERSION, **summary, **totals, "findings": list(map(_as_json, found))}))
    else:
        for finding in found:
            print(finding, end="\n\n")
        errors, warnings = (_counted(counts[severity], severity) for severity in ("error", "warning"))
        print(
            f"{trace.name} on {trace.target}: {errors} and {warnings} in {_counted(len(trace.instrs), 'instruction')}"
        )
    return 1 if counts["error"] else 0


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _as_json(finding: Finding) -> dict[str, Any]:
    return {
        "kind": finding.kind,
        "severity": finding.severity,
        "message": finding._message,
        "lines": finding.lines,
        "files": [source.file for source in finding._sources],
    }
