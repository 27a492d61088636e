"""Windows that lie edge to edge are one large window, which needs no indices to be read or written."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ptojax.engine.graph.plan import View
from ptojax.isa.regions import Pair, Region


class Coalesced(NamedTuple):
    view: View
    """Of the first window, with `tiles`."""
    valid: Pair
    """Of them all together."""


def coalesce(regions: Sequence[Region]) -> Coalesced | None:
    """`regions` differ only in their bases and valid sizes, and are in address order."""
    first = regions[0]
    is_turned = not first.is_row_major
    lines = first.T if is_turned else first
    if not lines.is_row_major or any(first.origin):
        return None
    (height, width), pitch, size = lines.box, lines.axes[0].stride, first.dtype.size
    offsets = np.array([region.base - first.base for region in regions])
    valids = np.array([region.valid for region in regions])[:, :: -1 if is_turned else 1]
    across = max(int((offsets < pitch).sum()), 1)
    down, columns = len(regions) // across, int(valids[:across, 1].sum())
    rows = int(valids[::across, 0].sum())
    corners = np.stack(np.divmod(np.arange(len(regions)), across), axis=1) * (height, width)
    is_whole = down * across == len(regions) and columns * size <= pitch
    is_edge_to_edge = (offsets == corners @ (pitch, size)).all()
    if not (is_whole and is_edge_to_edge and (valids == np.minimum((rows, columns) - corners, lines.box)).all()):
        return None
    whole = lines._replace(box=(down * height, across * width), valid=(rows, columns))
    view = View.of(whole, 0)._replace(box=lines.box, tiles=(down, across))
    return Coalesced(view.T, (columns, rows)) if is_turned else Coalesced(view, (rows, columns))
