"""Lets a float that JAX is tracing pass through native code, on its way to an intrinsic.

It travels as a signalling NaN whose payload is its number. Arithmetic on that, or a comparison, sets a flag of the
processor, which the worker watches. Any other use of its bits shows because the core runs twice, with different NaNs.
"""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

from ptojax.errors import PtoError
from ptojax.frontends.cpp.worker import BETWEEN_FIELDS, Task, Worker
from ptojax.numerics.dtypes import BF16, F16, F32, FLOATS, DType

MOST_TRACED = 31
_FRACTION_BITS = {F16: 10, BF16: 7, F32: 23}
_PAYLOAD_BITS = 6
"""So many follow the quiet bit in the narrowest float. A conversion to it keeps them."""
USED_BY_KERNEL = (
    "before this line the kernel's own code computes with a float that is traced, which it may only pass to intrinsics;"
    " work the value out in Python, or make it static with functools.partial"
)


class Traced(NamedTuple):
    position: int
    """Of its bytes among the kernel's arguments."""
    dtype: DType
    value: Any


class Twins:
    """Two workers in the place of one. In its messages, a traced float is an operand of the sort "traced"."""

    def __init__(self, first: Worker, second: Worker, traced: Sequence[Traced]) -> None:
        self._workers, self._traced = (first, second), traced

    def run(self, task: Task) -> Iterator[bytes]:
        for first, second in zip_longest(*(self._messages(twin, task) for twin in (0, 1))):
            if first != second:
                place = (first or second).split(BETWEEN_FIELDS)[1:3]
                first = BETWEEN_FIELDS.join([b"computed", *place, b"0"])
            yield first

    def answer(self, bits: int | bytes) -> None:
        for worker in self._workers:
            worker.answer(bits)

    def _messages(self, twin: int, task: Task) -> Iterator[bytes]:
        if len(self._traced) > MOST_TRACED:
            raise PtoError(f"a C++ kernel takes at most {MOST_TRACED} traced floats")
        arguments, operands = bytearray(task.arguments), dict[bytes, bytes]()
        for number, (position, own, _) in enumerate(self._traced):
            arguments[position : position + own.size] = _nan(own, number, twin).to_bytes(own.size, "little")
            operands |= {
                f"number {x} {_nan(x, number, twin)}".encode(): f"traced {x} {number}".encode() for x in FLOATS
            }
        for message in self._workers[twin].run(task._replace(arguments=bytes(arguments), watches_floats=True)):
            yield BETWEEN_FIELDS.join(operands.get(field, field) for field in message.split(BETWEEN_FIELDS))


def _nan(dtype: DType, number: int, twin: int) -> int:
    fraction, payload = _FRACTION_BITS[dtype], 1 + number + twin * MOST_TRACED
    infinity = (1 << dtype.bits - 1) - (1 << fraction)
    return twin << dtype.bits - 1 | infinity | payload << fraction - 1 - _PAYLOAD_BITS
