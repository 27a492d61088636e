"""Whether a read can take its elements straight from the value of an earlier write, without going through memory."""

from functools import lru_cache
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ptojax.engine.step.memory import Access
from ptojax.isa.regions import Region


class Selection(NamedTuple):
    """Rows of a value that is taken flat: where the first starts, and how far apart they are."""

    start: int
    pitch: int
    is_turned: bool = False
    """They are the columns of what is read."""


Meeting: TypeAlias = Selection | Literal["tangled"] | None
"""None if the two share no byte. They are tangled if they may, in any other way than a selection can say."""


def meeting(read: Access, write: Access, distance: int = 0) -> Meeting:
    """`distance` is how much further the read is moved than the write."""
    if read.start + distance >= write.end or write.start >= read.end + distance:
        return None
    return _meeting(read, write, distance)


@lru_cache(maxsize=1 << 14)
def _meeting(read: Access, write: Access, distance: int) -> Meeting:
    base = read.region.base + distance - write.region.base
    return _of_regions(read.region._replace(base=base), write.region._replace(base=0), write.is_global)


@lru_cache(maxsize=4096)
def _of_regions(read: Region, write: Region, may_overlap_itself: bool) -> Meeting:
    if _lie_side_by_side(read, write) or _lie_side_by_side(read.T, write.T):
        return None
    if read.dtype.size != write.dtype.size:
        return "tangled"
    wanted, written = _addresses(read), _addresses(write)
    if may_overlap_itself and not (_ascend(written, write.dtype.size) or _ascend(written.T, write.dtype.size)):
        return "tangled"
    held = np.full(write.box, written.min() - (1 << 40))
    held[: write.valid[0], : write.valid[1]] = written
    return _rows_in(held, wanted, False) or _rows_in(held, wanted.T, True) or "tangled"


def _lie_side_by_side(a: Region, b: Region) -> bool:
    """Whether they take different columns of one matrix."""
    pitch = a.axes[0].stride
    if not (a.is_row_major and b.is_row_major and 0 < pitch == b.axes[0].stride):
        return False
    return b.valid[1] * b.dtype.size <= (a.start - b.start) % pitch <= pitch - a.valid[1] * a.dtype.size


def _addresses(region: Region) -> NDArray[np.int64]:
    down, across = (
        x.offset(first + np.arange(n)) for x, first, n in zip(region.axes, region.origin, region.valid, strict=True)
    )
    addresses: NDArray[np.int64] = region.base + down[:, None] + across
    return addresses


def _ascend(addresses: NDArray[np.int64], size: int) -> bool:
    return bool((np.diff(addresses.ravel()) >= size).all())


def _rows_in(held: NDArray[np.int64], wanted: NDArray[np.int64], is_turned: bool) -> Selection | None:
    flat, (rows, columns) = held.ravel(), wanted.shape
    start = int(np.argmax(flat == wanted[0, 0]))
    pitch = int(np.argmax(flat == wanted[1, 0])) - start if rows > 1 else max(held.shape[1], columns)
    if pitch < columns or start + (rows - 1) * pitch + columns > len(flat):
        return None
    picked = flat[start + pitch * np.arange(rows)[:, None] + np.arange(columns)]
    return Selection(start, pitch, is_turned) if (picked == wanted).all() else None
