"""Print the instructions that a target really executes for a kernel."""

import argparse

from ptojax.targets import find_target


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("kernel", metavar="KERNEL", help="file.py:name, a reference kernel (prelu, abs_sub, full) or a sweep's name")
    add("settings", nargs="*", metavar="NAME=VALUE", help="an argument: a number, file.npy, or a shape as in 64x64xf16")
    add("--target", metavar="T", help="a2a3, a5 or cpu_sim (default: the kernel's own, else a5)")
    add("--cores", type=int, metavar="N", help="how many cores run it (default: the kernel's own, else 1)")


def run(options: argparse.Namespace) -> int:
    if options.target is not None:
        find_target(options.target)  # refuse it before JAX has to load
    from ptojax.cli.kernels import find_kernel, running_users_code

    kernel, arguments = find_kernel(options.kernel, options.settings)
    given = {name: value for name in ("target", "cores") if (value := getattr(options, name)) is not None}
    configured = kernel.on(lowered=True, **given)
    with running_users_code():
        trace = configured.trace(**arguments)
    if trace.first_error:
        raise trace.first_error._as_error()
    print(trace)
    return 0
