"""What the commands share."""

import argparse
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches

from rich import box
from rich.console import Console
from rich.progress import Progress
from rich.table import Table

from ptojax.errors import PtoError


def integer(least: int, most: int) -> Callable[[str], int]:
    """An argparse type."""

    def parse(text: str) -> int:
        try:
            if least <= int(text) <= most:
                return int(text)
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"must be a whole number from {least} to {most}, not {text!r}")

    return parse


def unknown(kind: str, name: str, known: Iterable[str], advice: str) -> PtoError:
    guesses = get_close_matches(name, list(known), n=1)
    return PtoError(f"unknown {kind} {name!r}; {f'did you mean {guesses[0]}? Otherwise ' if guesses else ''}{advice}")


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int) -> None:
    """Columns after the first `text_columns` are aligned as numbers."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for position, heading in enumerate(headings):
        table.add_column(heading, justify="left" if position < text_columns else "right", no_wrap=True)
    for row in rows:
        table.add_row(*row)
    Console(markup=False, highlight=False, width=400).print(table)  # a narrow terminal must wrap figures, not cut them


@contextmanager
def progress(title: str, total: int) -> Iterator[Callable[[int], None]]:
    """A bar on a terminal. Elsewhere, a line as the work starts."""
    console = Console(stderr=True)
    if not console.is_interactive:
        print(title, file=sys.stderr, flush=True)
        yield lambda done: None
        return
    with Progress(console=console, transient=True) as bar:
        task = bar.add_task(title, total=total)
        yield lambda done: bar.advance(task, done)
