"""What every estimate tells."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from ptojax.cost.chips import LABELS, Chip, Label
from ptojax.cost.trust import ANY_KERNEL, Spread
from ptojax.errors import PtoError
from ptojax.numerics.host import is_traced


class Spent(NamedTuple):
    """The part that one constant has in an estimate."""

    name: str
    label: Label
    value: float
    cycles: float


class Estimate(ABC):
    """`cycles`, `time_us` and `pipes` work on batches and under JAX's transformations. The rest explain one case."""

    chip: Chip

    @property
    @abstractmethod
    def cycles(self) -> Any: ...

    @property
    def time_us(self) -> Any:
        return self.cycles / self.chip.clock_mhz

    @property
    @abstractmethod
    def pipes(self) -> dict[str, Any]:
        """For each pipe that has work, the share of `cycles` for which it is busy, on the core where that is most."""

    @property
    def bottleneck(self) -> str | None:
        """The busiest pipe, unless there is no instruction."""
        self._require_one_case("bottleneck")
        pipes = self.pipes
        return max(pipes, key=pipes.__getitem__, default=None)

    @property
    def constants(self) -> list[Spent]:
        """Where the cycles come from, the most first."""
        self._require_one_case("constants")
        labels, values = self.chip.labels, self.chip.constants
        spent = (
            Spent(name, labels[name], float(values[name]), float(values[name] * count))
            for name, count in self._counts().items()
        )
        return sorted((x for x in spent if x.cycles), key=lambda x: -x.cycles)

    @property
    def basis(self) -> dict[Label, float]:
        """The shares of `cycles` that rest on measured, fitted and assumed constants."""
        spent = self.constants
        return {label: sum(x.cycles / float(self.cycles) for x in spent if x.label == label) + 0.0 for label in LABELS}

    @property
    def assumed_share(self) -> float:
        return self.basis["assumed"]

    @property
    def range_us(self) -> tuple[float, float]:
        """Where a chip's time is likely to lie, by the errors on like cases that the calibration had not seen."""
        factor = self._spread.widened(self.assumed_share)
        return float(self.time_us) / factor, float(self.time_us) * factor

    @property
    def _spread(self) -> Spread:
        known = {x.family: x for x in self.chip._spreads}
        if not (found := known.get(self._family) or known.get(ANY_KERNEL)):
            raise PtoError(f"chip {self.chip.name} has no held-out errors, so its estimates have no range")
        return found

    @property
    @abstractmethod
    def _family(self) -> str: ...

    @abstractmethod
    def _counts(self) -> dict[str, float]:
        """How often each constant is spent, along the path that takes longest."""

    def _is_one_case(self) -> bool:
        return not is_traced(self.cycles) and not np.ndim(self.time_us)

    def _require_one_case(self, name: str) -> None:
        if not self._is_one_case():
            raise PtoError(f"{name} explains one case; a batch, or what JAX is tracing, has cycles, time_us and pipes")

    def __repr__(self) -> str:
        if not self._is_one_case():
            return f"<Estimates on {self.chip.name}>"
        figures = f"{self.cycles:,.0f} cycles, {self.time_us:,.3f} us"
        return f"<Estimate on {self.chip.name}: {figures}, {self.assumed_share:.0%} of it from assumed constants>"
