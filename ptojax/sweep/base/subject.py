"""What running, shrinking and replaying ask of a sweep, whether it is built in or a user's."""

import re
import shlex
from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import count
from math import gcd, prod
from typing import Any, Literal, NamedTuple, TypeAlias

from numpy.typing import NDArray

from ptojax.errors import PtoError
from ptojax.launch.kernel import Kernel
from ptojax.launch.launch import Engine
from ptojax.sweep.base.arrays import Arrays, Shape, host_arguments, written_by
from ptojax.sweep.base.compare import Comparison
from ptojax.sweep.base.origins import Origin, users_code
from ptojax.sweep.base.tally import Tally
from ptojax.targets import Target
from ptojax.trace.trace import Trace

MAX_CASES = 2**32
MOST_SAVED = 8
"""Of a sweep's groups of failures, so many have a case shrunk and saved."""
Task: TypeAlias = Literal["compare", "compare and digest", "digest", "check"]
"""A digest of the inputs and the reference's results shows later, without the kernel, whether they have changed."""


class RunConfig(NamedTuple):
    """One way to run a sweep's kernel: on a target, by the direct meaning or by the lowering."""

    target: Target
    lowered: bool

    def __str__(self) -> str:
        return f"{self.target} {'lowered' if self.lowered else 'direct'}"

    def apply(self, kernel: Kernel, engine: Engine) -> Kernel:
        return kernel.on(self.target.name, engine=engine, lowered=self.lowered)


class Job(NamedTuple):
    subject: "Subject"
    cases: range
    seed: int
    chunk: int | None = None
    """The most cases to run at once, if not as many as suit the processor's cache."""
    task: Task = "compare"
    keeps_going: bool = False
    """An error counts against the cases that raise it, and does not end the job."""
    stages: tuple[int, ...] = ()
    """How many cases it had each time before it was extended. Those run first, in the order that they had then."""

    def command_for(self, case: int, with_check: bool = False) -> str:
        """How to run that case alone."""
        subject, origin = self.subject, self.subject.origin
        if origin is None:
            return f".run(cases=1, seed={self.seed}, first={case}{', check=True' * with_check})"
        name = origin.name if origin.file is None else f"{origin.file}:{origin.name}"
        words = ["ptojax", "sweep", f"./{name}" if name.startswith("-") else name]
        words += ["--seed", str(self.seed), "--first", str(case), "--cases", "1"]
        if len(subject.chosen_targets) == 1:
            words += ["--target", subject.chosen_targets[0].name]
        return shlex.join(words + ["--check"] * with_check)


class Variant(ABC):
    """A sweep at one value of each axis. But for `run`, its methods take and give the NumPy arrays of one case."""

    number: int = 0
    settings: Mapping[str, str] = {}
    """The value of each axis, as text."""
    kernel: Kernel
    reference_kernel: Kernel | None = None
    """The reference, if that is a kernel."""
    arguments: Mapping[str, Any]
    """The kernel's, with a `ShapeDtypeStruct` for each input and output."""
    valid: Mapping[str, Shape] = {}
    """For some outputs, the corner outside which nothing may be written."""
    configs: Sequence[RunConfig]
    """Without those that are skipped."""
    comparison: Comparison = Comparison()
    lanes: int
    """How much work a case is."""
    most_at_once: int = 1024

    @property
    def refusals(self) -> Mapping[RunConfig, PtoError]:
        """The configurations in which every case raises an error."""
        return {}

    @property
    def working_configs(self) -> list[RunConfig]:
        return [config for config in self.configs if config not in self.refusals]

    @property
    def is_steered(self) -> bool:
        """Whether its instructions may differ from case to case."""
        return False

    @abstractmethod
    def run(self, job: Job, cases: range, size: int) -> Tally:
        """Run and compare one chunk of this variant's cases. All its chunks are compiled for `size` of them."""

    @abstractmethod
    def draw(self, seed: int, case: int) -> Arrays:
        """The inputs."""

    @abstractmethod
    def expected(self, inputs: Arrays) -> Arrays: ...

    @abstractmethod
    def compared(self, written: Arrays) -> Arrays:
        """What stands against `expected`, from what the kernel returned."""

    @abstractmethod
    def simplest(self, name: str) -> NDArray[Any]:
        """Simple values that any element of an input may have, the plainest first. There may be none."""

    def inputs_at_lane(self, inputs: Arrays, output: str, lane: Shape) -> dict[str, Any] | None:
        """The elements of the inputs that feed one lane of an output, if that is known without trying."""
        return None

    def digest(self, seed: int, cases: range) -> int:
        """What `run` puts in its tally, if asked to. A built-in sweep cannot change, so it needs none."""
        return 0

    def domain(self, name: str) -> Hashable:
        """Equal in two variants if elements of an input in one may stand in the other."""
        return None

    def launches(self, inputs: Arrays) -> list[tuple[Kernel, dict[str, Any]]]:
        """Each configured kernel with its arguments, and last the reference, if that is a kernel."""
        return [self.launch(inputs, config) for config in self.configs]

    def launch(self, inputs: Arrays, config: RunConfig, engine: Engine = "step") -> tuple[Kernel, dict[str, Any]]:
        return config.apply(self.kernel, engine), host_arguments(self.arguments, inputs)

    def trace(self, inputs: Arrays, config: RunConfig) -> Trace:
        kernel, arguments = self.launch(inputs, config)
        with users_code():
            return kernel.trace(**arguments)

    def result(self, inputs: Arrays, config: RunConfig, engine: Engine) -> Arrays:
        return self.compared(written_by(*self.launch(inputs, config, engine)))


