"""A label for each byte of one on-chip memory."""

from functools import reduce
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ptojax.isa.regions import Region

Labels: TypeAlias = NDArray[np.uint16]
"""For each byte or element, 0 if all that it is made of was written, or else a number for what was not."""
NEVER_WRITTEN = 1


class Shadow:
    def __init__(self, size: int) -> None:
        self._labels: Labels = np.full(size, NEVER_WRITTEN, np.uint16)
        self._known: dict[Region, list[tuple[tuple[slice, slice], Labels]]] = {}

    def stretch(self, start: int, stop: int) -> Labels:
        """A view. The memory grows as it is reached."""
        if (missing := stop - len(self._labels)) > 0:
            self._labels = np.pad(self._labels, (0, max(missing, len(self._labels))), constant_values=NEVER_WRITTEN)
            self._known.clear()
        return self._labels[start:stop]

    def is_clean(self, region: Region) -> bool:
        return not any(np.count_nonzero(view) for _, view in self._views(region))

    def read(self, region: Region) -> Labels:
        """For each element of the valid corner, the greatest of its bytes' labels."""
        labels = np.zeros(region.valid, np.uint16)
        for where, view in self._views(region):
            labels[where] = reduce(np.maximum, np.moveaxis(view, -1, 0)).reshape(labels[where].shape)
        return labels

    def fill(self, region: Region, label: int) -> None:
        for _, view in self._views(region):
            view.fill(label)

    def write(self, region: Region, labels: Labels) -> None:
        for where, view in self._views(region):
            part = np.broadcast_to(labels, region.valid)[where].reshape(view.shape[:-1])
            for byte in range(region.dtype.size):  # much quicker than broadcasting along so short an axis
                view[..., byte] = part

    def _views(self, region: Region) -> list[tuple[tuple[slice, slice], Labels]]:
        """The region's blocks, with one more axis for an element's bytes."""
        if (views := self._known.get(region)) is None:
            blocks, span = region.blocks()
            labels, unit = self.stretch(0, region.base + span), self._labels.itemsize
            views = self._known[region] = []
            for where, shape, offset, strides in blocks:
                start, steps = unit * (region.base + offset), [unit * stride for stride in (*strides, 1)]
                views.append((where, np.ndarray((*shape, region.dtype.size), np.uint16, labels, start, steps)))
        return views
