"""Replay a folder of instruction vectors through kernels, and compare with the recorded results."""

import argparse
import json
import os
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

from ptojax.cli.common import print_table, progress
from ptojax.errors import PtoError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", metavar="DIR", type=Path, help="a folder of NAME.json and NAME.npz files")
    add("names", nargs="*", metavar="NAME", help="only these instructions; * matches any text (default: all)")
    add("--engine", choices=("step", "graph"), default="step", help="default: step")
    add("--lowered", action="store_true", help="run what the target really executes")
    add("--target", metavar="T", help="run every case on this target, whatever it was recorded on")
    add("--disputed", action="store_true", help="also run the disputed cases, which are otherwise skipped")
    add("--json", action="store_true", help="print one JSON object in place of the table")


def run(options: argparse.Namespace) -> int:
    from ptojax.conform.cases import read_cases, vector_files
    from ptojax.conform.replay import replay

    files = vector_files(options.folder)
    for name in options.names:
        if not any(fnmatchcase(path.stem.lower(), name.lower()) for path in files):
            raise PtoError(f"{str(options.folder)!r} has no vectors for {name!r}")
    chosen = [path for path in files if any(fnmatchcase(path.stem.lower(), x.lower()) for x in options.names or "*")]
    cases = [case for path in chosen for case in read_cases(path)]
    wanted = [case for case in cases if case.is_required or options.disputed]
    settings = {name: x for name in ("target", "engine", "lowered") if (x := getattr(options, name)) is not None}
    failures = []
    # Compiling takes most of the time, and threads can share it.
    with progress(f"replaying {len(wanted)} cases", len(wanted)) as advance, ThreadPoolExecutor(os.cpu_count()) as pool:
        try:
            for case, fault in zip(wanted, pool.map(partial(replay, **settings), wanted), strict=True):
                failures += [{"id": case.id, "reason": fault}] if fault else []
                advance(1)
        finally:
            pool.shutdown(cancel_futures=True)
    counts = {"passed": len(wanted) - len(failures), "failed": len(failures), "skipped": len(cases) - len(wanted)}
    if options.json:
        print(json.dumps(counts | {"failures": failures}))
    else:
        print(*(f"FAIL {failure['id']}: {failure['reason']}\n" for failure in failures), sep="", end="")
        print_table(["passed", "failed", "skipped as disputed"], [[f"{count:,}" for count in counts.values()]], 0)
    return 1 if failures else 0
