"""A trace as a graph of batches of values. The plan holds no data, so it keys the compiled code."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from ptojax.errors import SourceLine
from ptojax.isa.regions import Axis, Pair, Region
from ptojax.isa.steps import Bound
from ptojax.numerics.dtypes import DType


class Input(NamedTuple):
    """A tensor, by its position among the inputs."""

    position: int


class Numbers(NamedTuple):
    """A scalar operand, by position among the inputs: one input for each member of a group, or one for all."""

    positions: tuple[int, ...]
    is_stacked: bool
    """Whether the one input has an entry for each member."""
    dtype: DType
    """What the step takes. A traced input may be wider."""


@dataclass(frozen=True)
class Size:
    """Run-time integers, by position among the sizes: one that members share, or one for each.

    It is no tuple, since it must not equal a pair of fixed counts.
    """

    position: int
    members: int = 1


Count: TypeAlias = int | tuple[int, ...] | Size
"""One number for all members, or one for each."""


class View(NamedTuple):
    """A region of a canvas, a flat stretch of memory. `base` is in bytes."""

    base: int
    dtype: DType
    axes: tuple[Axis, Axis]
    origin: Pair
    box: Pair
    form: Literal["rows", "columns", "scattered"]
    """Whether rows are contiguous, evenly spaced and apart, or columns are."""
    wraps: bool
    """Whether those lines run over the edge of the canvas, taken as a grid of them."""
    valid: tuple[Count, Count] | None = None
    """None if the whole box is valid. Of a piece with `tiles`, it speaks of them all together."""
    shifts: tuple[int, ...] = ()
    """If several members lie on one canvas, how many bytes past `base` each does."""
    tiles: Pair | None = None
    """Or, if they lie edge to edge in address order, how many there are across the lines and along them."""

    @classmethod
    def of(cls, region: Region, first_byte: int) -> "View":
        """On a canvas that starts at `first_byte` of the region's memory."""
        form: Literal["rows", "columns"] = "rows" if region.is_row_major else "columns"
        lines, size = region if form == "rows" else region.T, region.dtype.size
        pitch, length = lines.axes[0].stride, lines.valid[1] * size
        if lines.is_row_major and pitch < length and lines.valid[0] == 1 and not lines.origin[0]:
            pitch = lines.box[1] * size  # a lone line may come with any pitch
        if not lines.is_row_major or pitch < max(length, 1):
            return cls(
                region.base - first_byte, region.dtype, region.axes, region.origin, region.box, "scattered", False
            )
        axes = (Axis(pitch), Axis(size)) if form == "rows" else (Axis(size), Axis(pitch))
        wraps = (region.start - first_byte) % pitch + length > pitch
        return cls(region.base - first_byte, region.dtype, axes, region.origin, region.box, form, wraps)

    @property
    def T(self) -> "View":
        """The same bytes, with rows as columns and columns as rows."""
        flipped = {name: getattr(self, name)[::-1] for name in ("axes", "origin", "box")}
        return self._replace(
            **flipped, form="rows" if self.form == "columns" else "columns", valid=self.valid and self.valid[::-1]
        )


INPUTS = -1
"""Stands for a group whose results are the inputs."""


class Pick(NamedTuple):
    """One result of some members of an earlier group or loop."""

    group: int
    result: int
    among: int
    """How many members that result has."""
    members: tuple[int, ...] | Size

    @property
    def width(self) -> int:
        return self.members.members if isinstance(self.members, Size) else len(self.members)


class Piece(NamedTuple):
    """A value, and where it was written."""

    pick: Pick
    view: View


class Stretch(NamedTuple):
    """A part of a tensor that serves as a canvas, in the canvas's units. It moves from trip to trip."""

    start: Count
    length: int


class Pile(NamedTuple):
    """Pieces that are laid on a tensor again and again. Their picks and starts run through the trips in turn."""

    trips: int
    pieces: tuple[Piece, ...]
    stretches: tuple[Stretch, ...]


class Read(NamedTuple):
    view: View
    pieces: tuple[Piece | Pile, ...]
    """In the order in which to lay them down."""
    unit: DType
    """The canvas's type: that of the view, which keeps gradients, unless some piece would split an element."""
    canvas: Input | int | None
    """What lies under the pieces: a tensor, which the members share, or so many bytes of poison for each of them. None
    if the one piece holds what is read."""
    stretch: Stretch | None = None
    """None if the views are on the whole tensor."""


class Group(NamedTuple):
    """Steps that apply one function to values from the same groups, and so can run as one."""

    members: int
    function: Bound | None
    reads: tuple[Read | Numbers, ...]
    sizes: tuple[Count, ...]
    box: Pair
    """Of the first write."""
    is_lanewise: bool
    is_piecewise_constant: bool
    refusal: str | None
    source: SourceLine
    """Of the first member."""


@dataclass(frozen=True)
class Shared:
    """What every trip of a loop is given."""

    source: Pick | Input | Numbers


@dataclass(frozen=True)
class Sliced:
    """What is dealt out to the trips, in equal parts."""

    source: Pick | Numbers


@dataclass(frozen=True)
class Carried:
    """What a trip takes from an earlier one."""

    first: tuple[Pick, ...]
    """From outside, for as many trips as it looks back."""
    next: Pick
    """From the body."""


class Output(NamedTuple):
    """What each trip leaves for readers after the loop, as some of `members` members."""

    pick: Pick
    members: int
    box: Pair
    dtype: DType
    offset: Count | None
    """Where they go, over whatever earlier trips left there. None if they follow one another."""


class Loop(NamedTuple):
    """Groups that run again and again. They are numbered afresh, and have inputs and run-time sizes of their own."""

    trips: int
    inputs: tuple[Shared | Sliced | Carried, ...]
    sizes: range
    """Which of the plan's sizes are dealt out to the trips."""
    groups: tuple[Group, ...]
    results: tuple[Output, ...]

    def picks_from_body(self) -> list[Pick]:
        return [*(x.next for x in self.inputs if isinstance(x, Carried)), *(result.pick for result in self.results)]


class Plan(NamedTuple):
    groups: tuple[Group | Loop, ...]
    results: tuple[tuple[Read, tuple[int, ...]], ...]


def names_read(reader: Group | Loop | Read | Pile | Piece | Pick | Numbers | Input) -> Iterator[tuple[int, int]]:
    """The group and the result of each value that it takes."""
    if isinstance(reader, Pick):
        yield reader.group, reader.result
    elif isinstance(reader, Input | Numbers):
        yield from ((INPUTS, position) for position in (reader if isinstance(reader, Input) else reader.positions))
    else:
        yield from (name for part in _parts(reader) for name in names_read(part))


def _parts(reader: Group | Loop | Read | Pile | Piece) -> Iterable[Read | Pile | Piece | Pick | Numbers | Input]:
    match reader:
        case Group():
            return reader.reads
        case Loop():
            return (part for x in reader.inputs for part in (x.first if isinstance(x, Carried) else [x.source]))
        case Piece():
            return [reader.pick]
        case Read(canvas=Input() as tensor):
            return [tensor, *reader.pieces]
    return reader.pieces
