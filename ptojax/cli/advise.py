"""Say which synchronisation to add, remove or narrow, and which tiles to double, with what each saves."""

import argparse
import json
import shlex
from copy import copy
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ptojax.cli.common import add_chip_arguments, add_kernel_arguments, implied_target
from ptojax.errors import PtoError
from ptojax.files import MAX_SOURCE_BYTES, edited_source, read_source, require_writable, write_atomically

if TYPE_CHECKING:
    from ptojax.advice import Plan
    from ptojax.cli.kernels import Files
    from ptojax.trace.trace import Trace

JSON_VERSION = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_kernel_arguments(parser)
    add_chip_arguments(parser)
    add(
        "--also",
        type=shlex.split,
        action="append",
        default=[],
        metavar="'NAME=VALUE ...'",
        help="another launch for which the advice must hold: the arguments, or cores, that differ (may be repeated)",
    )
    add("--write", type=Path, metavar="FILE", help="for a .pto file: write it with all the advice but buffers followed")
    add("--json", action="store_true", help="print one JSON object")


def run(options: argparse.Namespace) -> int:
    from ptojax.cli.kernels import Files, input_files
    from ptojax.frontends.naming import KERNEL_FILE
    from ptojax.launch.advising import advised
    from ptojax.review.advice import plan_as_json, plan_lines

    launches = [_with(options, []), *(_with(options, settings) for settings in options.also)]
    named = KERNEL_FILE.fullmatch(options.kernel)
    if options.write and not (named and named[1].lower().endswith(".pto")):
        raise PtoError(f"--write amends only .pto files, which {options.kernel} is not; follow the advice by hand")
    require_writable([options.write], [*(x for each in launches for x in input_files(each)), options.chip or ""])
    traces = _traces(launches, Files())
    plan = advised(traces, options.chip, options.cache)
    if options.write and named:
        write_atomically({options.write: _amended(named[1], named[2] or options.func, launches, plan, traces[0])})
    if options.json:
        summary = {"version": JSON_VERSION, "kernel": traces[0].name, "target": traces[0].target.name}
        print(json.dumps(summary | plan_as_json(plan)))
    else:
        print(*plan_lines(f"{traces[0].name} on {traces[0].target}", plan), sep="\n")
        if options.write:
            print(f"Wrote {options.write}.")
    return 0


def _with(options: argparse.Namespace, settings: list[str]) -> argparse.Namespace:
    """These settings take the place of those with their names."""
    from ptojax.cost.chips import chips_of

    def name(setting: str) -> str:
        return setting.removeprefix("%").partition("=")[0]

    launch = copy(options)
    launch.target = implied_target(options, chips_of(options.chip))
    launch.settings = [x for x in options.settings if name(x) not in map(name, settings)]
    for setting in settings:
        if name(setting) != "cores" or "cores" in map(name, options.settings):
            launch.settings.append(setting)
        elif (number := setting.partition("=")[2]).isdecimal() and len(number) < 10:
            launch.cores = int(number)
        else:
            raise PtoError(f"cores must be a whole number, not {number!r}")
    return launch


def _traces(launches: list[argparse.Namespace], files: "Files") -> list["Trace"]:
    from ptojax.cli.kernels import chosen_kernel, traced

    chosen = (chosen_kernel(launch, files=files) for launch in launches)
    return [traced(kernel.on(lowered=False), arguments) for kernel, arguments in chosen]


def _amended(file: str, func: str | None, launches: list[argparse.Namespace], plan: "Plan", trace: "Trace") -> bytes:
    """The new text is itself launched and checked."""
    from ptojax.advice.notation import spelled
    from ptojax.advice.writing import amended_text
    from ptojax.check import races_in
    from ptojax.check.acceptance import judged
    from ptojax.check.memory_effects import effects_of
    from ptojax.cli.kernels import Files
    from ptojax.frontends.asm import parse

    most = launches[0].max_bytes or MAX_SOURCE_BYTES
    edit = partial(amended_text, file=file, change=plan.change, spelled=partial(spelled, trace=trace))
    contents, refusal = edited_source(read_source(file, most), edit), f"cannot amend {file!r} as it is laid out"
    try:
        traces = [x.runnable() for x in _traces(launches, Files(parse(contents, func, max_bytes=len(contents))))]
    except PtoError as error:
        raise PtoError(f"{refusal}, since the result would be faulty: {error._message}") from None
    races = (judged(x for _, x in races_in(each, effects_of(each)).findings).standing for each in traces)
    if plan.cures_all and any(races):
        raise PtoError(f"{refusal}, since the result would have a race")
    return contents
