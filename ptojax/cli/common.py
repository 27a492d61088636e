"""What the commands share."""

import argparse
import shlex
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from difflib import get_close_matches
from functools import partial
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.markup import escape
from rich.progress import Progress
from rich.table import Table

from ptojax.errors import PtoError
from ptojax.flags import OVERREAD, add_flags

if TYPE_CHECKING:
    from ptojax.cost.chips import Chip


def integer(least: int, most: int) -> Callable[[str], int]:
    """An argparse type."""

    def parse(text: str) -> int:
        with suppress(ValueError):
            if least <= int(text) <= most:
                return int(text)
        raise argparse.ArgumentTypeError(f"must be a whole number from {least} to {most}, not {text!r}")

    return parse


def add_kernel_arguments(parser: argparse.ArgumentParser, values: str = "a number, a file, or as in 64x64xf16") -> None:
    """Those that `kernels.chosen_kernel` reads."""
    add, limit = parser.add_argument, integer(1, 2**63)
    add(
        "kernel", metavar="KERNEL", help="FILE[:NAME] in .cpp, .pto or .py, a reference kernel such as gemm, or a sweep"
    )
    add("settings", nargs="*", metavar="NAME=VALUE", help=f"an argument: {values}")
    add("--target", metavar="T", help="a2a3, a5 or cpu_sim (default: the kernel's own, else a5)")
    add("--cores", type=int, metavar="N", help="how many cores run it (default: the kernel's own, else 1)")
    add("--func", metavar="NAME", help="which function of the file")
    add("--max-instructions", type=limit, metavar="N", help="stop a longer launch (default: a million)")
    add("--max-bytes", type=limit, metavar="N", help="refuse a larger source file (default: 32 MiB)")
    add_flags(add, OVERREAD)
    for_cpp = partial(add, dest="flags", action="extend", default=[])
    for_cpp(
        "--flags", type=shlex.split, metavar="'...'", help="for C++: --flags='-DN=4 --cce-aicore-arch=dav-c220-vec'"
    )
    for_cpp("-D", type=lambda macro: ["-D", macro], metavar="NAME=VALUE", help="for C++: define a macro")
    for_cpp("-I", type=lambda folder: ["-I", folder], metavar="DIR", help="for C++: look for headers there too")


def add_chip_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--chip", metavar="CHIP", help="910B1 to 910B4, A3, 950, 950PR or a calibration file (default: 910B1 or 950)")
    add(
        "--cache",
        type=str.lower,
        choices=("warm", "cold"),
        default="warm",
        help="warm (the default) is a launch repeated on the same buffers, and cold one after a flush of the L2 cache",
    )


def implied_target(options: argparse.Namespace, offered: Iterable["Chip"]) -> str | None:
    """The one that is given, or else the only one of the chips that `--chip` offers."""
    targets = {chip.target for chip in offered}
    return options.target or (targets.pop() if len(targets) == 1 else None)


def unknown(kind: str, name: str, known: Iterable[str], advice: str) -> PtoError:
    guesses = get_close_matches(name, list(known), n=1)
    return PtoError(f"unknown {kind} {name!r}; {f'did you mean {guesses[0]}? Otherwise ' if guesses else ''}{advice}")


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int) -> None:
    _console().print(_table(headings, rows, text_columns))


def table_text(headings: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int) -> str:
    with (console := _console(color_system=None)).capture() as text:
        console.print(_table(headings, rows, text_columns))
    return text.get().rstrip()


def _console(**settings: Any) -> Console:
    return Console(markup=False, highlight=False, width=400, **settings)  # a narrow terminal must wrap, not cut


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int) -> Table:
    """Columns after the first `text_columns` are aligned as numbers."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for position, heading in enumerate(headings):
        table.add_column(heading, justify="left" if position < text_columns else "right", no_wrap=True)
    for row in rows:
        table.add_row(*row)
    return table


@contextmanager
def progress(title: str, total: int) -> Iterator[Callable[[int], None]]:
    """A bar on a terminal. Elsewhere, a line as the work starts."""
    console = Console(stderr=True)
    if not console.is_interactive:
        print(title, file=sys.stderr, flush=True)
        yield lambda done: None
        return
    with Progress(console=console, transient=True) as bar:
        task = bar.add_task(escape(title), total=total)
        yield lambda done: bar.advance(task, done)
