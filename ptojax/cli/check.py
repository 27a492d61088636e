"""Find a kernel's races, deadlocks, unwritten reads and broken rules, without running it."""

import argparse
import json
from collections import Counter

from ptojax.cli.common import add_kernel_arguments
from ptojax.errors import counted
from ptojax.review.findings import finding_as_json, tally_of

JSON_VERSION = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_kernel_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(options: argparse.Namespace) -> int:
    from ptojax.check import findings
    from ptojax.check.acceptance import judged
    from ptojax.cli.kernels import chosen_kernel, traced

    trace = traced(*chosen_kernel(options))
    found, accepted = judged(findings(trace))
    counts = Counter(finding.severity for finding in found)
    if options.json:
        summary = {"kernel": trace.name, "target": trace.target.name, "instructions": len(trace.instrs)}
        totals = {"errors": counts["error"], "warnings": counts["warning"], "accepted": len(accepted)}
        print(json.dumps({"version": JSON_VERSION, **summary, **totals, "findings": list(map(finding_as_json, found))}))
    else:
        for finding in found:
            print(finding, end="\n\n")
        tally = tally_of(counts["error"], counts["warning"], len(accepted))
        length = counted(len(trace.instrs), "instruction")
        print(f"{trace.name} on {trace.target}: {tally} in {length}")
    return 1 if counts["error"] else 0
