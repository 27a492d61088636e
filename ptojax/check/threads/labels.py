"""Follows unwritten bytes through the threads of a launch. Where data decides, they get the benefit of the doubt."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from ptojax.check.shadow import Labels
from ptojax.check.threads.outline import locate
from ptojax.isa.record import Operands
from ptojax.isa.simt.machine import Anchor
from ptojax.isa.simt.program import ThreadInstr
from ptojax.isa.simt.survey import Fact, Path, Survey


class Labelling(Survey):
    def __init__(
        self,
        o: Operands,
        flush: bool,
        anchors: Sequence[Anchor],
        shadows: Sequence[Labels | None],
        read: Callable[[ThreadInstr, int, int], int],
        stored: Callable[[ThreadInstr, int], None],
    ) -> None:
        """It changes the `shadows` of the buffers, of which global memory has none.

        `read` turns the label that a thread loads into the one that it passes on. `stored` is told what reaches global
        memory.
        """
        super().__init__(o.program, o.sizes, flush)
        self._anchors, self._shadows, self._read, self._stored = anchors, shadows, read, stored

    def access(self, instr: ThreadInstr, path: Path, offset: Fact, stored: Sequence[Fact]) -> Any:
        anchor, loaded = self._anchors[instr.place or 0], np.zeros(len(path.may), np.uint16)
        found, shadow = locate(instr, anchor, path, offset), self._shadows[anchor.buffer]
        given = reduce(np.maximum, (x.label for x in (offset, *stored)), loaded + path.label)
        if shadow is None:
            if stored:
                self._stored(instr, _judged(given, path))
            return loaded
        whole, where = shadow[anchor.start : anchor.end], found.starts[:, None] + np.arange(instr.dtype.size)
        if instr.op.kind != "store":
            loaded[found.known] = shadow[where[found.known]].max(axis=1, initial=0)
            loaded[found.unknown] = whole.min() if len(whole) and found.unknown.any() else 0
            for label in np.unique(loaded[loaded > 0]).tolist():
                loaded[loaded == label] = self._read(instr, int((loaded == label).argmax()), label)
        if stored:
            new = given if instr.op.name == "pto.atomic_exch" else np.maximum(given, loaded)
            sure, doubtful = found.known & path.sure, found.known & ~path.sure
            shadow[where[sure]] = new[sure, None]
            shadow[where[doubtful]] = np.minimum(shadow[where[doubtful]], new[doubtful, None])
            if found.unknown.any():
                np.minimum(whole, new[found.unknown].min(), out=whole)
        return loaded


def _judged(labels: Labels, path: Path) -> int:
    """The label of what a thread surely stores, or of what any would."""
    return int(max(labels[path.sure].max(initial=0), labels[path.may].min()))
