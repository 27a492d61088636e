"""Checks traces, each distinct one once."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from hashlib import sha256

import numpy as np

from ptojax.check import findings
from ptojax.check.acceptance import judged
from ptojax.errors import Finding
from ptojax.isa.operands import Window
from ptojax.trace.likeness import key_of
from ptojax.trace.trace import Trace

_REMEMBERED = 1 << 16


@dataclass(unsafe_hash=True)
class _Example:
    digest: bytes
    trace: Trace | None = field(compare=False)


class Checker:
    def __init__(self) -> None:
        self._findings = lru_cache(maxsize=_REMEMBERED)(_check)

    def findings(self, trace: Trace) -> list[Finding]:
        return self._findings(_Example(sha256(b"".join(_parts(trace))).digest(), trace))


def _check(example: _Example) -> list[Finding]:
    trace, example.trace = example.trace, None  # the cache keeps its key
    assert trace
    return judged(findings(trace)).standing


def _parts(trace: Trace) -> Iterator[bytes]:
    """All that it holds, but for the edges, which follow from the instructions, and the numbers that it was given."""
    table, tensors = trace.instrs.table, [x for x in trace.parameters.values() if isinstance(x, Window)]
    settings = vars(replace(trace, parameters={})) | {"instrs": None, "edges": None}
    settings["findings"] = list(map(vars, trace.findings))  # one prints as only its first line
    rows = [(id(x.op), key_of(x.operands, 0), x.stated and key_of(x.stated, 0)) for x in table.rows]
    yield ascii((settings, tensors, rows, table.sources, table.distances, len(table))).encode()
    for column in (table.row, table.source, table.distance, table.core, table.offset, trace.instrs.events):
        yield np.asarray(column, np.int64).tobytes()
