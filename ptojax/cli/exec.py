"""Run a script, a test or a program that uses the vendor's tools unchanged, with no chip."""

import argparse
import ast
import atexit
import gc
import os
import runpy
import shutil
import sys
import traceback
from collections.abc import Hashable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from ptojax.errors import Finding, PtoError
from ptojax.files import failing_as
from ptojax.shortages import shortage

if TYPE_CHECKING:
    from ptojax.trace.trace import Trace

PASSES_ARGUMENTS_ON = True


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = (
        "%(prog)s [--target T] [--check] [--watch FILE:LINE] (SCRIPT.py | -m MODULE | PROGRAM) [ARGUMENT ...]"
    )
    add = parser.add_argument
    add("--target", metavar="T", help="run every kernel on a2a3, a5 or cpu_sim (default: its own, else a5)")
    add("--check", action="store_true", help="also report races and other faults of each launch; errors give status 1")
    shows = "print the tiles, registers and numbers that this line names, each time that it has run (may be repeated)"
    add("--watch", metavar="FILE:LINE", action="append", default=[], help=shows)
    add("-m", dest="module", nargs=argparse.REMAINDER, help="run a module, such as pytest, as python -m does")
    add("script", nargs=argparse.REMAINDER, help="the script or program, and its own arguments")


def run(options: argparse.Namespace) -> int:
    command = (options.module or []) + options.script
    if not command:
        raise PtoError("give a script or a program, or -m and a module (see 'ptojax exec --help')")
    is_program = options.module is None and _is_program(command[0])
    if options.module is None and not (is_program or os.path.isfile(command[0])):
        raise PtoError(f"cannot run {command[0]!r}: no such file")
    watches = [_watched_line(text) for text in options.watch]
    # Importing torch and JAX makes many lasting objects, which the collector would scan again and again.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    import jax

    from ptojax.cli.compilation_cache import keep_compiled_code
    from ptojax.cli.native import native_device, run_program
    from ptojax.frontends.pypto.launch import Watch
    from ptojax.launch.defaults import DEFAULTS
    from ptojax.shim import install_pypto

    jax.config.update("jax_cpu_enable_async_dispatch", False)  # the step engine waits for every call anyway
    keep_compiled_code()
    install_pypto(options.target)
    DEFAULTS.watches = tuple(Watch(*line) for line in watches)
    sys.argv = command
    sys.path.insert(0, os.getcwd() if options.module else str(Path(command[0]).resolve().parent))
    if options.module and not (command[0].strip(".") == command[0] != "" and find_spec(command[0].partition(".")[0])):
        raise PtoError(f"no module is named {command[0]!r}")
    findings: dict[Hashable, Finding] = {}
    DEFAULTS.inspect = partial(_add_findings, findings) if options.check else None
    failures: list[BaseException] = []
    try:
        with native_device(options.target, DEFAULTS.inspect, failures):
            status = run_program(command) if is_program else _run_code(command, is_module=bool(options.module))
    except SystemExit as ending:
        if ending.code or not (failures or _has_errors(findings)):
            raise
        status = 0
    finally:  # at the end, since pytest captures what is printed earlier
        for finding in findings.values():
            print(finding, file=sys.stderr)
    return status or int(bool(failures) or _has_errors(findings))


def _is_program(name: str) -> bool:
    """A file is a Python script unless it is native code, or names another interpreter on its first line."""
    if not os.path.isfile(name):
        return not name.endswith(".py") and shutil.which(name) is not None
    with failing_as(f"cannot run {name!r}"), open(name, "rb") as file:
        first = file.readline(256)
    return first.startswith(b"\x7fELF") or (
        first.startswith(b"#!") and b"python" not in first and not name.endswith(".py")
    )


def _add_findings(by_cause: dict[Hashable, Finding], trace: "Trace") -> None:
    from ptojax.check import findings

    for finding in findings(trace):
        by_cause.setdefault((finding.kind, finding.severity, finding._sources), finding)


def _has_errors(by_cause: dict[Hashable, Finding]) -> bool:
    return any(finding.severity == "error" for finding in by_cause.values())


def _run_code(command: list[str], is_module: bool) -> int:
    try:
        if is_module:
            runpy.run_module(command[0], run_name="__main__", alter_sys=True)
        else:
            runpy.run_path(command[0], run_name="__main__")
    except PtoError:
        raise
    except Exception as error:
        if shortage(error):
            raise
        if isinstance(error, ModuleNotFoundError) and error.name == "torch":
            raise PtoError("the script needs torch; install it, or ptojax[torch]") from None
        frames = error.__traceback__
        while frames and frames.tb_frame.f_globals["__name__"] in (__name__, "runpy"):
            frames = frames.tb_next
        traceback.print_exception(type(error), error, frames)
        return 1
    return 0


def _watched_line(text: str) -> tuple[str, int]:
    file, _, number = text.rpartition(":")
    if not (file and number.isdecimal() and len(number) < 10):
        raise PtoError(f"--watch takes FILE:LINE, such as kernel.py:42, not {text!r}")
    with failing_as(f"--watch cannot read {file!r}", SyntaxError, ValueError):
        tree = ast.parse(Path(file).read_bytes())
    statements = (node for node in ast.walk(tree) if isinstance(node, ast.stmt) and not hasattr(node, "body"))
    if not any(node.lineno <= int(number) <= (node.end_lineno or 0) for node in statements):
        raise PtoError(f"--watch needs a line with an assignment or a call, which {text} is not")
    return os.path.realpath(file), int(number)
