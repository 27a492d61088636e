"""What `ptojax exec`, the pytest plugin and `install_pypto` choose for a whole process."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, TextIO

from ptojax.cost.chips import Chip, chip
from ptojax.numerics.unwritten import Unwritten
from ptojax.targets import DEFAULT, Target, TargetName, find_target
from ptojax.trace.trace import Trace

if TYPE_CHECKING:
    from ptojax.launch.watching import Watch


@dataclass
class Defaults:
    target: TargetName | None = None
    chip: Chip | None = None
    is_set_by_command: bool = False
    """Then a script's own call of `install_pypto` changes only what it names."""
    unwritten: Unwritten = "poison"
    allows_overread: bool = False
    watches: "tuple[Watch, ...]" = ()
    terminal: TextIO | None = None
    """Where long launches show their progress."""
    inspect: Callable[[Trace], None] | None = None
    """Is given the trace of each launch, before it runs."""
    profile: Callable[[Trace], None] | None = None
    """The same, for the profiler that a script has started, unless the launch has an error."""

    def chip_for(self, target: Target) -> Chip | None:
        """None, which is that target's usual chip, if the chosen one is of another."""
        return self.chip if self.chip and self.chip.target == target.name else None

    @property
    def device(self) -> Chip:
        """The chip that host code sees. A target that is no chip passes for the default one."""
        is_chip = self.target is not None and find_target(self.target).capacity is not None
        return self.chip or chip(None, self.target if is_chip else DEFAULT.name)


DEFAULTS = Defaults()