class Subject(ABC):
    """A sweep made ready for one run, over which it keeps its compiled code."""

    name: str
    axes: Mapping[str, Sequence[Any]] = {}
    texts: Mapping[str, Sequence[str]] = {}
    """The axes' values, as text that tells them apart."""
    chosen_targets: Sequence[Target] = ()
    """In place of those that the sweep names."""
    configs: Sequence[RunConfig]
    """With any that are skipped."""
    comparison: Comparison = Comparison()
    cases: int
    """How many to run by default."""
    is_checked: bool = False
    """Whether it asks for its traces to be checked."""
    max_cases: int = MAX_CASES
    origin: Origin | None
    """Where another process finds it."""

    @abstractmethod
    def variant(self, number: int) -> Variant:
        """Variants are numbered as the product of the axes is ordered."""

    def variant_if_any(self, number: int) -> Variant | None:
        """None if making it raises an error."""
        with suppress(PtoError):
            return self.variant(number)
        return None

    def refuse_if_vacuous(self) -> None:  # noqa: B027
        """Raise if it could pass without checking what it seems to."""

    @property
    def skipped(self) -> Mapping[int, Collection[Target | None]]:
        """By variant, the targets that are left out. None stands for all, if the target was not asked about."""
        return {}

    def is_left_out(self, number: int) -> bool:
        """On every target."""
        return False

    @property
    def targets(self) -> list[str]:
        return list(dict.fromkeys(config.target.name for config in self.configs))

    @property
    def combinations(self) -> int:
        return prod(map(len, self.axes.values()))

    @property
    def variants(self) -> int:
        """How many combinations the cases take."""
        return len(self._order)

    def number_of(self, case: int) -> int:
        """Consecutive cases take every variant in turn, in an order that spreads even a few over all the axes."""
        return self._order[case % len(self._order)]

    def variant_of(self, case: int) -> Variant:
        return self.variant(self.number_of(case))

    def positions(self, number: int) -> dict[str, int]:
        """Where a variant lies on each axis."""
        return {axis: number // step % len(self.axes[axis]) for axis, step in self._steps.items()}

    def settings_of(self, number: int) -> dict[str, str]:
        return {axis: self.texts[axis][position] for axis, position in self.positions(number).items()}

    def whereabouts(self, number: int, case: int | None) -> str:
        """What an error's message gains: `(in sweep mine, case 3, rows=8)`."""
        settings = (f"{axis}={value}" for axis, value in self.settings_of(number).items())
        return f"(in sweep {', '.join([self.name, *([] if case is None else [f'case {case}']), *settings])})"

    def variant_at(self, positions: Mapping[str, int]) -> Variant:
        return self.variant(sum(positions[axis] * step for axis, step in self._steps.items()))

    @cached_property
    def _steps(self) -> dict[str, int]:
        lengths = list(map(len, self.axes.values()))
        return {axis: prod(lengths[position + 1 :]) for position, axis in enumerate(self.axes)}

    @cached_property
    def _order(self) -> list[int]:
        total = self.combinations
        stride = next(stride for stride in count(int(0.618 * total)) if gcd(stride, total) == 1)
        return [number for turn in range(total) if not self.is_left_out(number := turn * stride % total)]


def setting_text(value: Any) -> str:
    """An axis's value, in the same words in every process."""
    return re.sub(r" at 0x[0-9a-fA-F]+", "", str(getattr(value, "__name__", value)))
