"""Print the instructions that a target really executes for a kernel."""

import argparse

from ptojax.cli.common import add_kernel_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_kernel_arguments(parser)
    parser.add_argument("--form", choices=("dps", "ssa", "sync"), default="dps", help="of the assembly (default: dps)")
    parser.add_argument("--direct", action="store_true", help="print the kernel's own instructions instead")


def run(options: argparse.Namespace) -> int:
    from ptojax.cli.kernels import chosen_kernel, traced

    kernel, arguments = chosen_kernel(options)
    print(traced(kernel.on(lowered=not options.direct), arguments).runnable().assembly(options.form))
    return 0
