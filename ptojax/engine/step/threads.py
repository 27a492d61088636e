"""Runs walks at once. Compiled code lets go of Python's interpreter lock, so their arithmetic overlaps."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from threading import Event

import jax

from ptojax.engine.step.walk import Walk
from ptojax.numerics.settings import usual_settings

_SECONDS_BETWEEN_REPORTS = 0.2


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_at_once(walks: Sequence[Walk], report: Callable[[], None]) -> None:
    """Of several errors, it raises the one that a single thread would have met first."""
    abandoned, device = Event(), jax.config.jax_default_device  # type: ignore[attr-defined]

    def run(walk: Walk) -> None:
        with usual_settings(), jax.default_device(device):
            walk.run(lambda: not abandoned.is_set())

    with ThreadPoolExecutor(len(walks)) as pool:
        try:
            futures = {walk: pool.submit(run, walk) for walk in walks}
            while wait(futures.values(), _SECONDS_BETWEEN_REPORTS).not_done:
                report()
        finally:
            abandoned.set()
    for walk in sorted(walks, key=lambda walk: walk.time):
        futures[walk].result()
