"""The step engine: memory is NumPy bytes, and computations are compiled calls. It cannot be traced.

A step can run alone, as a copy or as one call. Where that repays compiling it, a block of steps runs as one call, and
so do many trips of a loop.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache, partial
from typing import Any

from numpy.typing import NDArray

from ptojax.engine.step.actions import Placed, perform, placed_actions
from ptojax.engine.step.memory import Memories, access_to
from ptojax.engine.step.progress import reporting as reporting
from ptojax.engine.step.schedule import schedule
from ptojax.engine.step.whole_run import run_whole
from ptojax.errors import PtoError
from ptojax.isa.regions import Memory, Region
from ptojax.isa.steps import Mode
from ptojax.trace.table import Instrs, Row

_MOST_PREPARED = 1 << 14


class Machine:
    def __init__(self, tensors: Mapping[Memory, Any], mode: Mode, refusal: str) -> None:
        """`refusal` is the error to give on meeting a value that JAX is tracing."""
        self._memories = Memories(tensors, refusal, mode.unwritten)
        prepare = partial(placed_actions, mode=mode, memories=self._memories, refusal=refusal)
        self._actions = lru_cache(_MOST_PREPARED)(prepare)

    def run(self, instrs: Instrs, is_last: bool, blocks: Sequence[int] = (), prints: bool = False) -> None:
        """Only the last run prints unasked, reports progress and fuses. After it, only tensors are sure to be right.

        If it is told the block of each core, it may run blocks on several threads.
        """
        if is_last:
            plan = schedule(instrs, partial(self._actions_of, instrs))
            run_whole(plan, self._memories, instrs, blocks)
            return
        for time, row, _, offset in instrs.uses():
            with _blaming(instrs, time):
                for placed in self._actions(row):
                    if prints or not placed.action.step.is_output:
                        perform(placed, offset, self._memories)

    def perform(self, row: Row) -> None:
        """An instruction that is in no trace."""
        for placed in self._actions(row):
            perform(placed, 0, self._memories)

    def tensor(self, memory: Memory) -> NDArray[Any]:
        """It shares no bytes with the array that was given."""
        return self._memories.tensor(memory)

    def read(self, region: Region) -> NDArray[Any]:
        """The valid corner. It may be a view."""
        bits = self._memories.read(self._memories.number(region.memory), access_to(region), 0, region.valid)
        return bits.view(region.dtype.numpy)

    def _actions_of(self, instrs: Instrs, row: int, time: int) -> list[Placed]:
        with _blaming(instrs, time):
            return self._actions(instrs.table.rows[row])


@contextmanager
def _blaming(instrs: Instrs, time: int) -> Iterator[None]:
    try:
        yield
    except PtoError as error:
        raise error._at(instrs[time].source) from None
