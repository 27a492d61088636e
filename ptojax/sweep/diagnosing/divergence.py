"""Finds the first divergence: the instruction at which two kernels, or a kernel and its lowering, begin to differ.

Both run on the step engine, keeping every result. From the store of a lane on which they differ, the search goes back
through the instructions that fed it, for as long as the other side did not compute the same.
"""

from collections.abc import Callable, Mapping, Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ptojax.engine.step import Machine
from ptojax.errors import text_of
from ptojax.isa.effects import steps_of
from ptojax.isa.regions import GLOBAL, Memory, Region, round_up
from ptojax.isa.vf.call import VF
from ptojax.isa.vf.record import RegInstr
from ptojax.launch.kernel import Kernel
from ptojax.sweep.base.compare import bits_of
from ptojax.trace.table import Instr, Instrs
from ptojax_lowering import lower

MAX_BYTES = 1 << 29
"""Of one side's results."""
_WORD = 8


class ResultsTooLarge(Exception):
    pass


class _Event(NamedTuple):
    """An instruction that writes something."""

    position: int
    instr: Instr
    parts: Instrs
    """What ran in its place."""
    boxes: list[Any]
    results: list[NDArray[Any]]
    sources: set[int]
    """The events whose results it reads."""


class Execution:
    """One side's run, with the result of every instruction."""

    def __init__(self, label: str, kernel: Kernel, arguments: Mapping[str, Any]) -> None:
        launch, self.label = kernel.on(lowered=False)._launch((), dict(arguments)), label
        self.events: list[_Event] = []
        self._machine, self._writers = Machine(launch._tensors, launch._mode, ""), dict[Memory, NDArray[np.int32]]()
        kept = 0
        for position, instr in enumerate(launch.trace.instrs, 1):
            alone = launch.trace.instrs[position - 1 : position]
            parts = lower(alone, launch.trace.target) if kernel._options.lowered else alone
            self._machine.run(parts, is_last=False)
            steps = [step for step in steps_of(instr.op, instr.operands, launch._mode) if not step.writes_poison]
            if writes := [region for step in steps for region in step.writes if all(region.valid)]:
                reads = [region for step in steps for region in step.reads if isinstance(region, Region)]
                self._add(position, instr, parts, reads, writes)
                if (kept := kept + sum(result.nbytes for result in self.events[-1].results)) > MAX_BYTES:
                    raise ResultsTooLarge

    def _add(self, position: int, instr: Instr, parts: Instrs, reads: list[Region], writes: list[Region]) -> None:
        written = (region for region in reads if region.memory in self._writers and all(region.valid))
        sources = {int(event) for x in written for event in np.unique(self._bytes(x)[x.touched()])} - {-1}
        for region in writes:
            self._bytes(region)[region.touched()] = len(self.events)
        results = [bits_of(self._machine.read(region)).copy() for region in writes]
        boxes = [(region.dtype, region.memory.space == GLOBAL or region.box) for region in writes]
        self.events.append(_Event(position, instr, parts, boxes, results, sources))

    def _bytes(self, region: Region) -> NDArray[np.int32]:
        """For each byte that the region spans, the event that last wrote it, or -1."""
        writers = self._writers.get(region.memory, np.zeros(0, np.int32))
        if len(writers) < region.end:
            growth = max(region.end, region.memory.size) - len(writers)
            writers = self._writers[region.memory] = np.pad(writers, (0, growth), constant_values=-1)
        return writers[region.start : region.end]

    @property
    def stored(self) -> dict[str, NDArray[Any]]:
        return {str(x.owner): bits_of(self._machine.tensor(x)) for x in self._writers if x.space == GLOBAL}

    def first_diverging(self, tensor: str, byte: int, is_shared: Callable[[int], bool]) -> int | None:
        """None if nothing wrote that byte of the tensor."""
        tensors = {memory.owner: writers for memory, writers in self._writers.items() if memory.space == GLOBAL}
        if (last := int(tensors[tensor][byte]) if tensor in tensors else -1) < 0:
            return None
        diverging, unvisited = {last}, [last]
        while unvisited:
            earlier = [event for event in self.events[unvisited.pop()].sources - diverging if not is_shared(event)]
            diverging.update(earlier)
            unvisited += earlier
        return min(diverging)


