"""Takes the choice of what to fuse, and of threads, out of the step engine's hands, and counts its calls."""

from contextlib import contextmanager
from unittest.mock import patch

from ptojax.engine.step import threads
from ptojax.engine.step.calls import Caller


@contextmanager
def fusing(everything):
    """Every block or none, whatever it costs. It gives the number of trips of each fused call so far."""
    trips, run = [], Caller.run
    with (
        patch("ptojax.engine.step.whole_run.worth_fusing", lambda programs, _: [*programs] if everything else []),
        patch("ptojax.engine.step.fusion._FEWEST_HOT_VISITS", 2),
        patch.object(Caller, "run", lambda caller, visits: trips.append(len(visits)) or run(caller, visits)),
    ):
        yield trips


@contextmanager
def threading_blocks(most=3, after=0):
    """Wherever blocks are independent, once that part of a launch has run. It gives each launch's number of threads."""
    counts = []
    with patch.multiple(
        "ptojax.engine.step.whole_run",
        _CHECKPOINTS=[after],
        usable_cores=lambda: most,
        worth_threads=lambda *_: True,
        run_at_once=lambda walks, report: counts.append(len(walks)) or threads.run_at_once(walks, report),
    ):
        yield counts
