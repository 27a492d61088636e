"""A bar on a terminal that says how far a long launch has come."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic
from typing import TextIO, TypeAlias

import rich.progress
from rich.console import Console
from rich.markup import escape

Progress: TypeAlias = Callable[[str, int, int], None]
"""Is told the stage, and how much of how much is done."""
PATIENCE = 2.0
"""Seconds for which a launch shows nothing."""


def unseen(stage: str, done: int, total: int) -> None:
    pass


@contextmanager
def shown_on(terminal: TextIO | None, name: str) -> Iterator[Progress]:
    if terminal is None:
        yield unseen
        return
    bar = rich.progress.Progress(
        console=Console(file=terminal), transient=True, redirect_stdout=False, redirect_stderr=False
    )
    task, due = bar.add_task(""), monotonic() + PATIENCE

    def show(stage: str, done: int, total: int) -> None:
        if monotonic() >= due:
            bar.update(task, description=f"{escape(name)}: {stage} {done:,} of {total:,}", completed=done, total=total)
            bar.start()

    try:
        yield show
    finally:
        if bar.live.is_started:
            bar.stop()
