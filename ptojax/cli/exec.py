"""Run a script, a test or a program that uses the vendor's tools unchanged, with no chip."""

import argparse
import atexit
import gc
import json
import os
import runpy
import shutil
import sys
import traceback
from importlib.util import find_spec
from pathlib import Path

from ptojax.errors import PtoError
from ptojax.files import failing_as
from ptojax.flags import ALL, INHERITED, add_flags, given_flags
from ptojax.shortages import shortage

PASSES_ARGUMENTS_ON = True
_WITH_PLUGIN = ["-p", "ptojax.pytest_plugin"]
"""For where pytest does not load it by itself."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [OPTION ...] (SCRIPT.py | -m MODULE | PROGRAM) [ARGUMENT ...]"
    add_flags(add := parser.add_argument, ALL)
    add("--pdb", action="store_true", help="on an exception, start the debugger there, also inside a kernel")
    add("-m", dest="module", nargs=argparse.REMAINDER, help="run a module, such as pytest, as python -m does")
    add("script", nargs=argparse.REMAINDER, help="the script or program, and its own arguments")


def run(options: argparse.Namespace) -> int:
    command = (options.module or []) + options.script
    if not command:
        raise PtoError("give a script or a program, or -m and a module (see 'ptojax exec --help')")
    is_program = options.module is None and _is_program(command[0])
    if options.module is None and not (is_program or os.path.isfile(command[0])):
        raise PtoError(f"cannot run {command[0]!r}: no such file")
    # Importing torch and JAX makes many lasting objects, which the collector would scan again and again.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    from ptojax.cli.hosting import anchored, hosting
    from ptojax.cli.native import run_program

    flags = anchored(given_flags(options))
    os.environ[INHERITED] = json.dumps(flags)
    sys.argv = [command[0], *_WITH_PLUGIN * (bool(options.module) and command[0] == "pytest"), *command[1:]]
    sys.path.insert(0, os.getcwd() if options.module else str(Path(command[0]).resolve().parent))
    host, status = None, 0
    try:
        with hosting(flags, command[:1]) as host:
            status = run_program(command) if is_program else _run_code(command[0], bool(options.module), options.pdb)
    except SystemExit as ending:
        if ending.code:
            raise
    finally:
        # A program may be pytest, which reports for itself.
        if host and not host.is_relieved and (host.review.launches or not is_program):
            for line in host.summary():
                print(line, file=sys.stderr)
            for line in host.save():
                print(line, file=sys.stderr)
    return status or int(bool(host and host.has_errors))


def _is_program(name: str) -> bool:
    """A file is a Python script unless it is native code, or names another interpreter on its first line."""
    if not os.path.isfile(name):
        return not name.endswith(".py") and shutil.which(name) is not None
    with failing_as(f"cannot run {name!r}"), open(name, "rb") as file:
        first = file.readline(256)
    return first.startswith(b"\x7fELF") or (
        first.startswith(b"#!") and b"python" not in first and not name.endswith(".py")
    )


def _run_code(name: str, is_module: bool, debugs: bool = False) -> int:
    if is_module and not (name.strip(".") == name != "" and find_spec(name.partition(".")[0])):
        raise PtoError(f"no module is named {name!r}")
    try:
        if is_module:
            runpy.run_module(name, run_name="__main__", alter_sys=True)
        else:
            runpy.run_path(name, run_name="__main__")
    except Exception as error:
        if shortage(error) or (isinstance(error, PtoError) and not debugs):
            raise
        if isinstance(error, ModuleNotFoundError) and error.name == "torch":
            raise PtoError("the script needs torch; install it, or ptojax[torch]") from None
        frames = error.__traceback__
        while frames and frames.tb_frame.f_globals.get("__name__") in (__name__, "runpy"):
            frames = frames.tb_next
        traceback.print_exception(type(error), error, frames)
        if debugs and frames:
            import pdb

            pdb.post_mortem(frames)
        return 2 if isinstance(error, PtoError) else 1
    return 0
