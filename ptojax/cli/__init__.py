"""The `ptojax` command. Modules here import JAX only once a command runs, so that `--help` is quick."""

import argparse
import gc
import sys
from collections.abc import Sequence
from importlib.metadata import version
from typing import NoReturn

from ptojax.cli import advise, bench, calibrate, cc, check, conform, cost, exec, isa, lower, run, stubs, sweep
from ptojax.cli.address_space import require_room_for_xla
from ptojax.cli.streams import complain, watching_streams
from ptojax.errors import PtoError
from ptojax.shortages import shortage
from ptojax.targets import find_target

_COMMANDS = {
    module.__name__.rpartition(".")[2]: module
    for module in (run, check, cost, advise, calibrate, lower, exec, cc, sweep, isa, stubs, conform, bench)
}
_RUN_XLA = [module.run for module in (run, calibrate, exec, sweep, conform, bench)]
_KEEP_CODE = [module.run for module in (run, check, cost, advise, calibrate, lower, sweep, conform)]
"""`exec` sees to that itself, and `bench` times compiling."""
CANNOT_RUN, INTERRUPTED, PIPE_CLOSED = 2, 130, 141


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise PtoError(f"{message} (see '{self.prog} --help')")


def main(argv: Sequence[str] | None = None) -> int:
    try:
        with watching_streams():
            options = _parse(sys.argv[1:] if argv is None else argv)
            if getattr(options, "target", None) is not None:
                find_target(options.target)  # to refuse a bad one before JAX has to load
            if options.run in _RUN_XLA:
                require_room_for_xla()
            if options.run in _KEEP_CODE and argv is None:  # a program that calls this keeps its own settings
                from ptojax.cli.compilation_cache import keep_compiled_code

                keep_compiled_code()
                gc.freeze()  # importing JAX has made many lasting objects, which every full collection would scan
            status: int = options.run(options)
        return status
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        return PIPE_CLOSED
    except Exception as error:
        if not (lack := shortage(error)) and not isinstance(error, PtoError):
            raise
        complain(f"ptojax: error: {lack or error}")
        return CANNOT_RUN


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = _Parser(
        prog="ptojax",
        description="A bit-exact functional simulator of the Ascend PTO tile ISA.",
        epilog="Exit status: 0 fine, 1 mismatch or finding, 2 bad input or a lack of memory or disk space.",
    )
    parser.add_argument("--version", action="version", version=f"ptojax {version('ptojax')}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, command in _COMMANDS.items():
        subparser = subparsers.add_parser(name, help=command.__doc__, description=command.__doc__, allow_abbrev=False)
        subparser.set_defaults(run=command.run)
        command.add_arguments(subparser)
    if len(argv) > 1 and argv[0] == "cc" and argv[1] not in ("-h", "--help"):
        return argparse.Namespace(run=cc.run, arguments=argv[1:])  # argparse would take the flags for its own
    if argv and argv[0] in _COMMANDS and not hasattr(_COMMANDS[argv[0]], "PASSES_ARGUMENTS_ON"):
        # Only a command's own parser lets options stand between its names.
        return subparsers.choices[argv[0]].parse_intermixed_args(argv[1:])
    return parser.parse_args(argv)
