"""Run a kernel, and show or save the tensors that it writes. Or replay a .case file that a sweep saved."""

import argparse
import json
import sys
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ptojax.cli.address_space import start_xla
from ptojax.cli.common import add_kernel_arguments, integer, print_table
from ptojax.errors import PtoError, dims
from ptojax.files import require_writable
from ptojax.flags import DEBUGGING, add_flags, given_flags

if TYPE_CHECKING:
    from ptojax.launch.kernel import Kernel
    from ptojax.launch.launch import Launch


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_kernel_arguments(parser, "a number, a .npy, .npz or .bin file, random or zeros; see docs/assembly.md")
    add = parser.add_argument
    add("--out", type=Path, metavar="DIR", help="save each tensor written as DIR/NAME.npy")
    add("--format", choices=("npy", "bin"), default="npy", help="bin saves raw bytes, as the vendor's tests do")
    add("--seed", type=integer(0, 2**32 - 1), default=0, metavar="S", help="for random tensors (default: 0)")
    add("--engine", choices=("step", "graph"), default="step", help="(default: step)")
    add("--lowered", action="store_true", help="run what the target really executes")
    add("--subnormals", choices=("keep", "flush"), help="(default: keep)")
    add_flags(add, DEBUGGING)
    add("--json", action="store_true", help="print one JSON object in place of the table")


def run(options: argparse.Namespace) -> int:
    if options.kernel.endswith(".case"):
        return _replay(options)
    if options.out and options.out.exists() and not options.out.is_dir():
        raise PtoError(f"--out {options.out} is not a folder")
    from ptojax.check.acceptance import judged
    from ptojax.cli.arrays import save_arrays, summary_of
    from ptojax.cli.kernels import chosen_kernel, input_files
    from ptojax.cli.watches import finish_watch, watch_of
    from ptojax.launch.observing import observed
    from ptojax.numerics.host import to_numpy

    start_xla()
    kernel, arguments = chosen_kernel(options, seed=options.seed)
    kernel = kernel.on(engine=options.engine, lowered=options.lowered)
    kernel = kernel.on(**{name: given for name in ("subnormals", "unwritten") if (given := getattr(options, name))})
    watch = watch_of(flags := given_flags(options))
    require_writable([options.watch_out and Path(options.watch_out)], input_files(options))
    with nullcontext() if watch is None else watch:
        launch, written = observed(partial(_recorded, kernel, arguments))
    results = {name: to_numpy(value) for name, value in written.items()}
    for finding in (*judged(launch.trace.findings).standing, *finish_watch(watch, flags)):
        print(finding, file=sys.stderr)
    paths = save_arrays(results, options.out, options.format, input_files(options)) if options.out else {}
    summaries = {name: summary_of(array, paths.get(name)) for name, array in results.items()}
    if options.json:
        print(json.dumps({"kernel": kernel.__name__, "target": launch.trace.target.name, "tensors": summaries}))
    elif results:
        rows = ([name, x["dtype"], dims(x["shape"]), x["file"] or "", x["first"]] for name, x in summaries.items())
        print_table(["tensor", "type", "shape", "file", "first elements"], rows, 5)
    else:
        print(f"{kernel.__name__} wrote no tensor")
    return 0


def _recorded(kernel: "Kernel", arguments: dict[str, Any]) -> "Launch":
    from ptojax.sweep.base.origins import running_users_code

    with running_users_code():
        return kernel._launch((), arguments)


def _replay(options: argparse.Namespace) -> int:
    add_arguments(parser := argparse.ArgumentParser())
    usual = vars(parser.parse_args(["KERNEL"]))
    if any(getattr(options, name) != value for name, value in usual.items() if name not in ("kernel", "json")):
        raise PtoError("a saved case holds its own arguments and settings, so it takes no option but --json")
    from ptojax.sweep.running.replay import replay

    return replay(Path(options.kernel), options.json)
