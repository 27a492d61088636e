"""Whether a read can take its elements straight from the value of an earlier write, without going through memory."""

from functools import lru_cache
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ptojax.engine.step.memory import Access
from ptojax.isa.regions import Pair, Region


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
    if may_overlap_itself and not any(_ascend(_addresses(x), x.dtype.size) for x in (write, write.T)):
        return "tangled"
    held, wanted = _held(write), _addresses(read)
    # Going by the boxes first gives a tail the same selection as a full trip.
    whole = _held(write._replace(valid=write.box)), _addresses(read._replace(valid=read.box))
    guesses = (_guess(*each, read.box, is_turned) for each in (whole, (held, wanted)) for is_turned in (False, True))
    return next((x for x in guesses if x and _selects(x, held, wanted)), "tangled")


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


def _held(write: Region) -> NDArray[np.int64]:
    """The address of each element of the box, or one that no read has."""
    held = np.full(write.box, np.iinfo(np.int64).min)
    held[: write.valid[0], : write.valid[1]] = _addresses(write)
    return held


def _guess(held: NDArray[np.int64], wanted: NDArray[np.int64], box: Pair, is_turned: bool) -> Selection | None:
    lines = wanted.T if is_turned else wanted
    start, *second = (int(np.argmax(held == first)) for first in lines[:2, 0])
    guess = Selection(start, second[0] - start if second else max(held.shape[1], box[not is_turned]), is_turned)
    return guess if _selects(guess, held, wanted) else None


def _selects(selection: Selection, held: NDArray[np.int64], wanted: NDArray[np.int64]) -> bool:
    (start, pitch, is_turned), flat = selection, held.ravel()
    rows, columns = (lines := wanted.T if is_turned else wanted).shape
    if pitch < columns or start + (rows - 1) * pitch + columns > len(flat):
        return False
    return bool((flat[start + pitch * np.arange(rows)[:, None] + np.arange(columns)] == lines).all())
