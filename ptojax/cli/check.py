"""Find a kernel's races, deadlocks, unwritten reads and broken rules, without running it."""

import argparse
import json
from collections import Counter
from typing import Any

from ptojax.cli.common import add_kernel_arguments
from ptojax.errors import Finding, counted

JSON_VERSION = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_kernel_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(options: argparse.Namespace) -> int:
    from ptojax.check import findings
    from ptojax.cli.kernels import chosen_kernel, traced

    trace = traced(*chosen_kernel(options))
    found = findings(trace)
    counts = Counter(finding.severity for finding in found)
    if options.json:
        summary = {"kernel": trace.name, "target": trace.target.name, "instructions": len(trace.instrs)}
        totals = {"errors": counts["error"], "warnings": counts["warning"]}
        print(json.dumps({"version": JSON_VERSION, **summary, **totals, "findings": list(map(_as_json, found))}))
    else:
        for finding in found:
            print(finding, end="\n\n")
        errors, warnings = (counted(counts[severity], severity) for severity in ("error", "warning"))
        length = counted(len(trace.instrs), "instruction")
        print(f"{trace.name} on {trace.target}: {errors} and {warnings} in {length}")
    return 1 if counts["error"] else 0


def _as_json(finding: Finding) -> dict[str, Any]:
    return {
        "kind": finding.kind,
        "severity": finding.severity,
        "message": finding._message,
        "lines": finding.lines,
        "files": [source.file for source in finding._sources],
    }