def first_divergence(
    ours: Execution, theirs: Execution, output: str, lane: tuple[int, ...]
) -> list[dict[str, Any]] | None:
    """What each side does there. None if they store the same."""
    if not (place := _place(ours.stored, theirs.stored, output, lane)):
        return None
    if [event.boxes for event in ours.events] == [event.boxes for event in theirs.events]:

        def is_alike(number: int) -> bool:
            return all(map(np.array_equal, ours.events[number].results, theirs.events[number].results))

        found = [side.first_diverging(*place, is_alike) for side in (ours, theirs)]
        found = [min((number for number in found if number is not None), default=None)] * 2
    else:
        found = [a.first_diverging(*place, _occurs_in(b, a.events)) for a, b in ((ours, theirs), (theirs, ours))]
    mine, other = (None if at is None else x.events[at] for x, at in zip((ours, theirs), found, strict=True))
    return [{"side": ours.label} | _described(mine, other), {"side": theirs.label} | _described(other, mine)]


def _place(
    ours: Mapping[str, Any], theirs: Mapping[str, Any], output: str, lane: tuple[int, ...]
) -> tuple[str, int] | None:
    """A tensor and a byte of it: the failing lane's if the output is a whole tensor, else the first to differ."""
    tensor = ours.get(output, theirs.get(output))
    is_tensor = tensor is not None and len(lane) == tensor.ndim
    if is_tensor and (output not in ours or output not in theirs or ours[output][lane] != theirs[output][lane]):
        return output, tensor.itemsize * sum(index * prod(tensor.shape[axis + 1 :]) for axis, index in enumerate(lane))
    for name in (name for name in ours if name in theirs and ours[name].shape == theirs[name].shape):
        if len(lanes := np.flatnonzero(ours[name] != theirs[name])):
            return name, int(lanes[0]) * ours[name].itemsize
    return None


def _occurs_in(other: Execution, events: Sequence[_Event]) -> Callable[[int], bool]:
    """For kernels that are built differently: whether the other side computed every eight bytes of an event's rows."""
    known = np.unique(np.concatenate([np.zeros(1, np.uint64), *map(_words, other.events)]))

    def occurs(number: int) -> bool:
        words = _words(events[number])
        return bool((known[np.searchsorted(known, words).clip(max=len(known) - 1)] == words).all())

    return occurs


def _words(event: _Event) -> NDArray[np.uint64]:
    rows = (result.view(np.uint8) for result in event.results)
    padded = (np.pad(x, ((0, 0), (0, round_up(x.shape[1], _WORD) - x.shape[1]))) for x in rows)
    return np.concatenate([x.view(np.uint64).ravel() for x in padded])


def _described(event: _Event | None, other: _Event | None) -> dict[str, Any]:
    if event is None:
        return {"instruction": None}
    inner = other and _register_instruction(event, other)
    name, source = (inner.mnemonic, inner.source) if inner else (event.instr.op.name, event.instr.source)
    code = text_of(source).strip()[:200]
    described = {"instruction": name, "position": event.position, "source": str(source), "code": code}
    if event.parts[0][:2] == event.instr[:2]:
        return described
    parts = (
        [x.mnemonic for x in part.operands.program.instructions if not inner or x.source == source]
        if part.op is VF
        else [part.op.name]
        for part in event.parts
    )
    return described | {"lowered_to": list(dict.fromkeys(name for names in parts for name in names))}


def _register_instruction(event: _Event, other: _Event) -> RegInstr | None:
    """Results inside a vector function are not kept, so this is the first at which the two programs differ."""
    if event.instr.op is not VF or other.instr.op is not VF:
        return None
    ours, *forms = (x.operands.program.instructions for x in (event.instr, other.instr, *event.parts, *other.parts))
    pairs = (pair for theirs in forms for pair in zip(ours, theirs, strict=False))
    return next((a for a, b in pairs if (a.mnemonic, a.function) != (b.mnemonic, b.function)), None)
