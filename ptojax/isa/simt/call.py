"""The instruction that launches threads: which memory they are given, and what can be wrong."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

from ptojax.errors import PtoError
from ptojax.isa.operands import TileRef, Window
from ptojax.isa.record import Instruction, Operands, Rule
from ptojax.isa.regions import GLOBAL, Memory, Region
from ptojax.isa.roles import attribute, scalar, source
from ptojax.isa.simt.machine import Anchor, execute, faults_of, words_of
from ptojax.isa.simt.program import Program
from ptojax.isa.simt.record import MAX_THREADS, signless
from ptojax.isa.steps import Mode, Step, bind
from ptojax.isa.vf.call import end_of
from ptojax.numerics.dtypes import UNSIGNED, DType
from ptojax.targets import Target

Place: TypeAlias = TileRef | Window
SLOTS = "slots"
"""The space in which threads keep values for the core's next launch."""
_MOST_ELEMENTS = 2**31 - 16 * MAX_THREADS


class Span(NamedTuple):
    memory: Memory
    start: int
    end: int


def span_of(place: Place) -> Span:
    return Span(place.memory, place.start, end_of(place) if isinstance(place, TileRef) else place.end)


def named_places(o: Operands) -> Iterator[tuple[str, Place, bool]]:
    """With whether threads write each."""
    for number, (name, place) in enumerate(zip(o.program.places, o.places, strict=True)):
        yield name, place, number in o.program.written


def joined(spans: Sequence[Span]) -> tuple[list[Span], tuple[Anchor, ...]]:
    """The stretches of memory that `spans` make where they overlap, and where each lies in those."""
    stretches: list[Span] = []
    for span in spans:
        while other := next((x for x in stretches if x == span or _overlap(x, span)), None):
            stretches.remove(other)
            span = Span(span.memory, min(span.start, other.start), max(span.end, other.end))
        stretches.append(span)

    def anchor(span: Span) -> Anchor:
        number, found = next((number, x) for number, x in enumerate(stretches) if x == span or _overlap(x, span))
        return Anchor(number, span.start - found.start, span.end - found.start)

    return stretches, tuple(map(anchor, spans))


def _overlap(a: Span, b: Span) -> bool:
    return a.memory == b.memory and max(a.start, b.start) < min(a.end, b.end)


def _buffer_type(program: Program, places: dict[int, Place], stretch: Span) -> DType:
    """The type of all accesses, which keeps gradients, or else words that every access is made of."""
    own = next(iter(places.values())).dtype
    types = {x.dtype for x in program.accesses if x.place in places} or {signless(own)}
    edges = [*(place.start for place in places.values()), stretch.end]
    size = min(*(dtype.size for dtype in types), *(x & -x for x in edges if x), 8)
    if len(types) > 1 or size < (dtype := types.pop()).size:
        return UNSIGNED[size]
    return own if signless(own) is dtype and own.bits == dtype.bits else dtype


def _effects(op: Instruction, o: Operands, mode: Mode) -> Iterator[Step]:
    program, regions = o.program, []
    stretches, anchors = joined([*map(span_of, o.places)])
    for number, stretch in enumerate(stretches):
        places = {position: x for position, x in enumerate(o.places) if anchors[position].buffer == number}
        dtype, (memory, start, end) = _buffer_type(program, places, stretch), stretch
        if (count := (end - start) // dtype.size) > _MOST_ELEMENTS:
            raise PtoError(f"{memory.owner} has over {_MOST_ELEMENTS} elements, the most that threads can be given")
        regions.append(Region.rows(memory, start, dtype, max(end - start, 1), (1, max(count, 1)), (1, count)))
    written = tuple(sorted({anchors[place].buffer for place in program.written}))
    function = bind(execute, program=program, anchors=anchors, written=written, flush=mode.flush)
    writes = tuple(regions[number] for number in written)
    yield Step(function, (*regions, *o.scalars), writes, words_of(o.sizes), faults=faults_of(program))


def _lacks_threads(o: Operands, target: Target) -> str | None:
    return None if target.has_threads else "SIMT is Ascend 950 only; use target a5"


def _misplaced(o: Operands, target: Target) -> str | None:
    for name, place, _ in named_places(o):
        if place.memory.space not in ("vec", GLOBAL, SLOTS):
            return f"{name} must be in vec or global memory, not {place.memory.space}"
    return None


def _wide_atomic(o: Operands, target: Target) -> str | None:
    for x in o.program.accesses:
        if x.op.kind == "atomic" and x.dtype.size == 8 and o.places[x.place].memory.space != GLOBAL:
            return f"{o.program.places[x.place]} must be in global memory for the 64-bit {x.op}"
    return None


SIMT = Instruction(
    name="simt",
    summary="Run a function on each of many threads.",
    operands=(
        attribute("program", "program"),
        source("places", None, None, spaces=(), layouts=()),
        scalar("scalars")._replace(type=None),
        scalar("sizes", kind="integer")._replace(type=None),
    ),
    rules=(
        Rule("threads", "constraint", "The target has SIMT.", _lacks_threads),
        Rule("location", "constraint", "Threads reach only vec and global memory.", _misplaced),
        Rule("wide-atomic", "constraint", "Only global memory has atomics of 64 bits.", _wide_atomic),
    ),
    effects=_effects,
)
