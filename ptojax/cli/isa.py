"""Show which tile instructions each target has, or all about one of them."""

import argparse

from ptojax.errors import PtoError, listing
from ptojax.targets import TARGETS, find_target


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="NAME", help="an instruction, in any letter case (default: all)")
    parser.add_argument("--target", metavar="T", help=f"{listing(TARGETS)} (default: all of them)")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print one JSON object in place of the text")
    form.add_argument("--markdown", action="store_true", help="print the whole reference page")


def run(options: argparse.Namespace) -> int:
    targets = TARGETS if options.target is None else (find_target(options.target),)
    if options.markdown and (options.name is not None or options.target is not None):
        raise PtoError("--markdown prints the whole page, so it takes no NAME and no --target")
    from ptojax.cli import reference

    if options.markdown:
        print(reference.markdown(), end="")
    elif options.name is None:
        reference.print_support(targets, options.json)
    else:
        reference.print_instruction(options.name, targets, options.json)
    return 0
