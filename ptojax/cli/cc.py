"""Build an object, a library or a program from the arguments that the vendor's C++ compiler takes."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s ARGUMENT ..."
    parser.add_argument("arguments", nargs="+", metavar="ARGUMENT", help="as for bisheng; see docs/cpp.md")


def run(options: argparse.Namespace) -> int:
    from ptojax.cc.driver import build

    return build(options.arguments)
