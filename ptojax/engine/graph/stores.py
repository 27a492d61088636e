"""Where the members of a group read a tensor, and the batches in which the writes that they see are laid on it."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from ptojax.engine.graph.cells import may_overlap_itself
from ptojax.engine.graph.coalescing import coalesce
from ptojax.engine.graph.flow import ReachingWrites
from ptojax.engine.graph.history import Write
from ptojax.engine.graph.plan import View
from ptojax.isa.regions import Pair, Region, round_up
from ptojax.numerics.dtypes import DType

_MOST_STORE_SHAPES = 8
"""Stores of one valid shape are laid down row by row. With more shapes than this, all go element by element."""


class Placing(NamedTuple):
    """Where some windows lie on a canvas."""

    view: View
    valids: tuple[Pair, ...]
    is_full: bool


class Stores(NamedTuple):
    layers: dict[tuple[int, int], int]
    specialise: bool

    def batches(self, reads: Iterable[ReachingWrites], source_of: Callable[[Write], Hashable]) -> Iterator[list[Write]]:
        """Writes that can be laid on a tensor at once, in an order that keeps the last one on top."""
        writes = sorted({write[:2]: write for read in reads for write in read.writes}.values())
        alike: defaultdict[Hashable, list[Write]] = defaultdict(list)
        for write in sorted(writes, key=lambda write: (self.layers[write[:2]], write.region.base)):
            region = write.region
            layout = (
                write.step if may_overlap_itself(region) else (region.dtype, region.axes, region.origin, region.box)
            )
            alike[self.layers[write[:2]], source_of(write), layout].append(write)
        for batch in alike.values():
            by_shape = defaultdict(list)
            for write in batch:
                by_shape[write.region.valid].append(write)
            is_split = self.specialise and 1 < len(by_shape) <= _MOST_STORE_SHAPES and not coalesce(regions_of(batch))
            yield from by_shape.values() if is_split else [batch]


def regions_of(accesses: Iterable[Write | ReachingWrites]) -> list[Region]:
    return [access.region for access in accesses]


def placing_of(regions: Sequence[Region], first_byte: int) -> Placing:
    """Of regions that each have a canvas of their own, on which they lie alike."""
    valids, box = tuple(region.valid for region in regions), regions[0].box
    return Placing(View.of(regions[0], first_byte), valids, set(valids) == {box})


def placing_of_loads(regions: Sequence[Region], first_byte: int) -> Placing:
    regions = _moved_back(regions, first_byte)
    coalesced = len(regions) > 1 and coalesce(regions)
    return placing_of(regions, 0)._replace(view=coalesced.view) if coalesced else _side_by_side(regions)


def placing_of_stores(regions: Sequence[Region], first_byte: int) -> Placing:
    regions = _moved_back(regions, first_byte)
    if len(regions) > 1 and (coalesced := coalesce(regions)):
        return Placing(coalesced.view, (coalesced.valid,), placing_of(regions, 0).is_full)
    return _side_by_side(regions)


def bytes_under(regions: Sequence[Region], unit: DType) -> range:
    """The stretch of their tensor, in whole units, that holds all valid elements of `regions`."""
    size = regions[0].memory.size
    start = min(region.base for region in regions)
    stop = max(region.base + region.blocks()[1] for region in regions)
    if not 0 <= start < stop <= size:  # an empty window may start anywhere
        return range(size)
    return range(start - start % unit.size, round_up(stop, unit.size))


def _moved_back(regions: Sequence[Region], distance: int) -> Sequence[Region]:
    return [Region(x.memory, x.base - distance, *x[2:]) for x in regions] if distance else regions


def _side_by_side(regions: Sequence[Region]) -> Placing:
    placing = placing_of(regions, 0)
    if len(regions) == 1:
        return placing
    # The form must suit every member, so it is that of the largest valid sizes.
    rows, columns = map(max, zip(*placing.valids, strict=True))
    shared = View.of(regions[0]._replace(base=0, valid=(rows, columns)), 0)
    return placing._replace(view=shared._replace(shifts=tuple(region.base for region in regions)))


class Patch(NamedTuple):
    """All about one operand of a group that reads a tensor, on just the stretch of it that matters."""

    stretch: range
    batches: list[list[Write]]
    loads: Placing
    stores: tuple[Placing, ...]

    @classmethod
    def of(cls, reads: Sequence[ReachingWrites], batches: list[list[Write]], unit: DType) -> "Patch":
        stretch = bytes_under([*regions_of(reads), *regions_of(chain(*batches))], unit)
        stores = tuple(placing_of_stores(regions_of(batch), stretch.start) for batch in batches)
        return cls(stretch, batches, placing_of_loads(regions_of(reads), stretch.start), stores)
