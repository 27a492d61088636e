"""Takes the choice of what to fuse out of the step engine's hands, and counts its calls."""

from contextlib import contextmanager
from unittest.mock import patch

from ptojax.engine.step.calls import Caller


@contextmanager
def fusing(everything):
    """Every block or none, whatever it costs. It gives the number of trips of each fused call so far."""
    trips, run = [], Caller.run
    with (
        patch("ptojax.engine.step.worth_fusing", lambda programs, _: [*programs] if everything else []),
        patch("ptojax.engine.step.fusion._FEWEST_HOT_VISITS", 2),
        patch.object(Caller, "run", lambda caller, visits: trips.append(len(visits)) or run(caller, visits)),
    ):
        yield trips
