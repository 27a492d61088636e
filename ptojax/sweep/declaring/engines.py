"""The ways to run one configured kernel over a chunk of cases, and which of them is the quickest."""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from typing import Any

from ptojax.errors import PtoError
from ptojax.launch.kernel import Kernel
from ptojax.sweep.base.arrays import Arrays, host_arguments
from ptojax.sweep.base.origins import users_code
from ptojax.sweep.declaring.batch import Batch
from ptojax.sweep.declaring.recording import Recording

# Times are rough, in units of what one instruction takes in lockstep.
_COMPILING, _PLANNING = 10_000, 3
"""For a whole graph, and for each of its instructions."""
_FEWEST_IN_LOCKSTEP = 4
"""One instruction in lockstep takes as long as so many that the step engine records and fuses."""
_SHORTEST_GRAPH_RUN = 1000
"""Where an index is out of range, a graph gives poison and the step engine raises. Longer runs take the graph."""


class Engines:
    def __init__(
        self, kernel: Kernel, arguments: Mapping[str, Any], inputs: Collection[str], tensors: Hashable
    ) -> None:
        """`tensors` gives the shapes and types."""
        self._kernel, self._arguments, self._inputs, self._tensors = kernel, arguments, inputs, tensors
        self._batches: dict[int, Batch] = {}
        self._outcome: Recording | Exception | None = None
        self.needs_step_engine = kernel._options.unwritten != "poison"

    @property
    def recording(self) -> Recording | None:
        """None if the kernel is faulty or steers by its data, which only the step engine can tell apart."""
        return outcome if isinstance(outcome := self._recorded, Recording) else None

    def refusal(self, draw: Callable[[], Arrays]) -> PtoError | None:
        """The error that it raises whatever its inputs hold, if there is one. `draw` gives any."""
        if not isinstance(without_data := self._recorded, PtoError):
            return None
        try:
            with users_code():
                self._kernel.trace(**host_arguments(self._arguments, draw())).runnable()
        except PtoError as error:
            return without_data if str(error) == str(without_data) else None
        return None

    def in_lockstep(self, inputs: Arrays, cases: int, size: int) -> Arrays:
        assert self.recording
        return self.recording.run(inputs, cases, size)

    def on_graph(self, inputs: Arrays, size: int, is_specialised: bool) -> Arrays:
        kernel = self._kernel.on(engine="graph")
        batch = self._batches.get(size) or Batch(kernel, self._arguments, size, is_specialised, self._tensors)
        return (self._batches.setdefault(size, batch) if is_specialised else batch)(inputs)

    def forget_recording(self) -> None:
        """Those of many variants would keep the garbage collector busy."""
        self._outcome = None

    @property
    def _recorded(self) -> Recording | Exception:
        if (outcome := self._outcome) is None:
            try:
                with users_code():
                    outcome = Recording(self._kernel, self._arguments, self._inputs)
            except Exception as error:  # if it is not for lack of data, the step engine meets it too
                outcome = error
            self._outcome = outcome
        return outcome


def quickest_engine(launches: Sequence[Engines], cases: int, size: int) -> str:
    """For a variant with so many cases, in chunks of `size`."""
    if cases < _FEWEST_IN_LOCKSTEP or not all(recordings := [x.recording for x in launches]):
        return "step"
    if (cases / max(size, _FEWEST_IN_LOCKSTEP) - _PLANNING) * _length(launches) > _COMPILING:
        return "graph"
    return "step" if size < _FEWEST_IN_LOCKSTEP or any(x and x.prints for x in recordings) else "lockstep"


def repays_graph(launches: Sequence[Engines], cases: int) -> bool:
    """Against running so many cases one by one."""
    return (cases - _PLANNING) * _length(launches) > _SHORTEST_GRAPH_RUN


def _length(launches: Sequence[Engines]) -> int:
    return max(x.recording.length for x in launches if x.recording)
