"""What `ptojax exec`, the pytest plugin and `install_pypto` choose for a whole process."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TextIO

from ptojax.cost.chips import Chip, chip
from ptojax.targets import DEFAULT, find_target
from ptojax.trace.trace import Trace


@dataclass
class Defaults:
    target: str | None = None
    chip: Chip | None = None
    watches: tuple[Any, ...] = ()
    terminal: TextIO | None = None
    """Where long launches show their progress."""
    inspect: Callable[[Trace], None] | None = None
    """Is given the trace of each launch in place, before it runs."""

    @property
    def device(self) -> Chip:
        """The chip that host code sees. A target that is no chip passes for the default one."""
        is_chip = self.target is not None and find_target(self.target).capacity is not None
        return self.chip or chip(None, self.target if is_chip else DEFAULT.name)


DEFAULTS = Defaults()
